// `firesteel executor`: calls a driver, runs an executor as its child, and passes frames between the two. It outlives
// the executor, so it can say why that died, and start another.
import { randomUUID } from 'node:crypto';
import { isIP, type Socket } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, FiresteelError, messageOf } from '../common/errors.js';
import { removeFolder } from '../common/owner.js';
import { notify } from '../common/text.js';
import { type Address, isLoopback, showAddress } from '../net/address.js';
import { Channel } from '../net/channel.js';
import { connectSecurely, isWrongKey, SecureServer } from '../net/secure.js';
import { defaultMemoryOf, maxThreadsOf } from '../plan/memory.js';
import type { FromExecutor } from '../plan/messages.js';
import {
  GREETING_MS,
  type Hello,
  MAX_GREETING_BYTES,
  mismatch,
  ownVersion,
  type Refused,
  type Welcome,
} from './handshake.js';
import { LocalExecutor } from './local-executor.js';
import { createScratch } from './scratch.js';
import { envWithoutSecret, keyFromEnvironment, SECRET_VARIABLE } from './secret.js';

const RETRY_MS = 250;
/** An executor that dies this many times in a row before it is ready is not going to start. */
const MAX_FAILED_STARTS = 3;
/** How long the last message has to leave. */
const FAREWELL_MS = 1000;

export interface AgentOptions {
  driver: Address;
  cores: number;
  memoryBytes: number | undefined;
  localDir: string;
  /** Where other executors reach this one. */
  host: string | undefined;
  bind: string | undefined;
  port: number;
  /** How long to keep trying a driver that does not answer. */
  waitMs: number;
}

type DriverChannel = Channel<Welcome | Refused, Hello | FromExecutor>;

export class Agent {
  private readonly key: Uint8Array = keyFromEnvironment();
  private readonly driverName: string;
  private readonly site: string = randomUUID();
  private hasJoined = false;
  private hasDriverEnded = false;
  private failedStarts = 0;

  /** When `leaving` fires, the driver is told that the executor has left, and `run` returns. */
  constructor(
    private readonly options: AgentOptions,
    private readonly leaving: AbortSignal,
  ) {
    this.driverName = `the driver at ${showAddress(options.driver)}`;
  }

  /** Returns when the driver has ended. */
  async run(): Promise<void> {
    removeFolder(createScratch(this.options.localDir, '--local-dir'));
    await this.checkPort();
    let deadline = performance.now() + this.options.waitMs;
    for (let tries = 0; !this.leaving.aborted; tries++) {
      try {
        await this.join();
        if (this.hasDriverEnded) return notify(`${this.driverName} has ended.`);
        deadline = performance.now() + this.options.waitMs;
      } catch (error) {
        if (error instanceof FiresteelError) throw error;
        if (isWrongKey(error)) throw this.failure(`it has a different ${SECRET_VARIABLE}. Give both the same`);
        if (this.leaving.aborted) return;
        if (this.hasJoined && codeOf(error) === 'ECONNREFUSED') return notify(`${this.driverName} has ended.`);
        const problem = messageOf(error) || codeOf(error);
        if (performance.now() > deadline) {
          throw this.failure(`${problem}. Check the address, and that the job is running with a listen:// master`);
        }
        if (tries === 0) notify(`waiting for ${this.driverName} (${problem}).`);
        await sleep(RETRY_MS);
      }
    }
  }

  private async checkPort(): Promise<void> {
    const { bind, port } = this.options;
    const server = new SecureServer(this.key, (socket) => socket.destroy());
    try {
      await server.listen(bind ?? '127.0.0.1', port);
    } catch (error) {
      const remedy = 'Give --bind an address of this host, and --port one that is free.';
      throw new FiresteelError('BAD_OPTION', `Cannot listen for other executors (${messageOf(error)}). ${remedy}`);
    } finally {
      server.close();
    }
  }

  private failure(reason: string): FiresteelError {
    return new FiresteelError('EXECUTOR_FAILED', `Cannot work for ${this.driverName}: ${reason}.`);
  }

  private async join(): Promise<void> {
    const socket = await connectSecurely(this.options.driver, this.key, this.leaving);
    const ownAddress = socket.localAddress as string;
    const peerHost = this.options.host ?? (isLoopback(ownAddress) ? '' : ownAddress);
    const timer = setTimeout(() => socket.destroy(new Error('no answer came')), GREETING_MS);
    try {
      await new Promise<void>((resolve, reject) => {
        const onAnswer = async (answer: Welcome | Refused): Promise<void> => {
          clearTimeout(timer);
          if (answer.type === 'refused')
            throw new FiresteelError('EXECUTOR_FAILED', mismatch(answer.version, ownVersion()));
          await this.work(channel, answer, this.bindingFor(ownAddress, answer));
        };
        let isAnswered = false;
        const channel: DriverChannel = new Channel(
          socket,
          (answer) => {
            if (!isAnswered) onAnswer(answer).then(resolve, reject);
            isAnswered = true;
          },
          MAX_GREETING_BYTES,
        );
        void channel.closed.then((error) => isAnswered || reject(error ?? new Error('it hung up')));
        const variables = Object.keys(envWithoutSecret());
        channel.send({
          type: 'hello',
          version: ownVersion(),
          site: this.site,
          hostName: hostname(),
          peerHost,
          variables,
        });
      });
    } finally {
      clearTimeout(timer);
      socket.destroy();
    }
  }

  /** As few addresses as will do. A name, or an address that is translated, could lead to any of them. */
  private bindingFor(ownAddress: string, { driverBinding }: Welcome): string | undefined {
    const { bind, host } = this.options;
    if (bind !== undefined) return bind;
    // One on the driver's host is reached as the driver is.
    if (host === undefined) return isLoopback(ownAddress) ? driverBinding : ownAddress;
    const own = Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
    return host === 'localhost' || (isIP(host) !== 0 && (isLoopback(host) || own.includes(host))) ? host : undefined;
  }

  private async work(driver: DriverChannel, welcome: Welcome, host: string | undefined): Promise<void> {
    const { cores, port, localDir } = this.options;
    const { key, timeoutMs, driverRoot } = welcome;
    const memoryBytes = this.options.memoryBytes ?? welcome.memoryBytes ?? defaultMemoryOf(cores);
    const threads = Math.min(cores, maxThreadsOf(memoryBytes));
    const root = createScratch(localDir, '--local-dir');
    const network = { key, timeoutMs, bind: { host, port }, driverHost: this.options.driver.host };
    const mirror = { folder: join(root, 'driver'), driverRoot };
    const config = { scratch: join(root, 'executor'), threads, memoryBytes, network, mirror };
    const child = new LocalExecutor(config, { ...envWithoutSecret(), ...welcome.locale });
    child.keepAlive(true);
    this.hasJoined = true;
    this.failedStarts++;
    driver.relayTo(child.channel.socket);
    driver.answerBytes('midFrame');
    child.channel.onMessage = (message) => {
      driver.send(message);
      if (message.type !== 'ready') return;
      child.channel.relayTo(driver.socket);
      this.failedStarts = 0;
      notify(`working for ${this.driverName}, with ${threads} ${threads === 1 ? 'thread' : 'threads'}.`);
    };

    const finished = new AbortController();
    const left = new Promise<void>((resolve) => {
      this.leaving.addEventListener('abort', () => resolve(), { signal: finished.signal });
      if (this.leaving.aborted) resolve();
      driver.onGoodbye = () => {
        this.hasDriverEnded = true;
        resolve();
      };
    });
    const crash = await Promise.race([child.ended, driver.closed.then(() => undefined), left]);
    finished.abort();
    if (crash === undefined) child.stop();
    // A driver that is stopping waits for resources to be disposed of.
    if (this.hasDriverEnded) await child.ended;
    driver.send({ type: 'ended', reason: crash ?? 'was told to leave', isPlanned: crash === undefined });
    (driver.socket as Socket).destroySoon();
    await Promise.all([child.ended, Promise.race([driver.closed, sleep(FAREWELL_MS, undefined, { ref: false })])]);
    removeFolder(root);
    if (crash === undefined) this.failedStarts = 0;
    else if (this.failedStarts >= MAX_FAILED_STARTS) throw this.failure(`the executor cannot start. It ${crash}`);
    else notify(`the executor ${crash}. Starting another.`);
  }
}
