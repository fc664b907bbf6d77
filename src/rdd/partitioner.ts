// Partitioners as users see them, and the placements that stand for them in a lineage.

import type { Partitioner } from '../api/rows.js';
import { type Call, capture } from '../closure/capture.js';
import { keyText } from '../codec/key.js';
import { FiresteelError } from '../common/errors.js';
import { HashRouter, RangeRouter } from '../shuffle/routers.js';
import { badArgument, called, checkBoolean, checkPartitions } from './arguments.js';
import type { Placement } from './lineage.js';
import { hashPlacement, RangePlacement, routeKey } from './placements.js';
import type { RDD } from './rdd.js';

/** Places keys by a hash of their value, which is the same in every process. Two with the same count are equal. */
export class HashPartitioner implements Partitioner {
  /** How many partitions there are. */
  readonly numPartitions: number;

  constructor(numPartitions: number) {
    this.numPartitions = checkPartitions(called('HashPartitioner'), numPartitions ?? NaN);
  }

  /** The partition of `key`. */
  getPartition(key: unknown): number {
    return routeKey(new HashRouter(this.numPartitions), keyText(key));
  }
}

/** Places keys in ranges that hold about equal shares of `rdd`, which it samples once, when a job first needs it. */
export class RangePartitioner<K = unknown> implements Partitioner<K> {
  /** How many partitions there are. */
  readonly numPartitions: number;
  /** @internal */
  readonly placement: RangePlacement;

  constructor(numPartitions: number, rdd: RDD<readonly [K, unknown]>, ascending = true) {
    const call = called('RangePartitioner');
    if (rdd?.lineage === undefined) throw badArgument(call, 'an RDD of pairs to sample', rdd);
    this.numPartitions = checkPartitions(call, numPartitions ?? NaN);
    this.placement = new RangePlacement(numPartitions, rdd.lineage, call, checkBoolean(call, 'ascending', ascending));
  }

  /** The partition of `key`. It can be called once an action has run with this partitioner. */
  getPartition(key: K): number {
    const { bounds, ascending } = this.placement;
    if (bounds !== undefined) return routeKey(new RangeRouter(this.numPartitions, bounds, ascending), keyText(key));
    throw new FiresteelError(
      'BAD_ARGUMENT',
      'This RangePartitioner has no ranges yet. Run an action that uses it first.',
    );
  }
}

/** The latest placement of each user's partitioner. It is the same one for as long as the partitioner is unchanged. */
const placements: WeakMap<object, Placement & { parcel: number }> = new WeakMap();

/** @internal The placement that a user asked for with a number of partitions or a partitioner, if they did. */
export function placementOf(call: Call, given: number | Partitioner<never> | undefined): Placement | undefined {
  if (given === undefined) return undefined;
  if (typeof given === 'number') return hashPlacement(checkPartitions(call, given));
  if (typeof given?.getPartition !== 'function')
    throw badArgument(call, 'a number of partitions or a Partitioner', given);
  const count = checkPartitions(call, given.numPartitions ?? NaN);
  if (given.getPartition === HashPartitioner.prototype.getPartition) return hashPlacement(count);
  if (given.getPartition === RangePartitioner.prototype.getPartition) return (given as RangePartitioner).placement;
  const shipment = capture(call, [given]);
  const parcel = shipment.parcel.id;
  if (placements.get(given)?.parcel !== parcel) {
    const route: Placement['route'] = async () => ({ route: { kind: 'custom', count, parcel }, shipments: [shipment] });
    placements.set(given, { count, identity: {}, parcel, route });
  }
  return placements.get(given);
}
