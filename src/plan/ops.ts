// The primitives that every operator is made of, as plain data. A `parcel` is the id of some captured values.
import type { TextFormat } from '../io/line-splitter.js';
import type { FileRange } from '../io/splits.js';
import type { Order } from '../shuffle/format.js';

/** A function for a task: the first value of the parcel, or what the named kernel makes of all its values. */
export interface TaskCode {
  parcel: number;
  kernel?: string;
}

export type StepKind = 'map' | 'filter' | 'flatMap' | 'keyBy';

export type Route =
  | { kind: 'hash'; count: number }
  | { kind: 'range'; count: number; bounds: Uint8Array[]; ascending: boolean }
  | { kind: 'custom'; count: number; parcel: number };

/** How values with equal keys are combined. The parcel holds `[merge]` or `[create, add, merge]`. */
export interface Combine {
  kind: 'reduce' | 'create';
  parcel: number;
}

export interface KeyedWrite {
  order: Order;
  route: Route;
  combine?: Combine;
}

/** Pairs that a keyed node reads: from a shuffle, or from a parent that is partitioned as it needs already. */
export type KeyedInput = { shuffle: number } | { parent: number; write: KeyedWrite };

export type Op =
  | { kind: 'range'; start: number; step: number; size: number }
  | { kind: 'rows' }
  | { kind: 'text'; format: TextFormat }
  | { kind: StepKind; code: TaskCode }
  | { kind: 'partition'; code: TaskCode }
  | { kind: 'keyed'; read: 'pairs' | 'groups' | Combine; order: Order; inputs: KeyedInput[] };

/** What one partition of a source reads: encoded batches for `rows`, and ranges of files for `text`. */
export type Split = Uint8Array[] | FileRange[];

export type Sink =
  | { kind: 'shuffle'; write: KeyedWrite }
  | { kind: 'collect'; limit?: number }
  /** The parcel holds `[merge]`. The result is one row, or none for an empty partition. */
  | { kind: 'reduce'; parcel: number }
  | { kind: 'kernel'; code: TaskCode };
