// The one interface to the places where files are kept. A path is absolute: local, or `scheme://authority/path`.
import { StoreError } from './errors.js';
import { Retries } from './retries.js';

/** How many small requests to a store are under way at once. */
export const CONCURRENT_REQUESTS = 16;
/** About as many names as one request gives. */
export const SAMPLED_NAMES = 1000;

/** A file or a folder. */
export interface Entry {
  path: string;
  isFolder: boolean;
  size: number;
  modifiedMs: number;
  /** Changes when the file does. */
  version: string;
  /** On a local disk, it tells a file from one that was put in its place. */
  inode?: number;
  /** When the inode was made, where the disk says. */
  bornMs?: number;
  /** Why it cannot be read, if it cannot. */
  problem?: Error;
}

/** What it takes to read a file that has been listed. */
export interface InputFile extends Pick<Entry, 'path' | 'size' | 'version' | 'inode'> {
  /** The bytes just before `size`, in Latin-1. A local file that still has them there may have grown since. */
  ending?: string;
  /** A local file to read in its place. */
  copy?: string;
}

/** A file that is being written. One call has to settle before the next. */
export interface Upload {
  write(bytes: Uint8Array): Promise<void>;
  /** An object store gives a receipt, and shows the file only once that is published. */
  finish(): Promise<string>;
  abort(): Promise<void>;
}

interface Common {
  stat(path: string): Promise<Entry | undefined>;
  /** What is directly in the folder, and has a name that is wanted. */
  list(folder: string, isWanted: (name: string) => boolean): Promise<Entry[]>;
  /** Some of the names in a folder, at a cost that does not grow with it. It gives nothing if there is no such folder. */
  sampleNames(folder: string): Promise<string[] | undefined>;
  /** The bytes from `start` up to `end`. It fails if the file is no longer that version. */
  read(file: InputFile, start: number, end: number): AsyncIterable<Uint8Array>;
  create(path: string): Upload;
  /** Removes a file, or a folder with all that is in it, if it is there. */
  remove(path: string): Promise<void>;
  /** The hosts that hold the byte at each of the file's offsets. */
  hostsOf?(file: InputFile, offsets: number[]): Promise<string[][]>;
}

export interface FileSystem extends Common {
  readonly kind: 'folders';
  /** Makes its parents too. */
  mkdir(path: string, mode?: number): Promise<void>;
  /** All at once or not at all. It replaces a file or an empty folder, and nothing else. */
  rename(from: string, to: string): Promise<void>;
  /** Where this is false, other tools can find a file missing while `rename` replaces it, and so can a listing. */
  replacesFilesAtOnce(path: string): boolean;
  /** Leaves a folder that has anything in it. */
  removeIfEmpty(folder: string): Promise<void>;
  /** Gives `path` the permissions of `model`. */
  copyMode(model: string, path: string): Promise<void>;
  /** The path without links, as far as it exists. */
  realPath(path: string): string;
}

export interface ObjectStore extends Common {
  readonly kind: 'objects';
  /** The files at any depth whose paths start with `prefix`. */
  listAll(prefix: string): Promise<Entry[]>;
  publish(path: string, receipt: string): Promise<void>;
  /** Writes a small file at once. It is refused with `false` unless what is there has that version, or is absent for `null`. */
  put(path: string, text: string, ifVersion?: string | null): Promise<boolean>;
  removeFile(path: string): Promise<void>;
  /** Drops the unpublished uploads whose paths start with `prefix` and are unwanted. */
  abandon(prefix: string, isUnwanted: (path: string) => boolean): Promise<void>;
}

export type Store = FileSystem | ObjectStore;

/** The environment variables that say where stores are, and who is asking. */
export type StoreVariables = Record<string, string | undefined>;

export async function joined(source: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of source) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export async function readText(store: Store, file: InputFile): Promise<string> {
  return (await joined(store.read(file, 0, file.size))).toString();
}

/** An object store's `remove` takes only what is under a name. */
export function removeFile(store: Store, path: string): Promise<void> {
  return store.kind === 'objects' ? store.removeFile(path) : store.remove(path);
}

/** Writes a new file, which is there as soon as this settles. */
export async function writeWhole(store: Store, path: string, content: string | Uint8Array): Promise<void> {
  const write = async (): Promise<string> => {
    const upload = store.create(path);
    await upload.write(typeof content === 'string' ? Buffer.from(content) : content);
    return upload.finish();
  };
  if (store.kind === 'objects') return store.publish(path, await write());
  // HDFS takes a file in one request. After that has broken off, a part of the file may be in the way of the next.
  await new Retries().run(() =>
    write().catch(async (error) => {
      if (error instanceof StoreError && error.isPassing) await store.remove(path);
      throw error;
    }),
  );
}
