// An executor on another host keeps copies of the driver's packages and added files, each under its path on the
// driver. The copies lie as the originals do, so Node's own resolution finds the same packages.
import { dirname, isAbsolute, join, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

/** The folder of firesteel's own compiled code. */
export const OWN_ROOT: string = dirname(dirname(fileURLToPath(import.meta.url))) + sep;

export interface Mirror {
  folder: string;
  /** The driver's `OWN_ROOT`, which is not copied. */
  driverRoot: string;
}

let mirror: Mirror | undefined;

/** Each thread of such an executor calls this first. */
export function useMirror(given: Mirror | undefined): void {
  mirror = given;
}

export function isOnOtherHost(): boolean {
  return mirror !== undefined;
}

/** Where this host has the driver's code at a path or a file URL. Any other name is left as it is. */
export function locate(name: string): string {
  if (mirror === undefined) return name;
  if (name.startsWith('file:')) return pathToFileURL(locate(fileURLToPath(name))).href + new URL(name).search;
  if (name.startsWith(mirror.driverRoot)) return join(OWN_ROOT, name.slice(mirror.driverRoot.length));
  return isAbsolute(name) ? join(mirror.folder, name) : name;
}

/** A message or a stack trace, with the driver's paths in place of this host's. */
export function asOnDriver(text: string): string {
  if (mirror === undefined) return text;
  const { folder, driverRoot } = mirror;
  const own = text.replaceAll(pathToFileURL(OWN_ROOT).href, () => pathToFileURL(driverRoot).href);
  return own.replaceAll(pathToFileURL(folder).href, 'file://').replaceAll(folder, '');
}

/** What to add to an error about a path that this host does not have. */
export function sharingAdvice(): string {
  return mirror === undefined ? '' : ' On a cluster, every host must have it at that path, as on a shared file system.';
}
