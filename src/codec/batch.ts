// Rows at rest: a sequence of batches, each a few pages of bytes that can be read without the others.
import { bufferOf } from './bytes.js';
import type { ClassFinder, ClassNamer } from './classes.js';
import { ColumnBatch, decoderOf } from './column-reader.js';
import { COLUMNAR, Columns } from './columns.js';
import { ValueReader } from './value-reader.js';
import { ValueWriter } from './value-writer.js';

const BATCH_BYTES = 64 * 1024;
/** So few rows would not repay a generated decoder. */
const MIN_COLUMNAR_ROWS = 16;
/** After rows have turned out irregular, this many pass before columns are tried again. */
const ROWS_BETWEEN_TRIALS = 1024;

/**
 * Takes the contents of each row as it is added, and hands on a batch whenever one is full. While rows are regular
 * a batch is columns, and otherwise it is one encoded value after another.
 */
export class BatchWriter {
  rows = 0;
  /** How many rows are wanted. */
  limit: number = Infinity;
  /** An estimate of the heap that the rows in the batches so far take once they are read. */
  heapBytes = 0;
  private readonly values: ValueWriter;
  private columns: Columns | undefined = undefined;
  private rowsUntilTrial: number = MIN_COLUMNAR_ROWS;

  constructor(
    classes: ClassNamer,
    private readonly emit: (batch: Uint8Array) => void,
  ) {
    this.values = new ValueWriter(classes);
  }

  /** Returns true when the limit has been reached. */
  add(row: unknown): boolean {
    if (!this.columns?.add(row)) this.addIrregular(row);
    else if (this.columns.sizeBytes >= BATCH_BYTES) this.flush();
    return ++this.rows >= this.limit;
  }

  private addIrregular(row: unknown): void {
    const { columns } = this;
    if (columns !== undefined) {
      this.rowsUntilTrial = columns.rows < 4 * MIN_COLUMNAR_ROWS ? ROWS_BETWEEN_TRIALS : 2;
      this.flush();
      while (columns.widen()) if (columns.add(row)) return;
      this.columns = undefined;
    }
    this.values.write(row);
    if (this.values.out.length >= BATCH_BYTES) this.flush();
    if (--this.rowsUntilTrial > 0) return;
    this.rowsUntilTrial = ROWS_BETWEEN_TRIALS;
    const trial = new Columns(row);
    if (!trial.isUsable) return;
    this.flush();
    this.columns = trial;
  }

  flush(): void {
    const { columns, values } = this;
    if (columns === undefined ? values.out.length === 0 : columns.rows === 0) return;
    const batch = columns?.take() ?? values.out.take();
    const source = columns ?? values;
    this.heapBytes += batch.length + source.heapOverhead;
    source.heapOverhead = 0;
    this.emit(batch);
  }
}

/** Reads the rows of one batch after another. Every row is made afresh. */
export class BatchReader {
  private readonly values: ValueReader;
  private decode: (() => unknown) | undefined = undefined;
  private rowsLeft = 0;

  constructor(classes: ClassFinder) {
    this.values = new ValueReader(classes);
  }

  open(batch: Uint8Array): void {
    const columns = batch[0] === COLUMNAR ? new ColumnBatch(batch) : undefined;
    this.decode = columns && decoderOf(columns);
    this.rowsLeft = columns?.rows ?? 0;
    this.values.input.reset(bufferOf(batch), columns === undefined ? batch.length : 0);
  }

  hasRow(): boolean {
    return this.rowsLeft > 0 || this.values.input.position < this.values.input.end;
  }

  row(): unknown {
    if (this.decode === undefined) return this.values.read();
    this.rowsLeft--;
    return this.decode();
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
