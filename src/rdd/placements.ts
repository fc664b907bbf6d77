// The engine's own ways of placing keys in partitions.
import type { Call } from '../closure/capture.js';
import type { KeySample } from '../kernels/sinks.js';
import { runKernel } from './jobs.js';
import type { Lineage, Placement } from './lineage.js';

const SAMPLES_PER_RANGE = 300;
const MAX_SAMPLES = 300_000;
const MAX_SAMPLES_PER_TASK = 20_000;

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
    return boundsOf(
      await runKernel(this.sampled, this.call, 'sampleKeys', Math.min(size, MAX_SAMPLES_PER_TASK)),
      this.count,
    );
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
