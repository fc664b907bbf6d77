// Hadoop's compression codecs, by the name of their class.
import { gunzipSync, inflateSync } from 'node:zlib';
import { bufferOf } from '../../codec/bytes.js';
import { expandLz4Block } from '../../common/lz4.js';
import { expandBlock, expandChunks } from '../../io/decompress.js';
import { checkLength } from './writables.js';

/** It throws a RangeError if there would be more than `maxBytes`. */
export type Expand = (bytes: Buffer, maxBytes: number) => Buffer;

export const CODEC_PACKAGE = 'org.apache.hadoop.io.compress.';

function checkRoom(length: number, maxBytes: number): void {
  if (length > maxBytes) throw new RangeError('it has a block that is larger than a task can hold');
}

function joined(chunks: Iterable<Buffer>, maxBytes: number): Buffer {
  const all: Buffer[] = [];
  let length = 0;
  for (const chunk of chunks) {
    length += chunk.length;
    checkRoom(length, maxBytes);
    all.push(chunk);
  }
  return Buffer.concat(all);
}

/** Hadoop frames Snappy and LZ4 itself: the full length of a run, then compressed pieces of it, each after its length. */
function framed(expandPiece: (piece: Buffer, maxLength: number) => Uint8Array): Expand {
  function* pieces(bytes: Buffer, maxBytes: number): Generator<Buffer> {
    for (let at = 0; at < bytes.length; ) {
      let left = bytes.readUInt32BE(at);
      checkRoom(left, maxBytes);
      for (at += 4; left > 0; ) {
        const end = at + 4 + bytes.readUInt32BE(at);
        checkLength(end <= bytes.length);
        const piece = expandPiece(bytes.subarray(at + 4, end), left);
        checkLength(piece.length > 0 && piece.length <= left);
        yield bufferOf(piece);
        left -= piece.length;
        at = end;
      }
    }
  }
  return (bytes, maxBytes) => joined(pieces(bytes, maxBytes), maxBytes);
}

const inflate: Expand = (bytes, maxOutputLength) => inflateSync(bytes, { maxOutputLength });

export const CODECS: Map<string, Expand> = new Map([
  ['DefaultCodec', inflate],
  ['DeflateCodec', inflate],
  ['GzipCodec', (bytes, maxOutputLength) => gunzipSync(bytes, { maxOutputLength })],
  ['BZip2Codec', (bytes, maxBytes) => joined(expandChunks('bzip2', [bytes]), maxBytes)],
  ['ZStandardCodec', (bytes, maxBytes) => joined(expandChunks('zstd', [bytes]), maxBytes)],
  ['SnappyCodec', framed((piece, maxLength) => expandBlock('snappy', piece, maxLength))],
  ['Lz4Codec', framed(expandLz4Block)],
]);
