// A record of what some objects hold, small enough to keep beside a large broadcast and quick to compare.
// Strings and numbers go into a hash. So do the small objects in a large collection, which then cost no memory.
import { types } from 'node:util';
import { crc32 } from 'node:zlib';
import { bufferOf } from '../../codec/bytes.js';
import { areNumbers, isObject, type Properties } from '../../codec/objects.js';
import { withAccessors } from '../recipes.js';

/** A collection with more members is large. */
const SMALL = 32;
/** How many levels of a large collection's members go into its hash. */
const HASHED_LEVELS = 2;
const LONG_STRING = 200;
const number = new Float64Array(1);
const halves = new Int32Array(number.buffer);

/** In place of the key of a field that tasks may change. */
export const FREE: unique symbol = Symbol('free');

export interface Rules {
  /** The fields that tasks may change, as `.name`. */
  free: Set<string>;
  /** Whether a member of a large collection is nothing but its properties. */
  isPlain(object: object): boolean;
}

export class Contents {
  private readonly objects: object[] = [];
  /** For each object, its hash and where its `references` end. */
  private readonly marks: number[] = [];
  private readonly references: unknown[] = [];
  private readonly large: Set<object> = new Set();
  private cursor = 0;
  private hash = 0;
  /** Set while an object is being recorded, and unset while one is being compared. */
  private onChild: ((child: object, key: unknown) => void) | undefined;
  private differs = false;

  constructor(private readonly rules: Rules) {}

  get size(): number {
    return this.objects.length;
  }

  /** `onChild` gets the objects that this one holds, which need records of their own. */
  add(object: object, onChild: (child: object, key: unknown) => void): void {
    this.onChild = onChild;
    this.objects.push(object);
    this.scan(object);
    this.marks.push(this.hash, this.references.length);
  }

  /** The index of the first object that has changed and is not `ignored`, or -1. */
  findChanged(ignored: Set<unknown>): number {
    this.onChild = undefined;
    return this.objects.findIndex((object, i) => {
      if (ignored.has(ArrayBuffer.isView(object) ? object.buffer : object)) return false;
      this.cursor = i === 0 ? 0 : this.marks[2 * i - 1];
      this.differs = false;
      this.scan(object);
      return this.differs || this.hash !== this.marks[2 * i] || this.cursor !== this.marks[2 * i + 1];
    });
  }

  private mix(bits: number): void {
    const mixed = Math.imul(this.hash ^ bits, 0x9e3779b1);
    this.hash = mixed ^ (mixed >>> 15);
  }

  /** Objects go into the hash for `levels` more levels. */
  private value(value: unknown, levels: number, key?: unknown): void {
    if (typeof value === 'number') {
      number[0] = value;
      this.mix(halves[0]);
      this.mix(halves[1] + 1);
    } else if (typeof value === 'string') {
      this.mix(value.length + 2);
      if (value.length > LONG_STRING) this.mix(crc32(value));
      else for (let i = 0; i < value.length; i++) this.mix(value.charCodeAt(i));
    } else if (value === null || value === undefined || typeof value === 'boolean') {
      this.mix(value === true ? -1 : value === false ? -2 : value === null ? -3 : -4);
    } else if (Array.isArray(value) && value.length === 0) {
      // A buffer that has been replaced by a new empty one is as it was.
      this.mix(-7);
    } else if (levels > 0 && typeof value === 'object' && this.isSmall(value)) {
      this.mix(-5);
      this.members(value, levels - 1);
      this.mix(-6);
    } else if (this.onChild === undefined) this.differs ||= this.references[this.cursor++] !== value;
    else {
      this.references.push(value);
      if (isObject(value)) this.onChild(value, key);
    }
  }

  private isSmall(object: object): boolean {
    if (Array.isArray(object)) return object.length <= SMALL;
    if ((this.large.size > 0 && this.large.has(object)) || !this.rules.isPlain(object)) return false;
    let count = 0;
    for (const _ in object) if (++count > SMALL) return !this.large.add(object);
    return true;
  }

  private field(key: string, value: unknown, levels: number): void {
    const { free } = this.rules;
    if (free.size === 0 || !free.has(`.${key}`)) this.value(value, levels, key);
    else if (isObject(value)) this.onChild?.(value, FREE);
  }

  private members(object: object, levels: number): void {
    if (Array.isArray(object)) for (let i = 0; i < object.length; i++) this.value(object[i], levels);
    else if (object instanceof Date) this.value(Date.prototype.getTime.call(object), 0);
    else for (const key in object) if (Object.hasOwn(object, key)) this.field(key, (object as Properties)[key], levels);
  }

  private scan(object: object): void {
    this.hash = 1;
    const levels = sizeOf(object) > SMALL ? HASHED_LEVELS : 0;
    if (ArrayBuffer.isView(object)) this.mix(crc32(bufferOf(object)));
    else if (types.isArrayBuffer(object)) this.mix(crc32(new Uint8Array(object)));
    else if (levels > 0 && Array.isArray(object) && areNumbers(object)) this.mix(crc32(new Float64Array(object)));
    // Getters are user code, and must not run here.
    else if (withAccessors.has(object) || typeof object === 'function') {
      for (const key of Object.keys(object)) this.field(key, Object.getOwnPropertyDescriptor(object, key)?.value, 0);
    } else this.members(object, levels);
    if (object instanceof Map || object instanceof Set) {
      const type = object instanceof Map ? Map : Set;
      (type.prototype.forEach as Map<unknown, unknown>['forEach']).call(object, (value, key) => {
        this.value(key, levels);
        if (type === Map) this.value(value, levels);
      });
    } else if (object instanceof RegExp) this.value(object.lastIndex, 0);
    else if (object instanceof URL || object instanceof URLSearchParams) this.value(object.toString(), 0);
  }
}

/** How many elements, entries or properties the object has. */
export function sizeOf(object: object): number {
  if (Array.isArray(object)) return object.length;
  if (ArrayBuffer.isView(object)) return object.byteLength / 8;
  return object instanceof Map || object instanceof Set ? object.size : Object.keys(object).length;
}
