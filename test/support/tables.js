import fc from 'fast-check';

const DAY_MS = 86_400_000;
const ms = fc.integer({ min: -6e13, max: 2e14 });
const SCALARS = {
  string: fc.oneof(fc.string({ unit: 'binary', maxLength: 4 }), fc.constantFrom('', 'same', '\ufeffa')),
  boolean: fc.boolean(),
  number: fc.oneof(fc.double(), fc.constantFrom(0, -0, Number.NaN)),
  float32: fc.float(),
  int32: fc.integer(),
  int64: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
  timestamp: ms.map((time) => new Date(time)),
  date: ms.map((time) => new Date(Math.floor(time / DAY_MS) * DAY_MS)),
  bytes: fc.uint8Array({ maxLength: 3 }),
  'decimal(9,2)': fc.constantFrom('0.00', '-0.05', '1234567.89'),
  'decimal(38,0)': fc.bigInt(1n - 10n ** 38n, 10n ** 38n - 1n).map(String),
};

const structOf = (type) =>
  fc
    .uniqueArray(fc.tuple(fc.constantFrom('a', 'b.c', 'key', 'list', 'é', '__proto__', 'constructor'), type), {
      minLength: 1,
      maxLength: 3,
      selector: ([name]) => name,
    })
    .map(Object.fromEntries);
const { type } = fc.letrec((tie) => ({
  type: fc.oneof(
    { maxDepth: 3 },
    { weight: 3, arbitrary: fc.constantFrom(...Object.keys(SCALARS)) },
    tie('type').map((item) => [item]),
    fc.tuple(fc.constantFrom('string', 'int32'), tie('type')).map((entry) => new Map([entry])),
    structOf(tie('type')),
  ),
}));

const nullable = (own) => fc.option(valuesOf(own), { freq: 4 });

function valuesOf(own) {
  if (typeof own === 'string') return SCALARS[own];
  if (Array.isArray(own)) return fc.array(nullable(own[0]), { maxLength: 3 });
  if (own instanceof Map) {
    const [[key, value]] = own;
    return fc.array(fc.tuple(valuesOf(key), nullable(value)), { maxLength: 3 }).map((entries) => new Map(entries));
  }
  return fc
    .tuple(...Object.entries(own).map(([name, field]) => fc.tuple(fc.constant(name), nullable(field))))
    .map(Object.fromEntries);
}

/** A schema of any types, and rows that fit it. */
export const tables = structOf(type).chain((schema) =>
  fc.tuple(fc.constant(schema), fc.array(valuesOf(schema), { maxLength: 25 })),
);
