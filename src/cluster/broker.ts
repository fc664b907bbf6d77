// A broker is a process beside the driver that deals with a cluster manager. It keeps up while the user's code blocks the
// driver, and gives everything back when its socket closes, so also when the driver is killed.
//
// The two send lines of JSON. It is given the path of a private folder, or of a socket in one, and its last act is to remove
// that folder.
import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { removeFolder } from '../common/owner.js';
import { childEnvOf } from './local-executor.js';
import { createScratch } from './scratch.js';
import { envWithoutSecret } from './secret.js';

export type ToBroker<Settings = unknown> =
  | { type: 'open'; secret: string; settings: Settings }
  | { type: 'start'; name: string; script: string }
  | { type: 'stop'; name: string };

export type FromBroker =
  /** `host` is this machine, as the cluster reaches it. */
  | { type: 'opened'; host: string }
  /** The reason completes "the executor …". */
  | { type: 'ended'; name: string; reason: string }
  /** Something that the user should know of, and that may pass. */
  | { type: 'notice'; message: string }
  | { type: 'failed'; message: string };

/** How to deal with one kind of manager. */
export interface BrokerPlan {
  /** For messages. */
  title: string;
  /** The path is added to it. */
  command: string[];
  /** It inherits its socket as descriptor 3, or calls one at a path. Windows has no sockets at paths. */
  link: 'descriptor' | 'path';
  settings: unknown;
  /** Says why the process ended, from what it last printed. */
  explain(output: string): string;
}

const KEPT_OUTPUT = 32_000;
/** How long the driver waits for it to give everything back. It goes on after that. */
const CLOSE_MS = 15_000;

const running: Set<Broker> = new Set();
// In a container, whatever the program leaves running is killed with it.
process.on('exit', () => {
  for (const broker of running) broker.hangUp();
  const pause = new Int32Array(new SharedArrayBuffer(4));
  const isBusy = ({ folder }: Broker): boolean => existsSync(folder);
  for (let waited = 0; waited < CLOSE_MS && [...running].some(isBusy); waited += 20) Atomics.wait(pause, 0, 0, 20);
});

export class Broker {
  readonly folder: string = createScratch(tmpdir(), 'TMPDIR');
  /** Settles with what it last printed. */
  readonly ended: Promise<string>;
  private readonly server: Server | undefined;
  private readonly child: ChildProcess;
  private socket: Socket | undefined;
  private unsent = '';

  constructor({ command: [command, ...args], link }: BrokerPlan, onMessage: (message: FromBroker) => void) {
    const path = link === 'path' ? join(this.folder, 'socket') : this.folder;
    if (link === 'path')
      this.server = createServer((socket) => this.attach(socket, onMessage))
        .listen(path)
        .unref();
    this.child = spawn(command, [...args, path], {
      stdio: ['ignore', 'pipe', 'pipe', link === 'path' ? 'ignore' : 'overlapped'],
      detached: true,
      windowsHide: true,
      env: childEnvOf(envWithoutSecret()),
    });
    if (link === 'descriptor') this.attach(this.child.stdio[3] as Socket, onMessage);
    let output = '';
    const keep = (text: unknown): void => {
      output = (output + text).slice(-KEPT_OUTPUT);
    };
    for (const stream of [this.child.stdout, this.child.stderr] as Socket[]) stream.on('data', keep).unref();
    this.child
      .on('error', keep)
      .on('exit', () => this.hangUp())
      .unref();
    running.add(this);
    this.ended = new Promise((resolve) => {
      this.child.on('close', () => {
        running.delete(this);
        this.hangUp();
        removeFolder(this.folder);
        resolve(output);
      });
    });
  }

  private attach(socket: Socket, onMessage: (message: FromBroker) => void): void {
    this.socket = socket.unref().on('error', () => {});
    createInterface(socket)
      .on('line', (line) => onMessage(JSON.parse(line)))
      .on('error', () => {});
    socket.write(this.unsent);
    this.server?.close();
  }

  send(message: ToBroker): void {
    const line = `${JSON.stringify(message)}\n`;
    if (this.socket === undefined) this.unsent += line;
    else this.socket.write(line);
  }

  /** One that has yet to connect has nothing to give back, and ends when it finds no socket. */
  hangUp(): void {
    this.server?.close();
    if (this.socket === undefined) removeFolder(this.folder);
    else this.socket.destroy();
  }

  async close(): Promise<void> {
    this.hangUp();
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([this.ended, new Promise((resolve) => (timer = setTimeout(resolve, CLOSE_MS)))]);
    clearTimeout(timer);
    running.delete(this);
  }
}
