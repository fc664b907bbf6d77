import { rmSync } from 'node:fs';
import { bufferOf } from '../codec/bytes.js';
import type { ClassTable } from '../codec/classes.js';
import { ValueReader } from '../codec/value-reader.js';
import { ValueWriter } from '../codec/value-writer.js';
import { type Block, BlockWriter, readBlock } from './block.js';

/** A few primitives need no copying, and that is all that most keys of a join have. */
const MAX_HELD = 32;
const MAX_HELD_LENGTH = 1024;

export interface ReplaySpace {
  /** How many bytes to keep in memory. */
  mergeBytes: number;
  newFile(): string;
  onEnd(action: () => void): void;
  metrics: { spilledBytes: number };
}

/** Any number of values, to be read any number of times, each time as fresh copies. Add them all, then `rewind`. */
export class Replay {
  private readonly held: unknown[] = [];
  private heldCount = 0;
  private readonly writer: ValueWriter;
  private readonly reader: ValueReader;
  private spill: BlockWriter | undefined = undefined;
  private spilled: Block | undefined = undefined;
  // Reading goes through the held values, the spilled batches, and the bytes that are still in the writer.
  private index = 0;
  private batches: Iterator<Uint8Array> | undefined = undefined;
  private isTailUnread = false;

  constructor(
    classes: ClassTable,
    private readonly space: ReplaySpace,
  ) {
    this.writer = new ValueWriter(classes);
    this.reader = new ValueReader(classes);
    space.onEnd(() => this.spill?.close());
  }

  clear(): void {
    this.heldCount = 0;
    this.writer.out.length = 0;
    if (this.spilled?.file !== undefined) rmSync(this.spilled.file);
    this.spill = undefined;
    this.spilled = undefined;
  }

  add(value: unknown): void {
    const { out } = this.writer;
    const isSmall = typeof value === 'string' ? value.length < MAX_HELD_LENGTH : typeof value === 'number';
    if (isSmall && this.heldCount < MAX_HELD && out.length === 0 && this.spill === undefined) {
      this.held[this.heldCount++] = value;
      return;
    }
    this.writer.write(value, 'value');
    if (out.length < this.space.mergeBytes / 4) return;
    this.spill ??= new BlockWriter(0, () => this.space.newFile());
    this.spill.add(out.written());
    this.space.metrics.spilledBytes += out.length;
    out.length = 0;
  }

  rewind(): void {
    this.spilled ??= this.spill?.finish();
    this.index = 0;
    this.batches = this.spilled && readBlock(this.spilled);
    this.isTailUnread = this.writer.out.length > 0;
    this.reader.input.end = 0;
  }

  hasValue(): boolean {
    const { input } = this.reader;
    if (this.index < this.heldCount || input.position < input.end) return true;
    const batch = this.batches?.next().value;
    if (batch !== undefined) input.reset(bufferOf(batch));
    else if (this.isTailUnread) {
      input.reset(this.writer.out.bytes, this.writer.out.length);
      this.isTailUnread = false;
    } else return false;
    return true;
  }

  takeValue(): unknown {
    return this.index < this.heldCount ? this.held[this.index++] : this.reader.read();
  }
}
