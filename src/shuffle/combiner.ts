// Decides when a map task's table of combiners is emptied, and when it is not worth filling. Every decision follows
// from the rows alone, never from free memory or time, so a retry adds the same floats in the same order.
import type { ClassTable } from '../codec/classes.js';
import { Copier } from '../codec/copier.js';
import { CombineTable } from './combine-table.js';
import type { Workspace } from './format.js';
import { PairQueue } from './pair-queue.js';
import type { ShuffleWriter } from './shuffle-writer.js';

/** A table that has seen this many rows, nearly all with new keys, is not reducing them. */
const TRIAL_ROWS = 2 ** 17;
const NEARLY_ALL = 0.9;
/** How many rows then pass by uncombined, before the next trial. */
const BYPASS_ROWS = 2 ** 21;
const MAX_ROWS_UNCHECKED = 512;
const SAMPLE_SIZE = 8;
/** A sample could miss a few values that are much larger than the rest, so those from this size up are all counted. */
const LARGE_VALUE_BYTES = 1024;

/**
 * The generated loop drives this. For each row it calls `take` and counts `rowsUntilCheck` down. When `isBypassed` it
 * writes a new combiner straight to `writer`, and otherwise the pair waits in `queue` to be added to `table`. At zero it
 * empties the queue, and calls `check`.
 */
export class Combiner {
  readonly table: CombineTable;
  readonly queue: PairQueue = new PairQueue();
  isBypassed = false;
  rowsUntilCheck = 1;
  private readonly copier: Copier;
  private interval = 1;
  private rows = 0;
  private lastSize = 0;
  private largeBytes = 0;
  /** Combiners that were being updated at a check, which large ones are likely to be. */
  private busy: number[] = [];
  private inputAtDetach = 0;

  constructor(
    readonly writer: ShuffleWriter,
    classes: ClassTable,
    private readonly workspace: Workspace,
  ) {
    this.table = new CombineTable(classes, workspace.hash);
    this.copier = new Copier(classes);
    workspace.onInput(() => this.detachStrings());
  }

  /** A copy of a row's value, for the user's functions to combine. */
  take(value: unknown): unknown {
    if (typeof value === 'number') return value;
    const copy = this.copier.copy(value);
    const size = typeof value === 'string' ? value.length : copy === value ? 0 : this.copier.lastBytes;
    if (size < LARGE_VALUE_BYTES || this.isBypassed) return copy;
    this.largeBytes += size;
    if (this.largeBytes >= this.workspace.combineBytes) {
      this.interval -= this.rowsUntilCheck - 1;
      this.rowsUntilCheck = 1;
    }
    return copy;
  }

  /** `entry` is the one that was just updated. */
  check(entry: number): void {
    const { table, workspace } = this;
    if (this.isBypassed) {
      this.isBypassed = false;
      this.wait(1);
      return;
    }
    this.rows += this.interval;
    const { total, sampled } = this.measureObjects(table.objectIndexOf(entry));
    const size = table.sizeBytes + total;
    const isFull = Math.max(size, this.largeBytes) >= workspace.combineBytes;
    this.isBypassed = (isFull || this.rows >= TRIAL_ROWS) && this.rows >= 64 && table.size > NEARLY_ALL * this.rows;
    if (isFull || this.isBypassed) {
      const rows = this.rows;
      this.flush();
      this.wait(this.isBypassed ? Math.min(BYPASS_ROWS, 16 * rows) : 1);
      return;
    }
    // Wait long enough to repay the measuring, but not so long that growth at this rate could overshoot.
    const growth = Math.max(1, (size - this.lastSize) / this.interval);
    const untilHalfway = (workspace.combineBytes - size) / growth / 2;
    const repaid = Math.min(sampled / 8, sampled / growth / 4);
    this.lastSize = size;
    this.wait(Math.ceil(Math.max(repaid, Math.min(this.rows, untilHalfway, MAX_ROWS_UNCHECKED))));
  }

  private wait(rows: number): void {
    this.interval = rows;
    this.rowsUntilCheck = rows;
  }

  /** Estimates the heap that the combiners take: the busy ones one by one, and the rest from an even sample. */
  private measureObjects(current: number): { total: number; sampled: number } {
    const { objects } = this.table;
    if (objects.length === 0) return { total: 0, sampled: 0 };
    const candidates = new Set(current < 0 ? this.busy : [...this.busy, current]);
    const sizes = [...candidates].map((index) => ({ index, bytes: this.copier.heapSizeOf(objects[index]) }));
    this.busy = sizes
      .sort((a, b) => b.bytes - a.bytes)
      .slice(0, SAMPLE_SIZE)
      .map(({ index }) => index);
    const busyBytes = sizes.reduce((sum, { bytes }) => sum + bytes, 0);
    const stride = Math.ceil(objects.length / SAMPLE_SIZE);
    let otherBytes = 0;
    for (let index = this.rows % stride; index < objects.length; index += stride) {
      if (!candidates.has(index)) otherBytes += this.copier.heapSizeOf(objects[index]);
    }
    return { total: busyBytes + otherBytes * stride, sampled: busyBytes + otherBytes };
  }

  /** A combiner that keeps a slice of a line keeps its whole chunk of input, so now and then all are copied. */
  private detachStrings(): void {
    const { metrics, combineBytes } = this.workspace;
    if (metrics.inputBytes - this.inputAtDetach < combineBytes) return;
    this.inputAtDetach = metrics.inputBytes;
    const { objects } = this.table;
    for (let i = 0; i < objects.length; i++) objects[i] = this.copier.detach(objects[i]);
  }

  flush(): void {
    this.table.drainInto(this.writer);
    this.rows = 0;
    this.lastSize = 0;
    this.largeBytes = 0;
    this.busy = [];
  }
}
