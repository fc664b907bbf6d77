import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CLI, executorsOf, expectNothingLeft, node, project, start } from '../support/helpers.js';

const job = (body) => `import { Context } from 'firesteel';\n${body}`;

describe.each([
  ['node', [], 'job.mjs'],
  ['firesteel submit', [CLI, 'submit'], 'job.ts'],
])('under %s, one clear error, a non-zero exit and nothing left', (_, command, file) => {
  test.each([
    ['a missing file', "await new Context().textFile('nope.txt').count();", 'No file matches nope.txt'],
    ['a bad option', "new Context({ executorMemmory: '1g' });", 'Did you mean executorMemory?'],
    [
      'a function that cannot be shipped',
      'const w = new WeakSet(); new Context().range(1).map((x) => w.has(x));',
      'a WeakSet, captured as w',
    ],
    ['a task that throws', 'await new Context().range(9).map((x) => x.a.b).count();', 'failed 4 times: TypeError'],
  ])('%s', async (name, body, message) => {
    const dir = project({ [file]: job(body) });
    const { status, stdout, stderr } = await node(dir, [...command, file]);
    expect([status, stdout, stderr.split(message).length - 1]).toEqual([1, '', 1]);
    if (name === 'a task that throws') expect(stderr).toContain(`${join(dir, file)}:2:`);
    await expectNothingLeft(dir);
  });
});

test('every line that tasks print comes out, and the program ends without stop()', async () => {
  const dir = project({
    'job.mjs': job("await new Context().range(20000).map((x) => console.log(x)).count(); console.log('end');"),
  });
  const { status, stdout } = await node(dir, ['job.mjs']);
  const lines = stdout.trim().split('\n');
  expect([status, new Set(lines).size, lines.at(-1)]).toEqual([0, 20_001, 'end']);
  await expectNothingLeft(dir);
});

const SPINNING = job(`
  const groups = new Context().range(0, 1e5, 1, 2).keyBy((x) => x).groupByKey();
  await groups.map(() => { console.log('spinning'); for (;;); }).saveAsTextFile('out');`);

async function startSpinning(dir, args = ['job.mjs']) {
  const running = start(dir, process.execPath, args);
  await expect.poll(() => running.output.stdout, { timeout: 20_000 }).toContain('spinning');
  return running;
}

test.each([
  ['SIGKILL', ['job.mjs'], 1],
  ['SIGINT', ['job.mjs'], 1],
  ['SIGKILL', [CLI, 'submit', '--driver-memory', '256m', 'job.mjs'], 1],
  ['SIGKILL', [CLI, 'submit', '--master', 'local-cluster[2,1,256]', 'job.mjs'], 2],
])('%s to the driver while a task spins leaves nothing: %#', async (signal, args, executors) => {
  const dir = project({ 'job.mjs': SPINNING });
  const { child } = await startSpinning(dir, args);
  expect(executorsOf(dir)).toHaveLength(executors);
  child.kill(signal);
  await expectNothingLeft(dir);
  expect(readdirSync(dir)).toEqual(['job.mjs', 'node_modules', 'scratch']);
});

test('if every process dies at once, the next Context sweeps up', async () => {
  const dir = project({ 'job.mjs': SPINNING, 'next.mjs': job("await new Context().range(1).saveAsTextFile('out');") });
  const { child, done } = await startSpinning(dir);
  const pids = [child.pid, ...executorsOf(dir)];
  for (const signal of ['SIGSTOP', 'SIGKILL']) for (const pid of pids) process.kill(pid, signal);
  await done;
  expect(readdirSync(join(dir, 'scratch'))).toHaveLength(1);
  await node(dir, ['next.mjs']);
  await expectNothingLeft(dir);
  expect(readdirSync(dir)).toEqual(['job.mjs', 'next.mjs', 'node_modules', 'out', 'scratch']);
});

test('descriptors stay flat over 2,000 takes, and 2,000 reducers need few', async () => {
  const dir = project({
    'lines.txt': 'a line\n'.repeat(50_000),
    'job.mjs': job(`
      const sc = new Context({ master: 'local[2]' });
      for (let i = 0; i < 2000; i++) await sc.textFile('lines.txt').take(1);
      console.log(await sc.range(0, 3e5, 1, 300).map((x) => [x % 5000, 1]).reduceByKey((a, b) => a + b, 2000).count());`),
  });
  const { done } = start(dir, 'sh', ['-c', 'ulimit -n 256 && exec "$0" job.mjs', process.execPath]);
  expect(await done).toMatchObject({ status: 0, stdout: '5000\n' });
});
