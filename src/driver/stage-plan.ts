// Turns the scheduler's stages and attempts into what an executor is sent.
import { type Shipment, withDependencies } from '../closure/parcel.js';
import { ClassTable } from '../codec/classes.js';
import type { Target } from '../plan/graph.js';
import type { StagePlan, TaskSpec } from '../plan/messages.js';
import type { Stage, TaskSet } from '../scheduler/stage.js';
import type { Attempt } from '../scheduler/task-scheduler.js';

export function shipmentsOf({ target, nodes }: Stage): Shipment[] {
  return withDependencies([...target.root.classes, ...target.shipments, ...nodes.flatMap((node) => node.shipments)]);
}

/** The user's own classes, by the ids that rows and errors from `target` have for them. */
export function classTableOf(target: Target): ClassTable {
  const table = new ClassTable();
  for (const { classes } of withDependencies([...target.root.classes, ...target.shipments]))
    for (const known of classes) table.add(known);
  return table;
}

export function planOf({ stage, inputs }: TaskSet, maxResultBytes: number, executorEnv: NodeJS.ProcessEnv): StagePlan {
  const { target, nodes } = stage;
  const indexes = new Map(nodes.map((node, index) => [node, index]));
  const shipments = shipmentsOf(stage);
  const env = { ...process.env };
  const changed = Object.keys({ ...executorEnv, ...env }).filter((name) => env[name] !== executorEnv[name]);
  return {
    stageId: stage.id,
    label: target.label,
    nodes: nodes.map(({ label, op, numPartitions, parents }) => {
      return { label, op, numPartitions, parents: parents.map((parent) => indexes.get(parent) as number) };
    }),
    sink: target.sink,
    parcels: shipments.map(({ parcel }) => parcel),
    inputs,
    maxResultBytes,
    argv: process.argv,
    env: changed.map((name) => [name, env[name]]),
  };
}

export function specOf({ nodes }: Stage, attempt: Attempt): TaskSpec {
  const { partition } = attempt;
  const splits: TaskSpec['splits'] = [];
  for (const [index, node] of nodes.entries()) if (node.splits) splits.push([index, partition, node.splits[partition]]);
  return { ...attempt, splits };
}
