// An executor that is a child of the driver. They talk over an inherited socket, so nothing listens anywhere.
import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import type { Socket } from 'node:net';
import { fileURLToPath } from 'node:url';
import { removeFolder } from '../common/owner.js';
import { budgetOf, outOfMemory } from '../plan/memory.js';
import { DISPOSE_MS, type ExecutorConfig, type FromExecutor, type ToExecutor } from '../plan/messages.js';
import { Channel } from '../plan/wire.js';

const MAIN = fileURLToPath(new URL('../executor/main.js', import.meta.url));
/** The driver's heap flags would override the threads' limits, and its debugger's port is taken. */
const DRIVER_FLAGS = /--(?:max[-_](?:old|semi)[-_]space[-_]size\S*|inspect\S*)(?:\s+\d+)?/g;
const KEPT_STDERR = 4096;

export interface ExecutorListener {
  onMessage(message: FromExecutor): void;
  /** `reason` completes "the task …" and "the executor …". */
  onExit(reason: string): void;
}

export class LocalExecutor {
  /** The environment that it started with. */
  readonly env: NodeJS.ProcessEnv = { ...process.env };
  /** Settles once the process is gone and its files are removed. */
  readonly ended: Promise<void>;
  private readonly child: ChildProcess;
  private readonly sockets: Socket[];
  private readonly channel: Channel<FromExecutor, ToExecutor>;
  private stderr = '';

  constructor(
    private readonly config: ExecutorConfig,
    listener: ExecutorListener,
  ) {
    mkdirSync(config.scratch, { recursive: true, mode: 0o700 });
    // In a process group of its own it is spared Ctrl-C, and cleans up when it sees the socket close.
    this.child = spawn(process.execPath, [MAIN, JSON.stringify(config)], {
      stdio: ['ignore', 1, 'pipe', 'pipe', 2],
      detached: true,
      windowsHide: true,
      env: { ...this.env, NODE_OPTIONS: this.env.NODE_OPTIONS?.replace(DRIVER_FLAGS, '') },
    });
    this.sockets = [this.child.stdio[3], this.child.stdio[2]] as Socket[];
    this.channel = new Channel(this.sockets[0], listener.onMessage);
    this.sockets[1].on('data', (chunk) => {
      this.stderr = (this.stderr + chunk).slice(-KEPT_STDERR * 4);
    });
    this.child.on('exit', () => this.kill());
    this.child.on('error', (error) => {
      this.stderr += error.message;
    });
    this.ended = new Promise((resolve) => {
      this.child.on('close', (status, signal) => {
        removeFolder(config.scratch);
        listener.onExit(this.reasonFor(status, signal));
        resolve();
      });
    });
    this.keepAlive(false);
  }

  send(message: ToExecutor): void {
    this.channel.send(message);
  }

  /** Whether the driver's process should wait for it. */
  keepAlive(isNeeded: boolean): void {
    for (const handle of [this.child, ...this.sockets]) isNeeded ? handle.ref() : handle.unref();
  }

  /** Hangs up, at which it disposes of its resources and ends. One that is frozen is killed. */
  stop(): void {
    this.keepAlive(true);
    this.sockets[0].destroy();
    const timer = setTimeout(() => this.kill(), DISPOSE_MS + 1000);
    void this.ended.then(() => clearTimeout(timer));
  }

  /** Ends it, and whatever its tasks started. */
  private kill(): void {
    try {
      if (this.child.pid !== undefined) process.kill(-this.child.pid, 'SIGKILL');
    } catch {
      // The group is empty already, or this is Windows, which has none.
      this.child.kill('SIGKILL');
    }
  }

  private reasonFor(status: number | null, signal: string | null): string {
    if (/out of memory|invalid (array|table) (length|size)|invalid size error/i.test(this.stderr)) {
      return outOfMemory(budgetOf(this.config.memoryBytes, this.config.threads).oldHeapBytes);
    }
    if (signal === 'SIGKILL') {
      return 'was killed by SIGKILL. If nobody sent that, the system ran short of memory: hold less in Buffers, or lower executorMemory';
    }
    const said = this.stderr.trim().slice(0, KEPT_STDERR);
    return `crashed with ${signal ?? `status ${status}`}${said === '' ? '' : `, saying:\n${said}\n`}`;
  }
}
