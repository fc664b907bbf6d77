// Finds the files of a folder that have something to read. It lists every name each time, but looks closely only at those
// that are new or were lately written to, at a few of the others in turn, and at all of them now and then.
import { FiresteelError } from '../../common/errors.js';
import { notify } from '../../common/text.js';
import { filesIn, isHidden } from '../../io/listing.js';
import { childOf, isRemote, namesBelow } from '../../stores/paths.js';
import type { Entry, Store } from '../../stores/store.js';
import { earlierNamesOf, lastNameOf } from './rotated-names.js';
import { type Change, isPartlyRead, lost, type Seen, type SeenFiles } from './seen-files.js';

/** What programs call a file until they have finished it. */
const UNFINISHED = /(\.(tmp|temp|part|partial|filepart|crdownload|swp|inprogress|_COPYING_)|~)$/i;
const CHECKED_IN_TURN = 64;
/** A file that has been added to is looked at in every batch for this long. */
const LIVELY_MS = 10 * 60_000;
/** How often every file is looked at, and how long a lost one is remembered at least. */
const THOROUGH_MS = 60_000;

export type Found = Entry & { name: string; id?: string };

/** Without a time of birth there is none, since the numbers of files are used again. */
function idOf(entry: Entry | undefined): string | undefined {
  return entry?.bornMs ? `${entry.inode}:${entry.bornMs}` : undefined;
}

export class FolderWatch {
  /** Whether the latest listing passed over any quiet file. */
  hasUnchecked = false;
  private readonly lively: Map<string, number> = new Map();
  private readonly said: Set<string> = new Set();
  private problems: Set<string> = new Set();
  private thoroughMs = -Infinity;
  /** The names in the latest listing, and the last names of the logs that its new files may have been rotated from. */
  private present: Set<string> = new Set();
  private rotated: Set<string> = new Set();
  /** `present` by last name. It is made when it is first needed. */
  private byLastName: Map<string, string[]> | undefined;
  private folderId: string | undefined;
  private turns: Iterator<string> | undefined;

  constructor(
    private readonly store: Store,
    private readonly root: string,
    private readonly seen: SeenFiles,
    private knownFolderId: string | undefined,
  ) {}

  /** Whether the folder is not, or may not be, the one that the records are from. Its files all have new ids then. */
  get hasMoved(): boolean {
    return this.folderId !== this.knownFolderId;
  }

  /** Called when every file of a listing has been looked at. It gives the id of the folder that the records are from. */
  settleFolder(): string | undefined {
    this.knownFolderId = this.folderId ?? this.knownFolderId;
    return this.knownFolderId;
  }

  isListed(name: string): boolean {
    return this.present.has(name);
  }

  /** The listed files, in any subfolder, that have this last name. */
  listedAs(lastName: string): string[] {
    if (this.byLastName === undefined) {
      this.byLastName = new Map();
      for (const name of this.present) {
        const namesakes = this.byLastName.get(lastNameOf(name)) ?? [];
        namesakes.push(name);
        this.byLastName.set(lastNameOf(name), namesakes);
      }
    }
    return this.byLastName.get(lastName) ?? [];
  }

  /** Whether a new file is named as if the log of this name had been rotated. */
  hasRotated(name: string): boolean {
    return this.rotated.has(lastNameOf(name));
  }

  noteGrowth(name: string): void {
    this.lively.set(name, performance.now());
  }

  isLively(name: string): boolean {
    return this.lively.has(name);
  }

  private sayOnce(message: string): void {
    if (!this.said.has(message)) notify(message);
    this.said.add(message);
  }

  private chosen(): Set<string> {
    for (const [name, sinceMs] of this.lively) if (performance.now() - sinceMs > LIVELY_MS) this.lively.delete(name);
    const names = new Set(this.lively.keys());
    for (let i = 0; i < Math.min(CHECKED_IN_TURN, this.seen.size); ) {
      this.turns ??= this.seen.keys();
      const { done, value } = this.turns.next();
      if (done) this.turns = undefined;
      else i += Number(Boolean(names.add(value)));
    }
    return names;
  }

  private async list(isLookedAt: (name: string) => boolean, present: Set<string>): Promise<Found[]> {
    const mayLeadToMatch = (names: string[]): boolean => {
      if (names.some((name) => isHidden(name) || UNFINISHED.test(name))) return false;
      const name = names.join('/');
      present.add(name);
      return isLookedAt(name);
    };
    const entries = await filesIn(this.store, this.root, { mayLeadToMatch, matches: () => true });
    // A file that is being renamed can seem to have a problem, once.
    const problems = new Set(entries.flatMap(({ problem }) => problem?.message ?? []));
    for (const problem of problems)
      if (this.problems.has(problem) && !problem.includes('was removed'))
        this.sayOnce(`passing over a file. ${problem}`);
    this.problems = problems;
    return entries.flatMap((entry) => {
      const name = namesBelow(this.root, entry.path)?.join('/') as string;
      return entry.problem === undefined ? { ...entry, name, id: idOf(entry) } : [];
    });
  }

  /** A file with several names, by links or because it was renamed while it was listed, counts under one. */
  private async distinct(listed: Found[]): Promise<Found[]> {
    const files: Map<string, Found> = new Map();
    for (const file of listed) {
      const old = this.seen.nameOf(file.id);
      if (old === file.name) files.set(file.id as string, file);
      else if (old === undefined || old[0] === '/' || idOf(await this.store.stat(childOf(this.root, old))) !== file.id)
        files.set(file.id ?? `/${file.name}`, files.get(file.id as string) ?? file);
    }
    return [...files.values()];
  }

  everything(): Promise<Found[]> {
    return this.list(() => true, new Set());
  }

  /** Lets each record follow its file: to a new name, or to none. */
  private moves(found: Found[], present: Set<string>): Map<string, Seen | null> {
    const { seen } = this;
    const moves: Map<string, Seen | null> = new Map();
    const ids = new Map(found.map(({ name, id }) => [name, id]));
    const foundIds = new Set(ids.values());
    for (const [name, old] of seen) {
      const isReplaced = old.id !== undefined && ids.has(name) && ids.get(name) !== old.id;
      const isRenamed = old.id !== undefined && foundIds.has(old.id) && ids.get(name) !== old.id;
      if (isRenamed) moves.set(name, null);
      else if (old.lostMs === undefined && (isReplaced || !present.has(name))) {
        // On S3 and HDFS a file can only come back under its own name.
        if (isRemote(this.root) && isPartlyRead(old)) continue;
        // What has taken its name may be a longer copy, which its contents will show.
        moves.set(name, isReplaced ? { ...old, id: undefined } : null);
        if (!isRemote(this.root)) moves.set(...lost(name, old));
      }
    }
    for (const { name, id } of found) {
      const old = seen.nameOf(id) ?? name;
      if (old !== name) moves.set(name, { ...(seen.get(old) as Seen), lostMs: undefined, was: undefined });
    }
    return moves;
  }

  /** The files that may have something to read, oldest first, and the changes for those that have gone or been renamed. */
  async look(checksAll: boolean): Promise<[Found[], Change[]]> {
    const { seen, root } = this;
    const isThorough = checksAll || performance.now() - this.thoroughMs > THOROUGH_MS;
    this.hasUnchecked = false;
    const folder = this.store.kind === 'folders' ? await this.store.stat(root) : undefined;
    if (folder?.isFolder === false)
      throw new FiresteelError('BAD_INPUT', `${root} is not a folder. Give the folder that files will come to.`);
    this.folderId = idOf(folder);
    if (folder === undefined && this.store.kind === 'folders') {
      this.sayOnce(`waiting for the folder ${root}, which does not exist.`);
      return [[], []];
    }
    const [chosen, present] = [this.chosen(), new Set<string>()];
    const isLookedAt = (name: string): boolean =>
      isThorough || chosen.has(name) || isPartlyRead(seen.get(name)) || (seen.get(name)?.isAway ?? !seen.has(name));
    const found = await this.distinct(await this.list(isLookedAt, present));
    this.present = present;
    this.byLastName = undefined;
    this.hasUnchecked = ![...present].every(isLookedAt);
    // An empty folder may be a disk that is not mounted, whose files are going to come back.
    if (present.size === 0) {
      for (const [, old] of seen) if (!(isRemote(root) && isPartlyRead(old))) old.isAway = true;
      return [[], []];
    }
    const moves = this.moves(found, present);
    // Logs are rotated by several renames, which may not be over.
    const isShifted = found.some(({ name }) => moves.has(name));
    if (isShifted && !isThorough) return this.look(true);
    const unknown = found.filter(({ name, id, version }) => seen.get(seen.nameOf(id) ?? name)?.version !== version);
    this.rotated = new Set(unknown.flatMap(({ name, id }) => earlierNamesOf(lastNameOf(name), id === undefined)));
    if (isThorough) {
      this.thoroughMs = isShifted ? -Infinity : performance.now();
      for (const [name, { lostMs = Infinity, was = '' }] of seen)
        if (Date.now() - lostMs > THOROUGH_MS && !this.hasRotated(was) && !isPartlyRead(seen.get(name)))
          moves.set(name, null);
    }
    return [found.sort((a, b) => a.modifiedMs - b.modifiedMs), [...moves]];
  }
}
