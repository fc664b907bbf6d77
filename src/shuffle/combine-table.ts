// An open-addressing table from encoded keys to combiners. Keys and numeric combiners lie side by side in one
// buffer, so a hit touches two cache lines, the collector sees nothing, and there is no limit of 2^24 entries.
import { ByteWriter } from '../codec/bytes.js';
import type { ClassTable } from '../codec/classes.js';
import type { Hash } from '../codec/hash.js';
import { ValueWriter } from '../codec/value-writer.js';
import { type PairQueue, QUEUE_CAPACITY } from './pair-queue.js';
import { ORIGINAL_KEY, type ShuffleWriter } from './shuffle-writer.js';

// An entry: f64 value, i32 index in `objects` or -1, u32 key length, u32 total length, the key, zeros up to a whole
// word, and the original key if it is needed. An entry is named by its offset.
const OBJECT_INDEX = 8;
const KEY_LENGTH = 12;
const ENTRY_LENGTH = 16;
const KEY = 20;
const FIRST_CAPACITY = 256;

export class CombineTable {
  size = 0;
  /** The combiners that are not numbers. */
  objects: unknown[] = [];
  private readonly entries: ByteWriter = new ByteWriter(4096);
  private readonly originals: ValueWriter;
  /** Pairs of a hash and one more than an entry, which leaves zero for an empty slot. */
  private slots: Int32Array = new Int32Array(2 * FIRST_CAPACITY);
  private shift: number = 32 - Math.log2(FIRST_CAPACITY);
  private readonly hashes: Int32Array = new Int32Array(QUEUE_CAPACITY);
  /** What `prepare` has read. It is stored only so that the compiler keeps the reads. */
  private readonly touched: Int32Array = new Int32Array(QUEUE_CAPACITY);

  constructor(
    classes: ClassTable,
    private readonly hash: Hash,
  ) {
    this.originals = new ValueWriter(classes, this.entries);
  }

  /** The memory of the keys and slots, as a function of the contents alone. */
  get sizeBytes(): number {
    return this.entries.length + 24 * this.size;
  }

  /** Hashes the keys of the queue, and brings their slots and entries into the processor's cache. */
  prepare({ keys, starts, lengths, count }: PairQueue): void {
    const { hashes, touched, slots } = this;
    for (let i = 0; i < count; i++) hashes[i] = this.hash(keys.view, starts[i], starts[i] + lengths[i]);
    for (let i = 0; i < count; i++) touched[i] = slots[this.slotOf(hashes[i]) + 1];
    const { bytes } = this.entries;
    for (let i = 0; i < count; i++) touched[i] = bytes[touched[i]] + bytes[touched[i] + KEY];
  }

  /** The entry for a key of a prepared queue, or its bitwise complement if it has just been added and has no value yet. */
  find(queue: PairQueue, index: number): number {
    const { slots } = this;
    const { view } = this.entries;
    const keys = queue.keys.view;
    const start = queue.starts[index];
    const length = queue.lengths[index];
    const hash = this.hashes[index];
    let slot = this.slotOf(hash);
    for (; slots[slot + 1] !== 0; slot = (slot + 2) & (slots.length - 1)) {
      const entry = slots[slot + 1] - 1;
      if (slots[slot] !== hash || view.getInt32(entry + KEY_LENGTH, true) !== length) continue;
      let i = 0;
      while (i < length && view.getInt32(entry + KEY + i, true) === keys.getInt32(start + i, true)) i += 4;
      if (i >= length) return entry;
    }
    return ~this.insert(slot, queue, index);
  }

  /** Mixed again, because keys often arrive in the order of their hashes, and would then crowd together. */
  private slotOf(hash: number): number {
    return (Math.imul(hash, 0x27d4eb2f) >>> this.shift) << 1;
  }

  private insert(slot: number, queue: PairQueue, index: number): number {
    const { entries } = this;
    const start = queue.starts[index];
    const keyLength = queue.lengths[index];
    const entry = entries.skip(KEY);
    entries.copy(queue.keys.view, start, start + keyLength + (-keyLength & 3));
    if (queue.inexactKey !== undefined && index === queue.count - 1) {
      entries.byte(ORIGINAL_KEY);
      this.originals.write(queue.inexactKey.key, 'key');
    }
    entries.view.setInt32(entry + OBJECT_INDEX, -1, true);
    entries.view.setInt32(entry + KEY_LENGTH, keyLength, true);
    entries.view.setInt32(entry + ENTRY_LENGTH, entries.length - entry, true);
    this.slots[slot] = this.hashes[index];
    this.slots[slot + 1] = entry + 1;
    if (++this.size * 4 > this.slots.length) this.grow();
    return entry;
  }

  private grow(): void {
    const old = this.slots;
    const slots = new Int32Array(old.length * 2);
    this.shift--;
    for (let i = 0; i < old.length; i += 2) {
      if (old[i + 1] === 0) continue;
      let slot = this.slotOf(old[i]);
      while (slots[slot + 1] !== 0) slot = (slot + 2) & (slots.length - 1);
      slots[slot] = old[i];
      slots[slot + 1] = old[i + 1];
    }
    this.slots = slots;
  }

  /** Where the entry's combiner is in `objects`, or -1 for a number. */
  objectIndexOf(entry: number): number {
    return this.entries.view.getInt32(entry + OBJECT_INDEX, true);
  }

  get(entry: number): unknown {
    const index = this.objectIndexOf(entry);
    return index < 0 ? this.entries.view.getFloat64(entry, true) : this.objects[index];
  }

  set(entry: number, value: unknown): void {
    const index = this.objectIndexOf(entry);
    if (index >= 0) this.objects[index] = value;
    else if (typeof value === 'number') this.entries.view.setFloat64(entry, value, true);
    else this.entries.view.setInt32(entry + OBJECT_INDEX, this.objects.push(value) - 1, true);
  }

  /** Moves every key and its combiner to `writer`. */
  drainInto(writer: ShuffleWriter): void {
    const { view, length } = this.entries;
    for (let entry = 0; entry < length; entry += view.getInt32(entry + ENTRY_LENGTH, true)) {
      const keyLength = view.getInt32(entry + KEY_LENGTH, true);
      const keyEnd = entry + KEY + keyLength;
      const end = entry + view.getInt32(entry + ENTRY_LENGTH, true);
      writer.addEncoded(view, entry + KEY, keyEnd, keyEnd + (-keyLength & 3), end, this.get(entry));
    }
    this.entries.length = 0;
    this.slots.fill(0);
    this.objects = [];
    this.size = 0;
  }
}
