// The recipes that transformations are made of.
import type { Shipment } from '../closure/parcel.js';
import type { PlanNode, Shuffle } from '../plan/graph.js';
import type { JobRunner } from '../plan/job-runner.js';
import type { Combine, KeyedInput, KeyedWrite, Op, StepKind } from '../plan/ops.js';
import type { Order } from '../shuffle/format.js';
import type { Placement, Recipe, Shape } from './lineage.js';
import { hashPlacement } from './placements.js';

/** A function of each row, or of each partition's rows. */
export function narrowRecipe(kind: StepKind | 'partition', shipment: Shipment, keepsKeys = false): Recipe {
  return {
    shape: ([{ numPartitions, placement }]) => ({ numPartitions, placement: keepsKeys ? placement : undefined }),
    plan: () => ({ op: { kind, code: { parcel: shipment.parcel.id } }, shipments: [shipment] }),
  };
}

export interface Keyed {
  read: (Op & { kind: 'keyed' })['read'];
  order: Order;
  /** The default is the placement of a parent that has one, and else a hash over as many partitions as the largest. */
  placement?: Placement | ((parents: Shape[]) => Placement);
  shipments?: Shipment[];
}

function defaultPlacement(parents: Shape[]): Placement {
  const most = Math.max(...parents.map(({ numPartitions }) => numPartitions));
  // As in Spark, an existing placement is worth keeping unless it has far too few partitions.
  const [existing] = parents.flatMap(({ placement }) => placement ?? []).sort((a, b) => b.count - a.count);
  return existing !== undefined && existing.count * 10 > most ? existing : hashPlacement(most);
}

/** Brings the pairs of each key together, through a shuffle for every parent that is not placed that way already. */
export function keyedRecipe(
  runner: JobRunner,
  { read, order, placement = defaultPlacement, shipments = [] }: Keyed,
): Recipe {
  const combine: Combine | undefined = typeof read === 'object' ? read : undefined;
  return {
    shape(parents) {
      const wanted = typeof placement === 'function' ? placement(parents) : placement;
      const isShuffled = parents.map(
        ({ placement: has }) => has?.count !== wanted.count || has.identity !== wanted.identity,
      );
      return { numPartitions: wanted.count, placement: wanted, isShuffled };
    },
    async plan(nodes, shape, label) {
      const routed = await (shape.placement as Placement).route();
      const parents: PlanNode[] = [];
      const shuffles: Shuffle[] = [];
      const inputs = nodes.map((root, i): KeyedInput => {
        const write: KeyedWrite = { order, route: routed.route, combine };
        if (!shape.isShuffled?.[i]) return { parent: parents.push(root) - 1, write };
        const sink = { kind: 'shuffle', write } as const;
        const shuffle = runner.newShuffle({ label, root, sink, shipments: [...shipments, ...routed.shipments] });
        shuffles.push(shuffle);
        return { shuffle: shuffle.id };
      });
      return {
        op: { kind: 'keyed', read, order, inputs },
        parents,
        shuffles,
        shipments: [...shipments, ...routed.shipments],
      };
    },
  };
}
