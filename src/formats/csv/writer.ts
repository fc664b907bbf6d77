import type { CsvDialect } from '../../api/files.js';
import { isoTextOf } from '../../codec/precise-date.js';
import { show } from '../../common/text.js';
import type { Emit, RowWriter } from '../format.js';
import { asRecord, badColumn } from '../refusals.js';
import { LineWriter, type TextOutput } from '../text/writer.js';
import { guarded } from './formulas.js';

export interface CsvOutput extends TextOutput, CsvDialect {
  /** Empty when the rows are arrays. */
  columns: string[];
  header: boolean;
  bom: boolean;
}

/** Any of the usual delimiters is quoted, so that a reader which has to find the delimiter cannot be misled. */
const NEEDS_QUOTES = /[,;\t|\r\n]|^$|^\s|\s$/;

function cellWriterOf(
  { delimiter = ',', quote = '"', escape: escaper = quote, escapeFormulas = true }: CsvDialect,
  onEscaped: () => void,
): (value: unknown, column: string) => string {
  // With part of a long delimiter at its end, a cell would be cut in the wrong place.
  const hasDelimiter = (text: string): boolean => (text + delimiter).indexOf(delimiter) < text.length;
  const quoted = (text: string, column: string): string => {
    const isSpecial =
      hasDelimiter(text) || (quote === '' ? /[\r\n]/.test(text) : NEEDS_QUOTES.test(text) || text.includes(quote));
    if (!isSpecial) return text;
    if (quote === '')
      throw badColumn([column], `has ${show(text)}, which needs quotes`, 'Leave the `quote` option out.');
    const doubled = escaper === quote ? text : text.replaceAll(escaper, () => escaper + escaper);
    return quote + doubled.replaceAll(quote, () => escaper + quote) + quote;
  };
  return (value, column) => {
    if (typeof value === 'string' && value.isWellFormed()) {
      const text = escapeFormulas ? guarded(value) : value;
      if (text !== value) onEscaped();
      return quoted(text, column);
    }
    if (value === null || value === undefined) return '';
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER)
      return quoted(value.toExponential(), column);
    if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean')
      return quoted(Object.is(value, -0) ? '-0' : String(value), column);
    if (value instanceof Date && !Number.isNaN(value.getTime())) return quoted(isoTextOf(value), column);
    const remedy =
      typeof value === 'string'
        ? 'Mend it with toWellFormed().'
        : 'Map it to a string, as with JSON.stringify, or save as Parquet.';
    throw badColumn([column], `has ${show(value)}, which CSV cannot hold`, remedy);
  };
}

export function loadCsvWriter(output: CsvOutput): (emit: Emit) => RowWriter {
  const { columns, delimiter = ',', quote = '"' } = output;
  if (output.header && columns.at(-1) === '')
    throw badColumn(["''"], 'is last and has no name, so it would not be read back', 'Give it one.');
  let escapedCount = 0;
  const cellOf = cellWriterOf(output, () => escapedCount++);
  const known = new Set(columns);
  const join = (cells: string[]): string => {
    // A row of empty cells must not look like a blank one.
    return (cells.every((cell) => cell === '') ? quote + quote : '') + cells.join(delimiter);
  };
  const lineOf = (row: unknown): string => {
    if (Array.isArray(row)) {
      if (columns.length === 0 ? row.length > 0 : row.length === columns.length)
        return join(Array.from(row, (value, i) => cellOf(value, columns[i] ?? `${i}`)));
      throw badColumn(
        [],
        `is ${show(row)}, and there are ${columns.length} columns`,
        'Give each row a value for each of `columns`.',
      );
    }
    const record = asRecord(row);
    const extra = Object.keys(record).find((name) => !known.has(name));
    if (extra !== undefined)
      throw badColumn([extra], 'is not among the `columns`', 'Add it to them, or leave it out of the rows.');
    if (columns.length === 0)
      throw badColumn([], 'has no properties, apart from any in partitionBy', 'A file needs at least one column.');
    return join(columns.map((name) => cellOf(Object.hasOwn(record, name) ? record[name] : null, name)));
  };
  return (emit) => {
    escapedCount = 0;
    const header = output.header && columns.length > 0 ? `${lineOf(columns)}\n` : '';
    const lines = new LineWriter(emit, output, lineOf, (output.bom ? '\ufeff' : '') + header);
    return {
      add: (row) => lines.add(row),
      finish: () => lines.finish(),
      get escapedCount() {
        return escapedCount;
      },
    };
  };
}
