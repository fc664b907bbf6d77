// Asks a spout's tasks for tuples while there is room, and keeps each until its tree is done or it has been given up.
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { FailureReport } from '../../api/events.js';
import type { SpoutOutput, StreamOutput } from '../../api/topology.js';
import { describeThrown } from '../../closure/thrown.js';
import { Copier } from '../../codec/copier.js';
import { codeOf } from '../../common/errors.js';
import { DEFAULT_STREAM, type FromThread, type Letter, ROOTS_PER_THREAD } from '../protocol.js';
import { PendingLimit } from './pending-limit.js';
import { type Pending, Retries, type SpoutHooks } from './retries.js';
import {
  type Hosted,
  isThenable,
  MAX_HELD_BYTES,
  type Runner,
  SLICE_MS,
  type Surroundings,
  type Unsent,
} from './runner.js';

const IDLE_MS = 1;
/** How long a drain waits for a call of `next`, which may be waiting for a source that has nothing. */
const LAST_CALL_MS = 500;

export class SpoutRunner implements Runner<SpoutHooks> {
  readonly tasks: Map<number, Hosted<SpoutHooks>> = new Map();
  /** By the low half of the root, which is a quicker key. Oldest first. */
  private readonly pending: Map<number, Pending> = new Map();
  /** Failed tuples that are due again, and those that came after the spout had been drained. */
  private readonly waiting: Pending[] = [];
  private readonly retries: Retries;
  /** The tasks that have ended, of which the driver has yet to hear. */
  private readonly ending: Set<number> = new Set();
  private readonly copier: Copier;
  private readonly sleepers: (() => void)[] = [];
  private phase: 'new' | 'running' | 'pausing' | 'drained' = 'new';
  /** The calls of `ack`, `fail` and `onGiveUp` that have yet to settle. */
  private elsewhere = 0;
  /** The calls of `next` that have yet to settle. */
  private asking = 0;
  /** The size of the tuples that are under way. */
  private heldBytes = 0;
  private pausedMs = 0;
  private emitted = 0;
  private roots = 0;
  private readonly limit: PendingLimit;
  private isAlone = false;

  constructor(private readonly around: Surroundings) {
    const { timeoutMs } = around.plan;
    this.copier = new Copier(around.host.classes);
    const onDue = (entry: Pending, isGivenUp: boolean): void => {
      if (isGivenUp) this.heldBytes -= entry.bytes;
      else this.waiting.push(entry);
      this.wake();
    };
    this.retries = new Retries(around, onDue, (result, entry) => this.waitFor(result, entry));
    this.limit = new PendingLimit(around.plan, this.tasks);
    setInterval(() => this.expire(), Math.min(1000, timeoutMs / 4));
  }

  private get underWay(): number {
    return this.pending.size + this.waiting.length + this.retries.size + this.elsewhere;
  }

  private hasRoom(): boolean {
    return (
      this.phase === 'running' &&
      !this.around.emitter.isFull &&
      this.waiting.length === 0 &&
      !this.isAlone &&
      this.underWay < this.limit.value &&
      this.heldBytes < MAX_HELD_BYTES
    );
  }

  unsentBy(index: number): Unsent[] {
    return this.waiting.flatMap(({ hosted, stream, tuple, id, direct }): Unsent[] =>
      hosted.task.index === index ? [[stream, tuple, id, direct]] : [],
    );
  }

  begin(hosted: Hosted<SpoutHooks>, hasEnded: boolean, unsent: Unsent[]): void {
    for (const [stream, tuple, id, direct] of unsent) {
      const bytes = this.copier.heapSizeOf(tuple);
      this.heldBytes += bytes;
      this.waiting.push({ hosted, stream, tuple, id, direct, attempts: 0, deaths: 0, sentMs: 0, bytes });
    }
    if (!hasEnded) void this.run(hosted);
  }

  /** If `next` throws, so does the thread, which is started again. */
  private async run(hosted: Hosted<SpoutHooks>): Promise<void> {
    const { hooks, task, closing } = hosted;
    const to = (stream: string): StreamOutput<unknown, unknown> => ({
      emit: (tuple, id) => this.emit(hosted, stream, tuple, id, undefined),
      emitDirect: (index, tuple, id) => this.emit(hosted, stream, tuple, id, index ?? NaN),
    });
    let hasEnded = false;
    const end = (): void => {
      hasEnded = true;
      if (!closing.signal.aborted) this.ending.add(task.index);
      queueMicrotask(() => this.wake());
    };
    const out: SpoutOutput<unknown, Record<string, unknown>> = { ...to(DEFAULT_STREAM), to, end };
    for (let sliceMs = performance.now(); !closing.signal.aborted && !hasEnded; ) {
      if (!this.hasRoom()) {
        await new Promise<void>((wake) => this.sleepers.push(wake));
        continue;
      }
      const before = this.emitted;
      const result = hooks.next(out, task);
      if (isThenable(result)) {
        this.asking++;
        try {
          await result;
        } catch (error) {
          if (!closing.signal.aborted) throw error;
        }
        this.asking--;
      }
      if (this.emitted !== before && performance.now() - sliceMs < SLICE_MS) continue;
      await (this.emitted === before ? sleep(IDLE_MS) : setImmediate());
      sliceMs = performance.now();
    }
  }

  private emit(
    hosted: Hosted<SpoutHooks>,
    stream: string,
    tuple: unknown,
    id: unknown,
    direct: number | undefined,
  ): void {
    const { copier } = this;
    // Even with no acker, an `ack` that is slow holds on to its tuples.
    const isKept =
      this.phase === 'drained' ||
      (id !== undefined && (this.around.emitter.isTracking || hosted.hooks.ack !== undefined));
    copier.lastBytes = isKept && typeof tuple === 'string' ? 2 * tuple.length : 0;
    const kept = isKept ? copier.copy(tuple) : tuple;
    const bytes = copier.lastBytes + (typeof id === 'string' ? id.length : 0);
    const entry = { hosted, stream, tuple: kept, id, direct, attempts: 0, deaths: 0, sentMs: 0, bytes };
    this.emitted++;
    if (this.retries.has(entry)) return;
    // A task that has moved has gone on from a state that was saved before this.
    if (this.phase !== 'drained' && hosted.closing.signal.aborted) return;
    this.heldBytes += bytes;
    if (this.phase === 'drained') this.waiting.push(entry);
    else this.send(entry);
  }

  private send(entry: Pending): void {
    const { emitter, counts } = this.around;
    const { hosted, stream, tuple, id, direct } = entry;
    counts.tuples++;
    if (id === undefined || !emitter.isTracking) {
      this.heldBytes -= entry.bytes;
      emitter.emit(stream, hosted.task.index, tuple, [], direct);
      if (id !== undefined) queueMicrotask(() => this.acked(entry));
      return;
    }
    this.roots = (this.roots + 1) % ROOTS_PER_THREAD;
    const tie = { root: emitter.place.serviceId * ROOTS_PER_THREAD + this.roots, high: 0, low: 0 };
    entry.attempts++;
    entry.sentMs = performance.now();
    this.pending.set(tie.root | 0, entry);
    try {
      emitter.emit(stream, hosted.task.index, tuple, [tie], direct);
      emitter.ack(tie);
    } catch (error) {
      if (codeOf(error) === 'BAD_ARGUMENT') throw error;
      // A key function has thrown, which is this tuple's failure and not the spout's.
      queueMicrotask(() => this.fail(tie.root, describeThrown(error), false));
    }
  }

  private acked(entry: Pending): void {
    const { hooks, task } = entry.hosted;
    this.waitFor(hooks.ack?.(entry.id, task), entry);
    hooks.settled?.(entry.id);
  }

  private waitFor(result: unknown, { bytes }: Pending): void {
    if (!isThenable(result)) return;
    this.elsewhere++;
    this.heldBytes += bytes;
    void result.then(() => {
      this.elsewhere--;
      this.heldBytes -= bytes;
      this.wake();
    });
  }

  onMail(letter: Letter): void {
    if (letter.type === 'failed') this.fail(letter.root, letter.failure, true);
    const [{ counts }, nowMs] = [this.around, performance.now()];
    for (const root of letter.type === 'done' ? letter.roots : []) {
      const entry = this.pending.get(root | 0);
      if (entry === undefined || !this.pending.delete(root | 0)) continue;
      const latencyMs = nowMs - entry.sentMs;
      counts.timed++;
      counts.totalMs += latencyMs;
      this.limit.note(latencyMs, this.underWay);
      this.heldBytes -= entry.bytes;
      this.acked(entry);
    }
    this.wake();
  }

  private expire(): void {
    const { timeoutMs } = this.around.plan;
    for (const [root, { sentMs }] of this.pending) {
      if (performance.now() - sentMs < timeoutMs) break;
      this.limit.note(timeoutMs, this.underWay);
      this.fail(root, { message: `it was not done within ${timeoutMs} ms` }, false);
    }
    this.wake();
  }

  failAll(reason: string): void {
    for (const [root, entry] of [...this.pending]) {
      entry.deaths++;
      this.fail(root, { message: reason }, true);
    }
    this.wake();
  }

  /** `isKnown` when the user hears of the cause from elsewhere. */
  private fail(root: number, failure: FailureReport, isKnown: boolean): void {
    const [entry, { counts }] = [this.pending.get(root | 0), this.around];
    if (entry === undefined || !this.pending.delete(root | 0)) return;
    counts.failed++;
    if (!isKnown) counts.failure = failure;
    this.retries.add(entry, failure);
  }

  wake(): void {
    const { waiting, pending, around } = this;
    this.isAlone &&= pending.size > 0;
    while (
      waiting.length > 0 &&
      (this.phase === 'running' || this.phase === 'pausing') &&
      !around.emitter.isFull &&
      !this.isAlone &&
      pending.size < this.limit.value
    ) {
      const isSuspect = this.retries.isSuspect(waiting[0]);
      if (isSuspect && pending.size > 0) break;
      const entry = waiting.shift() as Pending;
      if (entry.hosted.closing.signal.aborted) {
        this.heldBytes -= entry.bytes;
        continue;
      }
      this.send(entry);
      this.isAlone = isSuspect;
    }
    if (this.hasRoom()) for (const wake of this.sleepers.splice(0)) wake();
    if (this.underWay > 0) return;
    for (const task of this.ending) around.host.tell({ type: 'ended', task } satisfies FromThread);
    this.ending.clear();
  }

  resume(): void {
    this.phase = 'running';
    this.retries.setHurry(false);
    this.wake();
  }

  pause(): string | undefined {
    if (this.phase === 'running') {
      this.pausedMs = performance.now();
      this.retries.setHurry(true);
    }
    const isAsking =
      this.asking > 0 && performance.now() - this.pausedMs < Math.min(LAST_CALL_MS, this.around.plan.timeoutMs / 2);
    if (this.phase !== 'drained') this.phase = this.underWay > 0 || isAsking ? 'pausing' : 'drained';
    return this.phase === 'drained' ? undefined : `has ${this.underWay} tuples that are not done`;
  }

  async close(hosted: Hosted<SpoutHooks>, why: 'stop' | 'move'): Promise<void> {
    await hosted.hooks.close?.(hosted.task, why);
  }
}
