// Stops the stream when a file that was partly read has gone, since its other lines would be lost without a word.
import { hash } from 'node:crypto';
import { FiresteelError } from '../../common/errors.js';
import { notify } from '../../common/text.js';
import { childOf, isRemote } from '../../stores/paths.js';
import type { Store } from '../../stores/store.js';
import type { FolderWatch } from './folder-watch.js';
import { isPartlyRead, type PendingChanges, type SeenFiles } from './seen-files.js';

export class MissingFiles {
  /** When each was first missed, by the key of its record. */
  private sinceMs: Map<string, number> = new Map();

  constructor(
    private readonly store: Store,
    private readonly root: string,
    private readonly seen: SeenFiles,
    private readonly watch: FolderWatch,
  ) {}

  /**
   * Called when every listed file has been examined, so none of them is a rotated copy that has the missing lines. A
   * listing can miss a file that is being renamed, so a file has to be missed twice, at least `graceMs` apart.
   */
  async check(records: PendingChanges, graceMs: number): Promise<void> {
    const before = this.sinceMs;
    this.sinceMs = new Map();
    for (const [key, recorded] of this.seen) {
      const seen = isPartlyRead(recorded) ? records.get(key) : undefined;
      if (seen === undefined || !isPartlyRead(seen) || this.watch.isListed(key)) continue;
      const sinceMs = before.get(key);
      this.sinceMs.set(key, sinceMs ?? performance.now());
      if (sinceMs === undefined || performance.now() - sinceMs < graceMs) continue;
      const path = childOf(this.root, seen.was ?? key);
      const problem = `${path} was moved, removed or overwritten when ${seen.read} of its ${seen.size} bytes had been read.`;
      // The name is particular to this loss, so a marker that is left there excuses no other.
      const marker = childOf(this.root, `_skip-${hash('sha1', `${key} ${seen.print} ${seen.read}`).slice(0, 8)}`);
      if ((await this.store.stat(marker)) === undefined) {
        const how = isRemote(path) ? "and give the source { onReplace: 'continue' }" : 'under any name that is free';
        const remedy = `To read the rest, put it back in ${this.root} ${how}. To go on without it, make the empty file ${marker}.`;
        throw new FiresteelError('INCONSISTENT', `${problem} ${remedy} Then start the stream again.`);
      }
      notify(`${problem} The rest is left out, as ${marker} asks.`);
      records.set(key, null);
    }
  }
}
