// Cuts CSV text into records and cells. It is the engine's own because a split has to find its first record in the
// middle of a file, and because it has to be several times as fast as the libraries that lose nothing.
//
// A quote is special only at the start of a cell. A record whose quotes are wrong is taken to be just its first line,
// so one stray quote never swallows the rows after it.

export interface Dialect {
  delimiter: string;
  /** Empty for none. */
  quote: string;
  escape: string;
  /** Whether spaces around a cell are dropped. */
  trim: boolean;
}

/** The text ends before the record is known to. */
export const INCOMPLETE = -1;
/** A quote is never closed, or has something other than a delimiter after it. */
export const FAULT = -2;

const LF = 10;
const CR = 13;
const SPACE = 32;

export class Scanner {
  /** The first `count` are the cells of the latest record. */
  readonly cells: string[] = [];
  count = 0;
  hasQuotes = false;
  /** Whether the text of the latest record ended within a quoted cell. */
  isInQuotes = false;
  private readonly separator: number;
  private readonly quoteCode: number;

  constructor(readonly dialect: Dialect) {
    this.separator = dialect.delimiter.charCodeAt(0);
    this.quoteCode = dialect.quote === '' ? -1 : dialect.quote.charCodeAt(0);
  }

  /** Reads the record at `start`, or with `isInQuotes` the rest of one, and gives where the next starts. */
  scan(text: string, start: number, isLast: boolean, isInQuotes = false): number {
    const { cells, separator, quoteCode } = this;
    const { delimiter, trim } = this.dialect;
    const { length } = text;
    const width = delimiter.length;
    let at = start;
    this.hasQuotes = this.isInQuotes = false;
    for (this.count = 0; ; at += width) {
      if (trim) at = this.pastSpaces(text, at);
      let code = at < length ? text.charCodeAt(at) : 0;
      if (code === quoteCode || (isInQuotes && this.count === 0)) {
        at = this.scanQuoted(text, isInQuotes && this.count === 0 ? at : at + 1);
        this.isInQuotes = at < 0;
        if (at < 0) return isLast ? FAULT : INCOMPLETE;
        if (trim) at = this.pastSpaces(text, at);
        if (at + width > length && !isLast) return INCOMPLETE;
        code = at < length ? text.charCodeAt(at) : LF;
        if (code !== LF && code !== CR && !text.startsWith(delimiter, at)) return FAULT;
      } else {
        const from = at;
        for (; at < length; at++) {
          code = text.charCodeAt(at);
          if (code === separator ? width === 1 || text.startsWith(delimiter, at) : code === LF || code === CR) break;
        }
        cells[this.count++] = trim ? text.slice(from, at).trimEnd() : text.slice(from, at);
      }
      if (at >= length) return isLast ? length : INCOMPLETE;
      if (code === LF) return at + 1;
      if (code === CR) return at + 1 === length && !isLast ? INCOMPLETE : at + (text.charCodeAt(at + 1) === LF ? 2 : 1);
    }
  }

  private pastSpaces(text: string, start: number): number {
    let at = start;
    while (text.charCodeAt(at) === SPACE && this.separator !== SPACE) at++;
    return at;
  }

  /** Adds the cell whose contents begin at `start`, and gives where it ends, or -1 if it does not. */
  private scanQuoted(text: string, start: number): number {
    const { quote, escape: escaper } = this.dialect;
    let isEscaped = false;
    let close = text.indexOf(quote, start);
    for (; close >= 0; close = text.indexOf(quote, close + 1)) {
      let before = 0;
      if (escaper !== quote) while (close - before > start && text[close - before - 1] === escaper) before++;
      if (before % 2 === 0 && (escaper !== quote || text[close + 1] !== quote)) break;
      isEscaped = true;
      if (escaper === quote) close++;
    }
    if (close < 0) return -1;
    const raw = text.slice(start, close);
    if (escaper === quote) this.cells[this.count++] = isEscaped ? raw.replaceAll(quote + quote, quote) : raw;
    else this.cells[this.count++] = unescaped(raw, escaper, quote);
    this.hasQuotes = true;
    return close + 1;
  }

  /** Where the record after the one at `start` begins, even if that one is faulty. */
  next(text: string, start: number, isLast: boolean): number {
    const end = this.scan(text, start, isLast);
    return end === FAULT ? endOfLine(text, start, isLast) : end;
  }

  /** Whether the latest record has nothing in it but delimiters. */
  isBlank(): boolean {
    if (this.hasQuotes) return false;
    if (this.count === 1) return this.cells[0].trim() === '';
    for (let i = 0; i < this.count; i++) if (this.cells[i] !== '') return false;
    return true;
  }
}

/** An escape before anything but a quote or itself is an ordinary character. */
function unescaped(raw: string, escaper: string, quote: string): string {
  if (!raw.includes(escaper)) return raw;
  const parts = raw.split(escaper + escaper);
  return parts.map((part) => part.replaceAll(escaper + quote, quote)).join(escaper);
}

const LINE_END = /\r\n?|\n/g;

export function endOfLine(text: string, start: number, isLast: boolean): number {
  LINE_END.lastIndex = start;
  if (!LINE_END.test(text)) return isLast ? text.length : INCOMPLETE;
  return LINE_END.lastIndex === text.length && text.endsWith('\r') && !isLast ? INCOMPLETE : LINE_END.lastIndex;
}
