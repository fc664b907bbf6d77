// A task thread's end of the `StreamService`. Its calls block the thread until the reply comes.
import { MessageChannel, type MessagePort, receiveMessageOnPort } from 'node:worker_threads';
import { bufferOf } from '../codec/bytes.js';
import { FiresteelError } from '../common/errors.js';
import { StoreError } from '../stores/errors.js';
import { variablesFor } from '../stores/index.js';
import type { InputFile } from '../stores/store.js';
import type { StreamReply, StreamRequest } from './stream-service.js';

/** How often a wait looks whether its task has been cancelled. */
const WAKE_MS = 100;

export interface StreamConnection {
  port: MessagePort;
  replies: Int32Array;
}

export class Streams {
  private connection: StreamConnection | undefined;
  private nextId = 0;

  /** `connect` hands the other end to the main thread. `checkCancelled` throws to give up a wait. */
  constructor(
    private readonly connect: (other: StreamConnection) => void,
    private readonly checkCancelled: () => void,
  ) {}

  private post(request: StreamRequest): StreamConnection {
    if (this.connection === undefined) {
      const { port1, port2 } = new MessageChannel();
      this.connection = { port: port1, replies: new Int32Array(new SharedArrayBuffer(4)) };
      this.connect({ ...this.connection, port: port2 });
    }
    this.connection.port.postMessage(request, request.type === 'write' ? [request.bytes.buffer as ArrayBuffer] : []);
    return this.connection;
  }

  /** A reply for another stream is one whose wait was given up. */
  private call(request: StreamRequest): StreamReply['value'] {
    const { port, replies } = this.post(request);
    for (;;) {
      const seen = Atomics.load(replies, 0);
      const reply: StreamReply | undefined = receiveMessageOnPort(port)?.message;
      if (reply?.id === request.id) return resultOf(reply);
      if (reply === undefined && Atomics.wait(replies, 0, seen, WAKE_MS) === 'timed-out') this.checkCancelled();
    }
  }

  /** The bytes start to come at once. */
  open({ path, size, version, inode }: InputFile, start: number, end: number, isInflated = false): number {
    const id = this.nextId++;
    this.post({
      type: 'open',
      id,
      file: { path, size, version, inode },
      start,
      end,
      isInflated,
      variables: variablesFor(path),
    });
    return id;
  }

  /** The rest of a stream, which is closed afterwards. */
  *chunks(id: number): Generator<Buffer> {
    try {
      for (let chunk = this.call({ type: 'read', id }); chunk !== undefined; chunk = this.call({ type: 'read', id })) {
        yield bufferOf(chunk as Uint8Array);
      }
    } finally {
      this.close(id);
    }
  }

  create(path: string): number {
    const id = this.nextId++;
    this.post({ type: 'create', id, path, variables: variablesFor(path) });
    return id;
  }

  write(id: number, bytes: Uint8Array): void {
    this.call({ type: 'write', id, bytes: new Uint8Array(bytes) });
  }

  /** Gives the receipt of the upload. */
  finish(id: number, isPublished: boolean): string {
    return this.call({ type: 'finish', id, isPublished }) as string;
  }

  /** Drops a stream that is not finished. */
  close(id: number): void {
    this.post({ type: 'close', id });
  }
}

function resultOf({ value, error }: StreamReply): StreamReply['value'] {
  if (error === undefined) return value;
  if (error.code === 'STORE_FAILED') throw new StoreError(error.message, error.isPassing);
  throw error.code === undefined ? new Error(error.message) : new FiresteelError(error.code, error.message);
}
