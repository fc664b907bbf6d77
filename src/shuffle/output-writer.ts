import { closeSync, openSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { ByteWriter } from '../codec/bytes.js';
import { writeFully } from '../common/files.js';
import {
  BLOCK_BYTES,
  BLOCK_HEADER,
  endOf,
  INDEX_ENTRY,
  indexCheck,
  type Output,
  type Run,
  type Workspace,
} from './format.js';

const FLUSH_BYTES = 256 * 1024;

/** Writes runs of sorted records. It opens a file only once it has more than will stay in memory. */
export class OutputWriter {
  readonly runs: Run[] = [];
  private readonly out: ByteWriter = new ByteWriter(1024);
  private readonly segmentEnds: number[] = [];
  private file: string | undefined;
  private fd: number | undefined;
  private flushed = 0;
  private runStart = 0;
  private blockStart = -1;
  private largestBlock = 0;

  constructor(private readonly workspace: Workspace) {}

  /** Adds a record to the current segment. */
  add(source: DataView, start: number, end: number): void {
    const out = this.out;
    if (this.blockStart < 0) this.blockStart = out.skip(BLOCK_HEADER);
    out.copy(source, start, end);
    if (out.length - this.blockStart >= BLOCK_BYTES) this.endBlock();
  }

  /** Adds the records that start at some of `offsets`. */
  addAll(source: DataView, offsets: Uint32Array, from: number, to: number): void {
    for (let i = from; i < to; i++) this.add(source, offsets[i], endOf(source, offsets[i]));
  }

  private endBlock(): void {
    const { out, blockStart } = this;
    if (blockStart < 0) return;
    const records = out.bytes.subarray(blockStart + BLOCK_HEADER, out.length);
    out.view.setUint32(blockStart, records.length, true);
    out.view.setUint32(blockStart + 4, crc32(records), true);
    this.largestBlock = Math.max(this.largestBlock, records.length);
    this.blockStart = -1;
    if (out.length >= FLUSH_BYTES) this.flush();
  }

  /** Moves on to the next partition. */
  endSegment(): void {
    this.endBlock();
    this.segmentEnds.push(this.flushed + this.out.length);
  }

  endRun(): void {
    const out = this.out;
    const indexStart = out.length;
    this.runs.push({ indexAt: this.flushed + indexStart, largestBlock: this.largestBlock });
    let start = this.runStart;
    for (const [partition, end] of this.segmentEnds.entries()) {
      const at = out.skip(INDEX_ENTRY);
      out.bytes.writeUIntLE(start, at, 6);
      out.bytes.writeUIntLE(end - start, at + 6, 6);
      out.view.setInt32(at + 12, indexCheck(out.view, at, partition), true);
      start = end;
    }
    this.segmentEnds.length = 0;
    this.largestBlock = 0;
    this.runStart = this.flushed + out.length;
  }

  private flush(): void {
    if (this.fd === undefined) {
      this.file = this.workspace.newFile();
      this.fd = openSync(this.file, 'wx');
      this.workspace.onEnd(() => this.close());
    }
    writeFully(this.fd, this.out.written());
    this.flushed += this.out.length;
    this.out.length = 0;
  }

  private close(): void {
    const fd = this.fd;
    this.fd = undefined;
    if (fd !== undefined) closeSync(fd);
  }

  /** An output of at most `inlineBytes` comes back as bytes, and any other as a file. */
  finish(inlineBytes: number): Output {
    const sizeBytes = this.flushed + this.out.length;
    const output: Output = { runs: this.runs, sizeBytes };
    if (this.file === undefined && sizeBytes <= inlineBytes) return { ...output, bytes: this.out.take() };
    this.flush();
    this.close();
    return { ...output, file: this.file };
  }
}
