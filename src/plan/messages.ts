// What the driver and an executor say to each other.
import type { TaskMetrics } from '../api/events.js';
import type { Parcel } from '../closure/parcel.js';
import type { Thrown } from '../closure/thrown.js';
import type { Output } from '../shuffle/format.js';
import type { Block } from '../storage/block.js';
import type { Op, Sink, Split } from './ops.js';

export interface ExecutorConfig {
  /** The application's scratch folder, which goes when the driver does. */
  scratchRoot: string;
  /** The executor's own folder in it. */
  scratch: string;
  threads: number;
  memoryBytes: number;
}

export interface StageNode {
  label: string;
  op: Op;
  numPartitions: number;
  /** Indexes in the stage's `nodes`. */
  parents: number[];
}

/** All that the tasks of a stage have in common. An executor gets it once. */
export interface StagePlan {
  stageId: number;
  label: string;
  /** The last node feeds the sink. */
  nodes: StageNode[];
  sink: Sink;
  parcels: Parcel[];
  /** The map outputs of each shuffle that the stage reads. */
  inputs: [shuffleId: number, outputs: Output[]][];
  maxResultBytes: number;
  /** The driver's `process.argv`, and what has changed in its `process.env` since the executor started. */
  argv: string[];
  env: [string, string | undefined][];
}

export interface TaskSpec {
  taskId: number;
  partition: number;
  attempt: number;
  splits: [node: number, partition: number, split: Split][];
}

export interface ResultBlock extends Block {
  /** An estimate of the heap that the rows will take on the driver. */
  heapBytes: number;
}

export type Outcome =
  | { status: 'succeeded'; output: Output | ResultBlock; metrics: TaskMetrics }
  /** `isFinal` when another attempt would only fail in the same way. */
  | { status: 'failed'; thrown: Thrown; isFinal: boolean }
  | { status: 'inputLost'; shuffleId: number; partition: number; file: string; reason: string }
  /** Its thread or its executor ended while it ran. */
  | { status: 'died'; reason: string }
  /** It was cancelled, or was handed back because the tasks before it in its batch were slow. */
  | { status: 'notRun' };

export type ToExecutor =
  /** `plan` is a packed `StagePlan`, which only the threads need to read. */
  | { type: 'openSet'; setId: number; plan: Uint8Array; cwd: string; timeZone: string | undefined }
  /** Runs the tasks one after another on a free thread. */
  | { type: 'runBatch'; batchId: number; setId: number; tasks: TaskSpec[] }
  /** Cancels the set's running tasks, and forgets its plan. */
  | { type: 'closeSet'; setId: number }
  | { type: 'removeFiles'; files: string[] }
  /** The staging folders of outputs, which the executor discards if the driver dies. */
  | { type: 'guardStaging'; folders: string[] };

export type FromExecutor =
  | { type: 'ready' }
  /** A part of a result that is too large for one message. The outcome that names the file follows the last. */
  | { type: 'resultBatch'; batchId: number; file: string; batch: Uint8Array }
  | { type: 'batchEnded'; batchId: number; outcomes: Outcome[] };
