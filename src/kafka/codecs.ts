// Expands the records of a batch, as any of Kafka's producers compresses them.
import { expandChunks, loadDecoders } from '../io/decompress.js';
import type { Kafka } from './client.js';

export interface Codec {
  name: string;
  expand(bytes: Buffer): Buffer;
}

/** Java's producer frames snappy as the xerial library does: this mark, two version numbers, then blocks after their lengths. */
const XERIAL_MARK = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Producers that are built on librdkafka write one bare block. */
function snappyBlocksOf(bytes: Buffer): Buffer[] {
  const isHeaderAt = (at: number): boolean => XERIAL_MARK.equals(bytes.subarray(at, at + XERIAL_MARK.length));
  if (!isHeaderAt(0)) return [bytes];
  const blocks: Buffer[] = [];
  for (let at = 0; at < bytes.length; ) {
    const end = at + (isHeaderAt(at) ? XERIAL_HEADER_BYTES : 4 + bytes.readUInt32BE(at));
    if (!isHeaderAt(at)) blocks.push(bytes.subarray(at + 4, end));
    at = end;
  }
  return blocks;
}

/** `id` is the low three bits of a batch's attributes. The client's codecs need no native addon, so they run on any host. */
export async function loadCodec({ compressionsAlgorithms }: Kafka, id: number): Promise<Codec | undefined> {
  const [name, own] = Object.entries(compressionsAlgorithms).find(([, { bitmask }]) => bitmask === id) ?? [];
  if (name === undefined || own === undefined) return undefined;
  if (name === 'snappy')
    return { name, expand: (bytes) => Buffer.concat(snappyBlocksOf(bytes).map((block) => own.decompressSync(block))) };
  if (name !== 'zstd' || own.available) return { name, expand: own.decompressSync };
  // Node has Zstandard only from 22.15.
  await loadDecoders('zstd');
  return { name, expand: (bytes) => Buffer.concat([...expandChunks('zstd', [bytes])]) };
}
