// The one file that says where a stream has got to, and the lock that lets one driver replace it.
//
// The holder shows a heartbeat. Another driver takes over when the holder is known to be dead, or has shown none for a
// while. From then on every write of the old holder fails, so one that was only paused can do no harm.
import { setTimeout as sleep } from 'node:timers/promises';
import { FiresteelError } from '../../common/errors.js';
import { isAbandoned, ownedName } from '../../common/owner.js';
import { notify } from '../../common/text.js';
import { storeOf } from '../../stores/index.js';
import { childOf, nameOf } from '../../stores/paths.js';
import { type FileSystem, type ObjectStore, readText, type Store, writeWhole } from '../../stores/store.js';
import { flush } from './data-folder.js';
import { damagedCheckpoint } from './record.js';

export const JOURNAL = 'checkpoint.json';
const BEAT_MS = 1000;
const LEASE_MS = 15_000;
const WATCH_MS = 200;

interface Holder {
  name: string;
  /** Changes with each heartbeat. */
  beat: string;
}

/** What differs between stores. Each change is all or nothing, and returns false if the holder is no longer as it was. */
interface Lock {
  holder(): Promise<Holder | undefined>;
  take(from: Holder | undefined): Promise<boolean>;
  read(): Promise<string | undefined>;
  /** Without `text`, it is only a heartbeat. */
  write(text?: string): Promise<boolean>;
  release(): Promise<void>;
}

async function textAt(store: Store, path: string): Promise<string | undefined> {
  const entry = await store.stat(path);
  if (entry?.problem !== undefined) throw entry.problem;
  return entry && readText(store, entry);
}

/** The holder has the one folder in `lock`. It writes there, and renames from there, so renaming that folder shuts it out. */
class FolderLock implements Lock {
  private readonly name: string = ownedName();
  private readonly folder: string;
  private readonly own: string;
  private beats = 0;

  constructor(
    private readonly store: FileSystem,
    private readonly root: string,
  ) {
    this.folder = childOf(root, 'lock');
    this.own = childOf(this.folder, this.name);
  }

  async holder(): Promise<Holder | undefined> {
    const isThere = await this.store.stat(this.folder);
    const [entry] = isThere ? await this.store.list(this.folder, (name) => name.startsWith('firesteel-')) : [];
    if (entry === undefined) return undefined;
    const beat = await textAt(this.store, childOf(entry.path, 'beat')).catch(() => 'changing');
    return { name: nameOf(entry.path), beat: beat ?? '' };
  }

  async take(from: Holder | undefined): Promise<boolean> {
    const { store } = this;
    const fresh = childOf(this.root, `.${this.name}`);
    await store.mkdir(this.root, 0o700);
    if (from === undefined) await store.mkdir(childOf(fresh, this.name));
    try {
      await (from === undefined
        ? store.rename(fresh, this.folder)
        : store.rename(childOf(this.folder, from.name), this.own));
      return true;
    } catch (error) {
      await store.remove(fresh);
      if ((await this.holder())?.name === from?.name) throw error;
      return false;
    }
  }

  read(): Promise<string | undefined> {
    return textAt(this.store, childOf(this.root, JOURNAL));
  }

  async write(text?: string): Promise<boolean> {
    const next = childOf(this.own, `${this.name}-${++this.beats}`);
    try {
      await writeWhole(this.store, next, text ?? `${this.name} ${this.beats}`);
      if (text !== undefined) flush(next);
      await this.store.rename(next, text === undefined ? childOf(this.own, 'beat') : childOf(this.root, JOURNAL));
    } catch (error) {
      if (await this.store.stat(this.own)) throw error;
      return false;
    }
    if (text !== undefined) flush(this.root);
    return true;
  }

  release(): Promise<void> {
    return this.store.remove(this.own);
  }
}

/** The holder's name is in the file itself, which is replaced only if it is still the version that was seen. */
class ObjectLock implements Lock {
  private readonly name: string = ownedName();
  private seen: { version: string | null; lock?: Holder; text?: string } = { version: null };
  private beats = 0;

  constructor(
    private readonly store: ObjectStore,
    private readonly path: string,
  ) {}

  private parsed(text: string): { lock?: Holder } {
    try {
      const file = JSON.parse(text);
      if (file.lock === undefined || typeof file.lock.name === 'string') return file;
    } catch {
      // It is refused below.
    }
    throw damagedCheckpoint(this.path);
  }

  async holder(): Promise<Holder | undefined> {
    const entry = await this.store.stat(this.path);
    // It can be replaced between the two requests.
    const text = entry && (await readText(this.store, entry).catch(() => undefined));
    if (entry !== undefined && text === undefined) return { name: 'unknown', beat: entry.version };
    const { lock, ...rest } = this.parsed(text ?? '{}');
    this.seen = {
      version: entry?.version ?? null,
      lock,
      text: Object.keys(rest).length > 0 ? JSON.stringify(rest) : undefined,
    };
    return lock;
  }

  private async replace(text: string | undefined, lock: Holder | undefined): Promise<boolean> {
    await this.store.put(this.path, JSON.stringify({ ...JSON.parse(text ?? '{}'), lock }), this.seen.version);
    // A request that was sent twice is refused the second time, so what counts is what is there.
    const holder = await this.holder();
    return holder?.name === lock?.name && holder?.beat === lock?.beat;
  }

  take(): Promise<boolean> {
    return this.replace(this.seen.text, { name: this.name, beat: `${++this.beats}` });
  }

  async read(): Promise<string | undefined> {
    return this.seen.text;
  }

  async write(text: string | undefined = this.seen.text): Promise<boolean> {
    return this.seen.lock?.name === this.name && this.replace(text, { name: this.name, beat: `${++this.beats}` });
  }

  async release(): Promise<void> {
    if (this.seen.lock?.name === this.name) await this.replace(this.seen.text, undefined);
  }
}

async function acquire(lock: Lock, root: string): Promise<void> {
  const first = await lock.holder();
  for (let [holder, waitedMs] = [first, 0]; ; [holder, waitedMs] = [await lock.holder(), waitedMs + WATCH_MS]) {
    const isSame = holder?.name === first?.name && holder?.beat === first?.beat;
    const isFree = holder === undefined || isAbandoned(holder.name) || (isSame && waitedMs >= LEASE_MS);
    if (isFree && (await lock.take(holder))) return;
    if (isFree || !isSame)
      throw new FiresteelError(
        'BAD_OPTION',
        `Another driver is using the checkpoint ${root}. Stop it, or choose another checkpointDir.`,
      );
    if (waitedMs === 10 * WATCH_MS)
      notify(`waiting up to ${LEASE_MS / 1000} s to be sure that the last driver of ${root} has gone.`);
    await sleep(WATCH_MS);
  }
}

export class Journal {
  private readonly heartbeat: NodeJS.Timeout;
  private queue: Promise<unknown> = Promise.resolve();
  private isBeating = false;

  private constructor(
    private readonly lock: Lock,
    private readonly root: string,
  ) {
    this.heartbeat = setInterval(() => this.beat(), BEAT_MS).unref();
  }

  static async open(root: string): Promise<Journal> {
    const store = await storeOf(root);
    const lock = store.kind === 'folders' ? new FolderLock(store, root) : new ObjectLock(store, childOf(root, JOURNAL));
    await acquire(lock, root);
    return new Journal(lock, root);
  }

  private inTurn<T>(action: () => Promise<T>): Promise<T> {
    const result = this.queue.then(action);
    this.queue = result.catch(() => {});
    return result;
  }

  /** If it fails, so does the next write. */
  private beat(): void {
    if (this.isBeating) return;
    this.isBeating = true;
    void this.inTurn(() => this.lock.write().finally(() => Object.assign(this, { isBeating: false }))).catch(() => {});
  }

  read(): Promise<string | undefined> {
    return this.inTurn(() => this.lock.read());
  }

  async write(text: string): Promise<void> {
    if (await this.inTurn(() => this.lock.write(text))) return;
    throw new FiresteelError(
      'STOPPED',
      `This driver no longer holds the checkpoint ${this.root}. Another took it over while this one was paused, or it has been removed.`,
    );
  }

  /** A lock that cannot be given back runs out. */
  async close(): Promise<void> {
    clearInterval(this.heartbeat);
    await this.inTurn(() => this.lock.release()).catch(() => {});
  }
}
