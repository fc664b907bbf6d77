import { type PlanNode, parentsFirst, type Shuffle, type Target } from '../plan/graph.js';
import type { Outcome } from '../plan/messages.js';
import type { Output } from '../shuffle/format.js';

/** The attempts at one partition of a stage. It outlasts a task set, so that no fault can retry for ever. */
export interface TaskHistory {
  attempts: number;
  failures: number;
  /** It was running when an executor died, so it runs alone until it is cleared or found to be the cause. */
  isSuspect: boolean;
}

/** The part of a lineage between shuffles, which one task computes for each partition. */
export class Stage {
  /** Parents come first, and `target.root` last. */
  readonly nodes: PlanNode[];
  readonly inputs: Shuffle[];
  readonly history: Map<number, TaskHistory> = new Map();
  /** How often each map output that the stage reads has been found damaged. */
  readonly losses: Map<string, number> = new Map();
  /** The set that is computing each partition now. */
  readonly running: Map<number, TaskSet> = new Map();

  constructor(
    readonly id: number,
    readonly target: Target,
  ) {
    this.nodes = parentsFirst(target.root, (node) => node.parents);
    this.inputs = [...new Set(this.nodes.flatMap((node) => node.shuffles))];
  }
}

/** Tasks of one stage that were submitted together, and read the same map outputs. */
export interface TaskSet {
  id: number;
  stage: Stage;
  partitions: number[];
  inputs: [shuffleId: number, outputs: Output[]][];
}

/** Why a stage was given up. */
export interface StageFailure {
  stage: Stage;
  partition: number;
  failures: number;
  outcome: Extract<Outcome, { status: 'failed' | 'died' | 'inputLost' }>;
}
