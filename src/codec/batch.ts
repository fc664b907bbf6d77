// Rows at rest: a sequence of batches, each a few pages of bytes that can be read without the others.
import { bufferOf } from './bytes.js';
import type { ClassFinder, ClassNamer } from './classes.js';
import { ValueReader } from './value-reader.js';
import { ValueWriter } from './value-writer.js';

const BATCH_BYTES = 64 * 1024;

/** Takes the contents of each row as it is added, and hands on a batch whenever one is full. */
export class BatchWriter {
  rows = 0;
  /** How many rows are wanted. */
  limit: number = Infinity;
  private readonly values: ValueWriter;
  private flushedBytes = 0;

  constructor(
    classes: ClassNamer,
    private readonly emit: (batch: Uint8Array) => void,
  ) {
    this.values = new ValueWriter(classes);
  }

  /** An estimate of the heap that the rows in the batches so far take once they are read. */
  get heapBytes(): number {
    return this.flushedBytes + this.values.heapOverhead;
  }

  /** Returns true when the limit has been reached. */
  add(row: unknown): boolean {
    this.values.write(row);
    if (this.values.out.length >= BATCH_BYTES) this.flush();
    return ++this.rows >= this.limit;
  }

  flush(): void {
    if (this.values.out.length === 0) return;
    this.flushedBytes += this.values.out.length;
    this.emit(this.values.out.take());
  }
}

/** Reads the rows of one batch after another. Every row is made afresh. */
export class BatchReader {
  private readonly values: ValueReader;

  constructor(classes: ClassFinder) {
    this.values = new ValueReader(classes);
  }

  open(batch: Uint8Array): void {
    this.values.input.reset(bufferOf(batch));
  }

  hasRow(): boolean {
    return this.values.input.position < this.values.input.end;
  }

  row(): unknown {
    return this.values.read();
  }
}

export function encodeRows(rows: Iterable<unknown>, classes: ClassNamer): Uint8Array[] {
  const batches: Uint8Array[] = [];
  const writer = new BatchWriter(classes, (batch) => batches.push(batch));
  for (const row of rows) writer.add(row);
  writer.flush();
  return batches;
}

/** Appends the rows of `batches` to `rows`. */
export function decodeRows(batches: Uint8Array[], classes: ClassFinder, rows: unknown[] = []): unknown[] {
  const reader = new BatchReader(classes);
  for (const batch of batches) {
    reader.open(batch);
    while (reader.hasRow()) rows.push(reader.row());
  }
  return rows;
}
