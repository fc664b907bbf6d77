import fc from 'fast-check';
import { expect, test } from 'vitest';
import { split } from '../../dist/executor/split.js';
import { SEEDED } from '../support/helpers.js';

const text = (maxLength) => fc.string({ unit: fc.constantFrom('a', ',', ' ', '\ud83d', '\ude00', '\0'), maxLength });

test("the task threads' split gives what the language's does", () => {
  const receiver = fc.oneof(text(30), text(30).map(Object), fc.constant('a,'.repeat(600)), fc.nat());
  const separator = fc.oneof(text(2), fc.constantFrom(undefined, null, 1, /(,)/, { [Symbol.split]: (...all) => all }));
  const limit = fc.constantFrom(undefined, undefined, undefined, null, 0, 2, -1);
  const property = fc.property(receiver, separator, limit, (self, ...args) => {
    expect(split.apply(self, args)).toEqual(String.prototype.split.apply(self, args));
  });
  fc.assert(property, { ...SEEDED, numRuns: 3000 });
  expect(() => split.call(null, ',')).toThrow(TypeError);
  expect([split.name, split.length]).toEqual(['split', 2]);
});
