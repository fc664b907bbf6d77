// The parts of files that one batch reads. Where tasks can reach the driver's scratch folder they read copies there, so
// that a log can be rotated or emptied while its batch runs, and the batch does not have to be run again.
import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ownedName } from '../../common/owner.js';
import { KB, MB } from '../../common/text.js';
import { compressionOf } from '../../io/compression.js';
import { hasChanged } from '../../stores/errors.js';
import type { Store } from '../../stores/store.js';
import { FileBytes } from './file-bytes.js';
import type { Seen } from './seen-files.js';
import type { TextRange } from './text-kernel.js';

/** What opening a file counts for. */
export const OPEN_COST_BYTES: number = 4 * KB;
const MIN_PARTITION_BYTES = 128 * KB;
/** How much a batch copies: of files that have been seen to grow, and of any. */
const [MAX_LIVELY_BYTES, MAX_COPIED_BYTES] = [256 * MB, 8 * MB];

export class HeldRanges {
  private ranges: (TextRange & Pick<Seen, 'isUncut'>)[] = [];
  /** For each range that tasks read where it is, the file as it was found, and what it has to begin with. */
  private originals: [FileBytes, Pick<Seen, 'size' | 'print'> | undefined][] = [];
  private copies: string[] = [];
  private copiedBytes = 0;
  private readonly name: string = ownedName();

  constructor(private readonly scratch: string | undefined) {}

  get paths(): string[] {
    return this.ranges.map(({ file }) => file.path);
  }

  /** Whether the reader of text files can read every range. */
  get isOrdinary(): boolean {
    return this.ranges.every(({ textStart }) => textStart === undefined);
  }

  /** A file that is read whole. */
  addWhole(bytes: FileBytes): void {
    const { path, size, version, inode } = bytes.entry;
    this.ranges.push({ file: { path, size, version, inode }, start: 0, end: size, isUncut: true });
    this.originals.push([bytes, undefined]);
  }

  /** Some of the text in a compressed file. */
  addExpanded(bytes: FileBytes, { start, end, zeros = 0 }: NonNullable<Seen['rest']>, isUncut = true): void {
    this.addWhole(bytes);
    Object.assign(this.ranges[this.ranges.length - 1], { start, end, textStart: zeros, isUncut });
  }

  /** The text from `start` up to what `seen` counts as read. */
  async addText(bytes: FileBytes, start: number, seen: Seen, isLively: boolean): Promise<void> {
    const { read: end, size, print, isUncut, zeros } = seen;
    if (compressionOf(bytes.entry.path) !== undefined) return this.addExpanded(bytes, { start, end, zeros }, !!isUncut);
    const textStart = zeros !== undefined && start <= zeros ? zeros : undefined;
    const fits = this.copiedBytes + end - start <= (isLively ? MAX_LIVELY_BYTES : MAX_COPIED_BYTES);
    let range: TextRange;
    if (this.scratch === undefined || !fits || textStart !== undefined)
      range = { file: await bytes.prefix(size), start, end, textStart };
    else {
      // A cleaner of temporary files may have removed the folder.
      if (this.copies.length === 0) mkdirSync(this.scratch, { recursive: true, mode: 0o700 });
      const copy = join(this.scratch, `${this.name}-${this.copies.length}`);
      this.copies.push(copy);
      this.copiedBytes += end - start;
      range = await bytes.excerpt(start, end, size, copy);
    }
    if (range.file.ending !== undefined && (await bytes.print(size)) !== print) throw hasChanged(bytes.entry.path);
    this.ranges.push({ ...range, isUncut });
    if (range.file.copy === undefined) this.originals.push([bytes, range.file.ending === undefined ? undefined : seen]);
  }

  /** Whether any range is no longer where tasks look for it. */
  async haveMoved(store: Store): Promise<boolean> {
    if (!this.copies.every(existsSync)) return true;
    for (const [{ entry }, seen] of this.originals) {
      const now = await store.stat(entry.path);
      if (now === undefined || now.inode !== entry.inode) return true;
      const isSame = seen
        ? await new FileBytes(store, now).begins(seen).catch(() => false)
        : now.version === entry.version;
      if (!isSame) return true;
    }
    return false;
  }

  /** Cuts the ranges, end to end, into partitions of equal size. */
  splits(parallelism: number): TextRange[][] {
    const total = this.ranges.reduce((sum, { start, end }) => sum + end - start + OPEN_COST_BYTES, 0);
    const share = Math.ceil(total / Math.min(parallelism, Math.ceil(total / MIN_PARTITION_BYTES)));
    const splits: TextRange[][] = [];
    let room = 0;
    for (const { file, start, end, isUncut, textStart } of this.ranges) {
      for (let at = start; at < end; ) {
        if (room <= 0 && splits.push([])) room = share;
        const until = isUncut ? end : Math.min(end, at + room);
        splits[splits.length - 1].push({ file, start: at, end: until, textStart });
        room -= until - at + (until === end ? OPEN_COST_BYTES : 0);
        at = until;
      }
    }
    return splits;
  }

  clear(): void {
    for (const copy of this.copies) rmSync(copy, { force: true });
    [this.ranges, this.originals, this.copies, this.copiedBytes] = [[], [], [], 0];
  }
}
