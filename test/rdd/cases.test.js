// Operators on the inputs that engines of this kind have got wrong.
import { HashPartitioner } from 'firesteel';
import { describe, expect, test } from 'vitest';
import { add, failureOf, ownContext, partitionsOf, record, sharedContext } from '../support/helpers.js';
import { sortedByKey } from '../support/model.js';

const sc = sharedContext();
const upTo = (n) => Array.from({ length: n }, (_, i) => i);
const ascending = (numbers) => numbers.toSorted((a, b) => a - b);
const pushed = (list, value) => {
  list.push(value);
  return list;
};

describe('joins', () => {
  test('sides with different partitioners still meet', async () => {
    const pairs = sc.range(4).keyBy(Number);
    const left = pairs.partitionBy({ numPartitions: 2, getPartition: (key) => key % 2 });
    const right = pairs.partitionBy({ numPartitions: 2, getPartition: (key) => key >> 1 });
    expect(sortedByKey(await left.join(right).collect())).toEqual(upTo(4).map((key) => [key, [key, key]]));
  });

  test('a side that is partitioned already is not shuffled again', async () => {
    const placed = sc
      .range(20)
      .keyBy((x) => x % 5)
      .partitionBy(new HashPartitioner(3));
    await placed.count();
    const stages = record(sc, 'stageStart');
    const kept = placed
      .mapValues(String)
      .filter(Boolean)
      .flatMapValues((v) => [v]);
    expect(await kept.join(placed.reduceByKey(add)).count()).toBe(20);
    expect(await kept.cogroup(sc.range(3).keyBy(Number)).count()).toBe(5);
    expect(await kept.mapGroups((key) => [key]).count()).toBe(5);
    expect(await placed.lookup(2)).toEqual([2, 7, 12, 17]);
    expect(stages.map(({ name, tasks }) => `${name.split(' ')[0]} ${tasks}`)).toEqual([
      'count 3',
      'cogroup 2',
      'count 3',
      'count 3',
      'lookup 1',
    ]);
  });

  test('one key with a million 100-byte values goes through mapGroups and joins in little memory', async () => {
    const small = ownContext({ executorMemory: '96m' });
    const hot = small
      .range(0, 1e6, 1, 4)
      .map((i) => ['hot', `${i}`.padStart(100, '0')])
      .partitionBy(2);
    const few = small.parallelize([
      ['hot', 1],
      ['hot', 2],
      ['cold', 3],
    ]);
    const descents = (_, values) => {
      let [count, previous] = [0, ':'];
      for (const value of values) [count, previous] = [count + (value < previous), value];
      return [count];
    };
    expect(await hot.mapGroups(descents, { sortBy: (value) => -Number(value) }).collect()).toEqual([1e6]);
    expect([await hot.join(few).count(), await few.leftOuterJoin(hot).count()]).toEqual([2e6, 2e6 + 1]);
    await expect(hot.cogroup(few).count()).rejects.toThrow('mapGroups');
    await expect(hot.glom().count()).rejects.toThrow('mapPartitions');
  });

  test("a group's values cannot be read once it has passed", async () => {
    const late = sc
      .range(4)
      .keyBy(Number)
      .mapGroups((_, values) => [() => [...values]], { partitions: 1 });
    await expect(late.mapPartitions((readers) => [...readers].map((read) => read())).count()).rejects.toThrow(
      'after it had passed',
    );
  });
});

describe('mutation cannot reach back', () => {
  const bump = (box) => ++box.n;
  const boxes = (count) =>
    sc.parallelize(
      upTo(count).map(() => ['k', { n: 0 }]),
      1,
    );

  test("every key and partition gets its own zero, and the caller's is untouched", async () => {
    const zero = [];
    const lists = sc
      .parallelize(
        [
          ['a', 1],
          ['b', 2],
          ['a', 3],
        ],
        2,
      )
      .aggregateByKey(zero, pushed, (a, b) => a.concat(b));
    expect(sortedByKey(await lists.collect())).toEqual([
      ['a', [1, 3]],
      ['b', [2]],
    ]);
    const merge = (a, b) => b.reduce(pushed, a);
    expect(await sc.range(0, 4, 1, 4).aggregate(zero, pushed, merge)).toEqual([0, 1, 2, 3]);
    expect(
      await sc
        .range(0, 4, 1, 4)
        .map((x) => [x])
        .fold(zero, merge),
    ).toEqual([0, 1, 2, 3]);
    expect(zero).toEqual([]);
  });

  test('each row of a join, a cartesian, a sample and flatMapValues has its own objects', async () => {
    const both = (rdd) => rdd.flatMap(([a, b]) => [bump(a), bump(b)]).collect();
    expect(await both(boxes(2).join(boxes(2)).values())).toEqual(Array(8).fill(1));
    expect(await both(boxes(2).values().cartesian(boxes(2).values()))).toEqual(Array(8).fill(1));
    expect(await boxes(1).values().sample(true, 50, 1).map(bump).distinct().collect()).toEqual([1]);
    const byBox = boxes(2).map(([, box]) => [box, 0]);
    for (const rdd of [byBox.join(byBox), byBox.flatMapValues(() => [1, 2])])
      expect(await rdd.keys().map(bump).collect()).toEqual([1, 1, 1, 1]);
  });

  test('a cache is not changed by those that read it', async () => {
    const cached = boxes(100).values().cache();
    expect([await cached.map(bump).sum(), await cached.map(bump).sum()]).toEqual([100, 100]);
  });

  test('an object that a step reuses is copied by whatever keeps it', async () => {
    const reusing = sc.range(0, 1, 1, 1).mapPartitions(function* () {
      for (const box = { n: 0 }; box.n < 3; box.n++) yield box;
    });
    const rows = [{ n: 0 }, { n: 1 }, { n: 2 }];
    const later = (box) => new Promise((resolve) => setTimeout(() => resolve(box.n), 5));
    expect(await reusing.glom().first()).toEqual(rows);
    expect(await reusing.batch(5).first()).toEqual(rows);
    expect(await reusing.aggregate([], pushed, (a, b) => a.concat(b))).toEqual(rows);
    expect(await reusing.mapAsync(later).collect()).toEqual([0, 1, 2]);
    expect(await reusing.min((box) => box.n)).toEqual(rows[0]);
    expect(await reusing.filter(Boolean).cache().collect()).toEqual(rows);
    expect(
      await reusing
        .keyBy(() => 0)
        .foldByKey(null, (a, b) => a ?? b)
        .values()
        .first(),
    ).toEqual(rows[0]);
  });
});

describe('operators', () => {
  test('thousands of chained unions overflow no stack', async () => {
    let rdd = sc.emptyRDD();
    for (let i = 0; i < 5000; i++) rdd = rdd.union(sc.range(i, i + 1, 1, 1));
    expect(await rdd.collect()).toEqual(upTo(5000));
  });

  test('repartition spreads one-row partitions evenly', async () => {
    for (const rdd of [sc.range(0, 64, 1, 64), sc.range(0, 256, 1, 256).filter((x) => x % 4 === 0)]) {
      for (const { length } of await partitionsOf(rdd.repartition(4)))
        expect(Math.abs(length - 16)).toBeLessThanOrEqual(2);
    }
  });

  test('randomSplit after a shuffle is disjoint and complete', async () => {
    const parts = await Promise.all(
      sc
        .range(3000)
        .repartition(5)
        .randomSplit([1, 2])
        .map((rdd) => rdd.collect()),
    );
    expect(ascending(parts.flat())).toEqual(upTo(3000));
    expect(Math.abs(parts[0].length - 1000)).toBeLessThan(150);
  });

  test('a sample repeats with its seed, and draws differently in each partition', async () => {
    const sample = (seed) =>
      sc
        .range(0, 400, 1, 2)
        .map((x) => x % 200)
        .sample(false, 0.5, seed);
    const [first, second] = await partitionsOf(sample(7));
    expect(await partitionsOf(sample(7))).toEqual([first, second]);
    expect(first).not.toEqual(second);
    const unseeded = sample();
    expect(await unseeded.collect()).toEqual(await unseeded.collect());
    expect(Math.abs((await sc.range(10_000).sample(true, 2.5, 1).count()) - 25_000)).toBeLessThan(700);
  });

  test('sampleByKey has a fraction for each key', async () => {
    const pairs = sc.range(4000).keyBy((x) => x % 2);
    const counts = await pairs.sampleByKey(false, { 0: 1, 1: 0.25 }, 3).countByKey();
    expect([counts.get(0), Math.round(counts.get(1) / 250)]).toEqual([2000, 2]);
    await expect(pairs.sampleByKey(false, new Map([[0, 1]])).count()).rejects.toThrow('no fraction for the key 1');
  });

  test('takeSample gives exactly as many as asked, in random order', async () => {
    const rdd = sc.range(0, 50, 1, 7);
    const all = await rdd.takeSample(false, 99, 1);
    expect([ascending(all), all]).toEqual([upTo(50), await rdd.takeSample(false, 99, 1)]);
    expect(all).not.toEqual(upTo(50));
    expect(new Set(await rdd.takeSample(false, 10)).size).toBe(10);
    expect([(await rdd.takeSample(true, 200)).length, await sc.emptyRDD().takeSample(true, 3)]).toEqual([200, []]);
  });

  test('zipWithIndex notices when a recount differs', async () => {
    const unstable = sc.range(0, 2e5, 1, 5).filter(() => Math.random() < 0.5);
    await expect(unstable.zipWithIndex().count()).rejects.toThrow('not deterministic');
    expect(await unstable.cache().zipWithIndex().values().max()).toBe((await unstable.count()) - 1);
  });

  test('an RDD with no partitions goes through everything', async () => {
    const none = sc.emptyRDD();
    const derived = [
      none.sortByKey(),
      none.join(none),
      none.coalesce(2),
      none.cartesian(sc.range(2)),
      none.zipWithIndex(),
      none.cache(),
      sc.union([]),
    ];
    expect(await Promise.all(derived.map((rdd) => rdd.count()))).toEqual(derived.map(() => 0));
    expect([await none.isEmpty(), await none.sum(), await none.mean(), await none.fold(0, add)]).toEqual([
      true,
      0,
      NaN,
      0,
    ]);
  });
});

describe('actions', () => {
  test('histogram counts the last edge, and not NaN', async () => {
    const edges = [0, 0.1, 0.2, 0.3, 0.4];
    expect(await sc.parallelize([0.3, 0.4, NaN]).histogram(edges)).toEqual([edges, [0, 0, 0, 2]]);
    expect(await sc.parallelize([1, NaN, 5, 3]).histogram(2)).toEqual([
      [1, 3, 5],
      [1, 2],
    ]);
    expect(await sc.parallelize([2, 2]).histogram(4)).toEqual([[2, 2], [2]]);
  });

  test('reduce and aggregate use what was captured at the call, to the end', async () => {
    let extra = 0;
    const results = [
      sc.range(0, 4, 1, 2).reduce((a, b) => a + b + extra),
      sc.range(0, 4, 1, 2).fold(0, (a, b) => a + b + extra),
    ];
    extra = 100;
    expect(await Promise.all(results)).toEqual([6, 6]);
  });

  test('take stops early through a coalesce and a partition function', async () => {
    expect(
      await sc
        .range(0, 1e15, 1, 4)
        .map(String)
        .coalesce(1)
        .mapPartitions((rows) => rows)
        .first(),
    ).toBe('0');
  });

  test('min and max pass over empty partitions', async () => {
    const late = sc
      .range(0, 100, 1, 20)
      .filter((x) => x > 93)
      .map((x) => -x);
    expect([await late.max(), await late.min(), await late.max((x) => -x)]).toEqual([-94, -99, -99]);
  });

  test('stats keeps a small spread around a large mean, and small terms beside large ones', async () => {
    const stats = await sc
      .range(0, 3000, 1, 7)
      .map((i) => 1e15 + (i % 3))
      .stats();
    expect(stats).toMatchObject({
      count: 3000,
      mean: 1e15 + 1,
      min: 1e15,
      max: 1e15 + 2,
      variance: expect.closeTo(2 / 3, 10),
    });
    expect(await sc.parallelize([1, 1e100, 1, -1e100], 3).sum()).toBe(2);
    expect([await sc.parallelize([1e308, 1e308], 1).mean(), await sc.parallelize([1, Infinity]).mean()]).toEqual([
      1e308,
      Infinity,
    ]);
  });

  test('the Maps that actions return compare keys by value, in tasks too', async () => {
    const counts = await sc.parallelize([[7, 8], [7, 8], { a: 1, b: 2 }, { b: 2, a: 1 }, 'x']).countByValue();
    expect([counts.size, counts.get([7, 8]), counts.get({ b: 2, a: 1 }), counts.has([7]), counts.get('x')]).toEqual([
      3,
      2,
      2,
      false,
      1,
    ]);
    expect(
      await sc
        .parallelize([[7, 8]])
        .map((key) => counts.get(key))
        .first(),
    ).toBe(2);
    expect(
      await sc
        .parallelize([
          [[1], 'a'],
          [[1], 'b'],
        ])
        .collectAsMap(),
    ).toEqual(new Map([[[1], 'b']]));
  });

  test('tree actions merge on the executors, in order', async () => {
    const stages = record(sc, 'stageStart');
    const digits = sc.range(0, 400, 1, 400).map((x) => `${x},`);
    const expected = `${upTo(400)},`;
    expect([await digits.treeReduce(add), await digits.treeAggregate('', add, add, 3)]).toEqual([expected, expected]);
    expect(stages.map(({ tasks }) => tasks)).toEqual([400, 20, 400, 50, 7]);
  });

  test('toLocalIterator computes a partition only when it is reached', async () => {
    const tasks = record(sc, 'taskEnd');
    for await (const x of sc.range(0, 100, 1, 10)) if (x === 15) break;
    expect(tasks).toHaveLength(2);
  });

  test.each([0, 10, 1000, 300_000])('countApproxDistinct of %i is close', async (n) => {
    const estimate = await sc
      .range(2 * n)
      .map((x) => [x >> 1])
      .countApproxDistinct(0.01);
    expect(Math.abs(estimate - n)).toBeLessThanOrEqual(0.03 * n);
  });
});

test.each([
  [
    () =>
      sc
        .range(0, 4, 1, 2)
        .zip(sc.range(0, 5, 1, 2))
        .count(),
    /same number of rows on both sides/,
  ],
  [
    () =>
      sc
        .range(0, 4, 1, 2)
        .zip(sc.range(0, 4, 1, 3))
        .count(),
    /same number of partitions/,
  ],
  [() => sc.parallelize(['1']).sum(), /needs rows that are numbers, but got '1'/],
  [() => sc.range(3).values().count(), /pairs/],
  [() => sc.range(3).collectAsMap(), /pairs/],
  [() => sc.range(3).union([1]), /needs an RDD/],
  [() => sc.range(3).union(ownContext().range(1)), /another Context/],
  [() => sc.range(3).sample(false, 2), /fraction from 0 to 1/],
  [() => sc.range(3).sample(0.5), /withReplacement/],
  [() => sc.range(3).sortBy((a, b) => a - b), /compares two/],
  [() => sc.range(3).histogram([2, 1]), /ascending/],
  [() => sc.range(0).max(), /empty/],
  [() => sc.range(3).cache().persist('DISK_ONLY'), /unpersist/],
  [() => sc.range(3).checkpoint(), /setCheckpointDir/],
  [
    () =>
      sc
        .range(0, 1, 1, 2000)
        .cartesian(sc.range(0, 1, 1, 2000))
        .count(),
    /number of partitions from 1 to/,
  ],
])('misuse is explained: %#', async (run, message) => {
  expect((await failureOf(run)).message).toMatch(message);
});
