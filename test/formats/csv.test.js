import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { BadRow } from 'firesteel';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { readCsv } from '../../dist/formats/csv/reader.js';
import { listFiles } from '../../dist/io/listing.js';
import { failureOf, folder, SEEDED, sharedContext } from '../support/helpers.js';
import { readInSplits } from '../support/reading.js';

const sc = sharedContext();
const fileOf = (contents, name = 'f.csv') => join(folder({ [name]: contents }), name);
const read = (contents, options) => sc.csvFile(fileOf(contents), options).collect();
const PEOPLE = [
  { name: 'Zoë', note: 'a, b' },
  { name: 'Al', note: '' },
];

describe('splits', () => {
  test.each([
    [
      'a,b\n"x\ny\n1,2\n",z\n3,4\n',
      {},
      [
        { a: 'x\ny\n1,2\n', b: 'z' },
        { a: '3', b: '4' },
      ],
    ],
    ['\ufeff"a\nb"\r\n"\r\n"\r\n""""\r\n', {}, [{ 'a\nb': '\r\n' }, { 'a\nb': '"' }]],
    [
      'a,b\n5" nail,"\n"\n6" nail,é\n',
      {},
      [
        { a: '5" nail', b: '\n' },
        { a: '6" nail', b: 'é' },
      ],
    ],
    ['"title\n\na::b\n"\\"\n"::2', { skipLines: 1, delimiter: '::', escape: '\\' }, [{ a: '"\n', b: '2' }]],
    [
      'a,b\n1,"open\n2,x\n3,"y"\n',
      { onBadRow: 'skip' },
      [
        { a: '2', b: 'x' },
        { a: '3', b: 'y' },
      ],
    ],
    [Buffer.from('\ufeffa\tb\r\n"1\n"\t2', 'utf16le'), {}, [{ a: '1\n', b: '2' }]],
    ['a,b', {}, []],
    ['a,b\n1,2\n,\n\n3,4\n,\n,\n', {}, ['12', ['', ''], '34'].map(([a, b]) => ({ a, b }))],
    ['score\r\n\r\n1\r\n\r\n\r\n4\r\n\r\n', {}, ['', '1', '', '', '4'].map((score) => ({ score }))],
    ['1\n\n4\n\n', { header: false }, [['1'], [''], ['4']]],
    ['a\n\n1\n\n', { keepBlankRows: true }, ['', '1', ''].map((a) => ({ a }))],
    ['a\n\n1\n\n', { keepBlankRows: false }, [{ a: '1' }]],
  ])('%j gives the same rows at every split and buffer size', async (contents, options, rows) => {
    const files = await listFiles([fileOf(contents)], '/');
    for (let partitions = 1; partitions <= files[0].size + 1; partitions++) {
      for (const chunk of [1, 2, 3, 7, 100])
        expect(readInSplits(readCsv, files, partitions, chunk, options)).toEqual(rows);
    }
  });

  test('no split size changes the rows of any text, however malformed, or the lines of its bad rows', async () => {
    const path = fileOf('');
    const body = fc.array(fc.constantFrom('a', 'é', ',', ',', '"', '"', '""', '\n', '\n', '\r\n', '\r', ' ', '\\'), {
      maxLength: 60,
      size: 'max',
    });
    const options = fc.record({
      escape: fc.constantFrom('"', '\\'),
      trim: fc.boolean(),
      header: fc.constantFrom(true, ['x', 'y']),
    });
    const property = fc.asyncProperty(
      body,
      options,
      fc.integer({ min: 2, max: 70 }),
      fc.integer({ min: 1, max: 9 }),
      async (parts, how, partitions, chunk) => {
        writeFileSync(path, `x,y\n${parts.join('')}`);
        const files = await listFiles([path], '/');
        const all = { ...how, delimiter: ',', onBadRow: 'keep' };
        assert.deepEqual(
          readInSplits(readCsv, files, partitions, chunk, all),
          readInSplits(readCsv, files, 1, 1000, all),
        );
      },
    );
    await fc.assert(property, { ...SEEDED, numRuns: 1500 });
  });

  test.each([
    ['a quote that is never closed', `a,b\n1,"2\n${'3,""\n'.repeat(3e4)}`, {}, 3e4],
    ['two stray quotes', `a,b\n1,"2\n${'3,4\n'.repeat(3e4)}5,"6\n${'3,4\n'.repeat(3e4)}`, {}, 6e4],
    ['escaped quotes after a stray one', `a,b\n1,"2\n${'3,4\\"\n'.repeat(3e4)}`, { escape: '\\' }, 3e4],
    ['long runs of blank rows', `a,b\n${',\n'.repeat(6e4)}1,2\n${',\n'.repeat(6e4)}`, {}, 6e4 + 1],
  ])('%s: the rows do not depend on how much a task may hold', async (_, body, options, count) => {
    const files = await listFiles([fileOf(body)], '/');
    for (const [partitions, chunk, heapBytes] of [
      [1, 701, 16e4],
      [1, 6400, 1e8],
      [3, 503, 16e4],
    ]) {
      const rows = readInSplits(readCsv, files, partitions, chunk, { ...options, onBadRow: 'skip' }, heapBytes);
      expect(rows.length).toBe(count);
    }
  });

  test('a quoted cell too long to find the end of fails the job, and is read whole with split: false', async () => {
    const long = '1,2\n'.repeat(10e6);
    const unclosed = sc.csvFile(fileOf(`a,b\n"${long}`), { minPartitions: 2, onBadRow: 'keep' });
    expect(await unclosed.take(2)).toMatchObject([{ line: 2 }, { a: '1' }]);
    const path = fileOf(`a,b\n"${long}",x\n`);
    await expect(sc.csvFile(path, { minPartitions: 4, onBadRow: 'skip' }).count()).rejects.toThrow('split: false');
    expect(
      await sc
        .csvFile(path, { split: false })
        .map(({ a }) => a.length)
        .collect(),
    ).toEqual([long.length]);
  });
});

describe('files as people save them', () => {
  test.each([
    ['clean', 'name,note\nZoë,"a, b"\nAl,\n'],
    ['a byte order mark and CRLF', '\ufeffname,note\r\nZoë,"a, b"\r\nAl,'],
    ['semicolons', 'name;note\nZoë;a, b\nAl;\n'],
    ['tabs', 'name\tnote\nZoë\ta, b\nAl\t\n'],
    ["Excel's hint", 'sep=|\r\nname|note\nZoë|a, b\nAl|\n'],
    ['blank rows', '\n,\nname,note\n\nZoë,"a, b"\n\n  \nAl,\n,\n\n,\n'],
    ['empty columns', 'name,note,,\nZoë,"a, b",,\nAl,,,\n'],
    ['spaces after commas', 'name, note\nZoë, "a, b"\nAl, \n'],
  ])('%s', async (_, contents) => expect(await read(contents)).toEqual(PEOPLE));

  test('gzip, and a title with skipLines', async () => {
    const path = fileOf(gzipSync('People\n\nname,note\nZoë,"a, b"\nAl,\n'), 'f.csv.gz');
    expect(await sc.csvFile(path, { skipLines: 1 }).collect()).toEqual(PEOPLE);
  });

  test.each([
    ['People\nname,note\nAl,x\n', /title.*skipLines/],
    ['People\nof 2024\n\nname;note\nAl;x\n', /title.*skipLines/],
    ['People,,\nname,note,age\nAl,x,1\n', /title.*skipLines/],
    ['a,b;c\n1,5;2\n', /',' or ';'.*delimiter/],
    ['Last, First|age\nSmith, J|1\n', /',' or '\|'/],
    [Buffer.from('name,note\n', 'utf16le'), /encoding: 'utf-16le'/],
    ['a,b,a\n1,2,3\n', /duplicate column, 'a'/],
    [Buffer.from('a\n\xe9\n', 'latin1'), /f\.csv.*`encoding`/],
    [Buffer.from('PK\x03\x04....'), /Excel workbook/],
  ])('%j is refused, even where bad rows are skipped', async (contents, message) => {
    await expect(read(contents, { onBadRow: 'skip' })).rejects.toThrow(message);
  });

  test.each([
    ['a,b\n"1\n",2\n3\n', /f\.csv:4: line 4 has 1 cell, where the header has 2/],
    ['a,b\n1,2,3\n', /line 2 has 3 cells/],
    ['a,b\n"say \\"hi\\"",2\n', /as Spark writes, needs `escape/],
  ])('%j names the line and the cause', (contents, message) => expect(read(contents)).rejects.toThrow(message));

  test('odd names are ordinary columns', async () => {
    const [row] = await read('__proto__,"a"": 1, ""b",\u2028\n1,2,\n');
    expect(Object.entries(row)).toEqual([
      ['__proto__', '1'],
      ['a": 1, "b', '2'],
    ]);
  });
});

describe('options', () => {
  test('header', async () => {
    expect(await read('1,2\n3\n', { header: false })).toEqual([['1', '2'], ['3']]);
    expect(await read('1,2\n', { header: ['a', 'b'] })).toEqual([{ a: '1', b: '2' }]);
  });

  test('a schema converts what it names, and nothing else', async () => {
    const schema = {
      n: 'number',
      id: 'int64',
      ok: Boolean,
      at: 'timestamp',
      eur: (text) => Number(text.replace(',', '.')),
    };
    expect(
      await read('n;id;ok;at;eur;zip\n1e3;9007199254740993;FALSE;2024-02-29 10:00;1,5;007\n;;;;0;\n', { schema }),
    ).toEqual([
      { n: 1000, id: 9007199254740993n, ok: false, at: new Date('2024-02-29T10:00Z'), eur: 1.5, zip: '007' },
      { n: null, id: null, ok: null, at: null, eur: 0, zip: '' },
    ]);
    await expect(read('a\n1\n', { schema: { b: 'number' } })).rejects.toThrow("no column 'b'");
  });

  test.each([
    ['number', '"1,234"'],
    ['number', '0x10'],
    ['number', '9007199254740993'],
    ['int32', '2147483648'],
    ['int32', '3.000'],
    ['int64', '-12.000'],
    ['date', '01/02/2024'],
    ['date', '2023-02-30'],
    ['boolean', 'yes'],
  ])('a %s is never guessed from %s', (type, cell) =>
    expect(read(`a\n${cell}\n`, { schema: { a: type } })).rejects.toThrow(/line 2 has .* in the column a/),
  );

  test.each([
    ['number', 'n/a', { nullValues: ['n/a'] }, null],
    ['date', '-', { nullValues: ['-'] }, null],
    ['number', '1,234.5', { decimalMark: '.' }, 1234.5],
    ['number', '0,00', { decimalMark: ',' }, 0],
    ['number', '1234,5', { decimalMark: ',' }, 1234.5],
    ['number', '-1\u00a0234\u00a0567,5', { decimalMark: ',' }, -1234567.5],
    ['int32', '3.000', { decimalMark: ',' }, 3000],
    ['int32', '3.000', { decimalMark: '.' }, 3],
    ['int64', '12,34,567', { decimalMark: '.' }, 1234567n],
    ['date', '31.12.2024', { dateFormat: 'dd.MM.yyyy' }, new Date('2024-12-31')],
    ['date', '20240105', { dateFormat: 'yyyyMMdd' }, new Date('2024-01-05')],
    ['date', '5 Jan 2024', { dateFormat: 'd MMM yyyy' }, new Date('2024-01-05')],
    ['timestamp', '1/5/2024 12:30 AM', { timestampFormat: 'M/d/yyyy h:mm a' }, new Date('2024-01-05T00:30Z')],
    [
      'timestamp',
      '05/Jan/2024:10:00:01 +0130',
      { timestampFormat: 'dd/MMM/yyyy:HH:mm:ss Z' },
      new Date('2024-01-05T08:30:01Z'),
    ],
  ])('a %s spelt %s is refused with the option that reads it', async (type, cell, options, value) => {
    const [contents, schema] = [`a\n"${cell}"\n`, { a: type }];
    await expect(read(contents, { schema })).rejects.toThrow(`\`${Object.keys(options)[0]}`);
    expect(await read(contents, { schema, ...options })).toEqual([{ a: value }]);
  });

  test('those options take nothing that contradicts them', async () => {
    const refused = (cell, type, options) =>
      expect(read(`a\n"${cell}"\n`, { schema: { a: type }, ...options })).rejects.toThrow('line 2');
    await refused('1.5', 'number', { decimalMark: ',' });
    await refused('0,125', 'number', { decimalMark: '.' });
    await refused('31.02.2024', 'date', { dateFormat: 'dd.MM.yyyy' });
    for (const dateFormat of ['dd.MM.yy', 'DD.MM.YYYY', 'dd.mm.yyyy', 'yyyy-MM-dd hh:mm'])
      expect(() => sc.csvFile('x', { dateFormat })).toThrow('made of yyyy');
  });

  test('between semicolons, a point before three digits needs a decimal mark', async () => {
    const [contents, schema] = ['id;p\n1;1.200\n', { p: 'number' }];
    await expect(read(contents, { schema, onBadRow: 'skip' })).rejects.toThrow('Set `decimalMark`');
    expect(await read(contents, { schema, decimalMark: ',' })).toEqual([{ id: '1', p: 1200 }]);
  });

  test('a time may end in UTC, and a whole number in .0', async () => {
    expect(await read('at,n\n2024-01-05 10:00:00 UTC,3.0\n', { schema: { at: 'timestamp', n: 'int32' } })).toEqual([
      { at: new Date('2024-01-05T10:00Z'), n: 3 },
    ]);
  });

  test('bad rows are counted and dropped, or kept with their lines, through a shuffle too', async () => {
    const path = fileOf(`a,b\n${'1,2\n'.repeat(5000)}oops\n3,4\n`);
    const badRows = sc.accumulator(0);
    const skipping = sc.csvFile(path, { onBadRow: 'skip', badRows, minPartitions: 3 });
    expect([await skipping.count(), await skipping.count(), badRows.value]).toEqual([5001, 5001, 1]);
    const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    await sc
      .csvFile(path, { onBadRow: 'skip' })
      .count()
      .finally(() => expect(stderr.mock.calls.join()).toContain('skipped 1 malformed row'));
    stderr.mockRestore();
    const kept = sc.csvFile(path, { onBadRow: 'keep', minPartitions: 3 }).repartition(2);
    const [bad] = await kept.filter((row) => row instanceof BadRow).collect();
    expect([bad instanceof BadRow, bad]).toMatchObject([true, { path, line: 5002, text: 'oops' }]);
  });
});

describe('writing', () => {
  let stderr;
  beforeEach(() => {
    stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    return () => stderr.mockRestore();
  });
  const written = async (rows, options) => {
    const path = join(folder(), 'out.csv');
    await sc.parallelize(rows).saveAsCsvFile(path, { singleFile: true, ...options });
    return readFileSync(path, 'utf8');
  };

  test('any text comes back, in any dialect', async () => {
    const text = fc
      .array(
        fc.constantFrom('a', '1', '😀', ',', ';', '\t', '"', "'", '\\', '\n', '\r', ' ', '=', '-', '@', '\ufeff', ':'),
        { maxLength: 5 },
      )
      .map((parts) => parts.join(''));
    const names = fc.uniqueArray(text.filter(Boolean), { minLength: 1, maxLength: 3 });
    const table = names.chain((all) =>
      fc.array(fc.record(Object.fromEntries(all.map((name) => [name, text])), { noNullPrototype: true }), {
        minLength: 1,
      }),
    );
    const dialect = fc.constantFrom({}, {}, { delimiter: ';' }, { delimiter: '::', escape: '\\' }, { quote: "'" });
    const out = join(folder(), 'out');
    const property = fc.asyncProperty(table, dialect, async (rows, options) => {
      await sc.parallelize(rows, 2).saveAsCsvFile(out, { ...options, overwrite: true });
      assert.deepEqual(await sc.csvFile(out, options).collect(), rows);
    });
    await fc.assert(property, { ...SEEDED, numRuns: 150 });
  });

  test('formulas stay text, and numbers stay numbers', async () => {
    const cells = ['=1+1', '@SUM(A1)', '-2+3', "'=x", '-5', -5, 10n, true, null, '', new Date(0)];
    expect(await written([cells])).toBe(`'=1+1,'@SUM(A1),'-2+3,''=x,-5,-5,10,true,,"",1970-01-01T00:00:00.000Z\n`);
    expect(await written([{ '=a': '=b' }], { escapeFormulas: false, bom: true })).toBe('\ufeff=a\n=b\n');
  });

  test('text that computes nothing is left alone, and the save counts what it escaped', async () => {
    const plain = ['+44 20 7946 0000', '+1 (555) 010-9999', '-5%', '-$3.50', '-3 °C', '--'];
    expect(await written([plain])).toBe(`${plain}\n`);
    expect(stderr).not.toHaveBeenCalled();
    const formulas = ['-A1', '+1-2', '-SUM(1)', "+1|' /C x'!A0", '-1e5*2'];
    expect((await written(formulas.map((cell) => [cell]))).match(/^"?'/gm)).toHaveLength(5);
    expect(stderr.mock.calls.join()).toContain('before 5 cells');
  });

  test("another tool's quotation keeps its apostrophe, and our own cells come back, from any release", async () => {
    const cells = ["'@home' is the tag", "@home' is the tag", "@bob's", "=A1&'x'", '\u2060=x', "'-5%", '+44 20 79'];
    const cellsOf = async (path) => (await sc.csvFile(path).collect()).map(({ a }) => a);
    expect(await cellsOf(fileOf(`a\n${cells[0]}\n`))).toEqual([cells[0]]);
    expect(await cellsOf(fileOf(await written(cells.map((a) => ({ a })))))).toEqual(cells);
    // Version 0.1.0 put one apostrophe before each of these.
    const old = cells.filter((cell) => !cell.startsWith('\u2060'));
    expect(await cellsOf(fileOf(`a\n'${old.join("\n'")}\n`, 'part-00000.csv'))).toEqual(old);
  });

  test('every part has the columns of all the rows', async () => {
    const out = join(folder(), 'out');
    await sc.parallelize([{ a: 1 }, { b: 2 }], 3).saveAsCsvFile(out);
    expect(readdirSync(out).map((name) => readFileSync(join(out, name), 'utf8'))).toEqual([
      '',
      'a,b\n',
      'a,b\n1,\n',
      'a,b\n,2\n',
    ]);
  });

  test.each([
    [{ tags: ['x'] }, {}, 'the column tags: it has'],
    [{ at: new Date(Number.NaN) }, {}, 'the column at'],
    [{ a: 1, b: 2 }, { columns: ['a'] }, 'the column b: it is not among'],
    ['text', {}, 'plain objects'],
  ])('refuses %j', async (row, options, message) => {
    expect((await failureOf(() => written([row], options))).message).toContain(message);
  });
});
