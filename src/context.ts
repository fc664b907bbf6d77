import type { Table } from 'apache-arrow';
import type { ContextOptions } from './api/context-options.js';
import type { ContextEvents } from './api/events.js';
import type { Row, Rows, SourceOptions } from './api/rows.js';
import type { Accumulator, Broadcast, Resource } from './api/shared.js';
import { type Call, captureSetUp } from './closure/capture.js';
import { DRIVER_ONLY } from './closure/parcel.js';
import { FiresteelError } from './common/errors.js';
import { realm } from './common/realm.js';
import { DriverAccumulator } from './driver/accumulator.js';
import { Driver } from './driver/driver.js';
import { DriverBroadcast, DriverResource } from './driver/handles.js';
import { resolveSettings } from './driver/settings.js';
import { appliedOnce, readWith } from './kernels/operators.js';
import { showAddress } from './net/address.js';
import {
  badArgument,
  called,
  checkChoice,
  checkFunction,
  checkOptions,
  checkPartitions,
  checkPath,
  checkStorePath,
  checkSynchronous,
} from './rdd/arguments.js';
import { lineageOf } from './rdd/base.js';
import { collectRows } from './rdd/jobs.js';
import { Lineage, type Recipe } from './rdd/lineage.js';
import { RDD } from './rdd/rdd.js';
import { FileReaders } from './rdd/readers.js';
import { operator, unionRecipe } from './rdd/recipes.js';
import { collectionRecipe, descriptionsRecipe, rangeRecipe, rowsOfTable } from './rdd/sources.js';
import { EVENT_NAMES } from './scheduler/events.js';
import { attachDisplays } from './ui/attach.js';

/**
 * The way in to firesteel: it starts or waits for executors, and makes RDDs that run on them.
 * An idle Context never keeps Node alive, and several can live side by side.
 */
export class Context extends FileReaders {
  /** The master that this Context runs on. */
  readonly master: string;
  /** The application's name. */
  readonly appName: string;
  /** The number of partitions where none is given. */
  readonly defaultParallelism: number;
  /** The dashboard's address, with its token, when the option `ui` is on. */
  readonly uiUrl: string | undefined;
  /** The file that events are written to, when `eventLogDir` is set. */
  readonly eventLogFile: string | undefined;
  /** @internal */
  readonly driver: Driver;

  /** Options that are not given come from flags and the environment. */
  constructor(options: ContextOptions = {}) {
    super();
    const settings = resolveSettings(options, realm.global.process.env);
    this.master = settings.master;
    this.appName = settings.appName;
    this.driver = new Driver(settings);
    this.defaultParallelism = this.driver.defaultParallelism;
    try {
      for (const path of settings.files) this.addFile(path);
      ({ uiUrl: this.uiUrl, eventLogFile: this.eventLogFile } = attachDisplays(settings, this.driver.events.observers));
    } catch (error) {
      void this.stop();
      throw error;
    }
  }

  /** What to give `firesteel executor --driver`, once a `listen://` master is listening. Port 0 there is any that is free. */
  async driverAddress(): Promise<string> {
    const { address } = this.driver.executors.cluster;
    if (address !== undefined) return showAddress(await address);
    throw new FiresteelError(
      'BAD_ARGUMENT',
      `The master ${this.master} starts its own executors. Only listen:// has an address.`,
    );
  }

  /** Settles once `count` executors are ready. Without it, a job starts on the first, and uses others as they come. */
  async waitForExecutors(count: number): Promise<void> {
    const most = this.driver.maxExecutors;
    if (!Number.isInteger(count) || count < 0 || count > most) {
      throw badArgument(called('waitForExecutors'), `a number of executors that ${this.master} can have`, count);
    }
    await this.driver.waitForExecutors(count);
  }

  /** @internal */
  get [DRIVER_ONLY](): [string, string] {
    return ['the Context', 'A task cannot make RDDs or run jobs. Do that first, and capture the result.'];
  }

  /** @internal */
  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return `[Context ${this.appName} on ${this.master}]`;
  }

  private rdd<T>(call: Call, recipe: Recipe): RDD<T> {
    return new RDD(new Lineage(this.driver, call, [], recipe));
  }

  /** An RDD of a copy of the collection, cut into `numPartitions` runs of nearly equal length. */
  parallelize<T extends Row>(rows: Iterable<T>, numPartitions: number = this.defaultParallelism): RDD<T> {
    const call = called('parallelize');
    return this.rdd(call, collectionRecipe(call, rows, checkPartitions(call, numPartitions)));
  }

  /** Another name for `parallelize`. */
  makeRDD<T extends Row>(rows: Iterable<T>, numPartitions?: number): RDD<T> {
    return this.parallelize(rows, numPartitions);
  }

  /** An RDD with no partitions and no rows. */
  emptyRDD<T = never>(): RDD<T> {
    const call = called('emptyRDD');
    return this.rdd(call, unionRecipe(call));
  }

  /** The rows of all the RDDs, one after another. */
  union<T>(rdds: Iterable<RDD<T>>): RDD<T> {
    const call = called('union');
    if (typeof rdds?.[Symbol.iterator] !== 'function') throw badArgument(call, 'an array of RDDs', rdds);
    const parents = Array.from(rdds, (rdd) => lineageOf(call, rdd, this.driver));
    return new RDD(new Lineage(this.driver, call, parents, unionRecipe(call)));
  }

  /** An RDD of your own data, such as ranges of a table or pages of an API: `read` gives the rows of each of `partitions`. */
  source<Partition extends Row, T extends Row>(options: SourceOptions<Partition, T>): RDD<T>;
  /** The same, where the partitions are just the numbers from 0. */
  source<T extends Row>(options: { partitions: number; read: (partition: number) => Rows<T> }): RDD<T>;
  source(options: { partitions: SourceOptions<unknown, unknown>['partitions'] | number; read: unknown }): RDD<unknown> {
    const call = called('source');
    const { partitions, read } = checkOptions(call, options, ['partitions', 'read']);
    const descriptions = this.rdd(call, descriptionsRecipe(call, partitions));
    return new RDD(
      operator([descriptions.lineage], call, readWith, [checkFunction(call, read) as () => unknown], 'source'),
    );
  }

  /** The rows of an Arrow table, as plain objects. A null is `null`, a timestamp a Date, and a 64-bit integer a bigint. */
  fromArrow<T extends object = Record<string, unknown>>(
    table: Table,
    numPartitions: number = this.defaultParallelism,
  ): RDD<T> {
    const call = called('fromArrow');
    return this.rdd(call, collectionRecipe(call, rowsOfTable(call, table), checkPartitions(call, numPartitions)));
  }

  /** The numbers from `start` up to, but not including, `end`. With one argument, from 0 up to that. */
  range(start: number, end?: number, step = 1, numPartitions: number = this.defaultParallelism): RDD<number> {
    const call = called('range');
    const [from, to] = end === undefined ? [0, start] : [start, end];
    return this.rdd(call, rangeRecipe(call, from, to, step, checkPartitions(call, numPartitions)));
  }

  /** Copies a value now, and sends it once to each executor. Tasks read its `.value`, and may not change it. */
  broadcast<T>(value: T): Broadcast<T> {
    return new DriverBroadcast(called('broadcast'), value, this.driver);
  }

  /** A sum that tasks `.add` to, and whose `.value` the driver reads. */
  accumulator(zero: number): Accumulator<number>;
  /** A sum that tasks `.add` to, and whose `.value` the driver reads. */
  accumulator(zero: bigint): Accumulator<bigint>;
  /**
   * A total that tasks `.add` to. What is added is of the total's type, as in `list.add([item])`.
   * `merge` joins any two such, must be associative, and may change and return its first argument.
   */
  accumulator<T>(zero: T | [never, never], merge: (a: T, b: T) => T | [never, never]): Accumulator<T>;
  accumulator(zero: unknown, merge?: (total: unknown, amount: unknown) => unknown): Accumulator<unknown> {
    const call = called('accumulator');
    return new DriverAccumulator(call, zero, merge === undefined ? undefined : checkSynchronous(call, merge));
  }

  /**
   * Something that cannot be shipped, such as a pool, a parser or a model. Each task thread calls `create` once, before
   * the first task that uses it, and `dispose` when the Context ends or the program can no longer reach the resource.
   */
  resource<T>(create: () => T | Promise<T>, dispose?: (value: T) => unknown): Resource<T> {
    const call = called('resource');
    if (dispose !== undefined) checkFunction(call, dispose);
    return new DriverResource(call, checkFunction(call, create), dispose, this.driver.onStop);
  }

  /** Runs `setUp` once on each task thread before its next task, as for `dayjs.extend(…)`. It may be async. */
  onWorkerStart(setUp: () => unknown): void {
    const call = called('onWorkerStart');
    this.driver.app.setUps.push(captureSetUp(call, checkFunction(call, setUp)));
  }

  /** Copies a file or a folder, as it is now, to where tasks can find it with `SparkFiles.get(name)`. */
  addFile(path: string | URL): void {
    this.driver.folders.addFile(checkPath(called('addFile'), path));
  }

  /** Says where `rdd.checkpoint()` writes, in any store. The Context makes a folder of its own there, and removes it when it ends. */
  setCheckpointDir(path: string | URL): void {
    this.driver.folders.setCheckpointDir(checkStorePath(called('setCheckpointDir'), path));
  }

  /** Runs `f` on the rows of each partition, or of each of `partitions`, and gives its results in that order. */
  async runJob<T, U extends Row>(
    rdd: RDD<T>,
    f: (rows: Iterable<T>) => U | Promise<U>,
    partitions?: readonly number[],
  ): Promise<U[]> {
    const call = called('runJob');
    const results = operator([lineageOf(call, rdd, this.driver)], call, appliedOnce, [
      checkFunction(call, f) as () => unknown,
      true,
    ]);
    const { numPartitions } = await results.shape();
    const isPartition = (index: number): boolean => Number.isInteger(index) && index >= 0 && index < numPartitions;
    if (
      partitions !== undefined &&
      !(Array.isArray(partitions) && partitions.every(isPartition) && new Set(partitions).size === partitions.length)
    ) {
      throw badArgument(call, `an array of different partitions below ${numPartitions}`, partitions);
    }
    return collectRows(results, call, partitions && [...partitions]);
  }

  /** Runs `action`. When `signal` fires, the jobs that it has started are cancelled, and reject with the signal's reason. */
  async withSignal<T>(signal: AbortSignal, action: () => T | Promise<T>): Promise<T> {
    const call = called('withSignal');
    if (typeof signal?.throwIfAborted !== 'function') throw badArgument(call, 'an AbortSignal', signal);
    return this.driver.cancellation.within(signal, checkFunction(call, action));
  }

  /** Listens to the scheduler. Returns a function that stops listening. */
  on<Name extends keyof ContextEvents>(name: Name, listener: (event: ContextEvents[Name]) => void): () => void {
    const call = called('on');
    this.driver.events.listeners.on(
      checkChoice<string>(call, 'name', name, EVENT_NAMES),
      checkFunction(call, listener),
    );
    return () => void this.driver.events.listeners.off(name, listener);
  }

  /** Fails any running jobs, disposes of resources, ends the executors and removes their files. That also happens when the program ends. */
  stop(): Promise<void> {
    return this.driver.stop();
  }

  /** Stops the Context at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
