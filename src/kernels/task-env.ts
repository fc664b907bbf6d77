import type { Copier } from '../codec/copier.js';

/** What a kernel may use of the task that it runs in. */
export interface TaskEnv {
  readonly taskId: number;
  readonly partition: number;
  /** The call that the kernel works for: `top at job.ts:14`. */
  readonly label: string;
  readonly copier: Copier;
  /** Runs `action` when the task ends, however it ends. */
  onEnd(action: () => void): void;
}

/** Takes the rows of a partition, and must be done with each, or have copied it, by the time `add` returns. */
export interface RowSink<Result = unknown> {
  /** Returns true when it wants no more. */
  add(row: unknown): boolean;
  finish(): Result;
}
