// L-BFGS with a backtracking line search (Nocedal and Wright, Numerical Optimization), in the orthant-wise form that takes
// an L1 penalty (OWL-QN; Andrew and Gao, 2007).
import { addTo, dot, largestOf } from './vectors.js';

export type Objective = (point: Float64Array) => Promise<[value: number, gradient: Float64Array]>;

export interface Problem {
  objective: Objective;
  /** The penalties on the first `penalized` numbers. */
  l1: number;
  l2: number;
  penalized: number;
}

/** Multiplies a gradient by an estimate of the inverse Hessian. */
export type Preconditioner = (gradient: Float64Array) => Float64Array;

/** It remembers as many steps as fit in this many numbers, within limits. */
const MEMORY_NUMBERS = 2 ** 23;
const [MIN_MEMORY, MAX_MEMORY] = [5, 50];
const SUFFICIENT_DECREASE = 1e-4;
const MAX_TRIES = 16;
/** A change in the value that is below this share of it may be rounding. */
const NOISE = 1e-6;

export interface Spot {
  point: Float64Array;
  value: number;
  /** Of the smooth part; and the least of the whole, which is 0 where L1 holds a number at 0. */
  gradient: Float64Array;
  slope: Float64Array;
  /** What large weights that cancel may leave of rounding in the value and the gradient. */
  rounding: number;
}

type Step = { moved: Float64Array; turned: Float64Array; product: number };

export async function spotAt(point: Float64Array, { objective, l1, l2, penalized }: Problem): Promise<Spot> {
  let [value, gradient] = await objective(point);
  const slope = gradient.slice();
  for (let i = 0; i < penalized; i++) {
    value += l1 * Math.abs(point[i]) + (l2 / 2) * point[i] ** 2;
    gradient[i] += l2 * point[i];
    slope[i] = gradient[i] + (point[i] === 0 ? -Math.max(-l1, Math.min(l1, gradient[i])) : l1 * Math.sign(point[i]));
  }
  return { point, value, gradient, slope, rounding: Number.EPSILON * largestOf(point) };
}

/** The two-loop recursion. */
function directionOf(slope: Float64Array, steps: Step[], precondition: Preconditioner): Float64Array {
  const rest = slope.map((value) => -value);
  const alphas = steps.map(() => 0);
  for (let k = steps.length - 1; k >= 0; k--) {
    alphas[k] = dot(steps[k].moved, rest) / steps[k].product;
    addTo(rest, steps[k].turned, -alphas[k]);
  }
  const [last, direction] = [steps.at(-1), precondition(rest)];
  const scale = last
    ? last.product / dot(last.turned, precondition(last.turned))
    : 1 / Math.max(1, Math.sqrt(dot(rest, direction)));
  for (let i = 0; i < direction.length; i++) direction[i] *= scale;
  for (const [k, { moved, turned, product }] of steps.entries())
    addTo(direction, moved, alphas[k] - dot(turned, direction) / product);
  return direction;
}

/** With L1, no number crosses 0 in one step, or leaves 0 uphill. */
async function search(from: Spot, direction: Float64Array, problem: Problem): Promise<Spot | undefined> {
  for (let [tries, length] = [0, 1]; tries < MAX_TRIES; tries++, length /= 2) {
    const point = addTo(from.point.slice(), direction, length);
    for (let i = 0; problem.l1 > 0 && i < problem.penalized; i++)
      if (point[i] * (from.point[i] || -from.slope[i]) <= 0) point[i] = 0;
    const moved = addTo(point.slice(), from.point, -1);
    const expected = dot(moved, from.slope);
    if (!(expected < 0)) continue;
    const to = await spotAt(point, problem);
    const change = to.value - from.value;
    // Near the end, values differ by less than their rounding, and only the slope can tell.
    const isLevel = Math.abs(change) <= (NOISE + from.rounding) * from.value && dot(moved, to.slope) < -expected / 2;
    if (change <= SUFFICIENT_DECREASE * expected || isLevel) return to;
    // The next try is at the foot of a parabola, but from a half to a tenth as far.
    length *= Math.max(0.2, Math.min(1, expected / (expected - change) || 0));
  }
  return undefined;
}

/** Gives the spot after each step, for as long as one can be found that is lower. */
export async function* descend(spot: Spot, problem: Problem, precondition: Preconditioner): AsyncGenerator<Spot, void> {
  const memory = Math.max(MIN_MEMORY, Math.min(MAX_MEMORY, MEMORY_NUMBERS / spot.point.length));
  for (let steps: Step[] = []; ; ) {
    const next = await search(spot, directionOf(spot.slope, steps, precondition), problem);
    if (next === undefined && steps.length === 0) return;
    if (next === undefined) steps = [];
    else {
      const moved = addTo(next.point.slice(), spot.point, -1);
      // A number that L1 holds at 0 is no part of the curvature that matters.
      const turned = next.gradient.map((value, i) => (problem.l1 > 0 && moved[i] === 0 ? 0 : value - spot.gradient[i]));
      const product = dot(moved, turned);
      if (product > 0) steps = [...steps, { moved, turned, product }].slice(-memory);
      spot = next;
      yield spot;
    }
  }
}
