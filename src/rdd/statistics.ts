// The driver's half of the numeric actions.
import type { Stats } from '../api/rows.js';
import { type Call, capture, showCall } from '../closure/capture.js';
import { FiresteelError } from '../common/errors.js';
import { bucketCounts, isNumeric, mergeMoments, moments, noMoments, registers } from '../kernels/numbers.js';
import { badArgument } from './arguments.js';
import { emptyError } from './folds.js';
import { runKernel } from './jobs.js';
import type { Lineage } from './lineage.js';
import { step } from './recipes.js';

const MAX_BUCKETS = 1_000_000;

export async function statsOf(lineage: Lineage, call: Call): Promise<Stats> {
  const total = (await runKernel(lineage, call, moments)).reduce(mergeMoments, noMoments());
  const { count, squaredDeviations } = total;
  const sum = Number.isFinite(total.sum) ? total.sum + total.lost : total.sum;
  // The running mean is for when the sum has overflowed although the rows are finite.
  const hasOverflowed = !Number.isFinite(sum) && Number.isFinite(total.mean);
  const variance = squaredDeviations / count;
  const sampleVariance = count > 1 ? squaredDeviations / (count - 1) : NaN;
  return {
    count,
    sum,
    mean: hasOverflowed ? total.origin + total.mean : sum / count,
    min: count > 0 ? total.min : NaN,
    max: count > 0 ? total.max : NaN,
    variance,
    stdev: Math.sqrt(variance),
    sampleVariance,
    sampleStdev: Math.sqrt(sampleVariance),
  };
}

async function evenEdges(lineage: Lineage, call: Call, buckets: number): Promise<number[]> {
  if (!Number.isInteger(buckets) || buckets < 1 || buckets > MAX_BUCKETS) {
    throw badArgument(call, `a number of buckets from 1 to ${MAX_BUCKETS}, or an array of edges`, buckets);
  }
  const { count, min, max } = await statsOf(step(lineage, call, 'filter', capture(call, [isNumeric])), call);
  if (count === 0) throw emptyError(call, 'Give the edges of the buckets if it may be.');
  if (!Number.isFinite(max - min)) {
    throw new FiresteelError(
      'BAD_ROW',
      `${showCall(call)} cannot divide an infinite range evenly. Give the edges of the buckets.`,
    );
  }
  if (min === max) return [min, max];
  const span = max - min;
  // Multiplying first rounds as Spark does, where that does not overflow.
  const offsetOf = (i: number): number => (Number.isFinite(i * span) ? (i * span) / buckets : i * (span / buckets));
  return [...Array.from({ length: buckets }, (_, i) => min + offsetOf(i)), max];
}

export async function histogramOf(
  lineage: Lineage,
  call: Call,
  buckets: number | readonly number[],
): Promise<[number[], number[]]> {
  const isOrdered = (edge: number, i: number, all: readonly number[]): boolean =>
    typeof edge === 'number' && (i === 0 || all[i - 1] < edge);
  if (Array.isArray(buckets) && (buckets.length < 2 || !buckets.every(isOrdered))) {
    throw badArgument(call, 'two or more edges in ascending order', buckets);
  }
  const edges: number[] = Array.isArray(buckets) ? [...buckets] : await evenEdges(lineage, call, buckets as number);
  const partitions = await runKernel(lineage, call, bucketCounts, edges);
  return [edges, edges.slice(1).map((_, i) => partitions.reduce((sum, counts) => sum + counts[i], 0))];
}

/** HyperLogLog with Ertl's estimator, which needs no table of corrections for small counts. */
export async function approximateDistinct(lineage: Lineage, call: Call, relativeSD: number): Promise<number> {
  if (!(relativeSD >= 0.001 && relativeSD < 1))
    throw badArgument(call, 'a relative standard deviation from 0.001 up to 1', relativeSD);
  const bits = Math.max(4, Math.ceil(2 * Math.log2(1.04 / relativeSD)));
  const size = 2 ** bits;
  const ranks = new Uint8Array(size);
  for (const partition of await runKernel(lineage, call, registers, bits)) {
    for (let i = 0; i < size; i++) ranks[i] = Math.max(ranks[i], partition[i]);
  }
  const emptyShare = ranks.filter((rank) => rank === 0).length / size;
  if (emptyShare === 1) return 0;
  let sigma = emptyShare;
  for (let k = 1; k < 64; k++) sigma += emptyShare ** (2 ** k) * 2 ** (k - 1);
  const harmonic = ranks.reduce((sum, rank) => sum + (rank === 0 ? 0 : 2 ** -rank), size * sigma);
  return Math.round(size ** 2 / (2 * Math.LN2 * harmonic));
}
