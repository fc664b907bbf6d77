// The built-in kinds of object. A shell is what can be made at once; entries and properties go in afterwards,
// which lets objects refer to each other.
import { types } from 'node:util';
import { type ByteReader, type ByteWriter, bufferOf } from './bytes.js';
import { isBuiltinPrototype } from './objects.js';

export interface Shell<T = never> {
  /** The global class. An object with any other prototype belongs to a subclass. */
  name: string;
  test(value: object): boolean;
  write?(out: ByteWriter, value: T): void;
  read(input: ByteReader): object;
  /** True when the shell is the whole value, and its own properties are elements or internals. */
  whole?: boolean;
}

type ViewClass = new (buffer: ArrayBufferLike) => ArrayBufferView;
const globals = globalThis as unknown as Record<string, unknown>;

function writeBytes(out: ByteWriter, bytes: ArrayBufferView): void {
  out.count(bytes.byteLength);
  out.raw(bufferOf(bytes));
}

function readBytes(input: ByteReader): ArrayBuffer {
  return new Uint8Array(input.raw(input.count())).buffer;
}

function view(name: string): Shell<ArrayBufferView> {
  return {
    name,
    test: (value) => ArrayBuffer.isView(value) && Reflect.get(value, Symbol.toStringTag) === name,
    write: writeBytes,
    read: (input) => new (globals[name] as ViewClass)(readBytes(input)),
    whole: true,
  };
}

function textual(type: typeof URL | typeof URLSearchParams): Shell<object> {
  return {
    name: type.name,
    test: (value) => value instanceof type,
    write: (out, value) => out.string(type.prototype.toString.call(value)),
    read: (input) => new type(input.string()),
    whole: true,
  };
}

function error(name: string): Shell {
  return {
    name,
    test: (value) =>
      types.isNativeError(value) && (name === 'Error' || isBuiltinPrototype(Object.getPrototypeOf(value), name)),
    read: () => {
      const made = new (globals[name] as ErrorConstructor)(...(name === 'AggregateError' ? [''] : []));
      for (const key of Reflect.ownKeys(made)) Reflect.deleteProperty(made, key);
      return made;
    },
  };
}

const integerViews = ['Uint8', 'Int8', 'Uint8Clamped', 'Uint16', 'Int16', 'Uint32', 'Int32', 'BigUint64', 'BigInt64'];
export const ERROR_NAMES: string[] = ['Type', 'Range', 'Syntax', 'Reference', 'Eval', 'URI', 'Aggregate', ''].map(
  (prefix) => `${prefix}Error`,
);

/** An object is of the first kind whose test it passes. The index is the kind's encoding, so add to the end. */
export const SHELLS: Shell[] = [
  {
    name: 'Date',
    test: types.isDate,
    write: (out, date: Date) => out.float64(Date.prototype.getTime.call(date)),
    read: (input) => new Date(input.float64()),
  },
  {
    name: 'Array',
    test: Array.isArray,
    write: (out, array: unknown[]) => out.count(array.length),
    read: (input) => new Array(input.count()),
  },
  { name: 'Map', test: types.isMap, read: () => new Map() },
  { name: 'Set', test: types.isSet, read: () => new Set() },
  {
    name: 'Buffer',
    test: Buffer.isBuffer,
    write: writeBytes,
    read: (input) => Buffer.from(readBytes(input)),
    whole: true,
  },
  ...[...integerViews, 'Float32', 'Float64'].map((type) => view(`${type}Array`)),
  view('DataView'),
  {
    name: 'ArrayBuffer',
    test: types.isArrayBuffer,
    write: (out, buffer: ArrayBuffer) => writeBytes(out, new Uint8Array(buffer)),
    read: readBytes,
  },
  {
    name: 'RegExp',
    test: types.isRegExp,
    write: (out, pattern: RegExp) => out.string(`${pattern.flags}/${pattern.source}`),
    read: (input) => {
      const text = input.string();
      return new RegExp(text.slice(text.indexOf('/') + 1), text.slice(0, text.indexOf('/')));
    },
  },
  textual(URL),
  textual(URLSearchParams),
  ...ERROR_NAMES.map(error),
  { name: 'Object', test: () => true, read: () => ({}) },
];

const kinds: WeakMap<object, number> = new WeakMap();

/** The index in `SHELLS` of the object's kind. */
export function kindOf(value: object, prototype: object | null): number {
  const known = prototype === null ? undefined : kinds.get(prototype);
  if (known !== undefined && SHELLS[known].test(value)) return known;
  const kind = SHELLS.findIndex((shell) => shell.test(value));
  if (prototype !== null) kinds.set(prototype, kind);
  return kind;
}
