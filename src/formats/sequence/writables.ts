// Hadoop's Writable classes for single values, and the variable-length integers that they and the file use.
import type { ByteWriter } from '../../codec/bytes.js';
import { textOf } from '../schema/stored-values.js';
import type { Scalar } from '../schema/types.js';

interface ByteSource {
  readByte(): number;
}

export interface Writable {
  name: string;
  kind: Exclude<Scalar['kind'], 'timestamp' | 'time' | 'decimal'>;
  /** The length of every value, where that is fixed. */
  size?: number;
  /** Reads the value that fills the range. */
  read(bytes: Buffer, start: number, end: number): unknown;
  write?(out: ByteWriter, value: never): void;
}

/** A small number is its own byte. Otherwise the first byte gives the sign, and how many bytes follow. */
export function readVLong(input: ByteSource): number | bigint {
  const first = (input.readByte() << 24) >> 24;
  if (first >= -112) return first;
  const isNegative = first < -120;
  let value = 0n;
  for (let left = (isNegative ? -120 : -112) - first; left > 0; left--)
    value = (value << 8n) | BigInt(input.readByte());
  return isNegative ? ~value : value;
}

export function writeLength(out: ByteWriter, length: number): void {
  const size = length < 128 ? 1 : Math.ceil((32 - Math.clz32(length)) / 8);
  if (length >= 128) out.byte(256 - 112 - size);
  const at = out.skip(size);
  out.bytes.writeUIntBE(length, at, size);
}

export function writeInt(out: ByteWriter, value: number): void {
  const at = out.skip(4);
  out.view.setInt32(at, value);
}

export function writeText(out: ByteWriter, text: string): void {
  const length = Buffer.byteLength(text);
  writeLength(out, length);
  const at = out.skip(length);
  out.bytes.write(text, at);
}

export class Cursor implements ByteSource {
  constructor(
    private readonly bytes: Buffer,
    public at = 0,
  ) {}

  readByte(): number {
    return this.bytes.readUInt8(this.at++);
  }
}

export function checkLength(isRight: boolean): void {
  if (!isRight) throw new Error('it has a damaged length');
}

function readText(bytes: Buffer, start: number, end: number): string {
  const cursor = new Cursor(bytes, start);
  checkLength(Number(readVLong(cursor)) === end - cursor.at);
  return textOf(bytes, cursor.at, end);
}

function readVariable(bytes: Buffer, start: number, end: number): number | bigint {
  const cursor = new Cursor(bytes, start);
  const value = readVLong(cursor);
  checkLength(cursor.at === end);
  return value;
}

function fixed<T>(
  name: string,
  kind: Writable['kind'],
  size: number,
  read: (bytes: Buffer, at: number) => T,
  write: (bytes: Buffer, value: T, at: number) => unknown,
): Writable {
  return {
    name,
    kind,
    size,
    read,
    write(out, value: T) {
      const at = out.skip(size);
      write(out.bytes, value, at);
    },
  };
}

export const PACKAGE = 'org.apache.hadoop.io.';

export const WRITABLES: Writable[] = [
  { name: 'Text', kind: 'string', read: readText, write: writeText },
  {
    name: 'BytesWritable',
    kind: 'bytes',
    read(bytes, start, end) {
      checkLength(end - start >= 4 && bytes.readInt32BE(start) === end - start - 4);
      return new Uint8Array(bytes.subarray(start + 4, end));
    },
    write(out, value: Uint8Array) {
      writeInt(out, value.length);
      out.raw(value);
    },
  },
  fixed(
    'NullWritable',
    'null',
    0,
    () => null,
    () => {},
  ),
  fixed(
    'BooleanWritable',
    'boolean',
    1,
    (b, at) => b[at] !== 0,
    (b, value, at) => b.writeUInt8(Number(value), at),
  ),
  fixed(
    'ByteWritable',
    'int8',
    1,
    (b, at) => b.readInt8(at),
    (b, value, at) => b.writeInt8(value, at),
  ),
  fixed(
    'ShortWritable',
    'int16',
    2,
    (b, at) => b.readInt16BE(at),
    (b, value, at) => b.writeInt16BE(value, at),
  ),
  fixed(
    'IntWritable',
    'int32',
    4,
    (b, at) => b.readInt32BE(at),
    (b, value, at) => b.writeInt32BE(value, at),
  ),
  fixed(
    'LongWritable',
    'int64',
    8,
    (b, at) => b.readBigInt64BE(at),
    (b, value, at) => b.writeBigInt64BE(value, at),
  ),
  fixed(
    'FloatWritable',
    'float32',
    4,
    (b, at) => b.readFloatBE(at),
    (b, value, at) => b.writeFloatBE(value, at),
  ),
  fixed(
    'DoubleWritable',
    'number',
    8,
    (b, at) => b.readDoubleBE(at),
    (b, value, at) => b.writeDoubleBE(value, at),
  ),
  { name: 'VIntWritable', kind: 'int32', read: (bytes, start, end) => Number(readVariable(bytes, start, end)) },
  { name: 'VLongWritable', kind: 'int64', read: (bytes, start, end) => BigInt(readVariable(bytes, start, end)) },
];
