// One attempt at one partition: what it may use, and what has to be put away when it ends.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { ClassTable } from '../codec/classes.js';
import type { Copier } from '../codec/copier.js';
import { type Hash, hashBytes } from '../codec/hash.js';
import type { TaskEnv } from '../kernels/task-env.js';
import type { ThreadBudget } from '../plan/memory.js';
import type { TaskSpec } from '../plan/messages.js';
import type { Split } from '../plan/ops.js';
import type { Workspace } from '../shuffle/format.js';

export class Cancelled extends Error {}

/** What all the tasks of a thread share. */
export interface ThreadSetup {
  scratch: string;
  budget: ThreadBudget;
  /** Shared with the executor's main thread, which sets it to cancel what is running. */
  stop: Int32Array;
}

/** How the names of a task's files start, so that the executor can remove them if the thread dies. */
export function filePrefixOf(taskId: number): string {
  return `task-${taskId}-`;
}

export class Task implements Workspace {
  readonly hash: Hash = hashBytes;
  readonly metrics = { inputBytes: 0, spilledBytes: 0 };
  readonly sortBytes: number;
  readonly mergeBytes: number;
  readonly combineBytes: number;
  readonly heapBytes: number;
  readonly stop: Int32Array;
  private readonly files: string[] = [];
  private readonly inputActions: (() => void)[] = [];
  private readonly endings: (() => unknown)[] = [];

  constructor(
    readonly spec: TaskSpec,
    readonly classes: ClassTable,
    readonly copier: Copier,
    private readonly thread: ThreadSetup,
  ) {
    this.sortBytes = thread.budget.sortBytes;
    this.mergeBytes = thread.budget.mergeBytes;
    this.combineBytes = thread.budget.combineBytes;
    this.heapBytes = thread.budget.oldHeapBytes;
    this.stop = thread.stop;
  }

  envFor(label: string, partition: number): TaskEnv {
    return { taskId: this.spec.taskId, partition, label, copier: this.copier, onEnd: (action) => this.onEnd(action) };
  }

  splitOf(node: number, partition: number): Split | undefined {
    return this.spec.splits.find((split) => split[0] === node && split[1] === partition)?.[2];
  }

  checkCancelled(): void {
    if (this.stop[0] !== 0) throw new Cancelled();
  }

  noteInput(bytes: number): void {
    this.metrics.inputBytes += bytes;
    for (const action of this.inputActions) action();
  }

  onInput(action: () => void): void {
    this.inputActions.push(action);
  }

  newFile(): string {
    const file = join(this.thread.scratch, filePrefixOf(this.spec.taskId) + this.files.length);
    this.files.push(file);
    return file;
  }

  onEnd(action: () => unknown): void {
    this.endings.push(action);
  }

  /** Runs every ending, the latest first, and returns what they threw. */
  async end(): Promise<unknown[]> {
    const errors: unknown[] = [];
    for (const action of this.endings.splice(0).reverse()) {
      try {
        const result = action();
        if (result instanceof Promise) await result;
      } catch (error) {
        errors.push(error);
      }
    }
    return errors;
  }

  removeFilesExcept(kept: string | undefined): void {
    for (const file of this.files) if (file !== kept) rmSync(file, { force: true });
  }
}
