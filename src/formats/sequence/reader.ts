// Reads a SequenceFile as rows of `{ key, value }`. A range has the records from its first sync up to the next range's.
import { MB } from '../../common/text.js';
import { ChunkReader } from '../../io/chunk-reader.js';
import type { OpenFile } from '../../io/open-file.js';
import { parsing } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import type { Struct, Type } from '../schema/types.js';
import type { Expand } from './codecs.js';
import { type Header, MARKER_BYTES, readBytes, readHeader, readInt, SYNC } from './header.js';
import { Cursor, checkLength, readVLong, type Writable } from './writables.js';

const MAX_BATCH_ROWS = 1024;
const BATCH_BYTES = MB;

function decoded({ size, read }: Writable, bytes: Buffer, start: number, end: number): unknown {
  checkLength(start <= end && end <= bytes.length && (size === undefined || size === end - start));
  return read(bytes, start, end);
}

/** Where the first sync that starts in the range is. */
function firstSync(file: OpenFile, marker: Buffer, start: number, end: number): number | undefined {
  const sync = Buffer.concat([Buffer.alloc(4, SYNC & 255), marker]);
  let [at, held] = [start, Buffer.alloc(0)];
  for (const chunk of file.chunks(start, Math.min(file.size, end + sync.length - 1))) {
    const bytes = Buffer.concat([held, chunk]);
    const found = bytes.indexOf(sync);
    if (found >= 0) return at + found;
    held = bytes.subarray(1 - sync.length);
    at += bytes.length - held.length;
  }
  return undefined;
}

/** Gives the keys of a block, or its values, one after another. */
function columnOf(writable: Writable, count: number, lengths: Buffer, bytes: Buffer): () => unknown {
  const cursor = new Cursor(lengths);
  let [at, left] = [0, count];
  return () => {
    const start = at;
    at += Number(readVLong(cursor));
    if (--left === 0) checkLength(at === bytes.length && cursor.at === lengths.length);
    return decoded(writable, bytes, start, at);
  };
}

function* blockOf(input: ChunkReader, header: Header, maxBytes: number): Generator<unknown[]> {
  const count = Number(readVLong(input));
  checkLength(count > 0);
  const buffer = (): Buffer =>
    (header.expand as Expand)(readBytes(input, Number(readVLong(input)), maxBytes), maxBytes);
  const [nextKey, nextValue] = [header.key, header.value].map((own) => columnOf(own, count, buffer(), buffer()));
  for (let left = count; left > 0; left -= MAX_BATCH_ROWS)
    yield Array.from({ length: Math.min(left, MAX_BATCH_ROWS) }, () => ({ key: nextKey(), value: nextValue() }));
}

function* batchesOf(file: OpenFile, start: number, end: number, context: ReadContext): Generator<unknown[]> {
  const header = readHeader(file);
  const { key, value, expand, marker } = header;
  const from =
    start === 0 ? header.end : firstSync(file, marker, Math.max(start, header.end), Math.max(end, header.end));
  if (from === undefined) return;
  const input = new ChunkReader(file.chunks(from), from);
  const maxBytes = Math.min(2 ** 31 - 1, context.heapBytes);
  let rows: unknown[] = [];
  let [counted, heldBytes] = [from, 0];
  let record: Buffer = Buffer.alloc(0);
  const taken = (batch: unknown[]): unknown[] => {
    context.onBytes(input.position - counted);
    [rows, counted, heldBytes] = [[], input.position, 0];
    return batch;
  };
  try {
    while (!input.isAtEnd()) {
      const { position } = input;
      const length = readInt(input);
      if (length === SYNC) {
        // The next range finds its start by this marker, so it is checked even where this range ends.
        if (!readBytes(input, MARKER_BYTES, MARKER_BYTES).equals(marker)) throw new Error('it has a damaged sync');
        if (position >= end) break;
        // A writer that is flushed adds a sync with no block after it.
        if (header.hasBlocks && !input.isAtEnd() && !input.startsWith(SYNC & 255))
          for (const batch of blockOf(input, header, maxBytes)) yield taken(batch);
        continue;
      }
      const keyLength = readInt(input);
      checkLength(!header.hasBlocks && keyLength >= 0 && keyLength <= length && length <= file.size - input.position);
      if (length > maxBytes) throw new Error('it has a record that is larger than a task can hold');
      if (length > record.length) record = Buffer.allocUnsafe(2 * length);
      input.read(record, 0, length);
      const expanded = expand?.(record.subarray(keyLength, length), maxBytes);
      rows.push({
        key: decoded(key, record, 0, keyLength),
        value: expanded ? decoded(value, expanded, 0, expanded.length) : decoded(value, record, keyLength, length),
      });
      heldBytes += expanded?.length ?? length;
      if (rows.length === MAX_BATCH_ROWS || heldBytes > BATCH_BYTES) yield taken(rows);
    }
    yield taken(rows);
  } finally {
    input.close();
  }
}

export function readSequence(
  file: OpenFile,
  start: number,
  end: number,
  _options: object,
  context: ReadContext,
): Iterable<unknown[]> {
  return parsing(file.path, 'a SequenceFile', batchesOf(file, start, end, context));
}

function* schemaOf(file: OpenFile): Generator<Struct[]> {
  const header = readHeader(file);
  const fields = (['key', 'value'] as const).map((name): [string, Type] => [
    name,
    { kind: header[name].kind, isEmpty: header.end === file.size },
  ]);
  yield [{ kind: 'struct', fields: new Map(fields) }];
}

export function readSequenceSchema(file: OpenFile, _start: number, _end: number, _options: object): Iterable<Struct[]> {
  return parsing(file.path, 'a SequenceFile', schemaOf(file));
}
