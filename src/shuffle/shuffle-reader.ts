// The reduce side of a shuffle: decodes the records of a merge, one by one or key by key.
import { ByteReader, ByteWriter } from '../codec/bytes.js';
import type { ClassTable } from '../codec/classes.js';
import { compareBytes } from '../codec/hash.js';
import { invert, readKey } from '../codec/key.js';
import { ValueReader } from '../codec/value-reader.js';
import { HASH_BYTES, type Order } from './format.js';
import type { Merger } from './merger.js';
import type { SegmentReader } from './segment-reader.js';
import { ORIGINAL_KEY } from './shuffle-writer.js';

export class RecordDecoder {
  private readonly values: ValueReader;
  private readonly inverted: ByteWriter = new ByteWriter();
  private readonly invertedInput: ByteReader = new ByteReader();

  constructor(
    private readonly order: Order,
    classes: ClassTable,
  ) {
    this.values = new ValueReader(classes);
  }

  key({ input, keyStart, keyEnd }: SegmentReader): unknown {
    if (input.bytes[keyEnd] === ORIGINAL_KEY) {
      input.position = keyEnd + 1;
      this.values.input = input;
      return this.values.read();
    }
    if (this.order !== 'descending') {
      input.position = this.order === 'hash' ? keyStart + HASH_BYTES : keyStart;
      return readKey(input);
    }
    const inverted = this.inverted;
    inverted.length = 0;
    inverted.copy(input.view, keyStart, keyEnd);
    invert(inverted.bytes, 0, inverted.length);
    return readKey(this.invertedInput.reset(inverted.bytes, inverted.length));
  }

  value({ input, keyEnd }: SegmentReader): unknown {
    input.position = keyEnd;
    this.values.input = input;
    if (input.bytes[keyEnd] === ORIGINAL_KEY) {
      input.position++;
      this.values.read();
    }
    return this.values.read();
  }
}

/** Steps through the keys of a merge, and through the values of each. */
export class GroupReader {
  /** The current key, as its first record has it. */
  key: unknown = undefined;
  hasValue = false;
  /** Roughly what the values of this key that have been read would take of the heap, in one array. */
  heapBytes = 0;
  private readonly sortKey: ByteWriter = new ByteWriter();
  private rank = 0;

  constructor(
    private readonly merger: Merger,
    private readonly decoder: RecordDecoder,
  ) {}

  /** Moves to the next key, passing over any values of this one that were not read. */
  nextKey(): boolean {
    while (this.hasValue) this.step();
    const record = this.merger.current;
    if (record === undefined) return false;
    this.sortKey.length = 0;
    this.sortKey.copy(record.input.view, record.keyStart, record.keyEnd);
    this.rank = record.rank;
    this.key = this.decoder.key(record);
    this.hasValue = true;
    this.heapBytes = 0;
    return true;
  }

  nextValue(): unknown {
    const record = this.merger.current as SegmentReader;
    const value = this.decoder.value(record);
    // A growing array needs its old and its new elements at once, and a string keeps its whole record alive.
    this.heapBytes += typeof value === 'number' ? 20 : 60 + record.recordEnd - record.keyStart;
    this.step();
    return value;
  }

  private step(): void {
    this.merger.advance();
    const record = this.merger.current;
    const { view, length } = this.sortKey;
    this.hasValue =
      record !== undefined &&
      record.rank === this.rank &&
      compareBytes(view, 4, length, record.input.view, record.keyStart + 4, record.keyEnd) === 0;
  }
}
