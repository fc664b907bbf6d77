// Values to bytes, exactly or not at all. Each value stands alone, and keeps its inner sharing and cycles.
import { FiresteelError } from '../common/errors.js';
import { ByteWriter } from './bytes.js';
import type { ClassNamer } from './classes.js';
import { areNumbers, isBuiltinPrototype, isDense, isRecord, type Properties } from './objects.js';
import { PreciseDate } from './precise-date.js';
import { describeType, explainRowRefusal, Refusal, within } from './refusal.js';
import { MAX_SHAPE_SIZE, writeShape } from './shapes.js';
import { kindOf, SHELLS } from './shells.js';
import * as tags from './tags.js';

const MAX_RECURSION = 64;
const MAX_CUSTOM_NESTING = 500;
/** Up to this many objects, a scan finds a repeat sooner than a Map does. */
const SCAN_LIMIT = 24;

export class ValueWriter {
  /** Roughly how much more heap than bytes the values written so far take once they are read back. */
  heapOverhead = 0;
  protected readonly seen: unknown[] = [];
  protected seenCount = 0;
  private seenIndex: Map<unknown, number> | undefined = undefined;
  private readonly pending: (() => void)[] = [];
  private pendingDone = 0;
  private depth = 0;
  private customNesting = 0;

  constructor(
    private readonly classes: ClassNamer,
    readonly out: ByteWriter = new ByteWriter(),
  ) {}

  /** Writes one self-contained value. `root` is its name in an error. */
  write(value: unknown, root = 'row'): void {
    if (typeof value === 'number' || typeof value === 'string') {
      this.value(value);
      return;
    }
    this.seenCount = 0;
    this.seenIndex = undefined;
    this.depth = 0;
    try {
      this.value(value);
      if (this.pending.length > 0) this.finishPending();
    } catch (error) {
      this.pending.length = 0;
      this.pendingDone = 0;
      throw this.explain(error, root);
    }
  }

  protected explain(error: unknown, root: string): unknown {
    return explainRowRefusal(error, root);
  }

  /** Writes a part of the current value. */
  value(value: unknown): void {
    const out = this.out;
    this.heapOverhead += 16;
    if (typeof value === 'number') {
      if ((value | 0) !== value || Object.is(value, -0)) {
        out.byte(tags.FLOAT64);
        out.float64(value);
      } else if (value >= 0 && value < 128) {
        out.byte(tags.SMALL_INT + value);
      } else {
        out.byte(tags.INT32);
        out.int32(value);
      }
    } else if (typeof value === 'string') {
      out.byte(tags.STRING);
      out.string(value);
    } else {
      this.other(value);
    }
  }

  private other(value: unknown): void {
    const out = this.out;
    if (value === undefined) out.byte(tags.UNDEFINED);
    else if (value === null) out.byte(tags.NULL);
    else if (typeof value === 'boolean') out.byte(value ? tags.TRUE : tags.FALSE);
    else if (typeof value === 'bigint') {
      out.byte(tags.BIGINT);
      out.string(value.toString(16));
    } else if (typeof value === 'symbol') this.symbol(value);
    else {
      const index = this.indexOf(value);
      if (index < 0) {
        this.heapOverhead += 40;
        this.object(value as object);
      } else {
        out.byte(tags.SEEN);
        out.count(index);
      }
    }
  }

  private symbol(symbol: symbol): void {
    const registered = Symbol.keyFor(symbol);
    const name = registered ?? symbol.description?.replace('Symbol.', '') ?? '';
    if (registered === undefined && Reflect.get(Symbol, name) !== symbol) {
      this.uniqueSymbol(symbol);
      return;
    }
    this.out.byte(registered === undefined ? tags.WELL_KNOWN_SYMBOL : tags.REGISTERED_SYMBOL);
    this.out.string(name);
  }

  protected uniqueSymbol(symbol: symbol): void {
    throw new Refusal(`the unique symbol ${symbol.toString()}`, 'Use a string or Symbol.for() instead.');
  }

  /** Writes an object or function that has not appeared in this value yet. */
  protected object(value: object): void {
    if (typeof value === 'function') {
      const className = this.classes.nameOfClass?.(value);
      if (className === undefined) throw new Refusal(describeType(value));
      this.out.byte(tags.CLASS);
      this.value(className);
      return;
    }
    const prototype = Object.getPrototypeOf(value);
    if (this.depth < MAX_RECURSION) {
      if (prototype === Array.prototype && isDense(value)) {
        this.array(value);
        return;
      }
      if (prototype === Object.prototype) {
        const names = Object.keys(value);
        if (this.isRecord(value, names)) {
          this.record(value as Properties, names);
          return;
        }
      }
    }
    if (prototype === PreciseDate.prototype) this.preciseDate(value as Date);
    else this.shell(value, prototype);
  }

  private preciseDate(date: Date): void {
    this.remember(date);
    this.out.byte(tags.PRECISE_DATE);
    this.out.float64(date.getTime());
    this.out.int32(PreciseDate.nanosOf(date));
    this.contents(date, 'Date');
  }

  protected isRecord(value: object, names: string[]): boolean {
    return names.length <= MAX_SHAPE_SIZE && isRecord(value, names);
  }

  private array(items: unknown[]): void {
    this.remember(items);
    this.out.byte(areNumbers(items) ? tags.NUMBERS : tags.ARRAY);
    this.out.count(items.length);
    this.depth++;
    let i = 0;
    try {
      for (; i < items.length; i++) this.value(items[i]);
    } catch (error) {
      throw within(error, i);
    }
    this.depth--;
  }

  private record(object: Properties, names: string[]): void {
    this.remember(object);
    this.out.byte(tags.RECORD);
    writeShape(this.out, names);
    this.depth++;
    let i = 0;
    try {
      for (; i < names.length; i++) this.value(object[names[i]]);
    } catch (error) {
      throw within(error, names[i]);
    }
    this.depth--;
  }

  private shell(value: object, prototype: object | null): void {
    const kind = kindOf(value, prototype);
    const shell = SHELLS[kind];
    let className: unknown = prototype === null ? null : undefined;
    if (prototype !== null && !isBuiltinPrototype(prototype, shell.name)) {
      className = this.classes.nameOf(value, prototype);
      if (typeof (value as Properties).toFiresteel === 'function') {
        this.custom(value as { toFiresteel(): unknown }, className);
        return;
      }
    }
    const later = this.depth >= MAX_RECURSION;
    this.out.byte(later ? tags.SHELL_FILLED_LATER : tags.SHELL);
    this.value(className);
    this.out.byte(kind);
    shell.write?.(this.out, value as never);
    this.remember(value);
    if (shell.whole) return;
    if (later) this.later(() => this.contents(value, shell.name));
    else this.contents(value, shell.name);
  }

  private custom(instance: { toFiresteel(): unknown }, className: unknown): void {
    if (++this.customNesting > MAX_CUSTOM_NESTING) {
      this.customNesting = 0;
      const what = describeType(instance);
      throw new FiresteelError('BAD_ROW', `The toFiresteel() state of ${what} leads back to it. Break the cycle.`);
    }
    this.out.byte(tags.CUSTOM);
    this.value(className);
    this.value(instance.toFiresteel());
    this.finishPending();
    this.remember(instance);
    this.customNesting--;
  }

  private contents(value: object, kind: string): void {
    this.depth++;
    if (kind === 'Map' || kind === 'Set') {
      const type = kind === 'Map' ? Map : Set;
      const entries = (type.prototype.entries as () => Iterable<[unknown, unknown]>).call(value);
      this.out.count(Reflect.get(type.prototype, 'size', value));
      for (const [key, item] of entries) {
        if (kind === 'Map') this.value(key);
        this.member(kind === 'Map' && typeof key !== 'object' ? String(key) : '…', item);
      }
    }
    const keys = Reflect.ownKeys(value);
    this.properties(value, kind === 'Array' ? keys.filter((key) => key !== 'length') : keys);
    this.depth--;
  }

  /** Writes some own properties of `object`, for `ValueReader.properties`. */
  protected properties(object: object, keys: PropertyKey[]): void {
    for (const key of keys) this.property(object, key);
    this.out.byte(tags.NO_MORE_PROPERTIES);
  }

  protected property(object: object, key: PropertyKey): void {
    this.out.byte(Object.prototype.propertyIsEnumerable.call(object, key) ? tags.PROPERTY : tags.HIDDEN_PROPERTY);
    this.value(key);
    this.member(key, (object as Properties)[key]);
  }

  protected member(key: PropertyKey, value: unknown): void {
    try {
      this.value(value);
    } catch (error) {
      throw within(error, key);
    }
  }

  /** Gives `value` the next index. The reader must remember its copy at the same point. */
  protected remember(value: unknown): void {
    const index = this.seenCount++;
    this.seen[index] = value;
    if (index === SCAN_LIMIT) this.seenIndex = new Map(this.seen.slice(0, index).map((object, i) => [object, i]));
    this.seenIndex?.set(value, index);
  }

  indexOf(value: unknown): number {
    if (this.seenIndex !== undefined) return this.seenIndex.get(value) ?? -1;
    for (let i = 0; i < this.seenCount; i++) if (this.seen[i] === value) return i;
    return -1;
  }

  /** Puts off some writing until the rest of the value is done. The reader must put off its reading alike. */
  protected later(write: () => void): void {
    this.pending.push(write);
  }

  private finishPending(): void {
    const depth = this.depth;
    while (this.pendingDone < this.pending.length) {
      this.depth = 0;
      this.pending[this.pendingDone++]();
    }
    this.pending.length = 0;
    this.pendingDone = 0;
    this.depth = depth;
  }
}
