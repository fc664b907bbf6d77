// Awkward keys and values, and the documented order of keys, written without the engine's encoding.
import fc from 'fast-check';

const unit = fc.oneof(
  fc.constantFrom(0, 1, 2, 97, 98, 0x7f, 0x80, 0xff, 0x7ff, 0x800, 0xd83d, 0xde00, 0xffff),
  fc.nat(0xffff),
);
export const anyString = fc.oneof(
  fc.string({ maxLength: 40 }),
  fc.array(unit, { maxLength: 5 }).map((codes) => String.fromCharCode(...codes)),
  fc.constantFrom('', '1', '__proto__', 'constructor', '__keys__', 'é😀'),
);
const anyNumber = fc.oneof(
  fc.double(),
  fc.integer({ min: -3, max: 200 }),
  fc.constantFrom(0, -0, NaN, 2 ** 31, -(2 ** 31)),
);
const bytes = fc.array(fc.constantFrom(0, 1, 2, 128, 255), { maxLength: 4 });
const scalar = fc.oneof(
  anyString,
  anyNumber,
  fc.oneof(fc.bigInt(), fc.bigInt(-17n, 17n)),
  fc.constantFrom(true, false, null, undefined),
  fc.date({ noInvalidDate: true }),
  bytes.map((items) => Buffer.from(items)),
  bytes.map((items) => Uint8Array.from(items)),
);
const entriesOf = (value) =>
  fc.array(fc.tuple(fc.oneof(anyString, fc.constantFrom('a', 'b')), value), { maxLength: 3 });

export const { anyKey } = fc.letrec((tie) => ({
  anyKey: fc.oneof(
    { maxDepth: 3 },
    scalar,
    scalar,
    fc.array(tie('anyKey'), { maxLength: 3 }),
    entriesOf(tie('anyKey')).map(Object.fromEntries),
  ),
}));

export const { anyValue } = fc.letrec((tie) => ({
  anyValue: fc.oneof(
    { maxDepth: 3 },
    scalar,
    fc.array(tie('anyValue'), { maxLength: 4 }),
    fc.sparseArray(tie('anyValue'), { maxLength: 4 }),
    entriesOf(tie('anyValue')).map(Object.fromEntries),
    entriesOf(tie('anyValue')).map((entries) => Object.setPrototypeOf(Object.fromEntries(entries), null)),
    fc.array(fc.tuple(tie('anyValue'), tie('anyValue')), { maxLength: 3 }).map((entries) => new Map(entries)),
    fc.array(tie('anyValue'), { maxLength: 3 }).map((items) => new Set(items)),
    fc.oneof(fc.float64Array({ maxLength: 3 }), fc.int16Array({ maxLength: 3 }), fc.bigInt64Array({ maxLength: 3 })),
  ),
}));

/** Pairs whose keys repeat. */
export const pairsOf = (value) =>
  fc
    .array(anyKey, { minLength: 1, maxLength: 6 })
    .chain((keys) => fc.array(fc.tuple(fc.constantFrom(...keys), value), { maxLength: 60, size: 'max' }));

function typeRank(key) {
  if (key === undefined) return 0;
  if (key === null) return 1;
  if (typeof key !== 'object') return { boolean: 2, number: 3, bigint: 4, string: 6 }[typeof key];
  if (key instanceof Date) return 5;
  if (key instanceof Uint8Array) return 7;
  return Array.isArray(key) ? 8 : 9;
}

export function compareKeys(a, b) {
  const rank = typeRank(a);
  if (rank !== typeRank(b)) return Math.sign(rank - typeRank(b));
  if (rank === 5) return compareKeys(a.getTime(), b.getTime());
  if (rank === 3 && (Number.isNaN(a) || Number.isNaN(b))) return Number.isNaN(a) - Number.isNaN(b);
  if (rank < 7) return a < b ? -1 : a > b ? 1 : 0;
  const itemsOf = (key) =>
    rank === 9
      ? Object.keys(key)
          .sort()
          .flatMap((name) => [name, key[name]])
      : key;
  const [left, right] = [itemsOf(a), itemsOf(b)];
  for (let i = 0; i < Math.min(left.length, right.length); i++) {
    const order = compareKeys(left[i], right[i]);
    if (order !== 0) return order;
  }
  return Math.sign(left.length - right.length);
}

export const sortedByKey = (pairs, direction = 1) => pairs.toSorted(([a], [b]) => direction * compareKeys(a, b));

/** Groups in key order, each under the first spelling of its key. */
export function groupsOf(pairs) {
  const groups = [];
  for (const [key, value] of sortedByKey(pairs)) {
    if (groups.length === 0 || compareKeys(groups.at(-1)[0], key) !== 0) groups.push([key, []]);
    groups.at(-1)[1].push(value);
  }
  return groups;
}
