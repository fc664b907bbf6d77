// A few pairs on their way into a table of combiners, with their keys encoded. Looking up many keys together lets
// the processor wait for all their cache misses at once.
import { ByteWriter } from '../codec/bytes.js';
import { writeKey } from '../codec/key.js';

export const QUEUE_CAPACITY = 128;
const MAX_KEY_BYTES = 16 * 1024;
/** From this length, a string may be a slice that keeps a far larger one alive. */
const MIN_SLICE_LENGTH = 13;

function mayHoldMuch(value: unknown): boolean {
  return typeof value === 'string' ? value.length >= MIN_SLICE_LENGTH : typeof value === 'bigint';
}

export class PairQueue {
  count = 0;
  /** Each key is followed by zeros up to a whole word. */
  readonly keys: ByteWriter = new ByteWriter(1024);
  readonly starts: Int32Array = new Int32Array(QUEUE_CAPACITY);
  readonly lengths: Int32Array = new Int32Array(QUEUE_CAPACITY);
  /** The last key, if its encoding would not give it back exactly. */
  inexactKey: { key: unknown } | undefined = undefined;
  // Numbers are kept apart, so that they need no box.
  private readonly numbers: Float64Array = new Float64Array(QUEUE_CAPACITY);
  private readonly isNumber: Uint8Array = new Uint8Array(QUEUE_CAPACITY);
  private readonly others: unknown[] = Array(QUEUE_CAPACITY).fill(undefined);

  /** Returns true if the queue must be emptied now: it is full, its key could be changed, or its value could be large. */
  add(key: unknown, value: unknown): boolean {
    const { keys } = this;
    const index = this.count++;
    const start = keys.length;
    if (!writeKey(keys, key)) this.inexactKey = { key };
    const length = keys.length - start;
    const padding = keys.skip(-length & 3);
    keys.view.setInt32(padding, 0);
    this.starts[index] = start;
    this.lengths[index] = length;
    this.isNumber[index] = typeof value === 'number' ? 1 : 0;
    if (typeof value === 'number') this.numbers[index] = value;
    else this.others[index] = value;
    const isFull = this.count === QUEUE_CAPACITY || keys.length > MAX_KEY_BYTES;
    return isFull || this.inexactKey !== undefined || mayHoldMuch(value);
  }

  takeValue(index: number): unknown {
    if (this.isNumber[index] === 1) return this.numbers[index];
    const value = this.others[index];
    this.others[index] = undefined;
    return value;
  }

  clear(): void {
    this.count = 0;
    this.keys.length = 0;
    this.inexactKey = undefined;
  }
}
