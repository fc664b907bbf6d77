// Decides which waiting tasks go on which free threads.
import type { Attempt, Batch, ExecutorState, ExecutorTable, Usable } from './executor-table.js';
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

function byLoad(a: ExecutorState, b: ExecutorState): number {
  return a.batches.size / a.threads - b.batches.size / b.threads;
}

export class Launcher {
  private nextTaskId = 0;
  private readonly launches: Launch[] = [];
  private nowMs = 0;
  /** How many threads each job has. */
  private readonly held: Map<number, number> = new Map();
  /** The executors on which a thread has come free. Without them, every executor has to be looked at. */
  private freed: ExecutorState[] | undefined;
  private usable: Usable | undefined;
  /** Each thread's share of the tasks that were waiting when this fill began. */
  private readonly shares: Map<TaskQueue, number> = new Map();

  constructor(
    /** The one that has waited longest for a launch comes first. */
    private readonly queues: Map<number, TaskQueue>,
    private readonly executors: ExecutorTable,
    private readonly isSpeculating: boolean,
  ) {}

  /** Tasks have been added, or time has passed, so an executor that was left idle may now get one. */
  noteChange(): void {
    this.freed = undefined;
  }

  noteEnded(executor: ExecutorState, batch: Batch): void {
    executor.batches.delete(batch.id);
    this.hold(batch.queue.set.jobId, -1);
    this.freed?.push(executor);
  }

  private hold(jobId: number, change: number): void {
    const count = (this.held.get(jobId) ?? 0) + change;
    if (count === 0) this.held.delete(jobId);
    else this.held.set(jobId, count);
  }

  /** Fills the free threads, one on each executor in turn. After most events that is one thread, however large the cluster. */
  fill(nowMs: number): Launch[] {
    const usable = this.executors.usable(nowMs);
    const freed = usable === this.usable ? this.freed?.filter(({ id }) => usable.ids.has(id)) : undefined;
    Object.assign(this, { freed: [], usable, nowMs });
    const reserved = this.isolateSuspects(usable);
    const stragglers = this.isSpeculating && freed === undefined ? this.stragglers() : [];
    const isOpen = (executor: ExecutorState): boolean => isFree(executor) && !reserved.has(executor);
    const isFilled = (executor: ExecutorState): boolean =>
      isOpen(executor) &&
      (this.launchNext({ executor, usable, nowMs }) || this.speculate(executor, stragglers, usable));
    let open = (freed ?? usable.executors).filter(isOpen).sort(byLoad);
    while (open.length > 0) open = open.filter(isFilled);
    this.shares.clear();
    return this.launches.splice(0);
  }

  /** Each suspect reserves an executor, and runs on it once it is empty. */
  private isolateSuspects(usable: Usable): Set<ExecutorState> {
    const reserved: Set<ExecutorState> = new Set();
    for (const queue of [...this.queues.values()]) {
      for (const partition of queue.suspects()) {
        const suits = (executor: ExecutorState): boolean =>
          !reserved.has(executor) && queue.mayRetry(partition, { executor, usable, nowMs: this.nowMs });
        const [executor] = usable.executors.filter(suits).sort(byLoad);
        if (executor === undefined) continue;
        reserved.add(executor);
        if (executor.batches.size === 0) this.launch(executor, queue, queue.takeRetry(partition)).isAlone = true;
      }
    }
    return reserved;
  }

  /** The job with the fewest threads gets the next, so that a small job does not wait behind a large one. */
  private launchNext(offer: Offer): boolean {
    const heldBy = ({ set }: TaskQueue): number => this.held.get(set.jobId) ?? 0;
    const waiting = [...this.queues.values()].filter(({ size }) => size > 0).sort((a, b) => heldBy(a) - heldBy(b));
    for (const queue of waiting) {
      if (!this.shares.has(queue)) this.shares.set(queue, queue.size / offer.usable.threads);
      const share = this.shares.get(queue) as number;
      const partitions = queue.take(offer, Math.min(MAX_BATCH_SIZE, BATCH_MS / queue.taskMs, share));
      if (partitions.length === 0) continue;
      this.launch(offer.executor, queue, partitions);
      return true;
    }
    return false;
  }

  private stragglers(): [ExecutorState, Batch][] {
    const isStraggler = ({ queue, tasks, isSpeculated, isAlone, startedAtMs }: Batch): boolean =>
      !isSpeculated &&
      !isAlone &&
      this.queues.has(queue.set.id) &&
      this.nowMs - startedAtMs >= queue.stragglerMs() &&
      tasks.every(({ partition }) => queue.running.has(partition));
    return [...this.executors.values()].flatMap((executor) =>
      [...executor.batches.values()].filter(isStraggler).map((batch): [ExecutorState, Batch] => [executor, batch]),
    );
  }

  /** A straggler is copied once, and to another executor if there is one. */
  private speculate(executor: ExecutorState, stragglers: [ExecutorState, Batch][], usable: Usable): boolean {
    const index = stragglers.findIndex(([other]) => other !== executor || usable.ids.size === 1);
    if (index < 0) return false;
    const [[, batch]] = stragglers.splice(index, 1);
    const { queue, tasks } = batch;
    for (const { partition, attempt } of tasks) historyFor(queue.set.stage, partition).attempts = attempt + 1;
    batch.isSpeculated = true;
    this.launch(
      executor,
      queue,
      tasks.map(({ partition }) => partition),
    ).isSpeculated = true;
    return true;
  }

  private launch(executor: ExecutorState, queue: TaskQueue, partitions: number[]): Batch {
    const { set, running } = queue;
    const tasks = partitions.map((partition) => {
      running.set(partition, (running.get(partition) ?? 0) + 1);
      return { taskId: this.nextTaskId++, partition, attempt: queue.historyOf(partition)?.attempts ?? 0 };
    });
    const batch = { id: tasks[0].taskId, queue, tasks, startedAtMs: this.nowMs, isAlone: false, isSpeculated: false };
    executor.batches.set(batch.id, batch);
    this.hold(set.jobId, 1);
    const isFirst = !queue.executors.has(executor.id);
    queue.executors.add(executor.id);
    this.queues.delete(set.id);
    this.queues.set(set.id, queue);
    this.launches.push({ type: 'launch', executorId: executor.id, batchId: batch.id, set, tasks, isFirst });
    return batch;
  }
}
