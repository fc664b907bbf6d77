import type { EncodingOptions } from './files.js';

/** One batch of a stream. */
export interface Batch {
  /** It counts from 0, and goes on after a restart. A replay has the same id, and the same input. */
  id: number;
  /** A multiple of `batchMs`, as `Date.now()` counts. A replay has the same. */
  timeMs: number;
  /** Whether an earlier run of the program began this batch, and may have done some of its output. */
  isReplay: boolean;
}

/** What every source and every operator that remembers something takes. */
export interface Named {
  /** What it is called in the checkpoint. With one, it may be added to a running program, or moved among its like. */
  name?: string;
}

/** The options of a source that counts its input in rows. */
export interface RowSourceOptions extends Named {
  /** The most that one batch takes. Back-pressure may take less. */
  maxRowsPerBatch?: number;
}

/** Whether to read only what a file has more than the one that it replaced, or all of it. */
export type OnReplace = 'continue' | 'reread';

/** The options of a source of files. */
export interface FileStreamOptions extends Named {
  /** The most that one batch takes, except that it always takes something. Back-pressure may take less. */
  maxBytesPerBatch?: number;
  /**
   * For a file that is replaced by one that begins with all its contents. By default a longer one is the same file with
   * more in it, and an identical one is an error.
   */
  onReplace?: OnReplace;
}

/** The options of `textFileStream`. */
export interface TextFileStreamOptions extends FileStreamOptions, EncodingOptions {}

/** The options of `socketTextStream`. */
export interface SocketStreamOptions extends RowSourceOptions, EncodingOptions {}

/** The options of an operator that keeps state for each key. */
export interface StateOptions extends Named {
  /** How many partitions the state has. It is fixed by the first batch. The default is `sc.defaultParallelism`. */
  partitions?: number;
}

/** The state of one key, in `mapWithState`. */
export interface State<S> {
  /** Whether the key has any. */
  exists(): boolean;
  /** The state, if there is any. */
  get(): S | undefined;
  /** Replaces the state. */
  update(state: S): void;
  /** Forgets the key. */
  remove(): void;
}

/** The options of `mapWithState`. */
export interface MapWithStateOptions<K, S, U> extends StateOptions {
  /** A key is forgotten when it has had no row for this long, by the times of the batches. */
  timeoutMs?: number;
  /** Called as a key is forgotten that way. What it returns is a row of the stream, unless that is `undefined`. */
  onTimeout?: (key: K, state: S) => U | undefined;
}

/** The options of `eventTimeWindows`. */
export interface EventTimeOptions extends Named {
  /** The length of each window. Windows start at multiples of `slideMs`. */
  windowMs: number;
  /** How far apart they start. The default is `windowMs`, so that they do not overlap. */
  slideMs?: number;
  /** How far the watermark is behind the slowest input, and so how far out of order the rows of one input may be. */
  delayMs: number;
  /** How long an input with nothing waiting may hold the watermark back without moving on. The default is ten batches. */
  idleMs?: number;
}

/** What one key came to in one window of event time. */
export interface WindowResult<K, V> {
  /** The key. */
  key: K;
  /** The first time in the window. */
  startMs: number;
  /** The first time after it. */
  endMs: number;
  /** What its values were reduced to. */
  value: V;
}
