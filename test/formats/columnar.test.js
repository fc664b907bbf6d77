import assert from 'node:assert/strict';
import { readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as arrow from 'apache-arrow';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { folder, ownContext, partitionsOf, record, SEEDED, sharedContext } from '../support/helpers.js';
import { tables } from '../support/tables.js';

const sc = sharedContext();

describe.each([
  ['parquetFile', 'saveAsParquetFile', ['snappy', 'none', 'gzip', 'zstd', 'brotli', 'lz4']],
  ['arrowFile', 'saveAsArrowFile', ['none', 'lz4', 'zstd']],
])('%s', (reader, writer, compressions) => {
  async function saved(rows, options) {
    const out = join(folder(), 'out');
    await sc.parallelize(rows, 3)[writer](out, options);
    return out;
  }

  test('rows of any schema come back exactly, with any compression', async () => {
    const property = fc.asyncProperty(tables, fc.constantFrom(...compressions), async ([schema, rows], compression) => {
      assert.deepEqual(await sc[reader](await saved(rows, { schema, compression })).collect(), rows);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 120 });
  });

  test('one schema is found for all the parts, and the functions before it run once', async () => {
    const [out, calls] = [join(folder(), 'out'), folder()];
    const rows = [
      { n: 1, tags: [] },
      { n: 0.5, tags: null, at: new Date(5) },
      { tags: [{ id: 1n }], none: undefined },
    ];
    const once = (index, own) => writeFileSync(join(calls, `${index}`), '', { flag: 'wx' }) ?? own;
    await sc.parallelize(rows, 3).mapPartitionsWithIndex(once)[writer](out);
    expect(await sc[reader](out).collect()).toEqual(rows.map((row) => ({ n: null, at: null, ...row, none: null })));
    expect(await sc[reader](await saved([])).count()).toBe(0);
  });

  test('each row has its own objects, even where the file stores a value once', async () => {
    const out = await saved(Array(300).fill({ at: new Date(0), bytes: Buffer.from([0]) }));
    const bumped = sc[reader](out).map(({ at, bytes }) => at.setTime(at.getTime() + 1) + ++bytes[0]);
    expect(await bumped.distinct().collect()).toEqual([2]);
  });

  test('reads the columns that are asked for, and names one that is missing', async () => {
    const out = await saved([{ a: 1, b: new Date(1), c: 3 }]);
    expect(await sc[reader](out, { columns: ['c', 'b'], timestamps: 'bigint' }).collect()).toEqual([
      { c: 3, b: 1_000_000n },
    ]);
    await expect(sc[reader](out, { columns: ['d'] }).count()).rejects.toThrow("no column 'd'. Its columns are a, b, c");
    expect(await sc[reader](out, { columns: ['d'], allowMissingColumns: true }).collect()).toEqual([{ d: null }]);
  });

  test('a file far larger than memory is written in groups, and divided by them', async () => {
    const small = ownContext({ master: 'local[1]', executorMemory: '64m' });
    const path = join(folder(), 'one');
    const rows = small.range(0, 60_000, 1, 1).map((id) => ({ id, text: `${id} `.repeat(200), list: [id, id] }));
    await rows[writer](path, { singleFile: true, schema: { id: 'int32', text: 'string', list: ['number'] } });
    const ids = await partitionsOf(
      small[reader](path, 3).map(({ id, text, list }) => (text.startsWith(`${list[1]} `) ? id : -1)),
    );
    expect([ids.every(({ length }) => length > 0), ids.flat()]).toEqual([true, [...Array(60_000).keys()]]);
  });

  test.each([
    [[{ a: 1 }, { a: 'x' }], undefined, 'the column a: it has both numbers and strings'],
    [[{ a: { b: [new Set()] } }], undefined, 'the column a.b[]: it has Set'],
    [[{ a: 2n ** 63n }], undefined, 'the column a: it has 9223372036854775808n'],
    [[{ a: '\ud800' }], undefined, 'the column a'],
    [[{ a: 2 ** 31 }], { a: 'int32' }, 'the column a: it has 2147483648'],
    [[{ a: 1.5 }], { a: 'int64' }, 'the column a: it has 1.5'],
    [[{ a: '1.005' }], { a: 'decimal(9,2)' }, "the column a: it has '1.005'"],
    [[{ a: new Date(1) }], { a: 'date' }, 'the column a'],
    [
      [{ price: 1 }],
      { prise: 'int32' },
      'the column prise: it is in the `schema` and in no row, while the rows have price',
    ],
    [[['a', 1]], undefined, 'plain objects'],
    [[], { a: 'integer' }, "but got 'integer'"],
  ])('refuses what it would have to change: %#', (rows, schema, message) =>
    expect(saved(rows, { schema })).rejects.toThrow(message),
  );

  test.each([0, 3, 100, -1])('a file that is cut to %i bytes is refused by name', async (length) => {
    const path = await saved([{ a: 'x'.repeat(200) }], { singleFile: true });
    truncateSync(path, length < 0 ? statSync(path).size + length : length);
    await expect(sc[reader](path).count()).rejects.toThrow(`${path} is not`);
  });
});

test('Parquet reads only the bytes of the columns that are asked for', async () => {
  const path = join(folder(), 'one');
  await sc
    .range(2000)
    .map((id) => ({ id, text: `${id}`.repeat(500) }))
    .saveAsParquetFile(path, { singleFile: true, compression: 'none' });
  const tasks = record(sc, 'taskEnd');
  await sc.parquetFile(path, { columns: ['id'] }).count();
  expect(tasks.reduce((sum, { metrics }) => sum + metrics.inputBytes, 0)).toBeLessThan(statSync(path).size / 100);
});

test("Arrow's streams are read too, unless they are cut short, and its library reads our files", async () => {
  const rows = [
    { word: 'a', n: 1 },
    { word: 'b', n: 2 },
  ];
  const stream = arrow.tableToIPC(arrow.tableFromJSON(rows), 'stream');
  const dir = folder({ whole: stream, cut: stream.subarray(0, -8) });
  expect(await sc.arrowFile(join(dir, 'whole'), 3).collect()).toEqual(rows);
  await expect(sc.arrowFile(join(dir, 'cut')).count()).rejects.toThrow('cut short');
  await sc.parallelize(rows).saveAsArrowFile(join(dir, 'ours'), { singleFile: true });
  expect(
    arrow
      .tableFromIPC(readFileSync(join(dir, 'ours')))
      .toArray()
      .map((row) => row.toJSON()),
  ).toEqual(rows);
});
