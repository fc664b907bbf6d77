// Converts cells by a schema. Nothing is guessed: text that could mean two things is refused.
import type { CsvSchema, CsvValues } from '../../api/schema.js';
import { messageOf } from '../../common/errors.js';
import { show } from '../../common/text.js';

/** A cell that does not fit its column. The message completes "line 7 …". */
export class BadCell extends Error {}

const NUMBER = /^[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|Infinity)$|^NaN$/;
/** pandas writes whole numbers with a point when their column has gaps. */
const INTEGER = /^([+-]?\d+)(?:\.0+)?$/;
const TIMESTAMP = /^((?:\d{4}|[+-]\d{6})-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;

function dateOf(text: string): Date | undefined {
  const [, day, time = '00:00', offset = 'Z'] = TIMESTAMP.exec(text) ?? [];
  // JavaScript would turn the 30th of February into a day in March.
  if (day === undefined || !new Date(`${day}T00:00Z`).toJSON()?.startsWith(day)) return undefined;
  const date = new Date(`${day}T${time}${offset.length === 3 ? `${offset}:00` : offset}`);
  return Number.isNaN(date.getTime()) ? undefined : date;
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

/** Each gives `undefined` for text that it does not take, and says what it expects. */
export const CELL_TYPES: Record<Exclude<keyof CsvValues, 'string'>, [(text: string) => unknown, string]> = {
  boolean: [(text) => (/^(true|false)$/i.test(text) ? text.length === 4 : undefined), 'true or false'],
  number: [numberOf, 'a number such as 1234.5 that fits in a double'],
  int32: [(text) => (INTEGER.test(text) && (+text | 0) === +text ? +text | 0 : undefined), 'a whole number of 32 bits'],
  int64: [int64Of, 'a whole number of 64 bits'],
  timestamp: [dateOf, 'a time such as 2024-12-31T23:59:00Z'],
  date: [(text) => (/:/.test(text) ? undefined : dateOf(text)), 'a date such as 2024-12-31'],
};

export function converterOf(column: string, type: CsvSchema[string]): ((text: string) => unknown) | undefined {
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
  const [convert, expected] = CELL_TYPES[type];
  return (cell) => {
    const text = cell.trim();
    const value = text === '' ? null : convert(text);
    if (value !== undefined) return value;
    throw refusal(cell, `which is not ${expected}. For other spellings, give a function in \`schema\``);
  };
}
