// Least squares. With few features, a pass or two give their products, and the rest is done on the driver.
import type { RDD } from '../index.js';
import { checkColumns } from './checks.js';
import { Dataset } from './dataset.js';
import { fit } from './fit.js';
import type { Objective } from './minimize.js';
import { LinearModel } from './models.js';
import { momentsOf } from './moments.js';
import { type Direction, directionsOf, type Extras } from './products.js';
import { type Loss, Standardized, settingsOf } from './standardized.js';
import type { LabeledPoint, RegressionOptions } from './types.js';
import { addTo, dot } from './vectors.js';

const MAX_DIRECT_FEATURES = 256;
/** The loss of a fit that is right to twelve digits. */
const EXACT = 1e-24;

/** Of all the solutions, the shortest, so that features which repeat each other share their weight. */
function solve(directions: Direction[], size: number, l2: number): Float64Array {
  const point = new Float64Array(size + 1);
  for (const { vector, spread, share } of directions)
    addTo(point, [...vector, 0], (spread * share) / (spread ** 2 + l2));
  return point;
}

/** The loss, less the least that it can be. */
function quadratic(directions: Direction[]): Objective {
  return async (point) => {
    const gradient = new Float64Array(point.length);
    let value = 0;
    for (const { vector, spread, share } of directions) {
      const error = spread * dot(vector, point) - share;
      addTo(gradient, [...vector, 0], spread * error);
      value += error ** 2 / 2;
    }
    return [value, gradient];
  };
}

/** Fits a line by least squares. It standardises the features itself, and the penalties mean what they do in Spark's `LinearRegression`. */
export async function linearRegression(rows: RDD<LabeledPoint>, options: RegressionOptions = {}): Promise<LinearModel> {
  const { regParam, elasticNetParam, fitIntercept, maxIter, tolerance } = settingsOf('linearRegression', options);
  return Dataset.with('linearRegression', rows, 'numbers', async (data) => {
    await checkColumns(data);
    if (fitIntercept) await data.shift();
    const moments = await momentsOf(data);
    const space = new Standardized(data, moments, fitIntercept, 1, regParam > 0);
    const mean = moments.means[data.size];
    const [centre, scale] = [fitIntercept ? mean : 0, Math.sqrt(moments.variances[data.size]) || Math.abs(mean) || 1];
    const [l1, l2] = [elasticNetParam, 1 - elasticNetParam].map((share) => (share * regParam) / scale);
    const penalized = space.used.length;
    const isDirect = penalized <= MAX_DIRECT_FEATURES;
    const targets: Extras = ({ labels }) => [labels.map((label) => (label - centre) / scale)];
    const loss: Loss = ({ labels }, [margins]) => {
      for (let row = 0; row < labels.length; row++) margins[row] -= (labels[row] - centre) / scale;
      return dot(margins, margins) / 2;
    };
    const directions = isDirect ? await directionsOf(data, space, targets, penalized) : undefined;
    const objective = directions ? quadratic(directions) : space.objective(1, loss);
    const problem = { objective, l1, l2, penalized };
    const { point, ...training } =
      directions && l1 === 0
        ? { point: solve(directions, penalized, l2), converged: true, iterations: 0 }
        : await fit({ space, outputs: 1, loss, curvatureOf: () => 1, floor: EXACT }, problem, { maxIter, tolerance });
    const { coefficientMatrix, interceptVector } = space.modelAt(
      point.map((weight) => weight * scale),
      1,
    );
    return new LinearModel({
      coefficients: coefficientMatrix[0],
      intercept: interceptVector[0] + centre,
      ...training,
    });
  });
}
