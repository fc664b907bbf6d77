// One attempt at one partition: what it may use, and what has to be put away when it ends.
import { setMaxListeners } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TaskContext } from '../api/task-context.js';
import { encodeRows } from '../codec/batch.js';
import type { ClassTable } from '../codec/classes.js';
import type { Copier } from '../codec/copier.js';
import { type Hash, hashBytes } from '../codec/hash.js';
import { Cancelled } from '../common/errors.js';
import { MB } from '../common/text.js';
import type { FetchClient } from '../fetch/client.js';
import { type FetchingTask, Inputs } from '../fetch/inputs.js';
import type { Streams } from '../io/streams.js';
import { sourceOfRows } from '../kernels/sources.js';
import type { TaskEnv } from '../kernels/task-env.js';
import type { ThreadBudget } from '../plan/memory.js';
import type { ExecutorConfig, StagePlan, TaskSpec, Update } from '../plan/messages.js';
import type { Split } from '../plan/ops.js';
import type { Workspace } from '../shuffle/format.js';
import { BlockWriter } from '../storage/block.js';
import { Replay } from '../storage/replay.js';
import { Scope } from './scope.js';
import { filePrefixOf } from './scratch-files.js';
import type { StageCode } from './stage-code.js';
import type { Tally } from './tally.js';

/** What the executor's main thread gives each task thread. */
export interface ThreadSetup extends Pick<ExecutorConfig, 'scratch' | 'network' | 'mirror'> {
  budget: ThreadBudget;
  /** Shared with the main thread, which sets it to cancel what is running. */
  stop: Int32Array;
  tallyMemory: SharedArrayBuffer;
}

/** What a task may ask of its thread. */
export interface ThreadServices extends ThreadSetup {
  client: FetchClient | undefined;
  streams: Streams;
  tally: Tally;
  /** Reserves `durationMs` of a rate limit, and says how long it is until then. */
  askPermit(limitId: number, durationMs: number): Promise<number>;
}

/** What Node and the engine take of a thread's heap. */
const RESERVED_HEAP_BYTES = 8 * MB;

export class Task implements Workspace, FetchingTask {
  readonly hash: Hash = hashBytes;
  readonly metrics = { inputBytes: 0, shuffleReadBytes: 0, spilledBytes: 0, skippedRows: 0 };
  readonly tally: Tally;
  readonly classes: ClassTable;
  readonly copier: Copier;
  readonly sortBytes: number;
  readonly mergeBytes: number;
  readonly combineBytes: number;
  fetchBytes: number;
  readonly inputs: Inputs;
  readonly streams: Streams;
  /** How much of the heap one value may take. */
  readonly heapBytes: number;
  readonly stop: Int32Array;
  /** That of the stage's sink, and of whatever runs in no other. */
  readonly scope: Scope | undefined;
  /** What the user's code sees of the task. */
  readonly context: TaskContext;
  private readonly scopes: Scope[] | undefined;
  private readonly splits: Map<string, Split>;
  private readonly files: string[] = [];
  private readonly inputActions: (() => void)[] = [];
  private readonly endings: (() => unknown)[] = [];
  private aborter: AbortController | undefined;

  constructor(
    readonly spec: TaskSpec,
    plan: StagePlan,
    code: StageCode,
    private readonly thread: ThreadServices,
  ) {
    const { stageId, targetId } = plan;
    this.inputs = new Inputs(plan, thread.client, this);
    this.fetchBytes = thread.budget.fetchBytes;
    this.streams = thread.streams;
    this.tally = thread.tally;
    this.tally.begin(stageId, spec.partition);
    this.classes = code.classes;
    this.copier = code.copier;
    this.sortBytes = thread.budget.sortBytes;
    this.mergeBytes = thread.budget.mergeBytes;
    this.combineBytes = thread.budget.combineBytes;
    this.heapBytes = 0.75 * (thread.budget.oldHeapBytes - RESERVED_HEAP_BYTES);
    this.stop = thread.stop;
    this.scopes = code.hasAccumulators ? [] : undefined;
    this.scope = this.newScope(targetId, `${spec.partition}`);
    this.splits = new Map(spec.splits.map(([node, partition, split]) => [`${node} ${partition}`, split]));
    const signal = (): AbortSignal => this.signal();
    this.context = {
      stageId,
      partitionId: spec.partition,
      attemptNumber: spec.attempt,
      copy: (row) => code.copier.copy(row),
      get signal(): AbortSignal {
        return signal();
      },
    };
  }

  signal(): AbortSignal {
    if (this.aborter === undefined) {
      this.aborter = new AbortController();
      setMaxListeners(0, this.aborter.signal);
    }
    return this.aborter.signal;
  }

  abort(): void {
    this.signal();
    this.aborter?.abort();
  }

  newScope(ownerId: number, part: string): Scope | undefined {
    return this.scopes?.[this.scopes.push(new Scope(ownerId, part)) - 1];
  }

  /** The accumulator updates of every scope. One with none is sent too, as it may replace an attempt that had some. */
  updates(accumulatorIds: number[]): Update[] {
    return (this.scopes ?? []).flatMap(({ ownerId, part, progress, amounts }) =>
      accumulatorIds.map((accumulatorId) => {
        const total = amounts.get(accumulatorId)?.finish() ?? [];
        const amount = total.length > 0 ? encodeRows(total, this.classes) : [];
        return { accumulatorId, ownerId, part, progress, amount };
      }),
    );
  }

  envFor({ id, label }: { id: number; label: string }, partition: number, scope: Scope | undefined): TaskEnv {
    const onEnd = (action: () => unknown): void => this.onEnd(action);
    return {
      taskId: this.spec.taskId,
      partition,
      label,
      copier: this.copier,
      classes: this.classes,
      streams: this.streams,
      noteInput: (bytes) => this.noteInput(bytes),
      noteSkipped: () => this.metrics.skippedRows++,
      heapBytes: this.heapBytes,
      signal: () => this.signal(),
      abort: () => this.abort(),
      rowsFrom: async (result) => {
        const rows = result instanceof Promise ? await result : result;
        return sourceOfRows(scope === undefined ? rows : scope.bindRows(rows), label, onEnd);
      },
      newReplay: () => new Replay(this.classes, this),
      awaitPermit: async (durationMs) => {
        const delayMs = await this.thread.askPermit(id, durationMs);
        if (delayMs > 0) await sleep(delayMs, undefined, { signal: this.signal() });
      },
      onEnd,
    };
  }

  splitOf(node: number, partition: number): Split | undefined {
    return this.splits.get(`${node} ${partition}`);
  }

  checkCancelled(): void {
    if (this.stop[0] !== 0) throw new Cancelled();
  }

  noteInput(bytes: number): void {
    this.metrics.inputBytes += bytes;
    this.tally.inputBytes[0] += bytes;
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

  newBlock(inlineBytes: number): BlockWriter {
    const block = new BlockWriter(inlineBytes, () => this.newFile());
    this.onEnd(() => block.close());
    return block;
  }

  onEnd(action: () => unknown): void {
    this.endings.push(action);
  }

  /** Runs every ending, the latest first, and returns what they threw. */
  async end(): Promise<unknown[]> {
    const errors: unknown[] = [];
    for (let action = this.endings.pop(); action !== undefined; action = this.endings.pop()) {
      try {
        const result = action();
        if (result instanceof Promise) await result;
      } catch (error) {
        errors.push(error);
      }
    }
    return errors;
  }

  /** Removes the task's files, apart from its output. */
  close(kept: string | undefined): void {
    for (const scope of this.scopes ?? []) scope.isClosed = true;
    for (const file of this.files) if (file !== kept) rmSync(file, { force: true });
  }
}
