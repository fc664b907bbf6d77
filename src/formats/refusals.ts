import { Cancelled, FiresteelError, messageOf } from '../common/errors.js';
import { show } from '../common/text.js';

/** `path` leads from the row to the value. */
export function badColumn(path: string[], fault: string, remedy: string): FiresteelError {
  const column = path.length === 0 ? 'a row' : `the column ${path.slice(0, 8).join('.').replaceAll('.[]', '[]')}`;
  return new FiresteelError('BAD_ROW', `Cannot write ${column}: it ${fault}. ${remedy}`);
}

/** An instance counts as its own properties, unless it is of a kind that keeps its contents elsewhere. */
export function asRecord(row: unknown): Record<string, unknown> {
  if (Object.prototype.toString.call(row) === '[object Object]') return row as Record<string, unknown>;
  const message = `Columns come from rows that are plain objects, but one is ${show(row)}.`;
  throw new FiresteelError('BAD_ROW', `${message} Map them first, as in ([word, count]) => ({ word, count }).`);
}

export function unreadable(path: string, fault: string): FiresteelError {
  return new FiresteelError('BAD_INPUT', `${path} ${fault}.`);
}

/** Does what a library's parser does, and names the file if that fails. */
export function* parsing<T>(path: string, format: string, batches: Iterable<T>): Generator<T> {
  try {
    yield* batches;
  } catch (error) {
    // The engine's own errors, and the system's, say what they are already.
    if (error instanceof FiresteelError || error instanceof Cancelled || 'syscall' in (error as object)) throw error;
    throw unreadable(
      path,
      `cannot be read as ${format} (${messageOf(error)}). If other tools read it, have one write it again`,
    );
  }
}
