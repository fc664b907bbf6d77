import { codeOf, FiresteelError, messageOf } from '../common/errors.js';
import { sharingAdvice } from '../common/mirror.js';
import { isRemote } from './paths.js';

const REASONS: Record<string, string> = {
  ENOENT: 'it is gone, or is a link to something that is. Restore it, or leave it out',
  EACCES: 'permission is denied. Make it readable, or leave it out',
};

/** For a file on a local disk. */
export function cannotRead(path: string, error: unknown): FiresteelError {
  const reason = REASONS[codeOf(error) ?? ''] ?? messageOf(error);
  return new FiresteelError('BAD_INPUT', `Cannot read ${path}: ${reason}.${sharingAdvice()}`);
}

export function hasChanged(path: string): FiresteelError {
  return new FiresteelError(
    'INCONSISTENT',
    `${path} has changed since this RDD first read it, so its rows would be a mix of old and new. ` +
      `Read it with a new RDD, or copy a file that is still being written.${isRemote(path) ? '' : sharingAdvice()}`,
  );
}

/** Why a store is serving no requests for now: it has asked for a pause, or it does not answer. */
export type Outage = 'busy' | 'unreachable';

/** A request to a remote store has failed. With `isPassing`, the same one may well work later. */
export class StoreError extends FiresteelError {
  constructor(
    message: string,
    readonly isPassing: boolean,
    readonly outage?: Outage,
  ) {
    super('STORE_FAILED', message);
  }
}

/** A remote store has refused a rename, as it does when the source is gone or something is in the way. */
export class RenameConflict extends StoreError {
  constructor(message: string) {
    super(message, false);
  }
}

/** The same, in any store. */
export function isRenameConflict(error: unknown): boolean {
  return error instanceof RenameConflict || /^(ENOENT|ENOTEMPTY|EEXIST|ENOTDIR|EISDIR)$/.test(codeOf(error) ?? '');
}
