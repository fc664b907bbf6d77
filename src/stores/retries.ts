// Tries a remote store again when what failed may pass.
import { setTimeout as sleep } from 'node:timers/promises';
import { FiresteelError, messageOf } from '../common/errors.js';
import { StoreError } from './errors.js';

const PAUSES_MS = [100, 400, 1600];

export async function withRetries<T>(action: () => Promise<T>): Promise<T> {
  for (const pauseMs of PAUSES_MS) {
    try {
      return await action();
    } catch (error) {
      if (!(error instanceof StoreError && error.isPassing)) throw error;
      await sleep(pauseMs);
    }
  }
  return action();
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
