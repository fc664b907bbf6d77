// Tells the times that can only be mistakes, such as microseconds or seconds in place of milliseconds.

const DAY_MS = 86_400_000;
const YEAR_MS = 365.25 * DAY_MS;
/** Several languages write a date that was never set as the first day of the year 1. */
const YEAR_2_MS = -1968 * YEAR_MS;
/** Any date of this century, if it is counted in seconds, falls in these weeks of 1970. So do 0 and -1. */
const NEAR_EPOCH_MS = [-DAY_MS, 48 * DAY_MS] as const;

/** A time is absurd if it is above `ceilingMs`, or from `holeMs[0]` to `holeMs[1]`. */
export interface TimeLimits {
  ceilingMs: number;
  holeMs: readonly [number, number];
}

export function isAbsurd(timeMs: number, { ceilingMs, holeMs }: TimeLimits): boolean {
  return timeMs > ceilingMs || timeMs < YEAR_2_MS || (timeMs >= holeMs[0] && timeMs <= holeMs[1]);
}

/** Whether a time shows that the stream really has rows from the years around 1970. */
export function isAround1970(timeMs: number): boolean {
  return Math.abs(timeMs) < 10 * YEAR_MS && (timeMs < NEAR_EPOCH_MS[0] || timeMs > NEAR_EPOCH_MS[1]);
}

/** `usualMs` is about where the stream's times are, if it has had any. */
export function limitsOf(clockMs: number, usualMs: number | undefined, covers1970: boolean): TimeLimits {
  const ceilingMs = clockMs + 50 * YEAR_MS;
  // With nothing to compare it with, a small time may count from the start of a test. Only recent dates in seconds are refused.
  if (usualMs === undefined)
    return { ceilingMs, holeMs: [(clockMs - 10 * YEAR_MS) / 1000, (clockMs + YEAR_MS) / 1000] };
  return {
    ceilingMs: Math.min(ceilingMs, Math.max(clockMs, usualMs) + YEAR_MS),
    holeMs: usualMs > 10 * YEAR_MS && !covers1970 ? NEAR_EPOCH_MS : [1, 0],
  };
}
