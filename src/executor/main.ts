// The executor process. Its main thread talks to the driver and runs no user code, so it can always clean up.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { messageOf } from '../common/errors.js';
import { removeFolder } from '../common/owner.js';
import { discardStaging } from '../io/commit.js';
import { budgetOf } from '../plan/memory.js';
import type { ExecutorConfig, FromExecutor, Outcome, ToExecutor } from '../plan/messages.js';
import { Channel } from '../plan/wire.js';
import { readBlock } from '../storage/block.js';
import { Thread } from './thread.js';

const config: ExecutorConfig = JSON.parse(process.argv[2]);
const budget = budgetOf(config.memoryBytes, config.threads);
const threads = Array.from({ length: config.threads }, () => new Thread(config.scratch, budget));
const plans: Map<number, Uint8Array> = new Map();
let stagingFolders: string[] = [];

const socket = new Socket({ fd: 3 }).setMaxListeners(0);
const channel: Channel<ToExecutor, FromExecutor> = new Channel(socket, receive);
socket.on('close', shutDown);

function receive(message: ToExecutor): void {
  switch (message.type) {
    case 'openSet':
      plans.set(message.setId, message.plan);
      followDriver(message.cwd, message.timeZone);
      break;
    case 'runBatch':
      void runBatch(message);
      break;
    case 'closeSet':
      plans.delete(message.setId);
      for (const thread of threads) thread.close(message.setId);
      break;
    case 'removeFiles':
      for (const file of message.files) rmSync(file, { force: true });
      break;
    case 'guardStaging':
      stagingFolders = message.folders;
      break;
  }
}

/** These belong to the process, so a thread cannot set them for itself. */
function followDriver(cwd: string, timeZone: string | undefined): void {
  if (timeZone === undefined) delete process.env.TZ;
  else if (timeZone !== process.env.TZ) process.env.TZ = timeZone;
  try {
    process.chdir(cwd);
  } catch {
    // The folder has been removed, so a relative path is no use to the driver either.
  }
}

async function runBatch({ batchId, setId, tasks }: ToExecutor & { type: 'runBatch' }): Promise<void> {
  const thread = threads.find((candidate) => candidate.setId === undefined) as Thread;
  const outcomes = await thread.run(setId, plans.get(setId) as Uint8Array, tasks);
  for (const [i, outcome] of outcomes.entries()) {
    if (outcome.status === 'succeeded' && 'heapBytes' in outcome.output && outcome.output.file !== undefined) {
      outcomes[i] = await sendResultFile(setId, batchId, outcome, outcome.output.file);
    }
  }
  channel.send({ type: 'batchEnded', batchId, outcomes });
}

/** A large result streams from its file, no faster than the driver takes it. */
async function sendResultFile(
  setId: number,
  batchId: number,
  outcome: Outcome & { status: 'succeeded' },
  file: string,
): Promise<Outcome> {
  try {
    for (const batch of readBlock(outcome.output)) {
      if (!plans.has(setId)) return { status: 'notRun' };
      if (!channel.send({ type: 'resultBatch', batchId, file, batch })) await once(socket, 'drain');
    }
    return outcome;
  } catch (error) {
    return { status: 'died', reason: `lost its result (${messageOf(error)})` };
  } finally {
    rmSync(file, { force: true });
  }
}

/** The driver has gone, whether it finished, crashed or was killed. */
function shutDown(): void {
  try {
    removeFolder(config.scratchRoot);
    for (const folder of stagingFolders) discardStaging(folder);
  } finally {
    // The whole process group goes, with anything that tasks started, and no thread can hold that up.
    process.kill(process.platform === 'win32' ? process.pid : -process.pid, 'SIGKILL');
  }
}

await Promise.all(threads.map((thread) => thread.prepare()));
channel.send({ type: 'ready' });
