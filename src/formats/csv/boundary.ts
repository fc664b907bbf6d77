// Finds a place near a byte offset where a record is sure to start, without reading the file up to there.
//
// A line either starts a record or is inside a quoted cell. Both readings are followed until one turns out faulty, or
// they reach the same place. In a file with no quotes neither happens, so after a limit the first is taken on trust.
// The split before checks that: if it ends inside quotes that are closed later, it fails the job.
import { KB, MB } from '../../common/text.js';
import type { TextFile } from '../text/text-file.js';
import { FAULT, INCOMPLETE, type Scanner } from './scanner.js';

const FIRST_BYTES = 16 * KB;

export interface Boundary {
  at: number;
  isProven: boolean;
}

/** The longest quoted cell that may lie across the end of a split. Each split reads this much more at both ends. */
export function lookAheadOf({ file }: TextFile): number {
  return file.isRemote ? 2 * MB : 16 * MB;
}

/** Where both readings of `text` have a record start, or `INCOMPLETE`. */
function meetingPoint(scanner: Scanner, text: string, isLast: boolean): number {
  let [outside, inside] = [0, scanner.scan(text, 0, isLast, true)];
  if (inside === FAULT) return 0;
  while (outside !== inside && outside !== INCOMPLETE && inside !== INCOMPLETE) {
    if (outside < inside) outside = scanner.next(text, outside, isLast);
    else inside = scanner.next(text, inside, isLast);
  }
  return Math.min(outside, inside);
}

/** The start of the first chunk that has a quote, or `limit`. */
function nearQuote({ file }: TextFile, start: number, limit: number, quote: string): number {
  let at = start;
  for (const chunk of file.chunks(start, limit)) {
    if (chunk.includes(quote)) break;
    at += chunk.length;
  }
  return at;
}

/** The dialect's characters must be ASCII, because the bytes are read as Latin-1. */
export function boundaryNear(position: number, text: TextFile, scanner: Scanner): Boundary {
  const { file } = text;
  const { quote } = scanner.dialect;
  const line = text.lineStart(position, file.size);
  if (quote === '' || line === 0) return { at: line, isProven: true };
  const limit = Math.min(file.size, line + lookAheadOf(text));
  const firstQuote = nearQuote(text, line, limit, quote);
  if (firstQuote === limit) return { at: line, isProven: limit === file.size };
  for (let length = FIRST_BYTES + firstQuote - line; ; length *= 4) {
    const end = Math.min(limit, line + length);
    const met = meetingPoint(scanner, file.read(line, end).toString('latin1'), end === file.size);
    if (met !== INCOMPLETE) return { at: line + met, isProven: true };
    if (end === limit) return { at: line, isProven: false };
  }
}
