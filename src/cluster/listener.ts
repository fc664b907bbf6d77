// Takes the calls of executors on other hosts. By itself it is the `listen://` master, whose users start them.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import type { Socket } from 'node:net';
import { hostname } from 'node:os';
import type { TLSSocket } from 'node:tls';
import { fileURLToPath } from 'node:url';
import { codeOf, FiresteelError, messageOf } from '../common/errors.js';
import { OWN_ROOT } from '../common/mirror.js';
import { notify } from '../common/text.js';
import { type Address, isWildcard, showAddress } from '../net/address.js';
import { Channel } from '../net/channel.js';
import { SecureServer } from '../net/secure.js';
import { DISPOSE_MS, type FromExecutor, type Guard, type ToExecutor } from '../plan/messages.js';
import type { Cluster, ClusterListener, Connection } from './cluster.js';
import {
  ENGINE_SERVER_NAME,
  GREETING_MS,
  type Hello,
  MAX_GREETING_BYTES,
  mismatch,
  ownVersion,
  type Refused,
  type Welcome,
} from './handshake.js';
import { childEnvOf } from './local-executor.js';
import { envWithoutSecret, SECRET_VARIABLE } from './secret.js';

const JANITOR = fileURLToPath(new URL('./janitor.js', import.meta.url));
/** How long a job waits for its first executor before the user is told how to start one. */
const PATIENCE_MS = 2000;
const LOCALE_VARIABLES = ['LANG', 'LC_ALL', 'LC_MESSAGES'];

export interface Place {
  address: Address;
  driverHost: string | undefined;
}

export interface ListenLayout {
  /** Where to listen, and the name by which the driver is reached if that differs. */
  place: Promise<Place>;
  key: Uint8Array;
  /** What to send a host that has only Node. It is given where a manager starts the executors. */
  engine?: () => Promise<Uint8Array>;
  memoryBytes: number | undefined;
  timeoutMs: number;
  scratch: string;
}

function connectionOf(channel: Connection['channel'], hello: Hello, driverHost: string | undefined): Connection {
  const socket = channel.socket as Socket;
  return {
    channel,
    name: hello.name,
    hostName: hello.hostName,
    peerHost: hello.peerHost || (driverHost ?? ''),
    env: Object.fromEntries(hello.variables.map((name) => [name, ''])),
    ended: channel.closed.then((error) => `lost its connection to the driver${error ? ` (${error.message})` : ''}`),
    keepAlive: (isNeeded) => (isNeeded ? socket.ref() : socket.unref()),
    stop() {
      channel.sendGoodbye();
      const timer = setTimeout(() => socket.destroy(), DISPOSE_MS + 1000);
      socket.ref().on('close', () => clearTimeout(timer));
    },
    kill: () => socket.destroy(),
  };
}

function cannotListen(address: Address, error: unknown): FiresteelError {
  const remedies: Record<string, string> = {
    EADDRINUSE: 'Something else is listening there: choose another port.',
    EACCES: 'Choose a port above 1023.',
  };
  const remedy = remedies[codeOf(error) ?? ''] ?? 'Give an address of this host, or 0.0.0.0 and the driverHost option.';
  return new FiresteelError('BAD_OPTION', `Cannot listen on ${showAddress(address)} (${messageOf(error)}). ${remedy}`);
}

export class Listener implements Cluster {
  readonly address: Promise<Address>;
  private readonly server: SecureServer;
  private readonly peerKey: Uint8Array = randomBytes(32);
  private readonly janitor: Channel<never, Guard>;
  /** Those that have proved that they have the secret, and have yet to say who they are. */
  private readonly greeting: Set<Socket> = new Set();
  private place: Place | undefined;
  private reminder: NodeJS.Timeout | undefined;
  private failure: Error | undefined;

  constructor(
    private readonly layout: ListenLayout,
    private readonly listener: ClusterListener,
  ) {
    this.server = new SecureServer(layout.key, (socket) => this.greet(socket));
    this.address = layout.place.then((place) => this.listen(place));
    this.address.catch((error) => {
      this.failure = error;
      listener.onFailure(error);
    });
    this.server.keepAlive(false);
    const janitor = spawn(process.execPath, [JANITOR, layout.scratch], {
      stdio: ['ignore', 'ignore', 'ignore', 'overlapped'],
      detached: true,
      windowsHide: true,
      env: childEnvOf(envWithoutSecret()),
    });
    // Without it, the next Context sweeps up.
    janitor.on('error', () => {}).unref();
    this.janitor = new Channel((janitor.stdio[3] as Socket).unref(), () => {});
  }

  private async listen(place: Place): Promise<Address> {
    const { address, driverHost } = place;
    this.place = place;
    try {
      const { host, port } = await this.server.listen(address.host, address.port);
      return { host: driverHost ?? (isWildcard(host) ? hostname() : address.host), port };
    } catch (error) {
      throw cannotListen(address, error);
    }
  }

  private greet(socket: TLSSocket): void {
    const { engine } = this.layout;
    if (engine !== undefined && socket.servername === ENGINE_SERVER_NAME) {
      socket
        .on('error', () => {})
        .unref()
        .resume();
      engine().then((bytes) => socket.end(bytes), this.listener.onFailure);
      return;
    }
    const channel: Channel<Hello, Welcome | Refused> = new Channel(
      socket.unref().setTimeout(GREETING_MS),
      (hello) => {
        channel.onMessage = () => {};
        if (hello.type !== 'hello') socket.destroy();
        else if (hello.version === ownVersion()) this.welcome(channel, hello);
        else {
          notify(`refused an executor at ${socket.remoteAddress}. ${mismatch(ownVersion(), hello.version)}`);
          channel.send({ type: 'refused', version: ownVersion() });
          socket.end();
        }
      },
      MAX_GREETING_BYTES,
    );
    this.greeting.add(socket);
    socket.on('timeout', () => socket.destroy()).on('close', () => this.greeting.delete(socket));
  }

  private welcome(channel: Channel<Hello, Welcome | Refused>, hello: Hello): void {
    const { timeoutMs, memoryBytes } = this.layout;
    const { address, driverHost } = this.place as Place;
    const locale = Object.fromEntries(LOCALE_VARIABLES.map((name) => [name, process.env[name]]));
    this.greeting.delete((channel.socket as Socket).setTimeout(0));
    channel.maxMessageBytes = Infinity;
    channel.send({
      type: 'welcome',
      key: this.peerKey,
      timeoutMs,
      memoryBytes,
      driverRoot: OWN_ROOT,
      driverBinding: address.host,
      locale,
    });
    // The same socket goes on with other messages.
    this.listener.onConnection(
      connectionOf(channel as unknown as Channel<FromExecutor, ToExecutor>, hello, driverHost),
    );
  }

  update(isNeeded: boolean, ready: number): void {
    const { failure } = this;
    if (isNeeded && failure !== undefined) queueMicrotask(() => this.listener.onFailure(failure));
    this.server.keepAlive(isNeeded);
    if (isNeeded && ready === 0 && this.layout.engine === undefined)
      this.reminder ??= setTimeout(() => void this.remind(), PATIENCE_MS).unref();
    else {
      clearTimeout(this.reminder);
      this.reminder = undefined;
    }
  }

  private async remind(): Promise<void> {
    const command = `firesteel executor --driver ${showAddress(await this.address)}`;
    notify(`waiting for executors. On each host, with the same ${SECRET_VARIABLE}, run: ${command}`);
  }

  guard(guard: Guard): void {
    this.janitor.send(guard);
  }

  async close(): Promise<void> {
    clearTimeout(this.reminder);
    this.server.close();
    // It may have yet to start listening.
    this.address.then(
      () => this.server.close(),
      () => {},
    );
    for (const socket of this.greeting) socket.destroy();
    this.janitor.socket.destroy();
  }
}
