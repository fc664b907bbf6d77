// Questions about objects that must get the same answer for objects from another realm (`node:vm`, jest).

export type AnyFunction = (...args: never[]) => unknown;
export type Properties = Record<PropertyKey, unknown>;

export function isObject(value: unknown): value is Properties {
  return (typeof value === 'object' && value !== null) || typeof value === 'function';
}

export function sourceOf(fn: object): string {
  return Function.prototype.toString.call(fn);
}

export function isNative(fn: object): boolean {
  return sourceOf(fn).endsWith('{ [native code] }');
}

/** The class whose instances have exactly this prototype. */
export function classOfPrototype(prototype: object): AnyFunction | undefined {
  const type = Object.getOwnPropertyDescriptor(prototype, 'constructor')?.value;
  return typeof type === 'function' && type.prototype === prototype ? type : undefined;
}

/** Whether this is the prototype of the language's own class `name`. */
export function isBuiltinPrototype(prototype: object, name: string): boolean {
  if (prototype === (globalThis as unknown as Record<string, AnyFunction>)[name].prototype) return true;
  const type = classOfPrototype(prototype);
  return type?.name === name && isNative(type);
}

export function isPlainObject(value: unknown): value is Properties {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || isBuiltinPrototype(prototype, 'Object');
}

/** Adds a property even where assignment would run a setter instead, as it does for `__proto__`. */
export function setOwn(object: object, key: PropertyKey, value: unknown, enumerable = true): void {
  if (enumerable && !(key in object)) (object as Properties)[key] = value;
  else Object.defineProperty(object, key, { value, enumerable, writable: true, configurable: true });
}

/** Whether the value is an array with no holes and no properties besides its elements. */
export function isDense(value: unknown): value is unknown[] {
  if (!Array.isArray(value)) return false;
  // V8 has the names of the first indices ready, and has to make the others.
  if ((value.length < 64 ? Object.keys(value) : Object.values(value)).length !== value.length) return false;
  for (let i = 0; i < value.length; i++) if (value[i] === undefined && !(i in value)) return false;
  return true;
}

export function isPlainArray(array: unknown[]): boolean {
  const prototype = Object.getPrototypeOf(array);
  return prototype === Array.prototype || isBuiltinPrototype(prototype, 'Array');
}

/** Whether `names`, the enumerable properties of the object, are all that it has. */
export function isRecord(value: object, names: string[]): boolean {
  return Object.getOwnPropertyNames(value).length === names.length && Object.getOwnPropertySymbols(value).length === 0;
}

export function areNumbers(items: unknown[]): boolean {
  for (let i = 0; i < items.length; i++) if (typeof items[i] !== 'number') return false;
  return true;
}

/** What `value?.a?.b` gives, for the path `['a', 'b']`. */
export function valueAt(value: unknown, path: string[]): unknown {
  return path.reduce((owner, key) => (owner as Properties | undefined)?.[key], value);
}
