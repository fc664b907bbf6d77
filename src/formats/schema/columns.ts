// Checks rows against a schema, and gathers copies of their values by column. The libraries that write Parquet and
// Arrow coerce silently, so they get nothing that has not passed through here.
//
// A timestamp becomes milliseconds, a date days, a decimal its digits as a bigint, a Map an array of its entries, and
// an object an array of its fields.
import { show } from '../../common/text.js';
import { asRecord, badColumn } from '../refusals.js';
import { kindOf } from './infer.js';
import type { Struct, Type } from './types.js';

export interface ColumnOutput {
  schema: Struct;
  compression: string;
}

const DAY_MS = 86_400_000;
/** About what a value takes of the heap while it waits and is encoded, besides its own bytes. */
const VALUE_BYTES = 64;

/** Gives `undefined` for a value that does not fit. */
type Convert = (value: unknown) => unknown;

function int64Of(value: unknown): bigint | undefined {
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? value : undefined;
  return Number.isSafeInteger(value) ? BigInt(value as number) : undefined;
}

function msOf(value: unknown): number | undefined {
  const ms = kindOf(value) === 'timestamp' ? (value as Date).getTime() : Number.NaN;
  return Number.isNaN(ms) ? undefined : ms;
}

/** Digits past the scale are never rounded away. */
function unscaledOf(value: unknown, precision: number, scale: number): bigint | undefined {
  const text = typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint' ? String(value) : '';
  const [, whole, fraction = '', exponent = 0] = /^([+-]?\d+)(?:\.(\d+))?(?:e([+-]?\d{1,3}))?$/i.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const shift = scale + Number(exponent) - fraction.length;
  const [digits, power] = [BigInt(whole + fraction), 10n ** BigInt(Math.abs(shift))];
  const unscaled = shift >= 0 ? digits * power : digits / power;
  return (shift >= 0 || digits % power === 0n) && String(unscaled).replace('-', '').length <= precision
    ? unscaled
    : undefined;
}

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
      if (extra !== undefined)
        throw badColumn([...path, extra], 'is not in the `schema`', 'Add it there, or leave it out of the rows.');
      return names.map((name, i) => converters[i](Object.hasOwn(record, name) ? record[name] : null));
    };
  }

  private checked(type: Type, path: string[], isNullable = true): Convert {
    const convert = this.converterOf(type, path);
    const name = type.kind === 'decimal' ? `decimal(${type.precision},${type.scale})` : type.kind;
    return (value) => {
      this.weightBytes += VALUE_BYTES;
      const converted = value === null || value === undefined ? null : convert(value);
      if (converted !== undefined && (converted !== null || isNullable)) return converted;
      throw badColumn(
        path,
        `has ${show(value)}, which ${isNullable ? `the type ${name}` : "a map's key"} cannot hold`,
        'Map it to a value that fits, or give another type in `schema`.',
      );
    };
  }

  private weighed<T extends { length: number }>(value: T): T {
    this.weightBytes += 3 * value.length;
    return value;
  }

  private converterOf(type: Type, path: string[]): Convert {
    const when =
      <T>(kind: Type['kind'], convert: (value: T) => unknown): Convert =>
      (value) =>
        kindOf(value) === kind ? convert(value as T) : undefined;
    const inner = [...path, '[]'];
    switch (type.kind) {
      case 'string':
        return (value) => (typeof value === 'string' && value.isWellFormed() ? this.weighed(value) : undefined);
      case 'boolean':
      case 'number':
        return (value) => (typeof value === type.kind ? value : undefined);
      case 'float32':
        return when('number', (value: number) =>
          Number.isFinite(Math.fround(value)) === Number.isFinite(value) ? Math.fround(value) : undefined,
        );
      case 'int32':
        return (value) =>
          BigInt.asIntN(32, int64Of(value) ?? 2n ** 32n) === int64Of(value) ? Number(value) | 0 : undefined;
      case 'int64':
        return int64Of;
      case 'timestamp':
        return msOf;
      case 'date':
        return (value) => ((msOf(value) ?? 1) % DAY_MS === 0 ? (msOf(value) as number) / DAY_MS : undefined);
      case 'bytes':
        return when('bytes', (value: Uint8Array) => this.weighed(new Uint8Array(value)));
      case 'decimal':
        return (value) => unscaledOf(value, type.precision, type.scale);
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
      case 'null':
        return () => undefined;
    }
  }
}
