// Shuffles, caches and broadcasts are freed when the objects that stand for them are collected. Those objects are
// tiny, so V8 sees no reason to look for them, however much they hold on the executors. This gives it one.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { KB, MB } from '../common/text.js';

/** Less than this is not worth a pause. */
const WORTHWHILE_BYTES = MB;
/** What one more shuffle, cache or handle counts for, however small. */
const ITEM_BYTES = 16 * KB;
const MIN_DELAY_MS = 200;
const MAX_DELAY_MS = 10 * 60_000;
/** Collecting takes at most one part in this many of the driver's time. */
const TIME_SHARE = 30;

let gc: (() => void) | undefined;

function collect(): void {
  if (gc === undefined) {
    const wasExposed = typeof globalThis.gc === 'function';
    setFlagsFromString('--expose-gc');
    gc = runInNewContext('gc') as () => void;
    if (!wasExposed) setFlagsFromString('--no-expose-gc');
  }
  gc();
}

export class Collector {
  private addedBytes = 0;
  private delayMs: number = MIN_DELAY_MS;
  private pauseMs = 0;
  private timer: NodeJS.Timeout | undefined;

  /** `heldBytes` says how much the executors hold now. */
  constructor(private readonly heldBytes: () => number) {}

  /** Something more is being held. */
  note(bytes: number): void {
    this.addedBytes += ITEM_BYTES + bytes;
    const soon = Math.max(MIN_DELAY_MS, TIME_SHARE * this.pauseMs);
    if (this.addedBytes >= WORTHWHILE_BYTES && (this.timer === undefined || this.delayMs > soon)) this.schedule(soon);
  }

  private schedule(delayMs: number): void {
    clearTimeout(this.timer);
    this.delayMs = delayMs;
    this.timer = setTimeout(() => this.run(), delayMs).unref();
  }

  /** What is still in use may be let go at any time, so it looks again, less and less often. */
  private run(): void {
    const wasIdle = this.addedBytes === 0;
    this.timer = undefined;
    if (wasIdle && this.heldBytes() < WORTHWHILE_BYTES) return;
    this.addedBytes = 0;
    const began = performance.now();
    collect();
    this.pauseMs = performance.now() - began;
    this.schedule(Math.max(TIME_SHARE * this.pauseMs, Math.min(MAX_DELAY_MS, 2 * this.delayMs)));
  }

  stop(): void {
    clearTimeout(this.timer);
  }
}
