// Turns single values into what a column of each type stores, or finds that they do not fit. Nothing is coerced.
//
// A timestamp becomes a count of its unit, a date days, and a decimal its digits as a bigint.
import { types } from 'node:util';
import { NANOS_PER_MS, PreciseDate } from '../../codec/precise-date.js';
import { DAY_MS } from './stored-values.js';
import { integerOf, MAX_PRECISION, type Scalar, type TimeUnit, UNIT_NANOS } from './types.js';

/** Gives `undefined` for a value that does not fit. */
export type Convert = (value: unknown) => unknown;

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

function integerConverter(bits: number, isSigned: boolean): Convert {
  const [least, limit] = isSigned ? [-(2 ** (bits - 1)), 2 ** (bits - 1)] : [0, 2 ** bits];
  return (value) => {
    if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) return undefined;
    const whole = value as number | bigint;
    if (whole < least || whole >= limit) return undefined;
    return bits === 64 ? BigInt(whole) : Number(whole) || 0;
  };
}

function timestampConverter(unit: TimeUnit): Convert {
  const unitNanos = UNIT_NANOS[unit];
  const perMs = BigInt(NANOS_PER_MS / unitNanos);
  return (value) => {
    if (!types.isDate(value) || Number.isNaN(value.getTime())) return undefined;
    const finer = PreciseDate.nanosOf(value) / unitNanos;
    if (!Number.isInteger(finer)) return undefined;
    if (unit === 'ms') return value.getTime();
    const count = BigInt(value.getTime()) * perMs + BigInt(finer);
    return BigInt.asIntN(64, count) === count ? count : undefined;
  };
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

export function scalarConverter(type: Scalar): Convert {
  const integer = integerOf(type);
  if (integer !== undefined) return integerConverter(integer.bits, integer.isSigned);
  switch (type.kind) {
    case 'string':
      return (value) => (typeof value === 'string' && value.isWellFormed() ? value : undefined);
    case 'uuid':
      return (value) => (typeof value === 'string' && UUID.test(value) ? value : undefined);
    case 'boolean':
    case 'number':
      return (value) => (typeof value === type.kind ? value : undefined);
    case 'float32':
      return (value) =>
        typeof value === 'number' && Number.isFinite(Math.fround(value)) === Number.isFinite(value)
          ? Math.fround(value)
          : undefined;
    case 'timestamp':
      return timestampConverter(type.unit);
    case 'date': {
      const msOf = timestampConverter('ms');
      return (value) => {
        const days = (msOf(value) as number) / DAY_MS;
        return Number.isInteger(days) ? days : undefined;
      };
    }
    case 'time': {
      const convert = integerConverter(type.unit === 'ms' ? 32 : 64, false);
      const perDay = (DAY_MS * NANOS_PER_MS) / UNIT_NANOS[type.unit];
      return (value) => {
        const time = convert(value);
        return time !== undefined && (value as number) < perDay ? time : undefined;
      };
    }
    case 'bytes':
      return (value) => (types.isUint8Array(value) ? new Uint8Array(value) : undefined);
    case 'decimal':
      return (value) => unscaledOf(value, type.precision, type.scale);
    default:
      return () => undefined;
  }
}

/** Whether a column of the type would hold a value whole. With `isExact`, it also has to be read back the same. */
export function fitTest(type: Scalar, isExact: boolean): (value: unknown) => boolean {
  if (type.kind === 'float32') return (value) => typeof value === 'number' && Object.is(Math.fround(value), value);
  if (type.kind === 'bytes') return types.isUint8Array;
  if (type.kind === 'decimal' && type.precision > MAX_PRECISION) return () => false;
  if (type.kind === 'decimal' && isExact) {
    const wholeDigits = type.precision - type.scale;
    const whole = wholeDigits > 0 ? `(0|[1-9]\\d{0,${wholeDigits - 1}})` : '0';
    const spelling = new RegExp(`^(-(?![0.]*$))?${whole}${type.scale > 0 ? `\\.\\d{${type.scale}}` : ''}$`);
    return (value) => typeof value === 'string' && spelling.test(value);
  }
  const convert = scalarConverter(type);
  if (isExact && (type.kind === 'time' || integerOf(type))) return (value) => Object.is(convert(value), value);
  return (value) => convert(value) !== undefined;
}
