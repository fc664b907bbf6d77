// The engine's own ways of placing keys in partitions.
import type { Call } from '../closure/capture.js';
import { ByteWriter } from '../codec/bytes.js';
import { hashBytes } from '../codec/hash.js';
import { MB } from '../common/text.js';
import { type KeySample, sampleKeys } from '../kernels/key-sample.js';
import { HashRouter, RangeRouter, type Router } from '../shuffle/routers.js';
import { checkBoolean, checkPartitions } from './arguments.js';
import { runKernel } from './jobs.js';
import type { Lineage, Placement, Shape } from './lineage.js';
import type { Keyed } from './recipes.js';

const SAMPLES_PER_RANGE = 300;
const MAX_SAMPLES = 300_000;
const MAX_SAMPLES_PER_TASK = 20_000;
/** Of the keys that all the tasks give the driver. */
const MAX_SAMPLE_BYTES = 64 * MB;

/** The partition of a key that `keyText` has encoded. */
export function routeKey(router: Router, key: string): number {
  const out = new ByteWriter(key.length);
  out.raw(Buffer.from(key, 'latin1'));
  return router.route(out, 0, hashBytes(out.view, 0, out.length));
}

export class RangePlacement implements Placement {
  readonly identity: unknown = this;
  bounds: Uint8Array[] | undefined;
  private sampling: Promise<Uint8Array[]> | undefined;

  constructor(
    readonly count: number,
    /** It is let go once it has been sampled, so that a checkpoint can free it. */
    private sampled: Lineage | undefined,
    private readonly call: Call,
    readonly ascending: boolean,
  ) {}

  async route(): ReturnType<Placement['route']> {
    try {
      this.sampling ??= this.sample();
      this.bounds = await this.sampling;
      this.sampled = undefined;
    } catch (error) {
      this.sampling = undefined;
      throw error;
    }
    return {
      route: { kind: 'range', count: this.count, bounds: this.bounds, ascending: this.ascending },
      shipments: [],
    };
  }

  async locate(key: string): Promise<number> {
    await this.route();
    return routeKey(new RangeRouter(this.count, this.bounds ?? [], this.ascending), key);
  }

  private async sample(): Promise<Uint8Array[]> {
    const { sampled } = this;
    if (this.count === 1 || sampled === undefined) return [];
    const { numPartitions } = await sampled.shape();
    const size = Math.max(20, Math.ceil(Math.min(MAX_SAMPLES, SAMPLES_PER_RANGE * this.count) / numPartitions));
    const args = [Math.min(size, MAX_SAMPLES_PER_TASK), MAX_SAMPLE_BYTES / numPartitions] as const;
    return boundsOf(await runKernel(sampled, this.call, sampleKeys, ...args), this.count);
  }
}

/** The keys that cut the sampled rows into `count` equal parts. Each sampled key stands for its share of its partition. */
function boundsOf(samples: KeySample[], count: number): Uint8Array[] {
  const weighted = samples.flatMap(({ rows, keys }) => keys.map((key) => ({ key, weight: rows / keys.length })));
  weighted.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
  const total = samples.reduce((sum, { rows, keys }) => sum + (keys.length > 0 ? rows : 0), 0);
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
  return {
    count,
    identity: 'hash',
    route: async () => ({ route: { kind: 'hash', count }, shipments: [] }),
    locate: async (key) => routeKey(new HashRouter(count), key),
  };
}

/** For pairs whose key is the partition that they should go to. */
export function givenPlacement(count: number): Placement {
  return { count, identity: {}, route: async () => ({ route: { kind: 'given', count }, shipments: [] }) };
}

/** How to sort `pairs` across all partitions. */
export function sorting(pairs: Lineage, call: Call, ascending: boolean, numPartitions: number | undefined): Keyed {
  checkBoolean(call, 'ascending', ascending);
  checkPartitions(call, numPartitions);
  const placement = ([parent]: Shape[]): Placement =>
    new RangePlacement(numPartitions ?? Math.max(1, parent.numPartitions), pairs, call, ascending);
  return { read: 'pairs', order: ascending ? 'ascending' : 'descending', placement };
}
