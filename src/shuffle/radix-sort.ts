// A stable sort of records by their key bytes, which never touches the JavaScript heap. It sorts on four bytes of
// each key in a typed array, and goes four bytes deeper only where those tie.
import type { ByteWriter } from '../codec/bytes.js';
import { wordAt } from '../codec/hash.js';
import { endOf, RECORD_HEADER } from './format.js';

/** What sorting takes for each record, besides the record. */
export const SORTING_BYTES = 16;
const INSERTION_LIMIT = 40;
/** Wider digits mean fewer passes, but more counters to clear. */
const WIDE_DIGITS_FROM = 4096;
/** So many records stay in the processor's cache from when their ties are broken until they have been copied. */
const WINDOW = 128;
const counts = new Uint32Array(2048);

export class RadixSorter {
  /** Where each record starts. This is what gets sorted. */
  readonly offsets: Uint32Array;
  private readonly view: DataView;
  private readonly words: Uint32Array;
  private readonly spareWords: Uint32Array;
  private readonly spareOffsets: Uint32Array;
  private readonly ranges: number[] = [];

  /** Its arrays lie in the unused end of `records`. */
  constructor(records: ByteWriter, count: number) {
    records.reserve(count * SORTING_BYTES + 4);
    const start = 4 * Math.ceil(records.length / 4);
    const array = (index: number): Uint32Array =>
      new Uint32Array(records.bytes.buffer, start + 4 * count * index, count);
    this.view = records.view;
    this.offsets = array(0);
    this.words = array(1);
    this.spareWords = array(2);
    this.spareOffsets = array(3);
  }

  /** Puts the record that starts at `offset` in the place `index`. */
  place(index: number, offset: number): void {
    this.offsets[index] = offset;
    this.words[index] = this.wordOf(offset, 0);
  }

  private wordOf(offset: number, depth: number): number {
    const key = offset + RECORD_HEADER;
    return wordAt(this.view, key + depth, key + this.view.getInt32(offset, true));
  }

  /** Sorts some places, and calls `emit` with one stretch of them after another as each is finished. */
  sort(from: number, to: number, emit: (start: number, end: number) => void): void {
    const { words } = this;
    this.sortWords(from, to);
    for (let start = from, end = from; start < to; start = end) {
      end = Math.min(to, start + WINDOW);
      this.touch(start, end);
      while (end < to && words[end] === words[end - 1]) end++;
      this.breakTies(start, end);
      emit(start, end);
    }
  }

  /** Reads the start, the middle and the end of some records. The reads of a pass are independent, so their cache misses overlap. */
  private touch(start: number, end: number): void {
    const { view, offsets, spareWords: ends } = this;
    for (let i = start; i < end; i++) ends[i] = endOf(view, offsets[i]);
    for (let i = start; i < end; i++) ends[i] = view.getInt8((offsets[i] + ends[i]) >>> 1) + view.getInt8(ends[i] - 1);
  }

  private breakTies(from: number, to: number): void {
    const { words, offsets, ranges } = this;
    this.findTies(from, to, 0);
    while (ranges.length > 0) {
      const depth = ranges.pop() as number;
      const end = ranges.pop() as number;
      const start = ranges.pop() as number;
      for (let i = start; i < end; i++) words[i] = this.wordOf(offsets[i], depth);
      this.sortWords(start, end);
      this.findTies(start, end, depth);
    }
  }

  private findTies(start: number, end: number, depth: number): void {
    const { view, words, offsets, ranges } = this;
    for (let first = start, next = start + 1; first < end; first = next++) {
      while (next < end && words[next] === words[first]) next++;
      // No key is a prefix of another, so tied keys all end here or all go on.
      if (next - first > 1 && view.getInt32(offsets[first], true) > depth + 4) ranges.push(first, next, depth + 4);
    }
  }

  private sortWords(start: number, end: number): void {
    if (end - start <= INSERTION_LIMIT) insertionSort(this.words, this.offsets, start, end);
    else
      radixSort(this.words.subarray(start, end), this.offsets.subarray(start, end), this.spareWords, this.spareOffsets);
  }
}

function radixSort(ownWords: Uint32Array, offsets: Uint32Array, spareWords: Uint32Array, spare: Uint32Array): void {
  const size = offsets.length;
  const bits = size >= WIDE_DIGITS_FROM ? 11 : 8;
  const mask = (1 << bits) - 1;
  let differing = 0;
  for (let i = 1; i < size; i++) differing |= ownWords[i] ^ ownWords[0];
  let [words, toWords, from, to] = [ownWords, spareWords, offsets, spare];
  for (let shift = 0; shift < 32; shift += bits) {
    if (((differing >>> shift) & mask) === 0) continue;
    counts.fill(0, 0, mask + 1);
    for (let i = 0; i < size; i++) counts[(words[i] >>> shift) & mask]++;
    for (let digit = 0, total = 0; digit <= mask; digit++) {
      const count = counts[digit];
      counts[digit] = total;
      total += count;
    }
    for (let i = 0; i < size; i++) {
      const at = counts[(words[i] >>> shift) & mask]++;
      toWords[at] = words[i];
      to[at] = from[i];
    }
    [words, toWords, from, to] = [toWords, words, to, from];
  }
  if (from === offsets) return;
  ownWords.set(words.subarray(0, size));
  offsets.set(from.subarray(0, size));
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
