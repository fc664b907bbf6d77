import { expect, test } from 'vitest';
import { StoreError } from '../../dist/stores/errors.js';
import { Retries } from '../../dist/stores/retries.js';

/** How many attempts a request gets that always fails so. */
async function attemptsOf(retries, isPassing, outage) {
  let attempts = 0;
  const fail = async () => {
    attempts++;
    throw new StoreError('no', isPassing, outage);
  };
  await expect(retries.run(fail)).rejects.toThrow('no');
  return attempts;
}

test('a refusal is final, an address that never answered gets a few attempts, and a wait for an outage ends', async () => {
  const counts = await Promise.all([
    attemptsOf(new Retries(), false),
    attemptsOf(new Retries(), true, 'unreachable'),
    attemptsOf(new Retries(500), true, 'busy'),
  ]);
  expect(counts).toEqual([1, 4, 4]);
});
