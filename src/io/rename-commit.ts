// The commit on a file system. Beside the destination is a hidden staging area, whose name is worked out from the
// destination's, so that nobody has to list the parent folder to find it. Each writer has a staging folder in it:
//
//   attempts/        a file for each attempt at a partition
//   new/<name>/      the winning attempts, and _SUCCESS
//   old/<name>       the output that is being replaced
//   merging/<name>   the output while some of its partitions are being replaced
//
// Committing is two renames: the destination to `old`, then `new` to the destination. Whoever finds it stopped between
// them puts the old output back. To replace partitions, the destination goes on from `old` to `merging`, takes the new
// folders there, and goes back. Whoever finds that stopped carries it through. Whoever has the destination has it alone:
// other writers and readers wait for it to come back.
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { codeOf, FiresteelError, messageOf } from '../common/errors.js';
import { isAbandoned, ownedName } from '../common/owner.js';
import { isRenameConflict, StoreError } from '../stores/errors.js';
import { childOf, folded, nameOf, parentOf } from '../stores/paths.js';
import { areaOf, isArea, MAX_LOOKS, MAX_WAIT_MS, POLL_MS } from '../stores/staging-area.js';
import { CONCURRENT_REQUESTS, type Entry, type FileSystem, readText, writeWhole } from '../stores/store.js';
import {
  cannotSave,
  foldersOf,
  type OutputCommit,
  type OutputRequest,
  type Part,
  type Staging,
  TAKEN,
} from './commit.js';
import { checkNamesKept, checkNoAliases } from './folder-names.js';
import { MARKER, type Marker, markerText } from './marker.js';

/** A commit that began this long ago has lost its driver, even one on another host. */
const STALE_MS = 15 * 60_000;

/** How often a commit may find that another has come in between its look at the destination and its rename. */
const MAX_TRIES = 100;

/** The folder that holds the destination of a staging folder. One that an earlier release left is in no area. */
function homeOf(staging: string): string {
  const parent = parentOf(staging);
  return isArea(parent) ? parentOf(parent) : parent;
}

/** The last writer to leave an area removes it. An empty one that stays does no harm. */
async function leaveArea(store: FileSystem, staging: string): Promise<void> {
  if (homeOf(staging) !== parentOf(staging)) await store.removeIfEmpty(parentOf(staging)).catch(() => {});
}

async function onlyChildOf(store: FileSystem, folder: string): Promise<Entry | undefined> {
  return (await store.stat(folder)) && (await store.list(folder, () => true))[0];
}

/** Every step looks at what is there, so it can be taken up at any point. */
async function finishMerging(store: FileSystem, staging: string, merging: string): Promise<void> {
  const name = nameOf(merging);
  const journal: string[] = JSON.parse(await readText(store, (await store.stat(childOf(staging, 'journal'))) as Entry));
  for (const [i, relative] of journal.entries()) {
    const [fresh, place] = [childOf(staging, `new/${name}/${relative}`), childOf(merging, relative)];
    if ((await store.stat(fresh)) === undefined) continue;
    if (await store.stat(place)) await store.rename(place, childOf(staging, `replaced-${i}`));
    else await store.mkdir(parentOf(place));
    await store.rename(fresh, place);
  }
  await store.rename(merging, childOf(homeOf(staging), name));
}

/** Takes over another's staging folder, and discards it. The new name stops its writer, and anyone else who would mend it. */
export async function seizeStaging(store: FileSystem, path: string): Promise<void> {
  const staging = childOf(parentOf(path), `.${ownedName()}`);
  try {
    await store.rename(path, staging);
  } catch (error) {
    if ((await store.stat(path)) === undefined) return leaveArea(store, path);
    throw error;
  }
  await discardStaging(store, staging);
}

/** Removes a staging folder, after mending a commit that stopped halfway. */
async function discardStaging(store: FileSystem, staging: string): Promise<void> {
  const merging = await onlyChildOf(store, childOf(staging, 'merging'));
  if (merging !== undefined) await finishMerging(store, staging, merging.path);
  const old = await onlyChildOf(store, childOf(staging, 'old'));
  if (old !== undefined && (await onlyChildOf(store, childOf(staging, 'new')))) {
    const destination = childOf(homeOf(staging), nameOf(old.path));
    if ((await store.stat(destination)) === undefined) await store.rename(old.path, destination);
  }
  // Removal takes many steps, and one that is stopped must not look like a commit to undo.
  if (old !== undefined) await store.rename(parentOf(old.path), childOf(staging, 'replaced'));
  await store.remove(staging);
  await leaveArea(store, staging);
}

export function isStaging(name: string): boolean {
  return name.startsWith('.firesteel-');
}

/** The output that a staging folder has taken away, and has yet to put back or replace. */
async function heldBy(store: FileSystem, staging: string): Promise<Entry | undefined> {
  const childIn = (step: string): Promise<Entry | undefined> =>
    onlyChildOf(store, childOf(staging, step)).catch(() => undefined);
  return ((await childIn('new')) && (await childIn('old'))) ?? childIn('merging');
}

/** The staging folders in an area, or in all the areas of a folder. It may be missing, or someone else's to mend. */
async function stagingsIn(store: FileSystem, folder: string): Promise<string[]> {
  const entries = await store.list(folder, isStaging).catch((error) => {
    if (error instanceof StoreError && error.isPassing) throw error;
    return [];
  });
  const expand = async ({ path }: Entry): Promise<string[]> => {
    if (!isArea(path)) return [path];
    const stagings = await stagingsIn(store, path);
    if (stagings.length === 0) await store.removeIfEmpty(path).catch(() => {});
    return stagings;
  };
  return (await pMap(entries, expand, { concurrency: CONCURRENT_REQUESTS })).flat();
}

/**
 * Clears up after writers in `folder` that were killed, and waits for those that are between their renames: only the
 * one of the output `name`, if that is given. An output that is away looks like one that was never there, so nobody may
 * conclude that without this. It says whether any was away.
 */
export async function settleOutputsIn(store: FileSystem, folder: string, name?: string): Promise<boolean> {
  for (let began = Date.now(), hasWaited = false; ; hasWaited = true) {
    let away: Entry | undefined;
    let isStuck = false;
    for (const path of await stagingsIn(store, folder)) {
      const begunAtMs = (await store.stat(childOf(path, 'new')).catch(() => undefined))?.modifiedMs ?? Infinity;
      const isLeft = isAbandoned(path) || Date.now() - begunAtMs > STALE_MS;
      const held = await heldBy(store, path);
      const isMended =
        isLeft &&
        (await seizeStaging(store, path).then(
          () => true,
          () => false,
        ));
      if (held === undefined || (name !== undefined && folded(name) !== folded(nameOf(held.path)))) continue;
      away = held;
      isStuck = isLeft ? !isMended : Date.now() - began > MAX_WAIT_MS;
    }
    if (away === undefined) return hasWaited;
    await sleep(POLL_MS);
    if (!isStuck) continue;
    const message = `A commit to ${childOf(homeOf(parentOf(parentOf(away.path))), nameOf(away.path))} has stopped halfway.`;
    throw new FiresteelError(
      'BAD_OUTPUT',
      `${message} If no job is writing there, move its old output back from ${away.path}.`,
    );
  }
}

/** The same for one output, at a cost that does not grow with what is beside it. */
export function settleOutput(store: FileSystem, path: string): Promise<boolean> {
  return settleOutputsIn(store, areaOf(path), nameOf(path));
}

/** What is at the path, once any commit that has it away is over. Commits may follow each other, so it looks again. */
export async function settledStat(store: FileSystem, path: string): Promise<Entry | undefined> {
  for (let looks = 0; ; looks++) {
    const entry = await store.stat(path);
    if (entry !== undefined || looks === MAX_LOOKS) return entry;
    if (await settleOutput(store, path)) looks = -1;
  }
}

export class RenameCommit implements OutputCommit {
  readonly guard: string;

  constructor(
    private readonly store: FileSystem,
    private readonly request: OutputRequest,
  ) {
    this.guard = childOf(areaOf(request.destination), `.${ownedName()}`);
  }

  async end(): Promise<void> {
    if (await this.store.stat(this.guard)) await discardStaging(this.store, this.guard);
    else await leaveArea(this.store, this.guard);
  }

  async begin(exists: boolean): Promise<Staging> {
    const attempts = childOf(this.guard, 'attempts');
    try {
      await this.store.mkdir(parentOf(this.guard));
      await this.store.mkdir(this.guard, 0o700);
      await this.store.mkdir(attempts);
    } catch (error) {
      throw cannotSave(
        this.request.destination,
        `its parent folder cannot be written to (${messageOf(error)}). Save elsewhere`,
      );
    }
    return { attempts, isDurable: exists };
  }

  /** The parts move last, so that this fails if someone has discarded the staging folder, and it has been made again. */
  private async gather(parts: Part[], marker: Marker, fresh: string): Promise<void> {
    const { store, guard } = this;
    const { destination, isSingleFile, overwrite } = this.request;
    const folders = [...foldersOf(parts)].filter(Boolean);
    for (const step of ['new', 'old', 'merging']) await store.mkdir(childOf(guard, step));
    if (isSingleFile) return store.rename(parts[0].path, fresh);
    const options = { concurrency: CONCURRENT_REQUESTS };
    await store.mkdir(fresh);
    await pMap(folders, (folder) => store.mkdir(childOf(fresh, folder)), options);
    await checkNamesKept(store, fresh, folders, destination);
    await writeWhole(store, childOf(fresh, MARKER), markerText(marker));
    if (overwrite === 'partitions')
      await writeWhole(store, childOf(guard, 'journal'), JSON.stringify([...folders, MARKER]));
    await pMap(parts, ({ path, name }) => store.rename(path, childOf(fresh, name)), options);
  }

  async commit(parts: Part[], marker: Marker): Promise<void> {
    const { store, guard } = this;
    const { destination, overwrite } = this.request;
    await this.gather(parts, marker, this.pathIn('new'));
    for (let tries = 1; ; tries++) {
      const existing = await settledStat(store, destination);
      if (existing !== undefined && !overwrite) throw cannotSave(destination, TAKEN);
      try {
        return await this.moveIn(existing, parts);
      } catch (error) {
        if (codeOf(error) === 'BAD_OUTPUT') throw error;
        const isOvertaken = isRenameConflict(error);
        const isUntouched =
          (await heldBy(store, guard)) === undefined && (await store.stat(this.pathIn('new'))) !== undefined;
        if (isOvertaken && isUntouched && tries < MAX_TRIES) continue;
        throw cannotSave(destination, `it cannot be replaced (${messageOf(error)}). Choose another path`);
      }
    }
  }

  private pathIn(step: string): string {
    return childOf(this.guard, `${step}/${nameOf(this.request.destination)}`);
  }

  private async moveIn(existing: Entry | undefined, parts: Part[]): Promise<void> {
    const { store } = this;
    const { destination, overwrite, isSingleFile } = this.request;
    if (existing !== undefined && overwrite === 'partitions') {
      await store.rename(destination, this.pathIn('old'));
      await checkNoAliases(store, this.pathIn('old'), foldersOf(parts), destination);
      await store.rename(this.pathIn('old'), this.pathIn('merging'));
      await finishMerging(store, this.guard, this.pathIn('merging'));
      return;
    }
    // An output that was private stays so.
    if (existing !== undefined) await store.copyMode(destination, this.pathIn('new'));
    if (existing !== undefined && (existing.isFolder || !isSingleFile || !store.replacesFilesAtOnce(destination)))
      await store.rename(destination, this.pathIn('old'));
    await store.rename(this.pathIn('new'), destination);
  }
}
