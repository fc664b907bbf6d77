// Kernels are the engine's own task code. A plan carries one by name, with its arguments, in a parcel.
import type { ClassTable } from '../codec/classes.js';
import type { Copier } from '../codec/copier.js';
import type { Streams } from '../io/streams.js';
import type { Replay } from '../storage/replay.js';
import type { Source } from './sources.js';

/** What a kernel may use of the task that it runs in. */
export interface TaskEnv {
  readonly taskId: number;
  /** The partition of the kernel's own node, which after a union or a coalesce is not the task's. */
  readonly partition: number;
  /** The call that the kernel works for: `top at job.ts:14`. */
  readonly label: string;
  readonly copier: Copier;
  readonly classes: ClassTable;
  readonly streams: Streams;
  /** How much of the thread's heap one value may take. */
  readonly heapBytes: number;
  /** Fires when the task is cancelled, or `abort` is called. */
  signal(): AbortSignal;
  /** Tells the user's code that nothing waits for its unfinished calls any more. */
  abort(): void;
  /** The rows in what a user's partition function returned. */
  rowsFrom(result: unknown): Promise<Source>;
  newReplay(): Replay;
  /** Counts bytes that have been read, between one row and the next. */
  noteInput(bytes: number): void;
  noteSkipped(): void;
  /** Waits for this node's turn at a rate limit that all its tasks share, and takes up `durationMs` of it. */
  awaitPermit(durationMs: number): Promise<void>;
  /** Runs `action` when the task ends, however it ends. */
  onEnd(action: () => unknown): void;
}

/** One partition of a parent. Exactly one of these may be called, once. */
export interface Input {
  source(): Source;
  /** The rows as a user's partition function sees them. Those of an asynchronous source are stored first. */
  iterable(label: string): Promise<IterableIterator<unknown>>;
}

/** Takes the rows of a partition, and must be done with each, or have copied it, by the time `add` returns. */
export interface RowSink<Result = unknown> {
  /** Returns true when it wants no more. */
  add(row: unknown): boolean;
  finish(): Result;
}

/** Makes the function of a row step for one partition. */
export type StepKernel<Args extends unknown[]> = (task: TaskEnv, ...args: Args) => (row: never) => unknown;
/** Makes one partition from a partition of each parent. */
export type OperatorKernel<Args extends unknown[]> = (
  task: TaskEnv,
  inputs: Input[],
  ...args: Args
) => Source | Promise<Source>;
/** Makes the sink of an action for one partition. */
export type SinkKernel<Args extends unknown[], Result> = (
  task: TaskEnv,
  ...args: Args
) => RowSink<Result> | Promise<RowSink<Result>>;
