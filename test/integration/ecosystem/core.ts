// Text, CSV and Parquet in and out, with a cache, a broadcast, an accumulator, a shuffle, a join and a sort.
import { Context } from 'firesteel';

type Sale = { item: string; count: number };

const sc = new Context();
const items = ['tea', 'jam', 'bread'];
await sc
  .range(0, 30_000, 1, 4)
  .map((i) => `${items[i % 3]} ${(i % 3) + 1}`)
  .saveAsTextFile('lines');

const parsed = sc.accumulator(0);
const sales = sc
  .textFile('lines')
  .map((line): Sale => {
    const [item, count] = line.split(' ');
    parsed.add(1);
    return { item, count: Number(count) };
  })
  .cache();
const lines = await sales.count();
await sales.saveAsCsvFile('csv');
await sc.csvFile('csv', { schema: { count: 'int32' } }).saveAsParquetFile('parquet');

const prices = sc.broadcast(new Map(Object.entries({ tea: 2, jam: 4, bread: 2 })));
const aisles = sc.parallelize(
  items.map((item, i) => [item, i + 1]),
  2,
);
await sc
  .parquetFile<Sale>('parquet')
  .map(({ item, count }) => [item, count * prices.value.get(item)])
  .reduceByKey((a, b) => a + b)
  .join(aisles)
  .sortBy(([, [total]]) => -total)
  .map(([item, [total, aisle]]) => `${item} in aisle ${aisle}: ${total}`)
  .saveAsTextFile('report');

const report = await sc.textFile('report').collect();
const versions = await sc
  .range(0, 4, 1, 4)
  .map(() => process.version)
  .distinct()
  .collect();
console.log(JSON.stringify({ versions, lines, parsed: parsed.value, report }));
