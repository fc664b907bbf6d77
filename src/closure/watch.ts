// Catches the writes to captured state that source analysis cannot see, such as `remember(list, row)`, by comparing
// the encoding of small captured values before and after each task.
import { types } from 'node:util';
import { isObject, isPlainObject } from '../codec/objects.js';
import { ValueWriter } from '../codec/value-writer.js';
import { byName, revived } from './revive.js';
import { isImportObject } from './write-messages.js';

/** Larger values are not compared, because that would cost every task time in proportion to their size. */
const MAX_WATCHED_BYTES = 32 * 1024;

class TooLarge extends Error {}

function isPlainData(value: object): boolean {
  if (Array.isArray(value) || ArrayBuffer.isView(value) || isPlainObject(value)) return true;
  return (
    (types.isMap(value) || types.isSet(value) || types.isDate(value)) && /^(Map|Set|Date)$/.test(value.constructor.name)
  );
}

class Fingerprinter extends ValueWriter {
  constructor(private readonly seesIntoInstances: boolean) {
    super({ nameOf: () => 0 });
  }

  of(value: unknown): Buffer | undefined {
    try {
      this.out.length = 0;
      this.write(value);
      return Buffer.from(this.out.written());
    } catch (error) {
      if (error instanceof TooLarge) return undefined;
      throw error;
    }
  }

  override value(value: unknown): void {
    const size = ArrayBuffer.isView(value) ? value.byteLength : Array.isArray(value) ? value.length : 0;
    if (this.out.length + size > MAX_WATCHED_BYTES) throw new TooLarge();
    super.value(value);
  }

  protected override object(value: object): void {
    const isVisible = typeof value !== 'function' && !byName.has(value) && !types.isProxy(value);
    if (isVisible && (this.seesIntoInstances || isPlainData(value))) super.object(value);
  }

  protected override uniqueSymbol(): void {}

  // Getters are user code, and must not run here.
  protected override isRecord(): boolean {
    return false;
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
  everything: Buffer | undefined;
}

/** The object through which compiled code reaches its imports stands for several variables. */
function importsIn([name, value]: [string, unknown]): [string, unknown][] {
  if (!isImportObject(name) || !isPlainObject(value)) return [[name, value]];
  return Object.entries(Object.getOwnPropertyDescriptors(value)).map(([key, descriptor]) => [key, descriptor.value]);
}

/** Watches what some freshly revived functions capture. */
export class Watch {
  private readonly watched: Watched[] = [];

  constructor(functions: unknown[]) {
    const variables = functions.flatMap((fn) => (isObject(fn) && revived.get(fn)?.variables) || []);
    for (const [name, value] of variables.flatMap(importsIn)) {
      const data = typeof value === 'object' && value !== null ? ofData.of(value) : undefined;
      if (data !== undefined) this.watched.push({ name, value, data, everything: ofEverything.of(value) });
    }
  }

  /**
   * `written` names a variable whose plain data has changed. `isStale` is also true when only the inside of an
   * instance has, as that of a parser or a regular expression does in use; the next task then needs a fresh copy.
   */
  check(): { written?: string; isStale: boolean } {
    const changed = this.watched.filter(
      ({ value, everything }) => !everything || !ofEverything.of(value)?.equals(everything),
    );
    const written = changed.find(({ value, data }) => !ofData.of(value)?.equals(data));
    return { written: written?.name, isStale: written !== undefined || changed.some(({ everything }) => everything) };
  }
}
