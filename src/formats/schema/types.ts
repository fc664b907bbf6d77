// The types of columns, as plain data, and the public spelling of them.
import type { ColumnType } from '../../api/schema.js';
import { isPlainObject } from '../../codec/objects.js';

const SCALARS = ['string', 'boolean', 'number', 'float32', 'int32', 'int64', 'timestamp', 'date', 'bytes'] as const;
export const TYPE_NAMES: string = `${SCALARS.join(', ')} or decimal(precision,scale)`;
export const MAX_DEPTH = 64;
export const MAX_PRECISION = 38;

export type TimeUnit = 'ms' | 'us' | 'ns';
export const UNIT_NANOS: Record<TimeUnit, number> = { ms: 1e6, us: 1e3, ns: 1 };

export type IntegerKind = `${'int' | 'uint'}${8 | 16 | 32 | 64}`;

export type Struct = { kind: 'struct'; fields: Map<string, Type> };

/** Those that a `schema` cannot name come from files that were read, and are kept when their rows are saved. */
export type Scalar =
  /** `null` is that of a column in which no value has been seen. */
  | { kind: Exclude<(typeof SCALARS)[number], 'timestamp'> | IntegerKind | 'uuid' | 'null' }
  /** With `isLocal`, it is what a clock showed, in no stated zone. */
  | { kind: 'timestamp'; unit: TimeUnit; isLocal?: boolean }
  /** A time of day: a number of milliseconds, or a bigint of a finer unit. */
  | { kind: 'time'; unit: TimeUnit }
  | { kind: 'decimal'; precision: number; scale: number };

/** `isEmpty` marks a file's column that holds only nulls, whose writer may have made its type up. */
export type Type = (Scalar | { kind: 'list'; item: Type } | { kind: 'map'; key: Type; value: Type } | Struct) & {
  isEmpty?: boolean;
};

export const NULL: Type = { kind: 'null' };

export function isScalar(type: Type): type is Scalar {
  return type.kind !== 'list' && type.kind !== 'map' && type.kind !== 'struct';
}

export function integerKind(bits: number, isSigned: boolean): IntegerKind {
  return `${isSigned ? 'int' : 'uint'}${bits}` as IntegerKind;
}

export function integerOf({ kind }: Type): { bits: number; isSigned: boolean } | undefined {
  const bits = /^u?int(\d+)$/.exec(kind)?.[1];
  return bits === undefined ? undefined : { bits: Number(bits), isSigned: kind.startsWith('int') };
}

export function finerUnit(a: TimeUnit, b: TimeUnit): TimeUnit {
  return UNIT_NANOS[a] < UNIT_NANOS[b] ? a : b;
}

export function showType(type: Type): string {
  if (type.kind === 'decimal') return `decimal(${type.precision},${type.scale})`;
  return type.kind === 'time' ? `time(${type.unit})` : type.kind;
}

/** `path` leads from the row to a value, with `[]` for the items of a list or a map. */
export function showColumn(path: string[]): string {
  return path.slice(0, 8).join('.').replaceAll('.[]', '[]');
}

/** Calls `refuse` with a part that is not a type. */
export function parseType(spelt: ColumnType, refuse: (part: unknown) => never, depth = 0): Type {
  const inner = (part: ColumnType): Type => (depth < MAX_DEPTH ? parseType(part, refuse, depth + 1) : refuse(part));
  const scalar = SCALARS.find((name) => name === spelt);
  if (scalar !== undefined) return scalar === 'timestamp' ? { kind: scalar, unit: 'ms' } : { kind: scalar };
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
