// The `local` and `local-cluster` masters: executors that are children of the driver, and are replaced when they die.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { FiresteelError, messageOf } from '../common/errors.js';
import type { Guard, Network } from '../plan/messages.js';
import type { Cluster, ClusterListener } from './cluster.js';
import { LocalExecutor } from './local-executor.js';

/** After this many rounds of executors that die before they are ready, none is going to start. */
const MAX_FAILED_STARTS = 3;
const LOOPBACK = '127.0.0.1';

export interface LocalLayout {
  executors: number;
  threads: number;
  memoryBytes: number;
  timeoutMs: number;
  scratch: string;
}

export class LocalCluster implements Cluster {
  readonly size: number;
  private readonly network: Network | undefined;
  /** With whether each has been ready. */
  private readonly children: Map<LocalExecutor, boolean> = new Map();
  private guarded: Guard | undefined;
  private started = 0;
  private failedStarts = 0;
  private isNeeded = false;
  private isClosed = false;

  constructor(
    private readonly layout: LocalLayout,
    private readonly listener: ClusterListener,
  ) {
    this.size = layout.executors;
    const bind = { host: LOOPBACK, port: 0 };
    if (this.size > 1) this.network = { bind, key: randomBytes(32), driverHost: LOOPBACK, timeoutMs: layout.timeoutMs };
    // They start while the user's script is still building its lineage.
    this.replenish();
  }

  update(isNeeded: boolean): void {
    if (isNeeded && !this.isNeeded) this.failedStarts = 0;
    this.isNeeded = isNeeded;
    if (isNeeded) this.replenish();
  }

  private replenish(): void {
    while (!this.isClosed && this.children.size < this.size && this.failedStarts < MAX_FAILED_STARTS * this.size) {
      try {
        this.start();
      } catch (error) {
        this.onFailedStart(messageOf(error));
      }
    }
  }

  private start(): void {
    const { threads, memoryBytes } = this.layout;
    const scratch = join(this.layout.scratch, `executor-${this.started++}`);
    const child = new LocalExecutor({ scratch, threads, memoryBytes, network: this.network });
    this.children.set(child, false);
    if (this.guarded !== undefined) child.channel.send(this.guarded);
    this.listener.onConnection(child);
    const { onMessage } = child.channel;
    child.channel.onMessage = (message) => {
      if (message.type === 'ready') {
        this.children.set(child, true);
        this.failedStarts = 0;
      }
      onMessage(message);
    };
    void child.ended.then((reason) => {
      const wasReady = this.children.get(child);
      this.children.delete(child);
      if (wasReady) this.failedStarts = 0;
      else this.onFailedStart(`it ${reason}`);
      this.replenish();
    });
  }

  private onFailedStart(reason: string): void {
    if (++this.failedStarts < MAX_FAILED_STARTS * this.size || this.children.size > 0 || this.isClosed) return;
    const error = new FiresteelError('EXECUTOR_FAILED', `The executor cannot start: ${reason}.`);
    queueMicrotask(() => this.listener.onFailure(error));
  }

  guard(guard: Guard): void {
    this.guarded = guard;
    for (const child of this.children.keys()) child.channel.send(guard);
  }

  close(): void {
    this.isClosed = true;
  }
}
