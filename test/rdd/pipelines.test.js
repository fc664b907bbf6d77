// Random pipelines, against a model in plain arrays. The model has partitions, and knows the documented order of rows
// within them, apart from that of keys after a shuffle by hash. So such a step is followed by a sort.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { record, SEEDED, sharedContext } from '../support/helpers.js';
import { anyValue, compareKeys, groupsOf, pairsOf, sortedByKey } from '../support/model.js';

const roomy = sharedContext();
const cramped = sharedContext({ master: 'local[1]', executorMemory: '32m' });

const same = (a, b) => compareKeys(a, b) === 0;
const valuesIn = (pairs, key) => pairs.filter(([other]) => same(key, other)).map(([, value]) => value);
const cut = (rows, n) =>
  Array.from({ length: n }, (_, i) =>
    rows.slice(Math.floor((i * rows.length) / n), Math.floor(((i + 1) * rows.length) / n)),
  );
const firsts = (pairs) => groupsOf(pairs).map(([key]) => [key, 0]);
const push = (list, value) => [...list, value];
const concat = (a, b) => [...a, ...b];
const twice = (value) => [value, [value]];
const hasStringKey = ([key]) => typeof key === 'string';

/** A step that is checked row by row, with the partitions kept. */
const narrow = (onRdd, onRows) => ({
  run: onRdd,
  model: (parts, ...args) => parts.map((rows, i) => onRows(rows, i, parts, ...args)),
});
/** A step after which only the order within each key is known. Its rows are sorted into one partition. */
const shuffled = (onRdd, onRows) => ({
  run: (rdd, n, other) => onRdd(rdd, n, other).sortByKey(true, n).coalesce(1),
  model: (parts, n, other) => [sortedByKey(onRows(parts.flat(), other.flat(), n))],
});
const joined = (name, keepsLeft, keepsRight) =>
  shuffled(
    (rdd, n, other) => rdd[name](other, n),
    (left, right) => [
      ...left.flatMap(([key, a]) => {
        const matches = valuesIn(right, key);
        return (matches.length === 0 && keepsLeft ? [undefined] : matches).map((b) => [key, [a, b]]);
      }),
      ...right
        .filter(([key]) => keepsRight && valuesIn(left, key).length === 0)
        .map(([key, b]) => [key, [undefined, b]]),
    ],
  );
const asKeys = (rdd) => rdd.map((key) => [key, 0]);
const swapIn = ([[key, value], extra]) => [key, [value, extra]];

const STEPS = {
  map: narrow(
    (rdd) => rdd.map(([key, value]) => [[key], value]),
    (rows) => rows.map(([key, value]) => [[key], value]),
  ),
  keyBy: narrow(
    (rdd) => rdd.keyBy(([key]) => typeof key),
    (rows) => rows.map((row) => [typeof row[0], row]),
  ),
  filter: narrow(
    (rdd) => rdd.filter(hasStringKey),
    (rows) => rows.filter(hasStringKey),
  ),
  partition: narrow(
    (rdd) => rdd.partition(hasStringKey)[1],
    (rows) => rows.filter((row) => !hasStringKey(row)),
  ),
  flatMap: narrow(
    (rdd) => rdd.flatMap((row) => new Set([row, [0, 1]])),
    (rows) => rows.flatMap((row) => [row, [0, 1]]),
  ),
  mapValues: narrow(
    (rdd) => rdd.mapValues(twice),
    (rows) => rows.map(([key, value]) => [key, twice(value)]),
  ),
  flatMapValues: narrow(
    (rdd) => rdd.flatMapValues(twice),
    (rows) => rows.flatMap(([key, value]) => twice(value).map((item) => [key, item])),
  ),
  values: narrow(
    (rdd) => rdd.values().keyBy(() => null),
    (rows) => rows.map(([, value]) => [null, value]),
  ),
  mapAsync: narrow(
    (rdd, n) => rdd.mapAsync(async (row) => row, { concurrency: n }),
    (rows) => rows,
  ),
  mapPartitions: narrow(
    (rdd) => rdd.mapPartitions((rows) => [...rows].reverse()),
    (rows) => rows.toReversed(),
  ),
  withIndex: narrow(
    (rdd) =>
      rdd.mapPartitionsWithIndex(async function* (index, rows) {
        for (const [, value] of rows) yield [index, value];
      }),
    (rows, index) => rows.map(([, value]) => [index, value]),
  ),
  batch: narrow(
    (rdd, n) => rdd.batch(n).keyBy((rows) => rows.length),
    (rows, _, __, n) =>
      Array.from({ length: Math.ceil(rows.length / n) }, (_, i) => rows.slice(i * n, i * n + n)).map((batch) => [
        batch.length,
        batch,
      ]),
  ),
  glom: narrow(
    (rdd) => rdd.glom().keyBy((rows) => rows.length),
    (rows) => [[rows.length, rows]],
  ),
  zip: narrow(
    (rdd) => rdd.zip(rdd.keys()).map(swapIn),
    (rows) => rows.map(([key, value]) => [key, [value, key]]),
  ),
  zipPartitions: narrow(
    (rdd) => rdd.zipPartitions(rdd, (a, b) => [...a, ...b]),
    (rows) => [...rows, ...rows],
  ),
  zipWithIndex: narrow(
    (rdd) => rdd.zipWithIndex().map(swapIn),
    (rows, p, parts) => rows.map((row, i) => swapIn([row, parts.slice(0, p).flat().length + i])),
  ),
  zipWithUniqueId: narrow(
    (rdd) => rdd.zipWithUniqueId().map(swapIn),
    (rows, p, parts) => rows.map((row, i) => swapIn([row, i * parts.length + p])),
  ),
  sample: narrow(
    (rdd) => rdd.sample(false, 1),
    (rows) => rows,
  ),
  randomSplit: narrow(
    (rdd) => rdd.randomSplit([0, 2])[1],
    (rows) => rows,
  ),
  cache: narrow(
    (rdd, n) => rdd.filter(() => true).persist(['MEMORY_ONLY', 'MEMORY_AND_DISK', 'DISK_ONLY'][n % 3]),
    (rows) => rows,
  ),
  checkpoint: narrow(
    (rdd) => rdd.localCheckpoint(),
    (rows) => rows,
  ),
  union: { run: (rdd, _, other) => rdd.union(other), model: (parts, _, other) => [...parts, ...other] },
  coalesce: {
    run: (rdd, n) => rdd.coalesce(n),
    model: (parts, n) => cut(parts, Math.min(n, parts.length)).map((run) => run.flat()),
  },
  cartesian: {
    run: (rdd, _, other) => rdd.cartesian(other.glom().map((rows) => rows.length)).map(swapIn),
    model: (parts, _, other) =>
      parts.flatMap((rows) => other.map(({ length }) => rows.map((row) => swapIn([row, length])))),
  },
  sortBy: {
    run: (rdd, n) => rdd.sortBy(([key]) => key, false, n).coalesce(1),
    model: (parts) => [sortedByKey(parts.flat(), -1)],
  },
  repartition: {
    run: (rdd, n) =>
      rdd
        .zipWithIndex()
        .repartition(n)
        .sortBy(([, index]) => index, true, 1)
        .keys(),
    model: (parts) => [parts.flat()],
  },
  partitionBy: shuffled(
    (rdd, n) => rdd.partitionBy(n),
    (rows) => rows,
  ),
  sortWithin: shuffled(
    (rdd, n) => rdd.repartitionAndSortWithinPartitions(n),
    (rows) => rows,
  ),
  groupByKey: shuffled((rdd, n) => rdd.partitionBy(n).groupByKey(), groupsOf),
  groupBy: shuffled(
    (rdd, n) => rdd.groupBy(([key]) => key, n),
    (rows) => groupsOf(rows.map((row) => [row[0], row])),
  ),
  reduceByKey: shuffled(
    (rdd, n) => rdd.reduceByKey((_, b) => b, n),
    (rows) => groupsOf(rows).map(([key, values]) => [key, values.at(-1)]),
  ),
  foldByKey: shuffled((rdd, n) => rdd.mapValues((value) => [value]).foldByKey([], concat, n), groupsOf),
  aggregateByKey: shuffled((rdd, n) => rdd.aggregateByKey([], push, concat, n), groupsOf),
  combineByKey: shuffled((rdd, n) => rdd.combineByKey((value) => [value], push, concat, n), groupsOf),
  mapGroups: shuffled(
    (rdd, n) =>
      rdd
        .zipWithIndex()
        .map(swapIn)
        .mapGroups((key, values) => [...values].slice(0, 2).map(([value]) => [key, value]), {
          partitions: n,
          sortBy: ([, index]) => -index,
        }),
    (rows) => groupsOf(rows.toReversed()).flatMap(([key, values]) => values.slice(0, 2).map((value) => [key, value])),
  ),
  distinct: shuffled((rdd, n) => asKeys(rdd.keys().distinct(n)), firsts),
  intersection: shuffled(
    (rdd, n, other) => asKeys(rdd.keys().intersection(other.keys(), n)),
    (left, right) => firsts(left).filter(([key]) => valuesIn(right, key).length > 0),
  ),
  subtract: shuffled(
    (rdd, n, other) => asKeys(rdd.keys().subtract(other.keys(), n)),
    (left, right) => left.filter(([key]) => valuesIn(right, key).length === 0).map(([key]) => [key, 0]),
  ),
  subtractByKey: shuffled(
    (rdd, n, other) => rdd.subtractByKey(other, n),
    (left, right) => left.filter(([key]) => valuesIn(right, key).length === 0),
  ),
  cogroup: shuffled(
    (rdd, n, other) => rdd.cogroup(other, n),
    (left, right) => firsts([...left, ...right]).map(([key]) => [key, [valuesIn(left, key), valuesIn(right, key)]]),
  ),
  groupWith: shuffled(
    (rdd, n, other) => other.partitionBy(n).groupWith(rdd, other),
    (left, right) =>
      firsts([...right, ...left]).map(([key]) => [key, [right, left, right].map((side) => valuesIn(side, key))]),
  ),
  join: joined('join', false, false),
  leftOuterJoin: joined('leftOuterJoin', true, false),
  rightOuterJoin: joined('rightOuterJoin', false, true),
  fullOuterJoin: joined('fullOuterJoin', true, true),
};

const count = fc.integer({ min: 1, max: 4 });
const steps = fc.array(fc.tuple(fc.constantFrom(...Object.keys(STEPS)), count), {
  minLength: 1,
  maxLength: 4,
  size: 'max',
});
/** Two sets of pairs with keys in common. */
const inputs = (value, most) =>
  pairsOf(value)
    .map((pairs) => pairs.slice(0, most))
    .map((pairs) => [pairs.filter((_, i) => i % 3 > 0), pairs.filter((_, i) => i % 3 === 0)]);

async function check(sc, [left, right], sizes, plan) {
  const [first, other] = [left, right].map((rows, i) => sc.parallelize(rows, sizes[i]));
  let [rdd, model] = [first, cut(left, sizes[0])];
  let hasUnmatchedSides = false;
  for (const [name, n] of plan) {
    hasUnmatchedSides ||= model.flat().every(([key]) => (key ?? null) === null || valuesIn(right, key).length === 0);
    rdd = STEPS[name].run(rdd, n, other);
    model = STEPS[name].model(model, n, cut(right, sizes[1]));
  }
  // A join whose sides have no type of key in common is refused. That may happen only where they share no key.
  const rows = await rdd.collect().catch((error) => {
    fc.pre(!(hasUnmatchedSides && error.message.includes('can match nothing')));
    throw error;
  });
  assert.deepEqual(rows, model.flat());
  assert.deepEqual(
    await sc.runJob(rdd, (rows) => Array.from(rows, () => 0).length),
    model.map(({ length }) => length),
  );
  return [rdd, model.flat()];
}

test('random pipelines and actions agree with the model', async () => {
  const property = fc.asyncProperty(inputs(anyValue, 24), fc.tuple(count, count), steps, async (data, sizes, plan) => {
    const [rdd, rows] = await check(roomy, data, sizes, plan);
    const [key] = rows.at(-1) ?? [];
    const counts = await rdd.countByKey();
    assert.deepEqual(await rdd.take(3), rows.slice(0, 3));
    assert.deepEqual(await rdd.takeOrdered(2, ([key]) => key), sortedByKey(rows).slice(0, 2));
    assert.deepEqual(await rdd.lookup(key), valuesIn(rows, key));
    assert.deepEqual(await rdd.treeAggregate([], push, concat), rows);
    assert.deepEqual([counts.size, counts.get(key) ?? 0], [groupsOf(rows).length, valuesIn(rows, key).length]);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 150 });
}, 120_000);

/** Two dozen of these overflow the 4 MB sorts and the 1 MB combiners of the smallest executor. */
const BALLAST_BYTES = 200_000;

test('so do they when they spill', async () => {
  const tasks = record(cramped, 'taskEnd');
  const heavy = fc.tuple(anyValue, fc.nat(255)).map(([value, byte]) => [value, Buffer.alloc(BALLAST_BYTES, byte)]);
  const data = fc
    .tuple(
      pairsOf(heavy).filter(({ length }) => length >= 24),
      pairsOf(fc.nat()),
    )
    .map(([left, right]) => [
      left.slice(0, 24),
      [...left.slice(0, 2).map(([key], i) => [key, i]), ...right.slice(0, 3)],
    ]);
  const gathers = /^(glom|flatMap|mapValues|flatMapValues|zipPartitions)$/;
  const plans = steps.map((plan) => plan.filter(([name]) => !gathers.test(name)).slice(0, 2));
  const property = fc.asyncProperty(
    data,
    plans,
    async (pairs, plan) => void (await check(cramped, pairs, [1, 2], plan)),
  );
  await fc.assert(property, { ...SEEDED, numRuns: 40, endOnFailure: true });
  expect(tasks.filter(({ metrics }) => metrics.spilledBytes > 0).length).toBeGreaterThan(20);
}, 120_000);
