// Puts tasks on executors' threads, and retries those that fail. Like the DAGScheduler, it is a state machine.
import type { Outcome } from '../plan/messages.js';
import type { DagEvent } from './dag-scheduler.js';
import type { Report } from './events.js';
import type { StageFailure, TaskHistory, TaskSet } from './stage.js';

export type TaskEvent =
  | { type: 'submitSet'; set: TaskSet }
  | { type: 'closeSet'; setId: number }
  | { type: 'executorAdded'; executorId: number; threads: number }
  | { type: 'executorLost'; executorId: number; reason: string }
  | { type: 'batchEnded'; executorId: number; batchId: number; outcomes: Outcome[] };

export interface Attempt {
  taskId: number;
  partition: number;
  attempt: number;
}

export type Launch =
  /** `isFirst` when the executor has had no task of the set yet, and so needs its plan. */
  | { type: 'launch'; executorId: number; batchId: number; set: TaskSet; tasks: Attempt[]; isFirst: boolean }
  | { type: 'forgetSet'; executorId: number; setId: number };

export type TaskCommand = Launch | Report | Extract<DagEvent, { type: 'taskSucceeded' | 'inputLost' | 'setFailed' }>;

interface Queue {
  set: TaskSet;
  /** The next to run is last. */
  pending: number[];
  runningBatches: number;
  /** How long its latest task took. */
  taskMs: number;
  executors: Set<number>;
}

interface Batch {
  queue: Queue;
  tasks: Attempt[];
  isAlone: boolean;
}

interface Executor {
  id: number;
  threads: number;
  batches: Map<number, Batch>;
}

/** Tasks that are quicker than a message are sent together, about this much work at a time. */
const BATCH_MS = 4;
const MAX_BATCH_SIZE = 128;

export class TaskScheduler {
  /** The one that has waited longest for a launch comes first. */
  private readonly queues: Map<number, Queue> = new Map();
  private readonly executors: Map<number, Executor> = new Map();
  private nextTaskId = 0;

  constructor(private readonly maxTaskFailures: number) {}

  /** How much it is holding on to, for finding leaks. */
  get load(): number {
    return [...this.executors.values()].reduce((sum, { batches }) => sum + batches.size, this.queues.size);
  }

  handle(event: TaskEvent): TaskCommand[] {
    switch (event.type) {
      case 'submitSet': {
        const { set } = event;
        const pending = set.partitions.toReversed();
        this.queues.set(set.id, { set, pending, runningBatches: 0, taskMs: BATCH_MS, executors: new Set() });
        return [];
      }
      case 'closeSet': {
        const executors = [...(this.queues.get(event.setId)?.executors ?? [])].filter((id) => this.executors.has(id));
        this.queues.delete(event.setId);
        return executors.map((executorId) => ({ type: 'forgetSet', executorId, setId: event.setId }));
      }
      case 'executorAdded': {
        const { executorId, threads } = event;
        this.executors.set(executorId, { id: executorId, threads, batches: new Map() });
        return [{ type: 'report', name: 'executorAdded', event: { executorId, threads } }];
      }
      case 'executorLost':
        return this.onExecutorLost(event.executorId, event.reason);
      case 'batchEnded':
        return this.onBatchEnded(event.executorId, event.batchId, event.outcomes);
    }
  }

  private onBatchEnded(executorId: number, batchId: number, outcomes: Outcome[]): TaskCommand[] {
    const batches = this.executors.get(executorId)?.batches;
    const batch = batches?.get(batchId);
    if (batch === undefined) return [];
    batches?.delete(batchId);
    batch.queue.runningBatches--;
    // When a thread dies there is no telling which task of its batch it was on.
    const isBlameless = batch.tasks.length > 1;
    const requeued = batch.queue.pending.length;
    const commands = batch.tasks.flatMap((task, i) =>
      this.onOutcome(batch.queue, task, executorId, outcomes[i], isBlameless),
    );
    batch.queue.pending.push(...batch.queue.pending.splice(requeued).reverse());
    return commands;
  }

  private onExecutorLost(executorId: number, reason: string): TaskCommand[] {
    const executor = this.executors.get(executorId);
    if (executor === undefined) return [];
    this.executors.delete(executorId);
    const commands: TaskCommand[] = [{ type: 'report', name: 'executorLost', event: { executorId, reason } }];
    for (const { queue, tasks } of executor.batches.values()) {
      queue.runningBatches--;
      const isBlameless = executor.batches.size > 1 || tasks.length > 1;
      for (const task of tasks)
        commands.push(...this.onOutcome(queue, task, executorId, { status: 'died', reason }, isBlameless));
    }
    return commands;
  }

  private onOutcome(
    queue: Queue,
    task: Attempt,
    executorId: number,
    outcome: Outcome,
    isBlameless: boolean,
  ): TaskCommand[] {
    const { partition } = task;
    const { id: setId, stage } = queue.set;
    const event = { stageId: stage.id, partition, attemptNumber: task.attempt };
    if (outcome.status === 'succeeded') {
      const { output, metrics, updates } = outcome;
      queue.taskMs = metrics.durationMs;
      stage.history.delete(partition);
      return [
        { type: 'report', name: 'taskEnd', event: { ...event, succeeded: true, metrics } },
        { type: 'taskSucceeded', setId, partition, executorId, output, updates },
      ];
    }
    if (!this.queues.has(setId)) return [];
    if (outcome.status === 'notRun') {
      queue.pending.push(partition);
      return [];
    }
    const report: Report = { type: 'report', name: 'taskEnd', event: { ...event, succeeded: false } };
    const history: TaskHistory = stage.history.get(partition) ?? { attempts: 0, failures: 0, isSuspect: false };
    stage.history.set(partition, history);
    history.attempts = task.attempt + 1;
    if (outcome.status === 'inputLost') return [report, { type: 'inputLost', setId, partition, outcome }];
    if (outcome.status === 'died' && isBlameless) history.isSuspect = true;
    else history.failures++;
    if (history.failures < this.maxTaskFailures && !(outcome.status === 'failed' && outcome.isFinal)) {
      queue.pending.push(partition);
      return [report];
    }
    const failure: StageFailure = { stage, partition, failures: history.failures, outcome };
    return [report, { type: 'setFailed', setId, failure }];
  }

  /** Fills the free threads. Call it once the consequences of an event have all been handled. */
  schedule(): Launch[] {
    const launches: Launch[] = [];
    for (const executor of this.executors.values()) {
      while (executor.batches.size < executor.threads && !executor.batches.values().next().value?.isAlone) {
        const queue = this.nextQueue();
        if (queue === undefined) return launches;
        const isAlone = isSuspect(queue);
        if (isAlone && executor.batches.size > 0) break;
        launches.push(this.launch(executor, queue, isAlone));
      }
    }
    return launches;
  }

  /** The set with the fewest threads gets the next, so that a small job does not wait behind a large one. */
  private nextQueue(): Queue | undefined {
    let best: Queue | undefined;
    for (const queue of this.queues.values()) {
      if (queue.pending.length === 0 || (best !== undefined && best.runningBatches <= queue.runningBatches)) continue;
      best = queue;
      if (best.runningBatches === 0) break;
    }
    return best;
  }

  private launch(executor: Executor, queue: Queue, isAlone: boolean): Launch {
    const { set, pending } = queue;
    const fairShare = pending.length / (executor.threads * this.executors.size);
    const size = Math.min(MAX_BATCH_SIZE, BATCH_MS / queue.taskMs, fairShare);
    const tasks: Attempt[] = [];
    do {
      const partition = pending.pop() as number;
      tasks.push({ taskId: this.nextTaskId++, partition, attempt: set.stage.history.get(partition)?.attempts ?? 0 });
    } while (tasks.length + 1 <= size && !isAlone && !isSuspect(queue));
    const batchId = tasks[0].taskId;
    executor.batches.set(batchId, { queue, tasks, isAlone });
    queue.runningBatches++;
    const isFirst = !queue.executors.has(executor.id);
    queue.executors.add(executor.id);
    this.queues.delete(set.id);
    this.queues.set(set.id, queue);
    return { type: 'launch', executorId: executor.id, batchId, set, tasks, isFirst };
  }
}

function isSuspect({ set, pending }: Queue): boolean {
  return set.stage.history.get(pending[pending.length - 1])?.isSuspect === true;
}
