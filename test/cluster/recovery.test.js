import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { TaskContext } from 'firesteel';
import { describe, expect, test } from 'vitest';
import { countTasks, executorPids } from '../support/cluster.js';
import { add, failureOf, filesUnder, folder, ownContext, record } from '../support/helpers.js';

const master = 'local-cluster[2,1,256]';

/** A shuffle whose six map outputs are files, and know which process made them. */
function shuffleOn(sc) {
  const makers = sc.accumulator([], (a, b) => [...a, ...b]);
  const tag = (rows) => {
    makers.add([process.pid]);
    return rows;
  };
  const groups = sc
    .range(0, 120_000, 1, 6)
    .mapPartitions(tag)
    .keyBy((x) => x % 1000)
    .groupByKey(4);
  return { groups, makers };
}

test.each(['SIGKILL', 'SIGSTOP'])('after %s, just the map tasks of that executor run again', async (signal) => {
  const sc = ownContext({ master, executorTimeoutMs: 1500 });
  const [tasks, lost, added] = [countTasks(sc), record(sc, 'executorLost'), record(sc, 'executorAdded')];
  const { groups, makers } = shuffleOn(sc);
  const calm = await groups.collect();
  const [victim] = makers.value;
  const held = makers.value.filter((pid) => pid === victim).length;
  process.kill(victim, signal);
  expect(await groups.collect()).toEqual(calm);
  expect([held < 6, tasks('groupByKey'), tasks('collect')]).toEqual([true, 6 + held, 8]);
  expect(lost).toMatchObject([{ reason: expect.stringMatching(signal === 'SIGKILL' ? /SIGKILL/ : /no sign of life/) }]);
  await expect.poll(() => added.length, { timeout: 10_000 }).toBe(3);
  expect(() => process.kill(victim, 0)).toThrow('ESRCH');
});

test.each([
  ['deleted', (file) => rmSync(file)],
  ['corrupted', (file) => writeFileSync(file, readFileSync(file).fill(7, 100, 110))],
])('map outputs on both executors that are %s are computed again, alone', async (_, damage) => {
  const localDir = folder();
  const sc = ownContext({ master, localDir });
  const tasks = countTasks(sc);
  const { groups } = shuffleOn(sc);
  const calm = await groups.collect();
  const oneOfEach = new Map(filesUnder(localDir).map((file) => [dirname(file), file]));
  for (const file of oneOfEach.values()) damage(file);
  expect(await groups.collect()).toEqual(calm);
  expect([oneOfEach.size, tasks('groupByKey')]).toEqual([2, 8]);
});

test('an executor whose scratch folder or broadcast has been cleaned away is replaced', async () => {
  const localDir = folder();
  const sc = ownContext({ master, localDir });
  const table = Array.from({ length: 50_000 }, (_, i) => i / 3);
  const { groups } = shuffleOn(sc);
  const sums = groups.map(([key, values]) => table[key] + values.length);
  const calm = await sums.collect();
  const [first, second] = filesUnder(localDir).filter((file) => basename(file).startsWith('parcel'));
  writeFileSync(first, readFileSync(first).fill(7, 1000, 1010));
  rmSync(dirname(second), { recursive: true });
  expect(await sums.collect()).toEqual(calm);
});

test('repartition twice, with a map output lost after one reducer has finished: each row once', async () => {
  const localDir = folder();
  const sc = ownContext({ master, localDir });
  const twice = sc.range(0, 200_000, 1, 3).repartition(5).repartition(4);
  const flag = join(folder(), 'died');
  const dieOnce = (index, rows) => {
    if (index === 3 && !existsSync(flag)) {
      writeFileSync(flag, '');
      process.kill(process.pid, 'SIGKILL');
    }
    return rows;
  };
  const rows = await twice.mapPartitionsWithIndex(dieOnce).collect();
  expect([existsSync(flag), rows.length, new Set(rows).size]).toEqual([true, 200_000, 200_000]);
  expect(rows).toEqual(await twice.collect());
});

test('cached blocks are read where they are, fetched when they must be, and made again when they are lost', async () => {
  const sc = ownContext({ master });
  const tasks = countTasks(sc);
  const seen = sc.accumulator(0);
  const count = (x) => {
    seen.add(1);
    return [x, process.pid];
  };
  const cached = sc.range(0, 400_000, 1, 8).map(count).cache();
  const homes = () => cached.mapPartitions(([[, pid]]) => [[pid, process.pid]]).collect();
  await cached.count();
  const before = await homes();
  expect(before.filter(([made, read]) => made !== read)).toEqual([]);
  expect(new Set(before.flat()).size).toBe(2);
  expect(await cached.coalesce(1).keys().reduce(add)).toBe(79_999_800_000);

  const [[victim]] = before;
  process.kill(victim, 'SIGKILL');
  expect(await cached.keys().reduce(add)).toBe(79_999_800_000);
  expect([tasks('map'), seen.value]).toEqual([8 + before.filter(([pid]) => pid === victim).length, 400_000]);
});

test('rows already handed to the user are never mixed with a shuffle that came back different', async () => {
  const sc = ownContext({ master });
  const pids = await executorPids(sc, 2);
  const scattered = sc
    .range(0, 100_000, 1, 4)
    .keyBy(() => Math.random())
    .partitionBy(3);
  const iterate = async () => {
    for await (const _ of scattered) if (pids.length === 2) process.kill(pids.pop(), 'SIGKILL');
  };
  expect((await failureOf(iterate)).code).toBe('INCONSISTENT');
});

test('a task that keeps killing its executor fails its own job with the cause, and no other', async () => {
  const sc = ownContext({ master: 'local-cluster[2,2,256]' });
  const lost = record(sc, 'executorLost');
  const killer = sc.range(0, 4, 1, 4).map((x) => x === 2 && process.kill(process.pid, 'SIGKILL'));
  const bystander = sc.range(0, 8, 1, 8).mapAsync((x) => new Promise((resolve) => setTimeout(resolve, 200, x)));
  const [error, sum] = await Promise.all([failureOf(() => killer.count()), bystander.reduce(add)]);
  expect(error.message).toMatch(/^Task 2 of count .* failed 4 times: It was killed by SIGKILL.*memory/);
  expect([sum, lost.length]).toEqual([28, 4]);
});

test('an executor that keeps failing tasks is set aside', async () => {
  const sc = ownContext({ master });
  const [bad] = await executorPids(sc, 2);
  const [ends, aside] = [record(sc, 'taskEnd'), record(sc, 'executorSetAside')];
  const fussy = async (x) => {
    if (process.pid === bad) throw new Error('This host is broken');
    return new Promise((resolve) => setTimeout(resolve, 10, x));
  };
  expect(await sc.range(0, 40, 1, 40).mapAsync(fussy).reduce(add)).toBe(780);
  expect(aside).toHaveLength(1);
  expect(ends.filter(({ succeeded }) => !succeeded).length).toBeLessThan(7);
});

test('a driver that is busy for longer than the timeout loses no executor', async () => {
  const sc = ownContext({ master, executorTimeoutMs: 1000 });
  const lost = record(sc, 'executorLost');
  const pids = await executorPids(sc, 2);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
  expect([(await executorPids(sc, 2)).sort(), lost]).toEqual([pids.sort(), []]);
});

describe.each(['local[2]', master])('speculation on %s', (where) => {
  test('a second attempt overtakes a straggler, and counts once', async () => {
    const sc = ownContext({ master: where, speculation: true });
    const seen = sc.accumulator(0);
    const straggle = (x) => {
      seen.add(1);
      while (x === 5 && TaskContext.get().attemptNumber === 0);
      return x;
    };
    expect(await sc.range(0, 8, 1, 8).map(straggle).collect()).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
    expect(seen.value).toBe(8);
  });

  test('two attempts of one output task that finish together leave one whole part, and no debris', async () => {
    const sc = ownContext({ master: where, speculation: true });
    const [dir, meeting] = [folder(), folder()];
    function* meet(index, rows) {
      const { attemptNumber } = TaskContext.get();
      for (const x of rows) yield `${x} ${attemptNumber}`;
      if (index > 0) return;
      writeFileSync(join(meeting, `${attemptNumber}`), '');
      while (readdirSync(meeting).length < 2);
    }
    await sc.range(0, 4000, 1, 4).mapPartitionsWithIndex(meet).saveAsTextFile(join(dir, 'out'));
    const lines = readFileSync(join(dir, 'out/part-00000'), 'utf8').trim().split('\n');
    expect([lines.length, new Set(lines.map((line) => line.at(-1))).size]).toEqual([1000, 1]);
    expect([readdirSync(dir), readdirSync(join(dir, 'out')).length]).toEqual([['out'], 5]);
  });
});
