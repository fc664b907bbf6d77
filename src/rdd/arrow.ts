// Rows to Arrow tables and back. Arrow's builders coerce silently, so every value is checked here first.
import { createRequire } from 'node:module';
import type * as Arrow from 'apache-arrow';
import { type Call, showCall } from '../closure/capture.js';
import { bufferOf } from '../codec/bytes.js';
import { isPlainObject, setOwn } from '../codec/objects.js';
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';
import { badArgument } from './arguments.js';

const MAX_DEPTH = 64;

type Kind = 'number' | 'bigint' | 'string' | 'boolean' | 'Date' | 'bytes' | 'list' | 'object';

function kindOf(value: unknown): Kind | undefined {
  if (typeof value === 'number' || typeof value === 'boolean') return typeof value as Kind;
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? 'bigint' : undefined;
  if (typeof value === 'string') return value.isWellFormed() ? 'string' : undefined;
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : 'Date';
  if (value instanceof Uint8Array) return 'bytes';
  if (Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView))) return 'list';
  return isPlainObject(value) ? 'object' : undefined;
}

/** The values at one place in all the rows. `convert` gives what Arrow's builder takes for one that is not null. */
interface Column {
  type: Arrow.DataType;
  convert(value: unknown): unknown;
}

function namesOf(objects: unknown[]): string[] {
  const names: Set<string> = new Set();
  for (const object of objects) for (const name of Object.keys(object as object)) names.add(name);
  return [...names];
}

function ownOf(object: unknown, name: string): unknown {
  return Object.hasOwn(object as object, name) ? (object as Record<string, unknown>)[name] : null;
}

function converted(column: Column, value: unknown): unknown {
  return value === null || value === undefined ? null : column.convert(value);
}

function columnOf(arrow: typeof Arrow, call: Call, path: string[], values: unknown[]): Column {
  const present = values.filter((value) => value !== null && value !== undefined);
  const kind = kindOf(present[0]);
  const odd = present.findIndex((value) => kind === undefined || kindOf(value) !== kind);
  if (odd >= 0 || path.length > MAX_DEPTH) {
    let fault = `has ${show(present[odd])}, which Arrow cannot hold`;
    if (odd < 0) fault = `is nested over ${MAX_DEPTH} deep`;
    else if (kindOf(present[odd]) !== undefined) fault = `has both ${show(present[0])} and ${show(present[odd])}`;
    const message = `${showCall(call)}: the column ${path.slice(0, 8).join('.')} ${fault}.`;
    throw new FiresteelError(
      'BAD_ROW',
      `${message} Map its values to one type of number, bigint, string, boolean, Date, bytes, array or object.`,
    );
  }
  if (kind === 'list') {
    const item = columnOf(
      arrow,
      call,
      [...path, '[]'],
      present.flatMap((list) => Array.from(list as unknown[])),
    );
    const convert = (list: unknown): unknown => Array.from(list as unknown[], (value) => converted(item, value));
    return { type: new arrow.List(new arrow.Field('item', item.type, true)), convert };
  }
  if (kind === 'object') {
    const names = namesOf(present);
    const fields = names.map((name) =>
      columnOf(
        arrow,
        call,
        [...path, name],
        present.map((object) => ownOf(object, name)),
      ),
    );
    const type = new arrow.Struct(fields.map((field, i) => new arrow.Field(names[i], field.type, true)));
    return { type, convert: (object) => fields.map((field, i) => converted(field, ownOf(object, names[i]))) };
  }
  const types = {
    number: arrow.Float64,
    bigint: arrow.Int64,
    string: arrow.Utf8,
    boolean: arrow.Bool,
    Date: arrow.TimestampMillisecond,
    bytes: arrow.Binary,
  };
  const type = kind === undefined ? new arrow.Null() : new types[kind]();
  return { type, convert: (value) => (kind === 'Date' ? (value as Date).getTime() : value) };
}

export async function tableOf(call: Call, rows: unknown[]): Promise<Arrow.Table> {
  const arrow = await import('apache-arrow');
  const odd = rows.findIndex((row) => !isPlainObject(row));
  const names = odd < 0 ? namesOf(rows) : [];
  if (rows.length > 0 && names.length === 0) {
    const message = `${showCall(call)} needs rows that are plain objects with a property for each column`;
    throw new FiresteelError(
      'BAD_ROW',
      `${message}, but got ${show(rows[Math.max(0, odd)])}. Map them first, as in (value) => ({ value }).`,
    );
  }
  const children = names.map((name) => {
    const values = rows.map((row) => ownOf(row, name));
    const column = columnOf(arrow, call, [name], values);
    const builder = arrow.makeBuilder({ type: column.type, nullValues: [null] });
    for (const value of values) builder.append(converted(column, value));
    return builder.finish().flush();
  });
  const schema = new arrow.Schema(children.map(({ type }, i) => new arrow.Field(names[i], type, true)));
  const data = arrow.makeData({ type: new arrow.Struct(schema.fields), length: rows.length, nullCount: 0, children });
  return new arrow.Table(schema, [new arrow.RecordBatch(schema, data)]);
}

type Reader = (value: never) => unknown;

function decimalText(unscaled: string, scale: number): string {
  if (scale <= 0) return String(BigInt(unscaled) * 10n ** BigInt(-scale));
  const digits = unscaled.replace('-', '').padStart(scale + 1, '0');
  return `${unscaled.startsWith('-') ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/**
 * The same vector with its strings as bytes, because Arrow's own decoder drops a leading U+FEFF.
 * It keeps its classes, which may be from another copy of the library.
 */
function withRawStrings(arrow: typeof Arrow, vector: Arrow.Vector): Arrow.Vector {
  const { DataType } = arrow;
  const retyped = (data: Arrow.Data, typeId: Arrow.Type): Arrow.Data =>
    data.clone(Object.create(data.type, { typeId: { value: typeId } }));
  const convert = (data: Arrow.Data): Arrow.Data => {
    if (DataType.isUtf8(data.type)) return retyped(data, arrow.Type.Binary);
    if (DataType.isLargeUtf8(data.type)) return retyped(data, arrow.Type.LargeBinary);
    if (DataType.isUnion(data.type)) return data;
    const dictionary = data.dictionary && withRawStrings(arrow, data.dictionary);
    return Object.assign(data.clone(), { children: data.children.map(convert), dictionary });
  };
  return new (vector.unmemoize().constructor as typeof Arrow.Vector)(vector.data.map(convert));
}

/** Turns what a vector of `type` gives into plain data. */
function readerOf(arrow: typeof Arrow, type: Arrow.DataType): Reader {
  const { DataType } = arrow;
  const children = (type.children ?? []).map((child) => readerOf(arrow, child.type));
  let read: Reader = (value) => value;
  if (DataType.isDictionary(type)) read = readerOf(arrow, type.dictionary);
  else if (DataType.isTimestamp(type) || DataType.isDate(type)) read = (ms: number) => new Date(Math.floor(ms));
  else if (DataType.isUtf8(type) || DataType.isLargeUtf8(type))
    read = (bytes: Uint8Array) => bufferOf(bytes).toString();
  else if (DataType.isDecimal(type)) read = (value: object) => decimalText(value.toString(), type.scale);
  else if (DataType.isStruct(type)) {
    read = (row: Iterable<[string, never]>) =>
      Object.fromEntries([...row].map(([name, value], i) => [name, children[i](value)]));
  } else if (DataType.isMap(type)) {
    const [readKey, readValue] = type.children[0].type.children.map((child) => readerOf(arrow, child.type));
    read = (row: Iterable<[never, never]>) => new Map([...row].map(([key, value]) => [readKey(key), readValue(value)]));
  } else if (children.length === 1 && !DataType.isUnion(type))
    read = (list: Iterable<never>) => Array.from(list, (value) => children[0](value));
  return (value) => (value === null || value === undefined ? null : read(value));
}

/** Reads by column, which is many times faster than Arrow's row proxies. */
export function rowsOf(call: Call, table: Arrow.Table): object[] {
  if (!Array.isArray(table?.schema?.fields) || typeof table.getChildAt !== 'function')
    throw badArgument(call, 'an Arrow table', table);
  const arrow: typeof Arrow = createRequire(import.meta.url)('apache-arrow');
  const names = table.schema.fields.map(({ name }) => name);
  if (new Set(names).size < names.length) throw badArgument(call, 'columns with different names', names);
  const rows = Array.from({ length: table.numRows }, () => ({}));
  for (const [i, { name, type }] of table.schema.fields.entries()) {
    const read = readerOf(arrow, type);
    let row = 0;
    const column = rows.length === 0 ? [] : withRawStrings(arrow, table.getChildAt(i) as Arrow.Vector);
    for (const value of column) setOwn(rows[row++], name, read(value as never));
  }
  return rows;
}
