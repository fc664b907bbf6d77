// Paths in any store. What follows the authority of a remote one is taken as it is written, with no percent-decoding.
// A key in S3 may hold `//`, which is a folder whose name is empty.
import { basename, dirname, join, posix, resolve, sep } from 'node:path';

const REMOTE = /^([a-z][a-z0-9+]+):\/\/([^/]*)\/?(.*)$/is;

export function isRemote(path: string): boolean {
  return REMOTE.test(path);
}

export function partsOf(path: string): { scheme: string; authority: string; key: string } {
  const [, scheme = '', authority = '', key = path] = REMOTE.exec(path) ?? [];
  return { scheme: scheme.toLowerCase(), authority, key };
}

/** The one spelling of a path, so that two can be compared. */
export function absolute(path: string, cwd: string): string {
  if (!isRemote(path)) return resolve(cwd, path);
  const { scheme, authority, key } = partsOf(path);
  const isS3 = /^s3[an]?$/.test(scheme);
  const tidy = (isS3 ? `/${key}` : posix.normalize(`/${key}`)).replace(/\/+$/, '');
  return `${isS3 ? 's3' : scheme}://${authority}${tidy}`;
}

/** `relative` has `/` between its names. */
export function childOf(folder: string, relative: string): string {
  return isRemote(folder) ? `${folder}/${relative}` : join(folder, relative);
}

/** The parent of a root is itself. */
export function parentOf(path: string): string {
  if (!isRemote(path)) return dirname(path);
  const slash = path.lastIndexOf('/');
  return slash === path.indexOf('://') + 2 ? path : path.slice(0, slash);
}

export function nameOf(path: string): string {
  return isRemote(path) ? path.slice(path.lastIndexOf('/') + 1) : basename(path);
}

/** The same for any two names that some file system takes for the same. */
export function folded(name: string): string {
  return name.normalize('NFD').toLowerCase().toUpperCase();
}

/** The names that lead from `folder` down to `path`, if it is there or is that folder. */
export function namesBelow(folder: string, path: string): string[] | undefined {
  const separator = isRemote(folder) ? '/' : sep;
  const prefix = folder.endsWith(separator) && !isRemote(folder) ? folder : folder + separator;
  if (path === folder) return [];
  return path.startsWith(prefix) ? path.slice(prefix.length).split(separator) : undefined;
}
