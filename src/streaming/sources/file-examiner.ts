// Works out how much of a listed file is new: it may have grown, been replaced, or be an old log under a new name.
import type { OnReplace } from '../../api/streaming.js';
import { FiresteelError } from '../../common/errors.js';
import { notify } from '../../common/text.js';
import { isSplittableEncoding } from '../../formats/text/text-file.js';
import { compressionOf } from '../../io/compression.js';
import { hasChanged } from '../../stores/errors.js';
import { isRemote } from '../../stores/paths.js';
import type { Store } from '../../stores/store.js';
import { FileBytes } from './file-bytes.js';
import type { FolderWatch, Found } from './folder-watch.js';
import type { Rotation } from './rotation.js';
import type { PendingChanges, Seen } from './seen-files.js';

/** A file that cannot be begun until another has been read. */
export const TOO_EARLY: unique symbol = Symbol('too early');

function hasGrown(path: string): FiresteelError {
  const remedy = 'Move it out of the folder. Write files under a name that starts with a dot, and then rename them.';
  return new FiresteelError('INCONSISTENT', `${path} was read when it seemed finished, and has grown since. ${remedy}`);
}

/** The version of a file on HDFS ends in its id. A record has no version while the file's last line is unfinished. */
function isSameHdfsFile(version: string, known: string): boolean {
  return known === '' || version.split(':').at(-1) === known.split(':').at(-1);
}

export class FileExaminer {
  /** Without an `encoding`, files are read whole. */
  constructor(
    private readonly store: Store,
    private readonly watch: FolderWatch,
    private readonly rotation: Rotation | undefined,
    private readonly encoding: string | undefined,
    private readonly onReplace: OnReplace | undefined,
  ) {}

  isWhole(path: string): boolean {
    return this.encoding === undefined || compressionOf(path) !== undefined;
  }

  /** Whether a file has what was known under its name. One that has simply grown is not read through to be sure. */
  private async continues(file: Found, known: Seen): Promise<boolean> {
    const bytes = new FileBytes(this.store, file);
    const isSameInode = file.id !== undefined && file.id === known.id;
    if ((known.isAway && !isSameInode && known.version !== file.version) || !(await bytes.begins(known))) return false;
    const isLonger = file.size > known.size;
    if (isRemote(file.path)) {
      if (this.store.kind === 'folders' && isSameHdfsFile(file.version, known.version)) return true;
      return this.onReplace === undefined ? isLonger : this.onReplace === 'continue';
    }
    if (isSameInode && isLonger) return true;
    if (known.sum !== undefined && (await bytes.sum(0, known.read, 0)) !== known.sum) return false;
    return (
      file.id === known.id || known.version === file.version || this.watch.hasMoved || this.isSameFile(file, known)
    );
  }

  /** For a local file that has been put in the place of another, and begins with all that the other had. */
  private isSameFile(file: Found, known: Seen): boolean {
    if (this.watch.hasRotated(file.name)) return false;
    if (this.onReplace !== undefined) return this.onReplace === 'continue';
    if (file.size > known.size || known.hasGrown) return true;
    throw new FiresteelError(
      'INCONSISTENT',
      `${file.path} has been replaced by a file with the same contents, which may be new rows or the same ones again. ` +
        "Give the source { onReplace: 'reread' } to read them, or { onReplace: 'continue' } to pass over them.",
    );
  }

  /** The record of a file in which nothing is left to read, or only some of what it expands to. */
  private async settled(file: Found, more: Partial<Seen>): Promise<Seen> {
    const { size, version, id } = file;
    const bytes = new FileBytes(this.store, file);
    return { size, read: size, version, id, print: await bytes.print(size), head: await bytes.head(), ...more };
  }

  /** What is known of a file now. It is undefined while nothing in it can be read. */
  async examine(file: Found, records: PendingChanges, isQuiet: boolean): Promise<Seen | undefined | typeof TOO_EARLY> {
    const { name, path, version, id } = file;
    const known = records.get(name);
    if (known?.version === version && known.id === id) return known.isAway ? { ...known, isAway: undefined } : known;
    const old = known && (await this.continues(file, known)) ? { ...known, id, isAway: undefined } : undefined;
    if (old !== undefined && known?.id !== id) records.recover(name, old);
    if (old?.size === file.size) return { ...old, version };
    if (old !== undefined && !old.isCopy)
      return (await this.grown(file, old, isQuiet)) ?? (known?.id === id ? known : old);

    const seen =
      file.size > 0 && (isQuiet || !this.isWhole(path)) ? await this.fresh(file, records, isQuiet) : undefined;
    // A file that is empty for a moment may have been opened to be written out again.
    if (known === undefined || old !== undefined || seen === TOO_EARLY || (seen === undefined && !isQuiet)) return seen;
    // What it had may turn up in a rotated file, unless one has taken over its record already.
    if (this.rotation !== undefined && known.id === id) records.retire(name, known);
    if (seen?.read === 0 && !known.isAway) notify(`${path} has been replaced, and is read from its start.`);
    return seen;
  }

  /** A file with no record of its own. */
  private async fresh(
    file: Found,
    records: PendingChanges,
    isQuiet: boolean,
  ): Promise<Seen | undefined | typeof TOO_EARLY> {
    const relation = await this.rotation?.relationOf(file, records, this.watch);
    if (relation === undefined) return this.grown(file, undefined, isQuiet);
    if (relation.kind === 'tooEarly') return TOO_EARLY;
    if (relation.kind === 'copy') return this.settled(file, { isCopy: true });
    const withRest = (rest: Seen['rest']): Promise<Seen> => this.settled(file, { isSealed: true, isUncut: true, rest });
    if (relation.kind === 'padded')
      return withRest({ start: relation.zeros, end: relation.size, zeros: relation.zeros });
    const { key, seen, size } = relation;
    if (seen.isSealed && seen.read > 0 && size > seen.size && !seen.isCopy) throw hasGrown(file.path);
    const { read, sum, zeros } = seen;
    let heir: Seen;
    if (read >= size)
      heir = await this.settled(file, { isSealed: seen.isSealed || this.isWhole(file.path) || undefined });
    else if (this.isWhole(file.path)) heir = await withRest({ start: read, end: size, zeros });
    else {
      // A rotated file is finished, so its last line does not have to wait.
      heir = { ...((await this.grown(file, undefined, true)) as Seen), read, sum };
    }
    records.handOver(key);
    return heir;
  }

  /** The record of a file with more in it than `old` counts. It is undefined if no more of it can be read yet. */
  private async grown(file: Found, old: Seen | undefined, isQuiet: boolean): Promise<Seen | undefined> {
    const { path, version, id } = file;
    if (old?.isSealed && old.read > 0) throw hasGrown(path);
    const bytes = new FileBytes(this.store, file);
    const encoding = this.isWhole(path) ? undefined : await bytes.encoding(this.encoding as string);
    const lineEnd = encoding === undefined ? 0 : await bytes.lastLineEnd(encoding);
    const size = isQuiet ? file.size : lineEnd;
    if (size <= (old?.size ?? 0)) return undefined;
    if (old !== undefined) this.watch.noteGrowth(file.name);
    // The print comes first and is checked once the text is held, which shows that all between is of one file.
    const print = await bytes.print(size);
    if (old !== undefined && !(await bytes.begins(old))) throw hasChanged(path);
    const isCuttable = encoding !== undefined && isSplittableEncoding(encoding);
    const isLocal = !isRemote(path);
    const zeros = old === undefined && isLocal && isCuttable ? await bytes.leadingZeros() : old?.zeros;
    return {
      size,
      read: old?.read ?? 0,
      version: size === file.size ? version : '',
      print,
      id,
      ...(isLocal && {
        sum: old === undefined ? 0 : old.sum,
        head: await bytes.head(zeros),
        writtenMs: Math.ceil(file.modifiedMs),
      }),
      zeros,
      ...(old !== undefined && { hasGrown: true }),
      ...(size > lineEnd && { isSealed: true }),
      ...(!isCuttable && { isUncut: true }),
    };
  }
}
