// Bytes to values: the mirror of `ValueWriter`, step for step.
import { ByteReader } from './bytes.js';
import type { ClassFinder } from './classes.js';
import { type Properties, setOwn } from './objects.js';
import { dateAt } from './precise-date.js';
import { readRecord } from './shapes.js';
import { SHELLS } from './shells.js';
import * as tags from './tags.js';

export class ValueReader {
  protected readonly seen: unknown[] = [];
  private seenCount = 0;
  private readonly pending: (() => void)[] = [];
  private pendingDone = 0;

  constructor(
    private readonly classes: ClassFinder,
    /** Where the next value is read from. It may be swapped between values. */
    public input: ByteReader = new ByteReader(),
  ) {}

  /** Reads one self-contained value. */
  read(): unknown {
    this.seenCount = 0;
    const value = this.value();
    if (this.pending.length > 0) this.finishPending();
    return value;
  }

  /** Reads a part of the current value. */
  value(): unknown {
    const input = this.input;
    const tag = input.byte();
    if (tag >= tags.SMALL_INT) return tag - tags.SMALL_INT;
    if (tag === tags.INT32) return input.int32();
    if (tag === tags.FLOAT64) return input.float64();
    if (tag === tags.STRING) return input.string();
    return this.other(tag);
  }

  private other(tag: number): unknown {
    const input = this.input;
    switch (tag) {
      case tags.ARRAY: {
        const items: unknown[] = new Array(input.count());
        this.remember(items);
        for (let i = 0; i < items.length; i++) items[i] = this.value();
        return items;
      }
      case tags.NUMBERS: {
        // Made apart from other arrays, or V8 would box every number that the user's code stores in one.
        const numbers: number[] = [];
        this.remember(numbers);
        for (let left = input.count(); left > 0; left--) numbers.push(this.value() as number);
        return numbers;
      }
      case tags.RECORD:
        return readRecord(input, this);
      case tags.UNDEFINED:
        return undefined;
      case tags.NULL:
        return null;
      case tags.FALSE:
      case tags.TRUE:
        return tag === tags.TRUE;
      case tags.BIGINT: {
        const digits = input.string();
        return digits[0] === '-' ? -BigInt(`0x${digits.slice(1)}`) : BigInt(`0x${digits}`);
      }
      case tags.REGISTERED_SYMBOL:
        return Symbol.for(input.string());
      case tags.WELL_KNOWN_SYMBOL:
        return Reflect.get(Symbol, input.string());
      case tags.SEEN:
        return this.seen[input.count()];
      case tags.SHELL:
      case tags.SHELL_FILLED_LATER:
        return this.shell(tag === tags.SHELL_FILLED_LATER);
      case tags.PRECISE_DATE: {
        const date = dateAt(input.float64(), input.int32());
        this.remember(date);
        this.properties(date);
        return date;
      }
      case tags.CUSTOM:
        return this.custom();
      case tags.CLASS:
        return this.classes.find(this.value());
      default:
        return this.extension(tag);
    }
  }

  protected extension(tag: number): unknown {
    throw new Error(`Unknown tag ${tag} in an encoded value`);
  }

  private shell(later: boolean): object {
    const className = this.value();
    const shell = SHELLS[this.input.byte()];
    const type = className === undefined || className === null ? className : this.classes.find(className);
    const prototype = typeof type === 'function' ? type.prototype : type;
    let value: object;
    if (prototype === undefined) value = shell.read(this.input);
    else if (shell.name === 'Object') value = Object.create(prototype);
    else value = Object.setPrototypeOf(shell.read(this.input), prototype);
    this.remember(value);
    if (shell.whole) return value;
    if (later) this.later(() => this.contents(value, shell.name));
    else this.contents(value, shell.name);
    return value;
  }

  private custom(): unknown {
    const type = this.classes.find(this.value()) as { fromFiresteel(state: unknown): object };
    const state = this.value();
    this.finishPending();
    const instance = type.fromFiresteel(state);
    this.remember(instance);
    return instance;
  }

  private contents(value: object, kind: string): void {
    if (kind === 'Map') {
      for (let left = this.input.count(); left > 0; left--) Map.prototype.set.call(value, this.value(), this.value());
    } else if (kind === 'Set') {
      for (let left = this.input.count(); left > 0; left--) Set.prototype.add.call(value, this.value());
    }
    this.properties(value, kind === 'RegExp');
  }

  protected properties(object: object, isRegExp = false): void {
    for (let tag = this.input.byte(); tag !== tags.NO_MORE_PROPERTIES; tag = this.input.byte()) {
      const key = this.value() as PropertyKey;
      if (tag === tags.ACCESSOR || tag === tags.HIDDEN_ACCESSOR) {
        const accessors = { get: this.value(), set: this.value() } as PropertyDescriptor;
        this.defineAccessor(object, key, { ...accessors, enumerable: tag === tags.ACCESSOR, configurable: true });
      } else if (isRegExp && key === 'lastIndex') (object as Properties).lastIndex = this.value();
      else setOwn(object, key, this.value(), tag === tags.PROPERTY);
    }
  }

  protected defineAccessor(object: object, key: PropertyKey, descriptor: PropertyDescriptor): void {
    Object.defineProperty(object, key, descriptor);
  }

  remember(value: unknown): void {
    this.seen[this.seenCount++] = value;
  }

  protected later(read: () => void): void {
    this.pending.push(read);
  }

  private finishPending(): void {
    while (this.pendingDone < this.pending.length) this.pending[this.pendingDone++]();
    this.pending.length = 0;
    this.pendingDone = 0;
  }
}
