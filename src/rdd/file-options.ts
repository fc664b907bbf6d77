// Checks the options of readers and writers, and gives them as their formats take them.
import type {
  BadRowOptions,
  CellFormat,
  ColumnFileOptions,
  CsvDialect,
  CsvFileOptions,
  EncodingOptions,
} from '../api/files.js';
import type { CsvSchema, Schema } from '../api/schema.js';
import type { Call } from '../closure/capture.js';
import { isPlainObject } from '../codec/objects.js';
import { CELL_TYPES } from '../formats/csv/cells.js';
import { isDatePattern, PATTERN_LETTERS } from '../formats/csv/dates.js';
import { parseType, type Struct, TYPE_NAMES } from '../formats/schema/types.js';
import type { Encoding } from '../formats/text/decoder.js';
import {
  badArgument,
  checkChoice,
  checkCount,
  checkEncoding,
  checkNames,
  checkSwitches,
  checkSynchronous,
} from './arguments.js';

export const ENCODING = ['encoding', 'onBadBytes'] as const;
export const BAD_ROWS = ['onBadRow', 'badRows'] as const;
export const DIALECT = ['delimiter', 'quote', 'escape', 'escapeFormulas'] as const;
export const CELL_FORMAT = ['nullValues', 'decimalMark', 'dateFormat', 'timestampFormat'] as const;

/** These would take text that is wrong: `Boolean('false')` is true, and `Number('')` is 0. */
const STRICTER: Map<unknown, CsvSchema[string]> = new Map<unknown, CsvSchema[string]>([
  [String, 'string'],
  [Number, 'number'],
  [Boolean, 'boolean'],
  [BigInt, 'int64'],
  [Date, 'timestamp'],
]);

export function encodingOf(call: Call, { encoding = 'utf-8', onBadBytes = 'fail' }: EncodingOptions): Encoding {
  return {
    encoding: checkEncoding(call, encoding),
    onBadBytes: checkChoice(call, 'onBadBytes', onBadBytes, ['fail', 'replace']),
  };
}

export function checkDelimiter(call: Call, delimiter: string | undefined): string | undefined {
  if (delimiter === undefined || (typeof delimiter === 'string' && delimiter !== '' && delimiter.isWellFormed()))
    return delimiter;
  throw badArgument(call, 'some text for `delimiter`', delimiter);
}

export function badRowsOf(call: Call, { onBadRow = 'fail', badRows }: BadRowOptions): BadRowOptions {
  if (badRows !== undefined && typeof badRows?.add !== 'function')
    throw badArgument(call, 'an accumulator for `badRows`', badRows);
  return { onBadRow: checkChoice(call, 'onBadRow', onBadRow, ['fail', 'skip', 'keep']), badRows };
}

export function dialectOf(call: Call, options: CsvDialect): CsvDialect {
  const { delimiter, quote = '"', escape: escaper = quote, escapeFormulas } = options;
  checkSwitches(call, options, 'escapeFormulas');
  checkDelimiter(call, delimiter);
  if (typeof quote !== 'string' || !/^[^\r\n]?$/.test(quote))
    throw badArgument(call, "one character or '' for `quote`", quote);
  if (typeof escaper !== 'string' || escaper.length !== quote.length)
    throw badArgument(call, 'one character for `escape`', escaper);
  if ([quote || '\n', '\n', '\r'].some((special) => (delimiter ?? ',').includes(special))) {
    throw badArgument(call, 'a `delimiter` with no quote or line break in it', delimiter);
  }
  return { delimiter, quote, escape: escaper, escapeFormulas };
}

function csvSchemaOf(call: Call, schema: CsvSchema): CsvSchema {
  if (!isPlainObject(schema)) throw badArgument(call, 'an object for `schema`, with a type for each column', schema);
  const names = ['string', ...Object.keys(CELL_TYPES)];
  const entries = Object.entries(schema).map(([column, given]) => {
    const type = STRICTER.get(given) ?? given;
    if (typeof type === 'function') return [column, checkSynchronous(call, type)];
    if (names.includes(type)) return [column, type];
    throw badArgument(call, `a function, or one of ${names.join(', ')}, as the type of ${column}`, type);
  });
  return Object.fromEntries(entries);
}

function cellFormatOf(call: Call, options: CellFormat): CellFormat {
  const { nullValues = [], decimalMark, dateFormat, timestampFormat } = options;
  if (!Array.isArray(nullValues) || nullValues.some((word) => typeof word !== 'string'))
    throw badArgument(call, 'an array of strings for `nullValues`', nullValues);
  if (decimalMark !== undefined) checkChoice(call, 'decimalMark', decimalMark, ['.', ',']);
  for (const [name, pattern] of Object.entries({ dateFormat, timestampFormat })) {
    if (pattern !== undefined && !isDatePattern(pattern))
      throw badArgument(call, `a \`${name}\` such as 'dd.MM.yyyy', made of ${PATTERN_LETTERS}`, pattern);
  }
  return { nullValues, decimalMark, dateFormat, timestampFormat };
}

export function csvReadingOf(call: Call, options: CsvFileOptions): CsvFileOptions & Encoding {
  const { header = true, skipLines = 0, schema, trim, keepBlankRows, allowMissingColumns } = options;
  checkSwitches(call, options, 'trim', 'keepBlankRows', 'split', 'allowMissingColumns');
  if (header === false && schema !== undefined)
    throw badArgument(call, 'names in `header` to go with a `schema`', header);
  return {
    ...encodingOf(call, options),
    ...badRowsOf(call, options),
    ...dialectOf(call, options),
    ...cellFormatOf(call, options),
    ...(schema !== undefined && { schema: csvSchemaOf(call, schema) }),
    header: typeof header === 'boolean' ? header : checkNames(call, 'header', header),
    skipLines: checkCount(call, skipLines),
    trim,
    keepBlankRows,
    allowMissingColumns,
  };
}

export function selectionOf(call: Call, options: ColumnFileOptions): ColumnFileOptions {
  const { columns, allowMissingColumns, timestamps = 'Date' } = options;
  checkSwitches(call, options, 'allowMissingColumns');
  checkChoice(call, 'timestamps', timestamps, ['Date', 'bigint']);
  return {
    columns: columns === undefined ? undefined : checkNames(call, 'columns', columns),
    allowMissingColumns,
    timestamps,
  };
}

export function schemaOf(call: Call, schema: Schema): Struct {
  const refuse = (part: unknown): never => {
    throw badArgument(
      call,
      `a \`schema\` such as { id: 'int64', tags: ['string'] }, whose types are ${TYPE_NAMES}`,
      part,
    );
  };
  return isPlainObject(schema) ? (parseType(schema, refuse) as Struct) : refuse(schema);
}
