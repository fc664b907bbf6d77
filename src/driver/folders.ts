// The folders that an application makes, all of which go when it ends.
import { cpSync, mkdirSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { addedFiles } from '../api/spark-files.js';
import { createScratch } from '../cluster/scratch.js';
import { FiresteelError } from '../common/errors.js';
import { removeFolder } from '../common/owner.js';
import { discardStaging } from '../io/commit.js';

export class Folders {
  readonly scratch: string;
  checkpointRoot: string | undefined;
  /** The copies that `addFile` has made, by their names. */
  readonly files: Map<string, string> = new Map();
  /** The folders outside the scratch folder. */
  private readonly guarded: Set<string> = new Set();
  private readonly originals: Map<string, string> = new Map();
  private readonly unreachable: FinalizationRegistry<string> = new FinalizationRegistry(removeFolder);

  /** `onChange` is called when `guarded` has changed. */
  constructor(
    localDir: string,
    private readonly onChange: (guarded: string[]) => void,
  ) {
    this.scratch = createScratch(localDir, 'localDir');
  }

  setCheckpointDir(dir: string): void {
    this.checkpointRoot = createScratch(dir, 'setCheckpointDir()');
    this.guarded.add(this.checkpointRoot);
    this.onChange([...this.guarded]);
  }

  addFile(path: string): void {
    const original = resolve(path);
    const name = basename(original);
    if (statSync(original, { throwIfNoEntry: false }) === undefined) {
      throw new FiresteelError('BAD_INPUT', `Cannot add ${original}: there is no such file. Check the path.`);
    }
    const namesake = this.originals.get(name) ?? original;
    if (namesake !== original) {
      throw new FiresteelError(
        'BAD_INPUT',
        `Cannot add ${original}: ${namesake} has been added under that name. Rename one.`,
      );
    }
    if (this.files.has(name)) return;
    const copy = join(this.scratch, 'files', name);
    mkdirSync(join(this.scratch, 'files'), { recursive: true });
    cpSync(original, copy, { recursive: true, dereference: true });
    this.originals.set(name, original);
    this.files.set(name, copy);
    addedFiles.set(name, copy);
  }

  removeWith(owner: object, folder: string): void {
    this.unreachable.register(owner, folder);
  }

  async withStaging<T>(folder: string, write: () => Promise<T>): Promise<T> {
    this.guarded.add(folder);
    this.onChange([...this.guarded]);
    try {
      return await write();
    } finally {
      discardStaging(folder);
      this.guarded.delete(folder);
      this.onChange([...this.guarded]);
    }
  }

  removeAll(): void {
    for (const [name, copy] of this.files) if (addedFiles.get(name) === copy) addedFiles.delete(name);
    removeFolder(this.scratch);
    for (const folder of this.guarded) discardStaging(folder);
  }
}
