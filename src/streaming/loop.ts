// Decides when batches run, and ends the stream.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { notify } from '../common/text.js';
import type { ManualClock } from './clock.js';
import type { Runner } from './runner.js';

/** Batches that are further behind the clock than this are catching up. */
const BEHIND_MS = 3000;

export class Loop {
  private readonly stopping: AbortController = new AbortController();
  /** Set for the code that a batch waits for. */
  private readonly inBatch: AsyncLocalStorage<{ isRunning: boolean }> = new AsyncLocalStorage();
  private canRunJobs = true;

  constructor(
    private readonly runner: Runner,
    private readonly batchMs: number,
    private readonly maxLagMs: number,
    private readonly clock: ManualClock | undefined,
  ) {}

  /** Whether the caller is a part of the running batch, and so cannot wait for it. */
  get isInBatch(): boolean {
    return this.inBatch.getStore()?.isRunning === true;
  }

  /** Without `canRunJobs`, the Context has ended, and open windows cannot be given. */
  stop(canRunJobs = true): void {
    this.canRunJobs &&= canRunJobs;
    this.stopping.abort();
  }

  private async batch(work: () => Promise<void>): Promise<void> {
    const marker = { isRunning: true };
    await this.inBatch.run(marker, work).finally(() => Object.assign(marker, { isRunning: false }));
  }

  private tickAt(timeMs: number): number {
    return this.batchMs * Math.floor(timeMs / this.batchMs);
  }

  /** Settles when the stream has ended. `onReady` is called once batches can run. */
  async run(onReady: () => void): Promise<void> {
    const { runner, clock } = this;
    try {
      await runner.open();
      if (clock === undefined) onReady();
      await this.batch(() => runner.replay());
      await (clock === undefined ? this.followTime() : this.followClock(clock, onReady));
      // What has been taken from a source that cannot give it again is not left behind.
      while (runner.pauseSources()) await this.batch(() => runner.run(this.nextTick(clock?.nowMs ?? Date.now()), true));
      if (this.canRunJobs) await runner.drain((timeMs, ending) => this.batch(() => runner.run(timeMs, false, ending)));
    } finally {
      await runner.close();
    }
  }

  private nextTick(nowMs: number): number {
    return this.tickAt(this.runner.lastMs ?? nowMs) + this.batchMs;
  }

  /** A late batch takes the place of the ticks that it has missed, apart from those at which a window is due. */
  private async followTime(): Promise<void> {
    const { runner, batchMs } = this;
    const { signal } = this.stopping;
    const startMs = Date.now();
    let hasTold = false;
    let isGaining = false;
    while (!signal.aborted) {
      const earliestMs = this.nextTick(startMs);
      // The wait has a limit, because the machine's clock can be put back.
      const waitMs = Math.min(batchMs, earliestMs - Date.now());
      await (waitMs > 0 ? sleep(waitMs, undefined, { signal }).catch(() => {}) : setImmediate());
      if (signal.aborted) return;
      // The windows that came due while no driver ran are all given, since their batches take no input.
      const dueMs = runner.dueMs(earliestMs > startMs ? Date.now() - this.maxLagMs : 0);
      const timeMs = Math.max(earliestMs, Math.min(this.tickAt(Date.now()), dueMs));
      const beganMs = Date.now();
      const isBehind = earliestMs > startMs && beganMs - timeMs > batchMs + BEHIND_MS;
      if (!hasTold && (timeMs > runner.dueMs() || (isBehind && !isGaining))) {
        const outcome = timeMs > runner.dueMs() ? 'some steps are left out' : 'its windows are behind the clock';
        notify(`batches take longer than a window's step, so ${outcome}. Give it a longer slideMs.`);
        hasTold = true;
      }
      // After a stall the missed steps are soon given. New rows wait for that, or they would be in windows before their time.
      const takesInput = timeMs >= this.tickAt(startMs) && !(isBehind && isGaining);
      await this.batch(() => runner.run(timeMs, takesInput));
      isGaining = 2 * (Date.now() - beganMs) < timeMs - earliestMs + batchMs;
    }
  }

  private followClock(clock: ManualClock, onReady: () => void): Promise<void> {
    const { signal } = this.stopping;
    const startMs = Math.max(clock.nowMs, this.runner.lastMs ?? 0);
    clock.nowMs = startMs;
    const catchUp = async (): Promise<void> => {
      // Sources get a turn to take in what the test has just given them.
      for (await setImmediate(); !signal.aborted; await setImmediate()) {
        const timeMs = Math.max(
          this.nextTick(startMs),
          Math.min(this.tickAt(startMs) + this.batchMs, this.runner.dueMs()),
        );
        if (timeMs > clock.nowMs) return;
        await this.batch(() => this.runner.run(timeMs, timeMs > startMs));
      }
    };
    let work = Promise.resolve();
    const ended: Promise<void> = new Promise((resolve, reject) => {
      const follow = (): Promise<void> => {
        work = work.then(catchUp);
        work.catch(reject);
        return work;
      };
      const end = (): void => {
        clock.followers.delete(follow);
        resolve(work);
      };
      clock.followers.add(follow);
      if (signal.aborted) end();
      signal.addEventListener('abort', end);
    });
    onReady();
    return ended.finally(() => this.stop());
  }
}
