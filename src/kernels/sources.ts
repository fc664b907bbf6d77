// Where the rows of a loop come from. `next` and `row` are separate, and tiny, so that V8 inlines both into the loop
// and need not allocate a pair that the loop takes apart again.
import { BatchReader } from '../codec/batch.js';
import type { ClassTable } from '../codec/classes.js';
import { FiresteelError } from '../common/errors.js';
import { asIterable, promised } from './checks.js';

export interface Source {
  /** Moves to the next row. False means the end, or for a source with `refill`, the end of a batch. */
  next(): boolean;
  /** Called exactly once after each `next` that returns true. */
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
    readonly batches: Iterator<Uint8Array>,
    private readonly task: { classes: ClassTable; noteInput(bytes: number): void },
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
class AsyncIteratorSource implements Source {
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

/** What a partition function returned. An iterator that is left unfinished is told so, and its `finally` runs. */
export function sourceOfRows(rows: unknown, label: string, onEnd: (action: () => unknown) => void): Source {
  const isAsync = typeof rows === 'object' && rows !== null && Symbol.asyncIterator in rows;
  const iterator = isAsync
    ? (rows as AsyncIterable<unknown>)[Symbol.asyncIterator]()
    : asIterable(rows, label)[Symbol.iterator]();
  const source = isAsync
    ? new AsyncIteratorSource(iterator as AsyncIterator<unknown>)
    : new IteratorSource(iterator as Iterator<unknown>, label);
  onEnd(() => source.isDone || iterator.return?.());
  return source;
}

/**
 * One source after another. Each is opened when the one before has ended, which makes the whole asynchronous;
 * unless they can all be opened now, and none of them is.
 */
export async function chained(openers: (() => Promise<Source>)[], opensNow: boolean): Promise<Source> {
  const sources: Source[] = [];
  for (const open of opensNow ? openers : []) sources.push(await open());
  let index = 0;
  const row = (): unknown => sources[index].row();
  if (opensNow && sources.every(({ refill }) => refill === undefined)) {
    const next = (): boolean => {
      while (index < sources.length && !sources[index].next()) index++;
      return index < sources.length;
    };
    return { next, row };
  }
  let current: Source | undefined;
  const refill = async (): Promise<boolean> => {
    if (await current?.refill?.()) return true;
    current = sources[index] ?? (await openers[index]?.());
    index++;
    return current !== undefined;
  };
  return { next: () => current?.next() === true, row: () => current?.row(), refill };
}

/** What a transformation gives when it has no row to give. */
export const NOTHING: unique symbol = Symbol('nothing');

/** At most one row for each row of the input, and at most one more at its end. */
export class Transformed implements Source {
  refill: Source['refill'] = undefined;
  private current: unknown = undefined;
  private state: 'waiting' | 'last' | 'ended' = 'last';

  constructor(
    private readonly input: Source,
    private readonly onRow: (row: unknown) => unknown,
    private readonly onEnd: () => unknown = () => NOTHING,
  ) {
    if (input.refill === undefined) return;
    this.state = 'waiting';
    this.refill = async () => {
      if (this.state !== 'waiting') return false;
      if (!(await input.refill?.())) this.state = 'last';
      return true;
    };
  }

  next(): boolean {
    while (this.state !== 'ended' && this.input.next()) {
      this.current = this.onRow(this.input.row());
      if (this.current !== NOTHING) return true;
    }
    if (this.state !== 'last') return false;
    this.state = 'ended';
    this.current = this.onEnd();
    return this.current !== NOTHING;
  }

  row(): unknown {
    return this.current;
  }
}

/**
 * A source as the user's code sees it. It has no `return`, so that after `const [header] = rows` or a `break`,
 * the rest of the rows are still there.
 */
export class Rows implements IterableIterator<unknown> {
  private hasStarted = false;
  private hasEnded = false;

  constructor(
    private readonly source: Source,
    private readonly label: string,
  ) {}

  next(): IteratorResult<unknown> {
    if (this.hasEnded || !this.source.next()) {
      this.hasEnded = true;
      return { done: true, value: undefined };
    }
    this.hasStarted = true;
    return { done: false, value: this.source.row() };
  }

  [Symbol.iterator](): this {
    if (!this.hasStarted || !this.hasEnded) return this;
    throw new FiresteelError(
      'BAD_ROW',
      `The function passed to ${this.label} goes through its rows twice, but they stream past only once. ` +
        'Keep them first, with `const all = [...rows]`.',
    );
  }
}
