// Sizes batches so that each takes a little less than the interval. Every source's limit is its own unit times one scale.
import type { SourceProgress } from '../api/events.js';

/** What the first batch may take. */
const UNITS = { rows: 10_000, bytes: 2 ** 20 };
const [MIN_SCALE, MAX_SCALE] = [0.001, 4096];
const MAX_GROWTH = 4;
const BUSY_SHARE = 0.9;
/** Where a batch is slow whatever its size, smaller ones would only fall further behind. It may then take this many times that. */
const OVERHEAD_FACTOR = 3;
/** Two batches show the overhead only if their sizes differ this much. */
const TELLING_RATIO = 1.5;

/** How much of its limit a source used. Opening a file counts for some bytes. */
export type Load = Pick<SourceProgress, 'unit' | 'taken'>;

export class BackPressure {
  private scale = 1;
  private overheadMs = 0;
  private earlier: { load: number; durationMs: number } | undefined;

  constructor(private readonly batchMs: number) {}

  limitFor(unit: SourceProgress['unit']): number {
    return Math.ceil(this.scale * UNITS[unit]);
  }

  note(sources: Load[], durationMs: number): void {
    const load = Math.max(...sources.map(({ unit, taken }) => taken / UNITS[unit]));
    const { earlier } = this;
    if (earlier === undefined || Math.max(load, earlier.load) > TELLING_RATIO * Math.min(load, earlier.load)) {
      const intercept = earlier && (earlier.durationMs * load - durationMs * earlier.load) / (load - earlier.load);
      this.overheadMs = Math.max(0, Math.min(intercept ?? 0, earlier?.durationMs ?? 0));
      this.earlier = { load, durationMs };
    }
    this.overheadMs = Math.min(this.overheadMs, durationMs);
    const targetMs = Math.max(BUSY_SHARE * this.batchMs, OVERHEAD_FACTOR * this.overheadMs);
    // A batch that was far below its limit says little of what the limit should be.
    if (load < this.scale / 2 && (load === 0 || durationMs <= targetMs)) return;
    const wanted =
      load * Math.min(MAX_GROWTH, (targetMs - this.overheadMs) / Math.max(1, durationMs - this.overheadMs));
    this.scale = Math.max(MIN_SCALE, Math.min(MAX_SCALE, Math.max(wanted, this.scale / MAX_GROWTH)));
  }
}
