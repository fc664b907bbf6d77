// TLS with a pre-shared key, which authenticates both ends and needs no certificates.
//
// It is version 1.2 with one cipher suite, because that suite cannot be completed without the key. In 1.3 a server
// may ignore the key and show a certificate instead. The ephemeral exchange keeps recorded traffic safe, even from
// someone who learns the key later.
import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import type { Server, TLSSocket } from 'node:tls';
import { codeOf } from '../common/errors.js';
import type { Address } from './address.js';

export const PROTOCOL = {
  minVersion: 'TLSv1.2',
  maxVersion: 'TLSv1.2',
  ciphers: 'ECDHE-PSK-CHACHA20-POLY1305',
} as const;
const HANDSHAKE_MS = 10_000;
/** Strangers who connect and say nothing cannot use up the descriptors: past this many, the oldest is dropped. */
const MAX_HANDSHAKES = 256;
/** A connection whose other end has vanished is probed after this long, and closed some ten seconds later. */
const KEEP_ALIVE_MS = 10_000;

/** A Context with one local executor never needs it. */
function tls(): typeof import('node:tls') {
  return process.getBuiltinModule('node:tls');
}

function tuned(socket: TLSSocket): TLSSocket {
  return socket.setNoDelay(true).setKeepAlive(true, KEEP_ALIVE_MS);
}

export class SecureServer {
  private readonly server: Server;
  private readonly handshakes: Map<string, Socket> = new Map();

  /** `onSocket` gets only those connections whose other end has proved that it has `key`. */
  constructor(key: Uint8Array, onSocket: (socket: TLSSocket) => void) {
    const nameOf = (socket: Socket): string => `${socket.remoteAddress} ${socket.remotePort}`;
    const psk = Buffer.from(key);
    this.server = tls().createServer(
      { ...PROTOCOL, handshakeTimeout: HANDSHAKE_MS, pskCallback: () => psk },
      (socket) => {
        this.handshakes.delete(nameOf(socket));
        onSocket(tuned(socket));
      },
    );
    this.server.on('tlsClientError', (_, socket) => socket.destroy());
    this.server.on('connection', (socket: Socket) => {
      const name = nameOf(socket);
      this.handshakes.set(name, socket.unref());
      socket.on('close', () => this.handshakes.get(name) === socket && this.handshakes.delete(name));
      if (this.handshakes.size <= MAX_HANDSHAKES) return;
      const [[oldestName, oldest]] = this.handshakes;
      this.handshakes.delete(oldestName);
      oldest.destroy();
    });
    // Once it listens, an error is a connection that could not be accepted, and the other end tries again.
    this.server.on('error', () => {});
  }

  /** Without a host, it listens on all addresses. */
  async listen(host: string | undefined, port: number): Promise<Address> {
    await once(this.server.listen({ host, port }), 'listening');
    const bound = this.server.address() as AddressInfo;
    return { host: bound.address, port: bound.port };
  }

  keepAlive(isNeeded: boolean): void {
    if (isNeeded) this.server.ref();
    else this.server.unref();
  }

  close(): void {
    this.server.close();
    for (const socket of this.handshakes.values()) socket.destroy();
  }
}

/** Settles once both ends have proved that they have `key`. */
export async function connectSecurely(
  address: Address,
  key: Uint8Array,
  signal?: AbortSignal,
  timeoutMs: number = HANDSHAKE_MS,
): Promise<TLSSocket> {
  const socket = tls().connect({
    ...address,
    ...PROTOCOL,
    pskCallback: () => ({ psk: Buffer.from(key), identity: 'firesteel' }),
    checkServerIdentity: () => undefined,
  });
  const timer = setTimeout(() => socket.destroy(new Error('no answer came')), timeoutMs);
  try {
    await once(socket, 'secureConnect', { signal });
    return tuned(socket);
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/** Whether `connectSecurely` failed because the other end has a different key. */
export function isWrongKey(error: unknown): boolean {
  return /^ERR_SSL_.*ALERT_(BAD_RECORD_MAC|DECRYPT_ERROR)$/.test(codeOf(error) ?? '');
}
