// The `_SUCCESS` file of an output. It is empty, as other tools leave it, unless there is something to record. Then it is
// one JSON object, which starts with the version. Version 2 ends with a CRC-32 of all the text before that property.
// Version 1 is the same without it.
import { FiresteelError } from '../common/errors.js';
import { sealed, unsealed } from '../common/sealed-json.js';
import { type Entry, joined, type Store } from '../stores/store.js';
import type { ValueKind } from './hive.js';

export const MARKER = '_SUCCESS';
const VERSION = 2;
const START = '{"firesteel":';
const CHECKSUM_KEY = 'firesteelCrc32';
const KINDS: unknown[] = ['string', 'number', 'bigint', 'boolean', 'Date', null] satisfies (ValueKind | null)[];

export interface Marker {
  /** The columns that the folders stand for, outermost first. One that was always null has no kind. */
  partitionBy?: [name: string, kind: ValueKind | null][];
  /** In an object store: the write that made the output, and its files, relative to the marker. */
  manifest?: { writer: string; files: string[] };
}

export function markerText(marker: Marker): string {
  if (!Object.values(marker).some(Boolean)) return '';
  return sealed({ firesteel: VERSION, ...marker }, CHECKSUM_KEY);
}

/** A marker of ours that is cut short, or damaged at its start, must not pass for another tool's. */
function isOurs(bytes: Buffer): boolean {
  const text = bytes.toString('latin1');
  if (text.length < START.length) return text !== '' && START.startsWith(text);
  return (
    [...START].filter((character, i) => text[i] !== character).length <= START.length / 3 ||
    text.includes(`,"${CHECKSUM_KEY}":`)
  );
}

/** Version 1 has no checksum, so its shape is all that can be checked. */
function isWellFormed({ firesteel: _, partitionBy = [], manifest, ...rest }: Marker & { firesteel: 1 }): boolean {
  const isText = (value: unknown): boolean => typeof value === 'string';
  return (
    Object.keys(rest).length === 0 &&
    partitionBy.every(([name, kind]) => isText(name) && KINDS.includes(kind)) &&
    (manifest === undefined || (isText(manifest.writer) && manifest.files.every(isText)))
  );
}

function parse(text: string): Marker | undefined {
  try {
    const stored = JSON.parse(text);
    const isSealed = stored.firesteel === VERSION && unsealed(text, CHECKSUM_KEY) !== undefined;
    const isSound = isSealed || (stored.firesteel === 1 && isWellFormed(stored));
    return isSound ? { partitionBy: stored.partitionBy, manifest: stored.manifest } : undefined;
  } catch {
    return undefined;
  }
}

/** That of another tool records nothing. */
export async function readMarker(store: Store, entry: Entry | undefined): Promise<Marker> {
  if (entry === undefined || entry.isFolder) return {};
  const bytes = await joined(store.read(entry, 0, entry.size));
  const marker = isOurs(bytes) ? parse(bytes.toString()) : {};
  if (marker !== undefined) return marker;
  throw new FiresteelError(
    'BAD_INPUT',
    `${entry.path} is damaged, or is from a later firesteel. Copy it again, or upgrade. ` +
      "Or remove it, to read all the files beside it with the types that their folders' names suggest.",
  );
}
