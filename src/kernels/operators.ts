// Kernels that turn whole partitions into new ones.
import { types } from 'node:util';
import { FiresteelError } from '../common/errors.js';
import { showSize } from '../common/text.js';
import { MAX_ARRAY_LENGTH } from './checks.js';
import { IteratorSource, NOTHING, type Source, Transformed } from './sources.js';
import type { Input, TaskEnv } from './task-env.js';

type UserFunction = (...args: unknown[]) => unknown;

/** Calls `f` with the rows of each parent, for `mapPartitions` and `zipPartitions`. */
export async function applied(task: TaskEnv, inputs: Input[], f: UserFunction): Promise<Source> {
  const iterables: Iterable<unknown>[] = [];
  for (const input of inputs) iterables.push(await input.iterable(task.label));
  return task.rowsFrom(f(...iterables));
}

export async function appliedWithIndex(task: TaskEnv, [input]: Input[], f: UserFunction): Promise<Source> {
  return task.rowsFrom(f(task.partition, await input.iterable(task.label)));
}

/** What `f` returns is one row, or is dropped. */
export async function appliedOnce(task: TaskEnv, [input]: Input[], f: UserFunction, isKept: boolean): Promise<Source> {
  const result = f(await input.iterable(task.label));
  if (isKept) return task.rowsFrom([await result]);
  // A generator does nothing until it is run.
  const rows = await task.rowsFrom(types.isGeneratorObject(result) ? result : Promise.resolve(result).then(() => []));
  return new Transformed(rows, () => NOTHING);
}

/** Calls `f` for each row, waiting only when it returns a promise. It gives no rows. */
export async function calledInTurn(task: TaskEnv, [input]: Input[], f: UserFunction): Promise<Source> {
  const source = input.source();
  do {
    while (source.next()) {
      const result = f(source.row()) as PromiseLike<unknown> | undefined;
      if (typeof result?.then === 'function') await result;
    }
  } while (await source.refill?.());
  return task.rowsFrom([]);
}

/** The one row of the parent says what to read. */
export async function readWith(task: TaskEnv, [input]: Input[], read: UserFunction): Promise<Source> {
  const [description] = await input.iterable(task.label);
  return task.rowsFrom(read(description, task.partition));
}

/** Arrays of `size` rows. With an infinite size, even a partition with no rows gives one. */
export function batched(task: TaskEnv, [input]: Input[], size: number): Source {
  let batch: unknown[] = [];
  let heapBytes = 0;
  const add = (row: unknown): unknown => {
    task.copier.lastBytes = typeof row === 'string' ? row.length : 0;
    batch.push(task.copier.copyIfPossible(row));
    heapBytes += (typeof row === 'number' ? 20 : 60) + task.copier.lastBytes;
    if (heapBytes > task.heapBytes || batch.length > MAX_ARRAY_LENGTH) {
      throw new FiresteelError(
        'TOO_LARGE',
        `${task.label} cannot hold its rows in an array of ${showSize(task.heapBytes)}. ` +
          'Use mapPartitions, a smaller batch or more partitions; or raise executorMemory.',
      );
    }
    if (batch.length < size) return NOTHING;
    const full = batch;
    batch = [];
    heapBytes = 0;
    return full;
  };
  return new Transformed(input.source(), add, () => (batch.length > 0 || size === Infinity ? batch : NOTHING));
}

/** Numbers the rows from `starts[partition]`, and checks that they are as many as an earlier job counted. */
export function indexed(task: TaskEnv, [input]: Input[], starts: number[]): Source {
  let index = starts[task.partition];
  const end: number | undefined = starts[task.partition + 1];
  const recounted = (): FiresteelError =>
    new FiresteelError(
      'INCONSISTENT',
      `Partition ${task.partition} does not have the ${(end ?? 0) - starts[task.partition]} rows that ${task.label} counted ` +
        'earlier, because a step before it is not deterministic. Call checkpoint() or cache() on that RDD first.',
    );
  const add = (row: unknown): unknown => {
    if (index === end) throw recounted();
    return [row, index++];
  };
  return new Transformed(input.source(), add, () => {
    if (end !== undefined && index !== end) throw recounted();
    return NOTHING;
  });
}

export async function zipped(task: TaskEnv, inputs: Input[]): Promise<Source> {
  const [left, right] = [await inputs[0].iterable(task.label), await inputs[1].iterable(task.label)];
  function* pairs(): Generator<unknown> {
    for (let a = left.next(), b = right.next(); !a.done || !b.done; a = left.next(), b = right.next()) {
      if (a.done || b.done) {
        throw new FiresteelError(
          'BAD_ROW',
          `${task.label} needs the same number of rows on both sides, but partition ${task.partition} has more on ` +
            `the ${a.done ? 'right' : 'left'}. Use zipWithIndex on each, and join them on the index.`,
        );
      }
      yield [a.value, b.value];
    }
  }
  return new IteratorSource(pairs(), task.label);
}

/** The right partition is computed once, and replayed for each row of the left. */
export async function product(task: TaskEnv, inputs: Input[]): Promise<Source> {
  const rights = task.newReplay();
  for (const row of await inputs[1].iterable(task.label)) rights.add(row);
  const lefts = await inputs[0].iterable(task.label);
  function* pairs(): Generator<unknown> {
    for (const left of lefts) {
      for (rights.rewind(); rights.hasValue(); ) yield [task.copier.copy(left), rights.takeValue()];
    }
  }
  return new IteratorSource(pairs(), task.label);
}
