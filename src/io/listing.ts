// Turns the paths that a user gave into a list of files.
import pMap from 'p-map';
import { FiresteelError } from '../common/errors.js';
import { storeOf } from '../stores/index.js';
import { absolute, nameOf, namesBelow, parentOf } from '../stores/paths.js';
import { MAX_LOOKS } from '../stores/staging-area.js';
import { CONCURRENT_REQUESTS, type Entry, type FileSystem, type InputFile, type Store } from '../stores/store.js';
import { isPartitionName } from './hive.js';
import { surveyFiles } from './manifest-commit.js';
import { isStaging, settleOutputsIn } from './rename-commit.js';
import { noteSigns, TableFinder } from './table-formats.js';

/** `root` is the folder that was named, or the one in which a glob began. */
export type Listed = InputFile & { root: string };

/** Both take the names that lead down from the root. */
export interface Filter {
  mayLeadToMatch(names: string[]): boolean;
  matches(names: string[]): boolean;
}

/** As in Spark, a partition's folder is read even if its column starts with `_`. So is a key in S3 with `//` or `/./`. */
export function isHidden(name: string): boolean {
  if (name === '.' || name === '..') return false;
  return name[0] === '.' || (name[0] === '_' && !isPartitionName(name)) || name.endsWith('_$folder$');
}

const EVERYTHING: Filter = { mayLeadToMatch: (names) => !names.some(isHidden), matches: () => true };

/** A folder that matches brings its files with it. */
async function globFilter(parts: string[]): Promise<Filter | undefined> {
  const { default: picomatch } = await import('picomatch');
  const pattern = parts.join('/');
  if (!picomatch.scan(pattern).isGlob) return undefined;
  const matcherOf = (glob: string): ((text: string) => boolean) =>
    picomatch(glob || '/', { dot: true, nonegate: true, posix: true });
  const isMatch = matcherOf(pattern);
  const steps = parts.map(matcherOf);
  // Up to the first part that may stand for any number of names, each name has to match its own part.
  const loose = parts.findIndex((part) => part.includes('**') || /[{(][^})]*$/.test(part));
  const fits = (name: string, i: number): boolean => i >= (loose < 0 ? parts.length : loose) || steps[i](name);
  const isAskedFor = (name: string): boolean => parts.some((part, i) => isHidden(part) && steps[i](name));
  // In a key, `//` counts as one slash, unless the pattern has it too.
  const plain = (names: string[]): string[] => (parts.includes('') ? names : names.filter(Boolean));
  return {
    mayLeadToMatch: (names) =>
      plain(names).every(
        (name, i) => (name === '' ? parts[i] === '' : fits(name, i)) && (!isHidden(name) || isAskedFor(name)),
      ),
    matches: (names) => plain(names).some((_, i, own) => isMatch(own.slice(0, i + 1).join('/'))),
  };
}

/** `above` holds the folders that led here, to stop a loop of links. */
async function walk(
  store: FileSystem,
  folder: string,
  names: string[],
  filter: Filter,
  above: string[],
): Promise<Entry[]> {
  const real = store.realPath(folder);
  if (above.includes(real)) return [];
  let hasStaging = false;
  const isWanted = (name: string): boolean => {
    hasStaging ||= isStaging(name);
    return filter.mayLeadToMatch([...names, name]);
  };
  let entries = await store.list(folder, isWanted);
  // An output that a commit has away is missing from a listing, and the next commit may take it before the next listing.
  for (let looks = 0; hasStaging && looks < MAX_LOOKS; looks++) {
    const earlier = entries;
    await settleOutputsIn(store, folder);
    entries = await store.list(folder, isWanted);
    const paths = new Set(entries.map(({ path }) => path));
    if (earlier.every(({ path }) => paths.has(path))) break;
  }
  const visit = (entry: Entry): Entry[] | Promise<Entry[]> =>
    entry.isFolder ? walk(store, entry.path, [...names, nameOf(entry.path)], filter, [...above, real]) : [entry];
  return (await pMap(entries, visit, { concurrency: names.length === 0 ? CONCURRENT_REQUESTS : 1 })).flat();
}

/** In the order of a walk: by name, folder by folder. An object store is asked only for names that start with `prefix`. */
export async function filesIn(store: Store, root: string, filter: Filter = EVERYTHING, prefix = ''): Promise<Entry[]> {
  const all =
    store.kind === 'folders'
      ? await walk(store, root, [], filter, [])
      : (await surveyFiles(store, root, prefix)).whole();
  const keyed = all.flatMap((entry) => {
    const names = namesBelow(root, entry.path) as string[];
    // A key that ends in a slash only marks a folder.
    return filter.mayLeadToMatch(names) && names.at(-1) !== '' && filter.matches(names)
      ? { entry, key: names.join('\0') }
      : [];
  });
  return keyed.sort((a, b) => (a.key < b.key ? -1 : 1)).map(({ entry }) => entry);
}

/** The files of a folder or a glob, unless they belong to a table that has to be read by its own record. */
async function plainFilesIn(
  tables: TableFinder,
  store: Store,
  root: string,
  filter: Filter,
  prefix = '',
): Promise<Entry[]> {
  const seen: Set<string> = new Set();
  const mayLeadToMatch = (names: string[]): boolean => {
    noteSigns(root, names, seen);
    return filter.mayLeadToMatch(names);
  };
  const list = (start: string): Promise<Entry[]> => filesIn(store, root, { ...filter, mayLeadToMatch }, start);
  // In an object store, a key with `//` just below the root lacks the prefix.
  const hasPrefix = store.kind === 'objects' && prefix !== '';
  const files = [...(hasPrefix ? await list('/') : []), ...(await list(prefix))];
  await tables.check(store, root, files, seen, !hasPrefix);
  return files;
}

/** The part of the path that exists is taken as it is spelt, and only the rest as a glob. */
async function find(
  tables: TableFinder,
  store: Store,
  path: string,
  isMended = false,
): Promise<[root: string, files: Entry[]] | undefined> {
  const entry = await store.stat(path);
  if (entry !== undefined)
    return entry.isFolder ? [path, await plainFilesIn(tables, store, path, EVERYTHING)] : [parentOf(path), [entry]];
  let root = parentOf(path);
  while (root !== parentOf(root) && !(await store.stat(root))?.isFolder) root = parentOf(root);
  if (store.kind === 'folders' && !isMended) {
    await settleOutputsIn(store, root, namesBelow(root, path)?.[0]);
    return find(tables, store, path, true);
  }
  const parts = namesBelow(root, path) as string[];
  const filter = await globFilter(parts);
  const files = filter && (await plainFilesIn(tables, store, root, filter, /^[^*?[{(\\!+@]*/.exec(parts[0])?.[0]));
  return files?.length ? [root, files] : undefined;
}

/** The files that `paths` name, in the order given, and by name within a folder or a glob. */
export async function listFiles(paths: string[], cwd: string): Promise<Listed[]> {
  const tables = new TableFinder(isHidden);
  const list = async (given: string): Promise<Listed[]> => {
    const path = absolute(given, cwd);
    const [root, entries] = (await find(tables, await storeOf(path), path)) ?? [];
    if (root === undefined || entries === undefined) {
      const from = absolute(given, '/') === path ? '' : ` (looking from ${cwd})`;
      throw new FiresteelError('BAD_INPUT', `No file matches ${given}${from}. Check the path or the pattern.`);
    }
    return entries.map(({ path: own, size, version, inode, problem }) => {
      if (problem !== undefined) throw problem;
      return { path: own, size, version, inode, root };
    });
  };
  return (await pMap(paths, list, { concurrency: CONCURRENT_REQUESTS })).flat();
}
