// An executor's services, and their mail, as its main thread sees them. See `plan/services.ts`.
import { Worker } from 'node:worker_threads';
import { codeOf, messageOf } from '../common/errors.js';
import { MB } from '../common/text.js';
import { Channel } from '../net/channel.js';
import { connectSecurely } from '../net/secure.js';
import { outOfMemory } from '../plan/memory.js';
import { type Answer, DISPOSE_MS, type Network, type Question } from '../plan/messages.js';
import {
  type FromService,
  type Mail,
  type OpenService,
  type Place,
  type ToService,
  transferOf,
} from '../plan/services.js';
import { answerVariable, type VariableRequest } from './environment.js';
import type { ServiceSetup } from './service-worker.js';

const WORKER = new URL('./service-worker.js', import.meta.url);
const YOUNG_HEAP_MEGABYTES = 24;

export class ServiceThreads {
  private readonly workers: Map<number, Worker> = new Map();
  private readonly peers: Map<number, Promise<Channel<never, Mail> | undefined>> = new Map();

  constructor(
    private readonly setup: Omit<ServiceSetup, 'service'> & { network?: Network; heapBytes: number },
    private readonly send: (message: FromService) => void,
    private readonly ask: (question: Question) => Promise<Answer>,
  ) {}

  get isBusy(): boolean {
    return this.workers.size > 0;
  }

  receive(message: ToService): void {
    if (message.type === 'openService') this.open(message);
    else if (message.type === 'service') this.workers.get(message.serviceId)?.postMessage(message);
    else void this.close(message.serviceId);
  }

  private open(service: OpenService): void {
    const [{ scratch, mirror, heapBytes }, { serviceId, executorId }] = [this.setup, service];
    const resourceLimits = {
      maxOldGenerationSizeMb: heapBytes / MB,
      maxYoungGenerationSizeMb: YOUNG_HEAP_MEGABYTES,
      stackSizeMb: 16,
    };
    const worker = new Worker(WORKER, {
      workerData: { scratch, mirror, service } satisfies ServiceSetup,
      resourceLimits,
    });
    this.workers.set(serviceId, worker);
    const end = (reason: string): unknown =>
      this.workers.delete(serviceId) && this.send({ type: 'serviceEnded', serviceId, reason });
    worker.on('error', (error) =>
      end(codeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY' ? outOfMemory(heapBytes) : `failed (${messageOf(error)})`),
    );
    worker.on('exit', (status) => end(`called process.exit(${status})`));
    worker.on('message', async (message: Mail | FromService | (VariableRequest & { type?: undefined })) => {
      if (message.type === 'mail') this.post(message, executorId);
      else if (message.type === undefined)
        answerVariable(message, (await this.ask({ variable: message.variable })) as string | undefined);
      else if (message.type === 'service' || this.workers.delete(serviceId)) this.send(message);
    });
  }

  deliver(mail: Mail): void {
    this.workers.get(mail.to.serviceId)?.postMessage(mail, transferOf(mail));
  }

  private post(mail: Mail, ownId: number): void {
    if (mail.to.executorId === ownId) this.deliver(mail);
    else void this.channelTo(mail.to).then((channel) => channel?.send(mail));
  }

  private channelTo({ executorId, host, port }: Place): Promise<Channel<never, Mail> | undefined> {
    const { key, driverHost, timeoutMs } = this.setup.network as Network;
    const forget = (): undefined => void this.peers.delete(executorId);
    const channel =
      this.peers.get(executorId) ??
      connectSecurely({ host: host || driverHost, port }, key, undefined, timeoutMs).then(
        (socket) => new Channel<never, Mail>(socket.on('close', forget), () => {}),
        forget,
      );
    this.peers.set(executorId, channel);
    return channel;
  }

  /** What is waiting to go to it is dropped. */
  async forgetPeer(executorId: number): Promise<void> {
    (await this.peers.get(executorId))?.socket.destroy();
  }

  /** It has a moment to dispose of its resources. */
  private async close(serviceId: number): Promise<void> {
    const worker = this.workers.get(serviceId);
    if (worker === undefined || !this.workers.delete(serviceId)) return;
    const timer = setTimeout(() => void worker.terminate(), DISPOSE_MS);
    worker.postMessage({ type: 'closeService', serviceId } satisfies ToService);
    await new Promise((resolve) => worker.on('exit', resolve));
    clearTimeout(timer);
  }

  async closeAll(): Promise<void> {
    await Promise.all(Array.from(this.workers.keys(), (serviceId) => this.close(serviceId)));
  }
}
