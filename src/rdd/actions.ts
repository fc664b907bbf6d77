import type { SaveOptions } from '../api/files.js';
import { showCall } from '../closure/capture.js';
import { DRIVER_ONLY } from '../closure/parcel-writer.js';
import { FiresteelError } from '../common/errors.js';
import { bestOf } from '../kernels/sinks.js';
import { badArgument, called, captureFunctions, checkCount, checkKeyFunction } from './arguments.js';
import { debugString } from './debug-string.js';
import { appendRows, runJob, runKernel, takeRows } from './jobs.js';
import type { Lineage } from './lineage.js';
import { saveText } from './save.js';

/** The methods of an `RDD` that run a job. */
export abstract class Actions<T> {
  /** @internal */
  readonly lineage: Lineage;

  /** @internal */
  constructor(lineage: Lineage) {
    this.lineage = lineage;
  }

  /** @internal */
  get [DRIVER_ONLY](): [string, string] {
    return ['an RDD', 'A task cannot use an RDD. Join the two, or collect this one first and capture its rows.'];
  }

  /** All the rows, in order. A result over `maxResultSize` is refused. */
  async collect(): Promise<T[]> {
    const { partitions } = await runJob(this.lineage, called('collect'), { kind: 'collect' });
    return appendRows([], partitions) as T[];
  }

  /** The number of rows. */
  async count(): Promise<number> {
    const counts = await runKernel(this.lineage, called('count'), 'count');
    return counts.reduce((a, b) => a + b, 0);
  }

  /** Combines all the rows, from first to last, with an associative function. An empty RDD is an error. */
  reduce(f: (a: T, b: T) => T): Promise<T>;
  async reduce(f: (a: T, b: T) => T, ...rest: unknown[]): Promise<T> {
    const call = called('reduce');
    if (rest.length > 0) throw badArgument(call, 'no initial value (fold and aggregate take one)', rest[0]);
    const shipment = captureFunctions(call, f);
    const { partitions } = await runJob(this.lineage, call, { kind: 'reduce', parcel: shipment.parcel.id }, [shipment]);
    const partials = partitions.flat() as T[];
    if (partials.length === 0)
      throw new FiresteelError('EMPTY', `${showCall(call)} needs a row, but the RDD is empty.`);
    return partials.reduce((a, b) => f(a, b));
  }

  /** The first row. An empty RDD is an error. */
  async first(): Promise<T> {
    const call = called('first');
    const rows = await takeRows(this.lineage, call, 1);
    if (rows.length > 0) return rows[0] as T;
    throw new FiresteelError('EMPTY', `${showCall(call)} needs a row, but the RDD is empty. Use take(1) if it may be.`);
  }

  /** The first `k` rows. It reads few partitions, and stops early in each. */
  async take(k: number): Promise<T[]> {
    const call = called('take');
    return (await takeRows(this.lineage, call, checkCount(call, k))) as T[];
  }

  /** The `k` largest rows, largest first, compared as keys are: by themselves, or by `key`. Ties keep their order. */
  async top(k: number, key?: (row: T) => unknown): Promise<T[]> {
    const call = called('top');
    if (key !== undefined) checkKeyFunction(call, key);
    if (checkCount(call, k) === 0) return [];
    const partitions = await runKernel(this.lineage, call, 'best', k, -1, key as (row: unknown) => unknown);
    return bestOf(partitions.flat(), k, -1).map(([, row]) => row as T);
  }

  /**
   * Writes each row as a line of UTF-8, into the folder `path` as `part-00000`, `part-00001`… and `_SUCCESS`.
   * The folder appears whole or not at all.
   */
  async saveAsTextFile(path: string | URL, options: SaveOptions = {}): Promise<void> {
    await saveText(this.lineage, called('saveAsTextFile'), path, options);
  }

  /** The number of partitions. It may list files, but runs no job. */
  async getNumPartitions(): Promise<number> {
    return (await this.lineage.shape()).numPartitions;
  }

  /** The lineage as text: each step with its place in your code and its number of partitions, and each shuffle. */
  toDebugString(): Promise<string> {
    return debugString(this.lineage);
  }
}
