// Messages as MessagePack, each after its u32 length. Users' values are bytes already by the time they get here.
import type { Duplex } from 'node:stream';
import { Packr } from 'msgpackr';

const packr = new Packr({ useRecords: true, copyBuffers: true });

/** In memory of its own: what msgpackr returns is a view of a slab that it goes on using. */
export function pack(message: unknown): Uint8Array {
  return new Uint8Array(packr.pack(message));
}

export function unpack<T>(bytes: Uint8Array): T {
  return packr.unpack(bytes);
}

export class Channel<In, Out> {
  private chunks: Buffer[] = [];
  private buffered = 0;
  private needed = 4;

  constructor(
    private readonly socket: Duplex,
    private readonly onMessage: (message: In) => void,
  ) {
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    // A broken socket also closes, and that is where the owner hears of it.
    socket.on('error', () => {});
  }

  /** Returns false when the sender should wait for the socket to drain. */
  send(message: Out): boolean {
    const body = packr.pack(message);
    const frame = Buffer.allocUnsafe(4 + body.length);
    frame.writeUInt32LE(body.length);
    body.copy(frame, 4);
    return this.socket.write(frame);
  }

  private receive(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.buffered += chunk.length;
    if (this.buffered < this.needed) return;
    let bytes = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    const messages: In[] = [];
    for (;;) {
      this.needed = bytes.length < 4 ? 4 : 4 + bytes.readUInt32LE(0);
      if (bytes.length < this.needed) break;
      messages.push(unpack(bytes.subarray(4, this.needed)));
      bytes = bytes.subarray(this.needed);
    }
    this.chunks = bytes.length === 0 ? [] : [bytes];
    this.buffered = bytes.length;
    for (const message of messages) this.onMessage(message);
  }
}
