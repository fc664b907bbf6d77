// Checks rows against a schema, and gathers copies of their values by column. The libraries that write Parquet and
// Arrow coerce silently, so they get nothing that has not passed through here.
//
// A Map becomes an array of its entries, and an object an array of its fields. `scalars.ts` has the rest.
import { types } from 'node:util';
import { PreciseDate } from '../../codec/precise-date.js';
import { show } from '../../common/text.js';
import { asRecord, badColumn } from '../refusals.js';
import { kindOf } from './infer.js';
import { type Convert, scalarConverter } from './scalars.js';
import { type Struct, showColumn, showType, type Type } from './types.js';

export interface ColumnOutput {
  schema: Struct;
  compression: string;
}

/** About what a value takes of the heap while it waits and is encoded, besides its own bytes. */
const VALUE_BYTES = 64;
/** A byte array has a header of this size, however short it is. */
const BYTES_HEADER = 256;

/** A row has a column that the schema lacks, or a finer time than its unit. Going through the rows first finds both. */
export class SchemaTooNarrow extends Error {}

export class ColumnBuffer {
  /** The values of each column since the last `take`. */
  private values: unknown[][];
  rows = 0;
  weightBytes = 0;
  private readonly convert: (record: Record<string, unknown>) => unknown[];

  constructor(private readonly schema: Struct) {
    this.values = Array.from(schema.fields, () => []);
    this.convert = this.fieldsOf(schema, []);
  }

  add(row: unknown): void {
    const fields = this.convert(asRecord(row));
    if (fields.length === 0)
      throw badColumn([], 'has no properties, apart from any in partitionBy', 'A file needs at least one column.');
    for (let i = 0; i < fields.length; i++) this.values[i].push(fields[i]);
    this.rows++;
  }

  take(): unknown[][] {
    const { values } = this;
    this.values = Array.from(this.schema.fields, () => []);
    this.rows = this.weightBytes = 0;
    return values;
  }

  private fieldsOf({ fields }: Struct, path: string[]): (record: Record<string, unknown>) => unknown[] {
    const names = [...fields.keys()];
    const converters = [...fields].map(([name, type]) => this.checked(type, [...path, name]));
    return (record) => {
      const extra = Object.keys(record).find((name) => !fields.has(name) && record[name] !== undefined);
      if (extra !== undefined) throw new SchemaTooNarrow(`The column ${showColumn([...path, extra])} has no type`);
      return names.map((name, i) => converters[i](Object.hasOwn(record, name) ? record[name] : null));
    };
  }

  private checked(type: Type, path: string[], isNullable = true): Convert {
    const convert = this.converterOf(type, path);
    const name = showType(type);
    return (value) => {
      this.weightBytes += VALUE_BYTES;
      const converted = value === null || value === undefined ? null : convert(value);
      if (converted !== undefined && (converted !== null || isNullable)) return converted;
      if (type.kind === 'timestamp' && type.unit === 'ms' && types.isDate(value) && PreciseDate.nanosOf(value) > 0)
        throw new SchemaTooNarrow(`The column ${showColumn(path)} has times that are finer than its type`);
      throw badColumn(
        path,
        `has ${show(value)}, which ${isNullable ? `the type ${name}` : "a map's key"} cannot hold`,
        'Map it to a value that fits, or give another type in `schema`.',
      );
    };
  }

  private converterOf(type: Type, path: string[]): Convert {
    const when =
      <T>(kind: Type['kind'], convert: (value: T) => unknown): Convert =>
      (value) =>
        kindOf(value) === kind ? convert(value as T) : undefined;
    const inner = [...path, '[]'];
    switch (type.kind) {
      case 'string':
      case 'bytes': {
        const convert = scalarConverter(type);
        const headerBytes = type.kind === 'bytes' ? BYTES_HEADER : 0;
        return (value) => {
          const converted = convert(value) as string | Uint8Array | undefined;
          this.weightBytes += headerBytes + 3 * (converted?.length ?? 0);
          return converted;
        };
      }
      case 'list': {
        const item = this.checked(type.item, inner);
        return when('list', (value: unknown[]) => Array.from(value, item));
      }
      case 'map': {
        const [key, item] = [this.checked(type.key, inner, false), this.checked(type.value, inner)];
        const entriesOf = (entries: Iterable<[unknown, unknown]>): unknown =>
          Array.from(entries, ([k, v]) => [key(k), item(v)]);
        return (value) =>
          kindOf(value) === 'struct' ? entriesOf(Object.entries(value as object)) : when('map', entriesOf)(value);
      }
      case 'struct':
        return when('struct', this.fieldsOf(type, path));
      default:
        return scalarConverter(type);
    }
  }
}
