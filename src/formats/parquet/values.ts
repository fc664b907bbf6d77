// What the stored values of a Parquet column stand for. hyparquet's own conversions round decimals, and share one Date
// or byte array between rows, so it is asked only for the physical values.
import type { SchemaElement } from 'hyparquet';
import { DEFAULT_PARSERS, parseFloat16 } from 'hyparquet/src/convert.js';
import { bufferOf } from '../../codec/bytes.js';
import { decimalText, msOfNanos, textOf } from '../schema/stored-values.js';

type Step = (value: never) => unknown;

/** `decode` gives a value that cannot be changed, once for each of a dictionary. `revive` makes a row's own object of it. */
export interface Conversion {
  decode?: Step;
  revive?: Step;
  isString?: boolean;
}

const DAY_MS = 86_400_000;
const NANOS = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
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

export function conversionOf(element: SchemaElement, timestamps: 'Date' | 'bigint' = 'Date'): Conversion {
  const { type, logical_type: logical, converted_type: converted = '' } = element;
  const name: string = logical?.type ?? converted;
  const toDate = (ms: number): Date => new Date(ms);
  if (type === 'INT96' || name.startsWith('TIMESTAMP')) {
    const unit =
      NANOS[logical?.type === 'TIMESTAMP' ? logical.unit : converted === 'TIMESTAMP_MICROS' ? 'MICROS' : 'MILLIS'];
    const nanosOf: (value: never) => bigint = type === 'INT96' ? nanosOfInt96 : (value: bigint): bigint => value * unit;
    return timestamps === 'bigint'
      ? { decode: nanosOf }
      : { decode: (value: never) => msOfNanos(nanosOf(value)), revive: toDate };
  }
  if (name === 'DATE') return { revive: (days: number) => toDate(days * DAY_MS) };
  if (name === 'DECIMAL') {
    const scale = (logical?.type === 'DECIMAL' ? logical.scale : element.scale) ?? 0;
    return { decode: (value: Uint8Array) => decimalText(digitsOf(value), scale) };
  }
  if (/^(STRING|UTF8|ENUM|JSON)$/.test(name)) return { decode: stringDecoder(), isString: true };
  if (name === 'UUID') return { decode: DEFAULT_PARSERS.uuidFromBytes };
  if (name === 'FLOAT16') return { decode: parseFloat16 };
  if (logical?.type === 'INTEGER' ? !logical.isSigned : name.startsWith('UINT')) {
    return { decode: type === 'INT64' ? (value: bigint) => BigInt.asUintN(64, value) : (value: number) => value >>> 0 };
  }
  return type?.endsWith('BYTE_ARRAY') ? { revive: (bytes: Uint8Array) => new Uint8Array(bytes) } : {};
}
