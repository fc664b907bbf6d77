// An input file as a task reads it, which is synchronously wherever it is. Reading fails if it is no longer the file
// that was listed.
import { closeSync } from 'node:fs';
import { FiresteelError } from '../common/errors.js';
import { readFully } from '../common/files.js';
import { KB, MB, showSize } from '../common/text.js';
import { checkUnchanged, openInput } from '../stores/local.js';
import { isRemote } from '../stores/paths.js';
import type { InputFile } from '../stores/store.js';
import { type Compression, compressionOf } from './compression.js';
import { expandChunks } from './decompress.js';
import type { Streams } from './streams.js';
import { parsing } from './unreadable.js';

const CHUNK_BYTES = 64 * KB;
/** A remote file up to this size is fetched whole, in one request, however it is read. */
const SMALL_BYTES = MB;

export class OpenFile {
  readonly path: string;
  readonly size: number;
  readonly isRemote: boolean;
  /** How the whole file is compressed, if `chunks` has to expand it. */
  readonly compression: Compression | undefined;
  private readonly isGzip: boolean;
  private fd: number | undefined;
  private fetching: number | undefined;
  private whole: Buffer | undefined;

  /** A small remote file starts to come at once. With `isRaw`, it is not expanded, whatever its name. */
  constructor(
    readonly file: InputFile,
    private readonly streams: Streams,
    isRaw = false,
    private readonly chunkBytes: number = CHUNK_BYTES,
  ) {
    this.path = file.path;
    this.size = file.size;
    this.isRemote = isRemote(file.path);
    this.compression = isRaw ? undefined : compressionOf(file.path);
    this.isGzip = this.compression === 'gzip';
    if (this.isRemote && file.size <= SMALL_BYTES) this.fetching = streams.open(file, 0, file.size, this.isGzip);
  }

  private takeFetch(): Iterable<Buffer> | undefined {
    const { fetching } = this;
    this.fetching = undefined;
    return fetching === undefined ? undefined : this.streams.chunks(fetching);
  }

  /** The stored bytes from `start` up to `end`, or to the end of the file, in `buffer` or else in memory of their own. */
  read(start: number, end: number, buffer?: Buffer): Buffer {
    const length = Math.max(0, Math.min(end, this.size) - start);
    const into = buffer?.subarray(0, length) ?? Buffer.allocUnsafeSlow(length);
    if (!this.isRemote) {
      this.fd ??= openInput(this.file.copy ?? this.path);
      readFully(this.fd, into, 0, length, start);
      checkUnchanged(this.file, this.fd);
    } else if (this.size <= SMALL_BYTES && !this.isGzip) {
      this.whole ??= Buffer.concat([...(this.takeFetch() ?? [])]);
      this.whole.copy(into, 0, Math.min(start, this.size), start + length);
    } else {
      let filled = 0;
      for (const chunk of this.streams.chunks(this.streams.open(this.file, start, start + length)))
        filled += chunk.copy(into, filled);
    }
    return into;
  }

  /** The same range in order, or all that a compressed file expands to. Each chunk is valid until the next. */
  chunks(start = 0, end: number = this.size): Generator<Buffer> {
    const { path, compression, size } = this;
    if (compression === undefined || compression === 'gzip') return this.fetched(start, end);
    return parsing(path, compression, this.sliced(expandChunks(compression, this.fetched(0, size))));
  }

  private *sliced(chunks: Iterable<Buffer>): Generator<Buffer> {
    const { chunkBytes } = this;
    for (const chunk of chunks)
      for (let at = 0; at < chunk.length; at += chunkBytes) yield chunk.subarray(at, at + chunkBytes);
  }

  /** The stream service has inflated gzip already. */
  private *fetched(start: number, end: number): Generator<Buffer> {
    const { chunkBytes, streams } = this;
    if (this.isGzip || (this.isRemote && this.size > SMALL_BYTES)) {
      yield* this.sliced(this.takeFetch() ?? streams.chunks(streams.open(this.file, start, end, this.isGzip)));
      return;
    }
    const buffer = Buffer.allocUnsafe(Math.min(chunkBytes, end - start));
    for (let at = start; at < end; at += chunkBytes) yield this.read(at, Math.min(end, at + chunkBytes), buffer);
  }

  /** All of it, if that is at most `maxBytes`. */
  contents(maxBytes: number): Buffer {
    const chunks: Buffer[] = [];
    const isCompressed = this.compression !== undefined;
    let length = isCompressed ? 0 : this.size;
    if (!isCompressed && length <= maxBytes) return this.read(0, length);
    for (const chunk of isCompressed ? this.chunks() : []) {
      length += chunk.length;
      if (length > maxBytes) break;
      chunks.push(Buffer.from(chunk));
    }
    if (length <= maxBytes) return Buffer.concat(chunks);
    const remedy = 'Read it by lines with textFile, or raise executorMemory.';
    throw new FiresteelError(
      'TOO_LARGE',
      `${this.path} is over ${showSize(maxBytes)}, which is more than a task can hold. ${remedy}`,
    );
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    if (this.fetching !== undefined) this.streams.close(this.fetching);
    this.fd = this.fetching = this.whole = undefined;
  }
}
