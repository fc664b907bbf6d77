import type { StorageLevel } from './rows.js';

/** What one task did. */
export interface TaskMetrics {
  /** From its start on a thread to its end. */
  durationMs: number;
  /** Read from files, collections, caches and shuffles. */
  inputRows: number;
  /** The bytes of those rows, and of spills that were read back. */
  inputBytes: number;
  /** The part of `inputBytes` that came from shuffles. */
  shuffleReadBytes: number;
  /** The rows that reached the end of the stage, before any were combined. */
  outputRows: number;
  /** The size of its shuffle output, its cached block or its result. */
  outputBytes: number;
  /** Written to disk because it did not fit in memory. */
  spilledBytes: number;
  /** The malformed rows that `onBadRow: 'skip'` dropped, and that no accumulator counted. */
  skippedRows: number;
}

/** Why a task or a job failed. */
export interface FailureReport {
  /** The error's name and message. */
  message: string;
  /** Where it was thrown, in your own files and lines. */
  stack?: string;
}

/** A task that was running when its executor was sampled. */
export interface RunningTask {
  /** Its stage. */
  stageId: number;
  /** The partition that it computes. */
  partition: number;
  /** How long it has run. */
  durationMs: number;
  /** The rows that it has read so far. */
  inputRows: number;
  /** How much of its input it has read, from 0 to 1. */
  progress: number;
}

/** What one executor holds of a cached RDD. */
export interface CacheUse {
  /** The stage that computes the RDD. */
  stageId: number;
  /** One for each partition. */
  blocks: number;
  /** The size of those in memory. */
  memoryBytes: number;
  /** The size of those on disk. */
  diskBytes: number;
}

/** What a batch took from one source of a stream. */
export interface SourceProgress {
  /** The call that made the source. */
  name: string;
  /** What the two figures count. Files are counted in bytes. */
  unit: 'rows' | 'bytes';
  /** What the batch took. */
  taken: number;
  /** What was left waiting. */
  lag: number;
}

/** A spout or a bolt of a running topology. */
export interface ComponentStats {
  /** Its name. */
  name: string;
  /** Which it is. */
  kind: 'spout' | 'bolt';
  /** Its threads. */
  parallelism: number;
  /** Its tasks. */
  tasks: number;
  /** What it subscribes to. */
  inputs: { from: string; stream: string; grouping: string }[];
  /** The tuples that a spout has emitted, replays included, or that a bolt has been given. */
  tuples: number;
  /** Those of the last second. */
  rate: number;
  /** Their mean: for a spout from the emit to the ack, and for a bolt the time of its function. */
  latencyMs: number;
  /** The tuples that it has failed, or for a spout those whose trees have. */
  failed: number;
  /** How often a thread of its has been started again. */
  restarts: number;
  /** The latest thing that went wrong. */
  failure?: FailureReport;
}

/** What each event has besides its time. */
export interface EventDetails {
  /** An action has submitted a job. `name` is the action and its place, as in `collect at job.ts:14`. */
  jobStart: { jobId: number; name: string };
  /** A job has its result, has failed, or has been cancelled. Only one that failed has a `failure`. */
  jobEnd: { jobId: number; succeeded: boolean; failure?: FailureReport };
  /** A job needs a stage. A shuffle or a cached RDD has the same `stageId` in every job. */
  stagePlanned: {
    jobId: number;
    stageId: number;
    name: string;
    /** Where its rows go. */
    kind: 'shuffle' | 'cache' | 'result';
    partitions: number;
    /** Its output is there already. Then it has no `steps` and no `parents`. */
    isSkipped: boolean;
    /** The transformations that it runs, in order. Of very many, the first and the last are given. */
    steps: string[];
    /** The stages whose outputs it reads. */
    parents: number[];
    /** For a cached RDD, its level, and what `setName` gave it. */
    level?: StorageLevel;
    rddName?: string;
  };
  /** Tasks of a stage are ready to run. A stage starts again when some of its output has been lost. */
  stageStart: { stageId: number; name: string; tasks: number };
  /** The tasks of a `stageStart` have all succeeded, or have been given up. */
  stageEnd: { stageId: number; name: string; succeeded: boolean };
  /** One attempt at a task is over. One that succeeded has `metrics`, and any other a `failure`. */
  taskEnd: {
    stageId: number;
    partition: number;
    attemptNumber: number;
    executorId: number;
    /** When it started, as `timeMs` counts. */
    startMs: number;
    succeeded: boolean;
    metrics?: TaskMetrics;
    failure?: FailureReport;
  };
  /** An executor is ready for tasks. */
  executorAdded: { executorId: number; threads: number; host: string };
  /** An executor has died, fallen silent or, with `isPlanned`, left. What it held is computed again when it is needed. */
  executorLost: { executorId: number; reason: string; isPlanned: boolean };
  /** An executor gets no new tasks for a time, because tasks fail on it or others cannot reach it. */
  executorSetAside: { executorId: number; reason: string; durationMs: number };
  /** What an executor holds and is doing. It comes about once a second while jobs run, and once afterwards. */
  executorSample: {
    executorId: number;
    /** The memory of its process. */
    residentBytes: number;
    /** Its `executorMemory`. */
    limitBytes: number;
    running: RunningTask[];
    caches: CacheUse[];
  };
  /** A StreamingContext has committed a batch. `lateRows` are those that came after their event-time window had closed, or had an absurd time. */
  batchEnd: { batchId: number; batchMs: number; durationMs: number; sources: SourceProgress[]; lateRows: number };
  /** How a topology is doing. It comes about once a second, and once at its end. */
  topologySample: { name: string; isRunning: boolean; components: ComponentStats[] };
  /** The Context has been stopped, or the program is ending. */
  contextEnd: object;
}

/** The events that `sc.on` reports, by name. `timeMs` counts as `Date.now()` does. */
export type ContextEvents = { [Name in keyof EventDetails]: EventDetails[Name] & { timeMs: number } };

/** Any event, with its name. */
export type NamedEvent = { [Name in keyof ContextEvents]: { event: Name } & ContextEvents[Name] }[keyof ContextEvents];
