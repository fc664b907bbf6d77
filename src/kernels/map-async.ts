// Calls an asynchronous function for many rows at once, and gives the results in order.
import { setTimeout as sleep } from 'node:timers/promises';
import type { AsyncOptions } from '../api/rows.js';
import { ArraySource, type Source } from './sources.js';
import type { Input, TaskEnv } from './task-env.js';

/** While the oldest call is slow, this many times `concurrency` may finish behind it and wait. */
const WINDOW = 4;
const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 10_000;
/** A timer cannot tell apart calls that are closer than this, so at high rates one permit is for several. */
const MIN_PERMIT_MS = 4;

interface Call {
  outcome?: { value: unknown } | { error: unknown };
}

/** Waits for the turn of the next call. Turns are asked for one at a time, so a busy thread cannot save up a burst. */
function pacer(task: TaskEnv, ratePerSecond: number): () => Promise<void> {
  const callMs = 1000 / ratePerSecond;
  const callsPerPermit = Math.ceil(MIN_PERMIT_MS / callMs);
  let callsLeft = 0;
  let latest: Promise<void> = Promise.resolve();
  return () => {
    latest = latest.then(async () => {
      if (callsLeft-- > 0 || task.signal().aborted) return;
      await task.awaitPermit(callsPerPermit * callMs);
      callsLeft = callsPerPermit - 1;
    });
    return latest;
  };
}

export function mappedAsync(
  task: TaskEnv,
  [input]: Input[],
  f: (row: unknown) => unknown,
  { concurrency, ratePerSecond, retries }: Required<AsyncOptions>,
  keepsResults: boolean,
): Source {
  const source = input.source();
  const { copier } = task;
  const signal = task.signal();
  const awaitTurn = ratePerSecond === Infinity ? undefined : pacer(task, ratePerSecond);
  const calls: Call[] = [];
  let running = 0;
  let hasFailed = false;
  let wake = (): void => {};
  task.onEnd(() => running > 0 && task.abort());

  async function attempt(row: unknown): Promise<unknown> {
    for (let failures = 0; ; failures++) {
      if (awaitTurn !== undefined) await awaitTurn();
      signal.throwIfAborted();
      try {
        const result = await f(failures < retries ? copier.copyIfPossible(row) : row);
        return keepsResults ? copier.copyIfPossible(result) : null;
      } catch (error) {
        if (failures === retries) throw error;
      }
      await sleep(Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures), undefined, { signal });
    }
  }

  function start(row: unknown): void {
    const call: Call = {};
    const settle = (outcome: NonNullable<Call['outcome']>): void => {
      call.outcome = outcome;
      hasFailed ||= 'error' in outcome;
      running--;
      wake();
    };
    calls.push(call);
    running++;
    attempt(row).then(
      (value) => settle({ value }),
      (error) => settle({ error }),
    );
  }

  /** A failure is thrown in its row's turn, so that what `take` gets does not depend on timing. */
  async function* results(): AsyncGenerator<unknown[]> {
    for (let isDrained = false; !isDrained || calls.length > 0; ) {
      signal.throwIfAborted();
      const outcome = calls[0]?.outcome;
      if (outcome !== undefined) {
        if ('error' in outcome) throw outcome.error;
        calls.shift();
        yield [outcome.value];
      } else if (isDrained || hasFailed || running >= concurrency || calls.length >= WINDOW * concurrency) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      } else if (source.next()) {
        // The step before may reuse its row while this call is still under way.
        start(copier.copyIfPossible(source.row()));
      } else isDrained = !(await source.refill?.());
    }
  }
  return new ArraySource(results());
}
