// The executors that there are, what they are running, and which of them are set aside for failing too often.
import type { Report } from './events.js';
import type { TaskQueue } from './task-queue.js';

export interface Attempt {
  taskId: number;
  partition: number;
  attempt: number;
}

/** Tasks that run one after another on one thread. */
export interface Batch {
  id: number;
  queue: TaskQueue;
  tasks: Attempt[];
  startedAtMs: number;
  /** Nothing else may run on the executor. */
  isAlone: boolean;
  /** It has been copied as a straggler, or is such a copy. */
  isSpeculated: boolean;
}

export interface ExecutorState {
  id: number;
  threads: number;
  /** The names by which a store may know its host. */
  hosts: string[];
  batches: Map<number, Batch>;
  /** How many tasks have failed on it and succeeded elsewhere, since one last succeeded on it. */
  strikes: number;
  asideUntilMs: number;
  /** How long it is set aside for the next time. */
  asideMs: number;
}

const MAX_STRIKES = 3;
const FIRST_ASIDE_MS = 60_000;
const MAX_ASIDE_MS = 60 * 60_000;

function shortNameOf(host: string): string {
  return /^[\d.]+$/.test(host) ? host : host.toLowerCase().split('.')[0];
}

export class ExecutorTable extends Map<number, ExecutorState> {
  add(id: number, threads: number, hosts: string[]): void {
    this.set(id, {
      id,
      threads,
      hosts: hosts.map(shortNameOf),
      batches: new Map(),
      strikes: 0,
      asideUntilMs: -Infinity,
      asideMs: FIRST_ASIDE_MS,
    });
  }

  on(hosts: string[], turn: number): number | undefined {
    const names = hosts.map(shortNameOf);
    const near = [...this.values()].filter((executor) => executor.hosts.some((host) => names.includes(host)));
    return near[turn % near.length]?.id;
  }

  /** Those that take tasks. When all that are left have been set aside, they are better than none. */
  usable(nowMs: number): ExecutorState[] {
    const all = [...this.values()];
    const trusted = all.filter(({ asideUntilMs }) => asideUntilMs <= nowMs);
    return trusted.length > 0 ? trusted : all;
  }

  /** A task that failed on the executor has succeeded on another. */
  strike(executorId: number, nowMs: number): Report[] {
    const executor = this.get(executorId);
    if (executor === undefined || ++executor.strikes < MAX_STRIKES) return [];
    return this.setAside(executorId, 'keeps failing tasks that succeed on other executors', nowMs);
  }

  setAside(executorId: number, reason: string, nowMs: number): Report[] {
    const executor = this.get(executorId);
    if (executor === undefined || executor.asideUntilMs > nowMs || this.usable(nowMs).length < 2) return [];
    const durationMs = executor.asideMs;
    executor.asideUntilMs = nowMs + durationMs;
    executor.asideMs = Math.min(MAX_ASIDE_MS, 2 * durationMs);
    return [{ type: 'report', name: 'executorSetAside', event: { executorId, reason, durationMs } }];
  }
}
