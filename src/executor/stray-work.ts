// Waits for the work that a task's functions started and did not await, so that its accumulator updates count.
// Tracking is slow, so it is on only for a stage that has accumulators and whose source shows such work.
import { type AsyncHook, AsyncLocalStorage, createHook } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StatePolicy } from '../closure/parcel.js';
import { FiresteelError } from '../common/errors.js';

/** How long the work may go without any part of it ending. */
const PATIENCE_MS = 10_000;
const isUsersCode: AsyncLocalStorage<boolean> = new AsyncLocalStorage();

export class StrayWork {
  private readonly pending: Map<number, object> = new Map();
  private readonly hook: AsyncHook;
  private ended = 0;

  constructor({ leavesCallbacks }: Pick<StatePolicy, 'leavesCallbacks'>) {
    const tracked = leavesCallbacks ? /^(PROMISE|Timeout|Immediate|FSREQCALLBACK|TickObject|Microtask)$/ : /^PROMISE$/;
    const end = (id: number): void => {
      if (this.pending.delete(id)) this.ended++;
    };
    this.hook = createHook({
      init: (id, type, _, resource) => {
        // A promise is not held, so that one which can never settle is collected, and ends in that way.
        if (isUsersCode.getStore() && tracked.test(type)) this.pending.set(id, type === 'Timeout' ? resource : this);
      },
      promiseResolve: end,
      destroy: end,
    });
  }

  track(fn: (...args: unknown[]) => unknown): (...args: unknown[]) => unknown {
    return (...args) => isUsersCode.run(true, fn, ...args);
  }

  begin(): void {
    this.pending.clear();
    this.hook.enable();
  }

  /** `check` throws if the task has been cancelled. */
  async settle(label: string, check: () => void): Promise<void> {
    const isAlive = (resource: object): boolean => (resource as Partial<NodeJS.Timeout>).hasRef?.() !== false;
    for (
      let [seen, since] = [this.ended, performance.now()];
      [...this.pending.values()].some(isAlive);
      await sleep(2)
    ) {
      check();
      if (seen !== this.ended) [seen, since] = [this.ended, performance.now()];
      if (performance.now() - since < PATIENCE_MS) continue;
      const message = `A function of ${label} started work that it did not await, which has not ended and may still update an accumulator.`;
      throw new FiresteelError('BAD_ARGUMENT', `${message} Await that work, in foreach or mapAsync.`);
    }
  }

  end(): void {
    this.hook.disable();
  }
}
