import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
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

test('a malformed line fails with its place, or is skipped, and an object over many lines says what it is', async () => {
  await expect(read('1\n\n{"a":\n2')).rejects.toThrow(/f\.jsonl:3: line 3 is not JSON/);
  expect(await read('1\n{"a":\n2', { onBadRow: 'skip', badRows: sc.accumulator(0) })).toEqual([1, 2]);
  await expect(read('{\n  "a": 1\n}', { onBadRow: 'skip' })).rejects.toThrow('object over many lines');
  await expect(read('{12345678901234567890:1}')).rejects.toThrow('is not JSON');
});

test('a long integer beside a long string, or deep inside, is read', async () => {
  const body = 'line\n'.repeat(4e6);
  const line = `{"id":12345678901234567890,"body":${JSON.stringify(body)},"deep":${'['.repeat(2e4)}${']'.repeat(2e4)}}`;
  const rows = sc.jsonlFile(folder({ 'f.jsonl': line })).map((row) => [row.id, row.body.length]);
  expect(await rows.collect()).toEqual([[12345678901234567890n, body.length]]);
});

test('a file that is one array gives its items, however it is laid out, split and buffered', async () => {
  const path = join(folder(), 'f.json');
  const item = fc.oneof(fc.jsonValue(), fc.constantFrom('\\', '"]', '\\"},', 'é'));
  const sizes = fc.integer({ min: 1, max: 9 });
  const property = fc.asyncProperty(
    fc.array(item),
    fc.constantFrom(0, 2),
    sizes,
    sizes,
    async (items, indent, partitions, chunk) => {
      // Long integers are read as bigints.
      const text = JSON.stringify(items, (_, value) => (Math.abs(value) > 2 ** 53 ? 0 : value), indent);
      writeFileSync(path, `\ufeff${text}\n`);
      assert.deepEqual(readInSplits(readJsonLines, await listFiles([path], '/'), partitions, chunk), JSON.parse(text));
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 300 });
});

test('lines that are arrays stay rows, and a damaged array says so', async () => {
  const readNamed = (name, contents, options) => sc.jsonlFile(folder({ [name]: contents }), options).collect();
  expect(await readNamed('f.json.gz', gzipSync('[{"id":1},{"id":12345678901234567890}]'))).toEqual([
    { id: 1 },
    { id: 12345678901234567890n },
  ]);
  expect(await readNamed('f.json', '[1]\n[2]')).toEqual([[1], [2]]);
  expect(await readNamed('f.jsonl', '[{"id":1}]')).toEqual([[{ id: 1 }]]);
  const path = join(folder(), 'one.json');
  await sc.parallelize([['word', 1]]).saveAsJsonlFile(path, { singleFile: true });
  expect(await sc.jsonlFile(path).collect()).toEqual([['word', 1]]);
  await expect(readNamed('f.json', '[\n1,\n2')).rejects.toThrow(/f.json is a JSON array that never ends/);
  await expect(readNamed('f.json', '[\n1]\n[2]')).rejects.toThrow('has more after');
  expect(await readNamed('f.json', '[\n1,\n\noops,2]', { onBadRow: 'keep' })).toMatchObject([1, { line: 4 }, 2]);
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
