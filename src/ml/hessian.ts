// The inverse Hessian of a regression over some of its features. It tests a fit, and preconditions L-BFGS if that goes on.
import type { Preconditioner, Spot } from './minimize.js';
import { type Direction, directionsOf, type Extras } from './products.js';
import { type Loss, marginsOf, type Standardized } from './standardized.js';
import { addTo, dot } from './vectors.js';

export interface Regression {
  space: Standardized;
  outputs: number;
  loss: Loss;
  /** Estimates the second derivative of a row's loss by a margin, from the first. */
  curvatureOf(derivative: number): number;
  /** A mean loss below this is as good as none. */
  floor: number;
}

/** How many features are measured, where there are that many. The work for a row grows as the square of that. */
export const MIN_MEASURED = 64;
export const MAX_MEASURED = 256;
/** Features whose gradients differ by less than this may be nearly the same. */
const TWIN_GAP = 1e-7;

/** The places in `space.used` of the features, from the one that has the largest of `numbers` to the one with the least. */
export function largestFirst(numbers: Float64Array, { space, outputs }: Regression): number[] {
  const size = space.used.length;
  const largest = new Float64Array(size);
  for (let i = 0; i < outputs * size; i++) largest[i % size] = Math.max(largest[i % size], Math.abs(numbers[i]));
  return [...largest.keys()].sort((a, b) => largest[b] - largest[a]);
}

/** Whether most rows have the feature at this place. */
function isDense(place: number, { space }: Regression): boolean {
  return space.data.summary.nonZeros[space.used[place]] > space.count / 2;
}

/** Whether there is room to measure every feature that most rows have. */
export function measuresDense(regression: Regression): boolean {
  return regression.space.used.filter((_, place) => isDense(place, regression)).length <= MAX_MEASURED - MIN_MEASURED;
}

/**
 * The places of the features to measure. Of too many, these are the largest in `suspects`; then those whose gradient was
 * nearly another's at the `start`, as that of nearly equal features is; and then those that most rows have.
 */
export function toMeasure(suspects: Float64Array, start: Spot, regression: Regression): number[] {
  const ranked = largestFirst(suspects, regression);
  if (ranked.length <= MAX_MEASURED) return ranked;
  const slopes = start.slope.map(Math.abs);
  const twins = new Set(
    [...ranked]
      .sort((a, b) => slopes[a] - slopes[b])
      .flatMap((place, i, all) => {
        const gap = slopes[all[i + 1]] - slopes[place];
        return gap > Number.EPSILON && gap < TWIN_GAP ? [place, all[i + 1]] : [];
      }),
  );
  const dense = ranked.filter((place) => isDense(place, regression));
  const all = [...ranked.slice(0, MIN_MEASURED), ...ranked.filter((place) => twins.has(place)), ...dense];
  return [...new Set(all)].slice(0, MAX_MEASURED);
}

/** The axes of the Hessian, with each row's curvature averaged over a `group` of outputs. It takes one or two passes. */
function axesAt(spot: Spot, places: number[], group: number[], regression: Regression): Promise<Direction[]> {
  const { space, outputs, loss, curvatureOf } = regression;
  const { data, scales, centres, count, hasIntercept } = space;
  const lines = space.linesAt(spot.point, outputs);
  const extras: Extras = (block) => {
    const derivatives = marginsOf(block, lines);
    loss(block, derivatives);
    const factors = block.labels.map((_, row) =>
      Math.sqrt(group.reduce((sum, k) => sum + curvatureOf(derivatives[k][row]), 0) / group.length),
    );
    return [factors.map(() => Number(hasIntercept)), factors];
  };
  const part = { used: places.map((place) => space.used[place]), scales, centres, count };
  return directionsOf(data, part, extras, places.length + Number(hasIntercept));
}

/** The outputs share one matrix, unless it is `byOutput`. A direction that is not measured gets the mean curvature. */
export async function inverseHessianAt(
  spot: Spot,
  places: number[],
  regression: Regression,
  { l2, byOutput }: { l2: number; byOutput: boolean },
): Promise<Preconditioner> {
  const { space, outputs } = regression;
  const [size, all, axes] = [space.used.length, [...Array(outputs).keys()], [] as Direction[][]];
  for (const group of byOutput ? all.map((k) => [k]) : [all]) axes.push(await axesAt(spot, places, group, regression));
  const mean = l2 + axes.flat().reduce((sum, { spread }, _, own) => sum + spread ** 2 / own.length, 0) || 1;
  return (gradient) => {
    const move = gradient.map((value) => value / mean);
    for (const k of all) {
      const indexes = [...places.map((place) => k * size + place), ...(space.hasIntercept ? [outputs * size + k] : [])];
      const [own, change] = [indexes.map((i) => gradient[i]), new Float64Array(indexes.length)];
      for (const { vector, spread } of axes[byOutput ? k : 0])
        addTo(change, vector, dot(vector, own) * (1 / (spread ** 2 + l2) - 1 / mean));
      for (const [at, i] of indexes.entries()) move[i] += change[at];
    }
    return move;
  };
}
