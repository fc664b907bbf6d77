import { notify } from '../common/text.js';
import type { RDD } from '../index.js';
import { called, checkOptions, checkRange, checkWhole } from '../rdd/arguments.js';
import { addRow } from './blocks.js';
import { nearestOf, squaredDistance } from './centres.js';
import { checkSquares } from './checks.js';
import { Dataset } from './dataset.js';
import { startingCentres } from './k-means-start.js';
import { KMeansModel } from './models.js';
import type { KMeansOptions, Point } from './types.js';

/** The driver has the distance between each two of four times as many candidates. */
const MAX_K = 2000;

/** The cost of the centres, and the means of their rows. One that has none stays where it is. */
async function step(
  data: Dataset,
  centres: Float64Array[],
): Promise<{ means: Float64Array[]; cost: number; count: number }> {
  const [{ size }, k, nearest] = [data, centres.length, nearestOf(centres)];
  const totals = await data.sum(k * (size + 1) + 1, (block, sums) => {
    const { places, distances } = nearest(block);
    let cost = 0;
    for (let row = 0; row < places.length; row++) {
      addRow(block, row, 1, sums, places[row] * size);
      sums[k * size + places[row]]++;
      cost += distances[row];
    }
    sums[k * size + k] += cost;
  });
  const counts = totals.subarray(k * size, k * size + k);
  const means = centres.map((centre, i) =>
    counts[i] === 0 ? centre : totals.slice(i * size, (i + 1) * size).map((total) => total / counts[i]),
  );
  return { means, cost: totals[k * size + k], count: counts.reduce((a, b) => a + b) };
}

/** Finds `k` centres, by Lloyd's steps from a k-means|| start. Distances are in the features' own units, so scale unlike ones first. */
export async function kMeans(rows: RDD<Point>, options: KMeansOptions | number): Promise<KMeansModel> {
  const call = called('kMeans');
  const given: KMeansOptions = typeof options === 'number' ? { k: options } : options;
  const {
    k,
    seed = 0,
    maxIter = 300,
    tolerance = 1e-3,
  } = checkOptions(call, given, ['k', 'seed', 'maxIter', 'tolerance']);
  checkWhole(call, 'k', k, 1, MAX_K);
  checkRange(call, 'seed', seed, -Number.MAX_VALUE, Number.MAX_VALUE);
  checkWhole(call, 'maxIter', maxIter, 0);
  checkRange(call, 'tolerance', tolerance, 0, Infinity);
  return Dataset.with('kMeans', rows, 'none', async (data) => {
    data.checkFits(k);
    checkSquares(data, 0);
    await data.shift();
    const places = await data.narrow();
    let [centres, converged] = [await startingCentres(data, k, seed), false];
    for (let iterations = 0; ; iterations++) {
      const { means, cost, count } = await step(data, centres);
      if (converged || iterations === maxIter) {
        const clusterCenters = centres.map((centre) =>
          Array.from(data.origin, (origin, j) => origin + centre[places[j]]),
        );
        if (!converged) notify(`kMeans has not converged in ${iterations} steps. Raise maxIter or tolerance.`);
        return new KMeansModel({ clusterCenters, cost, converged, iterations });
      }
      converged = centres.every((centre, i) => squaredDistance(centre, means[i]) <= (tolerance ** 2 * cost) / count);
      centres = means;
    }
  });
}
