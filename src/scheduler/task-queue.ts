// The tasks of one set that have yet to succeed, and which of them an executor should get next.
import type { ExecutorState } from './executor-table.js';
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
  /** All the executors that take tasks. */
  usable: ExecutorState[];
  nowMs: number;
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
  /** Tasks that have not failed, by the executor that holds their block. In each list the next to run is last. */
  private readonly fresh: Map<number | undefined, number[]> = new Map();
  private readonly retries: Set<number> = new Set();
  private readonly durations: number[] = [];
  private median = { count: 0, ms: 0 };
  /** When a free thread first left a task for another executor. */
  private passedOverAtMs = Infinity;

  constructor(
    readonly set: TaskSet,
    private readonly maxTaskFailures: number,
    /** One of the executors on these hosts, if there is any. */
    private readonly executorOn: (hosts: string[], turn: number) => number | undefined,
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
    const holder = this.holderOf(partition);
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
      if (hosts !== undefined) return this.executorOn(hosts, partition);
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
    return failedOn?.has(executor.site) === true && usable.some(({ site }) => !failedOn.has(site));
  }

  /** The last attempt never goes back, so that one bad host cannot fail a job. */
  mayRetry(partition: number, offer: Offer): boolean {
    if (!this.isOwedElsewhere(partition, offer)) return true;
    const { failures, deaths, failedAtMs } = this.historyOf(partition) as TaskHistory;
    return failures + deaths < this.maxTaskFailures - 1 && offer.nowMs >= failedAtMs + RETRY_WAIT_MS;
  }

  private isInDoubt(offer: Offer): boolean {
    if (this.set.stage.history.size < MAX_DOUBTS) return false;
    const unsettled = [...this.retries, ...this.running.keys()];
    return unsettled.filter((partition) => this.isOwedElsewhere(partition, offer)).length >= MAX_DOUBTS;
  }

  private listFor({ executor, usable, nowMs }: Offer): number[] | undefined {
    const own = [this.fresh.get(executor.id), this.fresh.get(undefined)].find((list) => list?.length);
    if (own !== undefined) return own;
    const others = [...this.fresh].filter(([, list]) => list.length > 0).sort(([, a], [, b]) => b.length - a.length);
    if (others.length === 0) return undefined;
    this.passedOverAtMs = Math.min(this.passedOverAtMs, nowMs);
    const hasWaited = nowMs >= this.passedOverAtMs + LOCALITY_WAIT_MS;
    return others.find(([holder]) => hasWaited || !usable.some(({ id }) => id === holder))?.[1];
  }

  /** Takes one retry, or up to `limit` other tasks, or none if none suits the offer. */
  take(offer: Offer, limit: number): number[] {
    for (const partition of this.retries) {
      if (!this.isSuspect(partition) && this.mayRetry(partition, offer)) return this.takeRetry(partition);
    }
    const list = this.isInDoubt(offer) ? undefined : this.listFor(offer);
    const partitions = list?.splice(-Math.max(1, Math.floor(limit))).reverse() ?? [];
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
