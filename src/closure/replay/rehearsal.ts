// No reading of source can tell whether a package's function does I/O. So before any worker repeats a statement, it
// is tried once on a thread of the driver's where all I/O is trapped. The driver waits for the answer.
import { clearTimeout, setTimeout } from 'node:timers';
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { realm } from '../../common/realm.js';
import type { Channel, Report, Request } from './rehearsal-thread.js';

const THREAD = new URL('./rehearsal-thread.js', import.meta.url);
/** Enough to load a large package on a busy machine. */
const TIMEOUT_MS = 20_000;
/** The thread keeps its packages loaded for the statements that follow soon. */
const LINGER_MS = 2000;

class Rehearsal {
  /** The steps that have run on the thread. */
  readonly done: Set<number> = new Set();
  private readonly channel: Channel;
  private readonly worker: Worker;
  private ending: NodeJS.Timeout | undefined;

  constructor() {
    const { port1, port2 } = new MessageChannel();
    this.channel = { port: port1, signal: new Int32Array(new SharedArrayBuffer(4)) };
    const workerData: Channel = { ...this.channel, port: port2 };
    // A loader or an agent that the program preloads would start before the traps are set.
    const options = { execArgv: [], env: { ...process.env, NODE_OPTIONS: '' } };
    this.worker = new Worker(THREAD, { ...options, workerData, transferList: [port2] }).on('error', () => {});
    this.worker.unref();
  }

  run(request: Omit<Request, 'argv' | 'env'>): Report | undefined {
    const { port, signal } = this.channel;
    Atomics.store(signal, 0, 0);
    port.postMessage({ ...request, argv: process.argv, env: { ...realm.global.process.env } } satisfies Request);
    this.done.add(request.step.id);
    Atomics.wait(signal, 0, 0, TIMEOUT_MS);
    const report = receiveMessageOnPort(port)?.message;
    clearTimeout(this.ending);
    if (report === undefined) this.end();
    else this.ending = setTimeout(() => this.end(), LINGER_MS).unref();
    return report;
  }

  end(): void {
    if (current === this) current = undefined;
    this.channel.port.close();
    void this.worker.terminate();
  }
}

let current: Rehearsal | undefined;

/** Whether the step would have to run again before one that depends on it. */
export function isForgotten(stepId: number): boolean {
  return current?.done.has(stepId) !== true;
}

/** Gives nothing for a step that does not end in time. */
export function rehearse(request: Omit<Request, 'argv' | 'env'>): Report | undefined {
  current ??= new Rehearsal();
  return current.run(request);
}

export function endRehearsal(): void {
  current?.end();
}
