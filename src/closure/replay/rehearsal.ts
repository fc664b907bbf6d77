// No reading of source can tell whether a package's function does I/O. So before any worker repeats a statement, it
// is tried once on a thread of the driver's where all I/O is trapped. The driver waits for the answer.
import { clearTimeout, setTimeout } from 'node:timers';
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { realm } from '../../common/realm.js';
import { withDependencies } from '../parcel.js';
import type { Channel, Report, Request } from './rehearsal-thread.js';
import { BUILTINS, inOrder, type Step } from './step.js';
import { faultOf, judge } from './verdicts.js';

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

  /** Gives nothing for a step that does not end in time. */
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

function isNew(step: Step): boolean {
  // Workers load a package's files in any case.
  const isPlainLoad = /^(import|computedImport)$/.test(step.action?.form ?? '') && !step.packages.includes(BUILTINS);
  return step.report === undefined && !isPlainLoad && faultOf(step) === undefined;
}

/** Rehearses and judges those of the steps that are new, after any before them that the thread has not run. */
export function rehearseNew(steps: Step[]): void {
  if (!steps.some(isNew)) return;
  for (const step of inOrder(steps)) {
    const { handle, shipment, action } = step;
    if (shipment === undefined || faultOf(step) !== undefined || current?.done.has(handle.id)) continue;
    const wasNew = isNew(step);
    current ??= new Rehearsal();
    const report = current.run({
      step: { id: handle.id, parcel: shipment.parcel.id },
      parcels: withDependencies([shipment]).map(({ parcel }) => parcel),
      isImport: action?.form === 'import',
    });
    if (wasNew) step.fault = judge(Object.assign(step, { report }), report);
    step.isFinal ||= wasNew && report === undefined;
  }
}

export function endRehearsal(): void {
  current?.end();
}
