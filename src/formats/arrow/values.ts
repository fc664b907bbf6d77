// Arrow's columns as plain data. It reads their buffers itself where the library's getters lose something: they drop a
// leading U+FEFF, round timestamps, and turn a map's keys into property names.
import { type Data, DataType, type RecordBatch, Type, Vector } from 'apache-arrow';
import { bufferOf } from '../../codec/bytes.js';
import { dateOfCount } from '../../codec/precise-date.js';
import { rowMaker } from '../rows.js';
import { decimalText, textOf } from '../schema/stored-values.js';

type Get = (index: number) => unknown;
type Timestamps = 'Date' | 'bigint' | undefined;

const NANOS = [1e9, 1e6, 1e3, 1];

function structGetter(names: string[], fields: Get[]): Get {
  return rowMaker(
    names,
    fields.map((_, i) => `part${i}(input)`),
    fields,
  );
}

function range(start: number | bigint, end: number | bigint, get: Get): unknown[] {
  return Array.from({ length: Number(end) - Number(start) }, (_, i) => get(Number(start) + i));
}

/** For an index that is not null. */
function valueGetter(data: Data, timestamps: Timestamps): Get {
  const { type, values, valueOffsets: offsets } = data;
  const children = (): Get[] => data.children.map((child) => getterOf(child, timestamps));
  if (DataType.isUtf8(type) || DataType.isLargeUtf8(type)) {
    const bytes = bufferOf(values);
    return (i) => textOf(bytes, Number(offsets[i]), Number(offsets[i + 1]));
  }
  if (DataType.isTimestamp(type)) {
    const [counts, unitNanos] = [values as BigInt64Array, NANOS[type.unit]];
    if (timestamps === 'bigint') return (i) => counts[i] * BigInt(unitNanos);
    return type.unit === 0 ? (i) => new Date(1000 * Number(counts[i])) : (i) => dateOfCount(counts[i], unitNanos);
  }
  if (DataType.isDictionary(type)) {
    const parts = (data.dictionary?.data ?? []).map((part) => ({
      length: part.length,
      get: getterOf(part, timestamps),
    }));
    return (i) => {
      let [index, part] = [Number(values[i]), 0];
      if (index < 0) throw new Error('it has a damaged dictionary');
      while (index >= parts[part].length) index -= parts[part++].length;
      return parts[part].get(index);
    };
  }
  if (DataType.isStruct(type)) {
    const names = type.children.map(({ name }) => name);
    if (new Set(names).size < names.length) throw new Error(`it has two fields with one name among ${names}`);
    return structGetter(names, children());
  }
  if (DataType.isMap(type)) {
    const [key, value] = data.children[0].children.map((child) => getterOf(child, timestamps));
    return (i) => new Map(range(offsets[i], offsets[i + 1], (at) => [key(at), value(at)]) as [unknown, unknown][]);
  }
  if (type.children?.length === 1 && !DataType.isUnion(type)) {
    const [item] = children();
    if (DataType.isFixedSizeList(type)) return (i) => range(i * type.listSize, (i + 1) * type.listSize, item);
    return (i) => range(offsets[i], offsets[i + 1], item);
  }
  if (DataType.isDecimal(type)) {
    const width = type.bitWidth / 8;
    const bytes = bufferOf(values);
    const hexAt = (i: number): string =>
      Buffer.from(bytes.subarray(i * width, (i + 1) * width))
        .reverse()
        .toString('hex');
    return (i) => decimalText(String(BigInt.asIntN(type.bitWidth, BigInt(`0x${hexAt(i)}`))), type.scale);
  }
  if (DataType.isInt(type) || (DataType.isFloat(type) && type.precision > 0)) return (i) => values[i];
  const isText = type.typeId === Type.Utf8View;
  const vector = new Vector([isText ? data.clone(Object.create(type, { typeId: { value: Type.BinaryView } })) : data]);
  if (isText) return (i) => textOf(bufferOf(vector.get(i)), 0, Infinity);
  if (DataType.isDate(type)) return (i) => new Date(vector.get(i));
  return (i) => {
    const value = vector.get(i);
    if (value instanceof Uint8Array) return new Uint8Array(value);
    return ArrayBuffer.isView(value) ? Array.from(value as Int32Array) : (value?.toJSON?.() ?? value);
  };
}

function getterOf(data: Data, timestamps: Timestamps): Get {
  if (DataType.isNull(data.type)) return () => null;
  const get = valueGetter(data, timestamps);
  return data.nullCount === 0 ? get : (i) => (data.getValid(i) ? get(i) : null);
}

/** Gives the row at an index of the batch. `columns` are its properties, each with its index in the batch or -1. */
export function rowGetter(batch: RecordBatch, columns: [string, number][], timestamps?: Timestamps): Get {
  const fields = columns.map(
    ([, index]): Get => (index < 0 ? () => null : getterOf(batch.data.children[index], timestamps)),
  );
  return structGetter(
    columns.map(([name]) => name),
    fields,
  );
}
