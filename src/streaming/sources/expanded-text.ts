// What the driver reads of the text in a compressed local file, to tell whether it has seen that text uncompressed.
import { closeSync } from 'node:fs';
import { pipeline, Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import { readFully } from '../../common/files.js';
import { KB } from '../../common/text.js';
import { type Compression, compressionOf } from '../../io/compression.js';
import { expandChunks, loadDecoders } from '../../io/decompress.js';
import { checkUnchanged, openInput } from '../../stores/local.js';
import type { Entry } from '../../stores/store.js';
import { END_BYTES, FIRST_BYTES, headOf, MIN_ZEROS, printOf, zerosIn } from './file-bytes.js';

const CHUNK_BYTES = 256 * KB;

/** The size of a file's text, and the digests of `FileBytes`. */
export interface Prints {
  size: number;
  head: string;
  zeros?: number;
  /** By the length of the part that each is of. */
  prints: Map<number, string>;
}

function* storedChunks(entry: Entry): Generator<Buffer> {
  const fd = openInput(entry.path);
  try {
    for (let at = 0; at < entry.size; at += CHUNK_BYTES) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, entry.size - at));
      readFully(fd, chunk, 0, chunk.length, at);
      checkUnchanged(entry, fd);
      yield chunk;
    }
  } finally {
    closeSync(fd);
  }
}

async function* expandedChunks(entry: Entry): AsyncGenerator<Buffer> {
  const compression = compressionOf(entry.path) as Compression;
  if (compression === 'gzip') {
    const stored = Readable.from(storedChunks(entry), { objectMode: false });
    return yield* pipeline(stored, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  }
  await loadDecoders(compression);
  for (const chunk of expandChunks(compression, storedChunks(entry))) {
    yield chunk;
    // These codecs expand on the driver's own thread, which has heartbeats to send.
    await setImmediate();
  }
}

/**
 * Reads through the text for the prints of its first `lengths` bytes, and of all of it. It gives up early, with
 * `undefined`, on a text whose head is not wanted, unless zeros come before that.
 */
export async function expandedPrints(
  entry: Entry,
  lengths: number[],
  isWanted: (head: string) => boolean,
): Promise<Prints | undefined> {
  const prints: Map<number, string> = new Map();
  let first = Buffer.alloc(0);
  /** The latest chunk, after enough of those before it. */
  let recent = Buffer.alloc(0);
  let size = 0;
  let zeros = 0;
  /** The first bytes after the zeros. */
  let lead = Buffer.alloc(0);
  const isPadded = (): boolean => zeros >= MIN_ZEROS;
  const printAt = (length: number): string => {
    const end = recent.length - (size - length);
    return printOf(length, first.subarray(0, length), recent.subarray(Math.max(0, end - END_BYTES), end));
  };
  for await (const chunk of expandedChunks(entry)) {
    if (size < END_BYTES) first = Buffer.concat([first, chunk.subarray(0, END_BYTES - size)]);
    if (lead.length < FIRST_BYTES) {
      const skipped = lead.length === 0 ? zerosIn(chunk) : 0;
      zeros += skipped;
      lead = Buffer.concat([lead, chunk.subarray(skipped, skipped + FIRST_BYTES)]);
      if (lead.length >= FIRST_BYTES && !isPadded() && !isWanted(headOf(first))) return undefined;
    }
    recent = Buffer.concat([recent.subarray(-END_BYTES), chunk]);
    size += chunk.length;
    for (const length of lengths) if (length <= size && !prints.has(length)) prints.set(length, printAt(length));
  }
  prints.set(size, printAt(size));
  return isPadded() ? { size, prints, head: headOf(lead), zeros } : { size, prints, head: headOf(first) };
}
