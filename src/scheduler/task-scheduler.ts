// Runs the tasks of each set until one attempt at each has succeeded, and decides whose fault a failure is.
// Like the DAGScheduler, it is a state machine. The time comes in with each event.
import type { Outcome } from '../plan/messages.js';
import type { DagEvent } from './dag-scheduler.js';
import type { Report } from './events.js';
import { type Attempt, type Batch, type ExecutorState, ExecutorTable } from './executor-table.js';
import { type Launch, Launcher } from './launcher.js';
import { historyFor, type TaskSet } from './stage.js';
import { TaskQueue } from './task-queue.js';

export type TaskEvent =
  | { type: 'submitSet'; set: TaskSet }
  /** Starts no more of its tasks, and returns each that does not succeed. */
  | { type: 'drainSet'; setId: number }
  | { type: 'closeSet'; setId: number }
  | { type: 'executorAdded'; executorId: number; threads: number; host: string; address?: string; site?: string }
  | { type: 'executorLeaving'; executorId: number }
  /** With `isPlanned` it was told to leave, so no task is to blame. */
  | { type: 'executorLost'; executorId: number; reason: string; isPlanned?: boolean }
  | { type: 'batchEnded'; executorId: number; batchId: number; outcomes: Outcome[] }
  /** Time has passed, so a wait may be over. */
  | { type: 'tick' };

export type TaskCommand =
  | Launch
  | { type: 'forgetSet'; executorId: number; setId: number }
  | { type: 'cancelBatch'; executorId: number; batchId: number }
  | Report
  | Extract<DagEvent, { type: 'taskSucceeded' | 'tasksReturned' | 'inputLost' | 'setFailed' }>;

export interface TaskPolicy {
  maxTaskFailures: number;
  speculation: boolean;
}

export interface Demand {
  waitingTasks: number;
  busyThreads: number;
  busyExecutors: Set<number>;
}

/** An attempt that has ended. `isAmongOthers` when a death could have been another task's doing. */
interface Ended extends Attempt {
  executor: ExecutorState;
  isAmongOthers: boolean;
}

export class TaskScheduler {
  private readonly queues: Map<number, TaskQueue> = new Map();
  private readonly executors: ExecutorTable = new ExecutorTable();
  private readonly launcher: Launcher;
  private nowMs = 0;

  constructor(private readonly policy: TaskPolicy) {
    this.launcher = new Launcher(this.queues, this.executors, policy.speculation);
  }

  /** How much it is holding on to, for finding leaks. */
  get load(): number {
    return [...this.executors.values()].reduce((sum, { batches }) => sum + batches.size, this.queues.size);
  }

  /** How many more of the set's tasks are waiting than there are threads. Sets that come before it may take them all. */
  surplusOf(setId: number): number {
    const threads = [...this.executors.values()].reduce((sum, executor) => sum + executor.threads, 0);
    const isAlone = [...this.queues].every(([id, { size }]) => id === setId || size === 0);
    return (isAlone ? (this.queues.get(setId)?.size ?? 0) : 0) - threads;
  }

  demand(): Demand {
    const busy = [...this.executors.values()].filter(({ batches }) => batches.size > 0);
    return {
      waitingTasks: [...this.queues.values()].reduce((sum, { size }) => sum + size, 0),
      busyThreads: busy.reduce((sum, { batches }) => sum + batches.size, 0),
      busyExecutors: new Set(busy.map(({ id }) => id)),
    };
  }

  /** Fills the free threads. Call it once the consequences of an event have all been handled. */
  schedule(nowMs: number): Launch[] {
    return this.launcher.fill(nowMs);
  }

  handle(event: TaskEvent, nowMs: number): TaskCommand[] {
    this.nowMs = nowMs;
    switch (event.type) {
      case 'submitSet': {
        const isUsable = (id: number): boolean => this.executors.usable(this.nowMs).ids.has(id);
        const places = { executorOn: this.executors.byHost(), isUsable };
        this.queues.set(event.set.id, new TaskQueue(event.set, this.policy.maxTaskFailures, places));
        this.launcher.noteChange();
        return [];
      }
      case 'drainSet':
        return [{ type: 'tasksReturned', setId: event.setId, partitions: this.queues.get(event.setId)?.drain() ?? [] }];
      case 'closeSet': {
        const executors = [...(this.queues.get(event.setId)?.executors ?? [])].filter((id) => this.executors.has(id));
        this.queues.delete(event.setId);
        return executors.map((executorId) => ({ type: 'forgetSet', executorId, setId: event.setId }));
      }
      case 'executorAdded': {
        const { executorId, threads, host, address, site } = event;
        this.executors.add(executorId, threads, [host, address || host], site);
        return [{ type: 'report', name: 'executorAdded', event: { executorId, threads, host } }];
      }
      case 'executorLeaving':
        this.executors.noteLeaving(event.executorId);
        return [];
      case 'executorLost':
        return this.onExecutorLost(event);
      case 'batchEnded': {
        const executor = this.executors.get(event.executorId);
        const batch = executor?.batches.get(event.batchId);
        return executor && batch ? this.onBatchEnded(batch, executor, event.outcomes, false) : [];
      }
      case 'tick':
        this.launcher.noteChange();
        return [];
    }
  }

  private onExecutorLost({
    executorId,
    reason,
    isPlanned = false,
  }: TaskEvent & { type: 'executorLost' }): TaskCommand[] {
    const executor = this.executors.get(executorId);
    if (executor === undefined) return [];
    const batches = [...executor.batches.values()];
    this.executors.remove(executorId);
    const outcome: Outcome = isPlanned ? { status: 'notRun' } : { status: 'died', reason };
    const commands = batches.flatMap((batch) =>
      this.onBatchEnded(batch, executor, Array(batch.tasks.length).fill(outcome), batches.length > 1),
    );
    return [{ type: 'report', name: 'executorLost', event: { executorId, reason, isPlanned } }, ...commands];
  }

  private onBatchEnded(batch: Batch, executor: ExecutorState, outcomes: Outcome[], hadCompany: boolean): TaskCommand[] {
    const { queue, tasks } = batch;
    this.launcher.noteEnded(executor, batch);
    const [setId, executorId] = [queue.set.id, executor.id];
    const isAmongOthers = hadCompany || tasks.length > 1;
    const commands: TaskCommand[] = [];
    const unfinished: number[] = [];
    const { stage } = queue.set;
    let startMs = batch.startedAtMs;
    for (const [i, task] of tasks.entries()) {
      const { partition, attempt: attemptNumber } = task;
      const outcome = outcomes[i];
      const ended = { ...task, executor, isAmongOthers };
      const event = { stageId: stage.id, partition, attemptNumber, executorId, startMs };
      const attempts = this.queues.has(setId) ? queue.running.get(partition) : undefined;
      if (outcome.status === 'succeeded') {
        const { output, metrics, updates } = outcome;
        startMs += metrics.durationMs;
        if (attempts !== undefined) {
          commands.push({ type: 'report', name: 'taskEnd', event: { ...event, succeeded: true, metrics } });
          commands.push(...this.onSuccess(queue, ended, metrics.durationMs));
        }
        // The DAGScheduler takes the first of a set that is open, and discards any other.
        commands.push({ type: 'taskSucceeded', setId, partition, executorId, output, updates });
      } else if (attempts !== undefined) {
        if (attempts > 1) queue.running.set(partition, attempts - 1);
        else if (queue.running.delete(partition)) unfinished.push(partition);
        if (outcome.status === 'notRun') continue;
        const cause = { stage, partition, outcome };
        commands.push({ type: 'report', name: 'taskEnd', event: { ...event, succeeded: false }, cause });
        commands.push(...this.onFailure(queue, ended, outcome, attempts > 1));
      }
    }
    if (unfinished.length > 0) this.launcher.noteChange();
    if (!queue.isDraining) for (const partition of unfinished.reverse()) queue.add(partition);
    else if (unfinished.length > 0) commands.push({ type: 'tasksReturned', setId, partitions: unfinished });
    return commands;
  }

  private onSuccess(queue: TaskQueue, { partition, executor }: Ended, durationMs: number): TaskCommand[] {
    const history = queue.historyOf(partition);
    const hasTwin = queue.running.get(partition) !== 1;
    queue.running.delete(partition);
    queue.set.stage.history.delete(partition);
    queue.noteSuccess(durationMs);
    executor.site.strikes = 0;
    // A task that only died along with others says nothing of the executor.
    const failedOn = history?.failures ? [...history.failedOn.values()] : [];
    const others = failedOn.filter(({ site }) => site !== executor.site);
    return [
      ...others.flatMap((other) => this.executors.strike(other, this.nowMs)),
      ...(hasTwin ? this.losersIn(queue) : []),
    ];
  }

  private losersIn(queue: TaskQueue): TaskCommand[] {
    return [...this.executors.values()].flatMap(({ id: executorId, batches }) =>
      [...batches.values()]
        .filter((batch) => batch.queue === queue && !batch.tasks.some(({ partition }) => queue.running.has(partition)))
        .map(({ id: batchId }): TaskCommand => ({ type: 'cancelBatch', executorId, batchId })),
    );
  }

  private onFailure(
    { set }: TaskQueue,
    { partition, attempt, executor, isAmongOthers }: Ended,
    outcome: Extract<Outcome, { status: 'failed' | 'died' | 'inputLost' }>,
    hasTwin: boolean,
  ): TaskCommand[] {
    const history = historyFor(set.stage, partition);
    history.attempts = Math.max(history.attempts, attempt + 1);
    if (outcome.status === 'inputLost') {
      const aside = this.executors.noteUnreachable(executor, outcome.unreachable ?? -1, this.nowMs);
      return [...aside, { type: 'inputLost', setId: set.id, partition, outcome }];
    }
    history.failedOn.set(executor.site, executor);
    history.failedAtMs = this.nowMs;
    if (outcome.status === 'died' && isAmongOthers) {
      history.deaths++;
      return [];
    }
    history.failures++;
    // A death with no other task to blame explains those that came before it.
    const failures = history.failures + (outcome.status === 'died' ? history.deaths : 0);
    const retry = outcome.status === 'failed' ? outcome.retry : 'anywhere';
    const isUntried = this.executors.usable(this.nowMs).executors.some(({ site }) => !history.failedOn.has(site));
    const isHopeful = retry === 'anywhere' || (retry === 'elsewhere' && isUntried);
    if (hasTwin || (isHopeful && failures < this.policy.maxTaskFailures)) return [];
    return [{ type: 'setFailed', setId: set.id, failure: { stage: set.stage, partition, failures, outcome } }];
  }
}
