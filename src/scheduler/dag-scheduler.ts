// Cuts jobs into stages and decides which can run. It is a state machine: an event goes in and commands come out,
// with no clock, socket or file inside.
//
// It keeps no plan of what comes next. After anything that matters, it walks back from each job to the stages
// whose inputs are all there, and so first runs, reuse, and recovery from loss are the same code.

import { unionOf } from '../codec/key-types.js';
import type { Exchange, Target } from '../plan/graph.js';
import type { Outcome, ResultBlock, Update } from '../plan/messages.js';
import type { MapOutput } from '../shuffle/format.js';
import { planReport, type Report } from './events.js';
import { checkJoinKeys } from './join-keys.js';
import { OutputTracker, type Stored, type StoredFile } from './output-tracker.js';
import { Stage, type StageFailure, type TaskSet } from './stage.js';

export type DagEvent =
  | { type: 'jobSubmitted'; jobId: number; target: Target; partitions: number[] }
  | { type: 'jobCancelled'; jobId: number }
  | { type: 'taskSucceeded'; setId: number; partition: number; executorId: number; output: Stored; updates: Update[] }
  | { type: 'tasksReturned'; setId: number; partitions: number[] }
  | { type: 'inputLost'; setId: number; partition: number; outcome: Extract<Outcome, { status: 'inputLost' }> }
  | { type: 'setFailed'; setId: number; failure: StageFailure }
  | { type: 'executorLost'; executorId: number; reason: string }
  | { type: 'blockUnwanted'; exchangeId: number; partition: number; file: string }
  | { type: 'exchangeReleased'; exchangeId: number };

export type DagCommand =
  | { type: 'submitSet'; set: TaskSet }
  | { type: 'drainSet'; setId: number }
  | { type: 'closeSet'; setId: number }
  | { type: 'accumulate'; stage: Stage; updates: Update[] }
  | { type: 'exchangesChanged'; ids: number[] }
  | { type: 'discard'; files: StoredFile[] }
  /** Jobs on one RDD with the same `revision` have read the same data. */
  | { type: 'jobSucceeded'; jobId: number; results: ResultBlock[]; revision: number }
  | { type: 'jobFailed'; jobId: number; failure: StageFailure }
  | { type: 'jobTooLarge'; jobId: number }
  | { type: 'jobRefused'; jobId: number; error: Error }
  | Report;

interface Job {
  id: number;
  stage: Stage;
  partitions: number[];
  results: Map<number, ResultBlock>;
  heapBytes: number;
  /** The stages that it has reported, and whether each was skipped. */
  reported: Map<number, boolean>;
}

interface ActiveSet {
  set: TaskSet;
  remaining: number;
  succeeded: number;
  isDraining: boolean;
  /** The jobs that are waiting for it. */
  jobs: Set<Job>;
  /** Where its outputs go: to an exchange, or to the results of its one job. */
  exchange?: Exchange;
}

export interface DagLimits {
  maxTaskFailures: number;
  maxResultBytes: number;
}

const MIN_LOSSES = 3;

export class DAGScheduler {
  private readonly jobs: Map<number, Job> = new Map();
  private readonly sets: Map<number, ActiveSet> = new Map();
  private readonly tracker: OutputTracker = new OutputTracker();
  /** The stages that jobs are waiting for. Jobs that need the same exchange share its stage. */
  private stages: Map<Exchange, Stage> = new Map();
  /** Exchanges that the program has let go of, which stay while a stage that was cut around them is wanted. */
  private readonly released: Set<number> = new Set();
  private readonly commands: DagCommand[] = [];
  private readonly stageIds: WeakMap<Target, number> = new WeakMap();
  private nextStageId = 0;
  private nextSetId = 0;

  constructor(private readonly limits: DagLimits) {}

  /** How much it is holding on to, for finding leaks. */
  get load(): number {
    return this.jobs.size + this.sets.size + this.stages.size + this.released.size + this.tracker.size;
  }

  /** The size of all shuffle outputs and cached blocks. */
  get storedBytes(): number {
    return this.tracker.sizeBytes;
  }

  handle(event: DagEvent): DagCommand[] {
    if (this.apply(event)) this.reconcile();
    if (this.released.size > 0) this.releaseUnused();
    const files = this.tracker.discarded.splice(0);
    if (files.length > 0) this.commands.push({ type: 'discard', files });
    return this.commands.splice(0);
  }

  private stageIdOf(target: Target): number {
    if (!this.stageIds.has(target)) this.stageIds.set(target, this.nextStageId++);
    return this.stageIds.get(target) as number;
  }

  /** Without `stage`, it is skipped. One that was skipped is reported again if it has to run after all. */
  private reportPlan({ id, reported }: Job, target: Target, stage?: Stage): void {
    const stageId = this.stageIdOf(target);
    if (reported.has(stageId) && (stage === undefined || !reported.get(stageId))) return;
    reported.set(stageId, stage === undefined);
    const run = stage && { stage, parents: [...new Set(stage.inputs.map((input) => this.stageIdOf(input)))] };
    this.commands.push(planReport(id, stageId, target, run));
  }

  /** The exchanges that the stages of running jobs read. */
  private usedExchanges(): Set<number> {
    const stages = [...this.stages.values(), ...Array.from(this.jobs.values(), ({ stage }) => stage)];
    return new Set(stages.flatMap(({ inputs }) => inputs.map(({ id }) => id)));
  }

  holders(withCaches: boolean): Set<number> {
    return this.tracker.holders(this.usedExchanges(), withCaches);
  }

  private releaseUnused(): void {
    const used = this.usedExchanges();
    for (const id of this.released) if (!used.has(id) && this.released.delete(id)) this.tracker.release(id);
  }

  /** Returns whether what should be running may have changed. */
  private apply(event: DagEvent): boolean {
    switch (event.type) {
      case 'jobSubmitted': {
        const { jobId, target, partitions } = event;
        const job = {
          id: jobId,
          stage: new Stage(this.stageIdOf(target), target),
          partitions,
          results: new Map(),
          heapBytes: 0,
          reported: new Map(),
        };
        this.jobs.set(jobId, job);
        this.commands.push({ type: 'report', name: 'jobStart', event: { jobId, name: target.label } });
        return true;
      }
      case 'jobCancelled':
        return this.endJob(event.jobId, undefined);
      case 'taskSucceeded':
        return this.onSuccess(event);
      case 'tasksReturned':
        return this.onReturned(event);
      case 'inputLost':
        return this.onInputLost(event);
      case 'setFailed':
        return this.failJobsOf(event.setId, event.failure);
      case 'executorLost':
        this.readersOf(this.tracker.loseExecutor(event.executorId)).forEach(this.drainSet, this);
        return true;
      case 'blockUnwanted':
        if (!this.tracker.lose(event.exchangeId, event.partition, event.file)) return false;
        this.readersOf(new Set([event.exchangeId])).forEach(this.drainSet, this);
        return true;
      case 'exchangeReleased':
        this.released.add(event.exchangeId);
        return false;
    }
  }

  private onSuccess({ setId, partition, executorId, output, updates }: DagEvent & { type: 'taskSucceeded' }): boolean {
    const active = this.sets.get(setId);
    if (active === undefined || active.set.stage.running.get(partition) !== active.set) {
      if (output.file !== undefined) this.tracker.discarded.push({ executorId, file: output.file });
      return false;
    }
    active.set.stage.running.delete(partition);
    if (updates.length > 0) this.commands.push({ type: 'accumulate', stage: active.set.stage, updates });
    active.succeeded++;
    const isDone = --active.remaining === 0;
    if (isDone) this.closeSet(active);
    if (active.exchange !== undefined) {
      const { keyTypes, ...stored } = output as MapOutput;
      if (keyTypes !== undefined) active.exchange.keyTypes = unionOf(active.exchange.keyTypes, keyTypes);
      const changed = this.tracker.add(active.exchange, partition, stored, executorId);
      if (changed.size > 0) this.forgetWhatCameFrom(changed);
      return isDone || changed.size > 0;
    }
    const [job] = active.jobs;
    job.results.set(partition, output as ResultBlock);
    job.heapBytes += (output as ResultBlock).heapBytes;
    if (job.heapBytes <= this.limits.maxResultBytes) return isDone;
    return this.endJob(job.id, { type: 'jobTooLarge', jobId: job.id });
  }

  /** A recomputed output differs, so rows that came from the old one must not be mixed with rows from the new. */
  private forgetWhatCameFrom(changed: Set<number>): void {
    this.commands.push({ type: 'exchangesChanged', ids: [...changed] });
    this.readersOf(changed).forEach(this.closeSet, this);
    for (const job of this.jobs.values()) {
      if (!job.stage.inputs.some(({ id }) => changed.has(id))) continue;
      job.results.clear();
      job.heapBytes = 0;
    }
  }

  private onReturned({ setId, partitions }: DagEvent & { type: 'tasksReturned' }): boolean {
    const active = this.sets.get(setId);
    if (active === undefined || partitions.length === 0) return false;
    for (const partition of partitions) active.set.stage.running.delete(partition);
    active.remaining -= partitions.length;
    if (active.remaining === 0) this.closeSet(active);
    return true;
  }

  private onInputLost({ setId, partition, outcome }: DagEvent & { type: 'inputLost' }): boolean {
    const active = this.sets.get(setId);
    if (active === undefined) return false;
    const { stage, inputs } = active.set;
    const files = new Set<string | undefined>(outcome.files);
    const damaged: Set<number> = new Set();
    let failures = 0;
    for (const [exchangeId, outputs] of inputs) {
      for (const [lost, output] of outputs.entries()) {
        if (!files.has(output?.file) || !this.tracker.lose(exchangeId, lost, output?.file as string)) continue;
        const key = `${exchangeId}:${lost}`;
        stage.losses.set(key, (stage.losses.get(key) ?? 0) + 1);
        failures = Math.max(failures, stage.losses.get(key) as number);
        damaged.add(exchangeId);
      }
    }
    // Each output may be lost a few times. More than that is a disk or a network that is not going to work.
    if (failures > Math.max(MIN_LOSSES, this.limits.maxTaskFailures)) {
      this.failJobsOf(setId, { stage, partition, failures, outcome });
    }
    [active, ...this.readersOf(damaged)].forEach(this.drainSet, this);
    return true;
  }

  private readersOf(exchangeIds: Set<number>): ActiveSet[] {
    return [...this.sets.values()].filter(({ set }) => set.stage.inputs.some(({ id }) => exchangeIds.has(id)));
  }

  /** Tasks that are running may have read what is lost, so they go on. The others wait for it to be made again. */
  private drainSet(active: ActiveSet): void {
    if (!active.isDraining) this.commands.push({ type: 'drainSet', setId: active.set.id });
    active.isDraining = true;
  }

  private closeSet({ set, succeeded }: ActiveSet): void {
    const { id, target, running } = set.stage;
    this.sets.delete(set.id);
    for (const partition of set.partitions) if (running.get(partition) === set) running.delete(partition);
    const event = { stageId: id, name: target.label, succeeded: succeeded === set.partitions.length };
    this.commands.push({ type: 'closeSet', setId: set.id }, { type: 'report', name: 'stageEnd', event });
  }

  private failJobsOf(setId: number, failure: StageFailure): boolean {
    for (const { id } of this.sets.get(setId)?.jobs ?? []) this.endJob(id, { type: 'jobFailed', jobId: id, failure });
    return true;
  }

  private endJob(jobId: number, command: DagCommand | undefined): boolean {
    if (!this.jobs.delete(jobId)) return false;
    let failure: { failure: { message: string } } | undefined;
    if (command?.type === 'jobTooLarge') failure = { failure: { message: 'Its result is over maxResultSize.' } };
    if (command?.type === 'jobRefused') failure = { failure: { message: command.error.message } };
    const event = { jobId, succeeded: command?.type === 'jobSucceeded', ...failure };
    const cause = command?.type === 'jobFailed' ? command.failure : undefined;
    this.commands.push({ type: 'report', name: 'jobEnd', event, cause });
    if (command !== undefined) this.commands.push(command);
    return true;
  }

  /** Ends the jobs that are done, starts what the others can run, and stops what none of them needs. */
  private reconcile(): void {
    const needed: Map<Exchange, Stage> = new Map();
    for (const active of this.sets.values()) active.jobs.clear();
    for (const job of this.jobs.values()) {
      const missing = job.partitions.filter((partition) => !job.results.has(partition));
      if (missing.length > 0) {
        this.advance(job, missing, needed);
        continue;
      }
      const results = job.partitions.map((partition) => job.results.get(partition) as ResultBlock);
      const revision = job.stage.inputs.reduce((sum, input) => sum + this.tracker.revision(input), 0);
      this.endJob(job.id, { type: 'jobSucceeded', jobId: job.id, results, revision });
    }
    this.stages = needed;
    for (const active of this.sets.values()) if (active.jobs.size === 0) this.closeSet(active);
  }

  private advance(job: Job, missing: number[], needed: Map<Exchange, Stage>): void {
    const work: [Exchange | undefined, Stage, number[]][] = [[undefined, job.stage, missing]];
    const visited: Map<Exchange, Set<number>> = new Map();
    for (const [exchange, stage, partitions] of work) {
      this.reportPlan(job, stage.target, stage);
      const idle = partitions.filter((partition) => !stage.running.has(partition));
      for (const set of new Set(partitions.map((partition) => stage.running.get(partition)))) {
        if (set !== undefined) this.sets.get(set.id)?.jobs.add(job);
      }
      if (idle.length === 0) continue;
      let isReady = true;
      for (const [input, wanted] of stage.needsOf(idle)) {
        const absent = this.tracker.missing(input, wanted);
        if (absent.length === 0) {
          this.reportPlan(job, input);
          continue;
        }
        isReady = false;
        const parent = needed.get(input) ?? this.stages.get(input) ?? new Stage(this.stageIdOf(input), input);
        const before = visited.get(input);
        const unvisited = absent.filter((partition) => !before?.has(partition));
        needed.set(input, parent);
        visited.set(input, new Set([...(before ?? []), ...unvisited]));
        if (unvisited.length > 0) work.push([input, parent, unvisited]);
      }
      const error = isReady ? checkJoinKeys(stage) : undefined;
      if (error !== undefined) {
        for (const active of this.sets.values()) active.jobs.delete(job);
        this.endJob(job.id, { type: 'jobRefused', jobId: job.id, error });
        return;
      }
      if (isReady) this.submit(job, stage, idle, exchange);
    }
  }

  private submit(job: Job, stage: Stage, partitions: number[], exchange: Exchange | undefined): void {
    const inputs = new Map(stage.inputs.map((input) => [input.id, this.tracker.outputs(input)]));
    const set: TaskSet = { id: this.nextSetId++, jobId: job.id, stage, partitions, inputs };
    if (exchange !== undefined) for (const input of stage.inputs) this.tracker.noteReader(input, exchange);
    for (const partition of partitions) stage.running.set(partition, set);
    this.sets.set(set.id, {
      set,
      remaining: partitions.length,
      succeeded: 0,
      isDraining: false,
      jobs: new Set([job]),
      exchange,
    });
    const event = { stageId: stage.id, name: stage.target.label, tasks: partitions.length };
    this.commands.push({ type: 'report', name: 'stageStart', event }, { type: 'submitSet', set });
  }
}
