// New files in a folder. Text is read by ranges of bytes, so a large file takes several batches and a log can grow.
import type { Call } from '../../closure/capture.js';
import { FiresteelError } from '../../common/errors.js';
import { notify } from '../../common/text.js';
import type { Encoding } from '../../formats/text/decoder.js';
import { isSplittableEncoding } from '../../formats/text/text-file.js';
import { isGzip } from '../../io/open-file.js';
import { lineageOf } from '../../rdd/base.js';
import { RDD } from '../../rdd/rdd.js';
import { storeOf } from '../../stores/index.js';
import { childOf, isRemote, nameOf } from '../../stores/paths.js';
import type { Entry, Store } from '../../stores/store.js';
import type { Intake, Memory, RunningBatch, Source, Surroundings } from '../graph.js';
import { rangesRdd } from '../stored-rows.js';
import { FileBytes } from './file-bytes.js';
import { type Begun, inputsOf } from './file-inputs.js';
import { FolderWatch, type Found } from './folder-watch.js';
import { HeldRanges, OPEN_COST_BYTES } from './held-ranges.js';
import { type Change, type Seen, SeenFiles, type SeenRecord } from './seen-files.js';

interface Range {
  /** Each is read up to the `read` in its change. */
  reads: [name: string, start: number][];
  changes: Change[];
  /** What the partitions were cut for, so that a replay has the same. Version 1 lacks it. */
  parallelism?: number;
}

/** A last line with no line break, or a file that can only be read whole, waits until nothing has been written for this long. */
const QUIET_MS = 1000;

export class FileSource implements Source<Range>, Memory<SeenRecord> {
  readonly unit = 'bytes';
  readonly fit: object;
  state: SeenRecord = { changes: [] };
  private readonly seen: SeenFiles = new SeenFiles();
  /** Files that have been found and not finished, in order. The folder is not listed again while they fill a batch. */
  private waiting: Found[] = [];
  /** Since when each file that is being waited for has had its version. */
  private quiet: Map<string, number> = new Map();
  private store!: Store;
  private watch!: FolderWatch;
  private held!: HeldRanges;

  /** `how` is the user's reader of whole files, or the encoding of text. */
  constructor(
    private readonly call: Call,
    private readonly root: string,
    readonly name: string | undefined,
    readonly most: number,
    private readonly how: ((paths: string[]) => RDD<unknown>) | Encoding,
  ) {
    // Only its last name, so that the folder can be moved.
    this.fit = { folder: nameOf(root) };
  }

  files(): string[] {
    return this.state.base === undefined ? [] : [this.state.base.name];
  }

  async open({ sc, data }: Surroundings): Promise<void> {
    this.store = await storeOf(this.root);
    this.watch = new FolderWatch(this.store, this.root, this.seen);
    this.held = new HeldRanges(sc.driver.isRemote || isRemote(this.root) ? undefined : sc.driver.folders.scratch);
    await this.seen.load(this.state, data);
  }

  private isWhole(path: string): boolean {
    return typeof this.how === 'function' || isGzip(path);
  }

  private async begins(entry: Entry, { size, print }: Seen): Promise<boolean> {
    return entry.size >= size && (await new FileBytes(this.store, entry).print(size)) === print;
  }

  /** Whether a file has what was known under its name. One that has simply grown is not read through to be sure. */
  private async continues(file: Found, known: Seen): Promise<boolean> {
    const isSameInode = file.id !== undefined && file.id === known.id;
    if ((known.isAway && !isSameInode && known.version !== file.version) || !(await this.begins(file, known)))
      return false;
    if (this.store.kind === 'objects') return file.size > known.size;
    if (known.sum === undefined || (file.id === known.id && file.size > known.size)) return true;
    return (await new FileBytes(this.store, file).sum(0, known.read, 0)) === known.sum;
  }

  /** What is known of a file now. It is undefined while nothing in it can be read. */
  private async examine(file: Found, known: Seen | undefined, isQuiet: boolean): Promise<Seen | undefined> {
    const { path, version, id } = file;
    if (known?.version === version && known.id === id) return known.isAway ? { ...known, isAway: undefined } : known;
    const old = known && (await this.continues(file, known)) ? { ...known, id, isAway: undefined } : undefined;
    if (old?.size === file.size) return { ...old, version };
    if (old?.isSealed && old.read > 0) {
      const remedy =
        'Move it out of the folder. Write files under a name that starts with a dot, and then rename them.';
      throw new FiresteelError(
        'INCONSISTENT',
        `${path} was read when it seemed finished, and has grown since. ${remedy}`,
      );
    }
    const bytes = new FileBytes(this.store, file);
    const encoding = this.isWhole(path) ? undefined : await bytes.encoding((this.how as Encoding).encoding);
    const lineEnd = encoding === undefined ? 0 : await bytes.lastLineEnd(encoding);
    const size = isQuiet ? file.size : lineEnd;
    if (size <= (old?.size ?? 0)) return old && (known?.id === id ? known : old);
    if (old !== undefined) this.watch.noteGrowth(file.name);
    else if (known && !known.isAway) notify(`${path} has been replaced, and is read from its start.`);
    return {
      size,
      read: old?.read ?? 0,
      version: size === file.size ? version : '',
      print: await bytes.print(size),
      sum: old === undefined && !isRemote(path) ? 0 : old?.sum,
      id,
      ...(size > lineEnd && { isSealed: true }),
      ...((encoding === undefined || !isSplittableEncoding(encoding)) && { isUncut: true }),
    };
  }

  /** Takes about `room` of the bytes that no batch has had, and gives what is known of the file after that. */
  private async take(file: Found, seen: Seen, room: number): Promise<Seen> {
    const read = seen.isUncut ? seen.size : Math.min(seen.size, seen.read + room);
    const bytes = new FileBytes(this.store, file);
    const sum = seen.sum === undefined ? undefined : await bytes.sum(seen.read, read, seen.sum);
    const after = { ...seen, read, sum };
    await this.held.add(bytes, seen.read, after, this.isWhole(file.path), this.watch.isLively(file.name));
    return after;
  }

  async plan(limit: number, { sc, isManual }: Surroundings): Promise<Intake<Range>> {
    const { store, watch } = this;
    const changes: Map<string, Seen | null> = new Map();
    const knownOf = (name: string): Seen | undefined =>
      (changes.has(name) ? changes.get(name) : this.seen.get(name)) ?? undefined;
    const unreadIn = (files: Found[]): number =>
      files.reduce((sum, { name, size }) => sum + Math.max(0, size - (knownOf(name)?.read ?? 0)), 0);
    if (unreadIn(this.waiting) < limit) {
      const [found, moves] = await watch.look();
      for (const [name, seen] of moves) changes.set(name, seen);
      this.waiting = found;
    }
    const reads: Range['reads'] = [];
    const quiet: FileSource['quiet'] = new Map();
    const begun: Begun[] = [];
    /** The files that cannot be begun yet, because they are still being written or have just changed. */
    const deferred: Found[] = [];
    let [taken, spent, done] = [0, 0, 0];
    for (const file of this.waiting) {
      if (spent >= limit) break;
      const state = `${file.name} ${file.version}`;
      const sinceMs = this.quiet.get(state) ?? Date.now();
      const isQuiet =
        isManual || store.kind === 'objects' || Date.now() - Math.min(sinceMs, file.modifiedMs) >= QUIET_MS;
      const known = knownOf(file.name);
      try {
        const seen = await this.examine(file, known, isQuiet);
        if (seen?.version !== file.version) quiet.set(state, sinceMs);
        if (seen?.version === '') watch.noteGrowth(file.name);
        const after = seen && seen.read < seen.size ? await this.take(file, seen, limit - spent) : seen;
        // A file that stays empty has not just been opened to be written out again.
        if (after !== known && (after !== undefined || isQuiet)) changes.set(file.name, after ?? null);
        if (seen === undefined && !isQuiet && this.isWhole(file.path)) deferred.push(file);
        if (seen === undefined || after === undefined || after === seen) done++;
        else {
          reads.push([file.name, seen.read]);
          const mayGrow = watch.isLively(file.name) || !(isManual || store.kind === 'objects' || after.isSealed);
          begun.push({ file, hasBacklog: after.read < after.size, isBounded: !mayGrow });
          [taken, spent] = [taken + after.read - seen.read, spent + after.read - seen.read + OPEN_COST_BYTES];
          if (after.read === after.size) done++;
        }
      } catch (error) {
        const now = await store.stat(file.path);
        if (now?.version === file.version && now.inode === file.inode) throw error;
        // It has changed since it was listed, and the next listing has it as it is now.
        watch.noteGrowth(file.name);
        deferred.push(file);
        done++;
      }
    }
    this.quiet = quiet;
    this.waiting = this.waiting.slice(done);
    const parallelism = sc.defaultParallelism;
    const isUntouched = (file: Found): boolean =>
      file !== begun.at(-1)?.file && (unreadIn([file]) > 0 || knownOf(file.name)?.version !== file.version);
    const hasUnbegun = deferred.length > 0 || this.waiting.some(isUntouched);
    return {
      range: { reads, changes: [...changes], parallelism },
      taken,
      lag: unreadIn(this.waiting) + unreadIn(deferred),
      inputs: inputsOf(begun, hasUnbegun, typeof this.how === 'function' ? undefined : this.held.splits(parallelism)),
    };
  }

  /** For a replay, the file as it is now, which has to begin as it did. It may have been renamed since. */
  private async find(name: string, seen: Seen): Promise<Entry | undefined> {
    const path = childOf(this.root, name);
    const entry = await this.store.stat(path);
    if (entry !== undefined && (await this.begins(entry, seen))) return entry;
    const renamed = seen.id === undefined ? undefined : await this.watch.withId(seen.id);
    if (renamed !== undefined && (await this.begins(renamed, seen))) return renamed;
    if (entry?.size === 0) return void notify(`${path} is empty now, so what had not been read of it is left out.`);
    const remedy = 'Put it back, or put an empty file there to go on without it.';
    throw new FiresteelError('INCONSISTENT', `${path} was removed or replaced before its batch was done. ${remedy}`);
  }

  async read({ reads, changes, parallelism }: Range, { sc, data, isReplay }: RunningBatch): Promise<RDD<unknown>> {
    const { call, how, held } = this;
    const after = new Map(changes);
    for (const [name, start] of isReplay ? reads : []) {
      const seen = after.get(name) as Seen;
      const entry = await this.find(name, seen);
      if (entry !== undefined) await held.add(new FileBytes(this.store, entry), start, seen, this.isWhole(name), true);
    }
    this.state = await this.seen.record(this.state, changes, data);
    if (held.paths.length === 0) return sc.emptyRDD();
    if (typeof how === 'function') return new RDD(lineageOf(call, how(held.paths), sc.driver));
    return rangesRdd(sc, call, held.splits(parallelism ?? sc.defaultParallelism), 'text', {
      ...how,
      isCutAtLines: true,
    });
  }

  async release(): Promise<void> {
    this.held.clear();
  }

  async close(): Promise<void> {
    this.held?.clear();
  }
}
