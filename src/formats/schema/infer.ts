// Finds the one type that fits all the values of each column.
import { types } from 'node:util';
import { isPlainObject } from '../../codec/objects.js';
import { PreciseDate } from '../../codec/precise-date.js';
import { show } from '../../common/text.js';
import { asRecord, badColumn } from '../refusals.js';
import { finerUnit, isScalar, MAX_DEPTH, NULL, type Struct, type Type } from './types.js';

/** An object with more is a dictionary. */
const MAX_COLUMNS = 20_000;
const ONE_TYPE = 'Map its values to one type of number, bigint, string, boolean, Date, bytes, array, Map or object.';
const KINDS: Record<string, Type['kind']> = { string: 'string', number: 'number', boolean: 'boolean', bigint: 'int64' };
const WORDS: Record<string, string> = {
  int64: 'bigints',
  timestamp: 'Dates',
  bytes: 'bytes',
  list: 'arrays',
  map: 'Maps',
  struct: 'objects',
};

export function kindOf(value: unknown): Type['kind'] | undefined {
  if (typeof value !== 'object') return KINDS[typeof value];
  if (Array.isArray(value)) return 'list';
  if (isPlainObject(value)) return 'struct';
  if (types.isDate(value)) return 'timestamp';
  if (types.isUint8Array(value)) return 'bytes';
  if (types.isTypedArray(value)) return 'list';
  return types.isMap(value) ? 'map' : undefined;
}

function emptyOf(kind: Type['kind']): Type {
  if (kind === 'list') return { kind, item: NULL };
  if (kind === 'timestamp') return { kind, unit: 'ms' };
  if (kind === 'map') return { kind, key: NULL, value: NULL };
  return (kind === 'struct' ? { kind, fields: new Map() } : { kind }) as Type;
}

function mixed(path: string[], a: Type['kind'], b: Type['kind']): Error {
  const remedy = [a, b].sort().join() === 'int64,number' ? "Give it the type 'int64' in a `schema`." : ONE_TYPE;
  return badColumn(path, `has both ${WORDS[a] ?? `${a}s`} and ${WORDS[b] ?? `${b}s`}`, remedy);
}

function addField(struct: Struct, name: string, type: Type, path: string[]): void {
  if (struct.fields.set(name, type).size <= MAX_COLUMNS) return;
  throw badColumn(path, `has over ${MAX_COLUMNS} different properties`, 'Where the names are data, use a Map.');
}

function widenFields(struct: Struct, record: Record<string, unknown>, path: string[], declared?: Struct): void {
  for (const name of Object.keys(record)) {
    const known = struct.fields.get(name);
    const value = record[name];
    if (known !== undefined && KINDS[typeof value] === known.kind) continue;
    const type = widenedBeside(declared?.fields.get(name), known ?? NULL, value, path, name);
    if (type !== known) addField(struct, name, type, path);
  }
}

/**
 * What the user has declared is left for the writer to check. Only what a declaration leaves open is found: further
 * properties, and how fine a timestamp is.
 */
function widenedBeside(declared: Type | undefined, known: Type, value: unknown, parent: string[], step: string): Type {
  if (value === null || value === undefined) return known;
  if (declared === undefined) return widened(known, value, [...parent, step]);
  if (isScalar(declared) && declared.kind !== 'timestamp') return known;
  const own = declared.kind === 'map' && isPlainObject(value) ? new Map(Object.entries(value)) : value;
  return kindOf(own) === declared.kind ? widened(known, own, [...parent, step], declared) : known;
}

/** It may change `known` and give that. `declared` is of the value's own kind. */
function widened(known: Type, value: unknown, path: string[], declared?: Type): Type {
  const kind = kindOf(value);
  if (kind === undefined) throw badColumn(path, `has ${show(value)}, which no type of column can hold`, ONE_TYPE);
  if (path.length > MAX_DEPTH)
    throw badColumn(path, `refers to itself, or is nested over ${MAX_DEPTH} deep`, 'Use saveAsObjectFile.');
  const type = known.kind === 'null' ? emptyOf(kind) : known;
  if (type.kind !== kind) throw mixed(path, type.kind, kind);
  if (type.kind === 'timestamp') {
    const nanos = PreciseDate.nanosOf(value as Date);
    if (nanos !== 0) type.unit = finerUnit(type.unit, nanos % 1000 === 0 ? 'us' : 'ns');
  } else if (type.kind === 'struct') {
    widenFields(type, value as Record<string, unknown>, path, declared as Struct | undefined);
  } else if (type.kind === 'list') {
    const given = declared as typeof type | undefined;
    for (const item of value as unknown[]) type.item = widenedBeside(given?.item, type.item, item, path, '[]');
  } else if (type.kind === 'map') {
    const given = declared as typeof type | undefined;
    for (const [key, item] of value as Map<unknown, unknown>) {
      type.key = widenedBeside(given?.key, type.key, key, path, '[]');
      type.value = widenedBeside(given?.value, type.value, item, path, '[]');
    }
  }
  return type;
}

export function emptySchema(): Struct {
  return { kind: 'struct', fields: new Map() };
}

export function widenSchema(schema: Struct, row: unknown, declared?: Struct): Struct {
  widenFields(schema, asRecord(row), [], declared);
  return schema;
}

/** Notes only the names of the row's columns. An array has none. */
export function widenNames(schema: Struct, row: unknown): Struct {
  if (!Array.isArray(row)) for (const name of Object.keys(asRecord(row))) addField(schema, name, NULL, []);
  return schema;
}

/** The columns of `a` come first. It may change `a` and give that. */
export function mergeTypes(a: Type, b: Type, path: string[] = []): Type {
  if (a.kind === 'null' || b.kind === 'null') return a.kind === 'null' ? b : a;
  if (a.kind !== b.kind) throw mixed(path, a.kind, b.kind);
  const inner = [...path, '[]'];
  if (a.kind === 'timestamp' && b.kind === 'timestamp') a.unit = finerUnit(a.unit, b.unit);
  if (a.kind === 'list' && b.kind === 'list') a.item = mergeTypes(a.item, b.item, inner);
  if (a.kind === 'map' && b.kind === 'map')
    return { ...a, key: mergeTypes(a.key, b.key, inner), value: mergeTypes(a.value, b.value, inner) };
  if (a.kind === 'struct' && b.kind === 'struct') {
    for (const [name, type] of b.fields)
      addField(a, name, mergeTypes(a.fields.get(name) ?? NULL, type, [...path, name]), path);
  }
  return a;
}
