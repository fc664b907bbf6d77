// Catches the writes to captured state that source analysis cannot see, such as `remember(list, row)`, by comparing
// the encoding of captured values before and after a task.
import { types } from 'node:util';
import { isObject, isPlainObject } from '../codec/objects.js';
import { MAX_SHAPE_SIZE } from '../codec/shapes.js';
import { ValueWriter } from '../codec/value-writer.js';
import { byName, revived } from './revive.js';
import { isImportObject } from './write-messages.js';

/** Values up to this size are compared after every task. */
const SMALL_BYTES = 32 * 1024;
/** Up to this size, they are compared after a thread's first task, and then as often as costs a tenth of its time. */
const MAX_WATCHED_BYTES = 4 * 1024 * 1024;

class TooLarge extends Error {}

function isPlainData(value: object): boolean {
  if (Array.isArray(value) || ArrayBuffer.isView(value) || isPlainObject(value)) return true;
  return (
    (types.isMap(value) || types.isSet(value) || types.isDate(value)) && /^(Map|Set|Date)$/.test(value.constructor.name)
  );
}

function leastSizeOf(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  if (Array.isArray(value)) return 4 * value.length;
  if (ArrayBuffer.isView(value)) return value.byteLength;
  return value instanceof Map || value instanceof Set ? 8 * value.size : 0;
}

class Fingerprinter extends ValueWriter {
  /** Whether the latest value held an object that this does not see into. */
  hasSkipped = false;

  constructor(private readonly seesIntoInstances: boolean) {
    super({ nameOf: () => 0 });
  }

  of(value: unknown): Buffer | undefined {
    try {
      this.out.length = 0;
      this.hasSkipped = false;
      this.write(value);
      return Buffer.from(this.out.written());
    } catch (error) {
      if (error instanceof TooLarge) return undefined;
      throw error;
    }
  }

  override value(value: unknown): void {
    if (this.out.length + leastSizeOf(value) > MAX_WATCHED_BYTES) throw new TooLarge();
    super.value(value);
  }

  protected override object(value: object): void {
    const isVisible = typeof value !== 'function' && !byName.has(value) && !types.isProxy(value);
    if (isVisible && (this.seesIntoInstances || isPlainData(value))) super.object(value);
    else this.hasSkipped ||= isVisible;
  }

  protected override uniqueSymbol(): void {}

  // Getters are user code, and must not run here.
  protected override isRecord(value: object, names: string[]): boolean {
    return (
      names.length <= MAX_SHAPE_SIZE &&
      names.every((name) => 'value' in (Object.getOwnPropertyDescriptor(value, name) ?? {}))
    );
  }

  protected override property(object: object, key: PropertyKey): void {
    this.value(key);
    this.value(Object.getOwnPropertyDescriptor(object, key)?.value);
  }
}

const ofData = new Fingerprinter(false);
const ofEverything = new Fingerprinter(true);

interface Watched {
  name: string;
  value: unknown;
  data: Buffer;
  /** Only for a value that holds instances. */
  everything: Buffer | undefined;
}

/** The object through which compiled code reaches its imports stands for several variables. */
function importsIn([name, value]: [string, unknown]): [string, unknown][] {
  if (!isImportObject(name) || !isPlainObject(value)) return [[name, value]];
  return Object.entries(Object.getOwnPropertyDescriptors(value)).map(([key, descriptor]) => [key, descriptor.value]);
}

/** What some revived functions capture, by name. */
export function capturedBy(functions: unknown[]): [string, unknown][] {
  return functions.flatMap((fn) => (isObject(fn) && revived.get(fn)?.variables) || []).flatMap(importsIn);
}

/** Watches some values that no task has used yet. */
export class Watch {
  private readonly watched: Watched[] = [];
  private nextFullCheckAt = 0;

  constructor(values: [name: string, value: unknown][]) {
    for (const [name, value] of values) {
      const data = typeof value === 'object' && value !== null ? ofData.of(value) : undefined;
      if (data === undefined) continue;
      this.watched.push({ name, value, data, everything: ofData.hasSkipped ? ofEverything.of(value) : undefined });
    }
  }

  /**
   * `written` names a variable whose plain data has changed. `isStale` is also true when only the inside of an
   * instance has, as that of a parser or a regular expression does in use; the next task then needs a fresh copy.
   */
  check(): { written?: string; isStale: boolean } {
    const began = performance.now();
    const isFull = began >= this.nextFullCheckAt;
    const due = this.watched.filter(({ data, everything }) => isFull || (everything ?? data).length <= SMALL_BYTES);
    const written = due.find(({ value, data }) => !ofData.of(value)?.equals(data));
    const hasChanged = ({ value, everything }: Watched): boolean =>
      !!everything && !ofEverything.of(value)?.equals(everything);
    const isStale = written !== undefined || due.some(hasChanged);
    if (isFull) this.nextFullCheckAt = began + 10 * (performance.now() - began);
    return { written: written?.name, isStale };
  }
}
