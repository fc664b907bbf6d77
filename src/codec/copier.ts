import { FiresteelError } from '../common/errors.js';
import type { ClassTable } from './classes.js';
import { areNumbers, isDense } from './objects.js';
import { ValueReader } from './value-reader.js';
import { ValueWriter } from './value-writer.js';

/** The strings of a copy are slices of one text, which has a header of its own, as each slice does. */
const WINDOW_OVERHEAD = 64;

/** Such as `[sum, count]`, the commonest thing to combine. */
function isShortNumberList(value: object): value is number[] {
  if (!Array.isArray(value) || value.length > 32 || Object.getPrototypeOf(value) !== Array.prototype) return false;
  return areNumbers(value) && isDense(value);
}

/** Deep copies that are exactly what a trip through a shuffle would give, so that spilling never shows. */
export class Copier {
  /** Roughly what the latest copy takes of the heap. */
  lastBytes = 0;
  private readonly writer: ValueWriter;
  private readonly reader: ValueReader;

  constructor(classes: ClassTable) {
    this.writer = new ValueWriter(classes);
    this.reader = new ValueReader(classes);
  }

  copy<T>(value: T): T {
    if (typeof value !== 'object' || value === null) return value;
    if (!isShortNumberList(value)) return this.detach(value);
    this.lastBytes = 8 * value.length;
    return value.slice() as T;
  }

  /** For a row that is only passing through, and may be something with no encoding, such as a Response. */
  copyIfPossible<T>(value: T): T {
    if (typeof value !== 'object') return value;
    try {
      return this.copy(value);
    } catch (error) {
      if (error instanceof FiresteelError) return value;
      throw error;
    }
  }

  /** Copies strings too, because one that was sliced from a chunk of input keeps the whole chunk alive. */
  detach<T>(value: T): T {
    const out = this.writer.out;
    this.lastBytes = this.heapSizeOf(value) + WINDOW_OVERHEAD;
    this.reader.input.reset(out.bytes, out.length);
    return this.reader.read() as T;
  }

  /** An estimate of the heap that `value` takes, which depends on nothing but the value. */
  heapSizeOf(value: unknown): number {
    this.writer.out.length = 0;
    this.writer.heapOverhead = 0;
    this.writer.write(value);
    return this.writer.out.length + this.writer.heapOverhead;
  }
}
