// Which types a set of keys has. A join whose sides have none in common can match nothing, which is always a mistake.
import * as key from './key.js';

/** Plain data. An array or an object counts as its first few values, the properties in the order of their names. */
export interface KeyTypes {
  /** A bit for each tag that has been seen. Among `parts`, that of `END` means that some key has no value there. */
  bits: number;
  parts: KeyTypes[];
}

const MAX_PARTS = 8;
const END = 1 << key.END;
const NOTHING = (1 << key.NULL) | (1 << key.UNDEFINED);

export function noKeyTypes(): KeyTypes {
  return { bits: 0, parts: [] };
}

function pastText(bytes: Uint8Array, start: number): number {
  let at = start + 1;
  while (bytes[at] !== key.END) at++;
  return at + 1;
}

/** Notes the types of the encoded value at `start`, and gives where it ends. */
function notePart(types: KeyTypes | undefined, view: DataView, bytes: Uint8Array, start: number): number {
  const tag = bytes[start];
  if (types !== undefined)
    types.bits |= 1 << (tag === key.NEGATIVE_BIGINT ? key.BIGINT : tag === key.TRUE ? key.FALSE : tag);
  if (tag === key.STRING || tag === key.BYTES) return pastText(bytes, start);
  if (tag < key.ARRAY) return start + key.scalarKeyLength(view, start);
  let at = start + 1;
  for (let i = 0; ; i++) {
    if (types?.parts.length === i && i < MAX_PARTS) types.parts.push(noKeyTypes());
    const part = types?.parts[i];
    if (bytes[at] === key.END) {
      if (part !== undefined) part.bits |= END;
      return at + 1;
    }
    at = notePart(part, view, bytes, tag === key.OBJECT ? pastText(bytes, at) : at);
  }
}

/** Adds the key that is encoded at `start`. */
export function noteKey(types: KeyTypes, view: DataView, bytes: Uint8Array, start: number): void {
  const tag = bytes[start];
  if (tag === key.STRING || tag === key.NUMBER) types.bits |= 1 << tag;
  else notePart(types, view, bytes, start);
}

export function unionOf(a: KeyTypes = noKeyTypes(), b: KeyTypes = noKeyTypes()): KeyTypes {
  const length = Math.max(a.parts.length, b.parts.length);
  return { bits: a.bits | b.bits, parts: Array.from({ length }, (_, i) => unionOf(a.parts[i], b.parts[i])) };
}

/** Whether both have keys, and their types alone keep any from being equal. Nulls do not count. */
export function areDisjoint(a: KeyTypes, b: KeyTypes): boolean {
  const [left, right] = [a.bits & ~NOTHING, b.bits & ~NOTHING];
  if ((left & right) === 0) return left !== 0 && right !== 0;
  if (left !== right || (left !== 1 << key.ARRAY && left !== 1 << key.OBJECT)) return false;
  for (let i = 0; i < Math.min(a.parts.length, b.parts.length); i++) {
    if (areDisjoint(a.parts[i], b.parts[i])) return true;
    // Keys that end here may be equal.
    if (a.parts[i].bits & b.parts[i].bits & END) break;
  }
  return false;
}

/** Such as `bigint`, or `[string, number]`. */
export function showKeyTypes({ bits, parts }: KeyTypes): string {
  const inner = parts.map(showKeyTypes).filter(Boolean).join(', ');
  const names: Record<number, string> = {
    [key.FALSE]: 'boolean',
    [key.NUMBER]: 'number',
    [key.BIGINT]: 'bigint',
    [key.DATE]: 'Date',
    [key.STRING]: 'string',
    [key.BYTES]: 'bytes',
    [key.ARRAY]: `[${inner}]`,
    [key.OBJECT]: `{${inner}}`,
  };
  return Object.entries(names)
    .flatMap(([tag, name]) => (bits & (1 << Number(tag)) ? name : []))
    .join(' or ');
}
