/** What one task did. */
export interface TaskMetrics {
  /** From its start on a thread to its end. */
  durationMs: number;
  /** Read from files, collections and shuffles. */
  inputBytes: number;
  /** Written to disk because it did not fit in memory. */
  spilledBytes: number;
  /** The malformed rows that `onBadRow: 'skip'` dropped, and that no accumulator counted. */
  skippedRows: number;
}

/** The events that `sc.on` reports, by name. */
export interface ContextEvents {
  /** An action has submitted a job. `name` is the action and its place, as in `collect at job.ts:14`. */
  jobStart: { jobId: number; name: string };
  /** A job has its result, has failed, or has been cancelled. */
  jobEnd: { jobId: number; succeeded: boolean };
  /** Tasks of a stage are ready to run. A stage starts again when some of its output has been lost. */
  stageStart: { stageId: number; name: string; tasks: number };
  /** The tasks of a `stageStart` have all succeeded, or have been given up. */
  stageEnd: { stageId: number; name: string; succeeded: boolean };
  /** One attempt at a task is over. Only one that succeeded has `metrics`. */
  taskEnd: {
    stageId: number;
    partition: number;
    attemptNumber: number;
    executorId: number;
    succeeded: boolean;
    metrics?: TaskMetrics;
  };
  /** An executor is ready for tasks. */
  executorAdded: { executorId: number; threads: number; host: string };
  /** An executor has died, fallen silent or left. What it held is computed again when it is needed. */
  executorLost: { executorId: number; reason: string };
  /** An executor gets no new tasks for a time, because tasks fail on it or others cannot reach it. */
  executorSetAside: { executorId: number; reason: string; durationMs: number };
}
