// Checks single vectors, and does arithmetic on them.
import { show } from '../common/text.js';
import { FiresteelError } from '../index.js';
import type { Point, SparseVector, Vector } from './types.js';

/** A model has a number for each feature of each class, and every task has a copy. */
export const MAX_WEIGHTS: number = 2 ** 23;

export function isDense(vector: Vector): vector is ArrayLike<number> {
  return Array.isArray(vector) || ArrayBuffer.isView(vector);
}

export function featuresOf(point: Point): Vector {
  return (point as { features?: Vector } | null | undefined)?.features ?? (point as Vector);
}

export function badRow(row: unknown, problem: string): FiresteelError {
  return new FiresteelError('BAD_ROW', `The row ${show(row)} ${problem}.`);
}

/** `row` is what to show in an error. */
export function sizeOf(vector: Vector, row: unknown = vector): number {
  if (isDense(vector)) return vector.length;
  const { size, indices, values } = (vector ?? {}) as SparseVector;
  if (Number.isInteger(size) && isDense(indices) && isDense(values) && indices.length === values.length) return size;
  throw badRow(
    row,
    'has no `features`. They are an array of numbers, or { size, indices, values } with a value for each index',
  );
}

export function checkVector(vector: Vector, size: number, row: unknown = vector): void {
  if (sizeOf(vector, row) !== size) throw badRow(row, `has ${sizeOf(vector)} features, and should have ${size}`);
  const values = isDense(vector) ? vector : vector.values;
  for (let i = 0; i < values.length; i++) {
    if (Number.isFinite(values[i])) continue;
    const place = isDense(vector) ? i : vector.indices[i];
    throw badRow(row, `has ${show(values[i])} as feature ${place}. Make that a finite number, or leave the row out`);
  }
  if (isDense(vector)) return;
  const { indices } = vector;
  for (let i = 0; i < indices.length; i++) {
    if (Number.isInteger(indices[i]) && indices[i] > (i === 0 ? -1 : indices[i - 1]) && indices[i] < size) continue;
    throw badRow(row, `has the index ${show(indices[i])}. Indexes have to ascend, from 0 to ${size - 1}`);
  }
}

export function dot(vector: Vector, weights: ArrayLike<number>): number {
  let sum = 0;
  if (isDense(vector)) for (let i = 0; i < vector.length; i++) sum += vector[i] * weights[i];
  else for (let i = 0; i < vector.values.length; i++) sum += vector.values[i] * weights[vector.indices[i]];
  return sum;
}

export function denseOf(vector: Vector): number[] {
  if (isDense(vector)) return Array.from(vector);
  const dense: number[] = Array(vector.size).fill(0);
  for (let i = 0; i < vector.values.length; i++) dense[vector.indices[i]] = vector.values[i];
  return dense;
}

/** Adds `factor` times `b` to `a`, which it returns. */
export function addTo(a: Float64Array, b: ArrayLike<number>, factor = 1): Float64Array {
  for (let i = 0; i < a.length; i++) a[i] += factor * b[i];
  return a;
}

/** The size of the largest, whatever its sign. */
export function largestOf(numbers: Float64Array): number {
  return numbers.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
}
