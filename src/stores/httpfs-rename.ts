// A safe rename through HttpFS, which has only Hadoop's plain one. That answers `false` where a file is in the way, and
// where a folder is, it moves the source into the folder.
//
// A file is replaced in two steps: the old one is set aside as `.<name>.replaced`, and the new one takes its name.
// Whoever finds the name missing puts the old one back, so a kill between the steps loses nothing.
import { StoreError } from './errors.js';
import { childOf, nameOf, parentOf } from './paths.js';

/** How often a reader may put an old file back before the writer gives up. */
const MAX_TRIES = 20;

export interface PlainRenames {
  /** A rename keeps the `id`. Old gateways give none. */
  statusOf(path: string): Promise<{ isFolder: boolean; id: number | undefined } | undefined>;
  /** Says whether it moved. The server is given `asked`, which is `to` or the folder of `to`. */
  rename(from: string, to: string, asked: string): Promise<boolean>;
  remove(path: string): Promise<void>;
  removeIfEmpty(path: string): Promise<void>;
  /** Whether a rename has shown the server to be a NameNode, which needs none of this care. */
  isStrict(path: string): boolean;
}

function asideOf(path: string): string {
  return childOf(parentOf(path), `.${nameOf(path)}.replaced`);
}

/** Puts back the file that was at `path`, if its replacement has stopped halfway. */
export async function restoreReplaced(plain: PlainRenames, path: string): Promise<void> {
  if ((await plain.statusOf(asideOf(path))) !== undefined) await plain.rename(asideOf(path), path, path);
}

async function replaceFile(plain: PlainRenames, from: string, to: string): Promise<boolean> {
  const aside = asideOf(to);
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    if (await plain.rename(from, to, to)) {
      if (!plain.isStrict(to)) await plain.remove(aside);
      return true;
    }
    if ((await plain.statusOf(from)) === undefined || (await plain.statusOf(to)) === undefined) break;
    // One may be left by a writer that was killed after its second step.
    if (!(await plain.rename(to, aside, aside))) await plain.remove(aside);
  }
  await restoreReplaced(plain, to);
  return false;
}

/** Moves `from` to a place that has been seen to be free, though another writer may put a folder there first. */
async function moveToFreePlace(plain: PlainRenames, from: string, to: string): Promise<boolean> {
  const source = await plain.statusOf(from);
  if (source === undefined) return false;
  // Asked to move it into the folder above, HDFS refuses in one step if the name is taken.
  if (nameOf(from) === nameOf(to))
    return (await plain.statusOf(parentOf(to)))?.isFolder === true && plain.rename(from, to, parentOf(to));
  if (!(await plain.rename(from, to, to))) return false;
  const target = plain.isStrict(to) ? undefined : await plain.statusOf(to);
  if (!target?.isFolder || (target.id !== undefined && target.id === source.id)) return true;
  const nested = childOf(to, nameOf(from));
  if ((await plain.statusOf(nested)) === undefined) return true;
  if (await plain.rename(nested, from, from)) return false;
  throw new StoreError(`HDFS moved ${from} to ${nested}, and would not move it back. Remove it there.`, false);
}

/** Does what `FileSystem.rename` promises, and says whether it could. */
export async function renameCarefully(plain: PlainRenames, from: string, to: string): Promise<boolean> {
  const target = await plain.statusOf(to);
  if (target === undefined) return moveToFreePlace(plain, from, to);
  if ((await plain.statusOf(from))?.isFolder !== target.isFolder) return false;
  if (!target.isFolder) return replaceFile(plain, from, to);
  await plain.removeIfEmpty(to);
  return (await plain.statusOf(to)) === undefined && moveToFreePlace(plain, from, to);
}
