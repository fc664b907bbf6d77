// Partitioners as users see them, and the placements that stand for them in a lineage.
import { type Call, capture } from '../closure/capture.js';
import { ByteWriter } from '../codec/bytes.js';
import { hashBytes } from '../codec/hash.js';
import { writeKey } from '../codec/key.js';
import { FiresteelError } from '../common/errors.js';
import type { KeySample } from '../kernels/sinks.js';
import { HashRouter, RangeRouter, type Router } from '../shuffle/routers.js';
import { badArgument, called, checkBoolean, checkPartitions } from './arguments.js';
import { runKernel } from './jobs.js';
import type { Lineage, Placement } from './lineage.js';
import type { RDD } from './rdd.js';

/** Decides which partition each key goes to. Any object of this form will do. */
export interface Partitioner<K = unknown> {
  /** How many partitions there are. */
  readonly numPartitions: number;
  /** A whole number from 0 to `numPartitions - 1`, which must depend on nothing but the key. */
  getPartition(key: K): number;
}

function routeKey(router: Router, key: unknown): number {
  const out = new ByteWriter(32);
  writeKey(out, key);
  return router.route(out, 0, hashBytes(out.view, 0, out.length));
}

/** Places keys by a hash of their value, which is the same in every process. Two with the same count are equal. */
export class HashPartitioner implements Partitioner {
  /** How many partitions there are. */
  readonly numPartitions: number;

  constructor(numPartitions: number) {
    this.numPartitions = checkPartitions(called('HashPartitioner'), numPartitions ?? NaN);
  }

  /** The partition of `key`. */
  getPartition(key: unknown): number {
    return routeKey(new HashRouter(this.numPartitions), key);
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
    if (bounds !== undefined) return routeKey(new RangeRouter(this.numPartitions, bounds, ascending), key);
    throw new FiresteelError(
      'BAD_ARGUMENT',
      'This RangePartitioner has no ranges yet. Run an action that uses it first.',
    );
  }
}

const SAMPLES_PER_RANGE = 300;
const MAX_SAMPLES = 300_000;

export class RangePlacement implements Placement {
  readonly identity: unknown = this;
  bounds: Uint8Array[] | undefined;
  private sampling: Promise<Uint8Array[]> | undefined;

  constructor(
    readonly count: number,
    private readonly sampled: Lineage,
    private readonly call: Call,
    readonly ascending: boolean,
  ) {}

  async route(): ReturnType<Placement['route']> {
    try {
      this.sampling ??= this.sample();
      this.bounds = await this.sampling;
    } catch (error) {
      this.sampling = undefined;
      throw error;
    }
    return {
      route: { kind: 'range', count: this.count, bounds: this.bounds, ascending: this.ascending },
      shipments: [],
    };
  }

  private async sample(): Promise<Uint8Array[]> {
    if (this.count === 1) return [];
    const { numPartitions } = await this.sampled.shape();
    const size = Math.max(20, Math.ceil(Math.min(MAX_SAMPLES, SAMPLES_PER_RANGE * this.count) / numPartitions));
    return boundsOf(await runKernel(this.sampled, this.call, 'sampleKeys', size), this.count);
  }
}

/** The keys that cut the sampled rows into `count` equal parts. Each sampled key stands for its share of its partition. */
function boundsOf(samples: KeySample[], count: number): Uint8Array[] {
  const weighted = samples.flatMap(({ rows, keys }) => keys.map((key) => ({ key, weight: rows / keys.length })));
  weighted.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
  const total = samples.reduce((sum, { rows }) => sum + rows, 0);
  const bounds: string[] = [];
  let seen = 0;
  for (const { key, weight } of weighted) {
    seen += weight;
    if (bounds.length < count - 1 && seen >= (total * (bounds.length + 1)) / count && key !== bounds.at(-1))
      bounds.push(key);
  }
  return bounds.map((key) => Buffer.from(key, 'latin1'));
}

export function hashPlacement(count: number): Placement {
  return { count, identity: 'hash', route: async () => ({ route: { kind: 'hash', count }, shipments: [] }) };
}

/** The latest placement of each user's partitioner. It is the same one for as long as the partitioner is unchanged. */
const placements: WeakMap<object, Placement & { parcel: number }> = new WeakMap();

/** The placement that a user asked for with a number of partitions or a partitioner, if they did. */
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
