// One schema for all the files of a read, and the types that a save keeps.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tableFromIPC } from 'apache-arrow';
import { describe, expect, test } from 'vitest';
import { filesUnder, folder, sharedContext } from '../support/helpers.js';

const sc = sharedContext();

describe.each([
  ['parquetFile', 'saveAsParquetFile'],
  ['arrowFile', 'saveAsArrowFile'],
])('%s', (reader, writer) => {
  /** A folder with the files `0`, `1` and so on, each of one row in its own schema. */
  async function filesOf(...rowsAndSchemas) {
    const dir = folder();
    for (const [i, [row, schema]] of rowsAndSchemas.entries())
      await sc.parallelize([row], 1)[writer](join(dir, `${i}`), { schema, singleFile: true });
    return dir;
  }

  test.each([
    [[7, 'int32'], [7n, 'int64'], 7n],
    [[7n, 'int64'], [7, 'number'], 7],
    [['1.5', 'decimal(5,1)'], ['1.5', 'decimal(9,3)'], '1.500'],
    [[[7], ['int32']], [[7n], ['int64']], [7n]],
    [
      [new Map([[7, { a: 1 }]]), new Map([['int32', { a: 'number' }]])],
      [new Map([[7n, { a: 1, b: null }]])],
      new Map([[7n, { a: 1, b: null }]]),
    ],
  ])('%o and %o are read as one type', async ([a, aType], [b, bType], value) => {
    const dir = await filesOf([{ k: a }, { k: aType }], [{ k: b }, bType && { k: bType }]);
    expect(await sc[reader](dir).collect()).toEqual([{ k: value }, { k: value }]);
  });

  test('a column that a file lacks, or has only nulls in, is null', async () => {
    const dir = await filesOf([{ a: 1 }], [{ a: 2, b: null }], [{ a: 3, b: [5] }]);
    expect((await sc[reader](dir).collect()).map(({ b }) => b)).toEqual([null, null, [5]]);
  });

  test("a folder's column takes the type that other files have it in", async () => {
    const table = folder();
    await sc.parallelize([{ day: 1n, a: 1 }])[writer](join(table, 'day=1'));
    await sc.parallelize([{ a: 2 }])[writer](join(table, 'day=2'));
    expect((await sc[reader](table).collect()).map(({ day }) => day)).toEqual([1n, 2n]);
  });

  test('files that disagree are both named, and the remedies work', async () => {
    const types = await filesOf([{ id: 1, n: 1 }], [{ id: '1', n: 2 }]);
    await expect(sc[reader](types).count()).rejects.toThrow(`id is number in ${types}/0, and string in ${types}/1`);
    expect(await sc[reader](types, { columns: ['n'] }).count()).toBe(2);
    const names = await filesOf([{ n: 1 }], [{ order_id: 1 }], [{ orderId: 2 }]);
    await expect(sc[reader](names).count()).rejects.toThrow(`'order_id' in ${names}/1, and 'orderId' in ${names}/2`);
    const lenient = (columns) => sc[reader](names, { columns, allowMissingColumns: true }).count();
    await expect(lenient(['orderId'])).rejects.toThrow("but has 'order_id'");
    expect([await lenient(undefined), await lenient(['orderId', 'order_id'])]).toEqual([3, 3]);
    const long = await filesOf([{ id: 2n ** 53n + 1n }], [{ id: 0.5 }]);
    await expect(sc[reader](long).count()).rejects.toThrow('no number is exactly that');
  });

  test('times within one millisecond stay apart, through shuffles and saves', async () => {
    const texts = [
      '1969-12-31T23:59:59.999999Z',
      '2024-01-05T10:00:00.000Z',
      '2024-01-05T10:00:00.000100Z',
      '2024-01-05T10:00:00.000900001Z',
      '2024-01-05T10:00:00.001Z',
    ];
    const dir = folder({ 'in.csv': `at\n${texts.toReversed().join('\n')}` });
    const times = sc.csvFile(join(dir, 'in.csv'), { schema: { at: 'timestamp' } });
    await times[writer](join(dir, 'out'), { schema: { at: 'timestamp' } });
    const rows = sc[reader](join(dir, 'out'));
    const sorted = rows
      .union(rows)
      .distinct()
      .sortBy(({ at }) => at);
    await sorted.saveAsObjectFile(join(dir, 'objects'));
    const collected = await sc.objectFile(join(dir, 'objects')).collect();
    expect(collected.map(({ at }) => at instanceof Date && at.getTime())).toEqual(texts.map(Date.parse));
    await sc.parallelize(collected).saveAsCsvFile(join(dir, 'out.csv'), { singleFile: true });
    expect(readFileSync(join(dir, 'out.csv'), 'utf8')).toBe(`at\n${texts.join('\n')}\n`);
    await sc
      .range(5)
      .map((i) => collected[i].at)
      .saveAsJsonlFile(join(dir, 'json'));
    expect(await sc.jsonlFile(join(dir, 'json')).collect()).toEqual(texts);
    const seconds = rows.map(({ at }) => (at.setUTCMilliseconds(0) ? at : null));
    expect(await seconds.distinct().count()).toBe(2);
  });
});

describe('a save', () => {
  const typesIn = (dir) =>
    filesUnder(dir)
      .filter((path) => path.endsWith('.arrow'))
      .sort()
      .map((path) =>
        tableFromIPC(readFileSync(path))
          .schema.fields.map(({ type }) => String(type))
          .join(' '),
      );
  const FACT = { n: 1, price: '1.50', day: new Date('2024-01-05'), parts: [{ x: 0.5 }] };
  const SCHEMA = { n: 'int32', price: 'decimal(9,2)', day: 'date', parts: [{ x: 'float32' }] };

  test.each([
    ['a filter', (rows) => rows.filter(({ n }) => n > 0), 'Int32 Decimal[9e+2] Date32<DAY> List<Struct<{x:Float32}>>'],
    ['nulls', (rows) => rows.map(() => ({ n: null, price: null })), 'Int32 Decimal[9e+2]'],
    [
      'values that no longer fit',
      (rows) => rows.map(() => ({ n: 0.5, price: '1.5', day: new Date(1), parts: [{ x: 0.1 }] })),
      'Float64 Utf8 Timestamp<MILLISECOND, UTC> List<Struct<{x:Float64}>>',
    ],
    [
      'a total',
      (rows) =>
        rows
          .map(({ day, n }) => [day, n])
          .reduceByKey((a, b) => a + b)
          .map(([day, n]) => ({ day, n })),
      'Date32<DAY> Float64',
    ],
  ])('keeps the types that were read, as far as it can: %s', async (_, change, types) => {
    const dir = folder();
    await sc.parallelize([FACT], 1).saveAsParquetFile(join(dir, 'in'), { schema: SCHEMA });
    await change(sc.parquetFile(join(dir, 'in'))).saveAsArrowFile(join(dir, 'out'));
    expect(typesIn(join(dir, 'out'))).toEqual([types]);
  });

  test('finds the columns that a schema leaves out, in the first row or the last', async () => {
    for (const first of [0, 9]) {
      const [out, calls] = [join(folder(), 'out'), sc.accumulator(0)];
      const rows = sc.range(0, 10, 1, 5).map((n) => calls.add(1) ?? (n < first ? { n } : { n, more: true }));
      await rows.saveAsArrowFile(out, { schema: { n: 'int32' } });
      expect([typesIn(out), await sc.arrowFile(out).count(), calls.value]).toEqual([
        Array(5).fill('Int32 Bool'),
        10,
        10,
      ]);
    }
  });

  test("keeps the types of a CSV's schema, but no integer that a growing table's next day might not fit", async () => {
    const dir = folder({ 'in.csv': 'k,n,q,day\na,10,,2024-01-05T00:00:00.000Z' });
    const rows = sc.csvFile(join(dir, 'in.csv'), { schema: { n: 'int32', q: 'number', day: 'date' } });
    const options = { partitionBy: ['k'], overwrite: 'partitions' };
    await rows.filter(({ n }) => n > 0).saveAsArrowFile(join(dir, 'a'), options);
    await rows.map((row) => ({ ...row, n: row.n * 1.5 })).saveAsArrowFile(join(dir, 'b'), options);
    expect(typesIn(dir)).toEqual(['Int32 Float64 Date32<DAY>', 'Float64 Float64 Date32<DAY>']);
  });

  test("takes a partial schema, and the table's types for new partitions", async () => {
    const table = join(folder(), 'table');
    const add = (row, schema) =>
      sc.parallelize([row], 1).saveAsArrowFile(table, { partitionBy: ['day'], overwrite: 'partitions', schema });
    await add({ day: 1, id: 5, amount: 1.5 }, { id: 'int64' });
    await add({ day: 2, id: 6, amount: null });
    expect(typesIn(table)).toEqual(['Int64 Float64', 'Int64 Float64']);
    await expect(add({ day: 2, id: 'x' })).rejects.toThrow(/id is int64 in .*table, and string in the new rows/);
    await expect(add({ day: 3, id: 0.5 })).rejects.toThrow('and number in the new rows');
    expect(await sc.arrowFile(table).collect()).toEqual([
      { day: 1, id: 5n, amount: 1.5 },
      { day: 2, id: 6n, amount: null },
    ]);
  });
});

describe('the headers of CSV files', () => {
  const read = (files, options) => sc.csvFile(folder(files), options).collect();

  test('may add columns, and change their order', async () => {
    expect(await read({ a: 'id\n1', b: 'status,id\n7,2', c: '' }, { schema: { status: 'int32' } })).toEqual([
      { id: '1', status: null },
      { id: '2', status: 7 },
    ]);
  });

  test.each([
    ['id,Status\n2,ok', /'status' in .*a, and 'Status' in .*b/],
    ['id,state\n2,ok', /a has 'status', and .*b has 'state'/],
    ['2,ok\n', /a has 'id', and .*b has '2'/],
  ])('may not rename them: %j', async (b, message) => {
    const files = { a: 'id,status\n1,ok', b };
    await expect(read(files)).rejects.toThrow(message);
    expect(Object.keys((await read(files, { allowMissingColumns: true }))[0]).length).toBeGreaterThan(2);
  });
});

test("a folder's column has one type, whichever of the table's folders are read", async () => {
  const table = folder({ 'year=2023/month=09/a': '{}', 'year=2024/month=10/a': '{}' });
  const parts = [
    ['year=2024', {}],
    ['year=2024/month=10', { basePath: table }],
    ['*/month=1*', {}],
  ];
  for (const [path, options] of parts)
    expect((await sc.jsonlFile(join(table, path), options).collect()).map(({ month }) => month)).toEqual(['10']);
});
