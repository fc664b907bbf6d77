// All-or-nothing output. Tasks write their attempts where no reader looks, and the driver commits one for each partition.
import { FiresteelError } from '../common/errors.js';
import type { Marker } from './marker.js';

export interface OutputRequest {
  destination: string;
  /** With `'partitions'`, only the folders that are written are replaced. */
  overwrite: boolean | 'partitions';
  isSingleFile: boolean;
}

/** Where tasks write, as plain data. */
export type Staging =
  /** `isDurable` when there is an old output, which only data that is on the disk may take the place of. */
  | { attempts: string; isDurable: boolean }
  /** In an object store a file has its final path from the start, with `tag` in its name, and appears at the commit. */
  | { destination: string; tag: string | undefined };

/** A file that a task has written. */
export interface Part {
  /** Its path within the output. */
  name: string;
  /** Where it is now, and what publishes it there. */
  path: string;
  receipt: string;
}

export interface OutputCommit {
  /** If the driver dies, discarding this path does what `end` would have. */
  readonly guard: string;
  /** `exists` says whether there is an old output. */
  begin(exists: boolean): Promise<Staging>;
  commit(parts: Part[], marker: Marker): Promise<void>;
  /** Undoes a commit that has not taken effect, and finishes one that has. */
  end(): Promise<void>;
}

export function cannotSave(destination: string, reason: string): FiresteelError {
  return new FiresteelError('BAD_OUTPUT', `Cannot save to ${destination}: ${reason}.`);
}

export const TAKEN = 'something else wrote there while the job ran. Run it again, or choose another path';

/** The folders of the parts, within the output. */
export function foldersOf(parts: Part[]): Set<string> {
  return new Set(parts.map(({ name }) => name.slice(0, Math.max(0, name.lastIndexOf('/')))));
}
