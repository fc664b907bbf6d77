// Turns the scheduler's stages and attempts into what an executor is sent.
import { type Handle, type Shipment, withDependencies } from '../closure/parcel.js';
import { ClassTable } from '../codec/classes.js';
import type { Target } from '../plan/graph.js';
import type { StagePlan, TaskSpec } from '../plan/messages.js';
import type { Split } from '../plan/ops.js';
import type { Attempt } from '../scheduler/executor-table.js';
import type { Stage, TaskSet } from '../scheduler/stage.js';
import type { MapOutput } from '../shuffle/format.js';

/** What a Context adds to every stage. */
export interface Application {
  maxResultBytes: number;
  setUps: Shipment[];
  files: Map<string, string>;
  /** To send to other hosts, besides those that functions are seen to use. */
  packages: string[];
}

export function shipmentsOf({ target, shipments }: Stage, setUps: Shipment[] = []): Shipment[] {
  return withDependencies([...target.root.classes, ...target.shipments, ...shipments, ...setUps]);
}

/** In the order that they were made, so that each comes after those that it uses. */
export function handlesOf(shipments: Shipment[]): Handle[] {
  return [...new Set(shipments.flatMap(({ handles }) => handles))].sort((a, b) => a.id - b.id);
}

/** The user's own classes, by the ids that rows and errors from `target` have for them. */
export function classTableOf(target: Target): ClassTable {
  const table = new ClassTable();
  for (const { classes } of withDependencies([...target.root.classes, ...target.shipments])) {
    for (const known of classes) table.add(known);
  }
  return table;
}

export function planOf(
  { stage, inputs }: TaskSet,
  shipments: Shipment[],
  app: Application,
): Omit<StagePlan, 'executorId' | 'peers' | 'env' | 'offered'> {
  const { target } = stage;
  const handles = handlesOf(shipments);
  return {
    stageId: stage.id,
    targetId: target.id,
    label: target.label,
    nodes: stage.nodes,
    sink: target.sink,
    parcels: shipments.map(({ parcel }) => parcel),
    handles: handles.map(({ id, kind, shipment }) => ({ id, kind, parcel: shipment?.parcel.id ?? -1 })),
    lasting: withDependencies(handles.flatMap(({ shipment }) => shipment ?? [])).map(({ parcel }) => parcel.id),
    setUps: app.setUps.map(({ parcel }) => parcel.id),
    files: [...app.files],
    inputs: stage.shuffles.map(({ id }) => [id, inputs.get(id) as MapOutput[]]),
    maxResultBytes: app.maxResultBytes,
    argv: process.argv,
  };
}

export function specOf({ stage, inputs }: TaskSet, attempt: Attempt): TaskSpec {
  const splits = stage.sourcesOf(attempt.partition).map(([node, partition, from]): TaskSpec['splits'][number] => {
    return [node, partition, (Array.isArray(from) ? from : inputs.get(from.id))?.[partition] as Split];
  });
  return { ...attempt, splits };
}
