// How far each file of a folder has been read. The checkpoint has the latest changes, and names a file with all the rest.
import type { DataFile, DataFolder } from '../checkpoint/data-folder.js';
import { lastNameOf } from './rotated-names.js';

export interface Seen {
  /** How much of the file is known to be whole, and how much of that batches have had. */
  size: number;
  read: number;
  /** The store's, when it was last looked at. */
  version: string;
  /** A digest of the two ends of its first `size` bytes, by which a file that has grown is told from one that was replaced. */
  print: string;
  /** On a local disk, the checksum of the first `read` bytes. */
  sum?: number;
  /** On a local disk, what stays the same when it is renamed. */
  id?: string;
  /** On a local disk, a digest of its first line and the time of its last change, by which a shorter copy is known. */
  head?: string;
  writtenMs?: number;
  /** How many zeros come before its first line. */
  zeros?: number;
  hasGrown?: boolean;
  /** Whether its lines were read in another file, of which it may be an unfinished copy. */
  isCopy?: boolean;
  /** For a compressed file whose text was partly read before it was compressed, the part that was left. */
  rest?: { start: number; end: number; zeros?: number };
  /** Whether `size` is not the end of a line, so that nothing can be added. */
  isSealed?: boolean;
  /** Whether its encoding lets it be read only from one line's end to another's. */
  isUncut?: boolean;
  /** Its folder has been found empty. What comes back under its name is the same file only with the same version or id. */
  isAway?: boolean;
  /** Since when it has had no name. It is kept for a while, as a listing can miss a file that is being renamed, and a rotated copy can follow. */
  lostMs?: number;
  /** The name that it had until then. */
  was?: string;
}

/** By the file's path within the folder, or by a slash and its id if it is lost. Null forgets it. */
export type Change = [name: string, seen: Seen | null];

export interface SeenRecord {
  base?: DataFile;
  changes: Change[];
  /** The id of the folder itself, by which a copy of the whole folder is told from files that were replaced. */
  folderId?: string;
}

/** The record of a file that no longer has a name, under the key for that. */
export function lost(name: string, seen: Seen): Change {
  return [`/${seen.id ?? `${name}:${seen.print}`}`, { ...seen, lostMs: Date.now(), was: name }];
}

export function isPartlyRead(seen: Seen | undefined): boolean {
  return seen !== undefined && seen.read < seen.size;
}

const MIN_CHANGES = 64;
/** No file has this name. */
const PARTLY_READ = '/';

export class SeenFiles extends Map<string, Seen> {
  private readonly names: Map<string, string> = new Map();

  /** The name under which a file with this id was last seen. */
  nameOf(id: string | undefined): string | undefined {
    return id === undefined ? undefined : this.names.get(id);
  }

  private apply(changes: Change[]): void {
    for (const [name, seen] of changes) {
      const old = this.get(name)?.id;
      if (this.nameOf(old) === name) this.names.delete(old as string);
      if (seen === null) this.delete(name);
      else this.set(name, seen);
      if (seen?.id !== undefined) this.names.set(seen.id, name);
    }
  }

  async load({ base, changes }: SeenRecord, data: DataFolder): Promise<void> {
    this.apply([...(base === undefined ? [] : await data.readJson<Change[]>(base)), ...changes]);
  }

  /** Writing the changes with every batch, and all of it now and then, costs least when there are about √files of them. */
  async record(record: SeenRecord, added: Change[], data: DataFolder): Promise<SeenRecord> {
    this.apply(added);
    const changes = [...new Map([...record.changes, ...added])];
    if (changes.length <= Math.max(MIN_CHANGES, Math.sqrt(this.size))) return { ...record, changes };
    return { base: await data.writeJson([...this]), changes: [] };
  }
}

/** The records as they will be once the batch that is being planned has been recorded. */
export class PendingChanges {
  private readonly pending: Map<string, Seen | null> = new Map();
  /** What the running `allOrNothing` has overwritten. */
  private undo: [key: string, before: Seen | null | undefined][] = [];
  /** The keys of lost records, by the last name that each had, or under `PARTLY_READ`. It is made when it is first needed. */
  private lostKeys: Map<string, Set<string>> | undefined;

  constructor(private readonly seen: SeenFiles) {}

  get(key: string): Seen | undefined {
    return (this.pending.has(key) ? this.pending.get(key) : this.seen.get(key)) ?? undefined;
  }

  set(key: string, seen: Seen | null): void {
    this.undo.push([key, this.pending.get(key)]);
    this.pending.set(key, seen);
    this.index(key, seen);
  }

  private index(key: string, seen: Seen | null): void {
    if (seen?.was === undefined) return;
    const name = isPartlyRead(seen) ? PARTLY_READ : lastNameOf(seen.was);
    this.lostKeys?.set(name, (this.lostKeys.get(name) ?? new Set<string>()).add(key));
  }

  /** The records of the lost files that had one of these last names, and of all that were only partly read. */
  lostAs(names: string[]): [key: string, seen: Seen][] {
    if (this.lostKeys === undefined) {
      this.lostKeys = new Map();
      for (const records of [this.seen, this.pending]) for (const [key, seen] of records) this.index(key, seen);
    }
    const keys = [...names, PARTLY_READ].flatMap((name) => [...(this.lostKeys?.get(name) ?? [])]);
    return [...new Set(keys)].flatMap((key) => {
      const seen = this.get(key);
      return seen === undefined ? [] : [[key, seen]];
    });
  }

  /** Keeps the record of contents that a file no longer has. */
  retire(name: string, seen: Seen): void {
    this.set(...lost(name, { ...seen, id: undefined }));
  }

  /** A file has been put in the place of a partly read one and has all its contents, so those are not missing. */
  recover(name: string, { print }: Seen): void {
    for (const [key, seen] of this.lostAs([])) if (seen.was === name && seen.print === print) this.set(key, null);
  }

  /** Forgets a record that another file has taken over. Whatever has its old name is then a new file. */
  handOver(key: string): void {
    const { was, print } = this.get(key) as Seen;
    this.set(key, null);
    const namesake = was === undefined ? undefined : this.get(was);
    if (namesake?.print === print && namesake.id === undefined) this.set(was as string, null);
  }

  async allOrNothing<T>(change: () => Promise<T>): Promise<T> {
    this.undo = [];
    try {
      return await change();
    } catch (error) {
      for (const [key, before] of this.undo.reverse())
        if (before === undefined) this.pending.delete(key);
        else this.pending.set(key, before);
      throw error;
    }
  }

  changes(): Change[] {
    return [...this.pending];
  }
}
