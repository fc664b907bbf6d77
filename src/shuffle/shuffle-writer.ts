// The map side of a shuffle. Rows are encoded as they come into one buffer, which is sorted and spilled as a run
// whenever it is full.
import { rmSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { ByteWriter } from '../codec/bytes.js';
import type { ClassTable } from '../codec/classes.js';
import type { Hash } from '../codec/hash.js';
import { invert, writeKey } from '../codec/key.js';
import { type KeyTypes, noKeyTypes, noteKey } from '../codec/key-types.js';
import { RESERVED } from '../codec/tags.js';
import { ValueWriter } from '../codec/value-writer.js';
import { endOf, HASH_BYTES, type MapOutput, type Order, RECORD_HEADER, type Workspace } from './format.js';
import { merge } from './merger.js';
import { OutputWriter } from './output-writer.js';
import { RadixSorter, SORTING_BYTES } from './radix-sort.js';
import type { Router } from './routers.js';
import { segmentsOf } from './segment-reader.js';

/** Marks a value that is preceded by its key as the user wrote it, where the sort key would not give that back. */
export const ORIGINAL_KEY: number = RESERVED;
/** Reducers merge this many runs of an output themselves, which costs less than another pass over the data here. */
const MAX_RUNS = 4;
/** Each record is preceded in the buffer by its partition. */
const PARTITION_BYTES = 4;

/** Buffers are reused from task to task, because their memory is freed late, and slow to touch for the first time. */
const spareBuffers: ByteWriter[] = [];

export class ShuffleWriter {
  private readonly out: ByteWriter;
  private readonly values: ValueWriter;
  private readonly output: OutputWriter;
  private readonly hash: Hash;
  private readonly headerBytes: number;
  /** How many of the records in the buffer each partition has. */
  private readonly counts: Uint32Array;
  private readonly keyTypes: KeyTypes = noKeyTypes();
  private count = 0;
  private totalBytes = 0;
  private checksum = 0;
  private isReleased = false;

  constructor(
    private readonly order: Order,
    private readonly router: Router,
    classes: ClassTable,
    private readonly workspace: Workspace,
  ) {
    this.out = spareBuffers.pop() ?? new ByteWriter(workspace.sortBytes + 64 * 1024);
    this.values = new ValueWriter(classes, this.out);
    this.output = new OutputWriter(workspace);
    this.hash = workspace.hash;
    this.counts = new Uint32Array(router.count);
    this.headerBytes = PARTITION_BYTES + RECORD_HEADER + (order === 'hash' ? HASH_BYTES : 0);
    workspace.onEnd(() => this.release());
  }

  add(key: unknown, value: unknown): void {
    const start = this.out.skip(this.headerBytes);
    const isExact = writeKey(this.out, key);
    this.endKey(start);
    this.endPair(start, isExact, key, value);
  }

  /** Adds a pair that is sorted by `rank` among those with its key. */
  addRanked(key: unknown, rank: unknown, value: unknown): void {
    const start = this.out.skip(this.headerBytes);
    const isExact = writeKey(this.out, key);
    this.endKey(start);
    writeKey(this.out, rank);
    this.setKeyLength(start);
    this.endPair(start, isExact, key, value);
  }

  private endPair(start: number, isExact: boolean, key: unknown, value: unknown): void {
    const out = this.out;
    if (!isExact || this.order === 'arrival') {
      out.byte(ORIGINAL_KEY);
      this.values.write(key, 'key');
    }
    this.endRecord(start, value);
  }

  /** Adds a key that is encoded already. What lies between `rest` and `end` is its `ORIGINAL_KEY`, if any. */
  addEncoded(source: DataView, keyStart: number, keyEnd: number, rest: number, end: number, value: unknown): void {
    const start = this.out.skip(this.headerBytes);
    this.out.copy(source, keyStart, keyEnd);
    this.endKey(start);
    this.out.copy(source, rest, end);
    this.endRecord(start, value);
  }

  private endKey(start: number): void {
    const out = this.out;
    const keyStart = start + this.headerBytes;
    noteKey(this.keyTypes, out.view, out.bytes, keyStart);
    const hash = this.hash(out.view, keyStart, out.length);
    const partition = this.router.route(out, keyStart, hash);
    out.view.setInt32(start, partition, true);
    this.counts[partition]++;
    if (this.order === 'hash') out.view.setInt32(keyStart - HASH_BYTES, hash);
    else if (this.order === 'descending') invert(out.bytes, keyStart, out.length);
    else if (this.order === 'arrival') out.length = keyStart;
    this.setKeyLength(start);
  }

  private setKeyLength(start: number): void {
    const out = this.out;
    out.view.setInt32(start + PARTITION_BYTES, out.length - start - PARTITION_BYTES - RECORD_HEADER, true);
  }

  private endRecord(start: number, value: unknown): void {
    const out = this.out;
    this.values.write(value, 'value');
    const record = start + PARTITION_BYTES;
    out.view.setInt32(record + 4, out.length - record - RECORD_HEADER - out.view.getInt32(record, true), true);
    if (out.length + ++this.count * SORTING_BYTES < this.workspace.sortBytes) return;
    this.workspace.metrics.spilledBytes += out.length;
    this.writeRun();
  }

  private writeRun(): void {
    const sorter = new RadixSorter(this.out, this.count);
    const { view, length } = this.out;
    const { output, counts: ends } = this;
    this.totalBytes += length;
    this.checksum = crc32(this.out.written(), this.checksum);
    for (let partition = 0, total = 0; partition < ends.length; partition++) {
      const count = ends[partition];
      ends[partition] = total;
      total += count;
    }
    for (let at = 0; at < length; at = endOf(view, at + PARTITION_BYTES)) {
      sorter.place(ends[view.getInt32(at, true)]++, at + PARTITION_BYTES);
    }
    const emit = (start: number, end: number): void => output.addAll(view, sorter.offsets, start, end);
    for (let partition = 0, start = 0; partition < ends.length; start = ends[partition++]) {
      sorter.sort(start, ends[partition], emit);
      output.endSegment();
    }
    ends.fill(0);
    this.output.endRun();
    this.out.length = 0;
    this.count = 0;
  }

  private release(): void {
    if (this.isReleased) return;
    this.isReleased = true;
    this.out.length = 0;
    // One that grew to take a huge row is let go.
    if (this.out.bytes.length < this.workspace.sortBytes + 1024 * 1024) spareBuffers.push(this.out);
  }

  /** Ends the output. One of at most `inlineBytes` stays in memory. */
  finish(inlineBytes: number): MapOutput {
    if (this.count > 0) this.writeRun();
    this.release();
    const digest = `${this.totalBytes}:${this.checksum}`;
    const spilled = this.output.finish(inlineBytes);
    if (spilled.runs.length <= MAX_RUNS) return { ...spilled, digest, keyTypes: this.keyTypes };
    const merged = new OutputWriter(this.workspace);
    for (let partition = 0; partition < this.router.count; partition++) {
      merge(segmentsOf([spilled], partition), this.workspace).drainInto(merged);
    }
    merged.endRun();
    if (spilled.file !== undefined) rmSync(spilled.file);
    return { ...merged.finish(inlineBytes), digest, keyTypes: this.keyTypes };
  }
}
