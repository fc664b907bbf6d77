import type { ClassTable } from './classes.js';
import { ValueReader } from './value-reader.js';
import { ValueWriter } from './value-writer.js';

/** Deep copies that are exactly what a trip through a shuffle would give, so that spilling never shows. */
export class Copier {
  /** The encoded size of the latest copy. */
  lastBytes = 0;
  private readonly writer: ValueWriter;
  private readonly reader: ValueReader;

  constructor(classes: ClassTable) {
    this.writer = new ValueWriter(classes);
    this.reader = new ValueReader(classes);
  }

  copy<T>(value: T): T {
    return typeof value === 'object' && value !== null ? this.detach(value) : value;
  }

  /** Copies strings too, because one that was sliced from a chunk of input keeps the whole chunk alive. */
  detach<T>(value: T): T {
    const out = this.writer.out;
    out.length = 0;
    this.writer.write(value);
    this.lastBytes = out.length;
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
