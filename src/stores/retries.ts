// Tries a remote store again when what failed may pass.
import { setTimeout as sleep } from 'node:timers/promises';
import { FiresteelError, messageOf } from '../common/errors.js';
import { StoreError } from './errors.js';

/** Before the attempts that any passing failure gets. */
const PAUSES_MS = [100, 400, 1600];
/** How long an outage is waited out. A NameNode's failover, or S3 adding capacity, can take a minute. */
const OUTAGE_MS = 120_000;
const LONGEST_PAUSE_MS = 4000;

let isEnding = false;

/** For a process that is only clearing up, and must not linger. */
export function stopWaitingForStores(): void {
  isEnding = true;
}

/** The retries of the requests to one bucket or cluster. */
export class Retries {
  private hasAnswered = false;
  private gaveUpAtMs = -Infinity;

  constructor(private readonly outageMs: number = OUTAGE_MS) {}

  /** An address that has never answered is more likely wrong than down. One long outage is waited for only once. */
  private isWorthWaitingFor({ outage }: StoreError): boolean {
    const isOutage = outage === 'busy' || (outage === 'unreachable' && this.hasAnswered);
    return isOutage && !isEnding && performance.now() - this.gaveUpAtMs > this.outageMs;
  }

  async run<T>(action: () => Promise<T>): Promise<T> {
    const beganMs = performance.now();
    for (let failures = 0; ; failures++) {
      try {
        const result = await action();
        this.hasAnswered = true;
        return result;
      } catch (error) {
        const isPassing = error instanceof StoreError && error.isPassing;
        this.hasAnswered ||= !isPassing;
        if (!isPassing) throw error;
        if (performance.now() - beganMs > this.outageMs) this.gaveUpAtMs = performance.now();
        if (failures >= PAUSES_MS.length && !this.isWorthWaitingFor(error)) throw error;
      }
      // Requests that failed together come back at different times.
      await sleep((PAUSES_MS[failures] ?? LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2));
    }
  }
}

/** The bytes from `start` up to `end`. When a response breaks off, the next one takes up where it stopped. */
export async function* resuming(
  path: string,
  start: number,
  end: number,
  open: (from: number) => Promise<AsyncIterable<Uint8Array>>,
): AsyncGenerator<Uint8Array> {
  for (let at = start, failures = 0; at < end; ) {
    const body = await open(at);
    let problem = 'it was cut short';
    try {
      for await (const chunk of body) {
        at += chunk.length;
        failures = 0;
        if (at > end)
          throw new StoreError(`The store sent more of ${path} than was asked for. It must support ranges.`, false);
        yield chunk;
      }
    } catch (error) {
      if (error instanceof FiresteelError) throw error;
      problem = messageOf(error);
    }
    if (at === end) return;
    if (failures === PAUSES_MS.length)
      throw new StoreError(`Reading ${path} keeps failing (${problem}). Check the network.`, true);
    await sleep(PAUSES_MS[failures++]);
  }
}
