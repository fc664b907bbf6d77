// Checks that an output may be written, and chooses how to commit it.
import { codeOf, type FiresteelError } from '../common/errors.js';
import { storeOf } from '../stores/index.js';
import { childOf, nameOf, namesBelow, parentOf } from '../stores/paths.js';
import type { Entry, Store, StoreVariables } from '../stores/store.js';
import { cannotSave, type OutputCommit, type OutputRequest } from './commit.js';
import { columnsIn, type ValueKind } from './hive.js';
import { filesIn } from './listing.js';
import { discardWrite, isNote, ManifestCommit, mendWritesTo, surveyFiles } from './manifest-commit.js';
import { MARKER, readMarker } from './marker.js';
import { RenameCommit, seizeStaging, settledStat, settleOutput } from './rename-commit.js';
import { routesTo, spareInputs } from './spare-inputs.js';
import { tableAround } from './table-formats.js';

const MAX_TRIES = 10;

export interface Destination {
  output: OutputCommit;
  exists: boolean;
  /** The partition columns of the old output, where some of it is going to stay. */
  kept: KeptColumn[];
}

export interface KeptColumn {
  /** Missing where another tool wrote the folders. */
  kind: ValueKind | null | undefined;
  /** The values in its folders' names, which are looked at only where the kind is not known. */
  texts: Set<string>;
}

async function existing(store: Store, { destination, isSingleFile }: OutputRequest): Promise<Entry | undefined> {
  if (store.kind === 'folders') await settleOutput(store, destination);
  else await mendWritesTo(store, destination);
  const entry = await (store.kind === 'folders' ? settledStat(store, destination) : store.stat(destination));
  if (entry?.problem !== undefined) {
    throw cannotSave(
      destination,
      'it is a device, cannot be reached, or is a link to something that is not there. Choose another path',
    );
  }
  if (store.kind === 'folders' || !entry?.isFolder || isSingleFile) return entry;
  const { committed: files } = await surveyFiles(store, destination);
  return files.some(({ path }) => !isNote(path) && !path.endsWith('/')) ? entry : undefined;
}

async function keptColumnsOf(store: Store, destination: string, columns: string[]): Promise<KeptColumn[]> {
  const { partitionBy } = await readMarker(store, await store.stat(childOf(destination, MARKER)));
  const kept = columns.map((_, i): KeptColumn => ({ kind: partitionBy?.[i]?.[1], texts: new Set() }));
  // A table whose layout is on record is not listed, so that a save costs no more as partitions are added.
  if (partitionBy?.length === columns.length && partitionBy.every(([name, kind], i) => kind && name === columns[i]))
    return kept;
  for (const { path, problem } of await filesIn(store, destination)) {
    if (problem !== undefined) throw problem;
    const found = columnsIn(namesBelow(destination, path) as string[]);
    if (JSON.stringify(found.map(([name]) => name)) !== JSON.stringify(columns)) {
      throw cannotSave(
        destination,
        `${path} is not partitioned by ${columns.join(', ')}. Use the same partitionBy, or { overwrite: true }`,
      );
    }
    for (const [i, [, text]] of found.entries()) if (text !== null) kept[i].texts.add(text);
  }
  return kept;
}

/** Other jobs may be replacing their own partitions while this one looks. */
async function checkLayout(store: Store, request: OutputRequest, columns: string[]): Promise<KeptColumn[]> {
  for (let tries = 1; ; tries++) {
    try {
      return await keptColumnsOf(store, request.destination, columns);
    } catch (error) {
      if (codeOf(error) === 'BAD_OUTPUT' || tries === MAX_TRIES) throw error;
      if ((await existing(store, request)) === undefined) return [];
    }
  }
}

/** `inputs` are the files and folders that the job reads, which it must not replace. */
export async function openDestination(
  given: OutputRequest,
  partitionBy: string[],
  inputs: string[],
): Promise<Destination> {
  const store = await storeOf(given.destination);
  const destination = store.kind === 'folders' ? store.realPath(given.destination) : given.destination;
  const request = { ...given, destination };
  const refusal = (reason: string): FiresteelError => cannotSave(given.destination, reason);
  if (destination === parentOf(destination))
    throw refusal('it is the top of a disk or a bucket. Save to a folder in it');
  const entry = await existing(store, request);
  const output = store.kind === 'folders' ? new RenameCommit(store, request) : new ManifestCommit(store, request);
  if (entry === undefined) return { output, exists: false, kept: [] };

  if (!request.overwrite) throw refusal('it already exists. Choose another path, or pass { overwrite: true }');
  if ((await routesTo(destination, process.cwd())).length > 0)
    throw refusal('overwriting it would delete the current folder. Save to a folder of its own');
  const sparingInputs = await spareInputs(output, request, inputs);
  if (entry.isFolder && request.isSingleFile && store.kind === 'objects') {
    throw refusal('a file cannot take the place of a folder in one step there. Remove it first');
  }
  if (!entry.isFolder && !request.isSingleFile && (store.kind === 'objects' || request.overwrite === 'partitions')) {
    throw refusal('it is a file, and a folder cannot take its place in one step. Remove it first');
  }
  if (request.overwrite !== 'partitions') return { output, exists: true, kept: [] };
  const table = await tableAround(store, destination);
  if (table !== undefined)
    throw refusal(`${table}, whose record of its files would no longer be true. Save to a folder outside it`);
  const kept = await checkLayout(store, request, partitionBy);
  return { output: sparingInputs, exists: true, kept };
}

/** Clears away the guard of an output, or a folder of checkpoints. */
async function discard(path: string, variables?: StoreVariables): Promise<void> {
  const store = await storeOf(path, variables);
  if (store.kind === 'objects' && isNote(path)) await discardWrite(store, path);
  else if (store.kind === 'folders' && nameOf(path).startsWith('.')) await seizeStaging(store, path);
  else await store.remove(path);
}

/** Where nobody is left to hear of a failure. What stays is cleared by the next use. */
export async function discardAll(paths: string[], variables?: StoreVariables): Promise<void> {
  await Promise.allSettled(paths.map((path) => discard(path, variables)));
}
