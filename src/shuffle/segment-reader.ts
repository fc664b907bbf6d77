import { crc32 } from 'node:zlib';
import { ByteReader, SLACK, viewOf } from '../codec/bytes.js';
import { wordAt } from '../codec/hash.js';
import { DamagedFile } from '../common/errors.js';
import { type Place, readPlace } from '../common/files.js';
import {
  BLOCK_HEADER,
  INDEX_ENTRY,
  indexCheck,
  type Output,
  RECORD_HEADER,
  type Run,
  type Workspace,
} from './format.js';

/** One partition of one run. */
export interface Segment {
  place: Place;
  start: number;
  length: number;
  largestBlock: number;
}

/** A thread's tasks mostly take partitions in order, so each read of an index serves the next several. */
const WINDOW_BYTES = 64 * INDEX_ENTRY;
const windows: WeakMap<Run, { first: number; entries: Buffer; view: DataView }> = new WeakMap();

function segmentOf(output: Output, run: Run, partition: number): Segment | undefined {
  let window = windows.get(run);
  let at = window === undefined ? -1 : (partition - window.first) * INDEX_ENTRY;
  if (window === undefined || at < 0 || at >= window.entries.length) {
    const position = run.indexAt + partition * INDEX_ENTRY;
    const entries = Buffer.allocUnsafe(Math.min(WINDOW_BYTES, output.sizeBytes - position));
    readPlace(output, entries, position, entries.length);
    window = { first: partition, entries, view: viewOf(entries) };
    windows.set(run, window);
    at = 0;
  }
  const { entries, view } = window;
  if (view.getInt32(at + 12, true) !== indexCheck(view, at, partition)) {
    throw new DamagedFile(output.file, 'has a damaged index');
  }
  const length = entries.readUIntLE(at + 6, 6);
  if (length === 0) return undefined;
  return { place: output, start: entries.readUIntLE(at, 6), length, largestBlock: Math.min(run.largestBlock, length) };
}

/** The segments of `partition` that hold anything, in the order of `outputs`. An error names all that are damaged. */
export function segmentsOf(outputs: Output[], partition: number): Segment[] {
  const segments: Segment[] = [];
  let damage: DamagedFile | undefined;
  for (const output of outputs) {
    try {
      for (const run of output.runs) {
        const segment = segmentOf(output, run, partition);
        if (segment !== undefined) segments.push(segment);
      }
    } catch (error) {
      if (!(error instanceof DamagedFile)) throw error;
      damage?.files.push(...error.files);
      damage ??= error;
    }
  }
  if (damage !== undefined) throw damage;
  return segments;
}

/** Steps through the records of a segment, holding one checked block at a time. */
export class SegmentReader {
  readonly input: ByteReader = new ByteReader();
  keyStart = 0;
  keyEnd = 0;
  recordEnd = 0;
  /** The first four bytes of the sort key, as a number that orders as they do. */
  rank = 0;
  private readonly buffer: Buffer;
  private position: number;
  private nextLength = -1;
  private nextChecksum = 0;

  constructor(
    private readonly segment: Segment,
    private readonly workspace: Workspace,
  ) {
    this.buffer = Buffer.allocUnsafe(segment.largestBlock + 2 * BLOCK_HEADER + SLACK);
    this.position = segment.start;
  }

  /** Moves to the next record. The bytes of the one before may be overwritten. */
  advance(): boolean {
    if (this.recordEnd >= this.input.end && !this.readBlock()) return false;
    const view = this.input.view;
    const start = this.recordEnd;
    this.keyStart = start + RECORD_HEADER;
    this.keyEnd = this.keyStart + view.getInt32(start, true);
    this.recordEnd = this.keyEnd + view.getInt32(start + 4, true);
    this.rank = wordAt(view, this.keyStart, this.keyEnd) ^ -0x80000000;
    return true;
  }

  /** One read takes a block and the header of the next. The first has no header yet, and takes the most it can need. */
  private readBlock(): boolean {
    const { buffer, segment } = this;
    const left = segment.start + segment.length - this.position;
    if (left <= 0) return false;
    const isFirst = this.nextLength < 0;
    const wanted = isFirst ? segment.largestBlock + 2 * BLOCK_HEADER : this.nextLength + BLOCK_HEADER;
    readPlace(segment.place, buffer, this.position, Math.min(left, wanted));
    if (isFirst) this.readHeader(0);
    const start = isFirst ? BLOCK_HEADER : 0;
    const end = start + this.nextLength;
    if (crc32(buffer.subarray(start, end)) !== this.nextChecksum) throw this.damaged();
    if (end < left) this.readHeader(end);
    this.position += end + BLOCK_HEADER;
    this.input.reset(buffer, end);
    this.recordEnd = start;
    this.workspace.noteInput(end);
    return true;
  }

  private readHeader(at: number): void {
    this.nextLength = this.buffer.readUInt32LE(at);
    this.nextChecksum = this.buffer.readUInt32LE(at + 4);
    if (this.nextLength === 0 || this.nextLength > this.segment.largestBlock) throw this.damaged();
  }

  private damaged(): DamagedFile {
    const { origin, file } = this.segment.place;
    return new DamagedFile(origin ?? file, 'fails its checksum');
  }
}
