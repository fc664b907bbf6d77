// Does the input and output for the scheduler: feeds it what happens, and carries out what it commands.
import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { LocalExecutor } from '../cluster/local-executor.js';
import { createScratch } from '../cluster/scratch.js';
import { decodeRows } from '../codec/batch.js';
import { FiresteelError, messageOf } from '../common/errors.js';
import { removeFolder } from '../common/owner.js';
import { discardStaging } from '../io/commit.js';
import type { Shuffle, Target } from '../plan/graph.js';
import type { JobResult, JobRunner } from '../plan/job-runner.js';
import { resultTooLarge } from '../plan/memory.js';
import type { FromExecutor, ResultBlock } from '../plan/messages.js';
import { pack } from '../plan/wire.js';
import { Scheduler, type SchedulerCommand, type SchedulerEvent } from '../scheduler/scheduler.js';
import { errorFor } from './failures.js';
import type { Settings } from './options.js';
import { classTableOf, planOf, specOf } from './stage-plan.js';

interface RunningJob {
  target: Target;
  resolve(result: JobResult): void;
  reject(error: unknown): void;
}

/** An executor that dies this many times in a row before it is ready is not going to start. */
const MAX_FAILED_STARTS = 3;

const unstopped: Set<Driver> = new Set();
process.on('exit', () => {
  for (const driver of unstopped) driver.removeFiles();
});

export class Driver implements JobRunner {
  readonly events: EventEmitter = new EventEmitter();
  readonly defaultParallelism: number;
  private readonly scheduler: Scheduler;
  readonly scratch: string;
  private readonly jobs: Map<number, RunningJob> = new Map();
  private readonly staging: Set<string> = new Set();
  private readonly unreachable: FinalizationRegistry<number>;
  private executor: LocalExecutor | undefined;
  private executorId = -1;
  private failedStarts = 0;
  private nextJobId = 0;
  private nextShuffleId = 0;
  private stopped: Promise<void> | undefined;

  constructor(private readonly settings: Settings) {
    const { maxTaskFailures, maxResultSize, defaultParallelism, localDir } = settings;
    this.defaultParallelism = defaultParallelism;
    this.scheduler = new Scheduler({ maxTaskFailures, maxResultBytes: maxResultSize });
    this.unreachable = new FinalizationRegistry((shuffleId) => this.dispatch({ type: 'shuffleReleased', shuffleId }));
    this.scratch = createScratch(localDir);
    unstopped.add(this);
    // It starts while the user's script is still building its lineage.
    this.startExecutor();
  }

  private startExecutor(): void {
    const executorId = ++this.executorId;
    const { threads, executorMemory } = this.settings;
    const scratch = join(this.scratch, `executor-${executorId}`);
    /** The parts of large results that have come so far, by batch and file. */
    const parts: Map<number, Map<string, Uint8Array[]>> = new Map();
    const onMessage = (message: FromExecutor): void => {
      if (message.type === 'ready') {
        this.failedStarts = 0;
        this.dispatch({ type: 'executorAdded', executorId, threads });
        return;
      }
      const files: Map<string, Uint8Array[]> = parts.get(message.batchId) ?? new Map();
      if (message.type === 'resultBatch') {
        if (!files.has(message.file)) parts.set(message.batchId, files.set(message.file, []));
        files.get(message.file)?.push(message.batch);
        return;
      }
      parts.delete(message.batchId);
      for (const outcome of message.outcomes) {
        const batches = outcome.status === 'succeeded' ? files.get(outcome.output.file ?? '') : undefined;
        if (outcome.status === 'succeeded' && batches) Object.assign(outcome.output, { batches, file: undefined });
      }
      this.dispatch({ ...message, executorId });
    };
    this.failedStarts++;
    this.executor = new LocalExecutor(
      { scratchRoot: this.scratch, scratch, threads, memoryBytes: executorMemory },
      { onMessage, onExit: (reason) => this.onExecutorExit(executorId, reason) },
    );
    this.executor.send({ type: 'guardStaging', folders: [...this.staging] });
  }

  private onExecutorExit(executorId: number, reason: string): void {
    this.executor = undefined;
    if (this.stopped !== undefined) return;
    if (this.failedStarts >= MAX_FAILED_STARTS) {
      this.failedStarts = 0;
      this.cancelAll(new FiresteelError('EXECUTOR_FAILED', `The executor cannot start: it ${reason}.`));
    }
    this.dispatch({ type: 'executorLost', executorId, reason });
  }

  newShuffle(target: Target): Shuffle {
    const shuffle = { ...target, id: this.nextShuffleId++ };
    this.unreachable.register(shuffle, shuffle.id);
    return shuffle;
  }

  run(target: Target, partitions: number[]): Promise<JobResult> {
    return new Promise((resolve, reject) => {
      if (this.stopped !== undefined) throw stoppedError(target.label);
      const jobId = this.nextJobId++;
      this.jobs.set(jobId, { target, resolve, reject });
      this.dispatch({ type: 'jobSubmitted', jobId, target, partitions });
    });
  }

  async withStaging<T>(folder: string, write: () => Promise<T>): Promise<T> {
    const guard = (): void => this.executor?.send({ type: 'guardStaging', folders: [...this.staging] });
    this.staging.add(folder);
    guard();
    try {
      return await write();
    } finally {
      discardStaging(folder);
      this.staging.delete(folder);
      guard();
    }
  }

  private dispatch(event: SchedulerEvent): void {
    for (const command of this.scheduler.handle(event)) this.execute(command);
    try {
      if (this.executor === undefined && this.jobs.size > 0) this.startExecutor();
    } catch (error) {
      this.cancelAll(new FiresteelError('EXECUTOR_FAILED', `The executor cannot start: ${messageOf(error)}.`));
    }
    this.executor?.keepAlive(this.jobs.size > 0 || this.stopped !== undefined);
  }

  private execute(command: SchedulerCommand): void {
    switch (command.type) {
      case 'launch': {
        const { set, batchId, tasks } = command;
        if (command.isFirst && this.executor !== undefined) {
          const plan = pack(planOf(set, this.settings.maxResultSize, this.executor.env));
          this.executor.send({ type: 'openSet', setId: set.id, plan, cwd: process.cwd(), timeZone: process.env.TZ });
        }
        const specs = tasks.map((task) => specOf(set.stage, task));
        this.executor?.send({ type: 'runBatch', batchId, setId: set.id, tasks: specs });
        break;
      }
      case 'forgetSet':
        this.executor?.send({ type: 'closeSet', setId: command.setId });
        break;
      case 'discard':
        this.executor?.send({ type: 'removeFiles', files: command.files.map(({ file }) => file) });
        break;
      case 'report':
        // Listeners run afterwards, so that one which throws or starts a job finds the scheduler at rest.
        if (this.events.listenerCount(command.name) > 0)
          queueMicrotask(() => this.events.emit(command.name, command.event));
        break;
      default:
        this.settle(command);
    }
  }

  private settle(command: Extract<SchedulerCommand, { jobId: number }>): void {
    const { target, resolve, reject } = this.jobs.get(command.jobId) as RunningJob;
    this.jobs.delete(command.jobId);
    try {
      if (command.type === 'jobTooLarge') throw resultTooLarge(target.label, this.settings.maxResultSize);
      if (command.type === 'jobFailed') throw errorFor(command.failure);
      const classes = classTableOf(target);
      const rowsOf = ({ batches = [] }: ResultBlock): unknown[] => decodeRows(batches, classes);
      resolve({ partitions: command.results.map(rowsOf), revision: command.revision });
    } catch (error) {
      reject(error);
    }
  }

  private cancelAll(error: FiresteelError): void {
    const jobs = [...this.jobs];
    this.jobs.clear();
    for (const [jobId, { reject }] of jobs) {
      this.dispatch({ type: 'jobCancelled', jobId });
      reject(error);
    }
  }

  stop(): Promise<void> {
    if (this.stopped !== undefined) return this.stopped;
    const executor = this.executor;
    this.stopped = Promise.resolve(executor?.ended).then(() => {
      this.removeFiles();
      unstopped.delete(this);
    });
    this.cancelAll(new FiresteelError('STOPPED', 'The Context was stopped while this job ran. Await the job first.'));
    executor?.keepAlive(true);
    executor?.kill();
    return this.stopped;
  }

  removeFiles(): void {
    removeFolder(this.scratch);
    for (const folder of this.staging) discardStaging(folder);
  }
}

function stoppedError(label: string): FiresteelError {
  return new FiresteelError('STOPPED', `Cannot run ${label}: its Context has been stopped. Make a new one.`);
}
