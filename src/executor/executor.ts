// An executor's main thread. It talks to the driver and runs no user code, so it can always clean up.
import { once } from 'node:events';
import { appendFileSync, rmSync } from 'node:fs';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../common/errors.js';
import { removeFolder } from '../common/owner.js';
import { discardStaging } from '../io/commit.js';
import { budgetOf } from '../plan/memory.js';
import { DISPOSE_MS, type ExecutorConfig, type FromExecutor, type Outcome, type ToExecutor } from '../plan/messages.js';
import { Channel } from '../plan/wire.js';
import { type Block, readBlock } from '../storage/block.js';
import { BlockStore } from '../storage/block-store.js';
import { parcelFileOf } from './task.js';
import { Thread } from './thread.js';

type Message<Type> = Extract<ToExecutor, { type: Type }>;

export class Executor {
  /** Settles once the driver has gone, whether it finished, crashed or was killed, and all is put away. */
  readonly ended: Promise<void>;
  private readonly channel: Channel<ToExecutor, FromExecutor>;
  private readonly threads: Thread[];
  private readonly blocks: BlockStore;
  private readonly sets: Map<number, Message<'openSet'>> = new Map();
  private readonly permits: Map<number, (delayMs: number) => void> = new Map();
  private nextRequestId = 0;
  private stagingFolders: string[] = [];

  constructor(
    private readonly config: ExecutorConfig,
    private readonly socket: Duplex,
  ) {
    const budget = budgetOf(config.memoryBytes, config.threads);
    const askPermit = this.askPermit.bind(this);
    this.threads = Array.from({ length: config.threads }, () => new Thread(config.scratch, budget, askPermit));
    this.channel = new Channel(socket.setMaxListeners(0), (message) => this.receive(message));
    this.blocks = new BlockStore(budget.storageBytes, (block) => this.channel.send({ type: 'overflowed', block }));
    this.ended = new Promise((resolve) => socket.on('close', () => this.shutDown().then(resolve, resolve)));
    void Promise.all(this.threads.map((thread) => thread.start())).then(() => this.channel.send({ type: 'ready' }));
  }

  private receive(message: ToExecutor): void {
    switch (message.type) {
      case 'openSet':
        this.sets.set(message.setId, message);
        followDriver(message);
        break;
      case 'runBatch':
        void this.runBatch(message);
        break;
      case 'closeSet':
        this.closeSet(message.setId);
        break;
      case 'appendParcel':
        appendFileSync(parcelFileOf(this.config.scratch, message.parcel), message.bytes);
        break;
      case 'forget':
        for (const id of message.parcels) rmSync(parcelFileOf(this.config.scratch, id), { force: true });
        for (const thread of this.threads) void thread.tell({ type: 'forgetHandles', ids: message.handles });
        break;
      case 'removeFiles':
        for (const file of message.files) this.blocks.remove(file);
        break;
      case 'permit':
        this.permits.get(message.requestId)?.(message.delayMs);
        this.permits.delete(message.requestId);
        break;
      case 'guardStaging':
        this.stagingFolders = message.folders;
        break;
    }
  }

  private closeSet(setId: number): void {
    this.sets.delete(setId);
    for (const thread of this.threads) thread.close(setId);
  }

  private askPermit(limitId: number, durationMs: number): Promise<number> {
    return new Promise((resolve) => {
      this.permits.set(++this.nextRequestId, resolve);
      this.channel.send({ type: 'askPermit', requestId: this.nextRequestId, limitId, durationMs });
    });
  }

  private async runBatch({ batchId, setId, tasks }: Message<'runBatch'>): Promise<void> {
    const { plan, cache } = this.sets.get(setId) as Message<'openSet'>;
    const thread = this.threads.find((candidate) => candidate.setId === undefined) as Thread;
    const splits = tasks.flatMap((task) => task.splits.map(([, , split]) => split));
    const pins = splits.flatMap((split) => (Array.isArray(split) ? [] : this.blocks.pin(split)));
    const outcomes = await thread.run(setId, plan, tasks);
    for (const unpin of pins) unpin();
    for (const [i, outcome] of outcomes.entries()) {
      const block = outcome.status === 'succeeded' ? (outcome.output as Block) : undefined;
      if (block?.file === undefined) continue;
      try {
        if (cache !== undefined) this.blocks.add({ ...cache, partition: tasks[i].partition, file: block.file }, block);
        else if ('heapBytes' in block && !(await this.sendResult(setId, batchId, block)))
          outcomes[i] = { status: 'notRun' };
        block.batches = undefined;
      } catch (error) {
        outcomes[i] = { status: 'died', reason: `could not store its output (${messageOf(error)})` } satisfies Outcome;
        this.blocks.remove(block.file);
      }
    }
    this.channel.send({ type: 'batchEnded', batchId, outcomes });
  }

  /** A large result streams from its file, no faster than the driver takes it. Returns false if it is not wanted. */
  private async sendResult(setId: number, batchId: number, block: Block): Promise<boolean> {
    const file = block.file as string;
    for (const batch of readBlock(block)) {
      if (!this.sets.has(setId)) break;
      if (!this.channel.send({ type: 'resultBatch', batchId, file, batch })) await once(this.socket, 'drain');
    }
    rmSync(file, { force: true });
    return this.sets.has(setId);
  }

  private async shutDown(): Promise<void> {
    for (const setId of this.sets.keys()) this.closeSet(setId);
    const disposed = Promise.all(this.threads.map((thread) => thread.tell({ type: 'forgetHandles' })));
    await Promise.race([disposed, sleep(DISPOSE_MS)]);
    removeFolder(this.config.scratchRoot);
    for (const folder of this.stagingFolders) discardStaging(folder);
  }
}

/** These belong to the process, so a thread cannot set them for itself. */
function followDriver({ cwd, timeZone }: Message<'openSet'>): void {
  if (timeZone === undefined) delete process.env.TZ;
  else if (timeZone !== process.env.TZ) process.env.TZ = timeZone;
  try {
    process.chdir(cwd);
  } catch {
    // The folder has been removed, so a relative path is no use to the driver either.
  }
}
