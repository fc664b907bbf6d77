// The files that a stream's state is in. Each is written once under a new name, and removed when no commit names it.
import { randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, openSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import pMap from 'p-map';
import { FiresteelError } from '../../common/errors.js';
import { storeOf } from '../../stores/index.js';
import { childOf, isRemote } from '../../stores/paths.js';
import {
  CONCURRENT_REQUESTS,
  type InputFile,
  readText,
  removeFile,
  type Store,
  writeWhole,
} from '../../stores/store.js';
import { KeptFiles } from './kept-files.js';

/** Where tasks put files. */
export interface DataPlace {
  path: string;
  /** Whether files have to outlast the machine's power. */
  isDurable: boolean;
}

export interface DataFile {
  name: string;
  size: number;
  /** The CRC-32 of a file of JSON, from version 2. The other kinds have their own inside. */
  sum?: number;
}

export function damagedFile(path: string, problem = 'is damaged'): FiresteelError {
  return new FiresteelError('BAD_INPUT', `${path} ${problem}. Restore the whole checkpoint folder from a copy.`);
}

export function newDataName(extension: string): string {
  return `${randomBytes(9).toString('hex')}.${extension}`;
}

export function inputOf({ path }: Pick<DataPlace, 'path'>, { name, size }: DataFile): InputFile {
  return { path: childOf(path, name), size, version: '', ending: '' };
}

/** Waits until a local file, or the names in a local folder, are on the disk. */
export function flush(path: string): void {
  if (isRemote(path) || process.platform === 'win32') return;
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

export class DataFolder {
  private constructor(
    readonly store: Store,
    readonly place: DataPlace,
    private readonly kept: KeptFiles | undefined,
  ) {}

  static async open(place: DataPlace): Promise<DataFolder> {
    const store = await storeOf(place.path);
    if (place.isDurable && store.kind === 'folders') await store.mkdir(place.path);
    return new DataFolder(store, place, place.isDurable ? undefined : new KeptFiles(place.path));
  }

  /** In the scratch folder, puts back what a cleaner of temporary files has removed. Returns whether it had been there. */
  mend(): boolean {
    return this.kept?.mend() ?? false;
  }

  /** Says which files `mend` has to be able to put back. */
  keep(live: Set<string>): void {
    this.kept?.keep(live);
  }

  async writeJson(value: unknown): Promise<DataFile> {
    const [name, text] = [newDataName('json'), JSON.stringify(value)];
    await writeWhole(this.store, childOf(this.place.path, name), text);
    if (this.place.isDurable) flush(childOf(this.place.path, name));
    return { name, size: Buffer.byteLength(text), sum: crc32(text) };
  }

  async readJson<T>(file: DataFile): Promise<T> {
    const input = inputOf(this.place, file);
    const text = await readText(this.store, input);
    try {
      if ((file.sum ?? crc32(text)) === crc32(text)) return JSON.parse(text);
    } catch {
      // It is refused below.
    }
    throw damagedFile(input.path);
  }

  /** The names that are there. */
  async names(): Promise<Set<string>> {
    const names: Set<string> = new Set();
    await this.store.list(this.place.path, (name) => !names.add(name));
    return names;
  }

  /** Removes what `commit` leaves unnamed. They are listed first, so a driver that has been replaced never gets to remove any. */
  async sweepAfter(live: Set<string>, commit: () => Promise<void>): Promise<void> {
    const { store, place } = this;
    this.mend();
    const unused = [...(await this.names())].filter((name) => !live.has(name) && /^[0-9a-f]{18}\./.test(name));
    if (place.isDurable && live.size > 0) flush(place.path);
    await commit();
    await pMap(unused, (name) => removeFile(store, childOf(place.path, name)), { concurrency: CONCURRENT_REQUESTS });
  }

  async close(): Promise<void> {
    this.kept?.close();
    if (!this.place.isDurable) await this.store.remove(this.place.path);
  }
}
