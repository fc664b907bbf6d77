// Keys as bytes. Equal keys give equal bytes, the bytes sort in the order of the keys, and no key's bytes are a
// prefix of another's. So equality, hash and order are all defined here, and cannot disagree.
import { types } from 'node:util';
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';
import { type ByteReader, ByteWriter } from './bytes.js';
import { isDense, isPlainArray, isPlainObject, setOwn } from './objects.js';
import { dateAt, PreciseDate } from './precise-date.js';
import { describeType } from './refusal.js';

// Types sort in the order of their tags. END closes a string, bytes, an array or an object.
export const END = 0;
const ESCAPE = 1;
export const UNDEFINED = 2;
export const NULL = 3;
export const FALSE = 4;
export const TRUE = 5;
export const NUMBER = 6;
export const NEGATIVE_BIGINT = 7;
export const BIGINT = 8;
export const DATE = 9;
export const STRING = 10;
export const BYTES = 11;
export const ARRAY = 12;
export const OBJECT = 13;

const MAX_DEPTH = 100;
const float = new DataView(new ArrayBuffer(8));

/**
 * Appends the encoding of `key`. Returns false when `readKey` would give an equal key that can be told from
 * this one (`-0`, another property order), so that the caller can keep the original as well.
 */
export function writeKey(out: ByteWriter, key: unknown, depth = 0): boolean {
  if (typeof key === 'string') {
    writeString(out, STRING, key);
    return true;
  }
  if (typeof key === 'number') {
    writeNumber(out, NUMBER, key);
    return !Object.is(key, -0);
  }
  return writeOther(out, key, depth);
}

/** UTF-16 code units, each in the one to three bytes that UTF-8 would give it. That keeps the order of `<`. */
function writeString(out: ByteWriter, tag: number, text: string): void {
  const size = text.length;
  out.reserve(size * 3 + 2);
  const bytes = out.bytes;
  let at = out.length;
  bytes[at++] = tag;
  for (let i = 0; i < size; i++) {
    const code = text.charCodeAt(i);
    if (code > ESCAPE && code < 0x80) {
      bytes[at++] = code;
    } else if (code <= ESCAPE) {
      bytes[at++] = ESCAPE;
      bytes[at++] = code + 1;
    } else if (code < 0x800) {
      bytes[at++] = 0xc0 | (code >> 6);
      bytes[at++] = 0x80 | (code & 63);
    } else {
      bytes[at++] = 0xe0 | (code >> 12);
      bytes[at++] = 0x80 | ((code >> 6) & 63);
      bytes[at++] = 0x80 | (code & 63);
    }
  }
  bytes[at++] = END;
  out.length = at;
}

/** The bits of the double, flipped so that they sort as an unsigned integer. NaN sorts last. */
function writeNumber(out: ByteWriter, tag: number, value: number): void {
  const at = out.skip(9);
  const view = out.view;
  view.setUint8(at, tag);
  if (Number.isNaN(value)) {
    view.setInt32(at + 1, -1);
    view.setInt32(at + 5, -1);
    return;
  }
  view.setFloat64(at + 1, value === 0 ? 0 : value);
  const high = view.getInt32(at + 1);
  const sign = high >> 31;
  view.setInt32(at + 1, high ^ (sign | -0x80000000));
  view.setInt32(at + 5, view.getInt32(at + 5) ^ sign);
}

function writeOther(out: ByteWriter, key: unknown, depth: number): boolean {
  if (depth > MAX_DEPTH) {
    throw new FiresteelError(
      'BAD_ROW',
      `A key contains itself, or is nested over ${MAX_DEPTH} deep. Use a flatter key.`,
    );
  }
  let exact = true;
  if (Array.isArray(key) && isPlainArray(key)) {
    out.byte(ARRAY);
    exact = isDense(key);
    for (let i = 0; i < key.length; i++) if (!writeKey(out, key[i], depth + 1)) exact = false;
    out.byte(END);
  } else if (key === undefined) out.byte(UNDEFINED);
  else if (key === null) out.byte(NULL);
  else if (typeof key === 'boolean') out.byte(key ? TRUE : FALSE);
  else if (typeof key === 'bigint') writeBigint(out, key);
  else if (isPlainObject(key) && Object.getOwnPropertySymbols(key).length === 0) {
    const names = Object.keys(key);
    if (names.some((name, i) => i > 0 && names[i - 1] > name) || Object.getPrototypeOf(key) === null) {
      exact = false;
      names.sort();
    }
    out.byte(OBJECT);
    for (const name of names) {
      writeString(out, STRING, name);
      if (!writeKey(out, key[name], depth + 1)) exact = false;
    }
    out.byte(END);
  } else if (types.isDate(key)) writeDate(out, key);
  else if (types.isUint8Array(key)) {
    writeString(out, BYTES, Buffer.from(key).toString('latin1'));
    exact = Buffer.isBuffer(key);
  } else throw badKey(key);
  return exact;
}

/** A time between two milliseconds is written as halfway between them, and then its nanoseconds. */
function writeDate(out: ByteWriter, date: Date): void {
  const nanos = PreciseDate.nanosOf(date);
  writeNumber(out, DATE, date.getTime() + (nanos === 0 ? 0 : 0.5));
  if (nanos === 0) return;
  const at = out.skip(4);
  out.view.setUint32(at, nanos);
}

function badKey(key: unknown): FiresteelError {
  const what = isPlainObject(key) ? 'an object with symbol properties' : describeType(key);
  return new FiresteelError(
    'BAD_ROW',
    `Cannot use ${what} as a key: ${show(key)}. Keys may be strings, numbers, bigints, booleans, null, undefined, ` +
      'Dates, bytes, and arrays and plain objects of these. Map the key to one of those.',
  );
}

/** The number of hex digits, then the digits; all inverted for a negative number. */
function writeBigint(out: ByteWriter, value: bigint): void {
  const digits = (value < 0n ? -value : value).toString(16);
  out.byte(value < 0n ? NEGATIVE_BIGINT : BIGINT);
  const start = out.skip(4 + digits.length);
  out.view.setUint32(start, digits.length);
  out.bytes.write(digits, start + 4, 'latin1');
  if (value < 0n) invert(out.bytes, start, out.length);
}

/** Flips every bit in a range, which exactly reverses the order of encoded keys. */
export function invert(bytes: Uint8Array, start: number, end: number): void {
  for (let i = start; i < end; i++) bytes[i] = ~bytes[i];
}

export function readKey(input: ByteReader): unknown {
  const tag = input.byte();
  if (tag === STRING) return readString(input);
  if (tag === NUMBER) return readNumber(input);
  return readOther(input, tag);
}

function readOther(input: ByteReader, tag: number): unknown {
  switch (tag) {
    case ARRAY: {
      const items: unknown[] = [];
      while (input.bytes[input.position] !== END) items.push(readKey(input));
      input.position++;
      return items;
    }
    case OBJECT: {
      const object = {};
      while (input.byte() !== END) setOwn(object, readString(input), readKey(input));
      return object;
    }
    case UNDEFINED:
      return undefined;
    case NULL:
      return null;
    case FALSE:
    case TRUE:
      return tag === TRUE;
    case DATE: {
      const ms = readNumber(input);
      return Math.abs(ms % 1) === 0.5 ? dateAt(ms - 0.5, input.raw(4).readUInt32BE()) : new Date(ms);
    }
    case BYTES:
      return Buffer.from(readString(input), 'latin1');
    default: {
      const negative = tag === NEGATIVE_BIGINT;
      const size = input.raw(4).readInt32BE();
      const digits = Buffer.from(input.raw(negative ? ~size : size));
      if (negative) invert(digits, 0, digits.length);
      return BigInt(`0x${digits.toString('latin1')}`) * (negative ? -1n : 1n);
    }
  }
}

function numberAt(view: DataView, at: number): number {
  const high = view.getInt32(at);
  const sign = ~high >> 31;
  float.setInt32(0, high ^ (sign | -0x80000000));
  float.setInt32(4, view.getInt32(at + 4) ^ sign);
  return float.getFloat64(0);
}

function readNumber(input: ByteReader): number {
  const value = numberAt(input.view, input.position);
  input.position += 8;
  // Whole numbers go back to being small integers, which V8 neither boxes nor converts when they index an array.
  return (value | 0) === value ? value | 0 : value;
}

function readString(input: ByteReader): string {
  const bytes = input.bytes;
  const start = input.position;
  let at = start;
  while (bytes[at] > ESCAPE && bytes[at] < 0x80) at++;
  let text = input.latin1(start, at);
  for (let byte = bytes[at++]; byte !== END; byte = bytes[at++]) {
    let code = byte;
    if (byte === ESCAPE) code = bytes[at++] - 1;
    else if (byte >= 0xe0) code = ((byte & 15) << 12) | ((bytes[at++] & 63) << 6) | (bytes[at++] & 63);
    else if (byte >= 0xc0) code = ((byte & 31) << 6) | (bytes[at++] & 63);
    text += String.fromCharCode(code);
  }
  input.position = at;
  return text;
}

/** The length of the encoded key at `start`, which is not text, bytes, an array or an object. */
export function scalarKeyLength(view: DataView, start: number): number {
  const tag = view.getUint8(start);
  if (tag < NUMBER) return 1;
  if (tag === NUMBER) return 9;
  if (tag !== DATE) return 5 + (tag === BIGINT ? view.getInt32(start + 1) : ~view.getInt32(start + 1));
  return Math.abs(numberAt(view, start + 1) % 1) === 0.5 ? 13 : 9;
}

const scratch = new ByteWriter();

/** The encoding of `key` as a string: `===` on these is key equality, and `<` is key order. */
export function keyText(key: unknown, maxBytes: number = Infinity): string {
  scratch.length = 0;
  writeKey(scratch, key);
  return scratch.bytes.toString('latin1', 0, Math.min(scratch.length, maxBytes));
}
