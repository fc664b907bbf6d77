import type { Table } from 'apache-arrow';
import type { AsyncOptions, Row, Stats } from '../api/rows.js';
import type { Call } from '../closure/capture.js';
import { keyText } from '../codec/key.js';
import { mapByValue } from '../codec/value-map.js';
import * as kernels from '../kernels/index.js';
import {
  badArgument,
  called,
  captureFunctions,
  checkBoolean,
  checkCount,
  checkFunction,
  checkKeyFunction,
  checkRowFunction,
} from './arguments.js';
import { asyncOptionsOf } from './commands.js';
import { aggregateRows, emptyError, reduceRows } from './folds.js';
import { collectRows, countRows, iterateRows, runKernel, takeRows } from './jobs.js';
import type { Lineage } from './lineage.js';
import type { RDD } from './rdd.js';
import { kernelStep, keyed, mapped, operator, step } from './recipes.js';
import { sampleRows, seedOf } from './sampling.js';
import { approximateDistinct, histogramOf, statsOf } from './statistics.js';
import { RDDWriters } from './writers.js';

/** The `k` smallest rows, or with `direction` -1 the largest. */
async function ordered<T>(
  lineage: Lineage,
  call: Call,
  k: number,
  direction: 1 | -1,
  key?: (row: T) => unknown,
): Promise<T[]> {
  if (key !== undefined) checkKeyFunction(call, key);
  if (checkCount(call, k) === 0) return [];
  const partitions = await runKernel(lineage, call, kernels.best, k, direction, key as (row: unknown) => unknown);
  return kernels.bestOf(partitions.flat(), k, direction).map(([, row]) => row as T);
}

async function only<T>(call: Call, rows: Promise<T[]>): Promise<T> {
  const found = await rows;
  if (found.length === 0) throw emptyError(call, 'Use take, takeOrdered or top if it may be.');
  return found[0];
}

async function reducedMap<K, V>(pairs: Lineage, call: Call, merge: unknown): Promise<Map<K, V>> {
  const reduced = keyed([pairs], call, { read: 'combined', combine: ['reduce', captureFunctions(call, merge)] });
  return mapByValue(await collectRows<[K, V]>(reduced, call));
}

/** The methods of an `RDD` that run a job. */
export abstract class Actions<out T> extends RDDWriters {
  /** All the rows, in order. A result over `maxResultSize` is refused. */
  collect(): Promise<T[]> {
    return collectRows(this.lineage, called('collect'));
  }

  /** The number of rows. */
  count(): Promise<number> {
    return countRows(this.lineage, called('count'));
  }

  /** The first row. An empty RDD is an error. */
  first(): Promise<T> {
    const call = called('first');
    return only(call, takeRows<T>(this.lineage, call, 1));
  }

  /** The first `k` rows. It reads few partitions, and stops early in each. */
  async take(k: number): Promise<T[]> {
    const call = called('take');
    return takeRows(this.lineage, call, checkCount(call, k));
  }

  /** Whether there are no rows. It stops at the first. */
  async isEmpty(): Promise<boolean> {
    const call = called('isEmpty');
    return (await takeRows(mapped(this.lineage, call, kernels.toNull), call, 1)).length === 0;
  }

  /** The `k` largest rows, largest first, compared as keys are: by themselves, or by `key`. Ties keep their order. */
  top(k: number, key?: (row: T) => unknown): Promise<T[]> {
    return ordered(this.lineage, called('top'), k, -1, key);
  }

  /** The `k` smallest rows, smallest first, compared as keys are: by themselves, or by `key`. Ties keep their order. */
  takeOrdered(k: number, key?: (row: T) => unknown): Promise<T[]> {
    return ordered(this.lineage, called('takeOrdered'), k, 1, key);
  }

  /** The first of the smallest rows, compared as keys are: by themselves, or by `key`. An empty RDD is an error. */
  min(key?: (row: T) => unknown): Promise<T> {
    const call = called('min');
    return only(call, ordered(this.lineage, call, 1, 1, key));
  }

  /** The first of the largest rows, compared as keys are: by themselves, or by `key`. An empty RDD is an error. */
  max(key?: (row: T) => unknown): Promise<T> {
    const call = called('max');
    return only(call, ordered(this.lineage, call, 1, -1, key));
  }

  /** Exactly `k` rows drawn at random, in random order; or without replacement, all if there are fewer. It reads twice. */
  async takeSample(withReplacement: boolean, k: number, seed?: number): Promise<T[]> {
    const call = called('takeSample');
    checkBoolean(call, 'withReplacement', withReplacement);
    return sampleRows(this.lineage, call, withReplacement, checkCount(call, k), seedOf(call, seed));
  }

  /** Combines all the rows, from first to last, with an associative function. An empty RDD is an error. */
  reduce(f: (a: T, b: T) => T): Promise<T>;
  async reduce(f: (a: T, b: T) => T, ...rest: unknown[]): Promise<T> {
    const call = called('reduce');
    if (rest.length > 0) throw badArgument(call, 'no initial value (fold and aggregate take one)', rest[0]);
    return reduceRows(this.lineage, call, f);
  }

  /** Like `reduce`, but the executors merge the results of many partitions, in `depth` levels. */
  treeReduce(f: (a: T, b: T) => T, depth = 2): Promise<T> {
    return reduceRows(this.lineage, called('treeReduce'), f, depth);
  }

  /** Like `reduce`, but each partition, and then the driver, starts from a copy of `zero`, which should change nothing. */
  fold(zero: T, f: (a: T, b: T) => T): Promise<T> {
    return aggregateRows(this.lineage, called('fold'), zero, f, f);
  }

  /**
   * Combines the rows into something of another type. Each partition starts from a copy of `zero` and takes in its
   * rows with `add`, and `merge` joins the results, in order. Both may change and return their first argument.
   */
  aggregate<U>(
    zero: U | [never, never],
    add: (total: U, row: T) => U | [never, never],
    merge: (a: U, b: U) => U | [never, never],
  ): Promise<U> {
    return aggregateRows(
      this.lineage,
      called('aggregate'),
      zero as U,
      add as (total: U, row: T) => U,
      merge as (a: U, b: U) => U,
    );
  }

  /** Like `aggregate`, but the executors merge the results of many partitions, in `depth` levels. */
  treeAggregate<U>(
    zero: U | [never, never],
    add: (total: U, row: T) => U | [never, never],
    merge: (a: U, b: U) => U | [never, never],
    depth = 2,
  ): Promise<U> {
    return aggregateRows(
      this.lineage,
      called('treeAggregate'),
      zero as U,
      add as (total: U, row: T) => U,
      merge as (a: U, b: U) => U,
      depth,
    );
  }

  /** Calls `f` for each row, on the workers, at least once. If it returns a promise, the next row waits for it. */
  async foreach(f: (row: T) => unknown, options?: AsyncOptions): Promise<void> {
    const call = called('foreach');
    const fn = checkRowFunction(call, checkFunction(call, f)) as (row: unknown) => unknown;
    const calls =
      options === undefined
        ? operator([this.lineage], call, kernels.calledInTurn, [fn])
        : operator([this.lineage], call, kernels.mappedAsync, [fn, asyncOptionsOf(call, options, 1), false]);
    await countRows(calls, call);
  }

  /** Calls `f` with the rows of each partition, on the workers, at least once. It may be async. */
  async foreachPartition(f: (rows: Iterable<T>) => unknown): Promise<void> {
    const call = called('foreachPartition');
    await countRows(
      operator([this.lineage], call, kernels.appliedOnce, [checkFunction(call, f) as () => unknown, false]),
      call,
    );
  }

  /** The rows, in order. The driver holds one partition at a time, or about 32 MB of small ones, which are computed ahead. */
  toLocalIterator(): AsyncIterableIterator<T> {
    return iterateRows(this.lineage, called('toLocalIterator'));
  }

  /** Lets `for await (const row of rdd)` go through the rows, as `toLocalIterator` does. */
  [Symbol.asyncIterator](): AsyncIterableIterator<T> {
    return this.toLocalIterator();
  }

  /** Collects rows that are plain objects into an Arrow table, with a column for each property. */
  async toArrow(this: RDD<object>): Promise<Table> {
    const call = called('toArrow');
    const rows = await collectRows(this.lineage, call);
    return (await import('../formats/arrow/tables.js')).tableOf(rows);
  }

  /** Estimates the number of different rows, in little memory, with about the given relative standard deviation. */
  countApproxDistinct(relativeSD = 0.05): Promise<number> {
    return approximateDistinct(this.lineage, called('countApproxDistinct'), relativeSD);
  }

  /** How often each row occurs, as a Map that compares keys by value. */
  countByValue(): Promise<Map<T, number>> {
    const call = called('countByValue');
    return reducedMap(mapped(this.lineage, call, kernels.withOne), call, kernels.plus);
  }

  /** How many pairs each key has, as a Map that compares keys by value. */
  countByKey<K>(this: RDD<readonly [K, unknown]>): Promise<Map<K, number>> {
    const call = called('countByKey');
    return reducedMap(mapped(step(this.lineage, call, 'keys'), call, kernels.withOne), call, kernels.plus);
  }

  /** The result of `reduceByKey`, as a Map that compares keys by value. */
  reduceByKeyLocally<K, V extends Row>(this: RDD<readonly [K, V]>, f: (a: V, b: V) => V): Promise<Map<K, V>> {
    return reducedMap(this.lineage, called('reduceByKeyLocally'), f);
  }

  /** The pairs as a Map that compares keys by value. Of pairs with equal keys, the last one's value is kept. */
  async collectAsMap<K, V>(this: RDD<readonly [K, V]>): Promise<Map<K, V>> {
    const call = called('collectAsMap');
    return mapByValue(await collectRows<[K, V]>(kernelStep(this.lineage, call, 'map', kernels.checkedPair, []), call));
  }

  /** The values of one key, in order. If the RDD is partitioned by hash or range, it reads one partition. */
  async lookup<K, V>(this: RDD<readonly [K, V]>, key: NoInfer<K>): Promise<V[]> {
    const call = called('lookup');
    const encoded = keyText(key);
    const matches = step(kernelStep(this.lineage, call, 'filter', kernels.hasKey, [encoded]), call, 'values');
    const { placement } = await this.lineage.shape();
    const partition = await this.lineage.runner.awaitShared(async () => placement?.locate?.(encoded));
    return collectRows(matches, call, partition === undefined ? undefined : [partition]);
  }

  /** The count, sum, mean, least, greatest and spread of the rows, in one pass that keeps its precision. */
  stats(this: RDD<number>): Promise<Stats> {
    return statsOf(this.lineage, called('stats'));
  }

  /** The sum of the rows, with the rounding errors made good. It is 0 for none. */
  async sum(this: RDD<number>): Promise<number> {
    return (await statsOf(this.lineage, called('sum'))).sum;
  }

  /** The mean of the rows. It is NaN for none. */
  async mean(this: RDD<number>): Promise<number> {
    return (await statsOf(this.lineage, called('mean'))).mean;
  }

  /** The variance of the rows as a whole population. */
  async variance(this: RDD<number>): Promise<number> {
    return (await statsOf(this.lineage, called('variance'))).variance;
  }

  /** The standard deviation of the rows as a whole population. */
  async stdev(this: RDD<number>): Promise<number> {
    return (await statsOf(this.lineage, called('stdev'))).stdev;
  }

  /** The variance of the rows as a sample: it divides by one less than their number. */
  async sampleVariance(this: RDD<number>): Promise<number> {
    return (await statsOf(this.lineage, called('sampleVariance'))).sampleVariance;
  }

  /** The standard deviation of the rows as a sample. */
  async sampleStdev(this: RDD<number>): Promise<number> {
    return (await statsOf(this.lineage, called('sampleStdev'))).sampleStdev;
  }

  /**
   * `[edges, counts]`, for a number of equal buckets from the least row to the greatest, or for the given edges.
   * A bucket holds its left edge, and the last its right edge too. NaN and rows outside the edges are not counted.
   */
  histogram(this: RDD<number>, buckets: number | readonly number[]): Promise<[edges: number[], counts: number[]]> {
    return histogramOf(this.lineage, called('histogram'), buckets);
  }
}
