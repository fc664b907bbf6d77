// The errors for an input file that cannot be read.
import { Cancelled, FiresteelError, messageOf } from '../common/errors.js';

export function unreadable(path: string, fault: string): FiresteelError {
  return new FiresteelError('BAD_INPUT', `${path} ${fault}.`);
}

/** Does what a parser or a decoder does, and names the file if that fails. */
export function* parsing<T>(path: string, format: string, batches: Iterable<T>): Generator<T> {
  try {
    yield* batches;
  } catch (error) {
    // The engine's own errors, and the system's, say what they are already.
    if (error instanceof FiresteelError || error instanceof Cancelled || 'syscall' in (error as object)) throw error;
    throw unreadable(
      path,
      `cannot be read as ${format} (${messageOf(error)}). Copy it again or, if other tools read it, have one write it again`,
    );
  }
}
