// The watermark of one `eventTimeWindows`, which follows the slowest input. It depends only on its state and on what
// the checkpoint records of a batch, so a replay moves it in the same way.
import { notify } from '../../common/text.js';
import type { Memory, RunningBatch } from '../graph.js';
import { DAWN_MS } from '../state/keyed-state.js';
import { isAbsurd, limitsOf } from './absurd-times.js';
import { type Admission, firstEndOf, highestOf, QUORUM_ROWS, type Survey, type Windows } from './kernels.js';
import type { Origins, TracedInput } from './origins.js';
import { type Bounds, type Progress, progressAfter } from './progress.js';

/** A step forward in time of more than this, and more than a window and its delay, may be a stray row's. */
const MIN_STEP_MS = 15 * 60_000;

interface InputState extends Progress {
  name: string;
  /** How many batches ago its time last moved on. */
  quietBatches: number;
  hasBacklog?: boolean;
  isBounded?: boolean;
}

interface SourceState {
  inputs: InputState[];
  hasUnchecked?: boolean;
  /**
   * Keeps windows closing when a source always has a backlog, as unread files would otherwise hold the watermark for ever.
   * A barrier marks the end of the backlog as it was `ageBatches` ago, when the stream's latest time was `timeMs`. `lag`
   * is how much is still to be read before that mark. Whatever lies behind the mark arrived later, so once `lag` is used
   * up, the waiting inputs whose time has not moved are advanced to `timeMs`, and a new barrier is set.
   */
  barrier?: { lag: number; ageBatches: number; timeMs: number };
}

/** Version 1 of the checkpoint has only the first two. */
interface State {
  watermarkMs: number;
  lateRows: number;
  /** Of all the rows together. */
  overall?: Progress;
  sources?: Record<string, SourceState>;
  /** How many batches ago the watermark last moved. */
  stalledBatches?: number;
  /** The rows ahead of the clock, in the latest batches in which such rows were the majority. */
  aheadRows?: number;
  covers1970?: boolean;
  awaitsFullCheck?: boolean;
  /** The time of the only row so far, if that is ahead of the clock. */
  loneMs?: number;
}

type Surveyor = (admission: Admission, horizonMs: number) => Promise<Survey[]>;

export function totalOf(
  surveys: Survey[],
  count: 'rows' | 'futureRows' | 'aheadRows' | 'lateRows' | 'absurdRows',
): number {
  return surveys.reduce((sum, survey) => sum + survey[count], 0);
}

/** Of two middle times it takes the earlier, unless that is absurd beside the other. */
function medianOf(timesMs: number[], clockMs: number): number {
  const sorted = [...timesMs].sort((a, b) => a - b);
  const [low, high] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return isAbsurd(low, limitsOf(clockMs, high, false)) ? high : low;
}

/**
 * The latest time that a batch may move the stream to. That is the clock, so that a row from a fast clock makes no
 * punctual row late. If most rows are ahead of the clock, it is the time that a quorum of them has reached.
 */
function ceilingOf(surveys: Survey[], clockMs: number): number {
  const highestMs = highestOf(surveys.flatMap((survey) => survey.highestMs));
  const isAhead = highestMs.length === QUORUM_ROWS && 2 * totalOf(surveys, 'futureRows') > totalOf(surveys, 'rows');
  return isAhead ? Math.max(clockMs, highestMs[0]) : clockMs;
}

export class Watermark implements Memory<State> {
  state: State = { watermarkMs: DAWN_MS, lateRows: 0 };
  private readonly stepMs: number;

  constructor(
    readonly name: string | undefined,
    readonly fit: Windows,
    private readonly delayMs: number,
    private readonly idleBatches: number,
  ) {
    this.stepMs = Math.max(MIN_STEP_MS, fit.windowMs + delayMs);
  }

  files(): string[] {
    return [];
  }

  holdsRows(): boolean {
    const { watermarkMs, overall, loneMs } = this.state;
    return watermarkMs !== DAWN_MS || overall !== undefined || loneMs !== undefined;
  }

  awaitsFullCheck(): boolean {
    return this.state.awaitsFullCheck === true;
  }

  private admissionOf(clockMs: number, usualMs: number | undefined): Admission {
    const { watermarkMs, covers1970 = false } = this.state;
    return { ...this.fit, watermarkMs, limits: limitsOf(clockMs, usualMs, covers1970) };
  }

  /** Where the times of a stream are, from its first rows. It is undefined while those do not tell. */
  private firstUsualMs(surveys: Survey[], clockMs: number): number | undefined {
    const { state, stepMs } = this;
    const sampleMs = surveys.flatMap((survey) => survey.sampleMs);
    if (sampleMs.length === 0) return undefined;
    if (state.loneMs !== undefined) sampleMs.push(state.loneMs);
    const medianMs = medianOf(sampleMs, clockMs);
    state.loneMs = sampleMs.length === 1 && medianMs > clockMs + stepMs ? medianMs : undefined;
    if (state.loneMs !== undefined) return undefined;
    // Version 1 let any row move the watermark. One that is ahead of the clock, while the rows are not, was a mistake.
    const isAhead = state.watermarkMs > clockMs + stepMs && medianMs <= clockMs + stepMs;
    if (isAhead || state.watermarkMs > limitsOf(clockMs, medianMs, true).ceilingMs) {
      notify(`a row with a wrong time had moved the watermark to ${state.watermarkMs}. It follows the rows again.`);
      state.watermarkMs = DAWN_MS;
    }
    const timeMs = state.watermarkMs === DAWN_MS ? DAWN_MS : state.watermarkMs + this.delayMs;
    state.overall = { timeMs };
    return timeMs === DAWN_MS ? medianMs : timeMs;
  }

  /** Surveys a batch's rows, and moves the watermark. The rows are surveyed again if they change what counts as usual. */
  async advance(
    { clockMs, isManual }: RunningBatch,
    origins: Origins,
    surveyor: Surveyor,
  ): Promise<{ admission: Admission; surveys: Survey[] }> {
    const { state, stepMs } = this;
    // A watermark of version 1 is taken at its word unless it is ahead of the clock.
    if (state.watermarkMs !== DAWN_MS && state.watermarkMs <= clockMs)
      state.overall ??= { timeMs: state.watermarkMs + this.delayMs };
    const { timeMs: knownMs = DAWN_MS, leapMs } = state.overall ?? {};
    let usualMs = knownMs === DAWN_MS ? leapMs : knownMs;
    // While the stream's times are not ahead of the clock, rows that are count in their windows and move nothing.
    const horizonOf = (): number =>
      usualMs !== undefined && usualMs <= clockMs + stepMs && (state.aheadRows ?? 0) < QUORUM_ROWS
        ? Math.max(clockMs, usualMs) + stepMs
        : Infinity;
    let [admission, horizonMs] = [this.admissionOf(clockMs, usualMs), horizonOf()];
    let surveys = await surveyor(admission, horizonMs);
    const resurvey = async (): Promise<void> => {
      const wanted = [this.admissionOf(clockMs, usualMs), horizonOf()] as const;
      if (JSON.stringify(wanted) === JSON.stringify([admission, horizonMs])) return;
      [admission, horizonMs] = wanted;
      surveys = await surveyor(admission, horizonMs);
    };
    state.covers1970 ||= surveys.some(({ covers1970 }) => covers1970);
    usualMs ??= this.firstUsualMs(surveys, clockMs);
    await resurvey();
    const [rows, aheadRows] = [totalOf(surveys, 'rows'), totalOf(surveys, 'aheadRows')];
    if (rows > 0) state.aheadRows = 2 * aheadRows > rows ? (state.aheadRows ?? 0) + aheadRows : 0;
    if (aheadRows > 0) await resurvey();
    // The rows of a test on a ManualClock, and those of a stream that is far ahead, do not follow the machine's clock.
    const ceilingMs = isManual || horizonMs === Infinity ? Infinity : ceilingOf(surveys, clockMs);
    this.move(origins, usualMs === undefined ? [] : surveys, { usualMs: usualMs ?? DAWN_MS, stepMs, ceilingMs });
    return { admission, surveys };
  }

  private move(origins: Origins, surveys: Survey[], bounds: Bounds): void {
    const { state } = this;
    const overall = progressAfter(state.overall ?? { timeMs: DAWN_MS }, surveys, bounds);
    const sources = { ...state.sources };
    for (const [key, { inputs, hasUnchecked }] of origins)
      sources[key] = {
        ...sources[key],
        hasUnchecked,
        inputs: this.inputsAfter(sources[key]?.inputs ?? [], inputs, surveys, bounds, overall.timeMs),
      };
    const all = Object.values(sources).flatMap(({ inputs }) => inputs);
    overall.timeMs = all.reduce((latestMs, { timeMs }) => Math.max(latestMs, timeMs), overall.timeMs);
    if ((overall.leapMs ?? Infinity) <= overall.timeMs) overall.leapMs = undefined;
    for (const [key, { taken, lag }] of origins) passBarrier(sources[key], taken, lag, overall.timeMs);
    const slowestMs = all
      .filter(({ hasBacklog, quietBatches }) => hasBacklog || quietBatches < this.idleBatches)
      .reduce((earliestMs, { timeMs }) => Math.min(earliestMs, timeMs), overall.timeMs);
    const reachedMs = Math.max(state.watermarkMs, slowestMs - this.delayMs);
    // A file that was not looked at may have rows of a window that is due to close. The next batch looks at them all.
    const isWindowDue = reachedMs > state.watermarkMs && reachedMs >= firstEndOf(state.watermarkMs, this.fit);
    state.awaitsFullCheck = isWindowDue && Object.values(sources).some(({ hasUnchecked }) => hasUnchecked);
    const watermarkMs = state.awaitsFullCheck ? state.watermarkMs : reachedMs;
    const stalledBatches = watermarkMs > state.watermarkMs ? 0 : (state.stalledBatches ?? 0) + 1;
    Object.assign(state, { watermarkMs, stalledBatches, sources, overall: state.overall && overall });
  }

  /** The inputs of one source after a batch. Those that it does not list are kept until they are idle. */
  private inputsAfter(
    known: InputState[],
    listed: TracedInput[],
    surveys: Survey[],
    bounds: Bounds,
    latestMs: number,
  ): InputState[] {
    const { watermarkMs, stalledBatches = 0 } = this.state;
    const before = new Map(known.map((input) => [input.name, input]));
    const names = new Set(listed.map(({ name }) => name));
    const unlisted = known
      .filter(({ name, quietBatches, isBounded }) => !names.has(name) && !isBounded && quietBatches < this.idleBatches)
      .map(({ name }): TracedInput => ({ name, hasBacklog: false, own: [], shared: [] }));
    const surveysOf = (partitions: number[]): Survey[] => partitions.flatMap((partition) => surveys[partition] ?? []);
    return [...listed, ...unlisted].flatMap(({ name, hasBacklog, isBounded, own, shared }) => {
      const old = before.get(name);
      const progress = progressAfter(old ?? { timeMs: DAWN_MS }, surveysOf(own), bounds);
      // Among the rows of several inputs, the earliest speaks for all. That is not sure enough for an input with a
      // backlog, since a filter may have left it no row there.
      const earliestMs = Math.min(...surveysOf(hasBacklog ? [] : shared).map((survey) => survey.earliestMs));
      if (earliestMs < Infinity) progress.timeMs = Math.max(progress.timeMs, Math.min(earliestMs, latestMs));
      const hasMoved = progress.timeMs > (old?.timeMs ?? DAWN_MS);
      if (isBounded && !hasBacklog && !hasMoved) return [];
      let quietBatches = hasMoved || old === undefined ? 0 : old.quietBatches + 1;
      // New files that each have a row from a clock that is stuck would otherwise hold the watermark for ever.
      if (old === undefined && hasMoved && progress.timeMs <= watermarkMs + this.delayMs) quietBatches = stalledBatches;
      return { name, ...progress, quietBatches, hasBacklog, isBounded };
    });
  }
}

/** Counts a batch against the source's barrier. `taken` and `lag` have to be in one unit, such as bytes on the disk. */
function passBarrier(source: SourceState, taken: number, lag: number, latestMs: number): void {
  const { barrier, inputs } = source;
  if (barrier !== undefined && lag > 0) {
    barrier.lag -= taken;
    barrier.ageBatches++;
    if (barrier.lag > 0) return;
    for (const input of inputs)
      if (input.hasBacklog && input.quietBatches >= barrier.ageBatches)
        input.timeMs = Math.max(input.timeMs, barrier.timeMs);
  }
  source.barrier = lag > 0 ? { lag, ageBatches: 0, timeMs: latestMs } : undefined;
}
