// The tasks of one set that have yet to succeed, and which of them an executor should get next.
import type { ExecutorState, Usable } from './executor-table.js';
import type { TaskHistory, TaskSet } from './stage.js';

/** How long free threads leave tasks for the executors that hold their blocks. */
const LOCALITY_WAIT_MS = 500;
/** How long a task that has failed waits for another executor, before it goes back to the same one. */
const RETRY_WAIT_MS = 3000;
/** An executor gets no new tasks of a set while this many that failed on it have yet to be tried elsewhere. */
const MAX_DOUBTS = 2;
/** After this many deaths beside other tasks, a task runs alone, until it is cleared or found to be the cause. */
const DEATHS_TO_SUSPECT = 2;
/** A straggler has run this many times as long as the median task, and at least `MIN_STRAGGLER_MS`. */
const STRAGGLER_FACTOR = 2;
const MIN_STRAGGLER_MS = 300;

/** A free thread. */
export interface Offer {
  executor: ExecutorState;
  usable: Usable;
  nowMs: number;
}

export interface Places {
  /** One of the executors on these hosts, if there is any. */
  executorOn(hosts: string[], turn: number): number | undefined;
  isUsable(executorId: number): boolean;
}

export class TaskQueue {
  /** The executors that have its plan. */
  readonly executors: Set<number> = new Set();
  /** How many attempts are running at each partition that has yet to succeed. */
  readonly running: Map<number, number> = new Map();
  /** How long its latest task took. */
  taskMs = Infinity;
  /** An input has been lost, so it starts nothing more. What is running may have read its part, and goes on. */
  isDraining = false;
  /** How many tasks are waiting. */
  size = 0;
  /** Tasks that have not failed, by the executor that holds their block. No list is empty, and in each the next to run is last. */
  private readonly fresh: Map<number | undefined, number[]> = new Map();
  private readonly retries: Set<number> = new Set();
  private readonly durations: number[] = [];
  private median = { count: 0, ms: 0 };
  /** When a free thread first left a task for another executor. */
  private passedOverAtMs = Infinity;

  constructor(
    readonly set: TaskSet,
    private readonly maxTaskFailures: number,
    private readonly places: Places,
  ) {
    for (const partition of set.partitions.toReversed()) this.add(partition);
  }

  historyOf(partition: number): TaskHistory | undefined {
    return this.set.stage.history.get(partition);
  }

  add(partition: number): void {
    this.size++;
    if (this.historyOf(partition)?.failedOn.size) {
      this.retries.add(partition);
      return;
    }
    const near = this.holderOf(partition);
    const holder = near !== undefined && this.places.isUsable(near) ? near : undefined;
    if (!this.fresh.has(holder)) this.fresh.set(holder, []);
    this.fresh.get(holder)?.push(partition);
  }

  /** The executor that has the task's cached block, or is on a host that has its part of a file. */
  private holderOf(partition: number): number | undefined {
    const { stage, inputs } = this.set;
    for (const [, own, from] of stage.sourcesOf(partition)) {
      if (!Array.isArray(from)) return inputs.get(from.id)?.[own]?.executorId;
      const split = from[own];
      const hosts = Array.isArray(split) ? split.find((range) => range.hosts)?.hosts : undefined;
      if (hosts !== undefined) return this.places.executorOn(hosts, partition);
    }
    return undefined;
  }

  /** Takes all the tasks that are waiting. */
  drain(): number[] {
    const partitions = [...this.retries, ...[...this.fresh.values()].flat()];
    this.isDraining = true;
    this.retries.clear();
    this.fresh.clear();
    this.size = 0;
    return partitions;
  }

  private isSuspect(partition: number): boolean {
    return (this.historyOf(partition)?.deaths ?? 0) >= DEATHS_TO_SUSPECT;
  }

  /** The waiting tasks that have to run alone. */
  suspects(): number[] {
    return [...this.retries].filter((partition) => this.isSuspect(partition));
  }

  takeRetry(partition: number): number[] {
    this.retries.delete(partition);
    this.size--;
    return [partition];
  }

  /** Whether the task has failed on this executor, and there is another on which it has not. */
  private isOwedElsewhere(partition: number, { executor, usable }: Offer): boolean {
    const failedOn = this.historyOf(partition)?.failedOn;
    return failedOn?.has(executor.site) === true && usable.executors.some(({ site }) => !failedOn.has(site));
  }

  /** The last attempt never goes back, so that one bad host cannot fail a job. */
  mayRetry(partition: number, offer: Offer): boolean {
    if (!this.isOwedElsewhere(partition, offer)) return true;
    const { failures, deaths, failedAtMs } = this.historyOf(partition) as TaskHistory;
    return failures + deaths < this.maxTaskFailures - 1 && offer.nowMs >= failedAtMs + RETRY_WAIT_MS;
  }

  private isInDoubt(offer: Offer): boolean {
    const { history } = this.set.stage;
    if (history.size < MAX_DOUBTS) return false;
    const unsettled = [...history.keys()].filter(
      (partition) => this.retries.has(partition) || this.running.has(partition),
    );
    return unsettled.filter((partition) => this.isOwedElsewhere(partition, offer)).length >= MAX_DOUBTS;
  }

  /** Whose tasks the offer gets: its own, then nobody's, and after a wait those of each other executor in turn. */
  private takeFresh({ executor, nowMs }: Offer, count: number): number[] {
    let holder = this.fresh.has(executor.id) ? executor.id : undefined;
    if (!this.fresh.has(holder)) {
      if (this.fresh.size > 0) this.passedOverAtMs = Math.min(this.passedOverAtMs, nowMs);
      if (this.fresh.size === 0 || nowMs < this.passedOverAtMs + LOCALITY_WAIT_MS) return [];
      [holder] = this.fresh.keys();
    }
    const list = this.fresh.get(holder) as number[];
    const partitions = list.splice(-count).reverse();
    if (list.length === 0 || holder !== undefined) this.fresh.delete(holder);
    if (list.length > 0) this.fresh.set(holder, list);
    return partitions;
  }

  /** Takes one retry, or up to `limit` other tasks, or none if none suits the offer. */
  take(offer: Offer, limit: number): number[] {
    for (const partition of this.retries) {
      if (!this.isSuspect(partition) && this.mayRetry(partition, offer)) return this.takeRetry(partition);
    }
    const partitions = this.isInDoubt(offer) ? [] : this.takeFresh(offer, Math.max(1, Math.floor(limit)));
    this.size -= partitions.length;
    return partitions;
  }

  noteSuccess(durationMs: number): void {
    this.taskMs = durationMs;
    this.durations.push(durationMs);
  }

  /** How long a task may run before it is a straggler. None is until half have succeeded, and none is waiting. */
  stragglerMs(): number {
    const count = this.durations.length;
    if (this.isDraining || this.size > 0 || 2 * count < this.set.partitions.length) return Infinity;
    if (count > 1.1 * this.median.count)
      this.median = { count, ms: Float64Array.from(this.durations).sort()[count >> 1] };
    return Math.max(MIN_STRAGGLER_MS, STRAGGLER_FACTOR * this.median.ms);
  }
}
