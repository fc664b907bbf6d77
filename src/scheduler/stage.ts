import { type Exchange, type PlanNode, parentsFirst, type Target } from '../plan/graph.js';
import type { Outcome, StageNode } from '../plan/messages.js';
import type { Split } from '../plan/ops.js';
import { inputsOf } from '../plan/partitions.js';
import type { ExecutorState, Site } from './executor-table.js';
import type { Stored } from './output-tracker.js';

/** The attempts at one partition of a stage. It outlasts a task set, so that no fault can retry for ever. */
export interface TaskHistory {
  attempts: number;
  failures: number;
  /** Where it has failed, with the latest executor there, and when it last did. */
  failedOn: Map<Site, ExecutorState>;
  failedAtMs: number;
  /** How often a thread or an executor has died under it and other tasks together. */
  deaths: number;
}

export function historyFor({ history }: Stage, partition: number): TaskHistory {
  if (!history.has(partition)) {
    history.set(partition, { attempts: 0, failures: 0, failedOn: new Map(), failedAtMs: 0, deaths: 0 });
  }
  return history.get(partition) as TaskHistory;
}

/**
 * The part of a lineage between shuffles and caches, which one task computes for each partition. It is a snapshot:
 * a node that is persisted or checkpointed later changes only the stages that are cut later.
 */
export class Stage {
  /** Parents come first, and `target.root` last. */
  readonly nodes: StageNode[] = [];
  /** What each of `nodes` was made from. */
  readonly origins: PlanNode[];
  /** What `nodes` refer to. */
  readonly shipments: PlanNode['shipments'] = [];
  readonly shuffles: Exchange[] = [];
  /** The shuffles, and the cached RDDs. */
  readonly inputs: Exchange[];
  readonly history: Map<number, TaskHistory> = new Map();
  /** How often each output that the stage reads has been found damaged. */
  readonly losses: Map<string, number> = new Map();
  /** The set that is computing each partition now. */
  readonly running: Map<number, TaskSet> = new Map();
  /** For each node that reads splits, the splits, or the cache whose blocks they are. */
  private readonly splits: Map<number, Split[] | Exchange> = new Map();

  constructor(
    readonly id: number,
    readonly target: Target,
  ) {
    const caches: Exchange[] = [];
    const indexes: Map<PlanNode, number> = new Map();
    this.origins = parentsFirst(target.root, (node) => this.parentsOf(node));
    for (const node of this.origins) {
      const { id, label, numPartitions } = node;
      const cache = this.cacheOf(node);
      const parents = this.parentsOf(node).map((parent) => indexes.get(parent) as number);
      const splits = cache ?? node.splits;
      if (splits !== undefined) this.splits.set(indexes.size, splits);
      indexes.set(node, indexes.size);
      this.nodes.push({ id, label, numPartitions, parents, op: cache === undefined ? node.op : { kind: 'block' } });
      if (cache !== undefined) caches.push(cache);
      else {
        this.shuffles.push(...node.shuffles);
        this.shipments.push(...node.shipments);
      }
    }
    this.inputs = [...this.shuffles, ...caches];
  }

  private cacheOf(node: PlanNode): Exchange | undefined {
    return node === this.target.root && this.target.sink.kind === 'cache' ? undefined : node.cache;
  }

  /** A union of unions becomes one, so that a task finds its partition without a walk down the whole chain. */
  private parentsOf(node: PlanNode): PlanNode[] {
    if (this.cacheOf(node) !== undefined) return [];
    if (node.op.kind !== 'union') return node.parents;
    const parents: PlanNode[] = [];
    const stack = node.parents.toReversed();
    for (let next = stack.pop(); next !== undefined; next = stack.pop()) {
      if (next.numPartitions === 0) continue;
      if (next.op.kind !== 'union' || next.cache !== undefined) parents.push(next);
      else for (const parent of next.parents.toReversed()) stack.push(parent);
    }
    return parents;
  }

  /** The partitions of sources and caches that the task for `partition` reads. */
  sourcesOf(partition: number): [node: number, partition: number, from: Split[] | Exchange][] {
    if (this.splits.size === 0) return [];
    const found: ReturnType<Stage['sourcesOf']> = [];
    const seen: Set<number> = new Set();
    const stack: [number, number][] = [[this.nodes.length - 1, partition]];
    for (let next = stack.pop(); next !== undefined; next = stack.pop()) {
      const key = next[1] * this.nodes.length + next[0];
      if (seen.has(key)) continue;
      seen.add(key);
      const from = this.splits.get(next[0]);
      if (from !== undefined) found.push([...next, from]);
      for (const input of inputsOf(this.nodes, ...next)) stack.push(input);
    }
    return found;
  }

  /** The cached blocks that the task for `partition` reads. */
  blocksOf(partition: number): [cache: Exchange, block: number][] {
    if (this.inputs.length === this.shuffles.length) return [];
    return this.sourcesOf(partition).flatMap(([, block, from]) => (Array.isArray(from) ? [] : [[from, block]]));
  }

  /** What has to be stored before `partitions` can run: all of each shuffle, and some blocks of each cache. */
  needsOf(partitions: number[]): Map<Exchange, Set<number> | undefined> {
    const needs: Map<Exchange, Set<number> | undefined> = new Map(this.shuffles.map((shuffle) => [shuffle, undefined]));
    if (this.inputs.length === this.shuffles.length) return needs;
    for (const [cache, block] of partitions.flatMap((partition) => this.blocksOf(partition))) {
      needs.set(cache, (needs.get(cache) ?? new Set<number>()).add(block));
    }
    return needs;
  }
}

/** Tasks of one stage that were submitted together, and read the same outputs. */
export interface TaskSet {
  id: number;
  /** The job whose share of the threads it uses. */
  jobId: number;
  stage: Stage;
  partitions: number[];
  /** By exchange and partition. A cache has only the blocks that were there. */
  inputs: Map<number, (Stored | undefined)[]>;
}

/** Why a stage was given up. */
export interface StageFailure {
  stage: Stage;
  partition: number;
  failures: number;
  outcome: Extract<Outcome, { status: 'failed' | 'died' | 'inputLost' }>;
}
