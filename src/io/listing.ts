// Turns the paths that a user gave into a list of files.
import type { Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { codeOf, FiresteelError } from '../common/errors.js';
import { isOnOtherHost, sharingAdvice } from '../common/mirror.js';
import { mendOutputsIn } from './commit.js';

export interface InputFile {
  /** Absolute, and as the user named it. */
  path: string;
  size: number;
  /** Changes when the file does. */
  version: string;
  inode: number;
}

function versionOf({ size, mtimeMs }: Stats): string {
  return `${size}:${mtimeMs}`;
}

/** Another host may number the files of a shared file system in its own way. */
export function isUnchanged({ version, inode }: InputFile, stats: Stats): boolean {
  return versionOf(stats) === version && (stats.ino === inode || isOnOtherHost());
}

const HIDDEN = /^[_.]/;

async function statIfThere(path: string): Promise<Stats | undefined> {
  try {
    return await stat(path);
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw cannotRead(path, error);
  }
}

export function cannotRead(path: string, error: unknown): FiresteelError {
  const reasons: Record<string, string> = {
    ENOENT: 'it is gone, or is a link to something that is. Restore it, or leave it out',
    EACCES: 'permission is denied. Make it readable, or leave it out',
  };
  const reason = reasons[codeOf(error) ?? ''] ?? (error as Error).message;
  return new FiresteelError('BAD_INPUT', `Cannot read ${path}: ${reason}.${sharingAdvice()}`);
}

/** Adds the file, or all the files under the folder. `above` holds the folders that led here, to stop a loop of links. */
async function add(path: string, files: InputFile[], above: string[], known?: Stats): Promise<void> {
  const stats: Stats = known ?? (await stat(path).catch((error) => Promise.reject(cannotRead(path, error))));
  if (stats.isFile()) {
    files.push({ path, size: stats.size, version: versionOf(stats), inode: stats.ino });
    return;
  }
  if (!stats.isDirectory()) {
    throw new FiresteelError('BAD_INPUT', `Cannot read ${path}: it is a pipe or a device. Save it to a file first.`);
  }
  const real = await realpath(path);
  if (above.includes(real)) return;
  const names = await readdir(path).catch((error) => Promise.reject(cannotRead(path, error)));
  for (const name of names.sort()) if (!HIDDEN.test(name)) await add(join(path, name), files, [...above, real]);
}

/** The part of the path that exists is taken as it is spelt, and only the rest as a glob. */
async function expand(path: string): Promise<string[]> {
  let base = path;
  while (!(await statIfThere(base))?.isDirectory()) base = dirname(base);
  const parts = relative(base, path).split(sep);
  const { glob, isDynamicPattern } = await import('tinyglobby');
  if (!isDynamicPattern(parts.join('/'))) return [];
  // A link to a folder is never a match itself, so what is in the matches is asked for as well.
  const matches = await glob([parts.join('/'), `${parts.join('/')}/**`], {
    cwd: base,
    onlyFiles: false,
    expandDirectories: false,
  });
  const isAskedFor = (name: string): boolean =>
    parts.some((part) => HIDDEN.test(part) && (part === name || isDynamicPattern(part)));
  const visible = matches.filter((match) => match.split('/').every((name) => !HIDDEN.test(name) || isAskedFor(name)));
  return visible.map((match) => resolve(base, match));
}

function ancestorsOf(path: string): string[] {
  return dirname(path) === path ? [] : [dirname(path), ...ancestorsOf(dirname(path))];
}

/** The files that `paths` name, in the order given, and by name within a folder or a glob. */
export async function listFiles(paths: string[], cwd: string): Promise<InputFile[]> {
  const files: InputFile[] = [];
  for (const given of paths) {
    const path = resolve(cwd, given);
    if ((await statIfThere(path)) === undefined) {
      mendOutputsIn(dirname(path));
      mendOutputsIn(dirname(dirname(path)));
    }
    const stats = await statIfThere(path);
    if (stats !== undefined) {
      await add(path, files, [], stats);
      continue;
    }
    const matches = await expand(path);
    if (matches.length === 0) {
      const from = given === path ? '' : ` (looking from ${cwd})`;
      throw new FiresteelError('BAD_INPUT', `No file matches ${given}${from}. Check the path or the pattern.`);
    }
    // A folder that matches brings its files with it. They come in the order of a walk, folder by folder.
    const matched = new Set(matches);
    const outermost = [...matched].filter((match) => !ancestorsOf(match).some((above) => matched.has(above)));
    const keyed = outermost.map((match) => match.replaceAll(sep, '\0')).sort();
    for (const key of keyed) await add(key.replaceAll('\0', sep), files, []);
  }
  return files;
}
