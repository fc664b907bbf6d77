// Messages as MessagePack, in frames of a bounded size. Users' values are bytes already by the time they get here.
//
//   frame   u32 header, then up to MAX_FRAME_BYTES of a message
//   header  the length, with a flag if the frame is not the message's first, and another if it is not its last
//
// An empty frame is a heartbeat, or with both flags a goodbye. Either may come between the frames of a message.
import type { Duplex } from 'node:stream';
// The package's main entry also loads a native addon, which costs every process and thread more than it saves here.
import { Packr } from 'msgpackr/pack';
import { MB } from '../common/text.js';

export const MAX_FRAME_BYTES: number = 2 * MB;
const HEADER_BYTES = 4;
const NOT_FIRST = 1 << 29;
const NOT_LAST = 1 << 30;

const GOODBYE = NOT_FIRST | NOT_LAST;
/** A heartbeat that answers bytes goes out at most this often. */
const ANSWER_MS = 50;

const packr = new Packr({ useRecords: true, copyBuffers: true });

/** In memory of its own: what msgpackr returns is a view of a slab that it goes on using. */
export function pack(message: unknown): Uint8Array {
  return new Uint8Array(packr.pack(message));
}

export function unpack<T>(bytes: Uint8Array): T {
  return packr.unpack(bytes);
}

export class Channel<In, Out> {
  /** Settles once the socket has closed, with the error if it broke or the other end sent nonsense. */
  readonly closed: Promise<Error | undefined>;
  onGoodbye: () => void = () => {};
  private relay: Duplex | undefined;
  private chunks: Buffer[] = [];
  private buffered = 0;
  private needed: number = HEADER_BYTES;
  private parts: Buffer[] = [];
  private draining: Promise<void> | undefined;

  constructor(
    readonly socket: Duplex,
    public onMessage: (message: In) => void,
    /** The most that is read as one message. */
    public maxMessageBytes: number = Infinity,
  ) {
    let failure: Error | undefined;
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    socket.on('error', (error) => {
      failure ??= error;
    });
    this.closed = new Promise((resolve) => socket.on('close', () => resolve(failure)));
  }

  /** Returns false when the sender should wait for `drained`. */
  send(message: Out): boolean {
    const body = packr.pack(message);
    let hasRoom = false;
    for (let at = 0; at < body.length && this.socket.writable; at += MAX_FRAME_BYTES) {
      const length = Math.min(MAX_FRAME_BYTES, body.length - at);
      const frame = Buffer.allocUnsafe(HEADER_BYTES + length);
      frame.writeUInt32LE(length | (at > 0 ? NOT_FIRST : 0) | (at + length < body.length ? NOT_LAST : 0));
      body.copy(frame, HEADER_BYTES, at, at + length);
      hasRoom = this.socket.write(frame);
    }
    return hasRoom;
  }

  private sendEmpty(header: number): void {
    const frame = Buffer.alloc(HEADER_BYTES);
    frame.writeUInt32LE(header);
    if (this.socket.writable) this.socket.write(frame);
  }

  sendHeartbeat(): void {
    this.sendEmpty(0);
  }

  sendGoodbye(): void {
    this.sendEmpty(GOODBYE);
  }

  /** Sends a heartbeat whenever bytes come, or only while a frame is coming, so that one behind a long message is not missed. */
  answerBytes(when: 'always' | 'midFrame'): void {
    let answeredAtMs = 0;
    this.socket.on('data', () => {
      if (performance.now() < answeredAtMs + ANSWER_MS || (when === 'midFrame' && this.buffered === 0)) return;
      answeredAtMs = performance.now();
      this.sendHeartbeat();
    });
  }

  /** Settles when the socket can take more, or has closed. */
  drained(): Promise<void> {
    this.draining ??= drainOf(this.socket).then(() => {
      this.draining = undefined;
    });
    return this.draining;
  }

  /** From now on, passes whole frames to `socket` without decoding them, and no faster than it takes them. */
  relayTo(socket: Duplex): void {
    this.relay = socket;
    this.maxMessageBytes = Infinity;
  }

  private receive(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.buffered += chunk.length;
    if (this.buffered < this.needed) return;
    let bytes = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks);
    for (this.needed = HEADER_BYTES; bytes.length >= HEADER_BYTES && !this.socket.destroyed; ) {
      const header = bytes.readUInt32LE(0);
      const length = (header & ~(NOT_FIRST | NOT_LAST)) >>> 0;
      const limit = Math.min(MAX_FRAME_BYTES, this.maxMessageBytes);
      if (length > limit || (length > 0 && header & NOT_LAST && this.maxMessageBytes <= MAX_FRAME_BYTES)) {
        this.socket.destroy(new Error(`it sent a frame of more than ${limit} bytes`));
      } else if (bytes.length < HEADER_BYTES + length) {
        this.needed += length;
        break;
      } else {
        this.onFrame(header, bytes.subarray(0, HEADER_BYTES + length));
        bytes = bytes.subarray(HEADER_BYTES + length);
      }
    }
    this.chunks = bytes.length === 0 ? [] : [bytes];
    this.buffered = bytes.length;
  }

  private onFrame(header: number, frame: Buffer): void {
    if (header === GOODBYE) this.onGoodbye();
    if (this.relay !== undefined) {
      if (!this.relay.writable || this.relay.write(frame) || this.socket.isPaused()) return;
      this.socket.pause();
      void drainOf(this.relay).then(() => this.socket.resume());
      return;
    }
    if (frame.length === HEADER_BYTES) return;
    // A sender that died in the middle of a message leaves its first parts, which the next message replaces.
    if (!(header & NOT_FIRST)) this.parts = [];
    this.parts.push(frame.subarray(HEADER_BYTES));
    if (header & NOT_LAST) return;
    const parts = this.parts.splice(0);
    let message: In;
    try {
      message = unpack(parts.length === 1 ? parts[0] : Buffer.concat(parts));
      if (typeof (message as { type?: unknown }).type !== 'string') throw new TypeError('A message has a type');
    } catch (cause) {
      this.socket.destroy(new Error('it sent something that is not a message', { cause }));
      return;
    }
    this.onMessage(message);
  }
}

function drainOf(socket: Duplex): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      socket.off('drain', done).off('close', done);
      resolve();
    };
    if (socket.writableNeedDrain) socket.on('drain', done).on('close', done);
    else resolve();
  });
}
