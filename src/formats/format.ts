// What a file format is to the engine. Each has a module for reading and one for writing, loaded on first use.
import type { ClassTable } from '../codec/classes.js';
import type { OpenFile } from '../io/open-file.js';

export interface ReadContext {
  /** How much of the heap one value may take. */
  heapBytes: number;
  /** Hears how many bytes each batch of rows came from. */
  onBytes(count: number): void;
  /** Hears of each malformed row that is dropped. */
  onSkipped(): void;
}

/** The rows that belong to a range of a file's bytes, a batch at a time. Neighbouring ranges meet exactly. */
export type Reader<Options> = (
  file: OpenFile,
  start: number,
  end: number,
  options: Options,
  context: ReadContext,
) => Iterable<unknown[]>;

export interface WriteContext {
  heapBytes: number;
  classes: ClassTable;
}

/** The bytes may be reused afterwards. */
export type Emit = (bytes: Uint8Array) => void;

/** Writes one file. It is done with each row by the time that `add` returns. */
export interface RowWriter {
  add(row: unknown): void;
  finish(): void;
  /** How many cells of CSV have been given an apostrophe. */
  readonly escapedCount?: number;
}

/** Loads what the options need, and gives a function that starts a file. */
export type WriterLoader<Options> = (
  options: Options,
  context: WriteContext,
) => ((emit: Emit) => RowWriter) | Promise<(emit: Emit) => RowWriter>;
