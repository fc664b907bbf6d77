import { expect, test } from 'vitest';
import { simulate } from './world.js';

test('the schedulers keep their rules through 2,000 random lineages and faults', () => {
  const seen = new Set();
  for (let seed = 0; seed < 2000; seed++) simulate(seed, (_, __, { type }) => seen.add(type));
  const rare = ['executorLost', 'blockUnwanted', 'exchangesChanged', 'cancelBatch', 'jobFailed', 'jobSucceeded'];
  expect([...seen]).toEqual(expect.arrayContaining(rare));
});

test('a seed replays exactly', () => {
  const traces = [[], []];
  for (const trace of traces) simulate(7, (nowMs, _, { type, executorId }) => trace.push([nowMs, type, executorId]));
  expect(traces[0].length).toBeGreaterThan(10);
  expect(traces[1]).toEqual(traces[0]);
});
