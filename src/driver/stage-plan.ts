// Turns the scheduler's stages and attempts into what an executor is sent.
import { deflateRawSync } from 'node:zlib';
import { checkSetUp } from '../closure/capture.js';
import { type Handle, type Parcel, type Shipment, withDependencies } from '../closure/parcel.js';
import { type Preparation, prepare } from '../closure/replay/preparation.js';
import { ClassTable } from '../codec/classes.js';
import { KB } from '../common/text.js';
import { pack } from '../net/channel.js';
import { parentsFirst, type Target } from '../plan/graph.js';
import type { CodePlan, Locations, PackedPlan, Peer, TaskSpec } from '../plan/messages.js';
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

export function preparationOf({ target, shipments }: Stage, setUps: Shipment[] = []): Preparation {
  return prepare(target.setUp ?? new Map(), [...target.root.classes, ...target.shipments, ...shipments], setUps);
}

/** Gives a job's set-up to every stage that it may run. Throws if they need some that cannot be carried. */
export function spreadSetUp(target: Target, onWorkerStart: Shipment[]): void {
  const { setUp } = target;
  if (setUp === undefined || setUp.size === 0) return;
  const nodes = parentsFirst(target.root, ({ parents, shuffles }) => [...parents, ...shuffles.map(({ root }) => root)]);
  const exchanges = nodes.flatMap(({ shuffles, cache }) => (cache ? [...shuffles, cache] : shuffles));
  const shipments = [target, ...nodes, ...exchanges].flatMap((holder) => holder.shipments);
  checkSetUp(setUp, [...target.root.classes, ...shipments], onWorkerStart);
  for (const exchange of exchanges) exchange.setUp = setUp;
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

/** The thread runs what is in `preparation`, and only knows the classes of the `others`. */
export function codeOf(
  preparation: Preparation,
  app: Application,
  others: Shipment[],
): Omit<CodePlan, 'env' | 'offered'> {
  const { shipments, steps, lasting } = preparation;
  const handles = handlesOf(shipments).filter(({ kind }) => kind !== 'built');
  const idsUnder = (some: Handle[], more: Shipment[]): number[] =>
    withDependencies([...some.flatMap(({ shipment }) => shipment ?? []), ...more]).map(({ parcel }) => parcel.id);
  // Modules load in the order of the parcels, and a polyfill has to come before the package that needs it.
  const rank = ({ id }: Parcel): number => steps.findIndex(({ parcel }) => parcel === id) >>> 0;
  return {
    parcels: [...new Set([...shipments, ...others])].map(({ parcel }) => parcel).sort((a, b) => rank(a) - rank(b)),
    handles: handles.map(({ id, kind, shipment }) => ({ id, kind, parcel: shipment?.parcel.id ?? -1 })),
    lasting: idsUnder(handles, lasting),
    unwatched: idsUnder(
      handles.filter(({ kind }) => kind === 'resource'),
      app.setUps,
    ),
    steps,
    files: [...app.files],
    argv: process.argv,
  };
}

const locations: WeakMap<TaskSet, Omit<PackedPlan, 'own'>> = new WeakMap();

/** Packed once for a set, with only the peers that have some of its inputs. */
export function locationsOf(set: TaskSet, peers: Map<number, Peer[1]>): Omit<PackedPlan, 'own'> {
  if (!locations.has(set)) {
    const holders = new Set([...set.inputs.values()].flatMap((outputs) => outputs.map((output) => output?.executorId)));
    const inputs = set.stage.shuffles.map(({ id }): Locations['inputs'][number] => [
      id,
      set.inputs.get(id) as MapOutput[],
    ]);
    const bytes = pack({ inputs, peers: [...peers].filter(([id]) => holders.has(id)) } satisfies Locations);
    const isDeflated = holders.size > 2 && bytes.length > 64 * KB;
    locations.set(set, { locations: isDeflated ? deflateRawSync(bytes) : bytes, isDeflated });
  }
  return locations.get(set) as Omit<PackedPlan, 'own'>;
}

export function specOf({ stage, inputs }: TaskSet, attempt: Attempt): TaskSpec {
  const splits = stage.sourcesOf(attempt.partition).map(([node, partition, from]): TaskSpec['splits'][number] => {
    return [node, partition, (Array.isArray(from) ? from : inputs.get(from.id))?.[partition] as Split];
  });
  return { ...attempt, splits };
}
