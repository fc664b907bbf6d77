// The rows of one partition at rest: in memory while they are few, and otherwise in a file of checksummed batches.
import { closeSync, openSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { DamagedFile } from '../common/errors.js';
import { type Place, readPlace, writeFully } from '../common/files.js';
import { type Pages, readPages, viewOfPages } from './pages.js';

export interface Block {
  /** A path. A small block has its `batches` here instead. */
  file?: string;
  batches?: Uint8Array[];
  /** Where the bytes of the file are in shared memory, for a cached block that a task is reading. */
  pages?: Pages;
  sizeBytes: number;
  /** Tells whether a recomputed block differs. */
  digest: string;
  /** The executor that has a cached block, once the driver has been told of it. */
  executorId?: number;
}

/** In a file, each batch follows its u32 length and u32 CRC-32, which are aligned so that columns can be read in place. */
const HEADER_BYTES = 8;

function alignedFrom(position: number): number {
  return HEADER_BYTES * Math.ceil(position / HEADER_BYTES);
}

/** The bytes that a block's file would hold. */
export function framed(batches: Uint8Array[]): Buffer {
  const pieces: Uint8Array[] = [];
  const framer = new BatchFramer((bytes) => pieces.push(bytes));
  for (const batch of batches) framer.add(batch);
  return Buffer.concat(pieces);
}

/** Turns batches into the bytes of a block's file. */
export class BatchFramer {
  sizeBytes = 0;
  private checksum = 0;

  constructor(private readonly emit: (bytes: Uint8Array) => void) {}

  add(batch: Uint8Array): void {
    const padding = alignedFrom(this.sizeBytes) - this.sizeBytes;
    const header = Buffer.alloc(padding + HEADER_BYTES);
    header.writeUInt32LE(batch.length, padding);
    header.writeUInt32LE(crc32(batch), padding + 4);
    this.checksum = crc32(header, this.checksum);
    this.sizeBytes += header.length + batch.length;
    this.emit(header);
    this.emit(batch);
  }

  summary(): Block {
    return { sizeBytes: this.sizeBytes, digest: `${this.sizeBytes}:${this.checksum}` };
  }
}

export class BlockWriter {
  private held: Uint8Array[] = [];
  private readonly framer: BatchFramer = new BatchFramer((bytes) => this.held.push(bytes));
  private file: string | undefined;
  private fd: number | undefined;

  constructor(
    private readonly inlineBytes: number,
    private readonly newFile: () => string,
  ) {}

  add(batch: Uint8Array): void {
    this.framer.add(batch);
    if (this.framer.sizeBytes <= this.inlineBytes) return;
    this.file ??= this.newFile();
    this.fd ??= openSync(this.file, 'wx');
    for (const bytes of this.held) writeFully(this.fd, bytes);
    this.held = [];
  }

  finish(): Block {
    this.close();
    const block = this.framer.summary();
    if (this.file !== undefined) return { ...block, file: this.file };
    return { ...block, batches: this.held.filter((_, i) => i % 2 === 1) };
  }

  close(): void {
    const fd = this.fd;
    this.fd = undefined;
    if (fd !== undefined) closeSync(fd);
  }
}

/** Fills `into` with the bytes of a block's file from `position`, wherever they are. */
export function readBlockBytes(block: Place & Pick<Block, 'pages'>, into: Uint8Array, position: number): void {
  if (block.pages === undefined) readPlace(block, into, position, into.length);
  else readPages(block.pages, into, position);
}

/** The batches of a block, each valid until the next and only to be read. No file stays open between them. */
export function* readBlock(
  block: Place & Omit<Block, 'digest'>,
  isChecked: boolean = !block.pages,
): Generator<Uint8Array> {
  const { batches, sizeBytes, origin = block.file } = block;
  if (origin === undefined) {
    yield* batches ?? [];
    return;
  }
  const header = Buffer.alloc(HEADER_BYTES);
  let buffer = Buffer.alloc(0);
  for (let position = 0; position < sizeBytes; ) {
    readBlockBytes(block, header, position);
    const length = header.readUInt32LE(0);
    position += HEADER_BYTES;
    if (length === 0 || position + length > sizeBytes) throw new DamagedFile(origin, 'is damaged');
    let batch = block.pages && viewOfPages(block.pages, position, length);
    if (batch === undefined) {
      if (length > buffer.length) buffer = Buffer.allocUnsafeSlow(Math.ceil(1.25 * length));
      batch = buffer.subarray(0, length);
      readBlockBytes(block, batch, position);
    }
    if (isChecked && crc32(batch) !== header.readUInt32LE(4)) throw new DamagedFile(origin, 'fails its checksum');
    position = alignedFrom(position + length);
    yield batch;
  }
}
