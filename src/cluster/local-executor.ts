// An executor that is a child of this process. They talk over an inherited socket, which no one else can reach.
import { type ChildProcess, spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import type { Socket } from 'node:net';
import { hostname } from 'node:os';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DISK_FULL } from '../common/errors.js';
import { removeFolder } from '../common/owner.js';
import { Channel } from '../net/channel.js';
import { budgetOf, outOfMemory } from '../plan/memory.js';
import { DISPOSE_MS, type ExecutorConfig, type FromExecutor, type ToExecutor } from '../plan/messages.js';
import type { Connection } from './cluster.js';
import { envWithoutSecret } from './secret.js';

const MAIN = fileURLToPath(new URL('../executor/main.js', import.meta.url));
/** The driver's heap flags would override the threads' limits, and its debugger's port is taken. */
const DRIVER_FLAGS = /--(?:max[-_](?:old|semi)[-_]space[-_]size\S*|inspect\S*)(?:\s+\d+)?/g;
const KEPT_STDERR = 4096;

/** The environment for a process of firesteel's own. */
export function childEnvOf(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return { ...env, NODE_OPTIONS: env.NODE_OPTIONS?.replace(DRIVER_FLAGS, '') };
}

export class LocalExecutor implements Connection {
  readonly hostName: string = hostname();
  readonly peerHost: string = '';
  readonly ended: Promise<string>;
  readonly channel: Channel<FromExecutor, ToExecutor>;
  private readonly child: ChildProcess;
  private readonly sockets: Socket[];
  private stderr = '';

  constructor(
    readonly name: string,
    private readonly config: ExecutorConfig,
    readonly env: NodeJS.ProcessEnv = envWithoutSecret(),
    /** The descriptor that its tasks' standard output goes to. */
    output = 1,
  ) {
    mkdirSync(config.scratch, { recursive: true, mode: 0o700 });
    // In a process group of its own it is spared Ctrl-C, and cleans up when it sees the socket close.
    this.child = spawn(process.execPath, [MAIN, dirname(config.scratch)], {
      // On Windows, a plain pipe that the child is reading holds up its writes. Elsewhere the two kinds are the same.
      stdio: ['ignore', output, 'pipe', 'overlapped', 2],
      detached: true,
      windowsHide: true,
      env: childEnvOf(env),
    });
    this.sockets = [this.child.stdio[3], this.child.stdio[2]] as Socket[];
    this.channel = new Channel(this.sockets[0], () => {});
    this.channel.send({ type: 'start', config });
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
        resolve(this.reasonFor(status, signal));
      });
    });
    this.keepAlive(false);
  }

  keepAlive(isNeeded: boolean): void {
    for (const handle of [this.child, ...this.sockets]) isNeeded ? handle.ref() : handle.unref();
  }

  /** One that is frozen is killed. */
  stop(): void {
    this.keepAlive(true);
    this.sockets[0].destroy();
    const timer = setTimeout(() => this.kill(), DISPOSE_MS + 1000);
    void this.ended.then(() => clearTimeout(timer));
  }

  /** Has it ask the driver to let it go. */
  askToLeave(): void {
    this.child.kill('SIGTERM');
  }

  /** Ends it, and whatever its tasks started. */
  kill(): void {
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
    if (DISK_FULL.test(this.stderr)) {
      return `found that the disk is full. Free some space for the scratch files in ${this.config.scratch} (see localDir)`;
    }
    if (signal === 'SIGKILL') {
      return 'was killed by SIGKILL. If nobody sent that, the system ran short of memory: hold less in Buffers, or lower executorMemory';
    }
    const said = this.stderr.trim().slice(0, KEPT_STDERR);
    return `crashed with ${signal ?? `status ${status}`}${said === '' ? '' : `, saying: ${said.replace(/\.$/, '')}`}`;
  }
}
