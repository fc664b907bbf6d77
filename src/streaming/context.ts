import type { Bytes } from '../api/files.js';
import type { KafkaMessage, KafkaReadOptions } from '../api/kafka.js';
import type {
  FileStreamOptions,
  Named,
  RowSourceOptions,
  SocketStreamOptions,
  TextFileStreamOptions,
} from '../api/streaming.js';
import type { Call } from '../closure/capture.js';
import { DRIVER_ONLY } from '../closure/parcel.js';
import { codeOf, FiresteelError } from '../common/errors.js';
import { removeFolder } from '../common/owner.js';
import { Context } from '../context.js';
import { READING, readingOf } from '../kafka/options.js';
import {
  badArgument,
  called,
  checkBoolean,
  checkChoice,
  checkFunction,
  checkOptions,
  checkStorePath,
} from '../rdd/arguments.js';
import { ENCODING, encodingOf } from '../rdd/file-options.js';
import type { RDD } from '../rdd/rdd.js';
import { absolute } from '../stores/paths.js';
import { ManualClock } from './clock.js';
import { DStream } from './dstream.js';
import { checkPositive, Graph, type Memory, type Source } from './graph.js';
import { Loop } from './loop.js';
import { Runner, type RunnerOptions } from './runner.js';
import { FileSource, type FileSourceOptions } from './sources/files.js';
import { KafkaSource } from './sources/kafka.js';
import { QueueSource } from './sources/queue.js';
import { oneByOne, ReceiverSource } from './sources/receiver.js';
import { socketLines } from './sources/socket.js';

/** The options of a StreamingContext. */
export interface StreamingOptions {
  /** The time between batches. The default is 1,000. */
  batchMs?: number;
  /** A folder in any store. The same program, run again on it, goes on from where it was. */
  checkpointDir?: string | URL;
  /** Whether a backlog is taken in batches that each last about `batchMs`. The default is true. */
  backPressure?: boolean;
  /** How far batches may fall behind the clock before sliding windows leave steps out to keep up. By default none is left out. */
  maxLagMs?: number;
  /** For tests. */
  clock?: ManualClock;
  /** The classes of stored rows and state that the stream's functions do not mention. */
  classes?: readonly (abstract new (
    ...args: never
  ) => object)[];
}

const ROW_SOURCE = ['name', 'maxRowsPerBatch'] as const;
const FILE_SOURCE = ['name', 'maxBytesPerBatch', 'onReplace'] as const;

function limitOf(call: Call, name: string, value: number | undefined): number {
  return value === undefined ? Infinity : checkPositive(call, name, value);
}

function fileOptionsOf(call: Call, { name, maxBytesPerBatch, onReplace }: FileStreamOptions): FileSourceOptions {
  if (onReplace !== undefined) checkChoice(call, 'onReplace', onReplace, ['continue', 'reread']);
  return { name, most: limitOf(call, 'maxBytesPerBatch', maxBytesPerBatch), onReplace };
}

/** Cuts live data into small batches, and runs each as RDDs. Make streams, give them outputs, and then `start()`. */
export class StreamingContext {
  /** The Context that its jobs run in. */
  readonly sc: Context;
  /** The time between batches. */
  readonly batchMs: number;
  private readonly graph: Graph;
  private readonly settings: RunnerOptions;
  private readonly clock: ManualClock | undefined;
  private readonly maxLagMs: number;
  private running: { loop: Loop; ended: Promise<void> } | undefined;
  private isStopped = false;
  private isAwaited = false;

  constructor(sc: Context, options: StreamingOptions = {}) {
    const call = called('StreamingContext');
    if (!(sc instanceof Context)) throw badArgument(call, 'a Context', sc);
    const names: (keyof StreamingOptions)[] = [
      'batchMs',
      'checkpointDir',
      'backPressure',
      'maxLagMs',
      'clock',
      'classes',
    ];
    const {
      batchMs = 1000,
      checkpointDir,
      backPressure = true,
      maxLagMs,
      clock,
      classes = [],
    } = checkOptions(call, options, names);
    if (clock !== undefined && !(clock instanceof ManualClock))
      throw badArgument(call, 'a ManualClock for `clock`', clock);
    if (!Array.isArray(classes)) throw badArgument(call, 'an array of `classes`', classes);
    if (batchMs >= 2 ** 31) throw badArgument(call, 'a `batchMs` of at most 24 days', batchMs);
    this.sc = sc;
    this.batchMs = checkPositive(call, 'batchMs', batchMs);
    this.clock = clock;
    this.maxLagMs = limitOf(call, 'maxLagMs', maxLagMs);
    this.graph = new Graph(
      sc,
      batchMs,
      classes.map((type) => checkFunction(call, type)),
    );
    this.settings = {
      checkpointDir:
        checkpointDir === undefined ? undefined : absolute(checkStorePath(call, checkpointDir), process.cwd()),
      hasBackPressure: checkBoolean(call, 'backPressure', backPressure) && clock === undefined,
      isManual: clock !== undefined,
    };
    const kept = this.settings.checkpointDir;
    if (kept !== undefined) this.graph.claim({ ...call, name: 'checkpointDir' }, kept, false);
  }

  /** @internal */
  get [DRIVER_ONLY](): [string, string] {
    return ['the StreamingContext', 'A task cannot use it. Do that in foreachRDD, which runs on the driver.'];
  }

  private watched(call: Call, folder: string | URL): string {
    return this.graph.claim(call, absolute(checkStorePath(call, folder), process.cwd()), true);
  }

  private streamOf<T>(call: Call, source: Source & Memory): DStream<T> {
    return new DStream(this.graph, this.graph.add({ call, parents: [], source, memory: source }));
  }

  /**
   * The lines of the files in a folder and its subfolders, each read once: those there at the first start, those that
   * come later, and lines that are added to them. A large file is taken over several batches.
   */
  textFileStream(folder: string | URL, options: TextFileStreamOptions = {}): DStream<string> {
    const call = called('textFileStream');
    const own = fileOptionsOf(call, checkOptions(call, options, [...FILE_SOURCE, ...ENCODING]));
    return this.streamOf(call, new FileSource(call, this.watched(call, folder), own, encodingOf(call, options)));
  }

  /** The rows of the files in a folder, in any format. `read` makes an RDD of each batch's, as in `(paths) => sc.csvFile(paths)`. */
  fileStream<T>(folder: string | URL, read: (paths: string[]) => RDD<T>, options: FileStreamOptions = {}): DStream<T> {
    const call = called('fileStream');
    const own = fileOptionsOf(call, checkOptions(call, options, [...FILE_SOURCE]));
    return this.streamOf(call, new FileSource(call, this.watched(call, folder), own, checkFunction(call, read)));
  }

  /** The messages of Kafka topics, as bytes. */
  kafkaStream(options: KafkaReadOptions & RowSourceOptions & { encoding: 'bytes' }): DStream<KafkaMessage<Bytes>>;
  /** The messages of Kafka topics, with a partition for each of Kafka's. The offsets are kept in the checkpoint. */
  kafkaStream(options: KafkaReadOptions & RowSourceOptions): DStream<KafkaMessage>;
  kafkaStream(options: KafkaReadOptions & RowSourceOptions): DStream<unknown> {
    const call = called('kafkaStream');
    const { name, maxRowsPerBatch } = checkOptions(call, options, [...READING, ...ROW_SOURCE]);
    const most = limitOf(call, 'maxRowsPerBatch', maxRowsPerBatch);
    return this.streamOf(call, new KafkaSource(this.sc, call, readingOf(call, options), name, most));
  }

  /** The lines that a TCP server sends. It calls again when the connection drops. */
  socketTextStream(host: string, port: number, options: SocketStreamOptions = {}): DStream<string> {
    const call = called('socketTextStream');
    const { name, maxRowsPerBatch } = checkOptions(call, options, [...ROW_SOURCE, ...ENCODING]);
    const most = limitOf(call, 'maxRowsPerBatch', maxRowsPerBatch);
    const lines = socketLines(call, host, port, encodingOf(call, options));
    return this.streamOf(call, new ReceiverSource(call, lines, name, most));
  }

  /** The items of any async iterable, which the driver pulls. With a local checkpoint, each is logged before the next is asked for. */
  iterableStream<T>(items: AsyncIterable<T>, options: RowSourceOptions = {}): DStream<T> {
    const call = called('iterableStream');
    const { name, maxRowsPerBatch } = checkOptions(call, options, [...ROW_SOURCE]);
    if (typeof items?.[Symbol.asyncIterator] !== 'function') throw badArgument(call, 'an async iterable', items);
    return this.streamOf(
      call,
      new ReceiverSource(call, oneByOne(items), name, limitOf(call, 'maxRowsPerBatch', maxRowsPerBatch)),
    );
  }

  /** For tests. Each batch shifts one RDD, or one array of rows, off `queue`, to which more may be pushed. */
  queueStream<T>(queue: (RDD<T> | readonly T[])[], options: Named = {}): DStream<T> {
    const call = called('queueStream');
    if (!Array.isArray(queue)) throw badArgument(call, 'an array of RDDs', queue);
    return this.streamOf(call, new QueueSource(call, queue, checkOptions(call, options, ['name']).name));
  }

  /** Opens the checkpoint and the sources, and starts the batches. From then on it keeps Node alive. */
  async start(): Promise<void> {
    if (this.running !== undefined || this.isStopped)
      throw new FiresteelError('BAD_ARGUMENT', 'A StreamingContext starts only once. Make a new one.');
    const loop = new Loop(new Runner(this.graph, this.settings), this.batchMs, this.maxLagMs, this.clock);
    let [hasContextEnded, isReady] = [false, false];
    const unlisten = this.sc.on('contextEnd', () => {
      hasContextEnded = true;
      loop.stop(false);
    });
    await new Promise<void>((resolve, reject) => {
      const onReady = (): void => {
        isReady = true;
        resolve();
      };
      const ended = loop
        .run(onReady)
        .finally(() => {
          unlisten();
          // The last batch may have made the scratch folder again, taking its removal for a cleaner's.
          if (hasContextEnded) removeFolder(this.sc.driver.folders.scratch);
        })
        .catch((error) => {
          if (!isReady || !hasContextEnded || codeOf(error) !== 'STOPPED') throw error;
        });
      this.running = { loop, ended };
      // A failure that nothing is waiting for is an unhandled rejection, unless `start` or `advance` has given it.
      ended.catch((error) => {
        if (isReady && !this.isAwaited && this.clock === undefined) throw error;
        reject(error);
      });
    });
  }

  /** Settles when the stream has stopped. It rejects with the error of a batch that failed, which a restart runs again. */
  async awaitTermination(): Promise<void> {
    if (this.running === undefined) throw new FiresteelError('BAD_ARGUMENT', 'awaitTermination() comes after start().');
    this.isAwaited = true;
    await this.running.ended;
  }

  /** Finishes the batch under way, and the rows that have been received, and then stops. Without a checkpoint, open windows are given first. The Context goes on. */
  async stop(): Promise<void> {
    this.isStopped = true;
    const { loop, ended } = this.running ?? {};
    loop?.stop();
    if (!loop?.isInBatch) await ended?.catch(() => {});
  }

  /** Stops it at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
