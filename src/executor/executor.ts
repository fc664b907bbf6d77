// An executor's main thread. It talks to the driver and runs no user code, so it can always clean up.
import { appendFileSync, existsSync, mkdirSync, rmSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../common/errors.js';
import { locate, useMirror } from '../common/mirror.js';
import type { Channel } from '../net/channel.js';
import { budgetOf } from '../plan/memory.js';
import {
  type Answer,
  DISPOSE_MS,
  type ExecutorConfig,
  type FromExecutor,
  type Guard,
  type Outcome,
  type Question,
  type ToExecutor,
} from '../plan/messages.js';
import { type Block, readBlock } from '../storage/block.js';
import { BlockStore } from '../storage/block-store.js';
import { KeptFiles } from './kept-files.js';
import { addToMirror, startMirror } from './mirror-writer.js';
import { isParcelFile, parcelFileOf } from './scratch-files.js';
import { ServiceThreads } from './services.js';
import { Thread } from './thread.js';

type Message<Type> = Extract<ToExecutor, { type: Type }>;

export class Executor {
  private readonly threads: Thread[];
  private readonly blocks: BlockStore;
  private readonly sets: Map<number, Message<'openSet'>> = new Map();
  private readonly questions: Map<number, (value: Answer) => void> = new Map();
  private nextRequestId = 0;
  private readonly services: ServiceThreads;
  private readonly kept: KeptFiles = new KeptFiles();
  private guard: Guard | undefined;

  constructor(
    private readonly config: ExecutorConfig,
    private readonly channel: Channel<ToExecutor, FromExecutor>,
  ) {
    const { scratch, network, mirror } = config;
    useMirror(mirror);
    if (mirror !== undefined) startMirror(mirror);
    const budget = budgetOf(config.memoryBytes, config.threads, network !== undefined);
    const ask = this.ask.bind(this);
    this.threads = Array.from({ length: config.threads }, () => new Thread({ scratch, budget, network, mirror }, ask));
    this.blocks = new BlockStore(budget.storageBytes, (block) => channel.send({ type: 'overflowed', block }));
    const forServices = { scratch, mirror, network, heapBytes: budget.oldHeapBytes };
    this.services = new ServiceThreads(forServices, (message) => channel.send(message), ask);
    channel.answerBytes('always');
    this.start().catch((error) => giveUp(messageOf(error)));
  }

  private async start(): Promise<void> {
    const { network, scratch, threads } = this.config;
    const serving =
      network &&
      import('../fetch/server.js').then(({ serve }) =>
        serve(network, scratch, this.blocks, (mail) => this.services.deliver(mail)),
      );
    const [port = 0] = await Promise.all([serving, ...this.threads.map((thread) => thread.start())]);
    this.channel.send({ type: 'ready', threads, port });
  }

  receive(message: ToExecutor): void {
    switch (message.type) {
      case 'openSet':
        this.sets.set(message.setId, message);
        followDriver(message);
        // A task that found no scratch folder would end the executor, and the services' state with it.
        if (this.services.isBusy) this.restoreScratch();
        break;
      case 'runBatch':
        void this.runBatch(message);
        break;
      case 'closeSet':
        this.closeSet(message.setId);
        break;
      case 'cancelBatch':
        for (const thread of this.threads) if (thread.running?.batchId === message.batchId) thread.cancel();
        break;
      case 'openService':
      case 'service':
      case 'closeService':
        if (message.type === 'openService') this.prepareService(message);
        else this.kept.restore();
        this.services.receive(message);
        break;
      case 'peerLost':
        void this.services.forgetPeer(message.executorId);
        for (const thread of this.threads) void thread.tell(message);
        break;
      case 'mirrorFolder':
      case 'mirrorFile':
      case 'mirrorLink':
        addToMirror(message);
        break;
      case 'appendParcel':
        this.restoreScratch();
        appendFileSync(parcelFileOf(this.config.scratch, message.parcel), message.bytes);
        break;
      case 'forget':
        for (const file of message.parcels.map((id) => parcelFileOf(this.config.scratch, id))) {
          this.kept.release(file);
          rmSync(file, { force: true });
        }
        for (const thread of this.threads) void thread.tell({ type: 'forgetHandles', ids: message.handles });
        break;
      case 'removeFiles':
        for (const file of message.files) this.blocks.remove(file);
        break;
      case 'answer':
        this.questions.get(message.requestId)?.(message.value);
        this.questions.delete(message.requestId);
        break;
      case 'sample':
        this.sendSample();
        break;
      case 'guard':
        this.guard = message;
        break;
    }
  }

  /** Makes good what a cleaner of temporary files has removed. On another host only a new executor gets its packages again. */
  private restoreScratch(): void {
    const { scratch, mirror } = this.config;
    if (mirror !== undefined && !existsSync(dirname(mirror.folder))) giveUpCleaned(scratch);
    mkdirSync(scratch, { recursive: true, mode: 0o700 });
    this.kept.restore();
  }

  private prepareService(message: Message<'openService'>): void {
    const [{ scratch }, { parcels, files }] = [this.config, message.code];
    followDriver(message);
    this.restoreScratch();
    const needed = parcels.flatMap(({ id, checksum }) => (checksum === undefined ? [] : parcelFileOf(scratch, id)));
    if (!needed.every((file) => existsSync(file))) giveUpCleaned(scratch);
    for (const file of [...needed, ...files.map(([, path]) => locate(path))]) this.kept.keep(file);
  }

  private sendSample(): void {
    const running = this.threads.flatMap(({ tally }) => tally.read() ?? []);
    const memory = { residentBytes: process.memoryUsage.rss(), limitBytes: this.config.memoryBytes };
    this.channel.send({ type: 'sample', sample: { ...memory, running, caches: this.blocks.uses() } });
  }

  private closeSet(setId: number): void {
    this.sets.delete(setId);
    for (const thread of this.threads) thread.close(setId);
  }

  private ask(question: Question): Promise<Answer> {
    return new Promise((resolve) => {
      this.questions.set(++this.nextRequestId, resolve);
      this.channel.send({ type: 'ask', requestId: this.nextRequestId, question });
    });
  }

  private async runBatch({ batchId, setId, tasks }: Message<'runBatch'>): Promise<void> {
    const { plan, cache } = this.sets.get(setId) as Message<'openSet'>;
    const thread = this.threads.find((candidate) => candidate.running === undefined) as Thread;
    const splits = tasks.flatMap((task) => task.splits.map(([, , split]) => split));
    const pins = splits.flatMap((split) => (Array.isArray(split) ? [] : this.blocks.pin(split)));
    const outcomes = await thread.run(setId, batchId, plan, tasks);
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
        const { diskFull, failedWith } = await import('./failure.js');
        outcomes[i] = failedWith(diskFull(error, this.config.scratch) ?? error);
        this.blocks.remove(block.file);
      }
    }
    if (outcomes.some(({ status }) => status !== 'succeeded')) this.checkScratch(outcomes);
    this.channel.send({ type: 'batchEnded', batchId, outcomes });
  }

  /** What the driver sends only once cannot be asked for again, so the remedy for its loss is a new executor. */
  private checkScratch(outcomes: Outcome[]): void {
    const lost = outcomes.flatMap((outcome) => (outcome.status === 'inputLost' ? outcome.files : []));
    const { scratch } = this.config;
    if (this.channel.socket.writable && (lost.some(isParcelFile) || !existsSync(scratch))) giveUpCleaned(scratch);
  }

  /** A large result streams from its file, no faster than the driver takes it. Returns false if it is not wanted. */
  private async sendResult(setId: number, batchId: number, block: Block): Promise<boolean> {
    const file = block.file as string;
    for (const batch of readBlock(block)) {
      if (!this.sets.has(setId)) break;
      if (!this.channel.send({ type: 'resultBatch', batchId, file, batch })) await this.channel.drained();
    }
    rmSync(file, { force: true });
    return this.sets.has(setId);
  }

  /** The driver has gone, whether it finished, crashed or was killed. */
  async shutDown(): Promise<void> {
    for (const setId of this.sets.keys()) this.closeSet(setId);
    const disposed = Promise.all([
      ...this.threads.map((thread) => thread.tell({ type: 'forgetHandles' })),
      this.services.closeAll(),
    ]);
    const { folders = [], variables } = this.guard ?? {};
    const discarded =
      folders.length > 0 && import('../io/destination.js').then(({ discardAll }) => discardAll(folders, variables));
    await Promise.all([Promise.race([disposed, sleep(DISPOSE_MS)]), discarded]);
  }
}

/** These belong to the process, so a thread cannot set them for itself. */
function followDriver({ cwd, timeZone }: Message<'openSet' | 'openService'>): void {
  if (timeZone !== process.env.TZ) {
    if (timeZone === undefined) delete process.env.TZ;
    else process.env.TZ = timeZone;
  }
  try {
    process.chdir(cwd);
  } catch {
    // The folder has been removed, so a relative path is no use to the driver either.
  }
}

/** Whatever started the process reads this, and gives it as the reason. */
function giveUp(reason: string): void {
  writeSync(2, `${reason}\n`);
  process.exit(1);
}

function giveUpCleaned(scratch: string): void {
  giveUp(`Something has removed or changed its files in ${scratch}. See that nothing cleans that folder.`);
}
