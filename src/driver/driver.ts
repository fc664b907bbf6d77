// Does the input and output for the scheduler: feeds it what happens, and carries out what it commands.
import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { decodeRows } from '../codec/batch.js';
import { FiresteelError, messageOf } from '../common/errors.js';
import { type Exchange, newId, type Target } from '../plan/graph.js';
import type { JobResult, JobRunner } from '../plan/job-runner.js';
import { resultTooLarge } from '../plan/memory.js';
import type { ResultBlock, ToExecutor } from '../plan/messages.js';
import { Scheduler, type SchedulerCommand, type SchedulerEvent } from '../scheduler/scheduler.js';
import { accumulate } from './accumulator.js';
import { Cancellation } from './cancellation.js';
import { Collector } from './collector.js';
import { ExecutorLink, type LinkListener } from './executor-link.js';
import { errorFor } from './failures.js';
import { Folders } from './folders.js';
import type { Settings } from './options.js';
import { RateLimits } from './rate-limits.js';
import { type Application, classTableOf } from './stage-plan.js';

interface RunningJob {
  target: Target;
  resolve(result: JobResult): void;
  reject(error: unknown): void;
  /** What has been put off until it ends. */
  afterwards: (() => void)[];
}

/** An executor that dies this many times in a row before it is ready is not going to start. */
const MAX_FAILED_STARTS = 3;

const unstopped: Set<Driver> = new Set();
process.on('exit', () => {
  for (const driver of unstopped) driver.folders.removeAll();
});

export class Driver implements JobRunner {
  readonly events: EventEmitter = new EventEmitter().setMaxListeners(0);
  readonly cancellation: Cancellation = new Cancellation();
  readonly defaultParallelism: number;
  readonly folders: Folders;
  readonly app: Application;
  readonly changedAt: Map<number, number> = new Map();
  /** What to do when the Context stops. */
  readonly onStop: (() => unknown)[] = [];
  private readonly scheduler: Scheduler;
  private readonly jobs: Map<number, RunningJob> = new Map();
  private readonly rateLimits: RateLimits = new RateLimits();
  private readonly collector: Collector = new Collector(() => this.scheduler.storedBytes);
  private readonly unreachable: FinalizationRegistry<number>;
  private executor: ExecutorLink | undefined;
  private executorId = -1;
  private failedStarts = 0;
  private nextJobId = 0;
  private stopped: Promise<void> | undefined;

  constructor(private readonly settings: Settings) {
    const { maxTaskFailures, maxResultSize: maxResultBytes } = settings;
    this.defaultParallelism = settings.defaultParallelism;
    this.scheduler = new Scheduler({ maxTaskFailures, maxResultBytes });
    this.unreachable = new FinalizationRegistry((exchangeId) =>
      this.dispatch({ type: 'exchangeReleased', exchangeId }),
    );
    this.folders = new Folders(settings.localDir, () => this.sendGuarded());
    this.app = { maxResultBytes, setUps: [], files: this.folders.files };
    unstopped.add(this);
    // It starts while the user's script is still building its lineage.
    this.startExecutor();
  }

  private send(message: ToExecutor): void {
    this.executor?.process.send(message);
  }

  private sendGuarded(): void {
    this.send({ type: 'guardStaging', folders: [...this.folders.guarded] });
  }

  private startExecutor(): void {
    const executorId = ++this.executorId;
    const { threads, executorMemory: memoryBytes } = this.settings;
    const scratchRoot = this.folders.scratch;
    this.failedStarts++;
    this.executor = new ExecutorLink(
      { scratchRoot, scratch: join(scratchRoot, `executor-${executorId}`), threads, memoryBytes },
      this.app,
      {
        onMessage: (message) => this.onMessage(executorId, message),
        onExit: (reason) => this.onExecutorExit(executorId, reason),
        onHeld: (bytes) => this.collector.note(bytes),
      },
    );
    this.sendGuarded();
  }

  private onMessage(executorId: number, message: Parameters<LinkListener['onMessage']>[0]): void {
    switch (message.type) {
      case 'ready':
        this.failedStarts = 0;
        this.dispatch({ type: 'executorAdded', executorId, threads: this.settings.threads });
        break;
      case 'askPermit':
        this.send({ type: 'permit', requestId: message.requestId, delayMs: this.rateLimits.reserve(message) });
        break;
      case 'overflowed':
        this.afterRunningJobs(() => this.dispatch({ type: 'blockUnwanted', ...message.block }));
        break;
      case 'batchEnded': {
        const before = this.scheduler.storedBytes;
        this.dispatch({ ...message, executorId });
        if (this.scheduler.storedBytes > before) this.collector.note(this.scheduler.storedBytes - before);
      }
    }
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

  newExchange(target: Omit<Target, 'id'>): Exchange {
    const exchange = { ...target, id: newId() } as Exchange;
    this.unreachable.register(exchange, exchange.id);
    return exchange;
  }

  release({ id: exchangeId }: Exchange): void {
    this.afterRunningJobs(() => this.dispatch({ type: 'exchangeReleased', exchangeId }));
  }

  destroyBroadcast(handleId: number, parcelId: number): void {
    this.afterRunningJobs(() => this.send({ type: 'forget', handles: [handleId], parcels: [parcelId] }));
  }

  /** The jobs that are running may have been planned around what `action` takes away. */
  private afterRunningJobs(action: () => void): void {
    let left = this.jobs.size;
    if (left === 0) action();
    for (const { afterwards } of this.jobs.values()) afterwards.push(() => --left === 0 && action());
  }

  awaitShared<T>(work: () => Promise<T>): Promise<T> {
    return this.cancellation.awaitShared(work);
  }

  run(target: Target, partitions: number[]): Promise<JobResult> {
    const jobId = this.nextJobId++;
    const submit = (): Promise<JobResult> =>
      new Promise((resolve, reject) => {
        if (this.stopped !== undefined) {
          throw new FiresteelError(
            'STOPPED',
            `Cannot run ${target.label}: its Context has been stopped. Make a new one.`,
          );
        }
        this.jobs.set(jobId, { target, resolve, reject, afterwards: [] });
        this.dispatch({ type: 'jobSubmitted', jobId, target, partitions });
      });
    return this.cancellation.guard(submit, () => this.cancel(jobId, undefined));
  }

  private dispatch(event: SchedulerEvent): void {
    for (const command of this.scheduler.handle(event)) this.execute(command);
    try {
      if (this.executor === undefined && this.jobs.size > 0 && this.stopped === undefined) this.startExecutor();
    } catch (error) {
      this.cancelAll(new FiresteelError('EXECUTOR_FAILED', `The executor cannot start: ${messageOf(error)}.`));
    }
    this.executor?.process.keepAlive(this.jobs.size > 0 || this.stopped !== undefined);
  }

  private execute(command: SchedulerCommand): void {
    switch (command.type) {
      case 'launch':
        this.executor?.launch(command);
        break;
      case 'forgetSet':
        this.send({ type: 'closeSet', setId: command.setId });
        break;
      case 'discard':
        this.send({ type: 'removeFiles', files: command.files.map(({ file }) => file) });
        break;
      case 'exchangesChanged':
        for (const id of command.ids) this.changedAt.set(id, performance.now());
        break;
      case 'accumulate':
        accumulate(command.stage, command.updates, this.app.setUps);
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

  private takeJob(jobId: number): RunningJob | undefined {
    const job = this.jobs.get(jobId);
    this.jobs.delete(jobId);
    for (const action of job?.afterwards ?? []) queueMicrotask(action);
    return job;
  }

  private settle(command: Extract<SchedulerCommand, { jobId: number }>): void {
    const { target, resolve, reject } = this.takeJob(command.jobId) as RunningJob;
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

  private cancel(jobId: number, error: unknown): void {
    this.takeJob(jobId)?.reject(error);
    this.dispatch({ type: 'jobCancelled', jobId });
  }

  private cancelAll(error: FiresteelError): void {
    const jobIds = [...this.jobs.keys()];
    for (const jobId of jobIds) this.takeJob(jobId)?.reject(error);
    for (const jobId of jobIds) this.dispatch({ type: 'jobCancelled', jobId });
  }

  stop(): Promise<void> {
    if (this.stopped !== undefined) return this.stopped;
    const executor = this.executor?.process;
    this.stopped = Promise.resolve(executor?.ended).then(async () => {
      this.collector.stop();
      this.folders.removeAll();
      unstopped.delete(this);
      for (const action of this.onStop.splice(0).reverse()) await action();
    });
    this.cancelAll(new FiresteelError('STOPPED', 'The Context was stopped while this job ran. Await the job first.'));
    executor?.stop();
    return this.stopped;
  }
}
