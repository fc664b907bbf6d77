import type { RDD } from '../index.js';
import { called, checkOptions, checkSwitches } from '../rdd/arguments.js';
import { checkColumns } from './checks.js';
import { Dataset } from './dataset.js';
import { Scaler } from './models.js';
import { momentsOf } from './moments.js';
import type { Point, ScalerOptions } from './types.js';

/** Learns the mean and the sample standard deviation of each feature. */
export async function standardScaler(rows: RDD<Point>, options: ScalerOptions = {}): Promise<Scaler> {
  const call = called('standardScaler');
  checkSwitches(call, checkOptions(call, options, ['withMean', 'withStd']), 'withMean', 'withStd');
  return Dataset.with('standardScaler', rows, 'none', async (data) => {
    await checkColumns(data);
    await data.shift();
    const { withMean = data.isFirstDense, withStd = true } = options;
    const { count, means, variances } = await momentsOf(data);
    const mean = Array.from(data.origin, (origin, j) => origin + means[j]);
    const std = mean.map((_, j) => Math.sqrt((variances[j] * count) / Math.max(1, count - 1)));
    return new Scaler({ mean, std, withMean, withStd });
  });
}
