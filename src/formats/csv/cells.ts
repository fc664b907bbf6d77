// Converts cells by a schema. Nothing is guessed: text that could mean two things is refused.
import type { CellFormat } from '../../api/files.js';
import type { CsvSchema, CsvValues } from '../../api/schema.js';
import { messageOf } from '../../common/errors.js';
import { show } from '../../common/text.js';
import { unreadable } from '../../io/unreadable.js';
import { dateParser, isoDateOf } from './dates.js';

/** A cell that does not fit its column. The message completes "line 7 …". */
export class BadCell extends Error {}

const NUMBER = /^[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|Infinity)$|^NaN$/;
/** pandas writes whole numbers with a point when their column has gaps. */
const INTEGER = /^([+-]?\d+)(?:\.0+)?$/;
/** In much of the world, this is three thousand. */
const THOUSANDS_OR_FRACTION = /^[+-]?[1-9]\d{0,2}\.000$/;

type Parse = (text: string) => unknown;

/** Rewrites a number that has this decimal mark, and perhaps groups of digits, as JavaScript spells it. */
function withMark(mark: '.' | ',', parse: Parse): Parse {
  const [point, separator] = mark === '.' ? ['\\.', "[,\\s'’]"] : [',', "[.\\s'’]"];
  const grouped = `[1-9]\\d{0,2}(?:${separator}\\d{2,3})*?${separator}\\d{3}`;
  const spelling = new RegExp(`^([+-]?)(${grouped}|\\d*)(?:${point}(\\d*))?([eE][+-]?\\d+)?$`);
  return (text) => {
    const [, sign, whole, fraction, exponent = ''] = spelling.exec(text) ?? [];
    if (whole === undefined) return /\d/.test(text) ? undefined : parse(text);
    return parse(`${sign}${whole.replace(/\D/g, '')}${fraction === undefined ? '' : `.${fraction}`}${exponent}`);
  };
}

function numeric(parse: Parse, isWhole: boolean): (format: CellFormat) => Parse {
  return ({ decimalMark }) => {
    if (decimalMark !== undefined) return withMark(decimalMark, parse);
    return isWhole ? (text) => (THOUSANDS_OR_FRACTION.test(text) ? undefined : parse(text)) : parse;
  };
}

/** The first of the patterns that fits, or else `parseIso`. */
function dated(patterns: (string | undefined)[], parseIso: Parse): Parse {
  return patterns
    .flatMap((pattern) => (pattern === undefined ? [] : dateParser(pattern)))
    .reduceRight((rest: Parse, parse) => (text) => parse(text) ?? rest(text), parseIso);
}

/** Midnight in UTC counts, which is how a Date is written. */
function isoDayOf(text: string): Date | undefined {
  return /:/.test(text) && !/T00:00:00(\.0+)?Z$/.test(text) ? undefined : isoDateOf(text);
}

function int32Of(text: string): number | undefined {
  return INTEGER.test(text) && (+text | 0) === +text ? +text | 0 : undefined;
}

function numberOf(text: string): number | undefined {
  if (!NUMBER.test(text)) return /^[+-]?inf$/.test(text) ? Number(text.replace('inf', 'Infinity')) : undefined;
  const value = Number(text);
  // A long identifier would come out as another one.
  return Math.abs(value) > Number.MAX_SAFE_INTEGER &&
    /^[+-]?\d+$/.test(text) &&
    !(Number.isFinite(value) && BigInt(text) === BigInt(value))
    ? undefined
    : value;
}

function int64Of(text: string): bigint | undefined {
  const digits = INTEGER.exec(text)?.[1];
  return digits !== undefined && BigInt.asIntN(64, BigInt(digits)) === BigInt(digits) ? BigInt(digits) : undefined;
}

const MARK_ADVICE = "If it has a decimal comma or groups of thousands, set `decimalMark` to ',' or '.'";

interface CellType {
  /** The parser gives `undefined` for text that it does not take. */
  parserOf(format: CellFormat): Parse;
  expected: string;
  /** The option that reads other spellings. */
  advice: string;
}

export const CELL_TYPES: Record<Exclude<keyof CsvValues, 'string'>, CellType> = {
  boolean: {
    parserOf: () => (text) => (/^(true|false)$/i.test(text) ? text.length === 4 : undefined),
    expected: 'true or false',
    advice: "Convert it with a function, such as (text) => text === 'yes'",
  },
  number: { parserOf: numeric(numberOf, false), expected: 'a number that fits in a double', advice: MARK_ADVICE },
  int32: { parserOf: numeric(int32Of, true), expected: 'clearly a whole number of 32 bits', advice: MARK_ADVICE },
  int64: { parserOf: numeric(int64Of, true), expected: 'clearly a whole number of 64 bits', advice: MARK_ADVICE },
  timestamp: {
    parserOf: ({ timestampFormat, dateFormat }) => dated([timestampFormat, dateFormat], isoDateOf),
    expected: 'a time such as 2024-12-31T23:59:00Z',
    advice:
      "Say how it is written in `timestampFormat`, such as 'dd.MM.yyyy HH:mm:ss', or for days alone in `dateFormat`",
  },
  date: {
    parserOf: ({ dateFormat }) => dated([dateFormat], isoDayOf),
    expected: 'a date such as 2024-12-31',
    advice: "Say how it is written in `dateFormat`, such as 'dd.MM.yyyy'",
  },
};

/**
 * Files with semicolons mostly come from where the decimal mark is a comma, and `1.200` is over a thousand. That is a
 * doubt about the whole file, and so is never skipped as a bad row.
 */
export function refusingThousands(path: string, column: string, convert: Parse): Parse {
  return (cell) => {
    if (!/^\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*$/.test(cell)) return convert(cell);
    const fault = `has ${show(cell)} in the column ${column}, whose point may be a decimal mark or group thousands`;
    throw unreadable(path, `${fault}. Set \`decimalMark\` to '.' or ','`);
  };
}

export function converterOf(column: string, type: CsvSchema[string], format: CellFormat): Parse | undefined {
  const refusal = (text: string, why: string): BadCell =>
    new BadCell(`has ${show(text)} in the column ${column}, ${why}`);
  if (type === 'string') return undefined;
  if (typeof type === 'function') {
    return (text) => {
      let value: unknown;
      try {
        value = type(text);
      } catch (error) {
        throw refusal(text, `on which its function failed (${messageOf(error)})`);
      }
      if (!Number.isNaN(value instanceof Date ? value.getTime() : value)) return value;
      throw refusal(text, `for which its function gave ${show(value)}`);
    };
  }
  const { parserOf, expected, advice } = CELL_TYPES[type];
  const parse = parserOf(format);
  const nulls = format.nullValues?.map((word) => word.trim()) ?? [];
  return (cell) => {
    const text = cell.trim();
    const value = text === '' || nulls.includes(text) ? null : parse(text);
    if (value !== undefined) return value;
    const nullAdvice = `If it stands for no value, set \`nullValues: [${show(text)}]\``;
    const isNumeric = /\d/.test(text) && !text.startsWith('0000-00-00');
    const own = isNumeric || (type === 'boolean' && /^(y|n|t|f|yes|no)$/i.test(text)) ? advice : nullAdvice;
    throw refusal(cell, `which is not ${expected}. ${own}. For other spellings, give a function in \`schema\``);
  };
}
