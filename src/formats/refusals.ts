import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';
import { showColumn } from './schema/types.js';

/** `path` leads from the row to the value. */
export function badColumn(path: string[], fault: string, remedy: string): FiresteelError {
  const column = path.length === 0 ? 'a row' : `the column ${showColumn(path)}`;
  return new FiresteelError('BAD_ROW', `Cannot write ${column}: it ${fault}. ${remedy}`);
}

/** An instance counts as its own properties, unless it is of a kind that keeps its contents elsewhere. */
export function asRecord(row: unknown): Record<string, unknown> {
  if (Object.prototype.toString.call(row) === '[object Object]') return row as Record<string, unknown>;
  const message = `Columns come from rows that are plain objects, but one is ${show(row)}.`;
  throw new FiresteelError('BAD_ROW', `${message} Map them first, as in ([word, count]) => ({ word, count }).`);
}
