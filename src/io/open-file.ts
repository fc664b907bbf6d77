import { closeSync, createReadStream, fstatSync, openSync } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { codeOf, FiresteelError, messageOf } from '../common/errors.js';
import { readFully } from '../common/files.js';
import { sharingAdvice } from '../common/mirror.js';
import { cannotRead, type InputFile, isUnchanged } from './listing.js';

export const CHUNK_BYTES: number = 64 * 1024;

/** An input file that is still the one that was listed. */
export class OpenFile {
  private fd: number;

  constructor(readonly file: InputFile) {
    try {
      this.fd = openSync(file.path, 'r');
    } catch (error) {
      throw cannotRead(file.path, error);
    }
  }

  /** Up to `length` bytes from `position`, in `buffer`. */
  read(buffer: Buffer, position: number, length: number = buffer.length): Buffer {
    const count = readFully(this.fd, buffer, 0, length, position);
    this.checkUnchanged();
    return buffer.subarray(0, count);
  }

  /** The inflated contents of a gzip file, of any number of members. */
  async *inflated(): AsyncGenerator<Buffer> {
    const compressed = createReadStream(this.file.path);
    const gunzip = createGunzip({ chunkSize: CHUNK_BYTES });
    try {
      for await (const chunk of pipeline(compressed, gunzip, () => {})) {
        this.checkUnchanged();
        yield chunk;
      }
    } catch (error) {
      if (!codeOf(error)?.startsWith('Z_')) throw error;
      const cause = codeOf(error) === 'Z_BUF_ERROR' ? 'is cut short' : `is not valid gzip (${messageOf(error)})`;
      throw new FiresteelError('BAD_INPUT', `${this.file.path} ${cause}. Copy it again, or leave it out.`);
    }
    // zlib stops quietly at a zero byte after a member. That is padding only if nothing else follows.
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let position = gunzip.bytesWritten; position < this.file.size; position += CHUNK_BYTES) {
      if (this.read(buffer, position).every((byte) => byte === 0)) continue;
      throw new FiresteelError(
        'BAD_INPUT',
        `${this.file.path} has more data after the end of its gzip stream. Compress it again.`,
      );
    }
  }

  private checkUnchanged(): void {
    if (isUnchanged(this.file, fstatSync(this.fd))) return;
    throw new FiresteelError(
      'INCONSISTENT',
      `${this.file.path} has changed since this RDD first read it, so its rows would be a mix of old and new. ` +
        `Read it with a new RDD, or copy a file that is still being written.${sharingAdvice()}`,
    );
  }

  close(): void {
    if (this.fd >= 0) closeSync(this.fd);
    this.fd = -1;
  }
}
