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
