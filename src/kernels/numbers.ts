// The sinks of the numeric actions, and of the approximate count.
import { ByteWriter } from '../codec/bytes.js';
import { hashBytes } from '../codec/hash.js';
import { writeKey } from '../codec/key.js';
import { asNumber } from './checks.js';
import type { RowSink, TaskEnv } from './task-env.js';

/** Deviations are from the running mean (Welford), so a small spread around a large mean is not lost. */
export interface Moments {
  count: number;
  sum: number;
  /** What rounding has dropped from `sum` (Neumaier). */
  lost: number;
  /** The first row. The mean is kept relative to it, where it has more digits to spare. */
  origin: number;
  mean: number;
  squaredDeviations: number;
  min: number;
  max: number;
}

export function noMoments(): Moments {
  return { count: 0, sum: 0, lost: 0, origin: 0, mean: 0, squaredDeviations: 0, min: Infinity, max: -Infinity };
}

function addToSum(moments: Moments, amount: number): void {
  const { sum } = moments;
  moments.sum += amount;
  moments.lost += Math.abs(sum) >= Math.abs(amount) ? sum - moments.sum + amount : amount - moments.sum + sum;
}

export function moments(task: TaskEnv): RowSink<Moments> {
  const total = noMoments();
  return {
    add(row: unknown): boolean {
      const value = asNumber(row, task.label);
      if (total.count === 0) total.origin = value;
      const deviation = value - total.origin - total.mean;
      total.mean += deviation / ++total.count;
      total.squaredDeviations += deviation * (value - total.origin - total.mean);
      total.min = Math.min(total.min, value);
      total.max = Math.max(total.max, value);
      addToSum(total, value);
      return false;
    },
    finish: () => total,
  };
}

/** Chan's formula. It changes and returns `a`. */
export function mergeMoments(a: Moments, b: Moments): Moments {
  if (a.count === 0 || b.count === 0) return a.count === 0 ? b : a;
  const deviation = b.origin - a.origin + (b.mean - a.mean);
  const share = b.count / (a.count + b.count);
  a.squaredDeviations += b.squaredDeviations + deviation * deviation * a.count * share;
  a.mean += deviation * share;
  a.count += b.count;
  a.min = Math.min(a.min, b.min);
  a.max = Math.max(a.max, b.max);
  a.lost += b.lost;
  addToSum(a, b.sum);
  return a;
}

export const isNumeric = (row: unknown): boolean => !Number.isNaN(row);

/** Each bucket holds its left edge, and the last its right edge too. NaN and what is outside are not counted. */
export function bucketCounts(task: TaskEnv, edges: number[]): RowSink<number[]> {
  const counts: number[] = new Array(edges.length - 1).fill(0);
  return {
    add(row: unknown): boolean {
      const value = asNumber(row, task.label);
      if (!(value >= edges[0] && value <= edges[counts.length])) return false;
      let low = 0;
      for (let high = counts.length - 1; low < high; ) {
        const middle = (low + high + 1) >> 1;
        if (edges[middle] <= value) low = middle;
        else high = middle - 1;
      }
      counts[low]++;
      return false;
    },
    finish: () => counts,
  };
}

/** HyperLogLog's registers. One hash picks the register and another gives the rank, so billions of keys do not collide. */
export function registers(_: TaskEnv, bits: number): RowSink<Uint8Array> {
  const ranks = new Uint8Array(2 ** bits);
  const key = new ByteWriter();
  return {
    add(row: unknown): boolean {
      key.length = 0;
      key.int32(1);
      writeKey(key, row);
      const index = hashBytes(key.view, 4, key.length) >>> (32 - bits);
      ranks[index] = Math.max(ranks[index], Math.clz32(hashBytes(key.view, 0, key.length)) + 1);
      return false;
    },
    finish: () => ranks,
  };
}
