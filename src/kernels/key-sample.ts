// Samples the keys of a partition, to choose the ranges of a sort. The start of a key is as good a bound as the whole,
// but only if it goes past what the key shares with others. So long keys are cut after that point, and if the sample is
// still too large, it gets fewer keys.
import { keyText } from '../codec/key.js';
import { Reservoir, seededRandom } from '../common/random.js';
import { MB } from '../common/text.js';
import { asPair } from './checks.js';
import type { RowSink, TaskEnv } from './task-env.js';

/** How much is kept of a key at least, after what it shares with its neighbours. */
const DISTINCT_BYTES = 200;
/**
 * What a sample is brought down to whenever it has twice that. It has to fit the smallest heap: if it followed the
 * memory setting, the ranges would too.
 */
const WORKING_BYTES = 2 * MB;

export interface KeySample {
  rows: number;
  keys: string[];
}

function sharedLength(a: string, b = ''): number {
  let low = 0;
  for (let high = Math.min(a.length, b.length); low < high; ) {
    const middle = (low + high + 1) >> 1;
    if (a.slice(low, middle) === b.slice(low, middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

class Sample {
  /** By place in the reservoir. A place that has been closed is empty. */
  readonly keys: (string | undefined)[] = [];
  bytes = 0;
  /** A place is open while its random number is below this, so closing places keeps the sample uniform. */
  private openShare = 1;
  private readonly lots: number[] = [];

  constructor(private readonly random: () => number) {}

  isOpen(place: number): boolean {
    this.lots[place] ??= this.random();
    return this.lots[place] < this.openShare;
  }

  set(place: number, key: string | undefined): void {
    this.bytes += (key?.length ?? 0) - (this.keys[place]?.length ?? 0);
    this.keys[place] = key;
  }

  /** Brings it down to about `maxBytes`. */
  shrink(maxBytes: number): void {
    if (this.bytes <= maxBytes) return;
    const sorted = this.keys
      .flatMap((key, place) => (key === undefined ? [] : { key, place }))
      .sort((a, b) => (a.key < b.key ? -1 : Number(a.key > b.key)));
    const evenBytes = Math.floor(maxBytes / sorted.length);
    for (const [i, { key, place }] of sorted.entries()) {
      const shared = Math.max(sharedLength(key, sorted[i - 1]?.key), sharedLength(key, sorted[i + 1]?.key));
      const length = Math.max(evenBytes, shared + DISTINCT_BYTES);
      // A slice would keep the whole key alive.
      if (length < key.length) this.set(place, Buffer.from(key.slice(0, length), 'latin1').toString('latin1'));
    }
    if (this.bytes <= maxBytes) return;
    this.openShare *= maxBytes / this.bytes;
    for (const { place } of sorted) if (!this.isOpen(place)) this.set(place, undefined);
  }
}

/** A uniform sample of up to `size` encoded keys and about `shareBytes`, which is the same on every attempt. */
export function sampleKeys(task: TaskEnv, size: number, shareBytes: number): RowSink<KeySample> {
  const reservoir = new Reservoir(size, seededRandom(0, task.partition));
  const sample = new Sample(seededRandom(1, task.partition));
  return {
    add(row: unknown): boolean {
      const place = reservoir.place();
      if (place < 0 || !sample.isOpen(place)) return false;
      sample.set(place, keyText(asPair(row, task.label)[0], WORKING_BYTES / 4));
      if (sample.bytes > 2 * WORKING_BYTES) sample.shrink(WORKING_BYTES);
      return false;
    },
    finish(): KeySample {
      sample.shrink(Math.max(shareBytes, size * DISTINCT_BYTES));
      return { rows: reservoir.seen, keys: sample.keys.filter((key) => key !== undefined) };
    },
  };
}
