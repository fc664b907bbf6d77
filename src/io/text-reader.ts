// Reads the lines of a byte range of a file. Each end of the range is moved to the start of a line by the same
// rule, so neighbouring ranges meet exactly.
import { encodingOf, LineSplitter, type TextFormat } from './line-splitter.js';
import { CHUNK_BYTES, OpenFile } from './open-file.js';
import { type FileRange, isGzip } from './splits.js';

export interface ReadLimits {
  maxLineLength: number;
  chunkBytes?: number;
  /** Hears how many bytes each batch of lines came from. */
  onBytes(count: number): void;
}

const LF = 10;
const CR = 13;
const EMPTY = Buffer.alloc(0);

/** Whether every occurrence of the delimiter's bytes ends a record, so that a reader can start anywhere. */
function isSplittable(encoding: string, delimiter: string | undefined): boolean {
  if (delimiter === undefined) return !/^(utf-16|iso-2022)/.test(encoding);
  // In `aaa`, which `aa` is the delimiter depends on where the reading began.
  const overlapsItself = [...delimiter].some((_, i) => i > 0 && delimiter.startsWith(delimiter.slice(i)));
  return encoding === 'utf-8' && !overlapsItself && !delimiter.includes('\ufffd');
}

/** The first position at or after `position` where a line starts, or `limit` if there is none before that. */
function lineStart(file: OpenFile, position: number, limit: number, delimiter: string | undefined): number {
  if (position === 0 || position >= limit) return Math.min(position, limit);
  const needle = Buffer.from(delimiter ?? '\r\n');
  const buffer = Buffer.allocUnsafe(8192 + needle.length);
  for (let from = Math.max(0, position - (delimiter === undefined ? 1 : needle.length)); from < limit; from += 8192) {
    const bytes = file.read(buffer, from);
    const found =
      delimiter === undefined ? bytes.findIndex((byte) => byte === LF || byte === CR) : bytes.indexOf(needle);
    if (found < 0 || found >= 8192) continue;
    const isLoneByte = delimiter === undefined && !(bytes[found] === CR && bytes[found + 1] === LF);
    return Math.min(limit, from + found + (isLoneByte ? 1 : needle.length));
  }
  return limit;
}

function* plainLines({ file, start, end }: FileRange, format: TextFormat, limits: ReadLimits): Generator<string[]> {
  const input = new OpenFile(file);
  try {
    const buffer = Buffer.allocUnsafe(Math.max(3, Math.min(file.size, limits.chunkBytes ?? CHUNK_BYTES)));
    const [encoding, markLength] = encodingOf(input.read(buffer, 0, 3), format);
    const splittable = isSplittable(encoding, format.delimiter);
    if (!splittable && start > 0) return;
    const from = lineStart(input, start, end, format.delimiter);
    if (from >= end) return;
    const to = splittable ? lineStart(input, end, file.size, format.delimiter) : file.size;
    const splitter = new LineSplitter(file.path, encoding, format, limits.maxLineLength);
    for (let position = Math.max(from, markLength); position < to; ) {
      const chunk = input.read(buffer, position, Math.min(limits.chunkBytes ?? buffer.length, to - position));
      position = chunk.length === 0 ? to : position + chunk.length;
      limits.onBytes(chunk.length);
      yield splitter.push(chunk, position >= to);
    }
  } finally {
    input.close();
  }
}

async function* gzipLines({ file }: FileRange, format: TextFormat, limits: ReadLimits): AsyncGenerator<string[]> {
  const input = new OpenFile(file);
  let splitter: LineSplitter | undefined;
  let head: Buffer = EMPTY;
  const push = (chunk: Buffer, isLast: boolean): string[] => {
    if (splitter !== undefined) return splitter.push(chunk, isLast);
    head = Buffer.concat([head, chunk]);
    if (head.length < 3 && !isLast) return [];
    const [encoding, markLength] = encodingOf(head, format);
    splitter = new LineSplitter(file.path, encoding, format, limits.maxLineLength);
    return splitter.push(head.subarray(markLength), isLast);
  };
  try {
    for await (const chunk of input.inflated()) {
      limits.onBytes(chunk.length);
      yield push(chunk, false);
    }
    yield push(EMPTY, true);
  } finally {
    input.close();
  }
}

/** The lines of the ranges, a batch at a time. It is asynchronous only if it has to inflate. */
export function readLines(
  ranges: FileRange[],
  format: TextFormat,
  limits: ReadLimits,
): Generator<string[]> | AsyncGenerator<string[]> {
  function* plain(): Generator<string[]> {
    for (const range of ranges) yield* plainLines(range, format, limits);
  }
  async function* mixed(): AsyncGenerator<string[]> {
    for (const range of ranges) yield* (isGzip(range.file.path) ? gzipLines : plainLines)(range, format, limits);
  }
  return ranges.some(({ file }) => isGzip(file.path)) ? mixed() : plain();
}
