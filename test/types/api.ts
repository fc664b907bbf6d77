// Compiled, never run: each line pins an inferred type, or a misuse that must not compile.
import { Context, type RDD } from 'firesteel';

type Equal<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...mismatch: Equal<Actual, Expected> extends true ? [] : [never]
) => void;

await using sc = new Context({ master: 'local[2]', executorMemory: '1g' });
const lines = sc.textFile('x');
const pairs = lines.map((w) => [w, 1]);

is<RDD<[string, number]>>()(pairs.reduceByKey((a, b) => a + b));
is<RDD<string[]>>()(lines.map((line) => line.split(',')));
is<RDD<[string, number]>>()(lines.flatMap((line) => line.split(' ').map((w) => [w, 1])));
is<RDD<[string, number]>>()(sc.parallelize([['a', 1]]));
is<RDD<[[string, number], string]>>()(lines.keyBy((line) => [line, 1]));
is<RDD<[string, number[]]>>()(pairs.groupByKey().sortByKey());
is<RDD<string>>()(sc.parallelize(['a', null]).filter((x) => x !== null));
is<RDD<[string, [number, number]]>>()(lines.map((w) => [w, [1, 2]]).reduceByKey((a, b) => [a[0] + b[0], a[1] + b[1]]));
is<RDD<[string, [number, number]]>>()(
  pairs.combineByKey(
    (v) => [v, 1],
    (c, v) => [c[0] + v, c[1] + 1],
    (a, b) => [a[0] + b[0], a[1] + b[1]],
  ),
);
is<RDD<number>>()(
  lines.mapPartitions(async function* (rows) {
    for (const row of rows) yield row.length;
  }),
);
is<[string, number][]>()(await pairs.top(10, ([, count]) => count));

const flags = lines.map((w) => [w, w === '']);
const numbers = sc.range(9);
is<RDD<[string, [number, boolean]]>>()(pairs.join(flags));
is<RDD<[string, [number, boolean | undefined]]>>()(pairs.leftOuterJoin(flags));
is<RDD<[string, [number | undefined, boolean | undefined]]>>()(pairs.fullOuterJoin(flags, 4));
is<RDD<[string, [number[], boolean[]]]>>()(pairs.cogroup(flags));
is<RDD<[string, [number[], boolean[], number[]]]>>()(pairs.groupWith(flags, pairs));
is<RDD<[string, [number, number]]>>()(
  pairs.aggregateByKey(
    [0, 0],
    ([s, n], v) => [s + v, n + 1],
    (a, b) => [a[0] + b[0], a[1] + b[1]],
  ),
);
is<RDD<[string, Set<number>]>>()(
  pairs.aggregateByKey(
    new Set<number>(),
    (s, v) => s.add(v),
    (a, b) => new Set([...a, ...b]),
  ),
);
is<RDD<[string, number]>>()(pairs.foldByKey(0, (a, b) => a + b));
is<RDD<[string, [number, string]]>>()(pairs.mapValues((v) => [v, 'x']));
is<RDD<[string, number]>>()(pairs.mapGroups((key, values) => [[key, [...values].length]], { sortBy: (v) => -v }));
is<RDD<[string, number]>>()(lines.mapAsync(async (w) => [w, 1]));
is<RDD<string | number>>()(lines.union(numbers));
is<RDD<[string, number]>>()(lines.zip(numbers).cache().setName('n'));
is<RDD<number[]>>()(numbers.batch(2));
is<[RDD<string>, RDD<number>]>()(lines.union(numbers).partition((x) => typeof x === 'string'));
is<RDD<string>>()(sc.source({ partitions: [{ page: 1 }], read: async ({ page }) => [String(page)] }));
is<RDD<number>>()(sc.source({ partitions: 3, read: (i) => [i] }));
is<number>()(
  await numbers.aggregate(
    0,
    (a, x) => a + x,
    (a, b) => a + b,
  ),
);
is<[number, number]>()(
  await numbers.aggregate(
    [0, 0],
    ([s, n], x) => [s + x, n + 1],
    (a, b) => [a[0] + b[0], a[1] + b[1]],
  ),
);
is<Map<string, number>>()(await pairs.countByKey());
is<number[]>()(await pairs.lookup('a'));
is<number>()(sc.accumulator(0).value);
is<string[]>()(sc.accumulator<string[]>([], (a, b) => a.concat(b)).value);
is<Date>()(sc.resource(async () => new Date()).value);
is<number>()((await lines.map((line) => ({ line })).toArrow()).numRows);
for await (const pair of pairs) is<[string, number]>()(pair);

// @ts-expect-error: the rows are not numbers.
await lines.sum();
// @ts-expect-error: nor are these.
await pairs.histogram(3);
// @ts-expect-error: only pairs have values.
numbers.mapValues(String);
// @ts-expect-error: the other side is not pairs.
pairs.join(numbers);
// @ts-expect-error: the keys are of different types.
pairs.join(numbers.map((x) => [x, x]));
// @ts-expect-error: the key is of another type.
await pairs.lookup(1);
// @ts-expect-error: a side may be missing.
pairs.leftOuterJoin(pairs).mapValues(([a, b]) => a + b);
// @ts-expect-error: a broadcast is read-only.
sc.broadcast(1).value = 2;
// @ts-expect-error: only numbers need no merge function.
sc.accumulator('');
// @ts-expect-error: there is no such level.
numbers.persist('MEMORY');
// @ts-expect-error: the rows are not pairs.
lines.reduceByKey((a) => a);
// @ts-expect-error: nor are these.
lines.map((line) => line.split(',')).groupByKey();
// @ts-expect-error: a string is not rows.
lines.flatMap((line) => line.trim());
// @ts-expect-error: there is no such option.
new Context({ mastr: 'local' });

export async function files(): Promise<void> {
  const sales = sc.csvFile('a.csv', { schema: { price: 'number', id: 'int64', tags: (text) => text.split(' ') } });
  const [{ price, id, tags, city }] = await sales.collect();
  [price, id, tags, city] satisfies [number | null, bigint | null, string[], string];
  (await sc.csvFile('a.csv', { header: false }).first()) satisfies string[];
  (await sc.binaryFiles('a').values().first()).length satisfies number;
  await sales.saveAsParquetFile('out', { schema: { price: 'decimal(9,2)', tags: ['string'], at: { day: 'date' } } });
  // @ts-expect-error a row may be a BadRow
  sc.csvFile('a.csv', { onBadRow: 'keep' }).map((row) => row.city);
  // @ts-expect-error the rows are not objects
  await sc.range(3).saveAsParquetFile('out');
  type Fact = { day: Date; cents: number; note?: string };
  const chosen: string[] = ['day'];
  sc.parquetFile<Pick<Fact, 'day'>>('facts', { columns: ['day'] }).map((row) => row.day);
  sc.parquetFile<Fact>('facts', { columns: ['cents', 'day'] });
  sc.parquetFile<Fact>('facts', { columns: ['id', 'cents', 'day'] as const });
  sc.parquetFile<Fact>('facts', { columns: chosen });
  sc.arrowFile('facts', { columns: ['day'] }).map((row) => row.day);
  // @ts-expect-error `cents` would not be read
  sc.parquetFile<Fact>('facts', { columns: ['day'] }).map((row) => row.cents);
  // @ts-expect-error nor if it is misspelt
  sc.arrowFile<Fact>('facts', { columns: ['day', 'cent'] });
  await sc.sequenceFile<string, number>('pairs').saveAsSequenceFile('out', { schema: { value: 'int32' } });
  // @ts-expect-error there is no such type
  await sales.saveAsArrowFile('out', { schema: { price: 'money' } });
}
