// The format of map outputs and spills. They never outlive the application, so the format has no version.
//
//   output   one or more runs, in the order that their rows came
//   run      a segment for each partition, then an index of the segments
//   segment  blocks of records, sorted by their sort keys, and otherwise in the order that they came
//   block    u32 length, u32 CRC-32, whole records
//   record   u32 key length, u32 value length, sort key, value
//   index    for each partition: u48 start, u48 length, u32 check
//
// Everything that sorts or merges compares sort keys as bytes, and knows nothing more about them.
import { type Hash, hashBytes } from '../codec/hash.js';
import type { KeyTypes } from '../codec/key-types.js';

export const RECORD_HEADER = 8;
export const BLOCK_HEADER = 8;
export const BLOCK_BYTES: number = 64 * 1024;
export const INDEX_ENTRY = 16;
export const HASH_BYTES = 4;

/**
 * What the sort key is. `hash`: the key's hash, then the key, which brings equal keys together fastest.
 * `ascending` and `descending`: the key. `arrival`: nothing, so that rows keep their order.
 */
export type Order = 'hash' | 'ascending' | 'descending' | 'arrival';

export interface Run {
  indexAt: number;
  /** What a reader of the run has to hold at once. */
  largestBlock: number;
}

export interface Output {
  /** A path. A small output has its `bytes` here instead. */
  file?: string;
  bytes?: Uint8Array;
  runs: Run[];
  sizeBytes: number;
}

export interface MapOutput extends Output {
  /** Tells whether a recomputed output differs. It is the same wherever the spills fell. */
  digest: string;
  /** The driver takes these off, and keeps them for the whole shuffle. */
  keyTypes?: KeyTypes;
  /** The executor that has the file, once the driver has been told of it. */
  executorId?: number;
}

/** What a shuffle needs from the task that it runs in. */
export interface Workspace {
  /** How many bytes of records to sort at once. It moves the spills, and never changes a result. */
  sortBytes: number;
  /** How many bytes of blocks to hold while merging. It never changes a result either. */
  mergeBytes: number;
  /** How large a table of combiners may grow. This decides which values are added first, so it affects float sums. */
  combineBytes: number;
  hash: Hash;
  /** A path for a new file, which is removed when the task ends unless it is the task's output. */
  newFile(): string;
  /** Runs `action` when the task ends, however it ends. */
  onEnd(action: () => void): void;
  /** Counts bytes that have been read, between one row and the next. */
  noteInput(bytes: number): void;
  /** Runs `action` after each `noteInput`. */
  onInput(action: () => void): void;
  /** Running totals for the task. */
  metrics: { inputBytes: number; spilledBytes: number };
}

export function indexCheck(view: DataView, entry: number, partition: number): number {
  return hashBytes(view, entry, entry + INDEX_ENTRY - 4) ^ partition;
}

/** Where the record that starts at `record` ends. */
export function endOf(view: DataView, record: number): number {
  return record + RECORD_HEADER + view.getInt32(record, true) + view.getInt32(record + 4, true);
}
