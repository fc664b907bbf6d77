import assert from 'node:assert/strict';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ByteReader, ByteWriter } from '../../dist/codec/bytes.js';
import { compareBytes, hashBytes } from '../../dist/codec/hash.js';
import { readKey, writeKey } from '../../dist/codec/key.js';
import { SEEDED } from '../support/helpers.js';
import { anyKey, compareKeys } from '../support/model.js';

function encode(key, junk = 0) {
  const out = new ByteWriter();
  const isExact = writeKey(out, key);
  out.bytes.fill(junk, out.length);
  return { out, isExact, hash: hashBytes(out.view, 0, out.length) };
}

/** The same key, spelt another way. */
function respell(key) {
  if (key === 0) return -key;
  if (Array.isArray(key)) return key.map(respell);
  if (key instanceof Uint8Array) return Buffer.isBuffer(key) ? Uint8Array.from(key) : Buffer.from(key);
  if (key === null || typeof key !== 'object' || key instanceof Date) return key;
  return Object.fromEntries(
    Object.entries(key)
      .map(([name, value]) => [name, respell(value)])
      .reverse(),
  );
}

const twoKeys = fc.oneof(
  fc.tuple(anyKey, anyKey),
  anyKey.map((key) => [key, respell(key)]),
  fc.tuple(anyKey, anyKey, anyKey).map(([first, a, b]) => [
    [first, a],
    [first, b],
  ]),
);

test('equality, hash and order agree with each other and with the documented order', () => {
  fc.assert(
    fc.property(twoKeys, ([a, b]) => {
      const [left, right] = [encode(a, 0), encode(b, 255)];
      const order = compareKeys(a, b);
      assert.equal(compareBytes(left.out.view, 0, left.out.length, right.out.view, 0, right.out.length), order);
      assert.equal(left.out.written().equals(right.out.written()), order === 0);
      if (order === 0) assert.equal(left.hash, right.hash);
    }),
    { ...SEEDED, numRuns: 20_000 },
  );
});

test('a key decodes to an equal one, and to an identical one unless the writer says otherwise', () => {
  fc.assert(
    fc.property(anyKey, (key) => {
      const { out, isExact } = encode(key);
      const decoded = readKey(new ByteReader().reset(out.written()));
      assert.equal(compareKeys(decoded, key), 0);
      if (isExact) assert.deepEqual(decoded, key);
    }),
    { ...SEEDED, numRuns: 5000 },
  );
});

test('strings order by UTF-16 code units, and NaN is the last number', () => {
  const ordered = [-Infinity, -1, 0, 5e-324, Infinity, NaN, '', '\0', 'a', '😀', '\uffff'];
  const encoded = ordered.map((key) => encode(key).out.written());
  expect(encoded.toReversed().sort(Buffer.compare)).toEqual(encoded);
});

test.each([
  [new Map(), 'a Map'],
  [[1, new Set()], 'a Set'],
  [new (class Id {})(), 'an Id'],
  [() => 1, 'a function'],
  [Symbol('s'), 'a symbol'],
  [new Float64Array(1), 'a Float64Array'],
])('other keys are refused: %#', (key, what) => {
  expect(() => encode(key)).toThrow(`Cannot use ${what} as a key`);
});

test('a key that contains itself is refused', () => {
  const key = [];
  key.push(key);
  expect(() => encode(key)).toThrow('contains itself');
});
