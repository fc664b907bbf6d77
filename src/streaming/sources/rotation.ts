// Recognises a new local file that holds what a log had before it was rotated: copied, compressed, or both. The name
// says which logs to compare it with, and the contents decide. A log that is only renamed is known by its id instead.
import { compressionOf } from '../../io/compression.js';
import { childOf } from '../../stores/paths.js';
import type { Entry, Store } from '../../stores/store.js';
import { expandedPrints, type Prints } from './expanded-text.js';
import { FileBytes, headsAgree } from './file-bytes.js';
import type { FolderWatch, Found } from './folder-watch.js';
import { earlierNamesOf, lastNameOf } from './rotated-names.js';
import type { PendingChanges, Seen } from './seen-files.js';

/** The longest that may pass between the end of a copy and the emptying of its log. */
const MAX_TRUNCATE_MS = 10_000;

/** How a new file is related to one that is known. */
export type Relation =
  /** The log still has all that the file has, and has not been read that far. Or one of the two is changing. */
  | { kind: 'tooEarly' }
  /** It is a compressed log that no batch has seen, and zeros come before its first line. */
  | { kind: 'padded'; size: number; zeros: number }
  /** Every line of the file has been read. */
  | { kind: 'copy' }
  /** The log has gone, or has been emptied. The file begins with all that `seen` counts, and its text has `size` bytes. */
  | { kind: 'heir'; key: string; seen: Seen; size: number };

/** A file that exists, and the record of its present contents if batches have had any. */
interface Original {
  entry: Entry;
  head: string;
  seen: Seen | undefined;
}

/** The logs that a file may be from: those that are there, and the records of those that have gone or been emptied. */
interface Candidates {
  originals: Original[];
  gone: [key: string, seen: Seen][];
}

function madeMsOf({ bornMs, modifiedMs }: Entry): number {
  return Math.min(bornMs || Infinity, modifiedMs);
}

function isCompressedFrom({ path }: Entry, original: Entry): boolean {
  return compressionOf(path) !== undefined && path.slice(0, path.lastIndexOf('.')) === original.path;
}

/** Whether the file is a copy that was made before the log's last lines were written, which `copytruncate` leaves out. */
function isEarlyCopy(file: Entry, text: Prints, seen: Seen): boolean {
  const { writtenMs = -Infinity } = seen;
  const isAboutThen = madeMsOf(file) <= writtenMs && writtenMs <= file.modifiedMs + MAX_TRUNCATE_MS;
  return text.size < seen.size && isAboutThen && seen.head?.startsWith(text.head) === true;
}

export class Rotation {
  constructor(
    private readonly store: Store,
    private readonly root: string,
  ) {}

  /** Whether a file's text has to be expanded to be compared with what was under `name`. */
  private isExpanded(file: Entry, name: string): boolean {
    return compressionOf(file.path) !== undefined && compressionOf(name) === undefined;
  }

  private async printsOf(
    file: Entry,
    isExpanded: boolean,
    known: Pick<Seen, 'size' | 'head'>[],
  ): Promise<Prints | undefined> {
    const isWanted = (head: string): boolean => known.some((seen) => headsAgree(seen.head ?? head, head));
    const lengths = known.map(({ size }) => size);
    if (isExpanded) return expandedPrints(file, lengths, isWanted);
    const bytes = new FileBytes(this.store, file);
    const text: Prints = { size: file.size, head: await bytes.head(), prints: new Map() };
    if (!isWanted(text.head)) return undefined;
    for (const length of [...lengths, file.size])
      if (length <= file.size) text.prints.set(length, await bytes.print(length));
    return text;
  }

  /** For a replay: the file that is a copy of the log that `seen` describes, and the size of its text. */
  async copyAmong(files: Found[], name: string, seen: Seen): Promise<[Found, number] | undefined> {
    const related = files.filter((file) => earlierNamesOf(lastNameOf(file.name), true).includes(lastNameOf(name)));
    let early: [Found, number] | undefined;
    for (const file of related.sort((a, b) => a.modifiedMs - b.modifiedMs)) {
      // A file that cannot be expanded is still being written, from another that is there.
      const text = await this.printsOf(file, this.isExpanded(file, name), [seen]).catch(() => undefined);
      if (text?.prints.get(seen.size) === seen.print) return [file, text.size];
      if (text !== undefined && isEarlyCopy(file, text, seen)) early = [file, text.size];
    }
    return early;
  }

  private async candidatesFor(
    file: Found,
    known: PendingChanges,
    watch: FolderWatch,
    looked: Entry[],
  ): Promise<Candidates> {
    const names = earlierNamesOf(lastNameOf(file.name), file.id === undefined);
    const gone = known.lostAs(names);
    const originals: Original[] = [];
    // logrotate's `olddir` is often a subfolder.
    const folder = file.name.slice(0, file.name.lastIndexOf('/') + 1);
    const folders = [...new Set([folder, folder.replace(/[^/]*\/$/, '')])];
    const placesOf = (last: string): string[] => {
      const near = folders.map((place) => place + last).filter((name) => known.get(name) || watch.isListed(name));
      // With no such log near, `olddir` may be anywhere. A file that is only compressed stays in its folder.
      const isOnlyCompressed =
        compressionOf(file.name) !== undefined && file.name.replace(/\.\w+$/, '') === folder + last;
      return near.length > 0 || isOnlyCompressed ? near : watch.listedAs(last);
    };
    for (const name of names.flatMap(placesOf)) {
      const seen = known.get(name);
      const entry = await this.store.stat(childOf(this.root, name));
      const bytes = entry?.isFolder === false && !entry.problem ? new FileBytes(this.store, entry) : undefined;
      if (bytes !== undefined) looked.push(bytes.entry);
      const isIntact = seen !== undefined && (await bytes?.begins(seen));
      // A record that has lost its id to a new file of that name is among the lost ones too.
      if (seen !== undefined && !isIntact && (seen.id !== undefined || file.id === undefined)) gone.push([name, seen]);
      // A copy is made after its original. A compressed one may carry the original's own time.
      if (bytes !== undefined && (isCompressedFrom(file, bytes.entry) || (bytes.entry.bornMs ?? 0) <= madeMsOf(file)))
        originals.push({ entry: bytes.entry, head: await bytes.head(), seen: isIntact ? seen : undefined });
    }
    return { originals, gone };
  }

  async relationOf(file: Found, known: PendingChanges, watch: FolderWatch): Promise<Relation | undefined> {
    /** The logs that have been looked at, as they were then. */
    const looked: Entry[] = [];
    const hasChanged = async ({ path, version, inode }: Entry): Promise<boolean> => {
      const now = await this.store.stat(path);
      return now?.version !== version || now.inode !== inode;
    };
    try {
      const candidates = await this.candidatesFor(file, known, watch, looked);
      const relation = await this.compare(file, candidates);
      // A log may have been emptied while it was compared.
      for (const { entry, seen } of candidates.originals)
        if (seen !== undefined && !(await new FileBytes(this.store, entry).begins(seen))) return { kind: 'tooEarly' };
      // A copy that was under way when it was listed may have been finished since, and its original emptied.
      return candidates.gone.length > 0 && (await hasChanged(file)) ? { kind: 'tooEarly' } : relation;
    } catch (error) {
      for (const entry of looked) if (await hasChanged(entry)) return { kind: 'tooEarly' };
      throw error;
    }
  }

  private async compare(file: Found, candidates: Candidates): Promise<Relation | undefined> {
    for (const isExpanded of [false, true]) {
      const gone = candidates.gone.filter(([key, { was }]) => this.isExpanded(file, was ?? key) === isExpanded);
      const originals = candidates.originals.filter(({ entry }) => this.isExpanded(file, entry.path) === isExpanded);
      if (gone.length + originals.length === 0) continue;
      const wanted = [...gone.map(([, seen]) => seen), ...originals.map(({ head }) => ({ head, size: 0 }))];
      let text: Prints | undefined;
      try {
        text = await this.printsOf(file, isExpanded, wanted);
      } catch (error) {
        if (!isExpanded) throw error;
        // While its original is there it may be unfinished. Otherwise the task that reads it says what is wrong with it.
        return originals.some(({ entry }) => isCompressedFrom(file, entry)) ? { kind: 'tooEarly' } : undefined;
      }
      const relation = text && (await this.closestOf(file, text, gone, originals));
      if (relation !== undefined) return relation;
      if (text?.zeros !== undefined) return { kind: 'padded', size: text.size, zeros: text.zeros };
    }
    return undefined;
  }

  /** Of the logs that the text matches, the one that accounts for the most of it. */
  private async closestOf(
    file: Found,
    text: Prints,
    gone: [string, Seen][],
    originals: Original[],
  ): Promise<Relation | undefined> {
    const { size } = text;
    const matches: [read: number, relation: Relation][] = [];
    const isContained = (seen: Seen): boolean => text.prints.get(seen.size) === seen.print;
    // An early copy is known only by its head, which the logs of one program may share. So its name has to fit, and a whole match comes first.
    const mayBeEarly = !gone.some(([, seen]) => isContained(seen) && !seen.isCopy);
    const names = earlierNamesOf(lastNameOf(file.name), true);
    for (const [key, seen] of gone) {
      const isEarly = mayBeEarly && names.includes(lastNameOf(seen.was ?? key)) && isEarlyCopy(file, text, seen);
      if (isEarly && seen.read >= size) matches.push([size, { kind: 'copy' }]);
      else if (isEarly || isContained(seen)) matches.push([seen.read, { kind: 'heir', key, seen, size }]);
    }
    for (const { entry, seen } of originals) {
      const read = seen?.read ?? 0;
      if (await new FileBytes(this.store, entry).begins({ size, print: text.prints.get(size) as string }))
        matches.push([Math.min(read, size), { kind: read < size ? 'tooEarly' : 'copy' }]);
    }
    return matches.sort(([a], [b]) => b - a)[0]?.[1];
  }
}
