// The types of columns, as plain data, and the public spelling of them.
import type { ColumnType } from '../../api/schema.js';
import { isPlainObject } from '../../codec/objects.js';

const SCALARS = ['string', 'boolean', 'number', 'float32', 'int32', 'int64', 'timestamp', 'date', 'bytes'] as const;
export const TYPE_NAMES: string = `${SCALARS.join(', ')} or decimal(precision,scale)`;
export const MAX_DEPTH = 64;
const MAX_PRECISION = 38;

export type Struct = { kind: 'struct'; fields: Map<string, Type> };
export type Type =
  /** `null` is that of a column in which no value has been seen. */
  | { kind: (typeof SCALARS)[number] | 'null' }
  | { kind: 'decimal'; precision: number; scale: number }
  | { kind: 'list'; item: Type }
  | { kind: 'map'; key: Type; value: Type }
  | Struct;

/** Calls `refuse` with a part that is not a type. */
export function parseType(spelt: ColumnType, refuse: (part: unknown) => never, depth = 0): Type {
  const inner = (part: ColumnType): Type => (depth < MAX_DEPTH ? parseType(part, refuse, depth + 1) : refuse(part));
  const scalar = SCALARS.find((name) => name === spelt);
  if (scalar !== undefined) return { kind: scalar };
  if (Array.isArray(spelt) && spelt.length === 1) return { kind: 'list', item: inner(spelt[0]) };
  if (spelt instanceof Map && spelt.size === 1)
    return { kind: 'map', key: inner([...spelt][0][0]), value: inner([...spelt][0][1]) };
  if (isPlainObject(spelt)) {
    return {
      kind: 'struct',
      fields: new Map(Object.entries(spelt).map(([name, part]) => [name, inner(part as ColumnType)])),
    };
  }
  const [, precision, scale] =
    /^decimal\((\d+), *(\d+)\)$/.exec(typeof spelt === 'string' ? spelt : '')?.map(Number) ?? [];
  return precision >= 1 && precision <= MAX_PRECISION && scale <= precision
    ? { kind: 'decimal', precision, scale }
    : refuse(spelt);
}
