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
import { codeOf, FiresteelError } from '../common/errors.js';
import { isAbandoned, ownedName } from '../common/owner.js';
import { notify } from '../common/text.js';
import { childOf, nameOf, parentOf } from '../stores/paths.js';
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
const MAX_TRIES = 20;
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

export interface Survey {
  /** Of all that is there. */
  paths: Set<string>;
  /** Without the files of writes that have not taken effect or have been replaced. */
  committed: Entry[];
  /** All but the notes, and the files of writes that may yet take effect. */
  settled: Entry[];
  /** The committed files, after a check that none is missing. */
  whole(): Entry[];
}

/** A commit that lands between a listing and the reading of a marker makes it start again. */
async function whileChanging<T>(action: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await action();
    } catch (error) {
      if (codeOf(error) !== 'INCONSISTENT' || tries === MAX_TRIES) throw error;
    }
  }
}

/** Looks at the files under `root` that start with `prefix`. */
export function surveyFiles(store: ObjectStore, root: string, prefix = ''): Promise<Survey> {
  return whileChanging(() => survey(store, root, prefix));
}

/** The files that manifests list and the listing lacks: one for each folder. */
function missingFrom(outputs: Map<string, Output>, paths: Set<string>, start: string): string[] {
  const listed = [...outputs.values()].flatMap((output) => [...(output.listed ?? [])]);
  const missing = listed.filter((path) => path.startsWith(start) && !paths.has(path));
  return [...new Map(missing.reverse().map((path) => [parentOf(path), path])).values()];
}

/** A listing of many pages can pass a folder before a commit, and come to the marker after it. */
async function checkListing(store: ObjectStore, missing: string[]): Promise<void> {
  const check = async (path: string): Promise<void> => {
    if (await store.stat(path))
      throw new FiresteelError('INCONSISTENT', `${path} came while its folder was being listed. Try again.`);
  };
  await pMap(missing, check, EACH);
}

/** Removing a partition's folder is ordinary, and so is writing it anew as an output of its own. Losing one part is not. */
function checkWhole(outputs: Map<string, Output>, paths: Set<string>, missing: string[], strays: string[]): void {
  const refusal = (cause: string): FiresteelError =>
    new FiresteelError('BAD_INPUT', `${cause}. Restore it, or remove that ${MARKER} to read what is there.`);
  for (const [folder, { listed = new Set<string>() }] of missing.length + strays.length > 0 ? outputs : []) {
    const marker = childOf(folder, MARKER);
    const inUse = new Set([folder, ...[...listed].filter((path) => paths.has(path)).map(parentOf)]);
    const lost = missing.find((path) => listed.has(path) && inUse.has(parentOf(path)));
    if (lost !== undefined) throw refusal(`${lost} is gone, though ${marker} lists it`);
    const names = new Set([...listed].map(nameOf));
    const moved = strays.find((path) => path.startsWith(`${folder}/`) && names.has(nameOf(path)));
    if (moved !== undefined) throw refusal(`${moved} has been moved or copied from where ${marker} lists it`);
  }
}

async function survey(store: ObjectStore, root: string, prefix: string): Promise<Survey> {
  const entries = await store.listAll(`${root}/${prefix}`);
  let top = root;
  while (isPartitionName(nameOf(top)) && top !== parentOf(top)) top = parentOf(top);
  const isSeen = top === root && prefix === '';
  const outputs = await outputsAmong(store, isSeen ? entries : [...entries, ...(await store.listAll(`${top}/_`))]);
  const paths = new Set(entries.map(({ path }) => path));
  const missing = missingFrom(outputs, paths, `${root}/${prefix}`);
  await checkListing(store, missing);
  const strays: string[] = [];
  const isCommitted = ({ path }: Entry): boolean => {
    for (let folder = parentOf(path); ; folder = parentOf(folder)) {
      const { tags = [], marker, listed } = outputs.get(folder) ?? {};
      if (listed?.has(path) || /^[_.]/.test(nameOf(path))) return true;
      if (tags.some((tag) => hasTag(path, tag) || tag === marker?.manifest?.writer)) return false;
      // Files that other tools add to an output are read, but not what looks like a part of another write of ours.
      if (marker?.manifest !== undefined && /^part-\d{5}(?!-\w{8}-\w{4}-)/.test(nameOf(path)))
        return !strays.push(path);
      if (marker !== undefined || folder === top) return true;
    }
  };
  const committed = entries.filter(isCommitted);
  const pending = [...outputs.values()].flatMap(({ tags, marker }) =>
    tags.filter((tag) => tag !== marker?.manifest?.writer),
  );
  const whole = (): Entry[] => {
    checkWhole(outputs, paths, missing, strays);
    if (strays.length > 0)
      notify(`passing over parts that their ${MARKER} does not list: ${strays.length}, such as ${strays[0]}.`);
    return committed;
  };
  return {
    paths,
    committed,
    settled: entries.filter(({ path }) => !isNote(path) && !pending.some((tag) => hasTag(path, tag))),
    whole,
  };
}

/** Finishes or undoes the write that the note is of, whether or not it got as far as to leave it. */
export function discardWrite(store: ObjectStore, path: string): Promise<void> {
  return whileChanging(() => discardOnce(store, path));
}

async function discardOnce(store: ObjectStore, path: string): Promise<void> {
  const [destination, tag] = [parentOf(path), tagOf(path)];
  await store.abandon(`${destination}/`, (upload) => hasTag(upload, tag));
  const note = await store.stat(path);
  if (note === undefined) return;
  const { manifest } = await markerOf(store, destination);
  const listed = new Set(manifest?.files.map((name) => childOf(destination, name)));
  const replaced: string[] = manifest?.writer === tag ? JSON.parse(await readText(store, note)) : [];
  const own = (await store.listAll(`${destination}/`)).map((entry) => entry.path).filter((file) => hasTag(file, tag));
  const unwanted = [...replaced.map((name) => childOf(destination, name)), ...own].filter((file) => !listed.has(file));
  await pMap(unwanted, (file) => store.removeFile(file), EACH);
  await store.removeFile(path);
}

function markerOf(store: ObjectStore, folder: string): Promise<Marker> {
  return whileChanging(async () => readMarker(store, await store.stat(childOf(folder, MARKER))));
}

/** Clears up after earlier writers to `destination` that were killed. One whose commit took effect is finished in any case. */
export async function mendWritesTo(store: ObjectStore, destination: string): Promise<void> {
  for (const { path, modifiedMs } of await store.listAll(childOf(destination, NOTE))) {
    const { manifest } = await markerOf(store, destination);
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
    const markerPath = childOf(destination, MARKER);
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const before = await store.stat(markerPath);
      await mendWritesTo(store, destination);
      if (tries > 0 && (await this.hasTakenEffect())) return;
      const { kept, replaced } = await this.sortOld(parts, tries > 0);
      const manifest = { writer: tagOf(guard), files: [...kept, ...parts.map(({ name }) => name)] };
      await store.put(guard, JSON.stringify(replaced));
      if (tries === 0) await pMap(parts, ({ path, receipt }) => store.publish(path, receipt), EACH);
      if (await store.put(markerPath, markerText({ ...marker, manifest }), before?.version ?? null)) return;
    }
    throw cannotSave(destination, TAKEN);
  }

  /** A marker that is sent again, after the reply was lost, is refused too. By then a later commit may have built on it. */
  private async hasTakenEffect(): Promise<boolean> {
    const { manifest } = await markerOf(this.store, this.request.destination);
    const tag = tagOf(this.guard);
    return manifest !== undefined && (manifest.writer === tag || manifest.files.some((name) => hasTag(name, tag)));
  }

  /** Divides the files that are there into those that stay a part of the output, and those that go. */
  private async sortOld(parts: Part[], arePublished: boolean): Promise<{ kept: Set<string>; replaced: string[] }> {
    const { destination, overwrite } = this.request;
    const { committed, settled, paths } = await surveyFiles(this.store, destination);
    // Parts that have gone were committed without our hearing of it, and have been replaced since.
    if (arePublished && parts.some(({ path }) => !paths.has(path))) throw cannotSave(destination, TAKEN);
    const namesOf = (entries: Entry[]): string[] =>
      entries
        .filter(({ path }) => !isNote(path) && !path.endsWith('/'))
        .map(({ path }) => path.slice(destination.length + 1));
    if (namesOf(committed).length > 0 && !overwrite) throw cannotSave(destination, TAKEN);
    const written = foldersOf(parts);
    const stays = (name: string): boolean =>
      name === MARKER ||
      (overwrite === 'partitions' && !name.split('/').some((_, i, names) => written.has(names.slice(0, i).join('/'))));
    const kept = new Set(namesOf(committed).filter((name) => name !== MARKER && stays(name)));
    return { kept, replaced: namesOf(settled).filter((name) => !stays(name)) };
  }
}
