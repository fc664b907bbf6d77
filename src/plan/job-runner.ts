import type { OutputCommit } from '../io/commit.js';
import type { Exchange, Target } from './graph.js';

export interface JobResult {
  /** The rows that each task gave, in the order that the partitions were asked for. */
  partitions: unknown[][];
  /** Two jobs on one RDD have read the same data if this is the same. */
  revision: number;
}

export interface ApplicationFolders {
  readonly scratch: string;
  /** Where `checkpoint` writes, once the user has said. */
  readonly checkpointRoot: string | undefined;
  /** Makes a folder in `root`, which is removed once `owner` can no longer be reached. */
  makeFor(owner: object, root: string, name: string): Promise<string>;
  /** Sees to it that an output is ended after `write`, even if this process is killed. */
  withGuard(output: OutputCommit, write: () => Promise<void>): Promise<void>;
}

/** What RDDs need from the driver. */
export interface JobRunner {
  readonly defaultParallelism: number;
  /** Whether executors may be on other hosts, which do not have the scratch folder. */
  readonly isRemote: boolean;
  readonly folders: ApplicationFolders;
  /** When each exchange that has been recomputed differently last was, by `performance.now()`. */
  readonly changedAt: ReadonlyMap<number, number>;
  run(target: Target, partitions: number[]): Promise<JobResult>;
  /** Waits for work that other callers may share, such as sampling, until the caller's own signal fires. */
  awaitShared<T>(work: () => Promise<T>): Promise<T>;
  /** Its outputs are kept until it is released, or the returned object can no longer be reached. */
  newExchange(target: Omit<Target, 'id'>): Exchange;
  release(exchange: Exchange): void;
}
