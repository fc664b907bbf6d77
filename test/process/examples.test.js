import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, node, project, ROOT } from '../support/helpers.js';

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
