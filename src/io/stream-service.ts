// Reads, inflates and writes streams on the executor's main thread, for a task thread that waits. So every format's
// code is synchronous wherever its file is, and the network and zlib work while the task computes.
import { PassThrough, pipeline, Readable } from 'node:stream';
import type { MessagePort } from 'node:worker_threads';
import { createGunzip } from 'node:zlib';
import { codeOf, type ErrorCode, FiresteelError, messageOf } from '../common/errors.js';
import { KB } from '../common/text.js';
import { StoreError } from '../stores/errors.js';
import { storeOf } from '../stores/index.js';
import type { InputFile, Store, StoreVariables, Upload } from '../stores/store.js';

/** Each of the buffers between a store and a task holds about this much. */
const AHEAD_BYTES = 512 * KB;

export type StreamRequest = { id: number } & (
  | { type: 'open'; file: InputFile; start: number; end: number; isInflated: boolean; variables: StoreVariables }
  | { type: 'create'; path: string; variables: StoreVariables }
  | { type: 'close' }
  // These have replies.
  | { type: 'read' }
  | { type: 'write'; bytes: Uint8Array }
  | { type: 'finish'; isPublished: boolean }
);

export interface StreamReply {
  id: number;
  value?: Uint8Array | string;
  error?: { message: string; code: ErrorCode | undefined; isPassing: boolean };
}

/** A gzip file may have any number of members. */
async function* inflated(store: Store, file: InputFile): AsyncGenerator<Uint8Array> {
  const gunzip = createGunzip({ chunkSize: 256 * KB });
  try {
    yield* pipeline(Readable.from(store.read(file, 0, file.size), { objectMode: false }), gunzip, () => {});
  } catch (error) {
    if (!codeOf(error)?.startsWith('Z_')) throw error;
    const cause = codeOf(error) === 'Z_BUF_ERROR' ? 'is cut short' : `is not valid gzip (${messageOf(error)})`;
    throw new FiresteelError('BAD_INPUT', `${file.path} ${cause}. Copy it again, or leave it out.`);
  }
  // zlib stops quietly at a zero byte after a member. That is padding only if nothing else follows.
  for await (const rest of store.read(file, gunzip.bytesWritten, file.size)) {
    if (rest.every((byte) => byte === 0)) continue;
    throw new FiresteelError(
      'BAD_INPUT',
      `${file.path} has more data after the end of its gzip stream. Compress it again.`,
    );
  }
}

async function* bytesOf({
  file,
  start,
  end,
  isInflated,
  variables,
}: StreamRequest & { type: 'open' }): AsyncGenerator<Uint8Array> {
  const store = await storeOf(file.path, variables);
  yield* isInflated ? inflated(store, file) : store.read(file, start, end);
}

export class StreamService {
  private readonly readers: Map<number, { ahead: Readable; chunks: AsyncIterator<Buffer> }> = new Map();
  private readonly writers: Map<number, Promise<{ store: Store; path: string; upload: Upload }>> = new Map();

  /** `replies` counts the replies that have been posted. */
  constructor(port: MessagePort, replies: Int32Array) {
    const reply = (message: StreamReply): void => {
      port.postMessage(message, message.value instanceof Uint8Array ? [message.value.buffer as ArrayBuffer] : []);
      Atomics.add(replies, 0, 1);
      Atomics.notify(replies, 0);
    };
    port.on('message', (request: StreamRequest) => {
      const { id } = request;
      this.answer(request)?.then(
        (value) => reply({ id, value }),
        (error) => {
          const code = error instanceof FiresteelError ? error.code : undefined;
          reply({
            id,
            error: { message: messageOf(error), code, isPassing: error instanceof StoreError && error.isPassing },
          });
        },
      );
    });
    port.on('close', () => {
      for (const id of [...this.readers.keys(), ...this.writers.keys()]) this.close(id);
    });
  }

  private answer(request: StreamRequest): Promise<StreamReply['value']> | undefined {
    const { id } = request;
    if (request.type === 'open') {
      const ahead = new PassThrough({ highWaterMark: AHEAD_BYTES });
      pipeline(bytesOf(request), ahead, () => {});
      this.readers.set(id, { ahead, chunks: ahead[Symbol.asyncIterator]() });
    } else if (request.type === 'create') {
      const { path, variables } = request;
      const writer = storeOf(path, variables).then((store) => ({ store, path, upload: store.create(path) }));
      writer.catch(() => {});
      this.writers.set(id, writer);
    } else if (request.type === 'close') this.close(id);
    else if (request.type === 'read')
      return this.readers
        .get(id)
        ?.chunks.next()
        .then(({ value }) => value && new Uint8Array(value));
    else return this.write(request);
    return undefined;
  }

  private async write(request: StreamRequest & { type: 'write' | 'finish' }): Promise<string | undefined> {
    const { store, path, upload } = await (this.writers.get(request.id) ??
      Promise.reject(new Error('The file is closed')));
    if (request.type === 'write') return upload.write(request.bytes).then(() => undefined);
    const receipt = await upload.finish();
    this.writers.delete(request.id);
    if (request.isPublished && store.kind === 'objects') await store.publish(path, receipt);
    return receipt;
  }

  private close(id: number): void {
    this.readers.get(id)?.ahead.destroy();
    // If this fails, the driver drops the upload when the job ends.
    this.writers
      .get(id)
      ?.then(({ upload }) => upload.abort())
      .catch(() => {});
    this.readers.delete(id);
    this.writers.delete(id);
  }
}
