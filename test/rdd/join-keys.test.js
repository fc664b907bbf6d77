// A join whose sides have no type of key in common is refused, and no other is.
import fc from 'fast-check';
import { HashPartitioner } from 'firesteel';
import { expect, test } from 'vitest';
import { ByteWriter } from '../../dist/codec/bytes.js';
import { writeKey } from '../../dist/codec/key.js';
import { areDisjoint, noKeyTypes, noteKey } from '../../dist/codec/key-types.js';
import { dateAt } from '../../dist/codec/precise-date.js';
import { add, SEEDED, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const pairs = (...keys) =>
  sc.parallelize(
    keys.map((key) => [key, 1]),
    2,
  );

test.each(['join', 'leftOuterJoin', 'fullOuterJoin', 'cogroup', 'subtractByKey'])('%s names both types', (name) =>
  expect(pairs(1n, -2n, null)[name](pairs(1, null)).take(1)).rejects.toThrow(
    new RegExp(`^${name} at .* one side are bigint, and those of the other are number`),
  ),
);

test('so do a side that is not shuffled, keys of several parts, and operations on sets', async () => {
  const totals = pairs('1', '2').reduceByKey(add).mapValues(String).cache();
  await expect(totals.join(pairs(1)).count()).rejects.toThrow('are string, and');
  await expect(totals.join(pairs('1')).join(pairs(1)).count()).rejects.toThrow('are string, and');
  await expect(
    pairs(['a', 1n])
      .join(pairs(['a', 1]))
      .count(),
  ).rejects.toThrow('[string, bigint], and');
  await expect(
    pairs({ day: new Date(0) })
      .join(pairs({ day: '1970' }))
      .count(),
  ).rejects.toThrow('{Date}, and');
  await expect(
    sc
      .parallelize([1])
      .subtract(sc.parallelize(['1']))
      .count(),
  ).rejects.toThrow('can match nothing');
});

test('a type in common anywhere, or a side with no keys, is enough', async () => {
  const mixed = pairs(1, 2, 3, 4, 5, 'a').partitionBy(new HashPartitioner(4));
  expect(
    await mixed
      .join(pairs('a', 'b', 'c', 'd'))
      .keys()
      .collect(),
  ).toEqual(['a']);
  expect(await pairs(1).leftOuterJoin(pairs()).count()).toBe(1);
  expect(await pairs(1).leftOuterJoin(pairs(null)).count()).toBe(1);
});

test('two sets of keys that share one are never disjoint', () => {
  const { key } = fc.letrec((tie) => ({
    key: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(true, 1, -300n, 7n, 'a\0', new Date(1), dateAt(-5, 1), Uint8Array.of(0)),
      fc.array(tie('key'), { maxLength: 10 }),
      fc.dictionary(fc.constantFrom('', 'a', 'b'), tie('key')),
    ),
  }));
  const typesOf = (keys) => {
    const types = noKeyTypes();
    for (const own of keys) {
      const out = new ByteWriter();
      writeKey(out, own);
      noteKey(types, out.view, out.bytes, 0);
    }
    return types;
  };
  const some = fc.array(key, { maxLength: 3 });
  const property = fc.property(
    key,
    some,
    some,
    (shared, a, b) => !areDisjoint(typesOf([...a, shared]), typesOf([shared, ...b])),
  );
  fc.assert(property, { ...SEEDED, numRuns: 500 });
});
