import type { CsvFileOptions } from '../../api/files.js';
import { FiresteelError } from '../../common/errors.js';
import { show, showSize } from '../../common/text.js';
import type { OpenFile } from '../../io/open-file.js';
import { unreadable } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import { rowMaker } from '../rows.js';
import { badRowHandler, type OnBadRow } from '../text/bad-rows.js';
import type { Encoding } from '../text/decoder.js';
import { maxTextLengthOf } from '../text/line-splitter.js';
import { TextFile } from '../text/text-file.js';
import { type Boundary, boundaryNear, lookAheadOf, mayBeClosed } from './boundary.js';
import { BadCell, converterOf } from './cells.js';
import { unguarded } from './formulas.js';
import { type Head, readHead } from './head.js';
import { endOfLine, FAULT, INCOMPLETE } from './scanner.js';
import { TextWindow } from './window.js';

export type CsvFormat = CsvFileOptions & Encoding & { folderColumns?: string[] };

const MAX_BATCH_ROWS = 4096;

function makerOf(path: string, { names, scanner }: Head, options: CsvFormat): (cells: string[]) => unknown {
  const { schema = {}, escapeFormulas = true, folderColumns = [] } = options;
  const plain = escapeFormulas ? unguarded : String;
  if (names === undefined) return (cells) => cells.slice(0, scanner.count).map((cell) => plain(cell));
  const missing = Object.keys(schema).find((name) => !names.includes(name) && !folderColumns.includes(name));
  if (missing !== undefined && names.length > 0) {
    throw unreadable(
      path,
      `has no column ${show(missing)}, which is in the \`schema\`. Its columns are ${names.join(', ')}`,
    );
  }
  const converters = names.map((name) => (Object.hasOwn(schema, name) ? converterOf(name, schema[name]) : undefined));
  const values = converters.map((convert, i) => `${convert ? `part${i + 1}` : ''}(part0(input[${i}]))`);
  return rowMaker(names, values, [plain, ...converters]);
}

/** Turns the records in a window into rows. */
class Rows {
  private readonly make: (cells: string[]) => unknown;
  private readonly onBadRow: OnBadRow;

  constructor(
    private readonly text: TextFile,
    private readonly head: Head,
    private readonly options: CsvFormat,
    context: ReadContext,
  ) {
    this.make = makerOf(text.file.path, head, options);
    this.onBadRow = badRowHandler(text.file.path, options, context);
  }

  /** All that the window holds whole. It starts at the byte `from`, and in the end reaches `to`. */
  take(window: TextWindow, from: number, to: Boundary): unknown[] {
    const { scanner, names } = this.head;
    const { text, isLast } = window;
    const keepsBlanks = this.options.keepBlankRows === true;
    const rows: unknown[] = [];
    while (window.at < text.length && rows.length < MAX_BATCH_ROWS) {
      let end = scanner.scan(text, window.at, isLast);
      const isLeftOpen = end === FAULT && !to.isProven && scanner.scan(text, window.at, false) === INCOMPLETE;
      if (isLeftOpen && mayBeClosed(to.at, this.text, scanner)) throw cannotSplit(this.text);
      const isFaulty = end === FAULT;
      if (isFaulty) end = endOfLine(text, window.at, isLast);
      if (end === INCOMPLETE) break;
      let fault: string | undefined;
      if (isFaulty) fault = this.quoteFault(text.slice(window.at, end));
      else if (!scanner.isBlank(keepsBlanks)) {
        fault = names === undefined || scanner.count === names.length ? undefined : this.lengthFault(names.length);
        fault ??= this.add(rows);
      }
      if (fault !== undefined) {
        const record = text.slice(window.at, end).replace(/\r?\n$|\r$/, '');
        this.onBadRow(rows, record, fault, () => this.text.linesBefore(from) + window.linesBefore() + 1);
      }
      window.at = end;
    }
    return rows;
  }

  private add(rows: unknown[]): string | undefined {
    try {
      rows.push(this.make(this.head.scanner.cells));
      return undefined;
    } catch (error) {
      if (error instanceof BadCell) return error.message;
      throw error;
    }
  }

  private quoteFault(line: string): string {
    const { quote, escape: escaper } = this.head.scanner.dialect;
    const isSparks = escaper === quote && line.includes(`\\${quote}`);
    const remedy = isSparks
      ? "A backslash before a quote, as Spark writes, needs `escape: '\\\\'`"
      : "If quotes are ordinary characters in this file, set `quote: ''`";
    return `has a quote that is never closed, or has text after its closing quote. ${remedy}`;
  }

  /** Empty cells past the last column lose nothing. */
  private lengthFault(expected: number): string | undefined {
    const { cells, count } = this.head.scanner;
    if (count > expected && cells.slice(expected, count).every((cell) => cell === '')) return undefined;
    const remedy = 'Check its quotes, the `delimiter`, and for a title above the header, `skipLines`';
    return `has ${count} ${count === 1 ? 'cell' : 'cells'}, where the header has ${expected}. ${remedy}`;
  }
}

function cannotSplit(text: TextFile): FiresteelError {
  const fault = `has a quote that is not closed within ${showSize(lookAheadOf(text))}, where the file is divided between tasks`;
  return new FiresteelError('BAD_ROW', `${text.file.path} ${fault}. If its cells are that long, set \`split: false\`.`);
}

/** Whether a byte that looks like one of the dialect's characters always is one. */
function isSplittable(text: TextFile, { scanner: { dialect } }: Head): boolean {
  const isAscii = /^[\0-\x7f]*$/.test(dialect.delimiter + dialect.quote + dialect.escape);
  return text.isSplittable() && isAscii && /^(utf-8|windows-|iso-8859|koi8|macintosh)/.test(text.encoding);
}

export function* readCsv(
  file: OpenFile,
  start: number,
  end: number,
  options: CsvFormat,
  context: ReadContext,
): Generator<unknown[]> {
  const text = new TextFile(file, options);
  const windowOn = (from: number, to: number, onBytes?: (count: number) => void): TextWindow =>
    new TextWindow(file.path, text.pieces(from, to, onBytes), maxTextLengthOf(context.heapBytes) / 2);
  let window = windowOn(0, file.size, context.onBytes);
  try {
    const head = readHead(file.path, window, options);
    let [from, to]: [number, Boundary] = [0, { at: file.size, isProven: true }];
    if (start > 0 || end < file.size) {
      if (!isSplittable(text, head)) {
        if (start > 0) return;
      } else {
        const hasData = !window.isLast || window.at < window.text.length;
        const dataStart = hasData ? text.offsetOfLine(window.linesBefore()) : file.size;
        const boundaryAt = (position: number): Boundary =>
          position <= dataStart ? { at: dataStart, isProven: true } : boundaryNear(position, text, head.scanner);
        [from, to] = [boundaryAt(start).at, boundaryAt(end)];
        if (from > to.at) throw cannotSplit(text);
        window.close();
        window = windowOn(from, to.at, context.onBytes);
      }
    }
    const rows = new Rows(text, head, options, context);
    while (!window.isLast || window.at < window.text.length) {
      const batch = rows.take(window, from, to);
      yield batch;
      if (batch.length < MAX_BATCH_ROWS && !window.isLast) window.extend();
    }
  } finally {
    window.close();
  }
}
