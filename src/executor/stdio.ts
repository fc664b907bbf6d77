// A worker's console output normally goes by way of the main thread, where it can be lost or overtaken.
// This writes it straight to the descriptors, so it is out by the time that the task ends.
import { writeSync } from 'node:fs';
import { codeOf } from '../common/errors.js';

/** The driver's standard error. The executor's own is a pipe, from which the driver learns why it crashed. */
export const DRIVER_STDERR = 4;

const pause = new Int32Array(new SharedArrayBuffer(4));

function writeAll(fd: number, bytes: Uint8Array): void {
  for (let done = 0; done < bytes.length; ) {
    try {
      done += writeSync(fd, bytes, done);
    } catch (error) {
      // A full pipe is waited for. One that has been closed, as by `| head`, takes no more.
      if (codeOf(error) !== 'EAGAIN') return;
      Atomics.wait(pause, 0, 0, 1);
    }
  }
}

export function writeDirectly(stream: NodeJS.WriteStream, fd: number): void {
  stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    const encoding = typeof rest[0] === 'string' ? (rest[0] as BufferEncoding) : 'utf8';
    writeAll(fd, typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk);
    const callback = rest.at(-1);
    if (typeof callback === 'function') process.nextTick(callback);
    return true;
  };
}
