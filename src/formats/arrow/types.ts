// The type of each column of an Arrow file.
import { Type as ArrowType, DataType, type Field, Precision } from 'apache-arrow';
import { integerKind, NULL, type TimeUnit, type Type } from '../schema/types.js';
import { namesOf } from './validate.js';

/** By Arrow's number for each. Its first is seconds, which a Date holds as milliseconds. */
export const UNITS: TimeUnit[] = ['ms', 'ms', 'us', 'ns'];
const BYTES: ArrowType[] = [ArrowType.Binary, ArrowType.LargeBinary, ArrowType.FixedSizeBinary, ArrowType.BinaryView];

/** One that has no counterpart, such as a union, is left to be found from its values. */
export function typeOfArrow(type: DataType): Type {
  const inner = (field: Field): Type => typeOfArrow(field.type);
  if (DataType.isDictionary(type)) return typeOfArrow(type.dictionary);
  if (DataType.isUtf8(type) || DataType.isLargeUtf8(type) || type.typeId === ArrowType.Utf8View)
    return { kind: 'string' };
  if (BYTES.includes(type.typeId)) return { kind: 'bytes' };
  if (DataType.isBool(type)) return { kind: 'boolean' };
  if (DataType.isInt(type)) return { kind: integerKind(type.bitWidth, type.isSigned) };
  if (DataType.isFloat(type)) return { kind: type.precision === Precision.DOUBLE ? 'number' : 'float32' };
  if (DataType.isDecimal(type)) return { kind: 'decimal', precision: type.precision, scale: type.scale };
  if (DataType.isDate(type)) return { kind: 'date' };
  if (DataType.isTimestamp(type)) return { kind: 'timestamp', unit: UNITS[type.unit], isLocal: !type.timezone };
  if (DataType.isTime(type)) return type.unit === 0 ? { kind: 'int32' } : { kind: 'time', unit: UNITS[type.unit] };
  if (DataType.isStruct(type))
    return {
      kind: 'struct',
      fields: new Map(namesOf(type.children).map((name, i) => [name, inner(type.children[i])])),
    };
  if (DataType.isMap(type)) {
    const [key, value] = type.children[0].type.children.map(inner);
    return { kind: 'map', key, value };
  }
  return type.children?.length === 1 && !DataType.isUnion(type)
    ? { kind: 'list', item: inner(type.children[0]) }
    : NULL;
}
