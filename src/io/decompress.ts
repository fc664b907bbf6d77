// The reference decoders for Zstandard, bzip2, xz, LZ4 and Snappy, built as WebAssembly so that they run on any host.
// They work on the task's own thread. gzip is not here: `stream-service.ts` has zlib inflate it beside the task.
import { bufferOf } from '../codec/bytes.js';
import { compressionOf } from './compression.js';

const LOADERS = {
  zstd: () => import('compress-utils/zstd/decompress'),
  bzip2: () => import('compress-utils/bz2/decompress'),
  xz: () => import('compress-utils/xz/decompress'),
  lz4: () => import('compress-utils/lz4/decompress'),
  snappy: () => import('compress-utils/snappy/decompress'),
};

export type Codec = keyof typeof LOADERS;
type Decoder = Awaited<ReturnType<(typeof LOADERS)[Codec]>>;

/** Each step gives all that its input expands to. So that this fits in memory, the more a codec can expand, the less it gets. */
const STEP_BYTES: Record<Codec, number> = { zstd: 2048, bzip2: 128, xz: 4096, lz4: 65_536, snappy: 65_536 };

const loaded: Map<Codec, Decoder> = new Map();

/** Has to settle before any of these codecs is used. */
export async function loadDecoders(...codecs: Codec[]): Promise<void> {
  for (const codec of codecs.filter((own) => !loaded.has(own))) {
    const decoder = await LOADERS[codec]();
    await decoder.preload();
    loaded.set(codec, decoder);
  }
}

/** Loads those that the names of these files call for. */
export async function loadDecodersFor(ranges: { file: { path: string } }[]): Promise<void> {
  const compressions = new Set(ranges.map(({ file }) => compressionOf(file.path)));
  await loadDecoders(...[...compressions].filter((codec) => codec !== undefined && codec !== 'gzip'));
}

/** Expands any number of streams that follow one another, and checks their checksums. */
export function* expandChunks(codec: Codec, chunks: Iterable<Uint8Array>): Generator<Buffer> {
  const decoder = loaded.get(codec) as Decoder;
  // The other decoders go on to the next stream by themselves.
  const options = { singleStream: codec === 'bzip2' };
  let stream = decoder.createDecompressStreamSync(options);
  try {
    for (const chunk of chunks) {
      for (let at = 0; at < chunk.length; ) {
        if (stream.eof) {
          stream.destroy();
          stream = decoder.createDecompressStreamSync(options);
        }
        const input = chunk.subarray(at, at + STEP_BYTES[codec]);
        const output = stream.write(input);
        at += input.length - stream.unusedData.length;
        if (output.length > 0) yield bufferOf(output);
      }
    }
    yield bufferOf(stream.finish());
  } finally {
    stream.destroy();
  }
}

/** For bytes that expand to at most `maxLength`. */
export function expandBlock(codec: Codec, bytes: Uint8Array, maxLength: number): Buffer {
  return bufferOf((loaded.get(codec) as Decoder).decompressSync(bytes, { expectedSize: maxLength }));
}
