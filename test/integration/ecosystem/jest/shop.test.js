// The small project again, as plain CommonJS that jest runs with no configuration.
const { format } = require('date-fns');
const dayjs = require('dayjs');
const Decimal = require('decimal.js');
const { Context } = require('firesteel');
const { Line, Order } = require('./model');
require('./setup');

const sc = new Context({ master: 'local[2]', maxTaskFailures: 1 });
afterAll(() => sc.stop());

const mapped = (rows, f) => sc.parallelize(rows, 2).map(f).collect();

function expectSame(actual, expected) {
  expect(actual).toEqual(expected);
  expect(actual).toStrictEqual(expected);
}

test('set-up from a module that is required for effect', async () => {
  expectSame(await mapped(['03/04/2024'], (text) => dayjs(text, 'DD/MM/YYYY').format('YYYY-MM-DD')), ['2024-04-03']);
  expectSame(await mapped(['2.665'], (text) => new Decimal(text).toFixed(2)), ['2.66']);
});

test('a schema from another module', async () => {
  expectSame(await mapped([{ item: ' tea ', count: '2' }], (row) => Order.parse(row)), [{ item: 'tea', count: 2 }]);
});

test('a function of a package', async () => {
  expectSame(await mapped([new Date(2024, 3, 3)], (day) => format(day, 'd MMMM yyyy')), ['3 April 2024']);
});

test('this, in a class that holds its Context', async () => {
  class Till {
    sc = sc;
    rate = 3;
    converted() {
      return this.sc
        .parallelize([1, 2], 2)
        .map((n) => n * this.rate)
        .mapAsync(async (n) => n + this.rate)
        .collect();
    }
  }
  expectSame(await new Till().converted(), [6, 9]);
});

test('instances as rows', async () => {
  expectSame(await mapped([new Line('tea', 2)], (line) => line.doubled()), [new Line('tea', 4)]);
});

test('require inside a task', async () => {
  expectSame(await mapped([100], (price) => require('./tax').withTax(price)), [125]);
});

test('Maps, Sets, Dates and arrays that tasks made', async () => {
  const rowOf = (n) => ({ day: new Date(n), prices: new Map([['tea', [n]]]), tags: new Set([n]) });
  expectSame(await mapped([1, 2], rowOf), [rowOf(1), rowOf(2)]);
});

test('Maps and Dates that a task captures', async () => {
  const opened = new Map([['north', new Date(5)]]);
  const describe = (name) => [opened instanceof Map, opened.get(name) instanceof Date, opened.get(name).getTime()];
  expectSame(await mapped(['north'], describe), [[true, true, 5]]);
});

test('the results of a shuffle', async () => {
  const pairs = sc.parallelize(['a', 'b', 'a'], 2).map((word) => [word, 1]);
  expectSame(await pairs.groupByKey().sortByKey().collect(), [
    ['a', [1, 1]],
    ['b', [1]],
  ]);
  expectSame(
    await pairs.countByKey(),
    new Map([
      ['a', 2],
      ['b', 1],
    ]),
  );
});
