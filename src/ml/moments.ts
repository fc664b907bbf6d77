import type { Dataset } from './dataset.js';

/** Of each feature, and then of the label. The means are as the blocks have them, less the origin. */
export interface Moments {
  count: number;
  means: Float64Array;
  /** Divided by `count`, and 0 for a column that is constant. */
  variances: Float64Array;
}

/**
 * The corrected two-pass algorithm (Chan, Golub and LeVeque, 1983), whose first pass is the summary's. A sum of squares
 * would lose the digits of a column that is far from 0.
 */
export async function momentsOf(data: Dataset): Promise<Moments> {
  const { count, lows, highs, sums: totals } = data.summary;
  const rough = totals.map((total, j) => Math.max(lows[j], Math.min(highs[j], total / count)) - (data.origin[j] ?? 0));
  // For each column: how many values are there, and the sums of their distances from the mean, and of the squares.
  const spread = await data.sum(3 * rough.length, ({ size, values, labels, sparse }, sums) => {
    const note = (j: number, value: number): void => {
      sums[3 * j]++;
      sums[3 * j + 1] += value - rough[j];
      sums[3 * j + 2] += (value - rough[j]) ** 2;
    };
    for (let at = 0, j = 0; at < values.length; at++, j = j + 1 === size ? 0 : j + 1)
      note(sparse?.indices[at] ?? j, values[at]);
    for (const label of labels) note(size, label);
  });
  const errorOf = (j: number): number => (spread[3 * j + 1] - (count - spread[3 * j]) * rough[j]) / count;
  const variances = rough.map((mean, j) =>
    data.varies[j] ? (spread[3 * j + 2] + (count - spread[3 * j]) * mean ** 2) / count - errorOf(j) ** 2 : 0,
  );
  return { count, means: rough.map((mean, j) => mean + errorOf(j)), variances };
}
