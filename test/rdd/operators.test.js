import assert from 'node:assert/strict';
import fc from 'fast-check';
import { HashPartitioner, RangePartitioner } from 'firesteel';
import { describe, expect, test } from 'vitest';
import { add, failureOf, ownContext, partitionsOf, record, SEEDED, sharedContext } from '../support/helpers.js';
import { anyValue, groupsOf, pairsOf, sortedByKey } from '../support/model.js';

const sc = sharedContext();
const upTo = (n) => Array.from({ length: n }, (_, i) => i);
const counted = (keys) =>
  sc
    .parallelize(keys, 3)
    .map((key) => [key, 1])
    .reduceByKey(add)
    .collect();

describe('sources', () => {
  test('partition i of k holds floor(i*s/k) up to floor((i+1)*s/k)', async () => {
    expect(await partitionsOf(sc.parallelize(new Set('abcde'), 3))).toEqual([['a'], ['b', 'c'], ['d', 'e']]);
    expect(await partitionsOf(sc.range(10, 0, -4, 4))).toEqual([[], [10], [6], [2]]);
    expect([await sc.range(3).collect(), await sc.range(5, 1).count()]).toEqual([[0, 1, 2], 0]);
    expect(await sc.range(1, 1.3, 0.1).count()).toBe(3);
  });

  test('a collection is copied at once, row by row', async () => {
    function* reusing() {
      const row = { n: 0 };
      for (; row.n < 3; row.n++) yield row;
    }
    const rows = [{ n: 1 }];
    const rdd = sc.parallelize(rows);
    rows[0].n = 2;
    const bumped = rdd.map((row) => ++row.n);
    expect([await bumped.collect(), await bumped.collect()]).toEqual([[2], [2]]);
    expect(await sc.parallelize(reusing()).collect()).toEqual([{ n: 0 }, { n: 1 }, { n: 2 }]);
  });
});

describe('keys', () => {
  test('compare by value', async () => {
    expect(
      await counted([
        [7, 8],
        [7, 8],
      ]),
    ).toEqual([[[7, 8], 2]]);
    expect(
      await counted([
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ]),
    ).toEqual([[{ a: 1, b: 2 }, 2]]);
    expect(sortedByKey(await counted([0, -0, NaN, NaN]))).toEqual([
      [0, 2],
      [NaN, 2],
    ]);
    expect(await counted(['constructor', '__proto__', 1, '1', 1n, -7, null, undefined])).toHaveLength(8);
  });

  test('any pairs group, combine and sort as a plain model does', async () => {
    const counts = fc.integer({ min: 1, max: 5 });
    const property = fc.asyncProperty(
      pairsOf(anyValue),
      counts,
      counts,
      fc.boolean(),
      async (pairs, maps, reducers, ascending) => {
        const rdd = sc.parallelize(pairs, maps);
        const listed = rdd.combineByKey(
          (value) => [value],
          (list, value) => [...list, value],
          (a, b) => a.concat(b),
          reducers,
        );
        assert.deepEqual(sortedByKey(await rdd.groupByKey(reducers).collect()), groupsOf(pairs));
        assert.deepEqual(sortedByKey(await listed.collect()), groupsOf(pairs));
        assert.deepEqual(await rdd.sortByKey(ascending, reducers).collect(), sortedByKey(pairs, ascending ? 1 : -1));
        assert.deepEqual(await rdd.top(3, ([key]) => key), sortedByKey(pairs, -1).slice(0, 3));
      },
    );
    await fc.assert(property, { ...SEEDED, numRuns: 60 });
  });

  test('sorted partitions are balanced', async () => {
    const sorted = sc
      .range(0, 40_000, 1, 5)
      .keyBy((x) => x ** 3)
      .sortByKey(true, 4);
    for (const rows of await partitionsOf(sorted)) expect(Math.abs(rows.length - 10_000)).toBeLessThan(2000);
  });

  test('partitioners place keys where they say', async () => {
    const pairs = sc.range(40).keyBy((x) => x % 10);
    for (const partitioner of [
      new HashPartitioner(3),
      new RangePartitioner(3, pairs),
      { numPartitions: 2, getPartition: (key) => key % 2 },
    ]) {
      const partitions = await partitionsOf(pairs.groupByKey(partitioner));
      expect(partitions.flat()).toHaveLength(10);
      for (const [i, rows] of partitions.entries())
        for (const [key] of rows) expect(partitioner.getPartition(key)).toBe(i);
    }
    await expect(pairs.groupByKey({ numPartitions: 2, getPartition: () => 2 }).count()).rejects.toThrow('from 0 to 1');
  });
});

describe('mutation cannot reach back', () => {
  const reusing = sc.range(0, 1, 1, 1).mapPartitions(function* () {
    const row = ['k', { n: 0 }];
    for (; row[1].n < 3; row[1].n++) yield row;
  });
  const values = [{ n: 0 }, { n: 1 }, { n: 2 }];

  test('every sink takes the contents of a row before user code runs again', async () => {
    expect(await reusing.collect()).toEqual(values.map((value) => ['k', value]));
    expect(await reusing.groupByKey().collect()).toEqual([['k', values]]);
    expect(
      await reusing
        .combineByKey(
          (v) => [v],
          (list, v) => [...list, v],
          (a, b) => [...a, ...b],
        )
        .collect(),
    ).toEqual([['k', values]]);
    expect(await reusing.reduceByKey((a) => a).collect()).toEqual([['k', { n: 0 }]]);
    expect(await reusing.reduce((_, b) => b)).toEqual(['k', { n: 2 }]);
    expect(await reusing.top(1)).toEqual([['k', { n: 2 }]]);
  });

  test('each key starts from its own copy', async () => {
    const empty = [];
    const push = (list, value) => {
      list.push(value);
      return list;
    };
    const lists = sc
      .parallelize(
        [
          ['a', 0],
          ['b', 0],
          ['a', 1],
          ['b', 2],
        ],
        1,
      )
      .combineByKey(
        () => empty,
        push,
        (a) => a,
      );
    expect([sortedByKey(await lists.collect()), empty]).toEqual([
      [
        ['a', [1]],
        ['b', [2]],
      ],
      [],
    ]);
  });
});

describe('mapPartitions', () => {
  const rdd = sc.range(0, 4, 1, 2);

  test('takes generators, promises and async generators, in any order', async () => {
    const chained = rdd
      .mapPartitions(async function* (rows) {
        for (const x of rows) yield await Promise.resolve(x + 1);
      })
      .map((x) => x * 10)
      .mapPartitions(async (rows) => new Set(rows))
      .mapPartitions(function* (rows) {
        yield [...rows].reduce(add);
      });
    expect(await chained.collect()).toEqual([30, 70]);
  });

  test('its rows go on after a header, and are refused a second time', async () => {
    const afterHeader = (rows) => {
      const [header] = rows;
      return [[header, [...rows]]];
    };
    expect(await rdd.mapPartitions(afterHeader).collect()).toEqual([
      [0, [1]],
      [2, [3]],
    ]);
    await expect(rdd.mapPartitions((rows) => [...rows, ...rows]).count()).rejects.toThrow('rows twice');
  });
});

describe('actions', () => {
  test('are right when the first partitions are empty', async () => {
    const late = sc.range(0, 100, 1, 20).filter((x) => x > 93);
    expect([await late.first(), await late.take(2), await late.top(2), await late.reduce(Math.max)]).toEqual([
      94,
      [94, 95],
      [99, 98],
      99,
    ]);
    expect([await late.take(0), await late.top(0), await late.take(50)]).toEqual([[], [], [94, 95, 96, 97, 98, 99]]);
  });

  test('say so when they need a row and there is none', async () => {
    await expect(sc.range(0).first()).rejects.toThrow('empty');
    await expect(sc.range(0).reduce(add)).rejects.toThrow('empty');
    expect(await sc.parallelize([undefined]).first()).toBeUndefined();
  });

  test('take reads one partition, and only the start of it', async () => {
    const tasks = record(sc, 'taskEnd');
    expect(
      await sc
        .range(0, 1e15, 1, 50)
        .flatMap((x) => [x, x])
        .mapPartitions((rows) => rows)
        .take(3),
    ).toEqual([0, 0, 1]);
    expect(tasks).toHaveLength(1);
  });

  test('a large result arrives whole, and one past the limit is refused', async () => {
    assert.deepEqual(await sc.range(0, 1e6, 1, 3).collect(), upTo(1e6));
    const small = ownContext({ maxResultSize: '1m' });
    for (const partitions of [1, 1000])
      await expect(small.range(0, 1e6, 1, partitions).collect()).rejects.toThrow('maxResultSize');
  });
});

describe('scheduling', () => {
  test('nothing runs before an action, and a finished shuffle is reused', async () => {
    const stages = record(sc, 'stageStart');
    const sums = sc
      .range(0, 100, 1, 4)
      .map((x) => [x % 3, x])
      .reduceByKey(add, 2);
    await sums.sortByKey().toDebugString();
    expect(stages).toEqual([]);
    await Promise.all([sums.count(), sums.collect()]);
    await sums
      .filter(() => true)
      .groupByKey(2)
      .count();
    expect(stages.map(({ tasks }) => tasks)).toEqual([4, 2, 2, 2]);
  });

  test('toDebugString shows each step, its place and the shuffles', async () => {
    const text = await sc.range(0, 9, 1, 3).keyBy(String).reduceByKey(add, 2).toDebugString();
    expect(text.replace(/:\d+/g, ':N').split('\n')).toEqual([
      '(2) reduceByKey at operators.test.js:N',
      '+- shuffle (3) keyBy at operators.test.js:N',
      '   (3) range at operators.test.js:N',
    ]);
  });

  test('20,000 chained maps overflow no stack', async () => {
    let rdd = sc.range(0, 4, 1, 2);
    for (let i = 0; i < 20_000; i++) rdd = i % 2 ? rdd.map((x) => x + 1) : rdd.flatMap((x) => [x + i - i]);
    expect(await rdd.collect()).toEqual([10_000, 10_001, 10_002, 10_003]);
    expect((await rdd.toDebugString()).split('\n')).toHaveLength(20_001);
  });

  test('nor do 300 chained shuffles', async () => {
    let rdd = sc.parallelize([[0, 1]], 2);
    for (let i = 0; i < 300; i++) rdd = rdd.map(([key, value]) => [key + 1, value]).reduceByKey(add);
    expect(await rdd.collect()).toEqual([[300, 1]]);
  });
});

test.each([
  [
    () => sc.range(3).reduceByKey(add).count(),
    /reduceByKey at operators.test.js:\d+ needs rows that are \[key, value\] pairs/,
  ],
  [
    () =>
      sc
        .parallelize([[1, 2, 3]])
        .sortByKey()
        .count(),
    /pairs, but got \[ 1, 2, 3 \]/,
  ],
  [
    () =>
      sc
        .parallelize([[new Map(), 1]])
        .groupByKey()
        .count(),
    /Cannot use a Map as a key/,
  ],
  [() => sc.range(3).flatMap(String).count(), /Return \[text\] for one row/],
  [
    () =>
      sc
        .range(3)
        .mapPartitions(() => {})
        .count(),
    /must return an array or another iterable/,
  ],
  [
    () =>
      sc
        .range(3)
        .map(() => ({ f() {} }))
        .collect(),
    /a function, found at row\.f/,
  ],
  [() => sc.range(3).map(5), /needs a function/],
  [() => sc.range(0, 1, 0), /step that is not zero/],
  [() => sc.parallelize(5), /iterable/],
  [() => sc.range(3).map((_, i) => i), /zipWithIndex/],
  [() => sc.range(3).top(1, (a, b) => a - b), /not one that compares two/],
  [() => sc.range(3).reduce(add, 100), /no initial value/],
  [
    () =>
      sc
        .range(3)
        .flatMap((x) => [Promise.resolve(x)])
        .count(),
    /mapAsync/,
  ],
  [
    () =>
      sc
        .range(3)
        .mapPartitions((rows) => [...rows].map(async (x) => x))
        .count(),
    /mapAsync/,
  ],
  [
    () =>
      sc
        .range(20)
        .keyBy(Number)
        .groupByKey(4)
        .filter((pair) => pair.fill(1))
        .groupByKey(4)
        .count(),
    /outside its partition/,
  ],
  [() => sc.parallelize([], 0), /number of partitions from 1/],
  [() => sc.range(3).take(-1), /not negative/],
  [() => sc.range(3).sortByKey(4), /true or false/],
  [() => sc.textFile('ftp://bucket/key'), /a local path, s3:/],
])('misuse is explained: %#', async (run, message) => {
  expect((await failureOf(run)).message).toMatch(message);
});
