import { FiresteelError } from '../../common/errors.js';
import { showSize } from '../../common/text.js';

/** The longest string that V8 makes is a little over 500 million characters. */
export function maxTextLengthOf(heapBytes: number): number {
  return Math.min(500e6, heapBytes / 2);
}

/** Turns pieces of text, cut anywhere, into whole lines. */
export class LineSplitter {
  /** The start of a line, and then its last few characters, which may be the start of a delimiter. */
  private partial = '';
  private tail = '';

  /** Without a delimiter, any of `\n`, `\r\n` and `\r` ends a line. */
  constructor(
    private readonly path: string,
    private readonly delimiter: string | undefined,
    private readonly maxLineLength: number,
  ) {}

  /** The lines that `piece` completes. */
  push(piece: string, isLast = false): string[] {
    const { delimiter } = this;
    let text = this.tail + piece;
    const endsInReturn = delimiter === undefined && !isLast && text.endsWith('\r');
    if (endsInReturn) text = text.slice(0, -1);
    const lines = text.split(delimiter ?? (text.includes('\r') ? /\r\n?|\n/ : '\n'));
    const rest = lines.pop() as string;
    if (lines.length > 0) {
      lines[0] = this.partial + lines[0];
      this.partial = '';
    }
    const kept = isLast || delimiter === undefined ? rest.length : Math.max(0, rest.length - delimiter.length + 1);
    this.partial += rest.slice(0, kept);
    this.tail = endsInReturn ? '\r' : rest.slice(kept);
    if (isLast && this.partial !== '') lines.push(this.partial);
    if (this.partial.length <= this.maxLineLength) return lines;
    throw new FiresteelError(
      'TOO_LARGE',
      `${this.path} has a line of over ${showSize(this.maxLineLength)}, which is more than a task can hold. ` +
        'If its records end in something else, read it with textFile and its `delimiter` option. Otherwise raise executorMemory.',
    );
  }
}
