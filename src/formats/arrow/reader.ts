// Reads Arrow IPC. A file is divided by the record batches that its footer lists, and a stream is read by one task.
import { CompressionType, compressionRegistry, Message, RecordBatchReader } from 'apache-arrow';
import { Footer } from 'apache-arrow/ipc/metadata/file';
import { decompressZstd } from 'hyparquet-compressors';
import { bufferOf } from '../../codec/bytes.js';
import { lz4 } from '../../common/lz4.js';
import type { OpenFile } from '../../io/open-file.js';
import { parsing, unreadable } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import type { Struct } from '../schema/types.js';
import { type Selection, select, selectedSchema } from '../selection.js';
import { wrongFormat } from '../signatures.js';
import { typeOfArrow } from './types.js';
import { validate } from './validate.js';
import { rowGetter } from './values.js';

const MAGIC = 'ARROW1';
const END_OF_STREAM = Buffer.from('ffffffff00000000', 'hex');
const MAX_BATCH_ROWS = 1024;
const BATCH_BYTES = 1024 * 1024;

/** The registry belongs to the library, and the writer may have added to it. */
function register(type: CompressionType, decode: (bytes: Uint8Array) => Uint8Array): void {
  compressionRegistry.set(type, { ...compressionRegistry.get(type), decode: (bytes) => new Uint8Array(decode(bytes)) });
}
register(CompressionType.LZ4_FRAME, (bytes) => lz4().decompressFrameSync(bufferOf(bytes)));
register(CompressionType.ZSTD, (bytes) => decompressZstd(bytes));

/** A stream of the file's schema, its dictionaries, and the batches that start in the range. */
function* messagesOf(file: OpenFile, start: number, end: number): Generator<Uint8Array> {
  const footerEnd = file.size - MAGIC.length - 4;
  const footer = Footer.decode(file.read(footerEnd - file.read(footerEnd, file.size).readInt32LE(), footerEnd));
  const schema = Message.encode(Message.from(footer.schema));
  const padded = 8 * Math.ceil(schema.length / 8);
  yield Buffer.concat([new Uint8Array(Int32Array.of(-1, padded).buffer), schema], 8 + padded);
  const batches = [...footer.recordBatches()].filter(({ offset }) => offset >= start && offset < end);
  for (const { offset, metaDataLength, bodyLength } of batches.length === 0
    ? []
    : [...footer.dictionaryBatches(), ...batches]) {
    yield file.read(offset, offset + metaDataLength + bodyLength);
  }
}

function* copiesOf(chunks: Iterable<Buffer>): Generator<Uint8Array> {
  for (const chunk of chunks) yield new Uint8Array(chunk);
}

/** The messages that belong to a range, or `undefined` if it has none. */
function readerOf(file: OpenFile, start: number, end: number): RecordBatchReader | undefined {
  const [head, tail] = [file.read(0, 8), file.read(Math.max(0, file.size - 8), file.size)];
  const isFile = head.toString('latin1').startsWith(MAGIC);
  if (!isFile && head.length === 8 && head.readInt32LE() !== -1) throw wrongFormat(file, 'Arrow IPC', '.arrow');
  // The library reads a stream that is cut short with no complaint.
  if (isFile ? !tail.toString('latin1').endsWith(MAGIC) || file.size < 24 : !tail.equals(END_OF_STREAM))
    throw unreadable(file.path, 'is not whole Arrow IPC: it is cut short. Copy it again');
  if (isFile) return RecordBatchReader.from(messagesOf(file, start, end));
  return start > 0 ? undefined : RecordBatchReader.from(copiesOf(file.chunks()));
}

function* schemaOf(file: OpenFile, options: Selection): Generator<Struct[]> {
  const reader = (readerOf(file, 0, 0) as RecordBatchReader).open() as RecordBatchReader;
  const { fields } = reader.schema;
  void reader.cancel();
  const names = fields.map(({ name }) => name);
  yield [selectedSchema(file.path, names, options, (index) => typeOfArrow(fields[index].type))];
}

export function readArrowSchema(file: OpenFile, _start: number, _end: number, options: Selection): Iterable<Struct[]> {
  return parsing(file.path, 'Arrow', schemaOf(file, options));
}

function* batchesOf(
  file: OpenFile,
  start: number,
  end: number,
  options: Selection,
  context: ReadContext,
): Generator<unknown[]> {
  for (const batch of readerOf(file, start, end) ?? []) {
    if (batch.numRows === 0) continue;
    const columns = select(
      file.path,
      batch.schema.fields.map(({ name }) => name),
      options,
    );
    for (const [, index] of columns) if (index >= 0) validate(batch.data.children[index], batch.numRows);
    const get = rowGetter(batch, columns, options.timestamps);
    const { byteLength } = batch.data;
    const size = Math.min(MAX_BATCH_ROWS, Math.ceil((BATCH_BYTES * batch.numRows) / (byteLength + 1)));
    for (let first = 0; first < batch.numRows; first += size) {
      const rows: unknown[] = new Array(Math.min(size, batch.numRows - first));
      for (let i = 0; i < rows.length; i++) rows[i] = get(first + i);
      context.onBytes(Math.round((byteLength * rows.length) / batch.numRows));
      yield rows;
    }
  }
}

export function readArrow(
  file: OpenFile,
  start: number,
  end: number,
  options: Selection,
  context: ReadContext,
): Iterable<unknown[]> {
  return parsing(file.path, 'Arrow', batchesOf(file, start, end, options, context));
}
