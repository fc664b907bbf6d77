// What the driver and a topology's threads say to each other, and what the threads mail.
import type { FailureReport } from '../api/events.js';
import type { Place } from '../plan/services.js';

export const ACKERS = '__acker';
export const DEFAULT_STREAM = 'default';

export type Grouping = 'shuffle' | 'none' | 'localOrShuffle' | 'fields' | 'all' | 'global' | 'direct';

/** One subscription. A tuple on the wire names it by its place in `Plan.edges`. */
export interface Edge {
  from: string;
  stream: string;
  to: string;
  grouping: Grouping;
  /** That of the key function of `fields`. */
  parcel?: number;
}

/** The streams that a component emits on. */
export interface Streams {
  names: string[];
  /** Whether the user has listed them, or its source spells out all of them or only some. */
  known: 'declared' | 'all' | 'some';
}

export interface ComponentPlan {
  name: string;
  kind: 'spout' | 'bolt' | 'acker';
  tasks: number;
  /** Its values are a function that makes a task's hooks, and that function's arguments. */
  parcel?: number;
  streams?: Streams;
  tickMs?: number;
  concurrency?: number;
}

export interface Plan {
  name: string;
  /** Each comes after those that it subscribes to. */
  components: ComponentPlan[];
  edges: Edge[];
  timeoutMs: number;
  maxPending: number;
  /** Whether a bolt may hold tuples on purpose, so that a slow tree is no sign of a queue. */
  hasHolder: boolean;
  maxAttempts: number;
}

/** By component, the thread of each task. */
export type Routes = [component: string, places: (Place | undefined)[]][];
export type SavedState = [task: number, rows: Uint8Array[]];

/** Each is answered, and may be sent again to a thread that replaces one which did not answer. */
export type Request =
  | { type: 'begin'; plan: Plan; component: string; place: Place }
  /** Closes the tasks that are not among these, and opens those that are new. One that has `ended` is asked for no more. */
  | { type: 'host'; tasks: number[]; states: SavedState[]; ended: number[]; why: 'stop' | 'move' }
  | { type: 'routes'; routes: Routes }
  | { type: 'resume' }
  /** Takes on nothing new, and answers once all that it has is done and delivered, or with a problem after `timeoutMs`. */
  | { type: 'drain' }
  /** Only to find out whether it can be done. A task that is moved is saved after it has closed. */
  | { type: 'save'; tasks: number[] }
  /** A thread has died, and any tree may have lost a tuple. */
  | { type: 'failAll'; reason: string };

export interface Reply {
  states?: SavedState[];
  problem?: string;
}

/** Since the last that the thread sent. */
export interface Counts {
  tuples: number;
  failed: number;
  /** The sum of this many latencies. */
  timed: number;
  totalMs: number;
  failure?: FailureReport;
}

export type FromThread =
  | { type: 'reply'; requestId: number; reply: Reply }
  | { type: 'counts'; counts: Counts }
  /** A spout's task has ended, and has nothing under way. */
  | { type: 'ended'; task: number }
  | { type: 'fatal'; failure: FailureReport };

export type Letter =
  /** `upTo` counts what has been sent on the link. With no bytes, it only asks for credit that may have been lost. */
  | { type: 'tuples'; from: Place; upTo: number; bytes: Uint8Array }
  | { type: 'credit'; serviceId: number; upTo: number }
  /** For an acker: records of a root, and the two halves of a number to XOR into its sum. */
  | { type: 'acks'; bytes: Uint8Array }
  /** For a spout: roots whose trees are done. */
  | { type: 'done'; roots: number[] }
  | { type: 'failed'; root: number; failure: FailureReport };

/** A root is the id of its spout's thread times this, plus a count. */
export const ROOTS_PER_THREAD: number = 2 ** 32;
