// Where the rows of a loop come from. `next` and `row` are separate, and tiny, so that V8 inlines both into the loop
// and need not allocate a pair that the loop takes apart again.
import { BatchReader } from '../codec/batch.js';
import { promised } from '../kernels/checks.js';
import type { Task } from './task.js';

export interface Source {
  /** Moves to the next row. False means the end, or for a source with `refill`, the end of a batch. */
  next(): boolean;
  /** Called exactly once after each `next`. */
  row(): unknown;
  /** Waits for another batch. False means the end. */
  refill?: () => Promise<boolean>;
}

export class RangeSource implements Source {
  constructor(
    private readonly start: number,
    private readonly step: number,
    private index: number,
    private readonly end: number,
  ) {}

  next(): boolean {
    return this.index < this.end;
  }

  row(): number {
    return this.start + this.index++ * this.step;
  }
}

/** Rows that come in arrays. */
export class ArraySource implements Source {
  refill: Source['refill'] = undefined;
  private readonly arrays: Iterator<unknown[]> | undefined = undefined;
  private rows: unknown[] = [];
  private index = 0;

  constructor(arrays: IterableIterator<unknown[]> | AsyncIterableIterator<unknown[]>) {
    if (Symbol.iterator in arrays) this.arrays = arrays;
    else this.refill = async () => this.take(await arrays.next());
  }

  private take({ done, value }: IteratorResult<unknown[]>): boolean {
    this.rows = done ? [] : value;
    this.index = 0;
    return !done;
  }

  next(): boolean {
    while (this.index === this.rows.length)
      if (this.arrays === undefined || !this.take(this.arrays.next())) return false;
    return true;
  }

  row(): unknown {
    return this.rows[this.index++];
  }
}

/** Rows that are decoded from batches. */
export class BatchSource implements Source {
  private readonly reader: BatchReader;

  constructor(
    private readonly batches: Iterator<Uint8Array>,
    private readonly task: Task,
  ) {
    this.reader = new BatchReader(task.classes);
  }

  next(): boolean {
    while (!this.reader.hasRow()) {
      const { done, value } = this.batches.next();
      if (done) return false;
      this.reader.open(value);
      this.task.noteInput(value.length);
    }
    return true;
  }

  row(): unknown {
    return this.reader.row();
  }
}

/** Rows from a user's iterator, which is asked for one only when the one before has been dealt with. */
export class IteratorSource implements Source {
  isDone = false;
  private current: unknown = undefined;

  constructor(
    private readonly iterator: Iterator<unknown>,
    private readonly label: string,
  ) {}

  next(): boolean {
    const { done, value } = this.iterator.next();
    if (value instanceof Promise) throw promised(value, this.label);
    this.current = value;
    this.isDone = done === true;
    return !done;
  }

  row(): unknown {
    return this.current;
  }
}

/** The same for an asynchronous iterator: every batch is one row. */
export class AsyncIteratorSource implements Source {
  isDone = false;
  private current: unknown = undefined;
  private hasRow = false;

  constructor(private readonly iterator: AsyncIterator<unknown>) {}

  next(): boolean {
    return this.hasRow;
  }

  row(): unknown {
    this.hasRow = false;
    return this.current;
  }

  async refill(): Promise<boolean> {
    const { done, value } = await this.iterator.next();
    this.current = value;
    this.isDone = done === true;
    this.hasRow = !done;
    return !done;
  }
}
