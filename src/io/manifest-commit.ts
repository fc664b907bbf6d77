// The commit in an object store, which cannot rename. Parts have the writer's tag in their names, and stay unpublished
// uploads until the driver commits:
//
//   1. it leaves a note, `_firesteel-…`, of the files that it is going to replace
//   2. it publishes the parts, which readers pass over while the note is there
//   3. it writes `_SUCCESS`, which lists the files of the output: this is the moment of the commit
//   4. it removes the old files, and then the note
//
// Whoever finds a note can tell from `_SUCCESS` whether to finish the commit or to undo it.
import pMap from 'p-map';
import { isAbandoned, ownedName } from '../common/owner.js';
import { notify } from '../common/text.js';
import { childOf, nameOf, namesBelow, parentOf } from '../stores/paths.js';
import { CONCURRENT_REQUESTS, type Entry, type ObjectStore, readText } from '../stores/store.js';
import {
  cannotSave,
  foldersOf,
  type OutputCommit,
  type OutputRequest,
  type Part,
  type Staging,
  TAKEN,
} from './commit.js';
import { isPartitionName } from './hive.js';
import { MARKER, type Marker, markerText, readMarker } from './marker.js';

const NOTE = '_firesteel-';
/** A note this old has lost its driver, even one on another host. */
const STALE_MS = 24 * 60 * 60_000;
const EACH = { concurrency: CONCURRENT_REQUESTS };

export function isNote(path: string): boolean {
  return nameOf(path).startsWith(NOTE);
}

/** The random end of the note's name. */
function tagOf(note: string): string {
  return note.slice(note.lastIndexOf('-') + 1);
}

function hasTag(path: string, tag: string): boolean {
  return nameOf(path).startsWith('part-') && nameOf(path).includes(`-${tag}`);
}

/** What is known of one folder that is, or is becoming, an output. */
interface Output {
  /** The writers that have left notes. */
  tags: string[];
  marker?: Marker;
  listed?: Set<string>;
}

async function outputsAmong(store: ObjectStore, entries: Entry[]): Promise<Map<string, Output>> {
  const outputs: Map<string, Output> = new Map();
  const note = async (entry: Entry): Promise<void> => {
    const folder = parentOf(entry.path);
    const output = outputs.get(folder) ?? { tags: [] };
    outputs.set(folder, output);
    if (isNote(entry.path)) output.tags.push(tagOf(entry.path));
    else {
      output.marker = await readMarker(store, entry);
      output.listed = new Set(output.marker.manifest?.files.map((name) => childOf(folder, name)));
    }
  };
  await pMap(
    entries.filter(({ path }) => isNote(path) || nameOf(path) === MARKER),
    note,
    EACH,
  );
  return outputs;
}

/** The files under `root` that start with `prefix`, without those of writes that have not taken effect or have been replaced. */
export async function committedFiles(store: ObjectStore, root: string, prefix = ''): Promise<Entry[]> {
  const entries = await store.listAll(`${root}/${prefix}`);
  let top = root;
  while (isPartitionName(nameOf(top)) && top !== parentOf(top)) top = parentOf(top);
  const isSeen = top === root && prefix === '';
  const outputs = await outputsAmong(store, isSeen ? entries : [...entries, ...(await store.listAll(`${top}/_`))]);
  const strays: string[] = [];
  const isCommitted = ({ path }: Entry): boolean => {
    for (let folder = parentOf(path); ; folder = parentOf(folder)) {
      const { tags = [], marker, listed } = outputs.get(folder) ?? {};
      if (listed?.has(path) || /^[_.]/.test(nameOf(path))) return true;
      if (tags.some((tag) => hasTag(path, tag) || tag === marker?.manifest?.writer)) return false;
      // Files that other tools add to an output are read, but not what looks like a part of another write.
      if (marker?.manifest !== undefined && /^part-\d{5}/.test(nameOf(path))) return !strays.push(path);
      if (marker !== undefined || folder === top) return true;
    }
  };
  const files = entries.filter(isCommitted);
  if (strays.length > 0)
    notify(`passing over parts that their ${MARKER} does not list: ${strays.length}, such as ${strays[0]}.`);
  return files;
}

/** Finishes or undoes the write that the note is of, whether or not it got as far as to leave it. */
export async function discardWrite(store: ObjectStore, path: string): Promise<void> {
  const [destination, tag] = [parentOf(path), tagOf(path)];
  await store.abandon(`${destination}/`, (upload) => hasTag(upload, tag));
  const note = await store.stat(path);
  if (note === undefined) return;
  const { manifest } = await readMarker(store, await store.stat(childOf(destination, MARKER)));
  const listed = new Set(manifest?.files.map((name) => childOf(destination, name)));
  const replaced: string[] = manifest?.writer === tag ? JSON.parse(await readText(store, note)) : [];
  const own = (await store.listAll(`${destination}/`)).map((entry) => entry.path).filter((file) => hasTag(file, tag));
  const unwanted = [...replaced.map((name) => childOf(destination, name)), ...own].filter((file) => !listed.has(file));
  await pMap(unwanted, (file) => store.removeFile(file), EACH);
  await store.removeFile(path);
}

/** Clears up after earlier writers to `destination` that were killed. One whose commit took effect is finished in any case. */
export async function mendWritesTo(store: ObjectStore, destination: string): Promise<void> {
  for (const { path, modifiedMs } of await store.listAll(childOf(destination, NOTE))) {
    const { manifest } = await readMarker(store, await store.stat(childOf(destination, MARKER)));
    if (manifest?.writer === tagOf(path) || isAbandoned(path) || Date.now() - modifiedMs > STALE_MS)
      await discardWrite(store, path);
  }
}

export class ManifestCommit implements OutputCommit {
  readonly guard: string;

  constructor(
    private readonly store: ObjectStore,
    private readonly request: OutputRequest,
  ) {
    this.guard = childOf(request.destination, `_${ownedName()}`);
  }

  end(): Promise<void> {
    return discardWrite(this.store, this.guard);
  }

  async begin(): Promise<Staging> {
    const { destination, isSingleFile } = this.request;
    return { destination, tag: isSingleFile ? undefined : tagOf(this.guard) };
  }

  async commit(parts: Part[], marker: Marker): Promise<void> {
    const { store, guard } = this;
    const { destination, overwrite, isSingleFile } = this.request;
    if (isSingleFile) {
      if (!overwrite && (await store.stat(destination))) throw cannotSave(destination, TAKEN);
      await store.publish(destination, parts[0].receipt);
      return;
    }
    await mendWritesTo(store, destination);
    const markerPath = childOf(destination, MARKER);
    const before = await store.stat(markerPath);
    const relative = ({ path }: Entry): string => (namesBelow(destination, path) as string[]).join('/');
    const old = (await committedFiles(store, destination))
      .filter(({ path }) => !isNote(path) && !path.endsWith('/'))
      .map(relative);
    if (old.length > 0 && !overwrite) throw cannotSave(destination, TAKEN);
    const written = foldersOf(parts);
    const isKept = (name: string): boolean =>
      overwrite === 'partitions' && !name.split('/').some((_, i, names) => written.has(names.slice(0, i).join('/')));
    const others = old.filter((name) => name !== MARKER);
    const manifest = { writer: tagOf(guard), files: [...others.filter(isKept), ...parts.map(({ name }) => name)] };

    await store.put(guard, JSON.stringify(others.filter((name) => !isKept(name))));
    await pMap(parts, ({ path, receipt }) => store.publish(path, receipt), EACH);
    if (await store.put(markerPath, markerText({ ...marker, manifest }), before?.version ?? null)) return;
    // A request that is sent again, after its answer was lost, is refused too.
    const now = await readMarker(store, await store.stat(markerPath));
    if (now.manifest?.writer !== manifest.writer) throw cannotSave(destination, TAKEN);
  }
}
