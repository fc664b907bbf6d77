// What the stored values of a Parquet column stand for. hyparquet's own conversions round decimals, and share one Date
// or byte array between rows, so it is asked only for the physical values.
import type { SchemaElement } from 'hyparquet';
import { DEFAULT_PARSERS, parseFloat16 } from 'hyparquet/src/convert.js';
import { bufferOf } from '../../codec/bytes.js';
import { dateOfCount, NANOS_PER_MS } from '../../codec/precise-date.js';
import { DAY_MS, decimalText, textOf } from '../schema/stored-values.js';
import { integerOf, type Scalar, UNIT_NANOS } from '../schema/types.js';
import type { Rebasing } from './calendar.js';
import { scalarTypeOf } from './types.js';

type Step = (value: never) => unknown;

/** `decode` gives a value that cannot be changed, once for each of a dictionary. `revive` makes a row's own object of it. */
export interface Conversion {
  decode?: Step;
  revive?: Step;
  isString?: boolean;
}

const JULIAN_EPOCH = 2_440_588n;

/** Spark lets the microseconds of a far date wrap around, and they come right if they wrap again. */
function nanosOfInt96(bytes: Uint8Array): bigint {
  const [nanos, day] = [bufferOf(bytes).readBigInt64LE(0), bufferOf(bytes).readInt32LE(8)];
  return BigInt.asIntN(64, (BigInt(day) - JULIAN_EPOCH) * 86_400_000_000n + nanos / 1000n) * 1000n + (nanos % 1000n);
}

/** The values of a page are views of one buffer, and decoding through a view of all of it saves making a Buffer for each. */
function stringDecoder(): Step {
  let page: Buffer = Buffer.alloc(0);
  return (bytes: Uint8Array) => {
    if (page.buffer !== bytes.buffer) page = Buffer.from(bytes.buffer);
    return textOf(page, bytes.byteOffset, bytes.byteOffset + bytes.length);
  };
}

function digitsOf(value: Uint8Array | number | bigint): string {
  if (typeof value !== 'object') return String(value);
  return String(BigInt.asIntN(8 * value.length, BigInt(`0x0${bufferOf(value).toString('hex')}`)));
}

type Timestamps = 'Date' | 'bigint' | undefined;

function timestampConversion(
  { unit, isLocal }: Scalar & { kind: 'timestamp' },
  isInt96: boolean,
  rebasing: Rebasing,
  timestamps: Timestamps,
): Conversion {
  const unitNanos = isInt96 ? 1 : UNIT_NANOS[unit];
  const rebase = isInt96 ? rebasing.int96 : isLocal ? undefined : rebasing.timestamp;
  const countOf = (stored: never): bigint => {
    const count: bigint = isInt96 ? nanosOfInt96(stored) : stored;
    if (rebase === undefined || count >= 0n) return count;
    const ms = dateOfCount(count, unitNanos).getTime();
    return count + BigInt(rebase(ms) - ms) * BigInt(NANOS_PER_MS / unitNanos);
  };
  if (timestamps === 'bigint') return { decode: (stored: never) => countOf(stored) * BigInt(unitNanos) };
  return { decode: isInt96 || rebase ? countOf : undefined, revive: (count: bigint) => dateOfCount(count, unitNanos) };
}

export function conversionOf(element: SchemaElement, rebasing: Rebasing, timestamps: Timestamps): Conversion {
  const type = scalarTypeOf(element);
  const integer = integerOf(type);
  if (integer?.isSigned === false)
    return {
      decode: integer.bits === 64 ? (value: bigint) => BigInt.asUintN(64, value) : (value: number) => value >>> 0,
    };
  if (element.logical_type?.type === 'FLOAT16') return { decode: parseFloat16 };
  switch (type.kind) {
    case 'timestamp':
      return timestampConversion(type, element.type === 'INT96', rebasing, timestamps);
    case 'date':
      return { revive: (days: number) => new Date(rebasing.date?.(days * DAY_MS) ?? days * DAY_MS) };
    case 'decimal':
      return { decode: (value: Uint8Array) => decimalText(digitsOf(value), type.scale) };
    case 'string':
      return { decode: stringDecoder(), isString: true };
    case 'uuid':
      return { decode: DEFAULT_PARSERS.uuidFromBytes };
    case 'bytes':
      return { revive: (bytes: Uint8Array) => new Uint8Array(bytes) };
    default:
      return {};
  }
}
