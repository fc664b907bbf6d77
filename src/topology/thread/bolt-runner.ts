// Gives a bolt's tasks their tuples and ticks, no faster than what they emit is taken.
import type { Anchor, Bolt, Output, StreamOutput, Task } from '../../api/topology.js';
import { describeThrown } from '../../closure/thrown.js';
import { bufferOf } from '../../codec/bytes.js';
import { ValueReader } from '../../codec/value-reader.js';
import { FiresteelError } from '../../common/errors.js';
import { DEFAULT_STREAM, type Edge, type Letter } from '../protocol.js';
import { Credits } from './link.js';
import { type Hosted, isThenable, MAX_HELD_BYTES, type Runner, SLICE_MS, type Surroundings } from './runner.js';
import { readTies, type Tie } from './trees.js';

export type BoltHooks = Bolt<unknown, unknown, Record<string, unknown>, unknown, unknown> & {
  /** Settles once a bolt that works in the background has dealt with all that it has been given. */
  catchUp?(task: Task<unknown, unknown>): Promise<void>;
};

type Batch = Letter & { type: 'tuples' };

const SYSTEM = { from: '__system', stream: '__tick' };
const MAX_STRIDE = 64;

/** One tuple that a bolt has been given. */
class Input implements Output<unknown, Record<string, unknown>> {
  private isSettled = false;

  constructor(
    private readonly around: Surroundings,
    private readonly task: number,
    private readonly edge: Pick<Edge, 'from' | 'stream'>,
    readonly sourceTask: number,
    private readonly ties: Tie[],
  ) {}

  get source(): string {
    return this.edge.from;
  }

  get stream(): string {
    return this.edge.stream;
  }

  /** One parent in a tree is enough to keep it open. */
  private tiesWith(anchors: readonly Anchor[] | undefined): Tie[] {
    if (anchors === undefined && !this.isSettled) return this.ties;
    const all = [this, ...(anchors ?? [])] as Input[];
    if (all.some((input) => input.isSettled !== false)) {
      const remedy = 'Await the work that emits, or set manualAck and ack afterwards.';
      throw new FiresteelError(
        'BAD_ARGUMENT',
        `${this.around.component.name} emits with a tuple that has been acked or failed. ${remedy}`,
      );
    }
    return [...new Map(all.flatMap(({ ties }) => ties.map((tie) => [tie.root, tie]))).values()];
  }

  emit(tuple: unknown, anchors?: readonly Anchor[]): void {
    this.around.emitter.emit(DEFAULT_STREAM, this.task, tuple, this.tiesWith(anchors));
  }

  emitDirect(taskIndex: number, tuple: unknown, anchors?: readonly Anchor[]): void {
    this.to(DEFAULT_STREAM).emitDirect(taskIndex, tuple, anchors);
  }

  to(stream: string): StreamOutput<unknown, readonly Anchor[]> {
    const { emitter } = this.around;
    return {
      emit: (tuple, anchors) => emitter.emit(stream, this.task, tuple, this.tiesWith(anchors)),
      emitDirect: (index, tuple, anchors) =>
        emitter.emit(stream, this.task, tuple, this.tiesWith(anchors), index ?? NaN),
    };
  }

  ack(): void {
    if (this.isSettled || this.edge === SYSTEM) return;
    this.isSettled = true;
    for (let i = 0; i < this.ties.length; i++) this.around.emitter.ack(this.ties[i]);
  }

  fail(reason: unknown = 'it called fail()'): void {
    const { counts, emitter, component } = this.around;
    const failure = typeof reason === 'string' ? { message: reason } : describeThrown(reason);
    counts.failure = failure;
    if (this.isSettled) return;
    this.isSettled = this.edge !== SYSTEM;
    counts.failed++;
    for (const tie of this.ties) emitter.fail(tie, { ...failure, message: `${component.name}: ${failure.message}` });
  }
}

/** For what a task emits of its own accord. */
export function unanchored(around: Surroundings, task: number): Output<unknown, Record<string, unknown>> {
  return new Input(around, task, SYSTEM, -1, []);
}

export class BoltRunner implements Runner<BoltHooks> {
  readonly tasks: Map<number, Hosted<BoltHooks>> = new Map();
  private readonly inbox: Batch[] = [];
  private readonly ticksDue: Set<Hosted<BoltHooks>> = new Set();
  private readonly values: ValueReader;
  private readonly credits: Credits;
  private readonly concurrency: number;
  private reading: Batch | undefined;
  private ticker: NodeJS.Timeout | undefined;
  private running = 0;
  /** The encoded size of the tuples whose calls are running. */
  private runningBytes = 0;
  private isTickOwed = true;
  private isScheduled = false;

  constructor(private readonly around: Surroundings) {
    this.values = new ValueReader(around.host.classes);
    const { serviceId } = around.emitter.place;
    this.credits = new Credits((to, upTo) =>
      around.host.mail(to, { type: 'credit', serviceId, upTo } satisfies Letter),
    );
    this.concurrency = around.component.concurrency ?? 1;
  }

  begin(): void {}

  async close({ hooks, task }: Hosted<BoltHooks>, why: 'stop' | 'move'): Promise<void> {
    await hooks.close?.(task, why, unanchored(this.around, task.index));
  }

  resume(): void {
    const { tickMs } = this.around.component;
    if (tickMs !== undefined) this.ticker ??= setInterval(() => this.tickAll(), tickMs);
  }

  private tickAll(): void {
    for (const hosted of this.tasks.values()) this.ticksDue.add(hosted);
    this.wake();
  }

  /** It has one more tick after its last tuple, for what it is holding back. */
  async pause(): Promise<string | undefined> {
    const isBusy = (): boolean =>
      this.running > 0 || this.reading !== undefined || this.inbox.length + this.ticksDue.size > 0;
    clearInterval(this.ticker);
    this.ticker = undefined;
    if (!isBusy() && this.isTickOwed && this.around.component.tickMs !== undefined) {
      this.isTickOwed = false;
      this.tickAll();
    }
    if (isBusy()) return 'is still at work';
    await Promise.all(Array.from(this.tasks.values(), ({ hooks, task }) => hooks.catchUp?.(task)));
    return undefined;
  }

  onMail(letter: Letter): void {
    if (letter.type !== 'tuples') return;
    const isFrom = (batch: Batch | undefined): boolean => batch?.from.serviceId === letter.from.serviceId;
    const earlier = letter.bytes.length > 0 ? undefined : [this.reading, ...this.inbox].findLast(isFrom);
    if (earlier === undefined) this.inbox.push(letter);
    else earlier.upTo = letter.upTo;
    this.wake();
  }

  wake(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      this.work();
    });
  }

  private hasRoom(): boolean {
    const { emitter } = this.around;
    return (
      this.running < this.concurrency && this.runningBytes < MAX_HELD_BYTES && !emitter.isFull && emitter.hasRoutes
    );
  }

  /** The clock is read less often while tuples are quick. */
  private work(): void {
    const { emitter, counts } = this.around;
    const beganMs = performance.now();
    let [done, checkAt] = [0, 1];
    while (this.hasRoom() && this.step()) {
      if (++done < checkAt) continue;
      checkAt += Math.min(done, MAX_STRIDE);
      if (performance.now() - beganMs < SLICE_MS) continue;
      this.wake();
      break;
    }
    if (done > 0) counts.totalMs += performance.now() - beganMs;
    counts.timed += done;
    if (this.reading !== undefined) this.finishBatch();
    emitter.flush();
  }

  private finishBatch(): void {
    const { input } = this.values;
    if (this.reading === undefined || input.position < input.end) return;
    this.credits.note(this.reading);
    this.reading = undefined;
  }

  /** Returns false if there is nothing to do. */
  private step(): boolean {
    const { around, values } = this;
    const { input } = values;
    if (this.ticksDue.size > 0) return this.tick();
    while (this.reading === undefined || input.position >= input.end) {
      this.finishBatch();
      this.reading = this.inbox.shift();
      if (this.reading === undefined) return false;
      input.reset(bufferOf(this.reading.bytes));
    }
    const edge = around.plan.edges[input.count()];
    const index = input.count();
    const from = input.count();
    const start = input.position;
    const tuple = values.read();
    const bytes = input.position - start;
    const out = new Input(around, index, edge, from, readTies(input));
    const hosted = this.tasks.get(index);
    around.counts.tuples++;
    this.isTickOwed = true;
    try {
      if (hosted === undefined) out.fail('its task has been moved or closed');
      else this.settle(hosted.hooks.execute(tuple, out, hosted.task), out, hosted.hooks.manualAck, bytes);
    } catch (error) {
      out.fail(error ?? `it threw ${error}`);
    }
    return true;
  }

  private tick(): boolean {
    const [hosted] = this.ticksDue;
    const out = unanchored(this.around, hosted.task.index);
    this.ticksDue.delete(hosted);
    try {
      if (!hosted.closing.signal.aborted) this.settle(hosted.hooks.tick?.(out, hosted.task), out, true, 0);
    } catch (error) {
      out.fail(error);
    }
    return true;
  }

  private settle(result: unknown, out: Anchor, isManual: boolean | undefined, bytes: number): void {
    if (result === undefined || !isThenable(result)) {
      if (!isManual) out.ack();
      return;
    }
    const beganMs = performance.now();
    const finish = (): void => {
      this.running--;
      this.runningBytes -= bytes;
      this.around.counts.totalMs += performance.now() - beganMs;
      this.wake();
    };
    this.running++;
    this.runningBytes += bytes;
    void Promise.resolve(result)
      .then(
        () => isManual || out.ack(),
        (error) => out.fail(error ?? `it threw ${error}`),
      )
      .then(finish);
  }
}
