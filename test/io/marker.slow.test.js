// A damaged `_SUCCESS` gives the right rows, or an error that names it.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { startS3StandIn } from '../servers/s3-stand-in.js';
import { folder, ownContext, SEEDED } from '../support/helpers.js';

/** Without the marker, `zip` would be read as a number. */
const ROWS = [
  { id: 1, zip: '10', big: 1n },
  { id: 2, zip: '20', big: 2n },
];

async function onDisk() {
  const out = join(folder(), 'out');
  return { out, get: () => readFileSync(`${out}/_SUCCESS`), set: (bytes) => writeFileSync(`${out}/_SUCCESS`, bytes) };
}

async function inS3() {
  const s3 = await startS3StandIn();
  return {
    out: 's3://data/out',
    get: () => s3.objects.get('out/_SUCCESS').body,
    set: (bytes) => s3.set('out/_SUCCESS', bytes),
  };
}

function flipped(bytes, bits) {
  const copy = Buffer.from(bytes);
  for (const bit of bits) copy[bit >> 3] ^= 1 << (bit & 7);
  return copy;
}

describe.each([
  ['on a disk', onDisk],
  ['as a manifest in S3', inS3],
])('%s', (_, open) => {
  async function saved() {
    const [{ out, get, set }, sc] = [await open(), ownContext()];
    await sc.parallelize(ROWS, 2).saveAsJsonlFile(out, { partitionBy: ['zip', 'big'] });
    const readWith = (bytes) => {
      set(bytes);
      return sc.jsonlFile(out).collect();
    };
    const expectRefused = (bytes) => expect(readWith(bytes), `${bytes}`).rejects.toThrow(`${out}/_SUCCESS`);
    const whole = get();
    const { partitionBy, manifest } = JSON.parse(whole);
    return {
      whole,
      version1: Buffer.from(JSON.stringify({ firesteel: 1, partitionBy, manifest })),
      readWith,
      expectRefused,
    };
  }

  test('flipped bits are seen', async () => {
    const { whole, readWith, expectRefused } = await saved();
    expect(await readWith(whole)).toEqual(ROWS);
    const bit = (bytes) => fc.nat(8 * bytes - 1);
    const bits = fc.oneof(
      ...[14, whole.length].map((bytes) => fc.uniqueArray(bit(bytes), { minLength: 1, maxLength: 6 })),
    );
    await fc.assert(
      fc.asyncProperty(bits, async (some) => {
        await expectRefused(flipped(whole, some));
      }),
      { ...SEEDED, numRuns: 300 },
    );
  });

  // An empty marker is what other tools leave, so a cut to nothing cannot be seen.
  test('a cut at any byte is seen, in both versions', async () => {
    const { whole, version1, expectRefused } = await saved();
    for (const bytes of [whole, version1])
      for (let length = 1; length < bytes.length; length++) await expectRefused(bytes.subarray(0, length));
  });

  test('version 1 opens, and damage to its structure is seen', async () => {
    const { version1, readWith, expectRefused } = await saved();
    expect(await readWith(version1)).toEqual(ROWS);
    for (const word of ['{', 'firesteel', ':1', 'partitionBy', '[[', 'string', 'bigint'])
      await expectRefused(flipped(version1, [8 * version1.indexOf(word)]));
  });

  test("another tool's marker records nothing, and a later version is refused", async () => {
    const { readWith, expectRefused } = await saved();
    for (const text of ['', '\n', '{}', 'OK', '{"name":"org.apache.hadoop.fs.s3a.commit.files.SuccessData/1"}'])
      expect((await readWith(text)).map(({ id }) => id)).toEqual([1, 2]);
    await expectRefused('{"firesteel":3,"partitionBy":[]}');
  });
});
