import type { ContextOptions } from './api/context-options.js';
import type { ContextEvents } from './api/events.js';
import type { Paths, TextFileOptions } from './api/files.js';
import type { Row } from './api/rows.js';
import type { Call } from './closure/capture.js';
import { DRIVER_ONLY } from './closure/parcel-writer.js';
import { Driver } from './driver/driver.js';
import { resolveSettings } from './driver/options.js';
import { called, checkChoice, checkFunction, checkPartitions } from './rdd/arguments.js';
import { Lineage, type Recipe } from './rdd/lineage.js';
import { RDD } from './rdd/rdd.js';
import { collectionRecipe, rangeRecipe, textRecipe } from './rdd/sources.js';
import { EVENT_NAMES } from './scheduler/events.js';

/**
 * The way in to firesteel: it starts an executor, and makes RDDs that run on it.
 * An idle Context never keeps Node alive, and several can live side by side.
 */
export class Context {
  /** The master that this Context runs on. */
  readonly master: string;
  /** The application's name. */
  readonly appName: string;
  /** The number of partitions where none is given. */
  readonly defaultParallelism: number;
  private readonly driver: Driver;

  constructor(options: ContextOptions = {}) {
    const settings = resolveSettings(options, process.env);
    this.master = settings.master;
    this.appName = settings.appName;
    this.defaultParallelism = settings.defaultParallelism;
    this.driver = new Driver(settings);
  }

  /** @internal */
  get [DRIVER_ONLY](): [string, string] {
    return ['the Context', 'A task cannot make RDDs or run jobs. Do that first, and capture the result.'];
  }

  private rdd<T>(call: Call, recipe: Recipe): RDD<T> {
    return new RDD(new Lineage(this.driver, call, [], recipe));
  }

  /** An RDD of a copy of the collection, cut into `numPartitions` runs of nearly equal length. */
  parallelize<T extends Row>(rows: Iterable<T>, numPartitions: number = this.defaultParallelism): RDD<T> {
    const call = called('parallelize');
    return this.rdd(call, collectionRecipe(call, rows, checkPartitions(call, numPartitions)));
  }

  /** The numbers from `start` up to, but not including, `end`. With one argument, from 0 up to that. */
  range(start: number, end?: number, step = 1, numPartitions: number = this.defaultParallelism): RDD<number> {
    const call = called('range');
    const [from, to] = end === undefined ? [0, start] : [start, end];
    return this.rdd(call, rangeRecipe(call, from, to, step, checkPartitions(call, numPartitions)));
  }

  /**
   * The lines of text files, in order. A folder is read with its subfolders, apart from names that start with `_` or
   * `.`, and `.gz` files are inflated. `options` may be just the least number of partitions.
   */
  textFile(paths: Paths, options: number | TextFileOptions = {}): RDD<string> {
    const call = called('textFile');
    const all = typeof options === 'number' ? { minPartitions: options } : options;
    return this.rdd(call, textRecipe(call, paths, all, this.defaultParallelism));
  }

  /** Listens to the scheduler. Returns a function that stops listening. */
  on<Name extends keyof ContextEvents>(name: Name, listener: (event: ContextEvents[Name]) => void): () => void {
    const call = called('on');
    this.driver.events.on(checkChoice<string>(call, 'name', name, EVENT_NAMES), checkFunction(call, listener));
    return () => void this.driver.events.off(name, listener);
  }

  /** Fails any running jobs, ends the executor and removes its files. That also happens when the program ends. */
  stop(): Promise<void> {
    return this.driver.stop();
  }

  /** Stops the Context at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
