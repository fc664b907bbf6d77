// What the rows have in each column, and blocks with other features in their place.
import type { RDD } from '../index.js';
import type { Block } from './blocks.js';
import { classesOf } from './labels.js';
import type { Label } from './types.js';
import { addTo } from './vectors.js';

/** Values that differ by less than this share of their size, which is some 450 last digits, differ only by rounding. */
const ROUNDING = 1e-13;

/** What rounding leaves of a zero, as in `0.1 + 0.2 - 0.3`, is smaller than this. */
const MAX_RESIDUE = 1e-9;
/** And it is a few last digits of its operands, so it has few bits, where a real measurement has 24 or 53. */
const RESIDUE_BITS = 14;

/** Each array has a number for each feature, and then one for the label. */
export interface Summary {
  count: number;
  classes: Label[];
  lows: Float64Array;
  highs: Float64Array;
  sums: Float64Array;
  nonZeros: Float64Array;
}

type Skips = (column: number, value: number) => boolean;

function isResidue(value: number): boolean {
  const size = Math.abs(value);
  return (
    size === 0 || (size < MAX_RESIDUE && Number.isInteger(size / 2 ** (Math.floor(Math.log2(size)) - RESIDUE_BITS)))
  );
}

/** Whether values from `low` to `high` are the same but for rounding. Whole numbers, such as epoch microseconds, are exact. */
export function isConstant(low: number, high: number): boolean {
  if (Number.isSafeInteger(low) && Number.isSafeInteger(high)) return low === high;
  return high - low <= ROUNDING * Math.abs(high) || (isResidue(low) && isResidue(high));
}

function addBlock({ size, values, labels, sparse }: Block, summary: Summary, skips?: Skips): void {
  const { lows, highs, sums, nonZeros } = summary;
  for (let at = 0, next = 0; at < values.length + labels.length; at++, next = next + 1 === size ? 0 : next + 1) {
    const isLabel = at >= values.length;
    const value = isLabel ? labels[at - values.length] : values[at];
    if (value === 0) continue;
    const j = isLabel ? size : sparse === undefined ? next : sparse.indices[at];
    nonZeros[j]++;
    sums[j] += value;
    if (value < lows[j] && !skips?.(j, value)) lows[j] = value;
    if (value > highs[j] && !skips?.(j, value)) highs[j] = value;
  }
}

function merged(a: Summary, b: Summary): Summary {
  return {
    count: a.count + b.count,
    classes: classesOf(a.classes.concat(b.classes)),
    lows: a.lows.map((low, j) => Math.min(low, b.lows[j])),
    highs: a.highs.map((high, j) => Math.max(high, b.highs[j])),
    sums: addTo(a.sums, b.sums),
    nonZeros: addTo(a.nonZeros, b.nonZeros),
  };
}

/** It takes one pass. The values that `skips` picks are left out of the lows and the highs. */
export async function summaryOf(blocks: RDD<Block>, size: number, skips?: Skips): Promise<Summary> {
  const partial = blocks.mapPartitions((own): Summary[] => {
    const [lows, highs, sums, nonZeros] = [Infinity, -Infinity, 0, 0].map((x) => new Float64Array(size + 1).fill(x));
    const found: Summary = { count: 0, classes: [], lows, highs, sums, nonZeros };
    for (const block of own) {
      addBlock(block, found, skips);
      found.count += block.labels.length;
      found.classes = classesOf(found.classes.concat(block.classes));
    }
    return [found];
  });
  const summary = await partial.treeReduce(merged);
  const { count, lows, highs, nonZeros } = summary;
  for (let j = 0; j <= size; j++)
    if (nonZeros[j] < count) [lows[j], highs[j]] = [Math.min(0, lows[j]), Math.max(0, highs[j])];
  return summary;
}

/** With `origin` taken off each row, and 0 for each feature that does not vary. The origin is 0 where a row has no value. */
export function shifted(block: Block, origin: Float64Array, varies: Uint8Array): Block {
  const { values, sparse, size } = block;
  const moved = values.map((value, at) => {
    const j = sparse?.indices[at] ?? at % size;
    return varies[j] * (value - origin[j]);
  });
  return { ...block, values: moved };
}

/** With only the `kept` features. `places` has the new place of every feature. */
export function narrowed(block: Block, kept: number[], places: Int32Array): Block {
  const [{ values, sparse, labels }, size] = [block, kept.length];
  if (sparse !== undefined)
    return { ...block, size, sparse: { ...sparse, indices: sparse.indices.map((j) => places[j]) } };
  const pick = (_: number, at: number): number => values[Math.floor(at / size) * block.size + kept[at % size]];
  return { ...block, size, values: new Float64Array(labels.length * size).map(pick) };
}
