// Catches the writes to captured state that source analysis cannot see, such as `remember(list, row)`, by comparing
// every object in it with a record that was made before the first task.
import { types } from 'node:util';
import { crc32 } from 'node:zlib';
import { bufferOf } from '../../codec/bytes.js';
import { areNumbers, classOfPrototype, isNative, isObject, type Properties } from '../../codec/objects.js';
import { showAccess } from '../../common/text.js';
import type { StatePolicy } from '../parcel.js';
import { withAccessors } from '../recipes.js';
import { byName, revived } from '../revive.js';
import { isImportObject, showVariable } from '../write-messages.js';

/** Short arrays of numbers are mixed into the hash one by one. */
const BULK_LENGTH = 64;
const number = new Float64Array(1);
const halves = new Int32Array(number.buffer);

/** The contents of a list of objects: a hash of the numbers in each, and all its other values as they are. */
class Contents {
  private readonly objects: object[] = [];
  private readonly hashes: number[] = [];
  private readonly values: unknown[] = [];
  private cursor = 0;
  private hash = 0;
  /** Set while an object is being recorded, and unset while one is being compared. */
  private onChild: ((child: object, key: unknown) => void) | undefined;
  private differs = false;

  constructor(private readonly free: Set<string>) {}

  get size(): number {
    return this.objects.length;
  }

  /** `onChild` gets the objects that this one holds. */
  add(object: object, onChild: (child: object, key: unknown) => void): void {
    this.onChild = onChild;
    this.objects.push(object);
    this.scan(object);
    this.hashes.push(this.hash, this.values.length);
  }

  /** The index of the first object that has changed and is not `ignored`, or -1. */
  findChanged(ignored: Set<unknown>): number {
    this.onChild = undefined;
    for (let i = 0; i < this.objects.length; i++) {
      const object = this.objects[i];
      this.cursor = i === 0 ? 0 : this.hashes[2 * i - 1];
      this.differs = false;
      this.scan(object);
      const isSame = !this.differs && this.hash === this.hashes[2 * i] && this.cursor === this.hashes[2 * i + 1];
      if (!isSame && !ignored.has(ArrayBuffer.isView(object) ? object.buffer : object)) return i;
    }
    return -1;
  }

  private mix(bits: number): void {
    this.hash = Math.imul(this.hash ^ bits, 0x9e3779b1);
    this.hash ^= this.hash >>> 15;
  }

  private value(value: unknown, key?: unknown): void {
    if (typeof value === 'number') {
      number[0] = value;
      this.mix(halves[0]);
      this.mix(halves[1] + 1);
    } else if (this.onChild === undefined) this.differs ||= this.values[this.cursor++] !== value;
    else {
      this.values.push(value);
      if (isObject(value)) this.onChild(value, key);
    }
  }

  private field(key: string, value: unknown): void {
    if (this.free.size === 0 || !this.free.has(`.${key}`)) this.value(value, key);
    else if (isObject(value)) this.onChild?.(value, FREE);
  }

  private scan(object: object): void {
    this.hash = 1;
    if (Array.isArray(object)) {
      if (object.length > BULK_LENGTH && areNumbers(object)) this.mix(crc32(new Float64Array(object)));
      else for (let i = 0; i < object.length; i++) this.value(object[i]);
      return;
    }
    if (ArrayBuffer.isView(object) || object instanceof ArrayBuffer) {
      this.mix(crc32(ArrayBuffer.isView(object) ? bufferOf(object) : new Uint8Array(object)));
      return;
    }
    if (object instanceof Map || object instanceof Set) {
      const type = object instanceof Map ? Map : Set;
      (type.prototype.forEach as Map<unknown, unknown>['forEach']).call(object, (value, key) => {
        this.value(key);
        this.value(value);
      });
    } else if (object instanceof Date) this.value(Date.prototype.getTime.call(object));
    else if (object instanceof RegExp) this.value(object.lastIndex);
    else if (object instanceof URL || object instanceof URLSearchParams) this.value(object.toString());
    // Getters are user code, and must not run here.
    if (withAccessors.has(object) || typeof object === 'function') {
      for (const key of Object.keys(object)) this.field(key, Object.getOwnPropertyDescriptor(object, key)?.value);
    } else {
      for (const key in object) if (Object.hasOwn(object, key)) this.field(key, (object as Properties)[key]);
    }
  }
}

const FREE = Symbol('a field that tasks may change');

/** An object whose inside is the business of a package or of the language, and may change in ordinary use. */
function isOpaque(object: object): boolean {
  const prototype = Object.getPrototypeOf(object);
  if (prototype === Object.prototype || prototype === Array.prototype || prototype === null) return false;
  const type = classOfPrototype(prototype);
  return (
    object instanceof RegExp ||
    (type !== undefined &&
      !revived.has(type) &&
      !isNative(type) &&
      !ArrayBuffer.isView(object) &&
      !(object instanceof URL) &&
      !(object instanceof URLSearchParams))
  );
}

/** A value to watch, and what to call it. */
export type Root = [name: string, value: unknown];

export class Watch {
  /** What no task may change, and for each object the variable that leads to it. */
  private readonly strict: Contents;
  private readonly names: [firstIndex: number, name: string][] = [];
  /** The insides of packages' objects, which a task may change if the next gets a fresh copy. */
  private readonly loose: Contents;
  private readonly variables: { name: string; read(): unknown; value: unknown }[] = [];
  /** What tasks may change under one name, and so under any. */
  private readonly ignored: Set<unknown> = new Set();
  private readonly free: Set<string>;
  private lastCheck = { endedAt: 0, durationMs: 0 };

  /** No task may have used the values yet. The state of classes is left to a watch that has them as its roots. */
  constructor(
    roots: Root[],
    private readonly policy: Pick<StatePolicy, 'free' | 'filled'>,
  ) {
    this.free = new Set(policy.free);
    this.strict = new Contents(this.free);
    this.loose = new Contents(new Set());
    const seen: Set<unknown> = new Set();
    const queue = [...roots];
    const own = new Set(roots.map(([, value]) => value));
    for (const [name, value] of queue) {
      this.names.push([this.strict.size, name]);
      this.record(value, name, seen, (fn) => {
        if (own.has(fn) || !revived.get(fn)?.isClass) queue.push(...this.rootsIn(fn));
        return own.has(fn) || !revived.get(fn)?.isClass;
      });
    }
  }

  /** The values that a function closes over. Those that it assigns to are watched as variables too. */
  private rootsIn(fn: object): Root[] {
    const { constants = [], assigned = [] } = revived.get(fn) ?? {};
    for (const [name, read] of assigned) if (!this.free.has(name)) this.variables.push({ name, read, value: read() });
    const all = [...constants, ...assigned.map(([name, read]): Root => [name, read()])];
    for (const [name, value] of all) if (this.free.has(name)) this.ignore(value);
    const prototype = Object.getOwnPropertyDescriptor(fn, 'prototype')?.value;
    const methods = isObject(prototype) ? Object.values(Object.getOwnPropertyDescriptors(prototype)) : [];
    return [...all.filter(([name]) => !this.free.has(name)), ...methods.map(({ value }): Root => ['', value])];
  }

  private ignore(value: unknown): void {
    this.ignored.add(ArrayBuffer.isView(value) ? value.buffer : value);
  }

  private record(root: unknown, name: string, seen: Set<unknown>, enters: (fn: object) => boolean): void {
    const stack: object[] = [];
    const looseStack: object[] = [];
    const take = (child: object, isFilled: boolean, isLoose: boolean): void => {
      if (seen.has(child) || byName.has(child) || types.isProxy(child)) return;
      seen.add(child);
      if (typeof child === 'function' && !(revived.has(child) && enters(child))) return;
      (isLoose || (!isFilled && isOpaque(child)) ? looseStack : stack).push(child);
    };
    const onChild = (child: object, key: unknown): void => {
      if (key === FREE) this.ignore(child);
      else take(child, key !== undefined && this.policy.filled.includes(`.${key}`), false);
    };
    if (isObject(root)) take(root, this.policy.filled.includes(name), false);
    const label =
      isImportObject(name) && isObject(root) ? Object.keys(root).map((key) => showVariable(name, showAccess(key))) : [];
    if (label.length > 0) this.names[this.names.length - 1][1] = label.join('` or `');
    for (let object = stack.pop(); object !== undefined; object = stack.pop()) this.strict.add(object, onChild);
    for (let object = looseStack.pop(); object !== undefined; object = looseStack.pop()) {
      this.loose.add(object, (child) => take(child, false, typeof child !== 'function'));
    }
  }

  /**
   * `written` names a variable whose state has changed. `isStale` is also true when only the inside of a package's
   * object or a regular expression has. Unless this is the `last` chance, a check that would take over a tenth of the time waits.
   */
  check(isLast: boolean): { written?: string; isStale: boolean } {
    const began = performance.now();
    const { endedAt, durationMs } = this.lastCheck;
    if (!isLast && durationMs > 1 && began - endedAt < 10 * durationMs) return { isStale: false };
    const index = this.strict.findChanged(this.ignored);
    const variable = this.variables.find(({ read, value }) => !Object.is(read(), value));
    const written = variable?.name ?? this.names.findLast(([firstIndex]) => firstIndex <= index)?.[1];
    const isStale = written !== undefined || this.loose.findChanged(this.ignored) >= 0;
    this.lastCheck = { endedAt: performance.now(), durationMs: performance.now() - began };
    return { written: written && showVariable(written, ''), isStale };
  }
}
