// The lineage as the scheduler sees it: every partition count is known, and every function is captured.
import type { Shipment } from '../closure/parcel.js';
import type { SetUp } from '../closure/replay/planner.js';
import type { KeyTypes } from '../codec/key-types.js';
import type { Op, Sink, Split } from './ops.js';

let nextId = 0;

/** An id for a node or a target, which no other in this process has. */
export function newId(): number {
  return nextId++;
}

export interface PlanNode {
  id: number;
  /** `map at job.ts:14`. */
  label: string;
  op: Op;
  numPartitions: number;
  /** Narrow dependencies, which are computed in the same task. */
  parents: PlanNode[];
  /** Shuffle dependencies, where stages are cut. */
  shuffles: Exchange[];
  /** While the node is persisted, stages are cut here too, and read its blocks. */
  cache?: Exchange;
  splits?: Split[];
  /** For a checkpoint, which cannot be computed again: when it was written, and from what. */
  snapshot?: { writtenAt: number; sources: WeakRef<Exchange>[] };
  /** For a keyed node whose stage has started: the types of its keys, where they are known. */
  keyTypes?: KeyTypes;
  /** What `op` refers to. */
  shipments: Shipment[];
  /** The classes that rows here may have, which is all that the lineage has captured. */
  classes: ReadonlySet<Shipment>;
}

/** Where the rows of `root` go. Running it for some partitions is a stage. */
export interface Target {
  id: number;
  label: string;
  root: PlanNode;
  sink: Sink;
  /** What `setName` gave a cached RDD. */
  rddName?: string;
  /** For a shuffle: the types of the keys that have been written to it. */
  keyTypes?: KeyTypes;
  /** What `sink` refers to. */
  shipments: Shipment[];
  /** The package set-up of the latest job to need it. */
  setUp?: SetUp;
}

/** A target whose outputs stay on the executors for other stages to read: a shuffle, or a cached RDD. */
export type Exchange = Target & { sink: { kind: 'shuffle' | 'cache' } };

/** All that `root` leads to, each after its parents. It is a loop, because a lineage can be any length. */
export function parentsFirst<T>(root: T, parentsOf: (node: T) => readonly T[]): T[] {
  const ordered: T[] = [];
  const seen: Set<T> = new Set([root]);
  const path = [{ node: root, rest: parentsOf(root).values() }];
  while (path.length > 0) {
    const { node, rest } = path[path.length - 1];
    const { done, value } = rest.next();
    if (done) {
      ordered.push(node);
      path.pop();
    } else if (!seen.has(value)) {
      seen.add(value);
      path.push({ node: value, rest: parentsOf(value).values() });
    }
  }
  return ordered;
}
