import type { Shuffle, Target } from './graph.js';

export interface JobResult {
  /** The rows that each task gave, in the order that the partitions were asked for. */
  partitions: unknown[][];
  /** Two jobs on one RDD have read the same data if this is the same. */
  revision: number;
}

/** What RDDs need from the driver. */
export interface JobRunner {
  readonly defaultParallelism: number;
  /** The application's scratch folder. */
  readonly scratch: string;
  run(target: Target, partitions: number[]): Promise<JobResult>;
  /** Its outputs are kept for as long as the returned object can be reached. */
  newShuffle(target: Target): Shuffle;
  /** Sees to it that an output's staging folder is discarded after `write`, even if this process is killed. */
  withStaging<T>(folder: string, write: () => Promise<T>): Promise<T>;
}
