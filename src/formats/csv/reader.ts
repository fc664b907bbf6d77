import type { CsvFileOptions } from '../../api/files.js';
import { FiresteelError } from '../../common/errors.js';
import { show, showSize } from '../../common/text.js';
import type { OpenFile } from '../../io/open-file.js';
import { unreadable } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import { rowMaker } from '../rows.js';
import type { Struct, Type } from '../schema/types.js';
import { badRowHandler, type OnBadRow } from '../text/bad-rows.js';
import type { Encoding } from '../text/decoder.js';
import { maxTextLengthOf } from '../text/line-splitter.js';
import { TextFile } from '../text/text-file.js';
import { type Boundary, boundaryNear, lookAheadOf } from './boundary.js';
import { BadCell, converterOf, refusingThousands } from './cells.js';
import { guardRemover } from './formulas.js';
import { type Head, readHead } from './head.js';
import { LookAhead } from './look-ahead.js';
import { endOfLine, FAULT, INCOMPLETE } from './scanner.js';
import { TextWindow } from './window.js';

export type CsvFormat = CsvFileOptions &
  Encoding & {
    folderColumns?: string[];
    /** Those that only other files of the read have. */
    missingColumns?: string[];
  };

const MAX_BATCH_ROWS = 4096;

function makerOf(path: string, { names, scanner }: Head, options: CsvFormat): (cells: string[]) => unknown {
  const { schema = {}, escapeFormulas = true, folderColumns = [], missingColumns = [] } = options;
  const plain = escapeFormulas ? guardRemover(path) : String;
  if (names === undefined) return (cells) => cells.slice(0, scanner.count).map((cell) => plain(cell));
  const missing = Object.keys(schema).find(
    (name) => ![names, folderColumns, missingColumns].some((known) => known.includes(name)),
  );
  if (missing !== undefined && names.length > 0 && !options.allowMissingColumns) {
    throw unreadable(
      path,
      `has no column ${show(missing)}, which is in the \`schema\`. Its columns are ${names.join(', ')}. To go on without it, set \`allowMissingColumns\``,
    );
  }
  const hasUnclearMark = scanner.dialect.delimiter === ';' && options.decimalMark === undefined;
  const converters = names.map((name) => {
    const convert = Object.hasOwn(schema, name) ? converterOf(name, schema[name], options) : undefined;
    return convert && hasUnclearMark && schema[name] === 'number' ? refusingThousands(path, name, convert) : convert;
  });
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
  take(window: TextWindow, ahead: LookAhead, from: number, to: Boundary): unknown[] {
    const { scanner, names } = this.head;
    const { text, isLast } = window;
    const rows: unknown[] = [];
    while (window.at < text.length && rows.length < MAX_BATCH_ROWS) {
      let end = scanner.scan(text, window.at, isLast);
      const isLeftOpen = end === FAULT && !to.isProven && scanner.scan(text, window.at, false) === INCOMPLETE;
      if (isLeftOpen && !ahead.isFaulty()) throw cannotSplit(this.text);
      const isFaulty = end === FAULT || (end === INCOMPLETE && window.isFull && ahead.isFaulty());
      if (isFaulty) end = endOfLine(text, window.at, isLast);
      if (end === INCOMPLETE) break;
      const isRow = isFaulty || !scanner.isBlank() || this.keepsBlank(ahead);
      if (isRow === undefined) break;
      let fault: string | undefined;
      if (isFaulty) fault = this.quoteFault(text.slice(window.at, end));
      else if (isRow) {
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

  /**
   * A blank record with a cell for each column is how a row of nulls is written. Spreadsheets leave such records after
   * the last row, so those are passed over. It gives `undefined` until the window holds enough to tell.
   */
  private keepsBlank(ahead: LookAhead): boolean | undefined {
    const { scanner, width } = this.head;
    return width > 0 && scanner.count >= width && (this.options.keepBlankRows ?? ahead.hasContent());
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

function windowOn(text: TextFile, from: number, to: number, { onBytes, heapBytes }: ReadContext): TextWindow {
  return new TextWindow(text.file.path, text.pieces(from, to, onBytes), maxTextLengthOf(heapBytes) / 2);
}

export function readCsvSchema(
  file: OpenFile,
  _start: number,
  _end: number,
  options: CsvFormat,
  context: ReadContext,
): Struct[][] {
  const window = windowOn(new TextFile(file, options), 0, file.size, context);
  try {
    const { names = [] } = readHead(file.path, window, options);
    // A column with no name is the index that pandas writes.
    const fields = names.filter(Boolean).map((name): [string, Type] => [name, { kind: 'string' }]);
    return [[{ kind: 'struct', fields: new Map(fields) }]];
  } finally {
    window.close();
  }
}

export function* readCsv(
  file: OpenFile,
  start: number,
  end: number,
  options: CsvFormat,
  context: ReadContext,
): Generator<unknown[]> {
  const text = new TextFile(file, options);
  let window = windowOn(text, 0, file.size, context);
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
        window = windowOn(text, from, to.at, context);
      }
    }
    const rows = new Rows(text, head, options, context);
    const ahead = new LookAhead(text, window, head.scanner.dialect, from, to.at);
    while (!window.isLast || window.at < window.text.length) {
      const batch = rows.take(window, ahead, from, to);
      yield batch;
      if (batch.length < MAX_BATCH_ROWS && !window.isLast) window.extend();
    }
  } finally {
    window.close();
  }
}
