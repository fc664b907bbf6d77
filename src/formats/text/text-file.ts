// A file as text: its encoding, where its lines start, and the decoded pieces of any range.
import { LRUCache } from 'lru-cache';
import type { OpenFile } from '../../io/open-file.js';
import { unreadable } from '../../io/unreadable.js';
import { refuseKnownFormat, SIGNATURE_BYTES } from '../signatures.js';
import { Decoder, type Encoding, encodingOf } from './decoder.js';

const LF = 10;
const CR = 13;
const SEARCH_BYTES = 8192;
const EMPTY = Buffer.alloc(0);

/** How many lines come before some offset of each file, so that a thread counts through a file only once. */
const counted: LRUCache<string, { offset: number; lines: number }> = new LRUCache({ max: 64 });

/** Whether a reader that starts anywhere can find the next line. */
export function isSplittableEncoding(encoding: string): boolean {
  return !/^(utf-16|iso-2022)/.test(encoding);
}

export function countLineEnds(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  for (let at = text.indexOf('\r'); at >= 0; at = text.indexOf('\r', at + 1)) if (text[at + 1] !== '\n') count++;
  return count;
}

/** The encoding of a file that starts with `head`, and the length of its byte order mark. It refuses what is not text. */
export function textEncodingOf(path: string, head: Buffer, how: Encoding & { delimiter?: string }): [string, number] {
  const [encoding, markLength] = encodingOf(head, how.encoding);
  const hasAlternateZeros = /^(([2-7]\w00){6}|(00[2-7]\w){6})/.test(head.toString('hex', 0, 12));
  if (markLength === 0 && encoding === 'utf-8' && hasAlternateZeros && !how.delimiter?.includes('\0')) {
    const likely = head[0] === 0 ? 'utf-16be' : 'utf-16le';
    throw unreadable(path, `looks like UTF-16 with no byte order mark. Set \`encoding: '${likely}'\``);
  }
  refuseKnownFormat(path, head, 'text');
  return [encoding, markLength];
}

/** The first bytes of the chunks, and all the chunks again. */
function peeked(chunks: Generator<Buffer>): [Buffer, Generator<Buffer>] {
  let head = EMPTY;
  for (let next = chunks.next(); !next.done; next = chunks.next()) {
    head = Buffer.concat([head, next.value]);
    if (head.length >= SIGNATURE_BYTES) break;
  }
  function* all(): Generator<Buffer> {
    try {
      yield head;
      yield* chunks;
    } finally {
      chunks.return(undefined);
    }
  }
  return [head, all()];
}

export class TextFile {
  readonly encoding: string;
  /** Where the text starts, after any byte order mark. */
  readonly start: number;
  /** Its first bytes, after expanding. */
  readonly head: Buffer;
  /** The chunks of a compressed file, which were opened to find its head. */
  private opened: Generator<Buffer> | undefined;

  constructor(
    readonly file: OpenFile,
    private readonly how: Encoding & { delimiter?: string },
  ) {
    if (file.compression === undefined) this.head = file.read(0, SIGNATURE_BYTES);
    else [this.head, this.opened] = peeked(file.chunks());
    [this.encoding, this.start] = textEncodingOf(file.path, this.head, how);
  }

  /** Whether every occurrence of the delimiter's bytes ends a record, so that a reader can start anywhere. */
  isSplittable(delimiter?: string): boolean {
    if (this.file.compression !== undefined) return false;
    if (delimiter === undefined) return isSplittableEncoding(this.encoding);
    // In `aaa`, which `aa` is the delimiter depends on where the reading began.
    const overlapsItself = [...delimiter].some((_, i) => i > 0 && delimiter.startsWith(delimiter.slice(i)));
    return this.encoding === 'utf-8' && !overlapsItself && !delimiter.includes('\ufffd');
  }

  /** The first position at or after `position` where a line starts, or `limit` if there is none before that. */
  lineStart(position: number, limit: number, delimiter?: string): number {
    if (position === 0 || position >= limit) return Math.min(position, limit);
    const needle = Buffer.from(delimiter ?? '\r\n');
    let from = Math.max(0, position - (delimiter === undefined ? 1 : needle.length));
    for (let size = SEARCH_BYTES; from < limit; from += size, size = Math.min(2 * size, 256 * SEARCH_BYTES)) {
      const bytes = this.file.read(from, from + size + needle.length);
      const found =
        delimiter === undefined ? bytes.findIndex((byte) => byte === LF || byte === CR) : bytes.indexOf(needle);
      if (found < 0 || found >= size) continue;
      const isLoneByte = delimiter === undefined && !(bytes[found] === CR && bytes[found + 1] === LF);
      return Math.min(limit, from + found + (isLoneByte ? 1 : needle.length));
    }
    return limit;
  }

  /** The bytes of the lines that start in a range. Each end moves by the same rule, so neighbouring ranges meet exactly. */
  linesIn(start: number, end: number, delimiter?: string): [from: number, to: number] | undefined {
    if (!this.isSplittable(delimiter)) return start === 0 ? [0, this.file.size] : undefined;
    const from = this.lineStart(start, end, delimiter);
    return from < end ? [from, this.lineStart(end, this.file.size, delimiter)] : undefined;
  }

  *pieces(from: number, to: number, onBytes?: (count: number) => void): Generator<string, void> {
    const decoder = new Decoder(this.file.path, { ...this.how, encoding: this.encoding });
    const chunks = this.opened ?? this.file.chunks(from, to);
    this.opened = undefined;
    let markLeft = Math.max(0, this.start - from);
    for (const chunk of chunks) {
      onBytes?.(chunk.length);
      yield decoder.decode(chunk.subarray(markLeft), false);
      markLeft = Math.max(0, markLeft - chunk.length);
    }
    const rest = decoder.decode(EMPTY, true);
    if (rest !== '') yield rest;
  }

  /** Where the line after the first `count` starts. */
  offsetOfLine(count: number): number {
    for (let length = SEARCH_BYTES; ; length *= 4) {
      const head = this.file.read(0, length).toString('latin1');
      const ends = [...head.matchAll(/\r\n?|\n/g)].map((match) => match.index + match[0].length);
      const offset = count === 0 ? this.start : (ends[count - 1] ?? head.length);
      if (offset < head.length || head.length === this.file.size) return offset;
    }
  }

  /** How many lines there are before one that starts at `offset`. It reads them, so it is only for bad rows. */
  linesBefore(offset: number): number {
    if (offset === 0) return 0;
    const key = `${this.file.path} ${this.file.file.version}`;
    const known = counted.get(key) ?? { offset: 0, lines: 0 };
    let count = 0;
    let wasReturn = false;
    for (const chunk of this.file.chunks(Math.min(offset, known.offset), Math.max(offset, known.offset))) {
      count += countLineEnds(chunk.toString('latin1')) - Number(wasReturn && chunk[0] === LF);
      wasReturn = chunk.at(-1) === CR;
    }
    const lines = known.lines + (offset > known.offset ? count : -count);
    counted.set(key, { offset, lines });
    return lines;
  }
}
