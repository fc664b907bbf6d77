// Hadoop's SequenceFile, version 6. Integers are big-endian, and a `vint` is Hadoop's variable-length one.
//
//   file     header, then records or blocks
//   header   "SEQ", 6, key class, value class, is compressed, is in blocks, codec class if compressed, metadata, marker
//   record   i32 length, i32 length of the key, key, value (which may be compressed); now and then a sync comes first
//   block    sync, vint count, then four compressed buffers, each after its vint length:
//            the lengths of the keys, the keys, the lengths of the values, the values
//   sync     i32 -1, then the file's own random marker of 16 bytes, by which a split finds its first record
import { ChunkReader } from '../../io/chunk-reader.js';
import type { OpenFile } from '../../io/open-file.js';
import { unreadable } from '../../io/unreadable.js';
import { wrongFormat } from '../signatures.js';
import { CODEC_PACKAGE, CODECS, type Expand } from './codecs.js';
import { checkLength, PACKAGE, readVLong, WRITABLES, type Writable } from './writables.js';

export const MAGIC: Buffer = Buffer.from('SEQ\x06', 'latin1');
export const SYNC = -1;
export const MARKER_BYTES = 16;
const MAX_HEADER_BYTES = 2 ** 20;

export interface Header {
  key: Writable;
  value: Writable;
  expand: Expand | undefined;
  hasBlocks: boolean;
  marker: Buffer;
  /** Where the data starts. */
  end: number;
}

/** The next `length` bytes, in memory of their own. */
export function readBytes(input: ChunkReader, length: number, maxLength: number): Buffer {
  checkLength(length >= 0 && length <= maxLength);
  const bytes = Buffer.allocUnsafe(length);
  input.read(bytes, 0, length);
  return bytes;
}

export function readInt(input: ChunkReader): number {
  return (input.readByte() << 24) | (input.readByte() << 16) | (input.readByte() << 8) | input.readByte();
}

function writableOf(path: string, role: string, className: string): Writable {
  const writable = WRITABLES.find(({ name }) => PACKAGE + name === className);
  if (writable !== undefined) return writable;
  const known = WRITABLES.map(({ name }) => name).join(', ');
  throw unreadable(
    path,
    `has ${role}s of the class ${className}, and only ${known} can be read. Convert it to Parquet`,
  );
}

function codecOf(path: string, className: string): Expand {
  const expand = CODECS.get(className.replace(CODEC_PACKAGE, ''));
  if (expand !== undefined) return expand;
  throw unreadable(
    path,
    `is compressed with ${className}. Have it written with one of ${[...CODECS.keys()].join(', ')}`,
  );
}

export function readHeader(file: OpenFile): Header {
  const { path } = file;
  if (!file.read(0, MAGIC.length).equals(MAGIC)) throw wrongFormat(file, 'a SequenceFile of version 6', '.seq');
  const input = new ChunkReader(file.chunks(MAGIC.length, Math.min(file.size, MAX_HEADER_BYTES)), MAGIC.length);
  const readText = (): string => readBytes(input, Number(readVLong(input)), MAX_HEADER_BYTES).toString();
  try {
    const [key, value] = ['key', 'value'].map((role) => writableOf(path, role, readText()));
    const [isCompressed, hasBlocks] = [input.readByte() !== 0, input.readByte() !== 0];
    const expand = isCompressed || hasBlocks ? codecOf(path, readText()) : undefined;
    for (let left = 2 * readInt(input); left > 0; left--) readText();
    return { key, value, expand, hasBlocks, marker: readBytes(input, MARKER_BYTES, MARKER_BYTES), end: input.position };
  } finally {
    input.close();
  }
}
