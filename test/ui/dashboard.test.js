import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Context } from 'firesteel';
import { expect, test } from 'vitest';
import { AppModel } from '../../dist/monitor/model.js';
import { Views } from '../../dist/monitor/views.js';
import { readLog } from '../../dist/ui/log-reader.js';
import {
  add,
  CLI,
  failureOf,
  folder,
  node,
  ownContext,
  project,
  record,
  start,
  urlPrintedBy,
} from '../support/helpers.js';

const FIXTURE = join(import.meta.dirname, 'version-1.events.jsonl');
const get = (url, path) => fetch(url.replace('/?', `/${path}${path.includes('?') ? '&' : '?'}`));
const json = async (url, path) => (await get(url, `api/${path}`)).json();

test('events count the rows and bytes of each task, and name the stages that a job skips', async () => {
  const sc = ownContext();
  const [tasks, plans] = [record(sc, 'taskEnd'), record(sc, 'stagePlanned')];
  const pairs = sc
    .range(0, 100, 1, 1)
    .flatMap((x) => [x, x])
    .map((x) => [x % 10, 1]);
  const sums = pairs.reduceByKey(add, 1);
  await sums.filter(([key]) => key < 3).count();
  await sums.count();
  await sc.source({ partitions: 1, read: () => [1, 2, 3] }).count();
  const rows = tasks.map(({ metrics }) => [metrics.inputRows, metrics.outputRows, metrics.shuffleReadBytes > 0]);
  expect(rows).toEqual([
    [100, 200, false],
    [10, 3, true],
    [10, 10, true],
    [3, 3, false],
  ]);
  const shuffles = plans.filter(({ kind }) => kind === 'shuffle');
  expect(shuffles.map(({ jobId, stageId, isSkipped }) => [jobId, stageId, isSkipped])).toEqual([
    [0, 1, false],
    [1, 1, true],
  ]);
  expect(shuffles[0].steps.map((step) => step.split(':')[0])).toEqual(
    ['range', 'flatMap', 'map'].map((name) => `${name} at dashboard.test.js`),
  );
});

test('samples show a task as it runs, and a cache until it is freed', async () => {
  const sc = ownContext({ ui: true });
  const cached = sc.range(0, 1000, 1, 2).setName('numbers').cache();
  const stopping = new AbortController();
  const stalls = cached.coalesce(1).mapAsync((x) => (x < 500 ? x : new Promise(() => {})), { concurrency: 1 });
  const job = failureOf(() => sc.withSignal(stopping.signal, () => stalls.count()));
  const poll = (path) => expect.poll(() => json(sc.uiUrl, path), { timeout: 10_000 });
  await poll('stages/0').toMatchObject({
    status: 'running',
    running: [{ partition: 0, inputRows: expect.toSatisfy((rows) => rows > 500) }],
  });
  await poll('caches').toMatchObject({ items: [{ stage: { rddName: 'numbers' }, blocks: 2, diskBytes: 0 }] });
  stopping.abort();
  await job;
  cached.unpersist();
  await poll('caches').toMatchObject({ items: [{ blocks: 0 }] });
  await poll('jobs').toMatchObject({ items: [{ status: 'cancelled' }] });
});

test('a job keeps its own figures when a later one runs its stage again', async () => {
  const sc = ownContext({ ui: true, maxTaskFailures: 1 });
  const gate = join(folder(), 'gate');
  const sums = sc
    .range(0, 4, 1, 1)
    .map((x) => [readFileSync(gate).length, x])
    .reduceByKey(add, 1);
  await failureOf(() => sums.count());
  const failed = await json(sc.uiUrl, 'jobs/0');
  writeFileSync(gate, '');
  await sums.count();
  expect(await json(sc.uiUrl, 'jobs/0')).toEqual(failed);
  expect(await json(sc.uiUrl, 'jobs/1')).toMatchObject({ tasks: { succeeded: 2, failed: 0 }, findings: [] });
  expect((await json(sc.uiUrl, 'timeline')).bars).toHaveLength(3);
});

test('the server needs its token, names a port that is taken, and goes when the Context stops', async () => {
  const sc = ownContext({ ui: true, appName: 'a "b"\n\\' });
  const { origin, port, searchParams } = new URL(sc.uiUrl);
  expect([origin, ownContext().uiUrl]).toEqual([`http://127.0.0.1:${port}`, undefined]);
  for (const path of ['/', '/api/app', '/metrics?token=wrong']) expect((await fetch(origin + path)).status).toBe(403);
  await sc.range(0, 10, 1, 2).count();
  const headers = { authorization: `Bearer ${searchParams.get('token')}` };
  const metrics = await (await fetch(`${origin}/metrics`, { headers })).text();
  expect(metrics).toContain('firesteel_app_info{name="a \\"b\\"\\n\\\\",master="local[2]"} 1\n');
  expect(metrics).toContain('firesteel_tasks_total{status="succeeded"} 2\n');
  const statuses = ['', 'api/jobs/9', 'api/constructor', 'api/jobs?offset=x'].map(
    async (path) => (await get(sc.uiUrl, path)).status,
  );
  expect(await Promise.all(statuses)).toEqual([200, 404, 404, 400]);
  expect(() => new Context({ ui: true, uiPort: Number(port) })).toThrow(`cannot listen on port ${port}`);
  await sc.stop();
  await expect(fetch(sc.uiUrl)).rejects.toThrow();
});

test('a log is private, and replays to what the live dashboard showed', async () => {
  const sc = ownContext({ ui: true, eventLogDir: join(folder(), 'new'), appName: '../x' });
  await sc
    .range(0, 50_000, 1, 4)
    .map((i) => [i % 10 ? 7 : i, i])
    .groupByKey(8)
    .count();
  const live = [await json(sc.uiUrl, 'jobs/0'), await json(sc.uiUrl, 'stages/0')];
  await sc.stop();
  const { model, damagedLines } = await readLog(sc.eventLogFile);
  const views = new Views(model, { damagedLines });
  expect([views.job(0), views.stage(0, {})]).toEqual(live);
  expect(live[0].findings).toMatchObject([
    { text: expect.stringMatching(/^partition \d has 7\d times the median rows/) },
  ]);
  expect([views.app().status, statSync(sc.eventLogFile).mode & 0o777]).toEqual(['ended', 0o600]);
  expect(sc.eventLogFile).toMatch(/\/new\/x-\w+-\w+\.events\.jsonl$/);
});

test('history opens the log of a program that was killed in the middle of a job', async () => {
  const dir = project({
    'job.mjs': `import { Context } from 'firesteel';
      const sc = new Context({ master: 'local[1]' });
      sc.on('taskEnd', () => setTimeout(() => process.kill(process.pid, 'SIGKILL'), 600));
      await sc.range(0, 2, 1, 2).mapAsync((x) => x && new Promise(() => {})).count();`,
  });
  await node(dir, [CLI, 'submit', '--ui', '--event-log-dir', 'logs', 'job.mjs']);
  const url = await urlPrintedBy(start(dir, process.execPath, [CLI, 'history', 'logs']));
  expect(await json(url, 'app')).toMatchObject({
    status: 'cut short',
    runningStages: [{ status: 'unfinished', tasks: { succeeded: 1, total: 2 } }],
  });
});

async function appOf(contents, name = 'log') {
  const { model, ...log } = await readLog(join(folder({ [name]: contents }), name));
  const views = new Views(model, log);
  for (const id of model.stages.keys()) views.stage(id, {});
  for (const view of ['jobs', 'timeline', 'executors', 'caches', 'failures']) views[view]({});
  return views.app();
}

test('a log of version 1 opens however it was saved, cut or damaged', async () => {
  const text = readFileSync(FIXTURE, 'utf8');
  const whole = await appOf(text);
  expect(whole).toMatchObject({
    status: 'ended',
    damagedLines: 0,
    jobs: { succeeded: 2, failed: 1 },
    executors: { lost: 1 },
  });
  const windows = `\ufeff${text.replaceAll('\n', '\r\n\r\n')}`;
  for (const saved of [windows, Buffer.from(windows, 'utf16le'), `${text}\0\0\0`])
    expect(await appOf(saved)).toEqual(whole);
  expect(await appOf(gzipSync(text), 'log.gz')).toEqual(whole);
  expect(await appOf(gzipSync(text).subarray(0, 900), 'log.gz')).toMatchObject({
    status: 'cut short',
    damagedLines: 0,
  });
  const lines = text.trim().split('\n');
  for (let i = 1; i < lines.length - 1; i++) {
    const cut = [...lines.slice(0, i), lines[i].slice(0, 30)].join('\n');
    expect(await appOf(cut)).toMatchObject({ status: 'cut short', damagedLines: 0 });
    expect(await appOf(lines.with(i, lines[i].replace(/:\d[\d.]*/, ':null')).join('\n'))).toMatchObject({
      status: 'ended',
      damagedLines: 1,
    });
  }
});

test('what is not a log, or is too new, is refused by name', async () => {
  const dir = folder({ empty: '', other: '{"a":1}\n', 'none/x': '' });
  writeFileSync(join(dir, 'new'), readFileSync(FIXTURE, 'utf8').replace('"version":1', '"version":3'));
  const messages = {
    empty: 'not an event log',
    other: 'not an event log',
    new: 'Upgrade firesteel',
    none: 'has no file',
    gone: 'Check the path',
  };
  for (const [name, message] of Object.entries(messages))
    expect(await node(dir, [CLI, 'history', name])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(message),
    });
  expect(() => new Context({ eventLogDir: join(dir, 'empty') })).toThrow('Cannot write an event log');
  expect(() => new Context({ eventLogDir: 's3://bucket/logs' })).toThrow('a local folder');
});

test('a model forgets the oldest jobs and tasks, and keeps its totals', async () => {
  const sc = ownContext();
  const model = new AppModel({ appName: '', master: '', startMs: 0 }, { jobs: 3, tasks: 4 });
  for (const event of ['jobStart', 'jobEnd', 'stagePlanned', 'stageStart', 'stageEnd', 'taskEnd'])
    sc.on(event, (details) => model.apply({ event, ...details }));
  for (let i = 0; i < 10; i++) await sc.range(0, 10, 1, 2).count();
  expect([...model.stages.values()].map(({ id, tasks }) => [id, tasks?.length])).toEqual([
    [7, undefined],
    [8, 2],
    [9, 2],
  ]);
  expect([model.jobs.size, model.counts.tasks, model.totals.inputRows]).toEqual([3, 20, 100]);
});

test('in a pipe there is one line for the retries of a stage, one for a lost executor, and nothing else', async () => {
  const dir = project({
    'job.mjs': `import { Context, TaskContext } from 'firesteel';
      const sc = new Context({ master: 'local[1]' });
      const isFirst = () => TaskContext.get().attemptNumber === 0;
      await sc.range(0, 3, 1, 3).foreach(() => { if (isFirst()) throw new Error('two\\nlines\\x1b[2J'); });
      await sc.range(0, 1, 1, 1).foreach(() => isFirst() && process.kill(process.pid, 'SIGKILL'));
      await sc.range(1).mapAsync(() => new Promise((resolve) => setTimeout(resolve, 1300))).count();`,
  });
  expect((await node(dir, ['job.mjs'])).stderr.split('\n')).toEqual([
    'firesteel: retrying task 0 of foreach at job.mjs:4: Error: two lines',
    expect.stringMatching(/^firesteel: executor 0 on \S+ was killed by SIGKILL/),
    '',
  ]);
});
