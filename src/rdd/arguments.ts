// Checks what users pass to operators, for the sake of those who write JavaScript.
import { fileURLToPath } from 'node:url';
import { types } from 'node:util';
import { type Call, capture, showCall } from '../closure/capture.js';
import type { Shipment } from '../closure/parcel.js';
import { sourceOf } from '../codec/objects.js';
import { FiresteelError } from '../common/errors.js';
import { closest } from '../common/spelling.js';
import { show } from '../common/text.js';
import { ASYNC_REMEDY } from '../kernels/checks.js';
import { MAX_PARTITIONS } from '../plan/memory.js';
import { isKnownScheme } from '../stores/index.js';
import { isRemote, partsOf } from '../stores/paths.js';

export { called } from '../closure/capture.js';

export function badArgument(call: Call, expected: string, value: unknown): FiresteelError {
  return new FiresteelError('BAD_ARGUMENT', `${showCall(call)} needs ${expected}, but got ${show(value)}.`);
}

export function checkFunction<F>(call: Call, fn: F): F {
  if (typeof fn !== 'function') throw badArgument(call, 'a function', fn);
  return fn;
}

/** For a function whose result is used at once. */
export function checkSynchronous<F>(call: Call, fn: F): F {
  if (!types.isAsyncFunction(checkFunction(call, fn))) return fn;
  const message = `${showCall(call)} was given an async function, and does not wait for promises.`;
  throw new FiresteelError('BAD_ARGUMENT', `${message} ${ASYNC_REMEDY}`);
}

export function captureFunctions(call: Call, ...functions: unknown[]): Shipment {
  return capture(
    call,
    functions.map((fn) => checkSynchronous(call, fn)),
  );
}

export function checkCount(call: Call, count: number): number {
  if (!Number.isSafeInteger(count) || count < 0) throw badArgument(call, 'a whole number that is not negative', count);
  return count;
}

export function checkPartitions<N extends number | undefined>(call: Call, count: N): N {
  if (count === undefined || (Number.isInteger(count) && count >= 1 && count <= MAX_PARTITIONS)) return count;
  throw badArgument(call, `a number of partitions from 1 to ${MAX_PARTITIONS}`, count);
}

export function checkBoolean(call: Call, name: string, value: boolean): boolean {
  if (typeof value !== 'boolean') throw badArgument(call, `true or false for \`${name}\``, value);
  return value;
}

export function checkChoice<T>(call: Call, name: string, value: T, choices: T[]): T {
  if (!choices.includes(value)) throw badArgument(call, `${choices.map(show).join(' or ')} for \`${name}\``, value);
  return value;
}

export function checkOptions<T extends object>(call: Call, options: T, names: (keyof T & string)[]): T {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw badArgument(call, 'an object of options', options);
  }
  const unknown = Object.keys(options).find((name) => !(names as string[]).includes(name));
  if (unknown === undefined) return options;
  const guess = closest(unknown, names);
  const remedy = guess === undefined ? `Its options are ${names.join(', ')}.` : `Did you mean ${guess}?`;
  throw new FiresteelError('BAD_ARGUMENT', `${showCall(call)} has no option ${show(unknown)}. ${remedy}`);
}

/** A local path, from a string or a `file:` URL. */
export function checkPath(call: Call, path: string | URL): string {
  const text = path instanceof URL ? path.href : path;
  if (typeof text !== 'string' || text === '' || text.includes('\0')) throw badArgument(call, 'a path', path);
  if (text.startsWith('file://')) return fileURLToPath(text);
  if (/^[a-z][a-z0-9]+:\/\//i.test(text)) throw badArgument(call, 'a path on a local disk', path);
  return text;
}

/** A path in any store. */
export function checkStorePath(call: Call, path: string | URL): string {
  const text = path instanceof URL && path.protocol !== 'file:' ? decodeURIComponent(path.href) : path;
  if (typeof text !== 'string' || !isRemote(text) || text.startsWith('file://')) return checkPath(call, text);
  const { scheme, authority } = partsOf(text);
  if (isKnownScheme(scheme) && (authority === '' ? scheme === 'hdfs' : URL.canParse(`http://${authority}`)))
    return text;
  throw badArgument(call, 'a local path, s3://bucket/…, hdfs://nameservice/… or webhdfs://host:port/…', text);
}

export function checkNames(call: Call, option: string, names: readonly string[]): string[] {
  if (Array.isArray(names) && names.every((name) => typeof name === 'string') && new Set(names).size === names.length)
    return [...names];
  throw badArgument(call, `an array of different names for \`${option}\``, names);
}

/** Those of `names` that are given must be true or false. */
export function checkSwitches<T extends object>(call: Call, options: T, ...names: (keyof T & string)[]): void {
  for (const name of names) if (options[name] !== undefined) checkBoolean(call, name, options[name] as boolean);
}

/** The names of the first two parameters, where a function is written with two. */
function twoParametersOf(fn: unknown): string[] | undefined {
  if (typeof fn !== 'function' || fn.length < 2) return undefined;
  return /^(?:async\s*)?(?:function\b[^(]*)?\(([^()]*?),\s*([\w$]+)\s*[,)]/.exec(sourceOf(fn))?.slice(1);
}

/** Refuses `(row, index) => …`, a habit from arrays that would quietly get `undefined`. */
export function checkRowFunction<F>(call: Call, fn: F): F {
  if (!/^(i|idx|index)$/.test(twoParametersOf(fn)?.[1] ?? '')) return fn;
  throw new FiresteelError(
    'BAD_ARGUMENT',
    `${showCall(call)} passes no index to its function. Use zipWithIndex() first.`,
  );
}

/** Refuses `(a, b) => a - b`, which as a key would give a quietly wrong order. */
export function checkKeyFunction<F>(call: Call, fn: F): F {
  checkSynchronous(call, fn);
  if (twoParametersOf(fn) === undefined) return fn;
  throw badArgument(call, 'a function that gives the key of one row, not one that compares two', fn);
}

/** The standard name of an encoding. */
export function checkEncoding(call: Call, encoding: string): string {
  try {
    return new TextDecoder(encoding.replace(/^utf16/i, 'utf-16')).encoding;
  } catch {
    throw badArgument(call, "an `encoding` such as 'utf-8', 'windows-1252' or 'utf-16le'", encoding);
  }
}

export function checkRange(
  call: Call,
  name: string,
  value: number,
  least: number,
  most: number,
  isWhole = false,
): number {
  if (typeof value === 'number' && value >= least && value <= most && (!isWhole || Math.floor(value) === value))
    return value;
  const range = most >= Number.MAX_SAFE_INTEGER ? `of ${least} or more` : `from ${least} to ${most}`;
  throw badArgument(call, `a ${isWhole ? 'whole ' : ''}number ${range} for \`${name}\``, value);
}

export function checkWhole(
  call: Call,
  name: string,
  value: number,
  least: number,
  most: number = Number.MAX_SAFE_INTEGER,
): number {
  return checkRange(call, name, value, least, most, true);
}
