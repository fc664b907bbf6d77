// The disks of macOS and Windows, and many network shares, take names that differ in case or in how an accent is encoded
// for the same. Two partitions there would share one folder, so a save that needs both is refused.
import { show } from '../common/text.js';
import { childOf, folded, isRemote, nameOf, parentOf } from '../stores/paths.js';
import type { FileSystem } from '../stores/store.js';
import { cannotSave } from './commit.js';

/** The names that `folders` need in each folder under `root`. HDFS keeps any name as it is, and needs no check. */
function namesByParent(root: string, folders: Iterable<string>): Map<string, Set<string>> {
  const parents: Map<string, Set<string>> = new Map();
  for (const folder of isRemote(root) ? [] : folders) {
    let parent = root;
    for (const name of folder.split('/').filter(Boolean)) {
      parents.set(parent, (parents.get(parent) ?? new Set<string>()).add(name));
      parent = childOf(parent, name);
    }
  }
  return parents;
}

async function namesIn(store: FileSystem, folder: string): Promise<Set<string>> {
  const names: Set<string> = new Set();
  await store.list(folder, (name) => !names.add(name));
  return names;
}

/** Whether two paths that differ at most in case or accents lead to one place. Shares do not keep inode numbers to tell by. */
export async function areAliases(store: FileSystem, a: string, b: string): Promise<boolean> {
  if (a === b || a === parentOf(a)) return true;
  if (!(await store.stat(a)) || !(await store.stat(b)) || !(await areAliases(store, parentOf(a), parentOf(b))))
    return false;
  if (nameOf(a) === nameOf(b)) return true;
  const names = await namesIn(store, parentOf(a));
  return !(names.has(nameOf(a)) && names.has(nameOf(b)));
}

/** Each of `names` leads to a folder in `parent`. This checks that the folder has that very name. */
async function checkSpellings(
  store: FileSystem,
  parent: string,
  names: Iterable<string>,
  destination: string,
): Promise<void> {
  const stored = await namesIn(store, parent);
  const name = [...names].find((own) => !stored.has(own));
  if (name === undefined) return;
  const other = [...stored].find((own) => folded(own) === folded(name));
  const accents = other?.normalize() === name.normalize() ? ', whose accents are encoded in another way' : '';
  throw cannotSave(
    destination,
    `its file system takes the folder ${show(name)} for ${other === undefined ? 'one of another name' : show(other)}${accents}, ` +
      'so rows would be lost or get the wrong value. Map the values to one spelling, such as with toLowerCase() and ' +
      'normalize(), or save to a file system that tells them apart',
  );
}

/** Checks that the `folders` which have just been made under `root` each have their own name. */
export async function checkNamesKept(
  store: FileSystem,
  root: string,
  folders: string[],
  destination: string,
): Promise<void> {
  for (const [parent, names] of namesByParent(root, folders)) await checkSpellings(store, parent, names, destination);
}

/** Checks that none of `folders` would lead to a folder of the old output `root` that has another name. */
export async function checkNoAliases(
  store: FileSystem,
  root: string,
  folders: Set<string>,
  destination: string,
): Promise<void> {
  for (const [parent, names] of namesByParent(root, folders)) {
    const isThere = async (name: string): Promise<boolean> => (await store.stat(childOf(parent, name))) !== undefined;
    const suspects: string[] = [];
    // The folder is listed only if another spelling of a name leads somewhere too.
    for (const name of names) {
      const spellings = [name.toLowerCase(), name.toUpperCase(), name.normalize('NFC'), name.normalize('NFD')];
      const others = spellings.filter((other) => other !== name);
      if ((await isThere(name)) && (await Promise.all(others.map(isThere))).includes(true)) suspects.push(name);
    }
    if (suspects.length > 0) await checkSpellings(store, parent, suspects, destination);
  }
}
