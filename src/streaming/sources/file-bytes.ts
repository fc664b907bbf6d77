// What the driver reads of a watched file, which may be added to meanwhile.
import { hash } from 'node:crypto';
import { closeSync, openSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { writeFully } from '../../common/files.js';
import { KB } from '../../common/text.js';
import { encodingOf } from '../../formats/text/decoder.js';
import type { FileRange } from '../../io/splits.js';
import { isRemote } from '../../stores/paths.js';
import { type Entry, type InputFile, joined, type Store } from '../../stores/store.js';

export const END_BYTES: number = 4 * KB;
const ENDING_BYTES = 256;
const TAIL_BYTES = 64 * KB;
/** Enough for a reader to tell what kind of file it is. */
const HEAD_BYTES = 16;
const LINE_BREAKS: Record<string, Buffer> = { 'utf-16le': Buffer.from([10, 0]), 'utf-16be': Buffer.from([0, 10]) };

export const FIRST_BYTES = 256;
/** Fewer zeros than this may be the start of a character. */
export const MIN_ZEROS = 4;

/** A digest of the two ends of `size` bytes. */
export function printOf(size: number, first: Buffer, last: Buffer): string {
  return hash('sha1', size > END_BYTES ? Buffer.concat([first, last]) : first, 'base64').slice(0, 12);
}

/** From the first bytes after any leading zeros: a digest of the first line, and one of `FIRST_BYTES` if there are so many. */
export function headOf(first: Buffer): string {
  const text = first.toString('latin1', 0, FIRST_BYTES);
  const parts = [text.split(/[\r\n]/, 1)[0], ...(text.length === FIRST_BYTES ? [text] : [])];
  return parts.map((part) => hash('sha1', part, 'base64').slice(0, 6)).join('');
}

/** Whether one of two texts may be the start of the other, by their heads. */
export function headsAgree(a: string, b: string): boolean {
  return a.startsWith(b) || b.startsWith(a);
}

/** How many zeros a chunk starts with. */
export function zerosIn(chunk: Uint8Array): number {
  if (chunk[0] !== 0) return 0;
  return Buffer.alloc(chunk.length).equals(chunk) ? chunk.length : chunk.findIndex((byte) => byte !== 0);
}

export class FileBytes {
  private first: Buffer | undefined;

  constructor(
    private readonly store: Store,
    readonly entry: Entry,
  ) {}

  private chunks(start: number, end: number): AsyncIterable<Uint8Array> {
    const { entry } = this;
    return this.store.read(isRemote(entry.path) ? entry : { ...entry, size: end, ending: '' }, Math.max(0, start), end);
  }

  private between(start: number, end: number): Promise<Buffer> {
    return joined(this.chunks(start, Math.min(end, this.entry.size)));
  }

  private async firstBytes(): Promise<Buffer> {
    this.first ??= await this.between(0, END_BYTES);
    return this.first;
  }

  /** The `printOf` the first `size` bytes. */
  async print(size: number): Promise<string> {
    const first = await this.between(0, Math.min(size, END_BYTES));
    return printOf(size, first, size > END_BYTES ? await this.between(size - END_BYTES, size) : first);
  }

  async begins({ size, print }: { size: number; print: string }): Promise<boolean> {
    return this.entry.size >= size && (await this.print(size)) === print;
  }

  async head(knownZeros?: number): Promise<string> {
    const zeros = knownZeros ?? (await this.leadingZeros());
    return headOf(await (zeros === undefined ? this.firstBytes() : this.between(zeros, zeros + FIRST_BYTES)));
  }

  /** A program that goes on writing at its old offset, after its log has been emptied, leaves zeros up to there. */
  async leadingZeros(): Promise<number | undefined> {
    if (zerosIn(await this.firstBytes()) < MIN_ZEROS) return undefined;
    let zeros = 0;
    for await (const chunk of this.chunks(0, this.entry.size)) {
      const count = zerosIn(chunk);
      zeros += count;
      if (count < chunk.length) break;
    }
    return zeros;
  }

  /** The checksum of the bytes up to `end`, from that of those up to `start`. */
  async sum(start: number, end: number, before: number): Promise<number> {
    let sum = before;
    for await (const chunk of this.chunks(start, end)) sum = crc32(chunk, sum);
    return sum;
  }

  async encoding(given: string): Promise<string> {
    return encodingOf(await this.firstBytes(), given)[0];
  }

  /** Where the last whole line ends, or 0 if none ends near the end of the file. */
  async lastLineEnd(encoding: string): Promise<number> {
    const lineBreak = LINE_BREAKS[encoding] ?? Buffer.from('\n');
    const from = Math.max(0, this.entry.size - TAIL_BYTES);
    const tail = await (this.entry.size <= END_BYTES ? this.firstBytes() : this.between(from, this.entry.size));
    let at = tail.lastIndexOf(lineBreak);
    while (at >= 0 && (from + at) % lineBreak.length !== 0) at = at === 0 ? -1 : tail.lastIndexOf(lineBreak, at - 1);
    return at < 0 ? 0 : from + at + lineBreak.length;
  }

  /** The first `size` bytes, for tasks to read where they are. */
  async prefix(size: number): Promise<InputFile> {
    const { path, version, inode } = this.entry;
    if (isRemote(path)) return { path, size, version };
    return { path, size, version, inode, ending: (await this.between(size - ENDING_BYTES, size)).toString('latin1') };
  }

  /** Copies as much of the first `size` bytes as it takes to read the lines that start in a range. */
  async excerpt(start: number, end: number, size: number, copy: string): Promise<FileRange> {
    const left = Math.max(0, start - 1 - HEAD_BYTES);
    let until = end;
    for (let hasBreak = false; !hasBreak && until < size; until = Math.min(size, until + END_BYTES))
      hasBreak = /[\r\n]/.test((await this.between(until - 1, until + END_BYTES - 1)).toString('latin1'));
    const fd = openSync(copy, 'w');
    try {
      if (left > 0) writeFully(fd, await this.between(0, HEAD_BYTES));
      for await (const chunk of this.chunks(left > 0 ? start - 1 : 0, until)) writeFully(fd, chunk);
    } finally {
      closeSync(fd);
    }
    const file = { path: this.entry.path, size: until - left, version: '', ending: '', copy };
    return { file, start: start - left, end: end - left };
  }
}
