// Runs L-BFGS on a regression, and decides when it has converged. A flat gradient is no proof, since the loss hardly
// curves across features that are nearly the same, or along one with a heavy tail. The test is the Newton decrement
// (Boyd and Vandenberghe, Convex Optimization), which is twice the loss that is left to gain, however features are scaled.
// If a fit fails the test, L-BFGS starts again with the test's inverse Hessian as its preconditioner.
import { notify } from '../common/text.js';
import { FiresteelError } from '../index.js';
import {
  inverseHessianAt,
  largestFirst,
  MAX_MEASURED,
  MIN_MEASURED,
  measuresDense,
  type Regression,
  toMeasure,
} from './hessian.js';
import { descend, type Preconditioner, type Problem, type Spot, spotAt } from './minimize.js';
import type { Training } from './types.js';
import { dot, largestOf } from './vectors.js';

/** The decrement that passes the test, as a share of the loss. */
const DECREMENT = 1e-11;
/** The looser test, for a fit that rounding has stopped, or that has more features than the Hessian can include. */
const SLIGHT = 1e-6;
/** A gradient under this is rounding, and can hide nothing. */
const LEVEL = 1e-14;
/** Fitting mere noise can lower the total loss by that of a few rows, so a gain counts only beyond this many. */
const CHANCE = 20;
/** The Hessian is measured again after this many steps. */
const ROUND_STEPS = 100;
/** With L1, the tolerance is at most this share of the penalty, which bounds the share of the loss that is left to gain. */
const L1_SHARE = 1e-3;
/** The share of its drift that a path keeps at each step. */
const FADE = 0.9;

type Path = AsyncGenerator<Spot, void>;

/** `drift` is the sum of the steps, with the earlier ones faded. */
async function follow(
  path: Path,
  spot: Spot,
  maxSteps: number,
  isDone: (spot: Spot) => boolean,
): Promise<[end: Spot, steps: number, drift: Float64Array]> {
  const drift = new Float64Array(spot.point.length);
  let steps = 0;
  for (; steps < maxSteps && !isDone(spot); steps++) {
    const next = await path.next();
    if (next.done) break;
    for (let i = 0; i < drift.length; i++) drift[i] = FADE * drift[i] + (next.value.point[i] - spot.point[i]);
    spot = next.value;
  }
  return [spot, steps, drift];
}

/** `move` is the step that the Hessian asks for. */
function tooAlike(move: Float64Array, regression: Regression): FiresteelError {
  const { data, used } = regression.space;
  const names = largestFirst(move, regression)
    .slice(0, 2)
    .map((place) => `feature ${used[place]}`);
  const problem = `${data.name} cannot fit ${names.join(' and ')}, because rounding hides what tells the rows apart.`;
  const remedy = 'If features are nearly the same, replace one by their difference. If one has outliers, cap them.';
  return new FiresteelError('BAD_ROW', `${problem} ${remedy}`);
}

async function minimize(
  regression: Regression,
  problem: Problem,
  maxIter: number,
  tolerance: number,
): Promise<Training & { spot: Spot }> {
  const { space, outputs, floor } = regression;
  const { l1, l2, penalized } = problem;
  const measuresAll = space.used.length <= MAX_MEASURED;
  const allowed = measuresAll ? DECREMENT : SLIGHT;
  const flat = l1 > 0 ? Math.min(tolerance, Math.max(10 * LEVEL, L1_SHARE * l1)) : tolerance;
  let precondition: Preconditioner = (gradient) => gradient.slice();
  const decrementAt = ({ slope }: Spot): number => dot(slope, precondition(slope));
  const isUnder = (limit: number) => (at: Spot) => largestOf(at.slope) <= limit + at.rounding;
  const isFlat = isUnder(flat);
  const allowedAt = ({ value, rounding }: Spot): number => allowed * value + Math.min(rounding ** 2, SLIGHT);
  const passesTest = (at: Spot): boolean =>
    at.value < floor ? isFlat(at) : decrementAt(at) <= allowedAt(at) && (measuresAll || isFlat(at));

  const start = await spotAt(new Float64Array(penalized + outputs), problem);
  let path = descend(start, problem, precondition);
  const firstSteps = measuresAll && l1 === 0 ? Math.min(maxIter, ROUND_STEPS) : maxIter;
  let [spot, iterations] = await follow(path, start, firstSteps, isFlat);
  // The Hessian knows nothing of an L1 penalty.
  if (l1 > 0 || (iterations === maxIter && !isFlat(spot))) return { spot, iterations, converged: isFlat(spot) };
  for (let isStuck = false; ; ) {
    // An L2 penalty curves the loss in every direction, so then the gradient can tell.
    if (isFlat(spot) && (spot.value < floor || dot(spot.slope, spot.slope) < l2 * SLIGHT * spot.value)) break;
    let [suspects, hasGained] = [spot.slope, false];
    // Where the Hessian costs more than the steps so far, the path is followed further. The gradient then either
    // vanishes, or the weights drift on the features that have to be measured.
    if (isFlat(spot) && space.used.length > Math.min(MAX_MEASURED, MIN_MEASURED + 2 * iterations)) {
      const maxSteps = Math.max(ROUND_STEPS / 2, measuresDense(regression) ? 0 : 3 * iterations);
      const [end, steps, drift] = await follow(path, spot, maxSteps, isUnder(LEVEL));
      const gain = 1 - end.value / spot.value;
      hasGained = gain * space.count > CHANCE * outputs && end.rounding < flat;
      if (hasGained) [spot, iterations] = [end, Math.min(maxIter, iterations + steps)];
      if (largestOf(end.slope) <= LEVEL && (hasGained || gain < SLIGHT)) break;
      if (steps > 0) suspects = drift;
    }
    // A Hessian for each class preconditions better, but takes a pass for each, so only a slow fit gets them.
    const byOutput = iterations >= Math.max(ROUND_STEPS, 10 * outputs);
    precondition = await inverseHessianAt(spot, toMeasure(suspects, start, regression), regression, { l2, byOutput });
    const promised = decrementAt(spot);
    if (!hasGained && (passesTest(spot) || (isStuck && promised < SLIGHT))) break;
    if (iterations === maxIter) return { spot, iterations, converged: false };
    if (isStuck && !hasGained) throw tooAlike(precondition(spot.slope), regression);
    path = descend(spot, problem, precondition);
    const [end, steps] = await follow(path, spot, Math.min(ROUND_STEPS, maxIter - iterations), passesTest);
    isStuck = !(spot.value - end.value > Math.min(promised, SLIGHT) / 10);
    [spot, iterations] = [end, iterations + steps];
  }
  return { spot, iterations, converged: true };
}

/** Finds the weights that minimise the problem. If it does not converge, it prints a notice. */
export async function fit(
  regression: Regression,
  problem: Problem,
  { maxIter, tolerance }: { maxIter: number; tolerance: number },
): Promise<Training & { point: Float64Array }> {
  const { spot, converged, iterations } = await minimize(regression, problem, maxIter, tolerance);
  const { name } = regression.space.data;
  const remedy = iterations < maxIter ? ', and rounding lets it get no nearer. Raise tolerance' : '. Raise maxIter';
  if (!converged) notify(`${name} has not converged in ${iterations} steps${remedy}, or set a regParam.`);
  return { point: spot.point, converged, iterations };
}
