import { describe, expect, test } from 'vitest';
import { sharedContext } from '../support/helpers.js';
import cases from './cases.js';

/** Floats are compared to ten digits, because Spark adds them in another order. */
const textOf = (value) =>
  JSON.stringify(value, (_, item) => (typeof item === 'number' ? Number(item.toPrecision(10)) : item));

describe.each(['local[2]', 'local-cluster[2,1,512]'])('on %s', (master) => {
  const sc = sharedContext({ master });
  test.each(cases)("pipeline %# gives Spark's answer", async ({ run, ordered, expected }) => {
    const comparable = (value) => (ordered ? textOf(value) : [...value].map(textOf).sort());
    expect(comparable(await run(sc)), String(run)).toEqual(comparable(expected));
  });
});
