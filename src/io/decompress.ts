// Expands Zstandard and bzip2 on the task's own thread, a chunk at a time. Both check their checksums.
// gzip is not here: `stream-service.ts` has zlib inflate it beside the task.
import { createRequire } from 'node:module';
import type { ZSTDDecoder } from 'zstddec/stream';
import { bufferOf } from '../codec/bytes.js';
import { KB } from '../common/text.js';
import { ChunkReader } from './chunk-reader.js';

/** The inner class of seek-bzip, whose version is pinned. Its public function cannot pause between blocks. */
interface Bunzip {
  reader: { read(bits: number): number };
  streamCRC: number;
  _init_block(): boolean;
  _read_bunzip(): void;
}
type BunzipClass = new (input: ChunkReader, output: { writeByte(byte: number): void }) => Bunzip;

const OUTPUT_BYTES = 64 * KB;
/** seek-bzip's code for a kind of block that it does not read. */
const RANDOMIZED_BLOCK = -7;
const ZSTD_INPUT_BYTES = 16 * KB;

let zstd: ZSTDDecoder | undefined;

/** Has to settle before `expandZstd` is called. */
export async function loadZstdDecoder(): Promise<void> {
  const decoder = new (await import('zstddec/stream')).ZSTDDecoder();
  await decoder.init();
  zstd = decoder;
}

export function* expandZstd(chunks: Iterable<Uint8Array>): Generator<Buffer> {
  let isWanted = true;
  /** Steps that gave nothing since the last input. On damaged data the library takes such steps for ever. */
  let idleSteps = 0;
  function* inputs(): Generator<Uint8Array> {
    for (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at += ZSTD_INPUT_BYTES) {
        idleSteps = 0;
        yield chunk.subarray(at, at + ZSTD_INPUT_BYTES);
        if (!isWanted) return;
      }
    }
  }
  const outputs = (zstd as ZSTDDecoder).decodeStreaming(inputs());
  const step = (): Uint8Array | undefined => {
    const { value } = outputs.next();
    if (value?.length !== 0 || ++idleSteps <= ZSTD_INPUT_BYTES) return value;
    throw new Error('it is damaged, or was compressed with a dictionary or a window of over 128 MB');
  };
  try {
    for (let output = step(); output !== undefined; output = step()) if (output.length > 0) yield bufferOf(output);
  } finally {
    // The library frees its memory only when it reaches the end of its input, so the input is ended early.
    isWanted = false;
    try {
      while (step() !== undefined);
    } catch {
      outputs.return(undefined);
    }
  }
}

/** A file may be several streams, one after another, as pbzip2 and Hadoop write it. */
export function* expandBzip2(chunks: Iterable<Uint8Array>): Generator<Buffer> {
  const Decoder: BunzipClass = createRequire(import.meta.url)('seek-bzip');
  const input = new ChunkReader(chunks[Symbol.iterator]());
  const full: Buffer[] = [];
  let buffer = Buffer.allocUnsafe(OUTPUT_BYTES);
  let length = 0;
  const writeByte = (byte: number): void => {
    buffer[length++] = byte;
    if (length < OUTPUT_BYTES) return;
    full.push(buffer);
    buffer = Buffer.allocUnsafe(OUTPUT_BYTES);
    length = 0;
  };
  try {
    while (!input.isAtEnd()) {
      const stream = new Decoder(input, { writeByte });
      while (stream._init_block()) {
        stream._read_bunzip();
        yield* full.splice(0);
      }
      if (stream.reader.read(32) >>> 0 !== stream.streamCRC) throw new Error('it fails its checksum');
    }
    yield buffer.subarray(0, length);
  } catch (error) {
    if (Reflect.get(error as object, 'errorCode') !== RANDOMIZED_BLOCK) throw error;
    throw new Error(
      'it has a randomized block, which Hadoop writes for very repetitive data and the bzip2 command reads',
    );
  } finally {
    input.close();
  }
}
