// Hive-style partitioning: a folder `column=value` stands for that value in all the rows under it.
import { dateOfIsoText, isoTextOf } from '../codec/precise-date.js';
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';

export type ValueKind = 'string' | 'number' | 'bigint' | 'boolean' | 'Date';

/** What a row has in a partition column. */
export type Sighting = ValueKind | null | 'absent';

const NULL_TEXT = '__HIVE_DEFAULT_PARTITION__';
/** What Spark escapes. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is being escaped
const SPECIAL = /[\x00-\x1f"#%'*/:=?\\\x7f{[\]^]/g;
const MAX_NAME_BYTES = 255;
/**
 * Hive has one folder for both null and the empty string. Rows with empty strings go in files of their own there,
 * whose names end with this and a bit for each such column.
 */
const EMPTIES = '-empty';

function percent(character: string): string {
  return `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
}

function unescaped(text: string): string {
  return text.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

function textOf(column: string, value: unknown): [ValueKind, string] {
  if (typeof value === 'string' && value.isWellFormed()) return ['string', value];
  if (/^(number|bigint|boolean)$/.test(typeof value)) return [typeof value as ValueKind, String(value)];
  if (value instanceof Date && /^\d{4}-/.test(value.toJSON())) {
    return [
      'Date',
      isoTextOf(value)
        .replace(/(T00:00:00\.000|\.000)?Z$/, '')
        .replace('T', ' '),
    ];
  }
  const remedy = 'Map it to a string, number, bigint, boolean, Date or null.';
  throw new FiresteelError(
    'BAD_ROW',
    `The partitionBy column ${column} has ${show(value)}, which cannot name a folder. ${remedy}`,
  );
}

/** Where a row with these values goes: its folder, what its file's name ends in, and the kinds of the values. */
export function placeOf(columns: string[], values: unknown[]): [folder: string, suffix: string, kinds: Sighting[]] {
  let empties = 0;
  const kinds: Sighting[] = [];
  const names = columns.map((column, i) => {
    const [kind, text] = values[i] === null || values[i] === undefined ? [null, ''] : textOf(column, values[i]);
    if (values[i] === '') empties |= 1 << i;
    kinds.push(values[i] === undefined ? 'absent' : kind);
    const escaped = text === NULL_TEXT ? text.replace('_', percent) : text.replace(SPECIAL, percent);
    const name = `${column.replace(SPECIAL, percent).replace(/^\./, percent)}=${escaped || NULL_TEXT}`;
    if (Buffer.byteLength(name) <= MAX_NAME_BYTES) return name;
    const message = `The partitionBy column ${column} has ${show(text)}, which is too long to name a folder.`;
    throw new FiresteelError('BAD_ROW', `${message} Partition by a shorter value.`);
  });
  return [names.join('/'), empties === 0 ? '' : `${EMPTIES}${empties}`, kinds];
}

export function isPartitionName(name: string): boolean {
  return name.indexOf('=') > 0;
}

/** The columns that the folders among `names`, the last of which is a file's, stand for. */
export function columnsIn(names: string[]): [column: string, text: string | null][] {
  const empties = Number(new RegExp(`^part-.*${EMPTIES}(\\d+)(\\.|$)`).exec(names.at(-1) ?? '')?.[1] ?? 0);
  const folders = names.slice(0, -1).filter(isPartitionName);
  return folders.map((name, i) => {
    const [column, text] = [name.slice(0, name.indexOf('=')), name.slice(name.indexOf('=') + 1)];
    return [unescaped(column), text !== NULL_TEXT ? unescaped(text) : empties & (1 << i) ? '' : null];
  });
}

/** The value that `text` stands for, or `undefined` if no value of that kind is written so. */
export function valueOfText(text: string, kind: ValueKind): unknown {
  if (kind === 'string') return text;
  if (kind === 'bigint') return /^-?\d+$/.test(text) ? BigInt(text) : undefined;
  if (kind === 'boolean') return /^(true|false)$/.test(text) ? text === 'true' : undefined;
  if (kind === 'number') return String(Number(text)) === text ? Number(text) : undefined;
  const date = dateOfIsoText(text.length > 10 ? `${text.replace(' ', 'T')}Z` : text);
  return Number.isNaN(date.getTime()) ? undefined : date;
}
