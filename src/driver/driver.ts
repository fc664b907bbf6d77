// Does the input and output for the scheduler: feeds it what happens, and carries out what it commands.
import { envWithoutSecret } from '../cluster/secret.js';
import { decodeRows } from '../codec/batch.js';
import { FiresteelError } from '../common/errors.js';
import { type Exchange, newId, type Target } from '../plan/graph.js';
import type { JobResult, JobRunner } from '../plan/job-runner.js';
import { resultTooLarge } from '../plan/memory.js';
import type { Answer, FromExecutor, Question, ResultBlock } from '../plan/messages.js';
import { Scheduler, type SchedulerCommand, type SchedulerEvent } from '../scheduler/scheduler.js';
import { accumulate } from './accumulator.js';
import { Cancellation } from './cancellation.js';
import { Collector } from './collector.js';
import { EventStream, nowMs } from './event-stream.js';
import { Executors } from './executors.js';
import { errorFor } from './failures.js';
import { Folders } from './folders.js';
import { planCluster } from './masters.js';
import { Notices } from './notices.js';
import { RateLimits } from './rate-limits.js';
import type { Settings } from './settings.js';
import { type Application, classTableOf, spreadSetUp } from './stage-plan.js';

interface RunningJob {
  target: Target;
  resolve(result: JobResult): void;
  reject(error: unknown): void;
  /** What has been put off until it ends. */
  afterwards: (() => void)[];
}

/** How often the scheduler is told the time, while there are jobs. */
const TICK_MS = 100;

const unstopped: Set<Driver> = new Set();
process.on('exit', () => {
  for (const driver of unstopped) {
    driver.executors.sayGoodbye();
    driver.folders.removeLocal();
    driver.events.end(true);
  }
});

export class Driver implements JobRunner {
  readonly events: EventStream = new EventStream(() => {
    this.executors.sendToAll({ type: 'sample' });
    return this.executors.count;
  });
  readonly cancellation: Cancellation = new Cancellation();
  readonly defaultParallelism: number;
  readonly firstExecutors: number;
  readonly maxExecutors: number;
  readonly isRemote: boolean;
  readonly executors: Executors;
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
  /** Callers of `waitForExecutors`. */
  private readonly waiters: Set<{ count: number; resolve(): void; reject(error: unknown): void }> = new Set();
  private ticker: NodeJS.Timeout | undefined;
  private nextJobId = 0;
  private stopped: Promise<void> | undefined;

  constructor(private readonly settings: Settings) {
    const { maxTaskFailures, speculation, maxResultSize: maxResultBytes } = settings;
    const plan = planCluster(settings);
    this.isRemote = plan.isRemote;
    this.defaultParallelism = settings.defaultParallelism ?? plan.parallelism;
    this.firstExecutors = plan.size?.initial ?? 1;
    this.maxExecutors = plan.size?.most ?? Infinity;
    this.scheduler = new Scheduler({ maxTaskFailures, maxResultBytes, speculation });
    this.unreachable = new FinalizationRegistry((exchangeId) =>
      this.dispatch({ type: 'exchangeReleased', exchangeId }),
    );
    this.folders = new Folders(settings.localDir, (guard) => this.executors.cluster.guard(guard));
    this.app = { maxResultBytes, setUps: [], files: this.folders.files, packages: settings.packages };
    unstopped.add(this);
    this.events.observers.push(new Notices());
    this.executors = new Executors(plan, this.folders.scratch, settings.executorTimeoutMs, this.app, {
      demand: () => {
        const demand = this.scheduler.demand();
        return { ...demand, busyExecutors: new Set([...demand.busyExecutors, ...this.executors.services.busy()]) };
      },
      holders: (withCaches) => this.scheduler.holders(withCaches),
      awaited: () => Math.max(0, ...Array.from(this.waiters, ({ count }) => count)),
      onEvent: (event) => this.dispatch(event),
      onMessage: (executorId, message) => this.onMessage(executorId, message),
      onHeld: (bytes) => this.collector.note(bytes),
      onFailure: (error) => this.cancelAll(error),
    });
  }

  private onMessage(executorId: number, message: FromExecutor): void {
    switch (message.type) {
      case 'ask': {
        const { requestId, question } = message;
        const value = this.answer(question);
        this.executors.send(executorId, { type: 'answer', requestId, value });
        break;
      }
      case 'sample':
        this.events.report({ type: 'report', name: 'executorSample', event: { executorId, ...message.sample } });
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

  private answer(question: Question): Answer {
    if ('variable' in question) return envWithoutSecret()[question.variable];
    return 'surplusOf' in question ? this.scheduler.surplusOf(question.surplusOf) : this.rateLimits.reserve(question);
  }

  waitForExecutors(count: number): Promise<void> {
    const waiter = { count, resolve: (): void => {}, reject: (_: unknown): void => {} };
    const wait = (): Promise<void> =>
      new Promise((resolve, reject) => {
        this.checkRunning('wait for executors');
        this.waiters.add(Object.assign(waiter, { resolve, reject }));
        this.followDemand();
      });
    return this.cancellation.guard(wait, () => {
      this.waiters.delete(waiter);
      this.followDemand();
    });
  }

  private checkRunning(action: string): void {
    if (this.stopped === undefined) return;
    throw new FiresteelError('STOPPED', `Cannot ${action}: its Context has been stopped. Make a new one.`);
  }

  newExchange(target: Omit<Target, 'id'>): Exchange {
    const exchange = { ...target, id: newId() } as Exchange;
    this.unreachable.register(exchange, exchange.id);
    return exchange;
  }

  release({ id: exchangeId }: Exchange): void {
    this.dispatch({ type: 'exchangeReleased', exchangeId });
  }

  destroyBroadcast(handleId: number, parcelId: number): void {
    this.afterRunningJobs(() => this.executors.sendToAll({ type: 'forget', handles: [handleId], parcels: [parcelId] }));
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
        this.checkRunning(`run ${target.label}`);
        spreadSetUp(target, this.app.setUps);
        this.jobs.set(jobId, { target, resolve, reject, afterwards: [] });
        this.dispatch({ type: 'jobSubmitted', jobId, target, partitions });
      });
    return this.cancellation.guard(submit, () => this.cancel(jobId, undefined));
  }

  private dispatch(event: SchedulerEvent): void {
    for (const command of this.scheduler.handle(event, nowMs())) this.execute(command);
    this.followDemand();
  }

  private followDemand(): void {
    for (const waiter of this.waiters) {
      if (waiter.count <= this.executors.count && this.waiters.delete(waiter)) waiter.resolve();
    }
    this.executors.setNeeded(this.jobs.size + this.waiters.size > 0);
    if (this.jobs.size > 0) this.ticker ??= setTimeout(() => this.tick(), TICK_MS).unref();
  }

  private tick(): void {
    this.ticker = undefined;
    this.dispatch({ type: 'tick' });
  }

  private execute(command: SchedulerCommand): void {
    switch (command.type) {
      case 'launch':
        this.executors.launch(command);
        break;
      case 'forgetSet':
        this.executors.send(command.executorId, { type: 'closeSet', setId: command.setId });
        break;
      case 'cancelBatch':
        this.executors.send(command.executorId, { type: 'cancelBatch', batchId: command.batchId });
        break;
      case 'discard':
        this.executors.removeFiles(command.files);
        this.events.sampleSoon();
        break;
      case 'exchangesChanged':
        for (const id of command.ids) this.changedAt.set(id, performance.now());
        break;
      case 'accumulate':
        accumulate(command.stage, command.updates, this.app.setUps);
        break;
      case 'report':
        this.events.report(command);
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
      if (command.type === 'jobRefused') throw command.error;
      if (command.type === 'jobFailed') throw errorFor(command.failure, this.isRemote);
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

  private cancelAll(error: Error): void {
    for (const { reject } of this.waiters) reject(error);
    this.waiters.clear();
    const jobIds = [...this.jobs.keys()];
    for (const jobId of jobIds) this.takeJob(jobId)?.reject(error);
    for (const jobId of jobIds) this.dispatch({ type: 'jobCancelled', jobId });
    this.followDemand();
  }

  stop(): Promise<void> {
    if (this.stopped !== undefined) return this.stopped;
    this.stopped = this.executors.stop().then(async () => {
      this.collector.stop();
      await this.folders.removeAll();
      unstopped.delete(this);
      for (const action of this.onStop.splice(0).reverse()) await action();
    });
    this.cancelAll(new FiresteelError('STOPPED', 'The Context was stopped while this job ran. Await the job first.'));
    this.events.end();
    return this.stopped;
  }
}
