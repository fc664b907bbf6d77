// Popular packages, each set up at the top of a module, give in tasks what they give on the driver.
// These need Linux, `unshare` and micromamba.
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { freePort, installed, PATIENT, run, serve } from '../servers/servers.js';
import { SECRET } from '../support/cluster.js';
import { folder, node, start } from '../support/helpers.js';
import { bareWorkspace, ecosystem, FIXTURES, textsUnder, workspace } from './ecosystem.js';

const EXPECTED = {
  ajv: ['valid', 'data/day must match format "date", data/sku must match format "sku"'],
  axios: ['north /tea?page=2', 'north /jam?page=2'],
  'axios-instance': ['south /v1/tea', 'south /v1/jam'],
  big: ['0.666', '1.666'],
  bignumber: ['6.666,66', '1,66'],
  'class-validator': [
    ['order_count', 2],
    ['order_count', 0, 'isLength', 'min'],
  ],
  'date-fns': ['lundi 1 avril', 'lundi 12 août'],
  dayjs: ['3 April 2024 09:00', '1 Dezember 2024 09:00'],
  debug: [
    ['tea', true, false],
    ['jam', true, false],
  ],
  decimal: [
    ['2.66', '0.381'],
    ['2.68', '0.382'],
  ],
  ejs: [
    ['tea &amp; jam', '9'],
    ['bread', '5'],
  ],
  got: ['east /v2/tea', 'east /v2/jam'],
  handlebars: ['TEA: 2 pcs', 'JAM: 5 pcs'],
  i18next: ['eine Tasse', '3 Tassen'],
  ioredis: ['shop:tea=3', 'shop:bread=5'],
  joi: [{ item: 'tea', count: 1 }, 'count is too small'],
  knex: [{ typname: 'bool' }, { typname: 'text' }],
  liquidjs: ['2.5 kr', '10 kr'],
  lodash: ['(GT)', '(SCJ)'],
  luxon: ['4 abril 05:00', 'thrown'],
  'markdown-it': ['*tea* ©', 'press <kbd>q</kbd>'],
  marked: ['<p class="level-2"><em>Tea</em></p>', '<p>one<br>two</p>\n'],
  mathjs: ['0.3', '1.71429'],
  moment: ['2024/04/01', 'no such day'],
  'moment-timezone': ['07:00 EST', '08:00 EDT'],
  mustache: ['Buy tea and jam', 'Buy <bread>'],
  numeral: ['1 234,50 kr', 'none'],
  nunjucks: ['A. at Tea & Co', 'B. at Tea & Co'],
  pg: [
    { count: 3, sum: 6 },
    { count: 4, sum: 10 },
  ],
  pino: [
    ['tea', 'debug', 'orders'],
    ['jam', 'debug', 'orders'],
  ],
  undici: [
    [200, '"none /tea"'],
    [200, '"none /jam"'],
  ],
  valibot: ['TEA', 'not string'],
  winston: [
    ['tea', true, false],
    ['jam', true, false],
  ],
  yup: [{ item: 'tea!', count: 2 }, 'count is under 1'],
  zod: [{ item: 'TEA', count: 1 }, 'bad count'],
  'zod-recursive': [{ name: 'a', inside: [{ name: 'b', inside: [] }] }, 'inside.0.inside.0.name'],
};

/** Text that a case logs once on the driver and once in a task. */
const LOGGED = {
  debug: 'shop:orders weighed TEA',
  pino: '{"level":20,"job":"orders","card":"[Redacted]","msg":"sold tea"}',
  winston: 'verbose [orders] packed tea',
};

const NAMES = readdirSync(join(FIXTURES, 'cases')).map((file) => basename(file, '.ts'));

/** Answers with a request's X-Shop header and path, and redirects /moved/x to /x. */
async function startHttp() {
  const server = createServer(({ url, headers }, response) => {
    if (url.startsWith('/moved/')) return response.writeHead(302, { location: url.slice('/moved'.length) }).end();
    response.setHeader('content-type', 'application/json').end(JSON.stringify(`${headers['x-shop'] ?? 'none'} ${url}`));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterAll(() => void server.close());
  return server.address().port;
}

const databases = installed('databases', (path) =>
  run('micromamba', 'create', '-qy', '-p', path, '-c', 'conda-forge', 'postgresql', 'redis-server'),
);

async function startDatabase(ready, argsFor) {
  const port = await freePort();
  const output = serve((data) => argsFor(data, port), { LC_ALL: 'C' });
  await vi.waitUntil(() => output.text.includes(ready) || output.hasEnded, PATIENT);
  if (output.hasEnded) throw new Error(output.text);
  return port;
}

// PostgreSQL refuses to run as root, so it gets a user namespace in which it is someone else.
const startPostgres = () =>
  startDatabase('ready to accept connections', (data, port) => [
    ...['unshare', '--user', '--map-user=1000', '--map-group=1000', '--ipc', 'bash', '-ec'],
    `"$0/initdb" -D "$1" -U shop -A trust --no-sync
     exec "$0/postgres" -D "$1" -h 127.0.0.1 -p ${port} -k '' -c dynamic_shared_memory_type=mmap`,
    join(databases, 'bin'),
    join(data, 'tables'),
  ]);

const startRedis = () =>
  startDatabase('Ready to accept connections', (_, port) => [
    join(databases, 'bin/redis-server'),
    ...['--bind', '127.0.0.1', '--port', `${port}`, '--save', ''],
  ]);

const driver = workspace();
const host = bareWorkspace();
const dir = driver.project(textsUnder(FIXTURES));
const ports = {
  TEST_HTTP_PORT: await startHttp(),
  TEST_POSTGRES_PORT: await startPostgres(),
  TEST_REDIS_PORT: await startRedis(),
};

const submit = (master, names, env) =>
  node(dir, [driver.cli, 'submit', '--master', master, 'run.ts', ...names], { ...ports, ...env });

// The executor has an install of firesteel and nothing else: no job, no packages, and none of the driver's variables.
const EXECUTOR = `
  mount -t tmpfs none "$JOB" && mount -t tmpfs none "$PACKAGES"
  exec "$NODE" "$CLI" executor --driver "$DRIVER" --cores 2 --local-dir "$PWD"`;

async function submitToHost(names) {
  const address = `127.0.0.1:${await freePort()}`;
  const secret = { FIRESTEEL_SECRET: SECRET };
  const env = { JOB: driver.dir, PACKAGES: ecosystem(), NODE: process.execPath, CLI: host.cli, DRIVER: address };
  const flags = ['--user', '--map-root-user', '--mount', '--pid', '--kill-child', '--mount-proc'];
  const executor = start(folder(), 'unshare', [...flags, 'bash', '-ec', EXECUTOR], { ...env, ...secret });
  const result = await submit(`listen://${address}`, names, secret);
  executor.child.kill('SIGKILL');
  const { stdout, stderr } = await executor.done;
  return { ...result, elsewhere: stdout + stderr };
}

function expectResults(names, { status, stdout, stderr, elsewhere = '' }) {
  const output = stdout + stderr + elsewhere;
  const reports = (stdout.match(/^\{"case":.*/gm) ?? []).map((line) => JSON.parse(line));
  const resultsOn = (side) =>
    Object.fromEntries(reports.filter((report) => report.side === side).map((report) => [report.case, report.result]));
  const expected = Object.fromEntries(names.map((name) => [name, EXPECTED[name]]));
  expect(resultsOn('driver'), `on the driver\n${stderr}`).toEqual(expected);
  expect(resultsOn('tasks'), `in tasks\n${stderr}${elsewhere}`).toEqual(expected);
  for (const name of names.filter((name) => name in LOGGED)) {
    expect(output.split(LOGGED[name]).length - 1, output).toBe(2);
  }
  expect(status, output).toBe(0);
}

describe.each([
  ['locally', (names) => submit('local[2]', names)],
  ['on a bare host', submitToHost],
])('%s', (_, runCases) => {
  for (const name of NAMES) test(name, async () => expectResults([name], await runCases([name])), 60_000);

  test('all in one program', async () => expectResults(NAMES, await runCases(NAMES)), 180_000);
});
