import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, partitionsOf, sharedContext } from '../support/helpers.js';

const sc = sharedContext();

class Point {
  constructor(x) {
    this.x = x;
  }
}

class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  toFiresteel() {
    return this.#cents;
  }
  static fromFiresteel(cents) {
    return new Money(cents);
  }
}

function everyKind() {
  const cycle = { name: 'cycle' };
  cycle.self = cycle;
  const views = [
    Uint8Array,
    Int8Array,
    Uint8ClampedArray,
    Uint16Array,
    Int16Array,
    Uint32Array,
    Int32Array,
    Float32Array,
    Float64Array,
  ];
  return [
    [
      undefined,
      null,
      true,
      false,
      7,
      -70_000,
      0.5,
      -0,
      Number.NaN,
      -(2n ** 70n),
      'é',
      '\ud800😀',
      Symbol.for('s'),
      Symbol.iterator,
    ],
    [
      new Date(1),
      /a/gi,
      new URL('https://example.com/'),
      new Map([[{}, new Set([1])]]),
      Buffer.from('b'),
      new ArrayBuffer(2),
    ],
    [
      ...views.map((type) => type.of(1, 2)),
      BigInt64Array.of(-1n),
      BigUint64Array.of(1n),
      new DataView(new ArrayBuffer(1)),
    ],
    [
      Object.assign(new RangeError('far'), { stack: 'here' }),
      Object.assign([], { 2: 'sparse' }),
      Object.create(null),
      [1.5, 2],
    ],
    cycle,
    JSON.parse('{"__proto__": 1}'),
    new Point(new Money(5)),
  ];
}

test.each(['none', 'gzip'])('any row comes back exactly, with compression %s', async (compression) => {
  const out = join(folder(), 'out');
  await sc.parallelize(everyKind(), 3).saveAsObjectFile(out, { compression });
  const rows = await sc.objectFile(out).collect();
  assert.deepEqual(rows, everyKind());
  expect(rows.at(-1).x.toFiresteel()).toBe(5);
});

// This file was written by the first release, and must never be written again.
test('a file of version 1 opens, once it is given the classes that it names', async () => {
  const path = join(import.meta.dirname, 'version-1.objects');
  await expect(sc.objectFile(path).count()).rejects.toThrow('Read it with { classes: [Point] }');
  assert.deepEqual(await sc.objectFile(path, { classes: [Point, Money] }).collect(), everyKind());
});

test('a large file is divided, and any damage or a later version is refused', async () => {
  const dir = folder({ text: 'not one' });
  const path = join(dir, 'one');
  await sc.range(300_000).saveAsObjectFile(path, { singleFile: true });
  const parts = await partitionsOf(sc.objectFile(path, 3));
  expect([parts.every(({ length }) => length > 0), parts.flat().every((x, i) => x === i), parts.flat().length]).toEqual(
    [true, true, 300_000],
  );
  const changes = [
    [(bytes) => bytes.fill(9, 5000, 5001), 'checksum'],
    [(bytes) => bytes.subarray(0, -1), 'cut short'],
    [(bytes) => bytes.fill(2, 8, 9), 'version 2. Upgrade'],
    [() => 'text', 'not an object file'],
  ];
  for (const [change, message] of changes) {
    writeFileSync(join(dir, 'changed'), change(readFileSync(path)));
    await expect(sc.objectFile(join(dir, 'changed')).count()).rejects.toThrow(message);
  }
});
