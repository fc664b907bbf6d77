// The rows of one partition at rest: in memory while they are few, and otherwise in a file of checksummed batches.
import { closeSync, openSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { codeOf, DamagedFile } from '../common/errors.js';
import { readFully, withFile, writeFully } from '../common/files.js';

export interface Block {
  /** A path. A small block has its `batches` here instead. */
  file?: string;
  batches?: Uint8Array[];
  sizeBytes: number;
  /** Tells whether a recomputed block differs. */
  digest: string;
}

/** In a file, each batch follows its u32 length and u32 CRC-32. */
const HEADER_BYTES = 8;

export class BlockWriter {
  private held: Uint8Array[] = [];
  private file: string | undefined;
  private fd: number | undefined;
  private sizeBytes = 0;
  private checksum = 0;

  constructor(
    private readonly inlineBytes: number,
    private readonly newFile: () => string,
  ) {}

  add(batch: Uint8Array): void {
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeUInt32LE(batch.length, 0);
    header.writeUInt32LE(crc32(batch), 4);
    this.checksum = crc32(header, this.checksum);
    this.sizeBytes += HEADER_BYTES + batch.length;
    this.held.push(header, batch);
    if (this.sizeBytes <= this.inlineBytes) return;
    this.file ??= this.newFile();
    this.fd ??= openSync(this.file, 'wx');
    for (const bytes of this.held) writeFully(this.fd, bytes);
    this.held = [];
  }

  finish(): Block {
    this.close();
    const block = { sizeBytes: this.sizeBytes, digest: `${this.sizeBytes}:${this.checksum}` };
    if (this.file !== undefined) return { ...block, file: this.file };
    return { ...block, batches: this.held.filter((_, i) => i % 2 === 1) };
  }

  close(): void {
    const fd = this.fd;
    this.fd = undefined;
    if (fd !== undefined) closeSync(fd);
  }
}

/** The batches of a block. No file stays open between them. */
export function* readBlock({ file, batches, sizeBytes }: Block): Generator<Uint8Array> {
  if (file === undefined) {
    yield* batches ?? [];
    return;
  }
  const header = Buffer.alloc(HEADER_BYTES);
  const readBatch = (fd: number, position: number): Uint8Array => {
    const length = readFully(fd, header, 0, HEADER_BYTES, position) === HEADER_BYTES ? header.readUInt32LE(0) : 0;
    if (length === 0 || position + HEADER_BYTES + length > sizeBytes) throw new DamagedFile(file, 'is damaged');
    const batch = Buffer.allocUnsafeSlow(length);
    const isWhole = readFully(fd, batch, 0, length, position + HEADER_BYTES) === length;
    if (!isWhole || crc32(batch) !== header.readUInt32LE(4)) throw new DamagedFile(file, 'fails its checksum');
    return batch;
  };
  for (let position = 0; position < sizeBytes; ) {
    let batch: Uint8Array;
    try {
      batch = withFile(file, 'r', (fd) => readBatch(fd, position));
    } catch (error) {
      throw codeOf(error) === 'ENOENT' ? new DamagedFile(file, 'is missing') : error;
    }
    position += HEADER_BYTES + batch.length;
    yield batch;
  }
}
