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
  /** The other rows, and how many of those are after the clock, and after the horizon. */
  rows: number;
  futureRows: number;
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

/** A time that this many rows have reached is no stray. It has to be a power of two. */
export const QUORUM_ROWS = 16;
const RING_MASK = QUORUM_ROWS - 1;

type Timed = [timeMs: number, row: unknown];

/** The end of the first window that has the time. */
export function firstEndOf(timeMs: number, { windowMs, slideMs }: Windows): number {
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

/** The highest times so far, in a ring. A row in time order takes the place of the lowest, with no search. */
class HighestTimes {
  private readonly ring: Float64Array = new Float64Array(QUORUM_ROWS).fill(-Infinity);
  private lowest = 0;

  add(timeMs: number): void {
    const { ring } = this;
    let at = this.lowest;
    if (timeMs <= ring[at]) return;
    const lowest = (at + 1) & RING_MASK;
    while (at !== lowest && ring[(at - 1) & RING_MASK] > timeMs) {
      ring[at] = ring[(at - 1) & RING_MASK];
      at = (at - 1) & RING_MASK;
    }
    ring[at] = timeMs;
    this.lowest = lowest;
  }

  toArray(): number[] {
    return highestOf([...this.ring].filter(Number.isFinite));
  }
}

export function survey(_: TaskEnv, admission: Admission, horizonMs: number, clockMs: number): RowSink<Survey> {
  const found: Survey = {
    lateRows: 0,
    absurdRows: 0,
    rows: 0,
    futureRows: 0,
    aheadRows: 0,
    covers1970: false,
    sampleMs: [],
    highestMs: [],
    lastMs: -Infinity,
    earliestMs: Infinity,
  };
  const highest = new HighestTimes();
  const { limits, watermarkMs } = admission;
  return {
    add(pair: unknown): boolean {
      const timeMs = (pair as Timed)[0];
      if (isAbsurd(timeMs, limits)) {
        found.firstAbsurd ??= `${timeMs} for ${show((pair as Timed)[1])}`;
        found.absurdRows++;
        return false;
      }
      if (found.rows++ < QUORUM_ROWS) found.sampleMs.push(timeMs);
      if (isAround1970(timeMs)) found.covers1970 = true;
      // A row that is no earlier than one that was in time is in time too.
      if (timeMs < found.earliestMs) {
        if (firstEndOf(timeMs, admission) <= watermarkMs) found.lateRows++;
        else found.earliestMs = timeMs;
      }
      if (timeMs > clockMs) found.futureRows++;
      if (timeMs > horizonMs) found.aheadRows++;
      else {
        found.lastMs = timeMs;
        highest.add(timeMs);
      }
      return false;
    },
    finish: () => ({ ...found, highestMs: highest.toArray() }),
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
