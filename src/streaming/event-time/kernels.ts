// The task's half of windows in event time. Its rows are pairs of a time and a row.
import { FiresteelError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import { asPair, promised } from '../../kernels/checks.js';
import type { RowSink, TaskEnv } from '../../kernels/task-env.js';
import { isAbsurd, isAround1970, type TimeLimits } from './absurd-times.js';

export interface Windows {
  windowMs: number;
  slideMs: number;
}

/** Which rows of a batch count: those whose times are within the limits, in windows that end after the watermark. */
export interface Admission extends Windows {
  watermarkMs: number;
  limits: TimeLimits;
}

/** What the times of one partition are like. */
export interface Survey {
  /** The rows that have missed a window, and those whose time is absurd. */
  lateRows: number;
  absurdRows: number;
  firstAbsurd?: string;
  /** The other rows, and how many of those are after the horizon. */
  rows: number;
  aheadRows: number;
  covers1970: boolean;
  /** The first few times that are not absurd. */
  sampleMs: number[];
  /** The highest few times up to the horizon, in rising order, and the one that came last. */
  highestMs: number[];
  lastMs: number;
  /** The earliest time that is not late. */
  earliestMs: number;
}

/** A time that this many rows have reached is no stray. */
export const QUORUM_ROWS = 16;

type Timed = [timeMs: number, row: unknown];

/** The end of the first window that has the time. */
function firstEndOf(timeMs: number, { windowMs, slideMs }: Windows): number {
  return slideMs * (Math.floor((timeMs - windowMs) / slideMs) + 1) + windowMs;
}

export function timed(task: TaskEnv, timeOf: (row: unknown) => unknown): (row: unknown) => Timed {
  return (row) => {
    const time = timeOf(row);
    if (time instanceof Promise) throw promised(time, task.label);
    const timeMs = time instanceof Date ? time.getTime() : time;
    if (typeof timeMs === 'number' && !Number.isNaN(timeMs)) return [timeMs, row];
    const problem = `${task.label} needs a Date or a number of milliseconds, but got ${show(time)} for ${show(row)}.`;
    throw new FiresteelError('BAD_ROW', `${problem} Parse the time, or filter such rows out first.`);
  };
}

export function highestOf(timesMs: number[]): number[] {
  return timesMs.sort((a, b) => a - b).slice(-QUORUM_ROWS);
}

export function survey(_: TaskEnv, admission: Admission, horizonMs: number): RowSink<Survey> {
  const found: Survey = {
    lateRows: 0,
    absurdRows: 0,
    rows: 0,
    aheadRows: 0,
    covers1970: false,
    sampleMs: [],
    highestMs: [],
    lastMs: -Infinity,
    earliestMs: Infinity,
  };
  // The highest times so far, in a ring. Rows in time order each replace the lowest, with no search.
  const ring = new Float64Array(QUORUM_ROWS).fill(-Infinity);
  let lowest = 0;
  const keepIfHigh = (timeMs: number): void => {
    if (timeMs <= ring[lowest]) return;
    let at = lowest;
    lowest = (lowest + 1) % QUORUM_ROWS;
    while (at !== lowest) {
      const below = (at + QUORUM_ROWS - 1) % QUORUM_ROWS;
      if (ring[below] <= timeMs) break;
      ring[at] = ring[below];
      at = below;
    }
    ring[at] = timeMs;
  };
  return {
    add(pair: unknown): boolean {
      const [timeMs, row] = pair as Timed;
      if (isAbsurd(timeMs, admission.limits)) {
        found.firstAbsurd ??= `${timeMs} for ${show(row)}`;
        found.absurdRows++;
        return false;
      }
      if (found.rows++ < QUORUM_ROWS) found.sampleMs.push(timeMs);
      found.covers1970 ||= isAround1970(timeMs);
      if (firstEndOf(timeMs, admission) <= admission.watermarkMs) found.lateRows++;
      else found.earliestMs = Math.min(found.earliestMs, timeMs);
      if (timeMs > horizonMs) found.aheadRows++;
      else {
        found.lastMs = timeMs;
        keepIfHigh(timeMs);
      }
      return false;
    },
    finish: () => ({ ...found, highestMs: highestOf([...ring].filter(Number.isFinite)) }),
  };
}

export function lateOnly(_: TaskEnv, admission: Admission): (row: Timed) => unknown[] {
  return ([timeMs, row]) =>
    isAbsurd(timeMs, admission.limits) || firstEndOf(timeMs, admission) <= admission.watermarkMs ? [row] : [];
}

/** Makes `[time, [key, value]]`. */
export function paired(task: TaskEnv, pairOf: (row: unknown) => unknown, isCount: boolean): (row: Timed) => Timed {
  return ([timeMs, row]) => {
    const result = pairOf(row);
    if (result instanceof Promise) throw promised(result, task.label);
    return [timeMs, isCount ? [result, 1] : asPair(result, task.label)];
  };
}

/** Makes `[[end, key], value]` for each window of the row that is still open. */
export function inOpenWindows(_: TaskEnv, admission: Admission): (row: Timed) => unknown[] {
  const { windowMs, slideMs, watermarkMs, limits } = admission;
  return ([timeMs, pair]) => {
    const [key, value] = pair as [unknown, unknown];
    const rows: unknown[] = [];
    if (isAbsurd(timeMs, limits)) return rows;
    for (let endMs = firstEndOf(timeMs, admission); endMs - windowMs <= timeMs; endMs += slideMs)
      if (endMs > watermarkMs) rows.push([[endMs, key], value]);
    return rows;
  };
}
