// An output file as a task writes it, which is synchronously wherever it is.
import { closeSync, existsSync, fsyncSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { FiresteelError } from '../common/errors.js';
import { writeFully } from '../common/files.js';
import { sharingAdvice } from '../common/mirror.js';
import { isRemote } from '../stores/paths.js';
import type { Streams } from './streams.js';

export interface NewFile {
  /** The bytes may be reused afterwards. */
  write(bytes: Uint8Array): void;
  /** Gives the receipt that publishes it in an object store. */
  finish(): string;
  /** Gives it up, unless it is finished. */
  close(): void;
}

export interface NewFileOptions {
  /** On a local disk, `finish` waits until the data is there and not only in the cache. */
  isDurable?: boolean;
  /** In an object store, `finish` makes the file appear. */
  isPublished?: boolean;
}

/** Its folder has been made by the driver. */
export function newFile(path: string, streams: Streams, { isDurable, isPublished = false }: NewFileOptions): NewFile {
  if (isRemote(path)) {
    const id = streams.create(path);
    return {
      write: (bytes) => streams.write(id, bytes),
      finish: () => streams.finish(id, isPublished),
      close: () => streams.close(id),
    };
  }
  if (!existsSync(dirname(path))) {
    // The user knows the folder above firesteel's own.
    const parent = path.replace(/[\\/]\.?firesteel-[0-9a-f]{8}.*$/s, '');
    throw new FiresteelError(
      'BAD_OUTPUT',
      `A task cannot find the folder that was made for it in ${parent}.${sharingAdvice()}`,
    );
  }
  let fd = openSync(path, 'wx');
  const close = (): void => {
    const open = fd;
    fd = -1;
    if (open >= 0) closeSync(open);
  };
  const finish = (): string => {
    if (isDurable) fsyncSync(fd);
    close();
    return '';
  };
  return { write: (bytes) => writeFully(fd, bytes), finish, close };
}
