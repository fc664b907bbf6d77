// What the driver needs from each way of getting executors.
import type { Address } from '../net/address.js';
import type { Channel } from '../net/channel.js';
import type { FromExecutor, Guard, ToExecutor } from '../plan/messages.js';

/** An executor that has been started or has called in. It says `ready` on its channel when it is. */
export interface Connection {
  readonly channel: Channel<FromExecutor, ToExecutor>;
  /** For messages. */
  readonly hostName: string;
  /** The same for an executor and for those that replace it on another host, which may be what is at fault. */
  readonly site?: string;
  /** Where other executors reach it. It is empty if they should do so as they reach the driver. */
  readonly peerHost: string;
  /** The environment that it started with. */
  readonly env: NodeJS.ProcessEnv;
  /** Settles once it is gone, with a reason that completes "the task …" and "the executor …". */
  readonly ended: Promise<string>;
  /** Whether the driver's process should wait for it. */
  keepAlive(isNeeded: boolean): void;
  /** Hangs up, at which it disposes of its resources and ends. */
  stop(): void;
  /** Ends it without waiting for it. */
  kill(): void;
}

export interface ClusterListener {
  onConnection(connection: Connection): void;
  /** No executor is going to come. */
  onFailure(error: Error): void;
}

export interface Cluster {
  /** How many executors it starts by itself. */
  readonly size: number;
  /** Where executors call in, if they do. */
  readonly address?: Promise<Address>;
  /** Says whether the program is waiting on executors, and how many are ready. */
  update(isNeeded: boolean, ready: number): void;
  /** Names the folders outside the scratch folder that have to go if the driver is killed. */
  guard(guard: Guard): void;
  /** Takes no more executors. */
  close(): void;
}
