// Decides which waiting tasks go on which free threads.
import type { Attempt, Batch, ExecutorState, ExecutorTable } from './executor-table.js';
import { historyFor, type TaskSet } from './stage.js';
import type { Offer, TaskQueue } from './task-queue.js';

export interface Launch {
  type: 'launch';
  executorId: number;
  batchId: number;
  set: TaskSet;
  tasks: Attempt[];
  /** The executor has had no task of the set yet, and so needs its plan. */
  isFirst: boolean;
}

/** Tasks that are quicker than a message are sent together, about this much work at a time. */
const BATCH_MS = 4;
const MAX_BATCH_SIZE = 128;

function isFree({ batches, threads }: ExecutorState): boolean {
  return batches.size < threads && !batches.values().next().value?.isAlone;
}

function leastBusy(executors: Iterable<ExecutorState>): ExecutorState | undefined {
  let best: ExecutorState | undefined;
  for (const executor of executors) {
    if (best === undefined || executor.batches.size / executor.threads < best.batches.size / best.threads)
      best = executor;
  }
  return best;
}

export class Launcher {
  private nextTaskId = 0;
  private launches: Launch[] = [];
  private nowMs = 0;

  constructor(
    /** The one that has waited longest for a launch comes first. */
    private readonly queues: Map<number, TaskQueue>,
    private readonly executors: ExecutorTable,
    private readonly isSpeculating: boolean,
  ) {}

  /** Fills the free threads, on the least busy executor first. */
  fill(nowMs: number): Launch[] {
    this.launches = [];
    this.nowMs = nowMs;
    const usable = this.executors.usable(nowMs);
    const threads = usable.reduce((sum, executor) => sum + executor.threads, 0);
    const open = new Set(usable);
    this.isolateSuspects(open, usable);
    for (let executor = leastBusy(open); executor !== undefined; executor = leastBusy(open)) {
      const offer = { executor, usable, nowMs };
      const isFilled =
        isFree(executor) && (this.launchNext(executor, offer, threads) || this.speculate(executor, offer));
      if (!isFilled) open.delete(executor);
    }
    return this.launches;
  }

  /** Each suspect takes an executor out of `open`, and runs on it once it is empty. */
  private isolateSuspects(open: Set<ExecutorState>, usable: ExecutorState[]): void {
    for (const queue of [...this.queues.values()]) {
      for (const partition of queue.suspects()) {
        const suits = (executor: ExecutorState): boolean =>
          queue.mayRetry(partition, { executor, usable, nowMs: this.nowMs });
        const executor = leastBusy([...open].filter(suits));
        if (executor === undefined) continue;
        open.delete(executor);
        if (executor.batches.size === 0) this.launch(executor, queue, queue.takeRetry(partition)).isAlone = true;
      }
    }
  }

  /** The job with the fewest threads gets the next, so that a small job does not wait behind a large one. */
  private launchNext(executor: ExecutorState, offer: Offer, threads: number): boolean {
    const waiting = [...this.queues.values()].filter(({ size }) => size > 0);
    if (waiting.length > 1) {
      const held: Map<number, number> = new Map();
      for (const { batches } of this.executors.values()) {
        for (const { queue } of batches.values()) held.set(queue.set.jobId, (held.get(queue.set.jobId) ?? 0) + 1);
      }
      waiting.sort((a, b) => (held.get(a.set.jobId) ?? 0) - (held.get(b.set.jobId) ?? 0));
    }
    for (const queue of waiting) {
      const partitions = queue.take(offer, Math.min(MAX_BATCH_SIZE, BATCH_MS / queue.taskMs, queue.size / threads));
      if (partitions.length === 0) continue;
      this.launch(executor, queue, partitions);
      return true;
    }
    return false;
  }

  /** A straggler is copied once, and to another executor if there is one. */
  private speculate(executor: ExecutorState, { usable, nowMs }: Offer): boolean {
    for (const other of this.isSpeculating ? this.executors.values() : []) {
      for (const batch of other === executor && usable.length > 1 ? [] : other.batches.values()) {
        const { queue } = batch;
        if (batch.isSpeculated || batch.isAlone || !this.queues.has(queue.set.id)) continue;
        if (nowMs - batch.startedAtMs < queue.stragglerMs()) continue;
        const tasks = batch.tasks.filter(({ partition }) => queue.running.has(partition));
        if (tasks.length === 0) continue;
        for (const { partition, attempt } of tasks) historyFor(queue.set.stage, partition).attempts = attempt + 1;
        const partitions = tasks.map(({ partition }) => partition);
        batch.isSpeculated = true;
        this.launch(executor, queue, partitions).isSpeculated = true;
        return true;
      }
    }
    return false;
  }

  private launch(executor: ExecutorState, queue: TaskQueue, partitions: number[]): Batch {
    const { set, running } = queue;
    const tasks = partitions.map((partition) => {
      running.set(partition, (running.get(partition) ?? 0) + 1);
      return { taskId: this.nextTaskId++, partition, attempt: queue.historyOf(partition)?.attempts ?? 0 };
    });
    const batch = { id: tasks[0].taskId, queue, tasks, startedAtMs: this.nowMs, isAlone: false, isSpeculated: false };
    executor.batches.set(batch.id, batch);
    const isFirst = !queue.executors.has(executor.id);
    queue.executors.add(executor.id);
    this.queues.delete(set.id);
    this.queues.set(set.id, queue);
    this.launches.push({ type: 'launch', executorId: executor.id, batchId: batch.id, set, tasks, isFirst });
    return batch;
  }
}
