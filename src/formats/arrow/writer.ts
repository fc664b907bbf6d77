import { CompressionType, compressionRegistry, Message, RecordBatchFileWriter, type Schema } from 'apache-arrow';
import { bufferOf } from '../../codec/bytes.js';
import { lz4 } from '../../common/lz4.js';
import { MB } from '../../common/text.js';
import { type Compress, loadZstd } from '../compression.js';
import type { Emit, RowWriter, WriteContext } from '../format.js';
import { ColumnBuffer, type ColumnOutput } from '../schema/columns.js';
import { arrowSchemaOf, batchOf } from './batches.js';

/** What a record batch may take of the heap before it is written. */
const MAX_BATCH_BYTES = 32 * MB;

const CODECS: Record<string, [CompressionType, () => Promise<Compress>]> = {
  zstd: [CompressionType.ZSTD, loadZstd],
  lz4: [CompressionType.LZ4_FRAME, async () => (bytes) => lz4().compressFrameSync(bufferOf(bytes))],
};

/** Hands on its bytes as they come, where the library's own writer queues them. */
class FileWriter extends RecordBatchFileWriter {
  constructor(
    private readonly emit: Emit,
    compressionType: CompressionType | undefined,
  ) {
    super({ compressionType });
  }

  protected override _write(chunk: ArrayBufferView): this {
    const bytes = bufferOf(chunk);
    if (bytes.length > 0) this.emit(bytes);
    this._position += bytes.length;
    return this;
  }

  /** The library puts a buffer's compressed length before it, where the format, and so pyarrow, has its full length. */
  protected override _compressBodyBuffers(
    plain: ArrayBufferView[],
  ): ReturnType<RecordBatchFileWriter['_compressBodyBuffers']> {
    const compressed = super._compressBodyBuffers(plain);
    for (const [i, { byteLength }] of plain.entries()) {
      const prefix = bufferOf(compressed.buffers[2 * i]);
      if (prefix.length > 0 && prefix.readBigInt64LE() >= 0n) prefix.writeBigInt64LE(BigInt(byteLength));
    }
    return compressed;
  }

  /** The format has the schema at the start as well as in the footer, and the library leaves it out there. */
  protected override _writeSchema(schema: Schema): this {
    return super._writeSchema(schema)._writeMessage(Message.from(schema));
  }
}

export async function loadArrowWriter(
  output: ColumnOutput,
  { heapBytes }: WriteContext,
): Promise<(emit: Emit) => RowWriter> {
  const [type, load] = CODECS[output.compression] ?? [];
  if (load !== undefined) compressionRegistry.set(type, { ...compressionRegistry.get(type), encode: await load() });
  const schema = arrowSchemaOf(output.schema);
  const batchBytes = Math.min(MAX_BATCH_BYTES, heapBytes / 2);
  return (emit) => {
    const writer = new FileWriter(emit, type).reset(undefined, schema);
    const buffer = new ColumnBuffer(output.schema);
    return {
      add(row) {
        buffer.add(row);
        if (buffer.weightBytes >= batchBytes) writer.write(batchOf(schema, buffer.take()));
      },
      finish() {
        if (buffer.rows > 0) writer.write(batchOf(schema, buffer.take()));
        writer.finish();
      },
    };
  };
}
