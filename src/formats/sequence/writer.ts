// Writes rows of `{ key, value }` as a SequenceFile: as plain records, or in compressed blocks.
import { randomBytes } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import { ByteWriter } from '../../codec/bytes.js';
import { KB, show } from '../../common/text.js';
import type { Emit, RowWriter } from '../format.js';
import { badColumn } from '../refusals.js';
import type { ColumnOutput } from '../schema/columns.js';
import { scalarConverter } from '../schema/scalars.js';
import { NULL, type Struct, showType } from '../schema/types.js';
import { CODEC_PACKAGE } from './codecs.js';
import { MAGIC, MARKER_BYTES, SYNC } from './header.js';
import { PACKAGE, WRITABLES, writeInt, writeLength, writeText } from './writables.js';

/** What lies between two syncs, before compression. */
const BLOCK_BYTES = 256 * KB;

interface Column {
  className: string;
  /** Appends the row's key or value, and gives its length. */
  write(out: ByteWriter, row: unknown): number;
}

function columnOf(schema: Struct, name: 'key' | 'value'): Column {
  const type = schema.fields.get(name) ?? NULL;
  const writable = WRITABLES.find(({ kind }) => kind === type.kind);
  if (writable?.write === undefined) {
    const remedy = 'Map it to a string, a number, a bigint, a boolean or bytes.';
    throw badColumn([name], `is of the type ${showType(type)}, which a SequenceFile cannot hold`, remedy);
  }
  const { kind, write } = writable;
  const convert = kind === 'null' ? (): null => null : scalarConverter({ kind });
  return {
    className: PACKAGE + writable.name,
    write(out, row) {
      const given = (row as Record<string, unknown>)[name];
      const value = convert(given);
      if (value === undefined)
        throw badColumn(
          [name],
          `has ${show(given)}, which ${writable.name} cannot hold`,
          'Map it to a value that fits.',
        );
      const start = out.length;
      write(out, value as never);
      return out.length - start;
    },
  };
}

function headerOf(key: Column, value: Column, hasBlocks: boolean, marker: Buffer): Uint8Array {
  const out = new ByteWriter();
  out.raw(MAGIC);
  writeText(out, key.className);
  writeText(out, value.className);
  out.raw(Buffer.alloc(2, Number(hasBlocks)));
  if (hasBlocks) writeText(out, `${CODEC_PACKAGE}DefaultCodec`);
  writeInt(out, 0);
  out.raw(marker);
  return out.written();
}

function writeSync(out: ByteWriter, marker: Buffer): void {
  writeInt(out, SYNC);
  out.raw(marker);
}

function recordWriter(emit: Emit, key: Column, value: Column, marker: Buffer): RowWriter {
  const out = new ByteWriter();
  return {
    add(row) {
      if (out.length >= BLOCK_BYTES) {
        emit(out.written());
        out.length = 0;
        writeSync(out, marker);
      }
      const at = out.skip(8);
      const keyLength = key.write(out, row);
      const valueLength = value.write(out, row);
      out.view.setInt32(at, keyLength + valueLength);
      out.view.setInt32(at + 4, keyLength);
    },
    finish: () => emit(out.written()),
  };
}

function blockWriter(emit: Emit, key: Column, value: Column, marker: Buffer): RowWriter {
  const buffers = Array.from({ length: 4 }, () => new ByteWriter());
  const [keyLengths, keys, valueLengths, values] = buffers;
  let count = 0;
  const finish = (): void => {
    if (count === 0) return;
    const out = new ByteWriter();
    writeSync(out, marker);
    writeLength(out, count);
    for (const buffer of buffers) {
      const compressed = deflateSync(buffer.written());
      writeLength(out, compressed.length);
      out.raw(compressed);
      buffer.length = 0;
    }
    emit(out.written());
    count = 0;
  };
  return {
    add(row) {
      writeLength(keyLengths, key.write(keys, row));
      writeLength(valueLengths, value.write(values, row));
      if (++count + keys.length + values.length >= BLOCK_BYTES) finish();
    },
    finish,
  };
}

export function loadSequenceWriter({ schema, compression }: ColumnOutput): (emit: Emit) => RowWriter {
  const [key, value] = [columnOf(schema, 'key'), columnOf(schema, 'value')];
  const hasBlocks = compression === 'deflate';
  return (emit) => {
    const marker = randomBytes(MARKER_BYTES);
    emit(headerOf(key, value, hasBlocks, marker));
    return (hasBlocks ? blockWriter : recordWriter)(emit, key, value, marker);
  };
}
