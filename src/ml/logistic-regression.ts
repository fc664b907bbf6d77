import { show } from '../common/text.js';
import { FiresteelError, type RDD } from '../index.js';
import { classesIn } from './blocks.js';
import { checkColumns } from './checks.js';
import { Dataset } from './dataset.js';
import { fit } from './fit.js';
import { binomialLoss, logisticCurvature, multinomialLoss } from './logistic-loss.js';
import { Classifier } from './models.js';
import { momentsOf } from './moments.js';
import { type Loss, Standardized, settingsOf } from './standardized.js';
import type { Label, LabeledPoint, RegressionOptions } from './types.js';

/** Adding a number to every class's weight changes no prediction, so each feature's weights, and the intercepts, are made to add up to 0. */
function centre(point: Float64Array, classes: number): void {
  const size = point.length / classes - 1;
  for (let i = 0; i <= size; i++) {
    const places = Array.from({ length: classes }, (_, k) => (i < size ? k * size + i : classes * size + k));
    const mean = places.reduce((sum, at) => sum + point[at], 0) / classes;
    for (const at of places) point[at] -= mean;
  }
}

/** Fits a classifier of two classes or more. It standardises the features itself, and the penalties mean what they do in Spark's `LogisticRegression`. */
export async function logisticRegression<L extends Label>(
  rows: RDD<LabeledPoint<L>>,
  options: RegressionOptions = {},
): Promise<Classifier<L>> {
  const { regParam, elasticNetParam, fitIntercept, maxIter, tolerance } = settingsOf('logisticRegression', options);
  return Dataset.with('logisticRegression', rows, 'classes', async (data) => {
    const classes = data.summary.classes as L[];
    if (classes.length < 2)
      throw new FiresteelError(
        'BAD_ROW',
        `logisticRegression needs two classes or more, but every label is ${show(classes[0])}.`,
      );
    const [outputs, lossOf] = classes.length === 2 ? [1, binomialLoss] : [classes.length, multinomialLoss];
    data.checkFits(outputs);
    await checkColumns(data);
    if (fitIntercept) await data.shift();
    const moments = await momentsOf(data);
    const space = new Standardized(data, moments, fitIntercept, moments.count / (moments.count - 1), regParam > 0);
    if (regParam === 0) space.dropSmallCentres();
    const loss: Loss = (block, margins) => lossOf(classesIn(block, classes), margins);
    const [l1, l2] = [elasticNetParam, 1 - elasticNetParam].map((share) => share * regParam);
    const problem = { objective: space.objective(outputs, loss), l1, l2, penalized: outputs * space.used.length };
    // With so little loss every row is on its own side, and weights could grow for ever.
    const floor = Math.LN2 / moments.count;
    const regression = { space, outputs, loss, curvatureOf: logisticCurvature, floor };
    const { point, ...training } = await fit(regression, problem, { maxIter, tolerance });
    if (outputs > 1 && l1 === 0) centre(point, outputs);
    return new Classifier({ classes, ...space.modelAt(point, outputs), ...training });
  });
}
