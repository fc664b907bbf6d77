// What becomes of a spout's tuples that have failed: each waits and is due again, or in the end is given up.
import { isDeepStrictEqual } from 'node:util';
import type { FailureReport } from '../../api/events.js';
import type { Spout } from '../../api/topology.js';
import { show } from '../../common/text.js';
import type { FromThread } from '../protocol.js';
import type { Hosted, Surroundings } from './runner.js';

export type SpoutHooks = Spout<unknown, Record<string, unknown>, unknown, unknown, unknown> & {
  /** Hears that a tuple has been dealt with, whether it was acked or `onGiveUp` took it. */
  settled?(id: unknown): void;
};

export interface Pending {
  hosted: Hosted<SpoutHooks>;
  stream: string;
  tuple: unknown;
  id: unknown;
  direct: number | undefined;
  attempts: number;
  /** How many of those ended with the death of a thread. */
  deaths: number;
  sentMs: number;
  /** About what the tuple takes of the heap. */
  bytes: number;
}

const [FIRST_RETRY_MS, MAX_RETRY_MS] = [100, 10_000];
const SUSPECT_DEATHS = 3;

export class Retries {
  /** By id, those whose time has yet to come. */
  private readonly delayed: Map<unknown, Map<Pending, NodeJS.Timeout>> = new Map();
  private mostMs = MAX_RETRY_MS;
  size = 0;

  /** `waitFor` counts a promise as work on a tuple that is under way. */
  constructor(
    private readonly around: Surroundings,
    private readonly onDue: (entry: Pending, isGivenUp: boolean) => void,
    private readonly waitFor: (result: unknown, entry: Pending) => void,
  ) {}

  /**
   * A tuple that may be killing threads is sent alone, to take no other along. Where bolts hold tuples that would be
   * very slow, so it is only for the last attempt, and until then their random delays keep them apart.
   */
  isSuspect({ deaths, attempts }: Pending): boolean {
    const { hasHolder, maxAttempts } = this.around.plan;
    return deaths > 0 && (attempts + 1 === maxAttempts || (deaths >= SUSPECT_DEATHS && !hasHolder));
  }

  /** A spout may emit a failed tuple again by itself, as Storm's do. It is not sent twice for that. */
  has({ hosted, id, stream, tuple }: Pending): boolean {
    const others = this.size === 0 ? [] : [...(this.delayed.get(id)?.keys() ?? [])];
    return others.some(
      (other) => other.hosted === hosted && other.stream === stream && isDeepStrictEqual(other.tuple, tuple),
    );
  }

  private delay(entry: Pending): void {
    const { id, attempts, deaths } = entry;
    const timers = this.delayed.get(id) ?? new Map<Pending, NodeJS.Timeout>();
    // One that is given up stays just long enough for `has`.
    const isLast = attempts >= this.around.plan.maxAttempts;
    const delayMs =
      Math.min(this.mostMs, FIRST_RETRY_MS * 2 ** (isLast ? 0 : attempts - 1)) * (deaths > 1 ? Math.random() : 1);
    const release = (): void => {
      if (timers.delete(entry) && timers.size === 0) this.delayed.delete(id);
      this.size--;
      this.onDue(entry, isLast);
    };
    clearTimeout(timers.get(entry));
    this.delayed.set(id, timers.set(entry, setTimeout(release, delayMs)));
  }

  /** In a drain, all the attempts have to fit in its time. */
  setHurry(isHurried: boolean): void {
    const { timeoutMs, maxAttempts } = this.around.plan;
    this.mostMs = Math.min(MAX_RETRY_MS, isHurried ? timeoutMs / 3 / Math.min(maxAttempts, 100) : Infinity);
    for (const timers of isHurried ? this.delayed.values() : []) for (const entry of timers.keys()) this.delay(entry);
  }

  add(entry: Pending, failure: FailureReport): void {
    const { hosted, id, attempts, tuple } = entry;
    const [{ hooks, task }, about] = [hosted, { id, reason: failure.message, attempts }];
    const isLast = attempts >= this.around.plan.maxAttempts;
    this.size++;
    this.delay(entry);
    this.waitFor(hooks.fail?.(id, about, task), entry);
    if (!isLast) return;
    const giveUp = async (): Promise<void> => {
      await hooks.onGiveUp?.(tuple, about, task);
      hooks.settled?.(id);
    };
    if (hooks.onGiveUp === undefined)
      this.failTopology(entry, failure, 'Give the spout an onGiveUp function, to go on without such tuples.');
    else
      this.waitFor(
        giveUp().catch((error) => this.failTopology(entry, failure, `Then onGiveUp threw ${show(error)}.`)),
        entry,
      );
  }

  private failTopology({ tuple, attempts }: Pending, { message, stack }: FailureReport, more: string): void {
    const { host, component } = this.around;
    const text = `The tuple ${show(tuple)} of ${component.name} has failed ${attempts} times (${message}). ${more}`;
    host.tell({ type: 'fatal', failure: { message: text, stack } } satisfies FromThread);
  }
}
