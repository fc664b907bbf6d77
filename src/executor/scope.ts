// Says which partition of which RDD an accumulator update belongs to, so that the driver can count it exactly once.
// Only a stage that uses an accumulator has scopes.
import { AsyncLocalStorage } from 'node:async_hooks';
import { isObject } from '../codec/objects.js';
import type { PartialTotals } from '../kernels/partial-totals.js';

const current: AsyncLocalStorage<Scope> = new AsyncLocalStorage();

/** One evaluation of one partition of one node or target. */
export class Scope {
  /** The merged updates so far, by accumulator. */
  readonly amounts: Map<number, PartialTotals> = new Map();
  /** Goes up with every call into the user's code, and is `Infinity` once the partition has been read to its end. */
  progress = 0;
  /** Its task has ended. Sockets and timers that the task made still run their callbacks in it. */
  isClosed = false;

  constructor(
    readonly ownerId: number,
    readonly part: string,
  ) {}

  static current(): Scope | undefined {
    const scope = current.getStore();
    return scope?.isClosed ? undefined : scope;
  }

  /** Whatever `action` goes on to do asynchronously is in the scope too. */
  run<T>(action: () => T): T {
    this.progress++;
    return current.run(this, action);
  }

  bind(fn: (...args: unknown[]) => unknown): (...args: unknown[]) => unknown {
    return (...args) => this.run(() => fn(...args));
  }

  /** The body of a generator runs when it is asked for a row, long after the call that made it. */
  bindRows(rows: unknown): unknown {
    if (!isObject(rows) || Array.isArray(rows)) return rows;
    const kind = Symbol.asyncIterator in rows ? Symbol.asyncIterator : Symbol.iterator;
    if (!(kind in rows)) return rows;
    const iterator = this.run(() => (rows[kind] as () => Iterator<unknown>)());
    const bound = {
      next: () => this.run(() => iterator.next()),
      return: () => current.run(this, () => iterator.return?.() ?? { done: true }),
    };
    return { [kind]: () => bound };
  }
}
