// The rows that a model is trained on: checked once, cached as blocks, and summed over in each step.
import { FiresteelError, RDD } from '../index.js';
import { badArgument, called } from '../rdd/arguments.js';
import { type Block, blocksOf, type LabelKind } from './blocks.js';
import { isConstant, narrowed, type Summary, shifted, summaryOf } from './columns.js';
import type { Point } from './types.js';
import { addTo, badRow, featuresOf, isDense, MAX_WEIGHTS, sizeOf } from './vectors.js';

/** A feature is far from 0 when that is this many times its range away. */
const FAR = 4;

export class Dataset {
  /** What `shift` has taken off each row. */
  readonly origin: Float64Array;
  /** By column, 1 if its values differ by more than rounding. */
  readonly varies: Uint8Array;

  private constructor(
    readonly name: string,
    public blocks: RDD<Block>,
    public size: number,
    readonly isFirstDense: boolean,
    /** Of the rows as they were given. */
    readonly summary: Summary,
  ) {
    this.varies = Uint8Array.from(summary.lows, (low, j) => Number(!isConstant(low, summary.highs[j])));
    this.origin = new Float64Array(size);
  }

  static async with<Result>(
    name: string,
    rows: RDD<Point>,
    labels: LabelKind,
    train: (data: Dataset) => Promise<Result>,
  ): Promise<Result> {
    if (!(rows instanceof RDD)) throw badArgument(called(name), 'an RDD', rows);
    const head = await rows.take(1);
    if (head.length === 0) throw new FiresteelError('EMPTY', `${name} has no rows to learn from.`);
    const first = featuresOf(head[0]);
    const size = sizeOf(first, head[0]);
    if (size < 1 || size > MAX_WEIGHTS)
      throw badRow(head[0], `has ${size} features, and should have from 1 to ${MAX_WEIGHTS}`);
    const blocks = rows.mapPartitions((own) => blocksOf(own, size, labels)).cache();
    let data: Dataset | undefined;
    try {
      data = new Dataset(name, blocks, size, isDense(first), await summaryOf(blocks, size));
      return await train(data);
    } finally {
      (data?.blocks ?? blocks).unpersist();
    }
  }

  private async change(changed: (block: Block) => Block): Promise<void> {
    const before = this.blocks;
    this.blocks = before.map(changed).cache();
    await this.blocks.count().finally(() => before.unpersist());
  }

  /**
   * Moves a feature such as a timestamp to start at 0, so that it keeps its digits in sums. No value grows, so none
   * loses any. A constant feature becomes 0.
   */
  async shift(): Promise<void> {
    const { origin, varies } = this;
    const { lows, highs } = this.summary;
    for (let j = 0; j < origin.length; j++) {
      const nearest = Math.max(lows[j], Math.min(0, highs[j]));
      if (Math.abs(nearest) > FAR * (highs[j] - lows[j])) origin[j] = nearest;
    }
    if (origin.some((value) => value !== 0)) await this.change((block) => shifted(block, origin, varies));
  }

  /**
   * Where `shift` has left most features always 0, as those of hashed text are, one is kept to stand for them. It gives
   * the new place of each.
   */
  async narrow(): Promise<Int32Array> {
    const all = [...this.origin.keys()];
    const kept = [this.varies.indexOf(0), ...all.filter((j) => this.varies[j])];
    if (2 * kept.length > all.length) return Int32Array.from(all);
    const places = new Int32Array(all.length);
    for (const [place, j] of kept.entries()) places[j] = place;
    await this.change((block) => narrowed(block, kept, places));
    this.size = kept.length;
    return places;
  }

  /** Gives `add` each block, with an array of `length` zeros to add to. */
  async sum(length: number, add: (block: Block, sums: Float64Array) => void): Promise<Float64Array> {
    const partial = this.blocks.mapPartitions((blocks) => {
      const sums: Float64Array = new Float64Array(length);
      for (const block of blocks) add(block, sums);
      return [sums];
    });
    return partial.treeReduce((a, b) => addTo(a, b));
  }

  /** Refuses a model of `rows` numbers for each feature, if that is too many. */
  checkFits(rows: number): void {
    if (rows * this.size <= MAX_WEIGHTS) return;
    const message = `${this.name} would have ${rows} × ${this.size} weights, and the most is ${MAX_WEIGHTS}.`;
    throw new FiresteelError('TOO_LARGE', `${message} Use fewer features, such as a smaller size for tfIdf.`);
  }
}
