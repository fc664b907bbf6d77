import assert from 'node:assert/strict';
import { inspect } from 'node:util';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeRows, encodeRows } from '../../dist/codec/batch.js';
import { ClassTable } from '../../dist/codec/classes.js';
import { COLUMNAR } from '../../dist/codec/columns.js';
import { SEEDED } from '../support/helpers.js';
import { anyString, anyValue } from '../support/model.js';

const roundTrip = (rows, classes = new ClassTable()) => decodeRows(encodeRows(rows, classes), classes);

/** Deep equality does not see the order of properties or entries, and the printed form does. */
function assertSame(actual, expected) {
  assert.deepEqual(actual, expected);
  assert.equal(
    inspect(actual, { depth: null, maxArrayLength: null }),
    inspect(expected, { depth: null, maxArrayLength: null }),
  );
}

test('any rows come back exactly', () => {
  fc.assert(
    fc.property(fc.array(anyValue), (rows) => assertSame(roundTrip(rows), rows)),
    { ...SEEDED, numRuns: 2000 },
  );
});

test('so do many rows of one shape, and a row of another among them', () => {
  fc.assert(
    fc.property(anyValue, anyValue, fc.nat(99), (usual, odd, at) => {
      const rows = Array.from({ length: 100 }, (_, i) => (i === at ? odd : usual));
      assertSame(roundTrip(rows), rows);
    }),
    { ...SEEDED, numRuns: 500 },
  );
});

test('built-in objects and unusual properties survive', () => {
  const rows = [
    Object.assign(new RangeError('far', { cause: new Error('why') }), { code: 7 }),
    /a\/b/giu,
    new URL('https://example.com/a?b=1'),
    new DataView(Uint8Array.of(1, 2, 3).buffer),
    'a-b'.match(/(?<left>\w)-/),
    Object.assign([1], { note: 'x' }),
    { [Symbol.for('tag')]: 1, [Symbol.iterator]: 2 },
    Object.defineProperty({}, 'hidden', { value: 1 }),
    Object.fromEntries(Array.from({ length: 500 }, (_, i) => [`k${i}`, i])),
    `${'x'.repeat(200_000)}\ud800`,
  ];
  const copies = roundTrip(rows);
  assertSame(copies, rows);
  expect(copies[7].hidden).toBe(1);
  expect(roundTrip([new Date(NaN)])[0].getTime()).toBeNaN();
});

test('a property name is data, even in a generated builder', () => {
  const rows = Array(50).fill(JSON.parse('{"__proto__":{"polluted":1},"\\"};throw 1;//":2,"\\u2028":3}'));
  assertSame(roundTrip(rows), rows);
});

test('sharing and cycles within a row are kept, and rows share nothing', () => {
  const shared = [1];
  const row = { a: shared, b: shared };
  row.self = row;
  const copies = roundTrip(Array(40).fill(row));
  for (const copy of copies) expect([copy.a === copy.b, copy.self === copy]).toEqual([true, true]);
  expect(new Set(copies.map((copy) => copy.a)).size).toBe(40);
});

test('no depth of nesting overflows the stack', () => {
  let list = null;
  for (let i = 0; i < 100_000; i++) list = { i, next: [list] };
  let length = 0;
  for (let [item] = roundTrip([list]); item !== null; item = item.next[0]) assert.equal(item.i, 99_999 - length++);
  expect(length).toBe(100_000);
});

test('objects from another realm arrive as what they are', () => {
  const row = runInNewContext('({ list: [1], map: new Map([[1, new Date(5)]]) })');
  assertSame(roundTrip([row]), [{ list: [1], map: new Map([[1, new Date(5)]]) }]);
});

test.each([
  [{ a: [0, () => 1] }, 'a function, found at row.a[1]'],
  [[Promise.resolve()], 'a Promise, found at row[0]'],
  [new Map([['k', new WeakMap()]]), 'a WeakMap, found at row.k'],
  [new (class Stranger extends Map {})(), 'a Stranger'],
  [{ tag: Symbol('mine') }, 'Symbol(mine)'],
  [[].values(), 'an Array Iterator'],
  [Object(1), 'a Number'],
  [Object.create({ inherited: 1 }), 'an object with a custom prototype'],
])('what cannot be rebuilt is refused by name: %#', (row, message) => {
  expect(() => roundTrip([row])).toThrow(message);
});

describe('columns', () => {
  const leaf = fc.constantFrom(
    fc.integer(),
    fc.double(),
    anyString,
    fc.option(fc.nat()),
    fc.boolean(),
    fc.float32Array({ maxLength: 3 }),
  );
  /** An arbitrary of arbitraries, each of which gives rows of one layout. */
  const { layout } = fc.letrec((tie) => ({
    layout: fc.oneof(
      { maxDepth: 3 },
      leaf,
      tie('layout').map((item) => fc.array(item, { maxLength: 3 })),
      fc.array(tie('layout'), { maxLength: 3 }).map((items) => fc.tuple(...items)),
      fc
        .array(fc.tuple(anyString, tie('layout')), { maxLength: 3 })
        .map((fields) =>
          fc
            .tuple(...fields.map(([, field]) => field))
            .map((values) => Object.fromEntries(values.map((value, i) => [fields[i][0], value]))),
        ),
    ),
  }));

  test('rows of any one layout come back exactly', () => {
    const rowsOf = layout.chain((row) => fc.array(row, { minLength: 60, maxLength: 120 }));
    fc.assert(
      fc.property(rowsOf, (rows) => assertSame(roundTrip(rows), rows)),
      { ...SEEDED, numRuns: 300 },
    );
  });

  test('regular rows are stored as columns, at the width of their numbers', () => {
    const rows = Array.from({ length: 10_000 }, (_, i) => [
      i,
      { point: [i + 0.5, 1.5], tags: i % 2 ? ['a'] : [], note: i % 50 ? i : null },
    ]);
    const batches = encodeRows(rows, new ClassTable());
    expect(batches.filter((batch) => batch[0] !== COLUMNAR)).toHaveLength(1);
    expect(Buffer.concat(batches).length / rows.length).toBeLessThan(32);
    assert.deepEqual(roundTrip(rows), rows);
  });

  test('an object that a row holds twice stays one, among rows that hold two', () => {
    const shared = [1];
    const copies = roundTrip(Array.from({ length: 100 }, (_, i) => (i === 70 ? [shared, shared] : [[1], [1]])));
    expect(copies.flatMap(([a, b], i) => (a === b ? i : []))).toEqual([70]);
  });
});
