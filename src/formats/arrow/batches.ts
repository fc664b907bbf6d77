// Builds Arrow's record batches from the values of a `ColumnBuffer`.
import * as arrow from 'apache-arrow';
import { integerOf, type Struct, type Type } from '../schema/types.js';
import { UNITS } from './types.js';

const SCALARS: Record<string, new () => arrow.DataType> = {
  null: arrow.Null,
  string: arrow.Utf8,
  boolean: arrow.Bool,
  number: arrow.Float64,
  float32: arrow.Float32,
  uuid: arrow.Utf8,
  date: arrow.DateDay,
  bytes: arrow.Binary,
};

function fieldsOf({ fields }: Struct): arrow.Field[] {
  return Array.from(fields, ([name, type]) => new arrow.Field(name, typeOf(type), true));
}

function typeOf(type: Type): arrow.DataType {
  const integer = integerOf(type);
  if (integer !== undefined) return new arrow.Int(integer.isSigned, integer.bits as 8 | 16 | 32 | 64);
  switch (type.kind) {
    case 'timestamp':
      return new arrow.Timestamp(UNITS.lastIndexOf(type.unit), type.isLocal ? null : 'UTC');
    case 'time':
      return new arrow.Time(UNITS.lastIndexOf(type.unit), type.unit === 'ms' ? 32 : 64);
    case 'decimal':
      return new arrow.Decimal(type.scale, type.precision, 128);
    case 'list':
      return new arrow.List(new arrow.Field('item', typeOf(type.item), true));
    case 'struct':
      return new arrow.Struct(fieldsOf(type));
    case 'map': {
      const key = new arrow.Field('key', type.key.kind === 'null' ? new arrow.Utf8() : typeOf(type.key), false);
      return new arrow.Map_(
        new arrow.Field(
          'entries',
          new arrow.Struct<{ key: arrow.DataType; value: arrow.DataType }>([
            key,
            new arrow.Field('value', typeOf(type.value), true),
          ]),
          false,
        ),
      );
    }
    default:
      return new SCALARS[type.kind]();
  }
}

function bitsOf(values: unknown[], isSet: (value: unknown) => boolean): Uint8Array {
  const bits = new Uint8Array(8 * Math.ceil(values.length / 64));
  for (let i = 0; i < values.length; i++) if (isSet(values[i])) bits[i >> 3] |= 1 << (i & 7);
  return bits;
}

function offsetsOf(lengths: number[]): Int32Array {
  const offsets = new Int32Array(lengths.length + 1);
  for (let i = 0; i < lengths.length; i++) offsets[i + 1] = offsets[i] + lengths[i];
  return offsets;
}

/** The buffers of a column, besides that of its nulls. The library's builders are slower, and mishandle maps. */
function buffersOf(type: arrow.DataType, values: unknown[]): object {
  const { DataType } = arrow;
  if (DataType.isStruct(type)) {
    return {
      children: type.children.map((field, i) =>
        dataOf(
          field.type,
          values.map((fields) => (fields as unknown[] | null)?.[i] ?? null),
        ),
      ),
    };
  }
  if (DataType.isList(type) || DataType.isMap(type)) {
    const lists = values.map((list) => (list ?? []) as unknown[]);
    return {
      valueOffsets: offsetsOf(lists.map(({ length }) => length)),
      child: dataOf(type.children[0].type, lists.flat()),
    };
  }
  if (DataType.isUtf8(type)) {
    const texts = values.map((text) => (text ?? '') as string);
    return { valueOffsets: offsetsOf(texts.map((text) => Buffer.byteLength(text))), data: Buffer.from(texts.join('')) };
  }
  if (DataType.isBinary(type)) {
    const items = values.map((bytes) => (bytes ?? new Uint8Array(0)) as Uint8Array);
    return { valueOffsets: offsetsOf(items.map(({ length }) => length)), data: Buffer.concat(items) };
  }
  if (DataType.isBool(type)) return { data: bitsOf(values, Boolean) };
  const asBigInt = (value: unknown): bigint => BigInt((value ?? 0) as number);
  if (DataType.isDecimal(type)) {
    return {
      data: new Uint32Array(BigInt64Array.from(values.map(asBigInt).flatMap((value) => [value, value >> 64n])).buffer),
    };
  }
  if (DataType.isNull(type)) return {};
  return {
    data: type.ArrayType.from(
      values,
      type.ArrayType.name.startsWith('Big') ? asBigInt : (value: unknown) => value ?? 0,
    ),
  };
}

function dataOf(type: arrow.DataType, values: unknown[]): arrow.Data {
  const nullCount = values.reduce((count: number, value) => count + Number(value === null), 0);
  const nullBitmap = nullCount === 0 ? undefined : bitsOf(values, (value) => value !== null);
  return arrow.makeData({ type, length: values.length, nullCount, nullBitmap, ...buffersOf(type, values) });
}

export function arrowSchemaOf(schema: Struct): arrow.Schema {
  return new arrow.Schema(fieldsOf(schema));
}

export function batchOf(schema: arrow.Schema, columns: unknown[][]): arrow.RecordBatch {
  const children = schema.fields.map(({ type }, i) => dataOf(type, columns[i]));
  const type = new arrow.Struct(schema.fields);
  return new arrow.RecordBatch(
    schema,
    arrow.makeData({ type, length: columns[0]?.length ?? 0, nullCount: 0, children }),
  );
}
