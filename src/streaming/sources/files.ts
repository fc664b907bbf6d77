// New files in a folder. Text is read by ranges of bytes, so a large file takes several batches and a log can grow.

import type { OnReplace } from '../../api/streaming.js';
import type { Call } from '../../closure/capture.js';
import { codeOf, FiresteelError } from '../../common/errors.js';
import { notify } from '../../common/text.js';
import type { Context } from '../../context.js';
import type { Encoding } from '../../formats/text/decoder.js';
import { compressionOf } from '../../io/compression.js';
import { refuseIfInTable } from '../../io/table-formats.js';
import { lineageOf } from '../../rdd/base.js';
import { rangesLineage } from '../../rdd/file-ranges.js';
import { RDD } from '../../rdd/rdd.js';
import { operator } from '../../rdd/recipes.js';
import { hasChanged } from '../../stores/errors.js';
import { storeOf } from '../../stores/index.js';
import { childOf, isRemote, nameOf } from '../../stores/paths.js';
import type { Entry, Store } from '../../stores/store.js';
import type { Intake, Memory, RunningBatch, Source, Surroundings } from '../graph.js';
import { kernels } from '../stored-rows.js';
import { descriptions } from '../template.js';
import { FileBytes } from './file-bytes.js';
import { FileExaminer, TOO_EARLY } from './file-examiner.js';
import { type Begun, inputsOf } from './file-inputs.js';
import { FolderWatch, type Found } from './folder-watch.js';
import { HeldRanges, OPEN_COST_BYTES } from './held-ranges.js';
import { MissingFiles } from './missing-files.js';
import { Rotation } from './rotation.js';
import { type Change, PendingChanges, type Seen, SeenFiles, type SeenRecord } from './seen-files.js';

interface Range {
  /** Each is read up to the `read` in its change, or is the `rest` there. */
  reads: [name: string, start: number][];
  changes: Change[];
  /** What the partitions were cut for, so that a replay has the same. Version 1 lacks it. */
  parallelism?: number;
  folderId?: string;
}

export interface FileSourceOptions {
  name: string | undefined;
  most: number;
  onReplace: OnReplace | undefined;
}

/** A last line with no line break, or a file that can only be read whole, waits until nothing has been written for this long. */
const QUIET_MS = 1000;
/** How often a replay looks for its files again, if they are rotated while it looks. */
const MAX_SEARCHES = 5;

export class FileSource implements Source<Range>, Memory<SeenRecord> {
  readonly unit = 'bytes';
  readonly fit: object;
  readonly name: string | undefined;
  readonly most: number;
  state: SeenRecord = { changes: [] };
  private readonly seen: SeenFiles = new SeenFiles();
  /** Files that have been found and not finished, in order. The folder is not listed again while they fill a batch. */
  private waiting: Found[] = [];
  /** Since when each file that is being waited for has had its version. */
  private quiet: Map<string, number> = new Map();
  private store!: Store;
  private watch!: FolderWatch;
  private rotation: Rotation | undefined;
  private examiner!: FileExaminer;
  private missing!: MissingFiles;
  private held!: HeldRanges;

  /** `how` is the user's reader of whole files, or the encoding of text. */
  constructor(
    private readonly call: Call,
    private readonly root: string,
    private readonly options: FileSourceOptions,
    private readonly how: ((paths: string[]) => RDD<unknown>) | Encoding,
  ) {
    this.name = options.name;
    this.most = options.most;
    // Only its last name, so that the folder can be moved.
    this.fit = { folder: nameOf(root) };
  }

  files(): string[] {
    return this.state.base === undefined ? [] : [this.state.base.name];
  }

  async open({ sc, data }: Surroundings): Promise<void> {
    const { root, how } = this;
    this.store = await storeOf(root);
    await refuseIfInTable(this.store, root);
    this.watch = new FolderWatch(this.store, root, this.seen, this.state.folderId);
    this.missing = new MissingFiles(this.store, root, this.seen, this.watch);
    this.rotation = isRemote(root) ? undefined : new Rotation(this.store, root);
    const encoding = typeof how === 'function' ? undefined : how.encoding;
    this.examiner = new FileExaminer(this.store, this.watch, this.rotation, encoding, this.options.onReplace);
    this.held = new HeldRanges(sc.driver.isRemote || isRemote(root) ? undefined : sc.driver.folders.scratch);
    await this.seen.load(this.state, data);
  }

  private async hold(entry: Entry, name: string, start: number, seen: Seen, isLively: boolean): Promise<void> {
    const bytes = new FileBytes(this.store, entry);
    if (typeof this.how !== 'function' && seen.rest !== undefined) this.held.addExpanded(bytes, seen.rest);
    else if (this.examiner.isWhole(name)) this.held.addWhole(bytes);
    else if (start < seen.read) await this.held.addText(bytes, start, seen, isLively);
  }

  /** Takes about `room` of the bytes that no batch has had, and gives what is known of the file after that. */
  private async take(file: Found, seen: Seen, room: number): Promise<Seen> {
    const read = seen.isUncut ? seen.size : Math.min(seen.size, Math.max(seen.read, seen.zeros ?? 0) + room);
    const bytes = new FileBytes(this.store, file);
    const sum = seen.sum === undefined ? undefined : await bytes.sum(seen.read, read, seen.sum);
    const after = { ...seen, read, sum };
    await this.hold(file, file.name, seen.read, after, this.watch.isLively(file.name));
    return after;
  }

  /**
   * Examines a file, and takes from it, or gives undefined if it has to wait. `bytes` is how much tasks will read, and
   * `storedBytes` how much of the file that is, which is less where the rest of a log is read from its compressed copy.
   */
  private async visit(
    file: Found,
    records: PendingChanges,
    isQuiet: boolean,
    room: number,
  ): Promise<{ start: number; bytes: number; storedBytes: number; after: Seen | undefined } | undefined> {
    const known = records.get(file.name);
    const seen = await this.examiner.examine(file, records, isQuiet);
    if (seen === TOO_EARLY || (seen === undefined && !isQuiet && this.examiner.isWhole(file.path))) return undefined;
    if (seen?.version === '') this.watch.noteGrowth(file.name);
    const rest = seen?.rest === known?.rest ? undefined : seen?.rest;
    const after = seen && (seen.read < seen.size || rest) ? await this.take(file, seen, room) : seen;
    if (after !== known && (after !== undefined || isQuiet)) records.set(file.name, after ?? null);
    const start = seen?.read ?? 0;
    const bytes = rest ? rest.end - rest.start : (after?.read ?? 0) - start;
    return { start, bytes, storedBytes: rest ? file.size : bytes, after };
  }

  async plan(limit: number, { sc, isManual }: Surroundings, checksAll: boolean): Promise<Intake<Range>> {
    const { store, watch } = this;
    const records = new PendingChanges(this.seen);
    const unreadIn = (files: Found[]): number =>
      files.reduce((sum, { name, size }) => {
        const read = records.get(name)?.read ?? 0;
        // A file that is shorter than what was read has new contents.
        return sum + (size < read ? size : size - read);
      }, 0);
    if (unreadIn(this.waiting) < limit || (checksAll && watch.hasUnchecked)) {
      const [found, moves] = await watch.look(checksAll);
      for (const [name, seen] of moves) records.set(name, seen);
      this.waiting = found;
    }
    const reads: Range['reads'] = [];
    const quiet: FileSource['quiet'] = new Map();
    const begun: Begun[] = [];
    /** The files that cannot be begun yet. The next listing has them again. */
    const deferred: Found[] = [];
    const isSettled = isManual || store.kind === 'objects';
    let [taken, load, done] = [0, 0, 0];
    for (const file of this.waiting) {
      if (load >= limit) break;
      const state = `${file.name} ${file.version}`;
      const sinceMs = this.quiet.get(state) ?? Date.now();
      const isQuiet = isSettled || Date.now() - Math.min(sinceMs, file.modifiedMs) >= QUIET_MS;
      const visited = await records
        .allOrNothing(() => this.visit(file, records, isQuiet, limit - load))
        .catch(async (error) => {
          await this.checkPassing(file, error);
          watch.noteGrowth(file.name);
          return undefined;
        });
      const { start = 0, bytes = 0, storedBytes = 0, after } = visited ?? {};
      if (visited === undefined) deferred.push(file);
      if (after?.version !== file.version) quiet.set(state, sinceMs);
      const hasBacklog = after !== undefined && after.read < after.size;
      if (!hasBacklog) done++;
      if (bytes === 0) continue;
      reads.push([file.name, start]);
      begun.push({ file, hasBacklog, isBounded: !watch.isLively(file.name) && (isSettled || after?.isSealed) });
      taken += storedBytes;
      load += bytes + OPEN_COST_BYTES;
    }
    this.quiet = quiet;
    this.waiting = this.waiting.slice(done);
    if (this.waiting.length + deferred.length === 0) await this.missing.check(records, isManual ? 0 : QUIET_MS);
    const parallelism = sc.defaultParallelism;
    const isUntouched = (file: Found): boolean =>
      file !== begun.at(-1)?.file && (unreadIn([file]) > 0 || records.get(file.name)?.version !== file.version);
    const hasUnbegun = deferred.length > 0 || this.waiting.some(isUntouched);
    return {
      range: {
        reads,
        changes: records.changes(),
        parallelism,
        folderId: this.waiting.length === 0 ? watch.settleFolder() : this.state.folderId,
      },
      taken,
      load,
      lag: unreadIn(this.waiting) + unreadIn(deferred),
      hasUnchecked: watch.hasUnchecked,
      inputs: inputsOf(begun, hasUnbegun, typeof this.how === 'function' ? undefined : this.held.splits(parallelism)),
    };
  }

  /** Throws the error unless it came of a change since the listing: to the file, or to the scratch folder. */
  private async checkPassing(file: Found, error: unknown): Promise<void> {
    const now = await this.store.stat(file.path);
    if (now?.version !== file.version || now.inode !== file.inode) return;
    if (codeOf(error) !== 'ENOENT') throw error;
  }

  /** For a replay, the file that has what a batch took: it may have been renamed, copied or compressed since. */
  private async find(name: string, seen: Seen): Promise<[Entry, Seen] | undefined> {
    const path = childOf(this.root, name);
    const entry = await this.store.stat(path);
    if (entry !== undefined && (await new FileBytes(this.store, entry).begins(seen))) return [entry, seen];
    const all = this.rotation === undefined ? [] : await this.watch.everything();
    const renamed = all.find(({ id }) => id !== undefined && id === seen.id);
    if (renamed !== undefined && (await new FileBytes(this.store, renamed).begins(seen))) return [renamed, seen];
    const [copy, size = 0] = (await this.rotation?.copyAmong(all, name, seen)) ?? [];
    if (copy !== undefined) {
      if (size >= seen.size) return [copy, seen];
      const print = compressionOf(copy.name) ? seen.print : await new FileBytes(this.store, copy).print(size);
      return [copy, { ...seen, size, print, read: Math.min(size, seen.read) }];
    }
    if (entry?.size === 0) return void notify(`${path} is empty now, so what had not been read of it is left out.`);
    const remedy = 'Put it back, or put an empty file there to go on without it.';
    throw new FiresteelError('INCONSISTENT', `${path} has changed or gone before its batch was done. ${remedy}`);
  }

  private async holdAgain({ reads, changes }: Range): Promise<void> {
    const after = new Map(changes);
    for (let searches = 1; ; searches++) {
      this.held.clear();
      try {
        for (const [name, start] of reads) {
          const [entry, seen] = (await this.find(name, after.get(name) as Seen)) ?? [];
          if (entry !== undefined && seen !== undefined) await this.hold(entry, name, start, seen, true);
        }
        return;
      } catch (error) {
        if (searches === MAX_SEARCHES) throw error;
      }
    }
  }

  async read(range: Range, { sc, data, isReplay }: RunningBatch): Promise<RDD<unknown>> {
    const { call, how, held } = this;
    if (isReplay) await this.holdAgain(range);
    this.state = { ...(await this.seen.record(this.state, range.changes, data)), folderId: range.folderId };
    if (held.paths.length === 0) return sc.emptyRDD();
    if (typeof how === 'function') return this.readWhole(how, sc);
    const [splits, format] = [held.splits(range.parallelism ?? sc.defaultParallelism), { ...how, isCutAtLines: true }];
    if (held.isOrdinary) return new RDD(rangesLineage(sc.driver, call, splits, 'text', format));
    return new RDD(
      operator([descriptions(sc, call, splits).lineage], call, kernels.readTextRanges, [format], 'source'),
    );
  }

  /** The user's reader looks at its files only when it is first used. By then others could have their names. */
  private async readWhole(read: (paths: string[]) => RDD<unknown>, sc: Context): Promise<RDD<unknown>> {
    const lineage = lineageOf(this.call, read(this.held.paths), sc.driver);
    await lineage.shape();
    if (this.rotation !== undefined && (await this.hasMoved())) throw hasChanged(`A file in ${this.root}`);
    return new RDD(lineage);
  }

  hasMoved(): Promise<boolean> {
    return this.held.haveMoved(this.store);
  }

  async release(): Promise<void> {
    this.held.clear();
  }

  async close(): Promise<void> {
    this.held?.clear();
  }
}
