// The folders that an application makes, all of which go when it ends.
import { cpSync, mkdirSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { addedFiles } from '../api/spark-files.js';
import { createScratch } from '../cluster/scratch.js';
import { FiresteelError, messageOf } from '../common/errors.js';
import { isAbandoned, ownedName, removeFolder } from '../common/owner.js';
import { notify } from '../common/text.js';
import type { OutputCommit } from '../io/commit.js';
import { discardAll } from '../io/destination.js';
import type { Guard } from '../plan/messages.js';
import { storeOf, variablesFor } from '../stores/index.js';
import { absolute, childOf, isRemote, parentOf } from '../stores/paths.js';

export class Folders {
  readonly scratch: string;
  checkpointRoot: string | undefined;
  /** The copies that `addFile` has made, by their names. */
  readonly files: Map<string, string> = new Map();
  /** The folders outside the scratch folder. */
  private readonly guarded: Set<string> = new Set();
  private readonly originals: Map<string, string> = new Map();
  private readonly unreachable: FinalizationRegistry<string> = new FinalizationRegistry(
    (folder) => void discardAll([folder]),
  );
  private readonly swept: Set<string> = new Set();

  /** `onChange` is called when `guarded` has changed. */
  constructor(
    localDir: string,
    private readonly onChange: (guard: Guard) => void,
  ) {
    this.scratch = createScratch(localDir, 'localDir');
  }

  setCheckpointDir(dir: string): void {
    this.checkpointRoot = isRemote(dir)
      ? childOf(absolute(dir, ''), ownedName())
      : createScratch(dir, 'setCheckpointDir()');
    this.guarded.add(this.checkpointRoot);
    this.announce();
  }

  private announce(): void {
    this.onChange({ type: 'guard', folders: [...this.guarded], variables: variablesFor(...this.guarded) });
  }

  async makeFor(owner: object, root: string, name: string): Promise<string> {
    const [store, folder] = [await storeOf(root), childOf(root, name)];
    if (store.kind === 'folders') await store.mkdir(folder, 0o700);
    this.unreachable.register(owner, folder);
    if (isRemote(root) && !this.swept.has(root)) {
      const abandoned = await store.list(
        parentOf(root),
        (other) => other.startsWith('firesteel-') && isAbandoned(other),
      );
      await discardAll(abandoned.map(({ path }) => path));
      this.swept.add(root);
    }
    return folder;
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

  async withGuard(output: OutputCommit, write: () => Promise<void>): Promise<void> {
    const { guard } = output;
    this.guarded.add(guard);
    this.announce();
    try {
      await write();
    } finally {
      const release = (): void => {
        this.guarded.delete(guard);
        this.announce();
      };
      // A failure here does not change what the output is, and it is tried again when the Context ends.
      await output.end().then(release, (error) => notify(`cannot clear up after a save yet: ${messageOf(error)}`));
    }
  }

  /** What can be done as the process exits. Its children do the rest. */
  removeLocal(): void {
    for (const [name, copy] of this.files) if (addedFiles.get(name) === copy) addedFiles.delete(name);
    removeFolder(this.scratch);
    if (this.checkpointRoot !== undefined && !isRemote(this.checkpointRoot)) removeFolder(this.checkpointRoot);
  }

  async removeAll(): Promise<void> {
    this.removeLocal();
    await discardAll([...this.guarded]);
  }
}
