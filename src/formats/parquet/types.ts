// The type of each column of a Parquet file.
import type { FileMetaData, SchemaElement, SchemaTree } from 'hyparquet';
import { integerKind, NULL, type Scalar, type TimeUnit, type Type } from '../schema/types.js';
import { layoutOf } from './layout.js';

const UNITS: Record<string, TimeUnit> = { MILLIS: 'ms', MICROS: 'us', NANOS: 'ns' };
const PLAIN: Record<string, 'boolean' | 'int32' | 'int64' | 'float32' | 'number' | undefined> = {
  BOOLEAN: 'boolean',
  INT32: 'int32',
  INT64: 'int64',
  FLOAT: 'float32',
  DOUBLE: 'number',
};

/** Newer writers give a logical type, and older ones only a converted type. */
export function scalarTypeOf(element: SchemaElement): Scalar {
  const { type = '', logical_type: logical, converted_type: converted = '' } = element;
  const name: string = logical?.type ?? converted;
  const unit = UNITS[logical !== undefined && 'unit' in logical ? logical.unit : converted.replace(/.*_/, '')];
  // Spark, which writes most INT96 columns, has microseconds, and cannot read a timestamp of nanoseconds.
  if (type === 'INT96') return { kind: 'timestamp', unit: 'us' };
  if (name.startsWith('TIMESTAMP'))
    return { kind: 'timestamp', unit, isLocal: logical?.type === 'TIMESTAMP' && !logical.isAdjustedToUTC };
  if (name.startsWith('TIME')) return { kind: 'time', unit };
  if (name === 'DATE') return { kind: 'date' };
  if (name === 'DECIMAL') {
    const { precision = 0, scale = 0 } = logical?.type === 'DECIMAL' ? logical : element;
    return { kind: 'decimal', precision, scale };
  }
  if (/^(STRING|UTF8|ENUM|JSON)$/.test(name)) return { kind: 'string' };
  if (name === 'UUID') return { kind: 'uuid' };
  if (name === 'FLOAT16') return { kind: 'float32' };
  if (name === 'NULL') return { kind: 'null' };
  if (logical?.type === 'INTEGER') return { kind: integerKind(logical.bitWidth, logical.isSigned) };
  if (/^U?INT_/.test(name)) return { kind: integerKind(Number(name.replace(/.*_/, '')), name.startsWith('INT')) };
  return { kind: PLAIN[type] ?? 'bytes' };
}

/** Gives a function that finds the type of a column of the file. */
export function typeFinder({ row_groups: groups }: FileMetaData): (node: SchemaTree) => Type {
  const withValues: Set<string> = new Set();
  for (const { meta_data: chunk } of groups.flatMap(({ columns }) => columns)) {
    if (chunk?.num_values && chunk.statistics?.null_count !== chunk.num_values)
      withValues.add(JSON.stringify(chunk.path_in_schema));
  }
  const fieldType = (node: SchemaTree): Type =>
    node.element.repetition_type === 'REPEATED' ? { kind: 'list', item: contentType(node) } : contentType(node);
  const contentType = (node: SchemaTree): Type => {
    if (node.children.length === 0)
      return { ...scalarTypeOf(node.element), isEmpty: !withValues.has(JSON.stringify(node.path)) };
    const layout = layoutOf(node);
    switch (layout.kind) {
      case 'map':
        return { kind: 'map', key: fieldType(layout.entry.children[0]), value: fieldType(layout.entry.children[1]) };
      case 'list':
        return { kind: 'list', item: layout.item ? fieldType(layout.item) : contentType(layout.repeated) };
      case 'struct':
        return { kind: 'struct', fields: new Map(node.children.map((own) => [own.element.name, fieldType(own)])) };
      case 'variant':
        return NULL;
    }
  };
  return fieldType;
}
