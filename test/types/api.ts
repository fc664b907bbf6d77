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

// @ts-expect-error: the rows are not pairs.
lines.reduceByKey((a) => a);
// @ts-expect-error: nor are these.
lines.map((line) => line.split(',')).groupByKey();
// @ts-expect-error: a string is not rows.
lines.flatMap((line) => line.trim());
// @ts-expect-error: there is no such option.
new Context({ mastr: 'local' });
