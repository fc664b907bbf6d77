// What the driver and an executor say to each other.
import type { EventDetails, TaskMetrics } from '../api/events.js';
import type { Handle, Parcel, StepPlan } from '../closure/parcel.js';
import type { Thrown } from '../closure/thrown.js';
import type { Mirror } from '../common/mirror.js';
import type { Address } from '../net/address.js';
import type { MapOutput } from '../shuffle/format.js';
import type { Block } from '../storage/block.js';
import type { CachedBlock } from '../storage/block-store.js';
import type { StoreVariables } from '../stores/store.js';
import type { Op, Sink, Split } from './ops.js';
import type { FromService, ToService } from './services.js';

/** How long an executor whose driver has gone waits for resources to be disposed of. */
export const DISPOSE_MS = 3000;

/** How long an executor that has been sent SIGTERM goes on with its work. Docker waits ten seconds. */
export const LEAVING_MS = 8000;

export interface ExecutorConfig {
  /** Its own folder, in one that goes when the driver does. */
  scratch: string;
  threads: number;
  memoryBytes: number;
  /** Missing when it is the only executor. */
  network?: Network;
  /** Missing when it shares the driver's files. */
  mirror?: Mirror;
}

/** How an executor serves its outputs to others, and fetches theirs. */
export interface Network {
  /** Where it listens. Without a host, on all addresses. */
  bind: { host: string | undefined; port: number };
  /** Random for each application. */
  key: Uint8Array;
  /** The driver's host, as this executor reaches it. */
  driverHost: string;
  /** How long a fetch waits for a silent executor. */
  timeoutMs: number;
}

/** Where an executor serves its outputs. The host is empty for one that is reached as the driver's host is. */
export type Peer = [executorId: number, address: Address];

export interface StageNode {
  id: number;
  label: string;
  op: Op;
  numPartitions: number;
  /** Indexes in the stage's `nodes`. */
  parents: number[];
}

/** All that the tasks of a stage have in common. An executor gets it once. */
export interface StagePlan extends CodePlan, Locations {
  stageId: number;
  targetId: number;
  label: string;
  /** The last node feeds the sink. */
  nodes: StageNode[];
  sink: Sink;
  maxResultBytes: number;
  /** The executor that the plan is for. */
  executorId: number;
}

/** The user's functions, and what a thread needs around them. */
export interface CodePlan {
  /** One with no bytes has been sent as a file, once for all stages. */
  parcels: Parcel[];
  handles: { id: number; kind: Handle['kind']; parcel: number }[];
  /** The parcels that the handles and the steps lead to. */
  lasting: number[];
  /** Those of resources and of `onWorkerStart`, whose state tasks may change. */
  unwatched: number[];
  /** What each thread runs before its first task, in order. */
  steps: StepPlan[];
  files: [name: string, path: string][];
  argv: string[];
  /** What has changed in the driver's `process.env` since the executor started. */
  env: [string, string | undefined][];
  /** The driver's variables that another host lacks, and gets only if a task reads them. */
  offered: string[];
}

/** Where the inputs of a stage are. It is the same for every executor, and can be far larger than the rest of the plan. */
export interface Locations {
  /** The map outputs of each shuffle that the stage reads. */
  inputs: [shuffleId: number, outputs: MapOutput[]][];
  peers: Peer[];
}

/** A `StagePlan` on its way, which only the threads need to read. */
export interface PackedPlan {
  own: Uint8Array;
  locations: Uint8Array;
  isDeflated: boolean;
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

/** What one partition of one node or target added to an accumulator. */
export interface Update {
  accumulatorId: number;
  ownerId: number;
  /** Tells apart the partitions of the owner, and the places in it where user code runs. */
  part: string;
  /** How far through the partition the task read. It is `Infinity` for all of it. */
  progress: number;
  /** A batch of one row. */
  amount: Uint8Array[];
}

export type Outcome =
  | { status: 'succeeded'; output: MapOutput | Block | ResultBlock; metrics: TaskMetrics; updates: Update[] }
  /** `retry` says where another attempt has a chance. */
  | { status: 'failed'; thrown: Thrown; retry: 'anywhere' | 'elsewhere' | 'never' }
  /** The files are damaged or missing, or their executor is `unreachable`. */
  | { status: 'inputLost'; files: string[]; reason: string; unreachable?: number }
  /** Its thread or its executor ended while it ran. */
  | { status: 'died'; reason: string }
  /** It was cancelled, or was handed back because the tasks before it in its batch were slow. */
  | { status: 'notRun' };

/** A part of the driver's files, for an executor on another host. Paths are the driver's. */
export type MirrorEntry =
  | { type: 'mirrorFolder'; path: string }
  | { type: 'mirrorFile'; path: string; mode: number; bytes: Uint8Array }
  | { type: 'mirrorLink'; path: string; target: string };

/** The folders of unfinished outputs and of checkpoints, which a child of the driver discards if the driver dies. */
export interface Guard {
  type: 'guard';
  folders: string[];
  variables: StoreVariables;
}

/** What a task may ask the driver as it runs. */
export type Question =
  /** For the next `durationMs` of a rate limit that all tasks share. The answer is how long to wait. */
  | { limitId: number; durationMs: number }
  /** For how many more tasks of a set are waiting than there are threads to take them. */
  | { surplusOf: number }
  /** For the value of an environment variable. */
  | { variable: string };
export type Answer = number | string | undefined;

export type ToExecutor =
  /** The first message. It is not an argument of the process, because it holds a key. */
  | { type: 'start'; config: ExecutorConfig }
  | {
      type: 'openSet';
      setId: number;
      plan: PackedPlan;
      cwd: string;
      timeZone: string | undefined;
      cache?: Pick<CachedBlock, 'exchangeId' | 'stageId' | 'level'>;
    }
  /** Runs the tasks one after another on a free thread. */
  | { type: 'runBatch'; batchId: number; setId: number; tasks: TaskSpec[] }
  /** Cancels the set's running tasks, and forgets its plan. */
  | { type: 'closeSet'; setId: number }
  | { type: 'cancelBatch'; batchId: number }
  /** Fetches from this executor are given up. */
  | { type: 'peerLost'; executorId: number }
  | { type: 'appendParcel'; parcel: number; bytes: Uint8Array }
  | MirrorEntry
  /** Drops large parcels and handles that the program can no longer use. */
  | { type: 'forget'; parcels: number[]; handles: number[] }
  | { type: 'removeFiles'; files: string[] }
  | { type: 'sample' }
  | ToService
  | { type: 'answer'; requestId: number; value: Answer }
  | Guard;

export type FromExecutor =
  | { type: 'ready'; threads: number; port: number }
  /** It has been sent SIGTERM, and waits for the driver to let it go. */
  | { type: 'leaving' }
  /** From the process that watches an executor on another host, just before it hangs up. */
  | { type: 'ended'; reason: string; isPlanned: boolean }
  | { type: 'ask'; requestId: number; question: Question }
  | { type: 'sample'; sample: Omit<EventDetails['executorSample'], 'executorId'> }
  | FromService
  | { type: 'overflowed'; block: CachedBlock }
  /** A part of a result that is too large for one message. The outcome that names the file follows the last. */
  | { type: 'resultBatch'; batchId: number; file: string; batch: Uint8Array }
  | { type: 'batchEnded'; batchId: number; outcomes: Outcome[] };
