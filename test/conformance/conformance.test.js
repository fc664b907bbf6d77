import { expect, test } from 'vitest';
import { sharedContext } from '../support/helpers.js';
import cases from './cases.js';

const sc = sharedContext();
/** Floats are compared to ten digits, because Spark adds them in another order. */
const textOf = (value) =>
  JSON.stringify(value, (_, item) => (typeof item === 'number' ? Number(item.toPrecision(10)) : item));

test.each(cases)("pipeline %# gives Spark's answer", async ({ run, ordered, expected }) => {
  const comparable = (value) => (ordered ? textOf(value) : [...value].map(textOf).sort());
  expect(comparable(await run(sc)), String(run)).toEqual(comparable(expected));
});
