// Local disks. The calls that a commit makes are synchronous inside, so nothing else in the program runs between its steps.
import {
  chmodSync,
  closeSync,
  existsSync,
  fstatSync,
  lstatSync,
  mkdirSync,
  opendirSync,
  openSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  type Stats,
  statSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, FiresteelError } from '../common/errors.js';
import { readFully, writeFully } from '../common/files.js';
import { isOnOtherHost } from '../common/mirror.js';
import { removeFolder } from '../common/owner.js';
import { KB } from '../common/text.js';
import { cannotRead, hasChanged } from './errors.js';
import { areaOf, foldersAbove, MAX_LOOKS, MAX_WAIT_MS, POLL_MS } from './staging-area.js';
import { type Entry, type FileSystem, type InputFile, SAMPLED_NAMES } from './store.js';

const CHUNK_BYTES = 256 * KB;

function versionOf({ size, mtimeMs }: Stats): string {
  return `${size}:${mtimeMs}`;
}

function endsWith(fd: number, size: number, ending: string): boolean {
  const bytes = Buffer.allocUnsafe(ending.length);
  return bytes.toString('latin1', 0, readFully(fd, bytes, 0, bytes.length, size - bytes.length)) === ending;
}

/** Another host may number the files of a shared file system in its own way. */
export function checkUnchanged({ path, size, version, inode, ending }: InputFile, fd: number): void {
  const stats = fstatSync(fd);
  const isSame = ending === undefined ? versionOf(stats) === version : stats.size >= size && endsWith(fd, size, ending);
  if (!isSame || (stats.ino !== (inode ?? stats.ino) && !isOnOtherHost())) throw hasChanged(path);
}

/** Returns the descriptor. It yields each time that its caller has to pause, because a commit has the file away. */
function* tryOpening(path: string): Generator<void, number> {
  const beganMs = performance.now();
  for (let looks = 1; ; looks++) {
    try {
      return openSync(path, 'r');
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' || looks === MAX_LOOKS) throw cannotRead(path, error);
    }
    const isAway = foldersAbove(path).some((folder) => !existsSync(folder) && existsSync(areaOf(realPath(folder))));
    if (!isAway || performance.now() - beganMs > MAX_WAIT_MS) continue;
    looks = 0;
    yield;
  }
}

/** For a task's thread, which it may block. */
export function openInput(path: string): number {
  const opening = tryOpening(path);
  let step = opening.next();
  for (; !step.done; step = opening.next()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
  return step.value;
}

function entryOf(path: string): Entry | undefined {
  try {
    const stats = statSync(path);
    const isFolder = stats.isDirectory();
    const entry = {
      path,
      isFolder,
      size: stats.size,
      modifiedMs: stats.mtimeMs,
      version: versionOf(stats),
      inode: stats.ino,
      bornMs: stats.birthtimeMs,
    };
    if (isFolder || stats.isFile()) return entry;
    const problem = new FiresteelError(
      'BAD_INPUT',
      `Cannot read ${path}: it is a pipe or a device. Save it to a file first.`,
    );
    return { ...entry, problem };
  } catch (error) {
    const isMissing = codeOf(error) === 'ENOENT' && lstatSync(path, { throwIfNoEntry: false }) === undefined;
    if (isMissing || codeOf(error) === 'ENOTDIR' || codeOf(error) === 'ENAMETOOLONG') return undefined;
    return { path, isFolder: false, size: 0, modifiedMs: 0, version: '', problem: cannotRead(path, error) };
  }
}

function vanished(path: string): Entry {
  const problem = new FiresteelError(
    'INCONSISTENT',
    `${path} was removed while its folder was being listed. Try again.`,
  );
  return { path, isFolder: false, size: 0, modifiedMs: 0, version: '', problem };
}

function realPath(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path === dirname(path) ? path : join(realPath(dirname(path)), basename(path));
  }
}

function rename(from: string, to: string): void {
  try {
    renameSync(from, to);
  } catch (error) {
    // Windows renames nothing onto a folder, even an empty one.
    const isFolder = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
    if (process.platform !== 'win32' || !isFolder(from) || !isFolder(to)) throw error;
    rmdirSync(to);
    renameSync(from, to);
  }
}

export const local: FileSystem = {
  kind: 'folders',
  realPath,
  stat: async (path) => entryOf(path),
  remove: async (path) => removeFolder(path),
  rename: async (from, to) => rename(from, to),
  replacesFilesAtOnce: () => true,

  async removeIfEmpty(folder) {
    try {
      rmdirSync(folder);
    } catch (error) {
      if (!/^(ENOENT|ENOTEMPTY|EEXIST)$/.test(codeOf(error) ?? '')) throw error;
    }
  },

  async sampleNames(folder) {
    if (!entryOf(folder)?.isFolder) return undefined;
    const [listing, names] = [opendirSync(folder), [] as string[]];
    try {
      for (let next = listing.readSync(); next && names.length < SAMPLED_NAMES; next = listing.readSync())
        names.push(next.name);
      return names;
    } finally {
      listing.closeSync();
    }
  },

  async mkdir(path, mode) {
    mkdirSync(path, { recursive: true, mode });
  },

  async copyMode(model, path) {
    const [old, isFolder] = [statSync(model), statSync(path).isDirectory()];
    if (old.isDirectory() === isFolder) chmodSync(path, old.mode);
    else chmodSync(path, isFolder ? old.mode | ((old.mode & 0o444) >> 2) : old.mode & 0o666);
  },

  async list(folder, isWanted) {
    try {
      return readdirSync(folder).flatMap((name) =>
        isWanted(name) ? (entryOf(join(folder, name)) ?? vanished(join(folder, name))) : [],
      );
    } catch (error) {
      throw cannotRead(folder, error);
    }
  },

  async *read(file, start, end) {
    if (start >= end) return;
    const opening = tryOpening(file.path);
    let step = opening.next();
    for (; !step.done; step = opening.next()) await sleep(POLL_MS);
    const fd = step.value;
    try {
      for (let at = start; at < end; at += CHUNK_BYTES) {
        const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at));
        readFully(fd, chunk, 0, chunk.length, at);
        checkUnchanged(file, fd);
        yield chunk;
      }
    } finally {
      closeSync(fd);
    }
  },

  create(path) {
    const fd = openSync(path, 'wx');
    return {
      write: async (bytes) => writeFully(fd, bytes),
      abort: async () => closeSync(fd),
      async finish() {
        closeSync(fd);
        return '';
      },
    };
  },
};
