// Which AbortSignal, if any, governs the code that is running now.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setMaxListeners } from 'node:events';

export class Cancellation {
  private readonly signals: AsyncLocalStorage<AbortSignal> = new AsyncLocalStorage();
  /** For each wait on shared work, the reasons for which jobs have been cancelled since it began. */
  private readonly waits: Set<Set<unknown>> = new Set();

  /** Inside another call, either signal cancels. */
  async within<T>(signal: AbortSignal, action: () => T | Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const outer = this.signals.getStore();
    return this.signals.run(outer === undefined ? signal : AbortSignal.any([outer, signal]), action);
  }

  /** Settles as `work` does, unless the signal fires first. Then it calls `cancel`, and rejects with the signal's reason. */
  guard<T>(work: () => Promise<T>, cancel: () => void = () => {}): Promise<T> {
    const signal = this.signals.getStore();
    if (signal === undefined) return work();
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const onAbort = (): void => {
        for (const reasons of this.waits) reasons.add(signal.reason);
        reject(signal.reason);
        cancel();
      };
      setMaxListeners(0, signal);
      signal.addEventListener('abort', onAbort, { once: true });
      work()
        .then(resolve, reject)
        .finally(() => signal.removeEventListener('abort', onAbort));
    });
  }

  /** Shared work runs under the signal of whoever asked first. If that one fires, the others start it again. */
  async awaitShared<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      const reasons: Set<unknown> = new Set();
      this.waits.add(reasons);
      try {
        return await this.guard(work);
      } catch (error) {
        if (this.signals.getStore()?.aborted || !reasons.has(error)) throw error;
      } finally {
        this.waits.delete(reasons);
      }
    }
  }
}
