// How far some rows have come in time. A few stray rows far ahead of the rest do not count, but a real gap does.
import { DAWN_MS } from '../state/keyed-state.js';
import { highestOf, QUORUM_ROWS, type Survey } from './kernels.js';

export interface Progress {
  /** The latest time that is believed, or `DAWN_MS`. */
  timeMs: number;
  /** A time far ahead of that, which came last in its batch. It is believed unless the next batch has earlier rows. */
  leapMs?: number;
  /** How many rows have not been believed since `timeMs` last moved. */
  strayRows?: number;
}

export interface Bounds {
  usualMs: number;
  stepMs: number;
  ceilingMs: number;
}

/**
 * The progress after a batch's rows. A time is believed if a quorum of rows has reached it, or if it is within `stepMs`
 * of one that is believed. `usualMs` stands in for that while there is none. A time after `ceilingMs` counts as `ceilingMs`.
 */
export function progressAfter(before: Progress, surveys: Survey[], { usualMs, stepMs, ceilingMs }: Bounds): Progress {
  const filled = surveys.filter(({ highestMs }) => highestMs.length > 0);
  const highestMs = highestOf(filled.flatMap((survey) => survey.highestMs));
  const { leapMs } = before;
  let { timeMs } = before;
  if (leapMs !== undefined && filled.every((survey) => survey.highestMs[0] >= leapMs - stepMs)) timeMs = leapMs;
  let reachMs = (timeMs === DAWN_MS ? usualMs : timeMs) + stepMs;
  if (highestMs.length === QUORUM_ROWS) reachMs = Math.max(reachMs, highestMs[0]);
  // Where the believed time stands still and the others keep coming, it is the former that is wrong.
  if ((before.strayRows ?? 0) >= QUORUM_ROWS) reachMs = highestMs.find((ms) => ms > reachMs) ?? reachMs;
  for (const candidateMs of highestMs) {
    if (candidateMs > reachMs) break;
    timeMs = Math.max(timeMs, candidateMs);
    reachMs = Math.max(reachMs, candidateMs + stepMs);
  }
  const lastMs = filled.at(-1)?.lastMs ?? DAWN_MS;
  const strayRows = timeMs > before.timeMs ? 0 : (before.strayRows ?? 0) + highestMs.filter((ms) => ms > timeMs).length;
  const cappedMs = Math.max(before.timeMs, Math.min(timeMs, ceilingMs));
  return { timeMs: cappedMs, leapMs: lastMs > timeMs ? lastMs : undefined, strayRows };
}
