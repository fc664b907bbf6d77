import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readLines } from '../../dist/formats/text/reader.js';
import { listFiles } from '../../dist/io/listing.js';
import { planSplits } from '../../dist/io/splits.js';
import { folder, SEEDED } from '../support/helpers.js';
import { readInSplits } from '../support/reading.js';

const read = (...args) => readInSplits(readLines, ...args);

const utf16 = Buffer.from('\ufeffé\r\n😀\nz', 'utf16le');

test.each([
  ['p\r\nq\r\nr', {}, ['p', 'q', 'r']],
  ['é\n😀\nz', {}, ['é', '😀', 'z']],
  ['a\rb\r\r\n\nc\n', {}, ['a', 'b', '', '', 'c']],
  ['\ufeffa\n\ufeffb', {}, ['a', '\ufeffb']],
  [utf16, {}, ['é', '😀', 'z']],
  [Buffer.from(utf16).swap16(), {}, ['é', '😀', 'z']],
  ['x<<<>y', { delimiter: '<<>' }, ['x<', 'y']],
  ['a\n\n\nb\n\nc', { delimiter: '\n\n' }, ['a', '\nb', 'c']],
  [Buffer.from([0xe9, 10, 0x80]), { encoding: 'windows-1252' }, ['é', '€']],
  [Buffer.from([97, 0xe9, 10, 98]), { onBadBytes: 'replace' }, ['a\ufffd', 'b']],
])('%j gives the same lines at every split and buffer size', async (contents, options, lines) => {
  const files = await listFiles(['f'], folder({ f: contents }));
  for (let partitions = 1; partitions <= files[0].size + 2; partitions++) {
    for (let chunk = 1; chunk <= files[0].size + 1; chunk++)
      expect(read(files, partitions, chunk, options)).toEqual(lines);
  }
});

test('no split or buffer size changes the lines of any files', async () => {
  const dir = folder();
  const text = fc
    .array(fc.constantFrom('a', 'é', '😀', '\n', '\r', '|', '||x', 'a'.repeat(9000)))
    .map((parts) => parts.join(''));
  const delimiters = fc.constantFrom(undefined, '|', '|x', '||', 'é|', '\r\n');
  const property = fc.asyncProperty(
    fc.array(text, { minLength: 1, maxLength: 3 }),
    delimiters,
    fc.integer({ min: 1, max: 30 }),
    fc.constantFrom(7, 64, 65536),
    async (texts, delimiter, partitions, chunk) => {
      for (const [i, contents] of texts.entries()) writeFileSync(join(dir, `f${i}`), contents);
      const files = await listFiles(
        texts.map((_, i) => `f${i}`),
        dir,
      );
      const expected = texts.flatMap((contents) => {
        const lines = contents.split(delimiter ?? /\r\n|\r|\n/);
        return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
      });
      assert.deepEqual(read(files, partitions, chunk, { delimiter }), expected);
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns: 300 });
});

test('large files are divided, and small ones are packed', () => {
  const file = (size, path = 'f') => ({ path, size });
  expect(planSplits([file(10 * 2 ** 30)], undefined, 2)).toHaveLength(160);
  expect(planSplits([file(1000)], undefined, 8)).toHaveLength(1);
  expect(planSplits(Array(5000).fill(file(100)), undefined, 4).map((ranges) => ranges.length >= 1250)).toEqual(
    Array(4).fill(true),
  );
  expect(planSplits(Array(3).fill(file(1e6, 'f.gz')), 3, 1).map((ranges) => ranges.length)).toEqual([1, 1, 1]);
});
