import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { add, failureOf, filesUnder, folder, ownContext, record } from '../support/helpers.js';

const faults = {
  'process.exit': [() => process.exit(3), /called process\.exit\(3\)/],
  'throw null': [
    () => {
      throw null;
    },
    /it threw null/,
  ],
  'running out of heap': [
    () => {
      for (const hoard = []; ; ) hoard.push({ n: hoard.length });
    },
    /ran out of memory.*executorMemory/,
  ],
  'a Map that outgrows the heap': [
    () => {
      for (const hoard = new Map(); ; ) hoard.set(hoard.size, 0.5);
    },
    /ran out of memory/,
  ],
  'a kill of its own process': [() => process.kill(process.pid, 'SIGKILL'), /SIGKILL/],
};

test.each(Object.keys(faults))('%s in a task: bounded retries, the cause, and the next job works', async (name) => {
  const [fault, message] = faults[name];
  const sc = ownContext({ executorMemory: '128m', maxTaskFailures: 2 });
  const tasks = record(sc, 'taskEnd');
  const error = await failureOf(() => sc.range(0, 1, 1, 1).map(fault).count());
  expect(error.message).toMatch(message);
  expect(tasks.map(({ attemptNumber }) => attemptNumber)).toEqual([0, 1]);
  expect(await sc.range(10).reduce(add)).toBe(45);
});

test('a failed job frees a thread that is spinning', async () => {
  const sc = ownContext();
  const spinOrFail = (x) => {
    while (x === 0);
    throw new Error('no');
  };
  await expect(sc.range(0, 2, 1, 2).map(spinOrFail).count()).rejects.toThrow('failed 4 times: Error: no');
  // Each of these two tasks waits for the other, so they need both threads.
  const file = join(folder(), 'arrived');
  const meet = () => {
    appendFileSync(file, 'x');
    while (readFileSync(file).length < 2);
  };
  expect(await sc.range(0, 2, 1, 2).map(meet).count()).toBe(2);
});

test('an error in a timer fails the task that is waiting for it', async () => {
  const wait = () => new Promise(() => setTimeout(() => JSON.parse('{')));
  const error = await failureOf(() => ownContext().range(0, 1, 1, 1).mapPartitions(wait).count());
  expect(error.cause).toBeInstanceOf(SyntaxError);
});

test('a timer that one job leaves failing does not fail the next', async () => {
  const sc = ownContext({ master: 'local[1]' });
  await sc
    .range(1)
    .map(() => void setInterval(() => JSON.parse('{'), 300))
    .count();
  const slow = () => new Promise((resolve) => setTimeout(resolve, 400, [1]));
  expect(await sc.range(0, 1, 1, 1).mapPartitions(slow).count()).toBe(1);
});

test.each([
  ['deleted', (file) => rmSync(file)],
  ['corrupted', (file) => writeFileSync(file, readFileSync(file).fill(7, 100, 110))],
])('a map output that is %s is computed again, alone', async (_, damage) => {
  const localDir = folder();
  const sc = ownContext({ localDir });
  const groups = sc
    .range(0, 90_000, 1, 3)
    .keyBy((x) => x % 1000)
    .groupByKey(2);
  const before = await groups.collect();
  damage(filesUnder(localDir)[0]);
  const stages = record(sc, 'stageStart');
  expect(await groups.collect()).toEqual(before);
  expect(stages.filter(({ name }) => name.startsWith('groupByKey'))).toMatchObject([{ tasks: 1 }]);
});

test('each row comes once when the executor dies after a reducer has finished, even with random keys', async () => {
  const sc = ownContext({ master: 'local[1]' });
  const flag = join(folder(), 'died');
  const lost = record(sc, 'executorLost');
  const scattered = sc
    .range(0, 60_000, 1, 2)
    .keyBy(() => Math.random())
    .sortByKey(true, 3);
  const dieOnce = ([key, x]) => {
    if (key > 0.9 && !existsSync(flag)) {
      writeFileSync(flag, '');
      process.kill(process.pid, 'SIGKILL');
    }
    return x;
  };
  const rows = await scattered.map(dieOnce).collect();
  expect([lost.length, rows.length, new Set(rows).size]).toEqual([1, 60_000, 60_000]);
});

test('stop fails running jobs and later ones, and leaves other Contexts alone', async () => {
  const [sc, other] = [ownContext(), ownContext()];
  const endless = failureOf(() => sc.range(1e15).count());
  await new Promise((resolve) => sc.on('stageStart', resolve));
  await sc.stop();
  expect((await endless).code).toBe('STOPPED');
  await expect(sc.range(1).count()).rejects.toThrow('has been stopped');
  expect(await other.range(3).count()).toBe(3);
});
