// Windows by the times of batches. Rows are kept in panes, the longest spans that no window's edge falls in.
import type { Call } from '../closure/capture.js';
import { badArgument } from '../rdd/arguments.js';
import type { RDD } from '../rdd/rdd.js';
import type { DataFile } from './checkpoint/data-folder.js';
import { checkPositive, type Memory, type RunningBatch } from './graph.js';
import { classesOf, load, store } from './stored-rows.js';
import type { Template } from './template.js';

/** Each has files, all of which the checkpoint names and each window reads. */
const MAX_PANES = 10_000;
/** How many more files than usual a pane may have before they are joined. */
const MAX_EXTRA_FILES = 64;

interface Pane {
  endMs: number;
  files: DataFile[];
  /** Whether a window has had it. */
  isGiven?: boolean;
}

function commonDivisor(a: number, b: number): number {
  return b === 0 ? a : commonDivisor(b, a % b);
}

export class Window implements Memory<Pane[]> {
  readonly fit: object;
  state: Pane[] = [];
  private readonly paneMs: number;

  /** `reduce` makes any rows fewer, in a way that can be done again to its own result. */
  constructor(
    private readonly call: Call,
    readonly name: string | undefined,
    private readonly windowMs: number,
    readonly slideMs: number,
    stepMs: number,
    private readonly reduce: Template | undefined,
  ) {
    this.fit = {
      windowMs: checkPositive(call, 'windowMs', windowMs, stepMs),
      slideMs: checkPositive(call, 'slideMs', slideMs, stepMs),
    };
    this.paneMs = commonDivisor(windowMs, slideMs);
    if (windowMs / this.paneMs > MAX_PANES)
      throw badArgument(call, `a longer \`slideMs\` that divides the window into at most ${MAX_PANES} steps`, slideMs);
  }

  files(): string[] {
    return this.state.flatMap(({ files }) => files.map(({ name }) => name));
  }

  holdsRows(): boolean {
    return this.state.some(({ isGiven }) => !isGiven);
  }

  private slideAt(timeMs: number): number {
    return this.slideMs * Math.floor(timeMs / this.slideMs);
  }

  dueMs(afterMs: number, overdueMs = 0): number {
    if (this.state.length === 0) return Infinity;
    const lastChanceMs = (this.state.find(({ isGiven }) => !isGiven)?.endMs ?? Infinity) + this.windowMs - 1;
    return Math.max(this.slideAt(afterMs) + this.slideMs, this.slideAt(Math.min(overdueMs, lastChanceMs)));
  }

  async compute(rdd: RDD<unknown>, batch: RunningBatch): Promise<RDD<unknown> | undefined> {
    const { call, paneMs, slideMs, windowMs, reduce = ([rows]): RDD<unknown> => rows } = this;
    const { timeMs } = batch;
    const reduced = reduce([rdd]);
    const classes = await classesOf(reduced, batch);
    const endMs = paneMs * Math.ceil(timeMs / paneMs);
    const files = await store(reduced, call, batch);
    if (files.length > 0) {
      const before = this.state.at(-1)?.endMs === endMs ? (this.state.pop() as Pane).files : [];
      const all = [...before, ...files];
      const isMany =
        this.reduce !== undefined &&
        before.length > 0 &&
        (timeMs === endMs || all.length > MAX_EXTRA_FILES + batch.sc.defaultParallelism);
      this.state.push({
        endMs,
        files: isMany ? await store(reduce([load(all, call, batch, classes)]), call, batch) : all,
      });
    }
    const within = (windowEndMs: number): Pane[] => this.state.filter((pane) => pane.endMs > windowEndMs - windowMs);
    const given = timeMs % slideMs === 0 ? within(timeMs).flatMap((pane) => pane.files) : undefined;
    if (given !== undefined) for (const pane of this.state) pane.isGiven = true;
    this.state = within(this.dueMs(timeMs));
    return given && reduce([load(given, call, batch, classes)]);
  }
}
