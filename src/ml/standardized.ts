// What the two regressions share. They solve for features that have a mean of 0 and a spread of 1, without making them so:
// the weights are converted instead, which leaves sparse rows sparse.
import { called, checkBoolean, checkOptions, checkRange, checkWhole } from '../rdd/arguments.js';
import { addRow, type Block, times } from './blocks.js';
import type { Dataset } from './dataset.js';
import type { Objective } from './minimize.js';
import type { Moments } from './moments.js';
import type { RegressionOptions } from './types.js';
import { dot } from './vectors.js';

export function settingsOf(name: string, options: RegressionOptions): Required<RegressionOptions> {
  const call = called(name);
  checkOptions(call, options, ['regParam', 'elasticNetParam', 'fitIntercept', 'maxIter', 'tolerance']);
  const { regParam = 0, elasticNetParam = 0, fitIntercept = true, maxIter = 1000, tolerance = 1e-7 } = options;
  return {
    regParam: checkRange(call, 'regParam', regParam, 0, Number.MAX_VALUE),
    elasticNetParam: checkRange(call, 'elasticNetParam', elasticNetParam, 0, 1),
    fitIntercept: checkBoolean(call, 'fitIntercept', fitIntercept),
    maxIter: checkWhole(call, 'maxIter', maxIter, 0),
    tolerance: checkRange(call, 'tolerance', tolerance, 0, Infinity),
  };
}

/** The weights and the intercept of one output. */
export type Line = [weights: Float64Array, intercept: number];

/** By output and row. */
export function marginsOf(block: Block, lines: Line[]): Float64Array[] {
  return lines.map(([weights, intercept]) => times(block, weights, intercept));
}

/** Gives the total loss of a block, and replaces each margin by the loss's derivative by it. */
export type Loss = (block: Block, margins: Float64Array[]) => number;

/** A point has, for each output, a weight for each feature in `used`; and then each output's intercept. */
export class Standardized {
  /** The features that tell rows apart. The others have no weight. */
  readonly used: number[] = [];
  readonly scales: Float64Array;
  readonly centres: Float64Array;
  readonly count: number;

  /** `correction` multiplies the variances. Only a penalty gives the scales a meaning, so without one they are what suits the solver. */
  constructor(
    readonly data: Dataset,
    moments: Moments,
    readonly hasIntercept: boolean,
    correction: number,
    isPenalized: boolean,
  ) {
    this.count = moments.count;
    const means = moments.means.slice(0, data.size);
    // Without an intercept, a constant feature stands in for one.
    this.scales = means.map((mean, j) => {
      const deviation = Math.sqrt(correction * moments.variances[j]);
      return hasIntercept || (isPenalized && deviation > 0) ? deviation : Math.hypot(mean, deviation);
    });
    this.centres = hasIntercept ? means : means.fill(0);
    for (const [j, scale] of this.scales.entries()) if (scale > 0) this.used.push(j);
  }

  /** A mean that is well under the spread may be that of a few huge values, and would drown all the others. An intercept that is fitted makes up for it. */
  dropSmallCentres(): void {
    for (const j of this.used) if (Math.abs(this.centres[j]) < this.scales[j] / 2) this.centres[j] = 0;
  }

  /** Each output's line, for rows as the blocks have them. */
  linesAt(point: Float64Array, outputs: number): Line[] {
    const { used, scales, centres } = this;
    return Array.from({ length: outputs }, (_, k) => {
      const weights = new Float64Array(scales.length);
      for (const [i, j] of used.entries()) weights[j] = point[k * used.length + i] / scales[j];
      return [weights, point[outputs * used.length + k] - dot(weights, centres)];
    });
  }

  /** The same, for rows as they were given. */
  modelAt(point: Float64Array, outputs: number): { coefficientMatrix: number[][]; interceptVector: number[] } {
    const lines = this.linesAt(point, outputs);
    return {
      coefficientMatrix: lines.map(([weights]) => Array.from(weights)),
      interceptVector: lines.map(([weights, intercept]) => intercept - dot(weights, this.data.origin)),
    };
  }

  /** The mean loss, by a pass over the rows. */
  objective(outputs: number, loss: Loss): Objective {
    const { used, scales, centres, data, hasIntercept, count } = this;
    const { size } = data;
    return async (point) => {
      const lines = this.linesAt(point, outputs);
      const totals = await data.sum(outputs * (size + 1) + 1, (block, sums) => {
        const margins = marginsOf(block, lines);
        sums[sums.length - 1] += loss(block, margins);
        for (const [k, factors] of margins.entries()) {
          let total = 0;
          for (let row = 0; row < factors.length; row++) {
            addRow(block, row, factors[row], sums, k * size);
            total += factors[row];
          }
          sums[outputs * size + k] += total;
        }
      });
      const gradient = new Float64Array(point.length);
      for (let k = 0; k < outputs; k++) {
        const mean = totals[outputs * size + k] / count;
        for (const [i, j] of used.entries())
          gradient[k * used.length + i] = (totals[k * size + j] / count - mean * centres[j]) / scales[j];
        if (hasIntercept) gradient[outputs * used.length + k] = mean;
      }
      return [totals[totals.length - 1] / count, gradient];
    };
  }
}
