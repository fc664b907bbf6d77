// Whole reads and writes over system calls that may do only a part.
import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import { codeOf, DamagedFile } from './errors.js';
import { MB } from './text.js';

export function writeFully(fd: number, bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length; ) done += writeSync(fd, bytes, done);
}

/** Returns how many bytes were read, which is less than `length` only at the end of the file. */
export function readFully(fd: number, into: Uint8Array, offset: number, length: number, position: number): number {
  let done = 0;
  while (done < length) {
    const count = readSync(fd, into, offset + done, length - done, position + done);
    if (count === 0) break;
    done += count;
  }
  return done;
}

/** Writes all of the file that `source` has open to `target`. */
export function copyFully(source: number, target: number): void {
  const buffer = Buffer.allocUnsafe(MB);
  for (let at = 0, count = MB; count === MB; at += count) {
    count = readFully(source, buffer, 0, MB, at);
    writeFully(target, buffer.subarray(0, count));
  }
}

export function withFile<T>(path: string, flags: string, use: (fd: number) => T): T {
  const fd = openSync(path, flags);
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

/**
 * Reads from a file that the engine wrote, or from a copy of `origin`. It holds no descriptor afterwards, so any
 * number can be read in turn.
 */
export function readStored(
  file: string,
  into: Uint8Array,
  position: number,
  length: number,
  origin: string = file,
): void {
  try {
    if (withFile(file, 'r', (fd) => readFully(fd, into, 0, length, position)) === length) return;
  } catch (error) {
    if (codeOf(error) === 'EIO') throw new DamagedFile(origin, 'cannot be read from its disk');
    throw codeOf(error) === 'ENOENT' ? new DamagedFile(origin, 'is missing') : error;
  }
  throw new DamagedFile(origin, 'has been cut short');
}

/** Where some stored bytes are: in memory if `bytes` is there, and otherwise in `file`. */
export interface Place {
  file?: string;
  bytes?: Uint8Array;
  /** The file on another executor that they are a copy of. */
  origin?: string;
}

export function readPlace({ file, bytes, origin }: Place, into: Uint8Array, position: number, length: number): void {
  if (bytes !== undefined) into.set(bytes.subarray(position, position + length));
  else readStored(file as string, into, position, length, origin);
}
