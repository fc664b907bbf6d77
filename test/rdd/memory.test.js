import assert from 'node:assert/strict';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { add, folder, ownContext, record } from '../support/helpers.js';

const ROWS = 600_000;
const pairsOn = (sc, keys) => sc.range(0, ROWS, 1, 3).map((i) => [`key${(i * 7919) % keys}`, i]);

test('results and their order are the same with and without spilling', async () => {
  const run = async (sc) => {
    const tasks = record(sc, 'taskEnd');
    const pairs = pairsOn(sc, 50_021).map(([key, i]) => [key, `${i}`.padEnd(40)]);
    const jobs = [pairs.sortByKey(false, 3), pairs.groupByKey(3), pairs.reduceByKey(add, 3)];
    const results = await Promise.all(jobs.map((rdd) => rdd.map(String).collect()));
    return { results, spills: tasks.filter(({ metrics }) => metrics.spilledBytes > 0).length };
  };
  const roomy = await run(ownContext({ executorMemory: '2g' }));
  const cramped = await run(ownContext({ executorMemory: '64m' }));
  // All nine map tasks spill as they sort, and all nine reducers as they merge.
  expect([roomy.spills, cramped.spills]).toEqual([0, 18]);
  assert.deepEqual(cramped.results, roomy.results);
});

test('float sums are the same bit for bit on any number of threads', async () => {
  const sums = (master) => {
    const floats = pairsOn(ownContext({ master, executorMemory: '128m' }), 70_001).map(([key, i]) => [
      key,
      1 / (i + 1),
    ]);
    return floats.reduceByKey(add, 2).collect();
  };
  assert.deepEqual(await sums('local[1]'), await sums('local[4]'));
});

test('combiners that are large objects spill before they fill the heap', async () => {
  const sc = ownContext({ executorMemory: '64m' });
  const lists = sc.range(0, 400_000, 1, 1).map((i) => [i % 2000, { text: `${i}`.padEnd(200) }]);
  const push = (list, value) => {
    list.push(value);
    return list;
  };
  const sizes = lists
    .combineByKey(
      (value) => [value],
      push,
      (a, b) => a.concat(b),
    )
    .map(([, list]) => list.length);
  expect(await sizes.reduce(add)).toBe(400_000);
});

test('combiners that keep a slice of a line do not keep the whole input', async () => {
  const line = (i) => `${i} ${'x'.repeat(30_000)}\n`;
  const file = join(folder({ f: Array.from({ length: 2000 }, (_, i) => line(i >> 1)).join('') }), 'f');
  const lasts = ownContext({ executorMemory: '64m' })
    .textFile(file, 1)
    .map((text) => [parseInt(text, 10), text.slice(-20)]);
  expect(await lasts.reduceByKey((_, b) => b).count()).toBe(1000);
});

test('a group that cannot fit says what to use instead', async () => {
  const hot = ownContext({ executorMemory: '64m' })
    .range(0, 1e6)
    .map((i) => ['hot', `${i}`.padEnd(100)]);
  await expect(hot.groupByKey().count()).rejects.toThrow(/values of the key 'hot'.*mapGroups/);
});

test('a few huge values among many small ones, and huge keys, fit too', async () => {
  const sc = ownContext({ executorMemory: '64m' });
  const rows = sc
    .range(0, 20_000, 1, 1)
    .map((i) => [i % 15_001, Buffer.alloc(i % 100 === 7 ? 300_000 : 1, 97).toString()]);
  expect(await rows.reduceByKey((a) => a).count()).toBe(15_001);
  const sorted = sc
    .range(0, 1500, 1, 1)
    .keyBy((i) => String(9999 - i).padEnd(30_000))
    .sortByKey(true, 16);
  expect(await sorted.map(([, i]) => i).take(2)).toEqual([1499, 1498]);
});

test('values that are slices of large rows do not pile up before they are combined', async () => {
  const lengths = ownContext({ master: 'local[1]', executorMemory: '64m' })
    .range(0, 300, 1, 1)
    .map((i) => Buffer.alloc(5e5, 97 + (i % 2)).toString('latin1'))
    .map((text) => [text[0], text.slice(0, 40)])
    .aggregateByKey(0, (sum, slice) => sum + slice.length, add);
  expect(await lengths.values().collect()).toEqual([6000, 6000]);
});
