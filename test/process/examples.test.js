import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { CLI, filesUnder, node, project, ROOT } from '../support/helpers.js';

const BOOKS = { 'books/a.txt': 'the cat saw the dog\n', 'books/b.txt': 'a cat is a cat, said the dog to the cat\n' };
const submit = (dir, example, ...args) =>
  node(dir, [CLI, 'submit', join(ROOT, 'examples', example), ...args], { INIT_CWD: dir });

test("the README's example", async () => {
  const [, source] = /```ts\n(.*?)```/s.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'));
  const { stdout } = await node(project({ ...BOOKS, 'job.ts': source }), [CLI, 'submit', 'job.ts'], { NO_COLOR: '1' });
  expect(stdout.replace(/\s/g, '')).toMatch(/^\[\['cat',3\],\['dog',2\],/);
});

test('word count', async () => {
  const { stdout } = await submit(project(BOOKS), 'word-count.ts', 'books/*.txt');
  expect(stdout).toMatch(/^ +4 (the|cat)\n +4 (the|cat)\n.*16 words, 8 of them different\n$/s);
});

const rowsIn = (dir) =>
  filesUnder(join(dir, 'out'))
    .flatMap((file) => readFileSync(file, 'utf8').match(/.+/g) ?? [])
    .sort()
    .map((line) => JSON.parse(line));

test('sessions', async () => {
  const visits = ['11:00 ann /late', '10:00 ann /', '10:05 bob /x', '10:29 ann /next'];
  const dir = project({
    log: `${visits.map((visit) => `2030-01-01T${visit.replace(' ', ':00Z ')}`).join('\n')}\nnonsense`,
  });
  expect((await submit(dir, 'sessions.ts', 'log', 'out')).stdout).toBe(
    '3 sessions, with 1.3 pages on average; 1 malformed lines\n',
  );
  expect(rowsIn(dir).map(({ user, pages, landing }) => [user, pages, landing])).toEqual([
    ['ann', 2, '/'],
    ['ann', 1, '/late'],
    ['bob', 1, '/x'],
  ]);
});

test('a join with a broadcast table', async () => {
  const dir = project({
    orders: 'tea 2\nmug 1\ncocoa 1\nspoon 4',
    products: 'tea drink 250\ncocoa drink 300\nmug ware 900',
  });
  expect((await submit(dir, 'broadcast-join.ts', 'orders', 'products')).stdout).toBe(
    'ware 9.00\ndrink 8.00\nnot in the catalogue: spoon\n',
  );
});

test('enrichment from an HTTP API', async () => {
  const asked = [];
  const server = createServer((request, response) => {
    response.statusCode = request.url !== '/users/a%2Fb' ? 404 : asked.includes(request.url) ? 200 : 503;
    asked.push(request.url);
    response.end('{"plan":"pro"}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const dir = project({ events: '{"n":1,"user":"a/b"}\n{"n":2,"user":"c"}\n{"n":3,"user":"a/b"}' });
  await submit(dir, 'enrich.ts', 'events', `http://127.0.0.1:${server.address().port}`, 'out');
  expect([rowsIn(dir).map(({ profile }) => profile), asked.length]).toEqual([
    [{ plan: 'pro' }, null, { plan: 'pro' }],
    3,
  ]);
});

test('the recipe for testing a job with vitest', async () => {
  const blocks = readFileSync(join(ROOT, 'docs/testing.md'), 'utf8').matchAll(/```ts\n\/\/ (\S+)\n(.*?)```/gs);
  const dir = project(
    { 'package.json': '{}', ...Object.fromEntries(Array.from(blocks, ([, name, text]) => [name, text])) },
    ['vitest'],
  );
  const { status, stdout } = await node(dir, [join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run'], { NO_COLOR: '1' });
  expect([status, stdout]).toEqual([0, expect.stringMatching(/Tests +2 passed/)]);
});
