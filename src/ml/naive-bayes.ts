import { RDD } from '../index.js';
import { badArgument, called, checkOptions, checkRange } from '../rdd/arguments.js';
import { addRow, classesIn } from './blocks.js';
import { refusePlaceholders } from './checks.js';
import { Dataset } from './dataset.js';
import { Classifier } from './models.js';
import type { Label, LabeledPoint, NaiveBayesOptions } from './types.js';
import { badRow, isDense } from './vectors.js';

function checkCounts<Row extends LabeledPoint<Label>>(row: Row): Row {
  const values = (isDense(row?.features) ? row.features : row?.features?.values) ?? [];
  for (let i = 0; i < values.length; i++)
    if (values[i] < 0) throw badRow(row, 'has a negative feature, and naiveBayes takes counts. Use logisticRegression');
  return row;
}

/** Fits multinomial naive Bayes to features that are counts, or weights such as TF-IDF. */
export async function naiveBayes<L extends Label>(
  rows: RDD<LabeledPoint<L>>,
  options: NaiveBayesOptions = {},
): Promise<Classifier<L>> {
  const call = called('naiveBayes');
  const { smoothing = 1 } = checkOptions(call, options, ['smoothing']);
  checkRange(call, 'smoothing', smoothing, 1e-100, 1e100);
  if (!(rows instanceof RDD)) throw badArgument(call, 'an RDD', rows);
  return Dataset.with('naiveBayes', rows.map(checkCounts), 'classes', async (data) => {
    const [classes, { size }] = [data.summary.classes as L[], data];
    data.checkFits(classes.length > 2 ? classes.length : 1);
    await refusePlaceholders(data);
    const totals = await data.sum(classes.length * (size + 1), (block, sums) => {
      for (const [row, k] of classesIn(block, classes).entries()) {
        addRow(block, row, 1, sums, k * size);
        sums[classes.length * size + k]++;
      }
    });
    const logShares = (counts: Float64Array): number[] => {
      const total = counts.reduce((sum, count) => sum + count + smoothing, 0);
      return Array.from(counts, (count) => Math.log(count + smoothing) - Math.log(total));
    };
    const coefficientMatrix = classes.map((_, k) => logShares(totals.subarray(k * size, (k + 1) * size)));
    const interceptVector = logShares(totals.subarray(classes.length * size));
    return new Classifier({ classes, coefficientMatrix, interceptVector, converged: true, iterations: 0 });
  });
}
