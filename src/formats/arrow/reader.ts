// Reads Arrow IPC. A file is divided by the record batches that its footer lists, and a stream is read by one task.
import { CompressionType, compressionRegistry, RecordBatchReader } from 'apache-arrow';
import { bufferOf } from '../../codec/bytes.js';
import { lz4 } from '../../common/lz4.js';
import { expandChunks } from '../../io/decompress.js';
import type { OpenFile } from '../../io/open-file.js';
import { parsing } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import type { Struct } from '../schema/types.js';
import { type Selection, select, selectedSchema } from '../selection.js';
import { messagesOf } from './messages.js';
import { typeOfArrow } from './types.js';
import { namesOf, validate } from './validate.js';
import { rowGetter } from './values.js';

const MAX_BATCH_ROWS = 1024;
const BATCH_BYTES = 1024 * 1024;

/** The registry belongs to the library, and the writer may have added to it. */
function register(type: CompressionType, decode: (bytes: Uint8Array) => Uint8Array): void {
  compressionRegistry.set(type, { ...compressionRegistry.get(type), decode: (bytes) => new Uint8Array(decode(bytes)) });
}
register(CompressionType.LZ4_FRAME, (bytes) => lz4().decompressFrameSync(bufferOf(bytes)));
register(CompressionType.ZSTD, (bytes) => Buffer.concat([...expandChunks('zstd', [bytes])]));

function readerOf(file: OpenFile, start: number, end: number): RecordBatchReader | undefined {
  const messages = messagesOf(file, start, end);
  return messages && RecordBatchReader.from(messages);
}

function* schemaOf(file: OpenFile, options: Selection): Generator<Struct[]> {
  const reader = (readerOf(file, 0, 0) as RecordBatchReader).open() as RecordBatchReader;
  const { fields } = reader.schema;
  void reader.cancel();
  yield [selectedSchema(file.path, namesOf(fields), options, (index) => typeOfArrow(fields[index].type))];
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
