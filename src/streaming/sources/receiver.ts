// A source that cannot give its rows again. The driver pulls them, no further ahead than one batch, into the write-ahead log.
import { setImmediate } from 'node:timers/promises';
import type { Call } from '../../closure/capture.js';
import { MB } from '../../common/text.js';
import { Lineage } from '../../rdd/lineage.js';
import { RDD } from '../../rdd/rdd.js';
import { collectionRecipe } from '../../rdd/sources.js';
import { childOf, parentOf } from '../../stores/paths.js';
import type { Intake, Memory, RunningBatch, Source, Surroundings } from '../graph.js';
import { WriteAheadLog } from './write-ahead-log.js';

/** Gives rows several at a time, until the signal fires. */
export type Feed = (signal: AbortSignal) => AsyncIterator<unknown[]>;

const MAX_HELD_BYTES = 32 * MB;
const FIRST_LIMIT = 10_000;
/** A feed that is always ready has to let timers and sockets have a turn. */
const YIELD_MS = 5;
const MIN_PARTITION_ROWS = 1000;

export function oneByOne(items: AsyncIterable<unknown>): Feed {
  return () => {
    const iterator = items[Symbol.asyncIterator]();
    return {
      next: () => iterator.next().then(({ done, value }) => (done ? { done, value } : { value: [value] })),
      return: async () => (await iterator.return?.()) as IteratorResult<unknown[]>,
    };
  };
}

/** Its state is the segments of the last batch, which a crash may have left behind. */
export class ReceiverSource implements Source<string[]>, Memory<string[]> {
  readonly unit = 'rows';
  readonly fit: object = {};
  state: string[] = [];
  private readonly stopping: AbortController = new AbortController();
  private log: WriteAheadLog | undefined;
  private iterator: AsyncIterator<unknown[]> | undefined;
  private recovered: string[] = [];
  /** Rows that have come, and that the open segment has no room for. */
  private extra: unknown[] = [];
  private heldRows = 0;
  private isClosed = false;
  private hasEnded = false;
  private limit: number;
  private failure: { error: unknown } | undefined;
  private wake: () => void = () => {};

  constructor(
    private readonly call: Call,
    private readonly feed: Feed,
    readonly name: string | undefined,
    readonly most: number,
  ) {
    this.limit = Math.min(most, FIRST_LIMIT);
  }

  files(): string[] {
    return [];
  }

  async open({ data, classes, isManual }: Surroundings, key: string, replayed: string[] = []): Promise<void> {
    const folder = data.place.isDurable ? childOf(parentOf(data.place.path), `received/${key}`) : undefined;
    const log = new WriteAheadLog(data.store, folder, classes);
    await log.remove(this.state);
    this.recovered = (await log.recover()).filter((name) => !replayed.includes(name));
    this.log = log;
    if (isManual) this.limit = this.most;
    this.iterator = this.feed(this.stopping.signal);
    this.pull(this.iterator, log).catch((error) => {
      if (!this.stopping.signal.aborted) this.failure = { error };
    });
  }

  private get isFull(): boolean {
    return this.heldRows >= this.limit || (this.log as WriteAheadLog).sizeBytes >= MAX_HELD_BYTES;
  }

  private async pull(iterator: AsyncIterator<unknown[]>, log: WriteAheadLog): Promise<void> {
    const { signal } = this.stopping;
    for (let turnMs = performance.now(); !signal.aborted; ) {
      if (this.isFull) {
        await new Promise<void>((wake) => Object.assign(this, { wake }));
        continue;
      }
      if (this.extra.length === 0) {
        const { done, value } = await iterator.next();
        this.hasEnded = done === true;
        if (done) return;
        this.extra = value;
      }
      // What comes as the stream stops is still logged, for the next run.
      this.take(log, signal.aborted ? Infinity : this.limit - this.heldRows);
      if (this.isClosed) await log.seal();
      if (performance.now() - turnMs < YIELD_MS) continue;
      await setImmediate();
      turnMs = performance.now();
    }
  }

  private take(log: WriteAheadLog, most: number): void {
    const rows = this.extra.splice(0, Math.max(1, most));
    if (rows.length > 0) log.append(rows);
    this.heldRows += rows.length;
  }

  async plan(limit: number): Promise<Intake<string[]>> {
    // A feed that had to be held back has more to give.
    const inputs = [{ name: '', hasBacklog: this.isFull || this.recovered.length > 0, isBounded: this.hasEnded }];
    this.limit = limit;
    if (this.recovered.length > 0) return { range: this.recovered.splice(0, 1), taken: 0, lag: this.heldRows, inputs };
    // The rows that came before a failure get their batch first.
    if (this.failure !== undefined && this.heldRows === 0) throw this.failure.error;
    const taken = this.heldRows;
    const sealing = (this.log as WriteAheadLog).seal();
    this.heldRows = 0;
    this.wake();
    return { range: await sealing, taken, lag: 0, inputs };
  }

  async read(segments: string[], { sc }: RunningBatch): Promise<RDD<unknown>> {
    this.state = segments;
    if (segments.length === 0) return sc.emptyRDD();
    const rows = await (this.log as WriteAheadLog).rowsOf(segments[0]);
    const partitions = Math.max(1, Math.min(sc.defaultParallelism, Math.ceil(rows.length / MIN_PARTITION_ROWS)));
    return new RDD(new Lineage(sc.driver, this.call, [], collectionRecipe(this.call, rows, partitions)));
  }

  async release(segments: string[]): Promise<void> {
    await this.log?.remove(segments);
  }

  pause(): boolean {
    this.stopping.abort();
    if (this.log !== undefined && this.failure === undefined) this.take(this.log, Infinity);
    this.wake();
    // A program that stops a stream often aborts its iterable too.
    if ((this.failure?.error as Error | undefined)?.name === 'AbortError') this.failure = undefined;
    return this.heldRows > 0 || this.recovered.length > 0 || this.failure !== undefined;
  }

  /** A generator that is waiting ends only when it next yields, and is not waited for. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.iterator?.return?.().catch(() => {});
    await this.log?.seal();
  }
}
