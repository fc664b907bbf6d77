import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readSequence } from '../../dist/formats/sequence/reader.js';
import { listFiles } from '../../dist/io/listing.js';
import { folder, sharedContext } from '../support/helpers.js';
import { readInSplits } from '../support/reading.js';

const sc = sharedContext();

async function saved(pairs, options) {
  const path = join(folder(), 'out');
  await sc.parallelize(pairs, 2).saveAsSequenceFile(path, options);
  return path;
}

test.each([
  [['é😀'.repeat(100), -0.5]],
  [[2n ** 62n, Uint8Array.of(0, 255)]],
  [[null, true]],
  [[-7, 0.25], { key: 'int32', value: 'float32' }],
])('%o comes back', async (pair, schema) => {
  for (const compression of ['none', 'deflate'])
    expect(await sc.sequenceFile(await saved([pair], { schema, compression })).collect()).toEqual([pair]);
});

test.each(['none', 'deflate'])('no split changes the rows of a file with compression %s', async (compression) => {
  const pairs = Array.from({ length: 3000 }, (_, i) => [i, 'x'.repeat(i % 700)]);
  const files = await listFiles([await saved(pairs, { compression, singleFile: true })], '/');
  for (const partitions of [1, 2, 7, 400]) {
    const rows = readInSplits(readSequence, files, partitions, 4099);
    expect(rows.map(({ key, value }) => `${key}${value}`).join()).toBe(pairs.map((pair) => pair.join('')).join());
  }
});

test.each([
  [[['a', { b: 1 }]], 'the column value: it is of the type struct'],
  [
    [
      ['a', 1],
      [null, 2],
    ],
    'the column key: it has null, which Text cannot hold',
  ],
  [['a'], 'pair'],
])('refuses %j', (pairs, message) => expect(saved(pairs)).rejects.toThrow(message));
