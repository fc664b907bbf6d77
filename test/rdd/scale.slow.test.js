// Work that must stay in proportion: iterating over many partitions, sorting long keys, and accumulating lists.
import { describe, expect, test } from 'vitest';
import { sampleKeys } from '../../dist/kernels/key-sample.js';
import { PartialTotals } from '../../dist/kernels/partial-totals.js';
import { add, failureOf, ownContext, record, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const upTo = (count) => [...Array(count).keys()];

async function iterated(rdd, rows = []) {
  for await (const row of rdd) rows.push(row);
  return rows;
}

describe('toLocalIterator', () => {
  test('takes many small partitions in few jobs, in the order of collect', async () => {
    const rdd = sc
      .range(0, 3000, 1, 20)
      .map((x) => [x, 1])
      .reduceByKey(add, 256);
    const collected = await rdd.collect();
    const jobs = record(sc, 'jobStart');
    expect([await iterated(rdd), jobs.length]).toEqual([collected, 9]);
  });

  test('holds a bounded amount when large partitions follow empty ones, and counts each row once', async () => {
    const own = ownContext({ maxResultSize: '1m' });
    const [jobs, tasks, seen] = [record(own, 'jobStart'), record(own, 'taskEnd'), own.accumulator(0)];
    const isLarge = (p) => p === 9 || p >= 24;
    const rowsOf = (p) => (isLarge(p) ? upTo(600).map((i) => `${p} ${i}`.padEnd(1000)) : p % 2 === 0 ? [] : [`${p}`]);
    const rdd = own
      .range(0, 32, 1, 32)
      .flatMap(rowsOf)
      .map((row) => seen.add(1) ?? row);
    const failed = record(own, 'jobEnd');
    const rows = await iterated(rdd);
    expect([failed.filter(({ succeeded }) => !succeeded), seen.value]).toEqual([[], rows.length]);
    // Only large partitions are begun twice, and the last of the nine is fetched alone from the start.
    expect([tasks.length, jobs.length < 32]).toEqual([32 + 8, true]);
    expect(rows).toEqual(upTo(32).flatMap(rowsOf));
  });

  test('gives the rows before a partition that fails, and no error if the loop ends first', async () => {
    const rdd = ownContext({ maxTaskFailures: 1 })
      .range(0, 16, 1, 16)
      .map((x) => (x === 13 ? x.missing.field : x));
    const rows = [];
    expect([(await failureOf(() => iterated(rdd, rows))).code, rows]).toEqual(['JOB_FAILED', upTo(13)]);
    for await (const x of rdd) if (x === 12) break;
  });
});

describe('a sort', () => {
  const long = 'x'.repeat(3000);
  const padded = (n) => `${n}`.padStart(5, '0');

  test.each([
    ['strings', 4, (n) => long + padded(n)],
    ['bytes', 4, (n) => Buffer.from(long + padded(n))],
    ['arrays', 4, (n) => [...Array(100).keys(), n]],
    ['objects', 4, (n) => ({ folder: long, n })],
    ['several prefixes', 4, (n) => `${Math.floor(n / 1500)}${long}${padded(n)}`],
    ['a prefix of 30 KB', 1, (n) => long.repeat(10) + padded(n)],
    ['long keys that differ early', 1, (n) => padded(n) + long.repeat(4)],
  ])('spreads %s over its partitions', async (_, inputs, keyOf) => {
    const count = 2000;
    const sorted = sc
      .range(0, count, 1, inputs)
      .map((x) => (x * 7919) % count)
      .sortBy(keyOf, true, 5);
    const partitions = await sorted.glom().collect();
    expect(partitions.flat()).toEqual(upTo(count));
    expect(Math.max(...partitions.map(({ length }) => length))).toBeLessThan(0.3 * count);
  });

  test('gives the driver a sample of bounded size', () => {
    const sink = sampleKeys({ partition: 0, label: 'sort' }, 500, 300_000);
    for (const n of upTo(2000)) sink.add([long.repeat(3) + n, 0]);
    const { rows, keys } = sink.finish();
    expect([rows, keys.length > 15, keys.join('').length < 450_000, new Set(keys).size]).toEqual([
      2000,
      true,
      true,
      keys.length,
    ]);
  });
});

describe('a list accumulator', () => {
  const push = (a, b) => {
    for (const item of b) a.push(item);
    return a;
  };

  test.each([
    ['push', push],
    ['concat', (a, b) => a.concat(b)],
  ])('with %s has each item once and in order, however often its partition is computed', async (_, merge) => {
    const list = sc.accumulator([], merge);
    const rdd = sc.range(0, 5000, 1, 2).map((x) => list.add([x]));
    await rdd.take(700);
    await rdd.count();
    await rdd.count();
    expect([list.value, list.value]).toEqual([upTo(5000), upTo(5000)]);
  });

  test('copies each item a few times, even if its merge copies the whole list', () => {
    let copied = 0;
    function merge(a, b) {
      copied += a.length + b.length;
      return a.concat(b);
    }
    const totals = new PartialTotals({ zero: [], merge, isIdentity: true }, { copy: (list) => [...list] });
    for (const n of upTo(100_000)) totals.add([n]);
    expect([totals.finish(), copied < 150 * 100_000]).toEqual([[upTo(100_000)], true]);
  });
});
