// The frames of the write-ahead log. Numbers are little-endian.
//
//   frame       u32 length of the rows, u32 CRC-32 of the rows, u32 CRC-32 of those eight bytes, rows
//   version 1   the same without the checksum of the header
import { crc32 } from 'node:zlib';

export const HEADER_BYTES = 12;
const VERSION_1_HEADER_BYTES = 8;
/** After a loss of power a file may end in zeros, from the start of a sector or from where the last write began. */
const SECTOR_BYTES = 512;

/** Where the rows of each frame are. */
export type Frames = [start: number, end: number][];

/** Fills in the header of a frame whose rows are in place. */
export function writeHeader(frame: Buffer): void {
  frame.writeUInt32LE(frame.length - HEADER_BYTES, 0);
  frame.writeUInt32LE(crc32(frame.subarray(HEADER_BYTES)), 4);
  frame.writeUInt32LE(crc32(frame.subarray(0, 8)), 8);
}

/** Whether the frame that starts at `at` was not all written by `end`: only zeros follow from some point before that. */
function isUnwritten(bytes: Buffer, at: number, end: number): boolean {
  const zerosFrom = Math.max(at, SECTOR_BYTES * Math.floor((end - 1) / SECTOR_BYTES));
  return bytes.subarray(zerosFrom).every((byte) => byte === 0);
}

/** The whole frames, up to one that a crash has cut short. It is undefined if the bytes are damaged. */
export function framesIn(bytes: Buffer): Frames | undefined {
  const frames: Frames = [];
  for (let at = 0; at + HEADER_BYTES <= bytes.length; ) {
    const start = at + HEADER_BYTES;
    const hasHeader = crc32(bytes.subarray(at, at + 8)) === bytes.readUInt32LE(at + 8);
    const end = hasHeader ? start + bytes.readUInt32LE(at) : start;
    if (end > bytes.length) break;
    if (!hasHeader || crc32(bytes.subarray(start, end)) !== bytes.readUInt32LE(at + 4))
      return isUnwritten(bytes, at, end) ? frames : undefined;
    frames.push([start, end]);
    at = end;
  }
  return frames;
}

/** The same for version 1. There a length that leads past the end is damaged if changing one bit of it finds the rows. */
export function versionOneFramesIn(bytes: Buffer): Frames | undefined {
  const frames: Frames = [];
  for (let at = 0; at + VERSION_1_HEADER_BYTES <= bytes.length; ) {
    const start = at + VERSION_1_HEADER_BYTES;
    const [length, checksum] = [bytes.readUInt32LE(at), bytes.readUInt32LE(at + 4)];
    const fits = (size: number): boolean =>
      size > 0 && start + size <= bytes.length && crc32(bytes.subarray(start, start + size)) === checksum;
    if (!fits(length)) {
      if (start + length <= bytes.length) return isUnwritten(bytes, at, start + length) ? frames : undefined;
      return Array.from({ length: 32 }, (_, bit) => (length ^ (1 << bit)) >>> 0).some(fits) ? undefined : frames;
    }
    at = start + length;
    frames.push([start, at]);
  }
  return frames;
}
