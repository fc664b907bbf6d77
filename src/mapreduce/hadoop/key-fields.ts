// Hadoop's ways to partition and sort the keys of a streaming job, which are text.
import { FiresteelError } from '../../index.js';

/** What one `-k` picks: from a character of one field to a character of another, counted from 1. 0 is the end. */
export interface KeySpec {
  from: [field: number, character: number];
  to: [field: number, character: number];
  isNumeric: boolean;
  isReversed: boolean;
}

const WHOLE_KEY: KeySpec = { from: [1, 1], to: [0, 0], isNumeric: false, isReversed: false };

/** Options such as `-k1,1 -k2,2nr`, as `sort` takes them. */
export function specsOf(name: string, options: string): KeySpec[] {
  const words = options.replace(/-k\s+/g, '-k').split(/\s+/).filter(Boolean);
  const shared = words.filter((word) => /^-[nr]+$/.test(word));
  const flagged = (flags: string): Pick<KeySpec, 'isNumeric' | 'isReversed'> => ({
    isNumeric: flags.includes('n'),
    isReversed: flags.includes('r'),
  });
  const specs = words
    .filter((word) => !shared.includes(word))
    .map((word): KeySpec => {
      const match = /^-k([1-9]\d*)(?:\.([1-9]\d*))?([nr]*)(?:,([1-9]\d*)(?:\.(\d+))?([nr]*))?$/.exec(word);
      if (match === null)
        throw new FiresteelError('BAD_OPTION', `${name} has ${word}, and takes only options such as -k1,1 -k2,2nr.`);
      const [, field, character = 1, first, lastField = 0, lastCharacter = 0, second = ''] = match;
      return {
        from: [Number(field), Number(character)],
        to: [Number(lastField), Number(lastCharacter)],
        ...flagged(first + second || shared.join('')),
      };
    });
  return specs.length > 0 ? specs : [{ ...WHOLE_KEY, ...flagged(shared.join('')) }];
}

/** A string with a character for each byte of the text's UTF-8. Hadoop hashes, counts and compares those. */
export function bytesOf(text: string): string {
  return /[^\0-\x7f]/.test(text) ? Buffer.from(text).toString('latin1') : text;
}

function partOf(fields: string[], separator: string, { from, to }: KeySpec): string {
  const picked = fields.slice(from[0] - 1, to[0] || undefined);
  if (to[1] > 0 && to[0] <= fields.length && picked.length > 0)
    picked[picked.length - 1] = fields[to[0] - 1].slice(0, to[1]);
  return picked.join(separator).slice(from[1] - 1);
}

function hashOf(bytes: string, start: number): number {
  let hash = start;
  for (let i = 0; i < bytes.length; i++) hash = (Math.imul(hash, 31) + ((bytes.charCodeAt(i) << 24) >> 24)) | 0;
  return hash;
}

/** The reducer that `HashPartitioner` would choose, or with `specs`, `KeyFieldBasedPartitioner`. */
export function partitionOf(key: string, count: number, separator: string, specs: KeySpec[] | undefined): number {
  const hash =
    specs?.reduce((sum, spec) => hashOf(partOf(key.split(separator), separator, spec), sum), 0) ?? hashOf(key, 1);
  return (hash & 0x7fffffff) % count;
}

/** The nearest number to a text, and what rounding has left out of that, which tells long ids and nanoseconds apart. */
function exactly(text: string): [nearest: number, rest: number] {
  const nearest = Number.parseFloat(text) || 0;
  const match = Number.isFinite(nearest) && /^\s*(-?)(\d+)(\.\d+)?(?![\d.e])/i.exec(text);
  if (!match) return [nearest, 0];
  const [, sign, whole, fraction = '0'] = match;
  const units = Math.trunc(nearest);
  const lostUnits = whole.length > 15 ? Number(BigInt(sign + whole) - BigInt(units)) : Number(sign + whole) - units;
  return [nearest, lostUnits + (Number(sign + fraction) - (nearest - units))];
}

/** Values that sort as `KeyFieldBasedComparator` sorts the key. */
export function orderOf(key: string, separator: string, specs: KeySpec[]): (string | number)[] {
  const fields = key.split(separator);
  return specs.flatMap<string | number>((spec) => {
    const part = partOf(fields, separator, spec);
    if (spec.isNumeric) return exactly(part).map((value) => (spec.isReversed ? -value : value));
    // In reverse, a text comes after those that start with it.
    return spec.isReversed
      ? `${part.replace(/./gs, (byte) => String.fromCharCode(255 - byte.charCodeAt(0)))}\u0100`
      : part;
  });
}
