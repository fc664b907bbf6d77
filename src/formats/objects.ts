// The object file, which keeps any row exactly. Numbers are little-endian.
//
//   file    "FSOBJECT", u32 version, blocks, index, u32 length of the index, u32 CRC-32 of it, "FSOBJECT"
//   block   rows one after another as `codec/value-writer.ts` encodes them, with names for their classes; it may be gzipped
//   index   JSON: { isGzip, blocks: [length, CRC-32][] }
//
// So the row codec's tags and shells are a part of version 1, and may only be added to.
import { crc32, gunzipSync, gzipSync } from 'node:zlib';
import { BadRow } from '../api/bad-row.js';
import type { ObjectFileOptions } from '../api/files.js';
import { SLACK } from '../codec/bytes.js';
import type { ClassNamer, ClassTable } from '../codec/classes.js';
import type { AnyFunction } from '../codec/objects.js';
import { Refusal } from '../codec/refusal.js';
import { ValueReader } from '../codec/value-reader.js';
import { ValueWriter } from '../codec/value-writer.js';
import { KB } from '../common/text.js';
import type { OpenFile } from '../io/open-file.js';
import { unreadable } from '../io/unreadable.js';
import type { Emit, ReadContext, RowWriter, WriteContext } from './format.js';
import { wrongFormat } from './signatures.js';

const MAGIC = Buffer.from('FSOBJECT');
const VERSION = 1;
const HEAD_BYTES = MAGIC.length + 4;
const TAIL_BYTES = 8 + MAGIC.length;
const BLOCK_BYTES = 256 * KB;
/** A remote file is read in runs of blocks, of about this size. */
const RUN_BYTES = 4096 * KB;

interface Index {
  isGzip: boolean;
  blocks: [length: number, checksum: number][];
}

function uint32s(...values: number[]): Buffer {
  const bytes = Buffer.alloc(4 * values.length);
  for (const [i, value] of values.entries()) bytes.writeUInt32LE(value, 4 * i);
  return bytes;
}

/** The ids of classes last only as long as the program. */
export function byName(classes: ClassTable): ClassNamer {
  const sources: Map<string, string> = new Map();
  const names: Map<number, string> = new Map();
  const nameFor = (id: number): string => {
    if (names.has(id)) return names.get(id) as string;
    const type = classes.find(id) as AnyFunction;
    if (type.name === '' || (sources.get(type.name) ?? String(type)) !== String(type)) {
      throw new Refusal(
        `an instance of a class named '${type.name}'`,
        'Each class in an object file needs a name of its own.',
      );
    }
    sources.set(type.name, String(type));
    return names.set(id, type.name).get(id) as string;
  };
  return {
    nameOf: (instance, prototype) => nameFor(classes.nameOf(instance, prototype)),
    nameOfClass: (type) =>
      classes.nameOfClass(type) === undefined ? undefined : nameFor(classes.nameOfClass(type) as number),
  };
}

export function loadObjectWriter(
  { compression }: { compression: string },
  { classes }: WriteContext,
): (emit: Emit) => RowWriter {
  return (emit) => {
    const values = new ValueWriter(byName(classes));
    const index: Index = { isGzip: compression === 'gzip', blocks: [] };
    const endBlock = (): void => {
      const bytes = index.isGzip ? gzipSync(values.out.written()) : values.out.written();
      index.blocks.push([bytes.length, crc32(bytes)]);
      emit(bytes);
      values.out.length = 0;
    };
    emit(Buffer.concat([MAGIC, uint32s(VERSION)]));
    return {
      add(row) {
        values.write(row);
        if (values.out.length >= BLOCK_BYTES) endBlock();
      },
      finish() {
        if (values.out.length > 0) endBlock();
        const json = Buffer.from(JSON.stringify(index));
        emit(Buffer.concat([json, uint32s(json.length, crc32(json)), MAGIC]));
      },
    };
  };
}

function indexOf(file: OpenFile): Index {
  const head = file.read(0, HEAD_BYTES);
  if (head.length < HEAD_BYTES || !head.subarray(0, MAGIC.length).equals(MAGIC)) {
    throw wrongFormat(file, "an object file of firesteel's, or is damaged", '.objects');
  }
  const version = head.readUInt32LE(MAGIC.length);
  if (version !== VERSION)
    throw unreadable(file.path, `is an object file of version ${version}. Upgrade firesteel to read it`);
  const tailAt = Math.max(0, file.size - TAIL_BYTES);
  const tail = file.read(tailAt, file.size);
  const json = tail.subarray(8).equals(MAGIC)
    ? file.read(Math.max(0, tailAt - tail.readUInt32LE(0)), tailAt)
    : undefined;
  if (json === undefined || crc32(json) !== tail.readUInt32LE(4))
    throw unreadable(file.path, 'is cut short or damaged. Copy it again');
  return JSON.parse(json.toString());
}

export function* readObjects(
  file: OpenFile,
  start: number,
  end: number,
  options: ObjectFileOptions,
  context: ReadContext,
): Generator<unknown[]> {
  const { isGzip, blocks } = indexOf(file);
  const classes: Map<unknown, object> = new Map([BadRow, ...(options.classes ?? [])].map((type) => [type.name, type]));
  const find = (name: unknown): object => {
    if (classes.has(name)) return classes.get(name) as object;
    throw unreadable(file.path, `has instances of the class ${name}. Read it with { classes: [${name}] }`);
  };
  const values = new ValueReader({ find });
  let run = { at: 0, bytes: Buffer.alloc(0) as Buffer };
  let at = HEAD_BYTES;
  for (const [length, checksum] of blocks) {
    if (at >= start && at < end) {
      if (at + length > run.at + run.bytes.length)
        run = { at, bytes: file.read(at, at + length + (file.isRemote ? RUN_BYTES : 0)) };
      const stored = run.bytes.subarray(at - run.at, at - run.at + length);
      if (crc32(stored) !== checksum) throw unreadable(file.path, 'is damaged: it fails its checksum. Copy it again');
      const bytes = isGzip ? gunzipSync(stored) : stored;
      const rows: unknown[] = [];
      values.input.reset(Buffer.concat([bytes], bytes.length + SLACK), bytes.length);
      while (values.input.position < values.input.end) rows.push(values.read());
      context.onBytes(length);
      yield rows;
    }
    at += length;
  }
}
