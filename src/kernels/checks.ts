// What a task says when a user's function gives it something that it cannot use.
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';

export const ASYNC_REMEDY = 'Do the asynchronous work in mapAsync first, and pass a plain function here.';

export function promised(promise: PromiseLike<unknown>, label: string): FiresteelError {
  // Nothing will await it, and its rejection would otherwise be blamed on a later task.
  if (promise instanceof Promise) promise.catch(() => {});
  return new FiresteelError('BAD_ROW', `The function passed to ${label} returned a promise. ${ASYNC_REMEDY}`);
}

export function notPair(row: unknown, label: string): FiresteelError {
  return new FiresteelError(
    'BAD_ROW',
    `${label} needs rows that are [key, value] pairs, but got ${show(row)}. Make pairs first, with map or keyBy.`,
  );
}

export function asPair(row: unknown, label: string): [unknown, unknown] {
  if (!Array.isArray(row) || row.length !== 2) throw notPair(row, label);
  return row as [unknown, unknown];
}

/** A string is refused, because splitting it into characters is almost never what was meant. */
export function asIterable(value: unknown, label: string): Iterable<unknown> {
  if (typeof value === 'object' && value !== null) {
    if (Symbol.iterator in value) return value as Iterable<unknown>;
    if (value instanceof Promise) throw promised(value, label);
  }
  const remedy = typeof value === 'string' ? 'Return [text] for one row, or split it.' : 'Return [] for no rows.';
  throw new FiresteelError(
    'BAD_ROW',
    `The function passed to ${label} must return an array or another iterable, but returned ${show(value)}. ${remedy}`,
  );
}

/** Past this many elements, V8 ends the process when an array grows. */
export const MAX_ARRAY_LENGTH = 100_000_000;

export function asNumber(row: unknown, label: string): number {
  if (typeof row === 'number') return row;
  throw new FiresteelError(
    'BAD_ROW',
    `${label} needs rows that are numbers, but got ${show(row)}. Map them to numbers first.`,
  );
}
