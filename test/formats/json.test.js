import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readJsonLines } from '../../dist/formats/json/reader.js';
import { listFiles } from '../../dist/io/listing.js';
import { folder, SEEDED, sharedContext } from '../support/helpers.js';
import { readInSplits } from '../support/reading.js';

const sc = sharedContext();
const read = (contents, options) => sc.jsonlFile(folder({ 'f.jsonl': contents }), options).collect();

test('no split size changes the rows, or the lines of the bad ones', async () => {
  const path = join(folder(), 'f');
  const line = fc.oneof(fc.json(), fc.constantFrom('', '{oops', '"😀"'));
  const property = fc.asyncProperty(
    fc.array(line),
    fc.constantFrom('\n', '\r\n'),
    fc.integer({ min: 1, max: 40 }),
    fc.integer({ min: 1, max: 50 }),
    async (lines, end, partitions, chunk) => {
      writeFileSync(path, lines.join(end));
      const rows = readInSplits(readJsonLines, await listFiles([path], '/'), partitions, chunk, { onBadRow: 'keep' });
      const comparable = (row) =>
        JSON.stringify(row?.reason ? row.line : row, (_, value) => (typeof value === 'bigint' ? Number(value) : value));
      assert.deepEqual(
        rows.map(comparable),
        lines.flatMap((text, i) => (text === '{oops' ? `${i + 1}` : text || [])),
      );
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 200 });
});

test('marks, CRLF and blank lines make no difference, and long integers keep their digits', async () => {
  const contents =
    '\ufeff{"id":9007199254740993,"s":":12345678901234567890"}\r\n \n\ufeff[9007199254740991,0.12345678901234567890,-12345678901234567890]';
  expect(await read(contents)).toEqual([
    { id: 9007199254740993n, s: ':12345678901234567890' },
    [9007199254740991, 0.12345678901234568, -12345678901234567890n],
  ]);
});

test('a malformed line fails with its place, or is skipped, and a whole document says what it is', async () => {
  await expect(read('1\n\n{"a":\n2')).rejects.toThrow(/f\.jsonl:3: line 3 is not JSON/);
  expect(await read('1\n{"a":\n2', { onBadRow: 'skip', badRows: sc.accumulator(0) })).toEqual([1, 2]);
  await expect(read('[\n  {"a": 1}\n]', { onBadRow: 'skip' })).rejects.toThrow('one JSON document');
});

test('what is written comes back', async () => {
  const path = join(folder(), 'out.jsonl.gz');
  const rows = [
    { big: 2n ** 70n, huge: 1e20, zero: -0, text: '\ud800\n', list: [null, 1] },
    'text',
    null,
    JSON.parse('{"__proto__":1}'),
  ];
  await sc.parallelize(rows).saveAsJsonlFile(path, { singleFile: true });
  expect(await sc.jsonlFile(path).collect()).toEqual(rows);
  await sc
    .parallelize([{ at: new Date(0), gone: undefined, pair: [1, undefined] }])
    .saveAsJsonlFile(`${path}.txt`, { singleFile: true });
  expect(readFileSync(`${path}.txt`, 'utf8')).toBe('{"at":"1970-01-01T00:00:00.000Z","pair":[1,null]}\n');
});

test.each([
  Number.NaN,
  Infinity,
  new Map(),
  new Set(),
  Buffer.from('x'),
  new Float64Array(1),
  new Date(Number.NaN),
  /x/,
])('%o is refused by column', (value) =>
  expect(sc.parallelize([{ a: [{ b: value }] }]).saveAsJsonlFile(join(folder(), 'out'))).rejects.toThrow(
    'the column a[].b: it has',
  ),
);
