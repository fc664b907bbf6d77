// A stable sort of records by their key bytes, which never touches the JavaScript heap. It copies four bytes of
// each key into a typed array, sorts on those, and goes four bytes deeper only where they tie.
import { wordAt } from '../codec/hash.js';
import { RECORD_HEADER } from './format.js';

const INSERTION_LIMIT = 40;
/** Wider digits mean fewer passes, but more counters to clear. */
const WIDE_DIGITS_FROM = 4096;

export class RadixSorter {
  private readonly words: Uint32Array;
  private readonly spareWords: Uint32Array;
  private readonly spareOffsets: Uint32Array;
  private readonly counts: Uint32Array = new Uint32Array(2048);

  /** `offsets` says where each record starts in `view`, and is what gets sorted, at most `largest` at a time. */
  constructor(
    private readonly view: DataView,
    private readonly offsets: Uint32Array,
    largest: number,
  ) {
    this.words = new Uint32Array(largest);
    this.spareWords = new Uint32Array(largest);
    this.spareOffsets = new Uint32Array(largest);
  }

  sort(from: number, to: number): void {
    const { view, words } = this;
    const offsets = this.offsets.subarray(from, to);
    const ranges = [0, to - from, 0];
    while (ranges.length > 0) {
      const depth = ranges.pop() as number;
      const end = ranges.pop() as number;
      const start = ranges.pop() as number;
      const differing = this.loadWords(offsets, start, end, depth);
      if (end - start <= INSERTION_LIMIT) insertionSort(words, offsets, start, end);
      else if (differing !== 0) this.sortWords(offsets, start, end, differing);
      for (let first = start, next = start + 1; first < end; first = next++) {
        while (next < end && words[next] === words[first]) next++;
        // No key is a prefix of another, so tied keys all end here or all go on.
        if (next - first > 1 && view.getInt32(offsets[first], true) > depth + 4) ranges.push(first, next, depth + 4);
      }
    }
  }

  /** Returns the bits in which the words are not all the same. */
  private loadWords(offsets: Uint32Array, start: number, end: number, depth: number): number {
    const { view, words } = this;
    let any = 0;
    let all = -1;
    for (let i = start; i < end; i++) {
      const key = offsets[i] + RECORD_HEADER;
      const word = wordAt(view, key + depth, key + view.getInt32(offsets[i], true));
      words[i] = word;
      any |= word;
      all &= word;
    }
    return any ^ all;
  }

  private sortWords(offsets: Uint32Array, start: number, end: number, differing: number): void {
    const bits = end - start >= WIDE_DIGITS_FROM ? 11 : 8;
    const mask = (1 << bits) - 1;
    const counts = this.counts;
    let [words, toWords, from, to] = [this.words, this.spareWords, offsets, this.spareOffsets];
    for (let shift = 0; shift < 32; shift += bits) {
      if (((differing >>> shift) & mask) === 0) continue;
      counts.fill(0, 0, mask + 1);
      for (let i = start; i < end; i++) counts[(words[i] >>> shift) & mask]++;
      for (let digit = 0, total = start; digit <= mask; digit++) {
        const count = counts[digit];
        counts[digit] = total;
        total += count;
      }
      for (let i = start; i < end; i++) {
        const at = counts[(words[i] >>> shift) & mask]++;
        toWords[at] = words[i];
        to[at] = from[i];
      }
      [words, toWords, from, to] = [toWords, words, to, from];
    }
    if (from === offsets) return;
    this.words.set(words.subarray(start, end), start);
    offsets.set(from.subarray(start, end), start);
  }
}

function insertionSort(words: Uint32Array, offsets: Uint32Array, start: number, end: number): void {
  for (let i = start + 1; i < end; i++) {
    const word = words[i];
    const offset = offsets[i];
    let at = i;
    for (; at > start && words[at - 1] > word; at--) {
      words[at] = words[at - 1];
      offsets[at] = offsets[at - 1];
    }
    words[at] = word;
    offsets[at] = offset;
  }
}
