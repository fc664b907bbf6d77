// Joins a large table to a small one with no shuffle, by sending the small one to every executor.
// Usage: firesteel submit examples/broadcast-join.ts ORDERS PRODUCTS
// Each line of ORDERS is `<product> <quantity>`, and each of PRODUCTS is `<product> <category> <cents>`.
import { Context } from 'firesteel';

const [orders, products] = process.argv.slice(2);
const sc = new Context();

const table = await sc
  .textFile(products)
  .map((line) => line.split(' '))
  .map(([product, category, cents]) => [product, { category, cents: Number(cents) }])
  .collectAsMap();
const catalogue = sc.broadcast(table);
const unknown = sc.accumulator(new Set<string>(), (all, more) => {
  for (const product of more) all.add(product);
  return all;
});

const revenue = sc
  .textFile(orders)
  .flatMap((line): [string, number][] => {
    const [product, quantity] = line.split(' ');
    const entry = catalogue.value.get(product);
    if (entry !== undefined) return [[entry.category, entry.cents * Number(quantity)]];
    unknown.add(new Set([product]));
    return [];
  })
  .reduceByKey((a, b) => a + b)
  .sortBy(([, cents]) => cents, false);

for await (const [category, cents] of revenue) console.log(category, (cents / 100).toFixed(2));
if (unknown.value.size > 0) console.log('not in the catalogue:', ...unknown.value);
