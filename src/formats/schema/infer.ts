// Finds the one type that fits all the values of each column.
import { types } from 'node:util';
import { isPlainObject } from '../../codec/objects.js';
import { show } from '../../common/text.js';
import { asRecord, badColumn } from '../refusals.js';
import { MAX_DEPTH, type Struct, type Type } from './types.js';

/** An object with more is a dictionary. */
const MAX_COLUMNS = 20_000;
const NULL: Type = { kind: 'null' };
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

function widenFields(struct: Struct, record: Record<string, unknown>, path: string[]): void {
  for (const name of Object.keys(record)) {
    const known = struct.fields.get(name);
    const value = record[name];
    if (known !== undefined && KINDS[typeof value] === known.kind) continue;
    const type = widened(known ?? NULL, value, [...path, name]);
    if (type !== known) addField(struct, name, type, path);
  }
}

/** It may change `known` and give that. */
function widened(known: Type, value: unknown, path: string[]): Type {
  if (value === null || value === undefined) return known;
  const kind = kindOf(value);
  if (kind === undefined) throw badColumn(path, `has ${show(value)}, which no type of column can hold`, ONE_TYPE);
  if (path.length > MAX_DEPTH)
    throw badColumn(path, `refers to itself, or is nested over ${MAX_DEPTH} deep`, 'Use saveAsObjectFile.');
  const type = known.kind === 'null' ? emptyOf(kind) : known;
  if (type.kind !== kind) throw mixed(path, type.kind, kind);
  const inner = type.kind === 'list' || type.kind === 'map' ? [...path, '[]'] : path;
  if (type.kind === 'struct') widenFields(type, value as Record<string, unknown>, path);
  else if (type.kind === 'list') for (const item of value as unknown[]) type.item = widened(type.item, item, inner);
  else if (type.kind === 'map') {
    for (const [key, item] of value as Map<unknown, unknown>) {
      type.key = widened(type.key, key, inner);
      type.value = widened(type.value, item, inner);
    }
  }
  return type;
}

export function emptySchema(): Struct {
  return { kind: 'struct', fields: new Map() };
}

export function widenSchema(schema: Struct, row: unknown): Struct {
  widenFields(schema, asRecord(row), []);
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
  if (a.kind === 'list' && b.kind === 'list') a.item = mergeTypes(a.item, b.item, inner);
  if (a.kind === 'map' && b.kind === 'map')
    return { ...a, key: mergeTypes(a.key, b.key, inner), value: mergeTypes(a.value, b.value, inner) };
  if (a.kind === 'struct' && b.kind === 'struct') {
    for (const [name, type] of b.fields)
      addField(a, name, mergeTypes(a.fields.get(name) ?? NULL, type, [...path, name]), path);
  }
  return a;
}
