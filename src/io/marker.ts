// The `_SUCCESS` file of an output. It is empty, as other tools leave it, unless there is something to record.
import { FiresteelError } from '../common/errors.js';
import { type Entry, readText, type Store } from '../stores/store.js';
import type { ValueKind } from './hive.js';

export const MARKER = '_SUCCESS';
const VERSION = 1;
const START = '{"firesteel":';

export interface Marker {
  /** The columns that the folders stand for, outermost first. One that was always null has no kind. */
  partitionBy?: [name: string, kind: ValueKind | null][];
  /** In an object store: the write that made the output, and its files, relative to the marker. */
  manifest?: { writer: string; files: string[] };
}

export function markerText(marker: Marker): string {
  return Object.values(marker).some(Boolean) ? JSON.stringify({ firesteel: VERSION, ...marker }) : '';
}

/** That of another tool records nothing. */
export async function readMarker(store: Store, entry: Entry | undefined): Promise<Marker> {
  const text = entry === undefined || entry.isFolder ? '' : await readText(store, entry);
  if (!text.startsWith(START)) return {};
  if (text.startsWith(`${START}${VERSION},`) && text.endsWith('}')) return JSON.parse(text);
  throw new FiresteelError(
    'BAD_INPUT',
    `${entry?.path} is damaged, or is from a later firesteel. Upgrade, or copy it again.`,
  );
}
