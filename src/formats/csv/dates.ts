// Dates and times in cells: ISO 8601, or a pattern in the letters that Spark and Java use.
import { dateOfIsoText } from '../../codec/precise-date.js';

const ISO =
  /^((?:\d{4}|[+-]\d{6})-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|(?:UTC|GMT)?([+-]\d\d(?::?\d\d)?)?))?$/;
const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const ONE_OR_TWO_DIGITS = '\\d\\d?';
const OFFSET = 'Z|UTC|GMT|[+-]\\d\\d(?::?\\d\\d)?';

/** What each run of letters stands for. A year of two digits is not among them, since its century would be a guess. */
const FIELDS: [letters: RegExp, name: string, text: string][] = [
  [/^yyyy$/, 'year', '\\d{4}'],
  [/^MM?$/, 'month', ONE_OR_TWO_DIGITS],
  [/^MMMM?$/, 'month', `${MONTHS.join('|')}|${MONTHS.map((name) => name.slice(0, 3)).join('|')}`],
  [/^dd?$/, 'day', ONE_OR_TWO_DIGITS],
  [/^E{1,4}$/, 'weekday', '(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*'],
  [/^HH?$/, 'hour', ONE_OR_TWO_DIGITS],
  [/^hh?$/, 'clockHour', '1[0-2]|0?[1-9]'],
  [/^a$/, 'half', '[ap]m'],
  [/^mm?$/, 'minute', ONE_OR_TWO_DIGITS],
  [/^ss?$/, 'second', ONE_OR_TWO_DIGITS],
  [/^S+$/, 'fraction', '\\d{1,9}'],
  [/^(X+|x+|Z+|z)$/, 'offset', OFFSET],
];
export const PATTERN_LETTERS = 'yyyy, MM or MMM, and dd; and for a time HH (or hh with a), mm, ss, SSS and XXX';

export function isoDateOf(text: string): Date | undefined {
  const [, day, time = '00:00', offset = 'Z'] = ISO.exec(text) ?? [];
  // JavaScript would turn the 30th of February into a day in March.
  if (day === undefined || !new Date(`${day}T00:00Z`).toJSON()?.startsWith(day)) return undefined;
  const date = dateOfIsoText(`${day}T${time}${offset.length === 3 ? `${offset}:00` : offset}`);
  return Number.isNaN(date.getTime()) ? undefined : date;
}

/** Gives `undefined` for a pattern that does not say which time is meant. */
function regExpOf(pattern: string): RegExp | undefined {
  const names: string[] = [];
  const tokens = pattern.match(/'[^']*'|([a-zA-Z])\1*|./gs) ?? [];
  const isNumeric = (token = ''): boolean => /^(y+|MM?|d+|H+|h+|m+|s+|S+)$/.test(token);
  const parts = tokens.map((token, i) => {
    if (!/^[a-zA-Z]/.test(token)) return token.replace(/^'(.+)'$/s, '$1').replace(/[^\w ]/g, '\\$&');
    const [, name = 'unknown', text = ''] = FIELDS.find(([letters]) => letters.test(token)) ?? [];
    names.push(name);
    // With nothing between two numbers, only their lengths tell where one ends.
    const isPacked = text === ONE_OR_TWO_DIGITS && (isNumeric(tokens[i - 1]) || isNumeric(tokens[i + 1]));
    return `(?<${name}>${isPacked ? '\\d\\d' : text})`;
  });
  const has = (name: string): boolean => names.includes(name);
  const isClear = has('year') && has('month') && has('day') && has('clockHour') === has('half') && !has('unknown');
  return isClear && new Set(names).size === names.length ? new RegExp(`^${parts.join('')}$`, 'i') : undefined;
}

export function isDatePattern(pattern: unknown): boolean {
  return typeof pattern === 'string' && regExpOf(pattern) !== undefined;
}

/** The pattern has passed `isDatePattern`. */
export function dateParser(pattern: string): (text: string) => Date | undefined {
  const regExp = regExpOf(pattern) as RegExp;
  const padded = (digits: string | number = 0): string => String(digits).padStart(2, '0');
  return (text) => {
    const found = regExp.exec(text)?.groups;
    if (found === undefined) return undefined;
    const { year, month, day, clockHour, half, minute, second, fraction = '0', offset = '' } = found;
    const monthNumber = /\d/.test(month) ? month : 1 + MONTHS.findIndex((name) => name.startsWith(month.toLowerCase()));
    const hour = half === undefined ? found.hour : (Number(clockHour) % 12) + (half.toLowerCase() === 'pm' ? 12 : 0);
    const time = `${padded(hour)}:${padded(minute)}:${padded(second)}.${fraction}${offset.toUpperCase()}`;
    return isoDateOf(`${year}-${padded(monthNumber)}-${padded(day)}T${time}`);
  };
}
