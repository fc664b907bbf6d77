// How amounts are merged, which is the same in a task and on the driver.
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';

export interface Merging {
  zero: unknown;
  /** Without it, amounts are numbers or bigints, and are added. */
  merge?: (total: unknown, amount: unknown) => unknown;
  /** Whether every partition can start from `zero` without its being counted more than once. */
  isIdentity: boolean;
}

export function merged(total: unknown, amount: unknown, { zero, merge }: Merging): unknown {
  if (merge !== undefined) return merge(total, amount);
  if (typeof amount === typeof zero) return (total as number) + (amount as number);
  const message = `An accumulator of ${typeof zero}s was given ${show(amount)}.`;
  throw new FiresteelError('BAD_ARGUMENT', `${message} Add a ${typeof zero}, or give sc.accumulator a merge function.`);
}

/** `merge` may change its first argument and keep its second, so it only ever gets copies. */
export function mergeInto<K>(
  totals: Map<K, unknown>,
  key: K,
  amount: unknown,
  merging: Merging,
  copier: { copy<T>(value: T): T },
): void {
  const { zero, merge, isIdentity } = merging;
  const copy = copier.copy(amount);
  if (totals.has(key)) totals.set(key, merged(totals.get(key), copy, merging));
  else if (merge === undefined) totals.set(key, merged(typeof zero === 'bigint' ? 0n : 0, copy, merging));
  else totals.set(key, isIdentity ? merge(copier.copy(zero), copy) : copy);
}
