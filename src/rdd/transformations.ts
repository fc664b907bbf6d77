import type { AsyncOptions, Partitioner, PipeOptions, Row, Rows } from '../api/rows.js';
import { type Call, capture } from '../closure/capture.js';
import * as kernels from '../kernels/index.js';
import type { StepKind } from '../plan/ops.js';
import { Actions } from './actions.js';
import {
  badArgument,
  called,
  captureFunctions,
  checkBoolean,
  checkFunction,
  checkKeyFunction,
  checkPartitions,
  checkRowFunction,
} from './arguments.js';
import { lineageOf } from './base.js';
import { argvOf, asyncOptionsOf, pipeOptionsOf } from './commands.js';
import { runKernelOn } from './jobs.js';
import { Lineage, type Shape } from './lineage.js';
import { placementOf } from './partitioner.js';
import { givenPlacement, sorting } from './placements.js';
import type { RDD } from './rdd.js';
import { coalesced, kernelStep, keyed, mapped, operator, step, unionRecipe } from './recipes.js';
import { checkFraction, seedOf } from './sampling.js';

type Untyped = (...args: unknown[]) => unknown;

/** Where each partition's rows start, and for all but the last, end. Nothing needs the size of the last. */
async function startsOf(lineage: Lineage, call: Call, { numPartitions }: Shape): Promise<number[]> {
  const starts = [0];
  const counted = Array.from({ length: Math.max(0, numPartitions - 1) }, (_, partition) => partition);
  for (const size of await runKernelOn(lineage, call, counted, kernels.count))
    starts.push(starts[starts.length - 1] + size);
  return starts;
}

/** The methods of an `RDD` that make a new one, whatever its rows are. */
export abstract class Transformations<out T> extends Actions<T> {
  /** @internal */
  protected abstract wrap<U>(lineage: Lineage): RDD<U>;

  /** @internal */
  protected step<U>(kind: StepKind, f: unknown): RDD<U> {
    const call = called(kind);
    return this.wrap(step(this.lineage, call, kind, captureFunctions(call, checkRowFunction(call, f))));
  }

  /** @internal This RDD's lineage, and then those of the others. */
  protected with(call: Call, ...others: RDD<unknown>[]): Lineage[] {
    return [this.lineage, ...others.map((other) => lineageOf(call, other, this.lineage.runner))];
  }

  /** Replaces each row by `f(row)`. */
  map<U extends Row>(f: (row: T) => U): RDD<U> {
    return this.step('map', f);
  }

  /** Replaces each row by all those in `f(row)`, which may be any iterable but a string. */
  flatMap<U extends Row>(f: (row: T) => Iterable<U> & object): RDD<U> {
    return this.step('flatMap', f);
  }

  /** Keeps the rows that pass the type guard, and narrows their type. */
  filter<S extends T>(predicate: (row: T) => row is S): RDD<S>;
  /** Keeps the rows for which `predicate` is truthy. */
  filter(predicate: (row: T) => unknown): RDD<T>;
  filter(predicate: (row: T) => unknown): RDD<T> {
    return this.step('filter', predicate);
  }

  /** The rows that pass the type guard, and the rest. Each is computed by itself, so `cache` a costly RDD first. */
  partition<S extends T>(predicate: (row: T) => row is S): [RDD<S>, RDD<Exclude<T, S>>];
  /** The rows for which `predicate` is truthy, and the rest. Each is computed by itself, so `cache` a costly RDD first. */
  partition(predicate: (row: T) => unknown): [RDD<T>, RDD<T>];
  partition(predicate: (row: T) => unknown): [RDD<T>, RDD<T>] {
    const call = called('partition');
    const shipment = captureFunctions(call, checkRowFunction(call, predicate));
    return [
      this.wrap(step(this.lineage, call, 'filter', shipment)),
      this.wrap(step(this.lineage, call, 'reject', shipment)),
    ];
  }

  /** Makes the pair `[f(row), row]` of each row. */
  keyBy<K extends Row>(f: (row: T) => K): RDD<[K, T]> {
    return this.step('keyBy', f);
  }

  /** Replaces each row by what `f` resolves to. Several calls run at once, and the results keep the rows' order. */
  mapAsync<U extends Row>(f: (row: T) => U | PromiseLike<U>, options: AsyncOptions = {}): RDD<U> {
    const call = called('mapAsync');
    const fn = checkRowFunction(call, checkFunction(call, f)) as Untyped;
    return this.wrap(
      operator([this.lineage], call, kernels.mappedAsync, [fn, asyncOptionsOf(call, options, 16), true]),
    );
  }

  /**
   * Replaces the rows of each partition, which `f` can go through once, by those that it returns. It may be a generator,
   * an async function or an async generator. Pass `preservesPartitioning` if the rows are pairs and keep their keys.
   */
  mapPartitions<U extends Row>(f: (rows: Iterable<T>) => Rows<U>, preservesPartitioning = false): RDD<U> {
    const call = called('mapPartitions');
    const mode = checkBoolean(call, 'preservesPartitioning', preservesPartitioning) ? 'keepsKeys' : 'plain';
    return this.wrap(operator([this.lineage], call, kernels.applied, [checkFunction(call, f) as Untyped], mode));
  }

  /** Like `mapPartitions`, with the index of the partition. */
  mapPartitionsWithIndex<U extends Row>(
    f: (index: number, rows: Iterable<T>) => Rows<U>,
    preservesPartitioning = false,
  ): RDD<U> {
    const call = called('mapPartitionsWithIndex');
    const mode = checkBoolean(call, 'preservesPartitioning', preservesPartitioning) ? 'keepsKeys' : 'plain';
    return this.wrap(
      operator([this.lineage], call, kernels.appliedWithIndex, [checkFunction(call, f) as Untyped], mode),
    );
  }

  /** Gathers rows into arrays of `size`. The last of each partition may be shorter. */
  batch(size: number): RDD<T[]> {
    const call = called('batch');
    if (!Number.isSafeInteger(size) || size < 1) throw badArgument(call, 'a size of 1 or more', size);
    return this.wrap(operator([this.lineage], call, kernels.batched, [size]));
  }

  /** Gathers each partition into one array, which must fit in memory. */
  glom(): RDD<T[]> {
    return this.wrap(operator([this.lineage], called('glom'), kernels.batched, [Infinity]));
  }

  /**
   * Runs a command for each partition. Each row goes to its input as a line, and each line of its output is a new row.
   * A string is split at spaces outside quotes, and no shell sees it: for one, pass `['sh', '-c', script]`.
   */
  pipe(command: string | readonly string[], options: PipeOptions = {}): RDD<string> {
    const call = called('pipe');
    return this.wrap(
      operator([this.lineage], call, kernels.piped, [argvOf(call, command), pipeOptionsOf(call, options)]),
    );
  }

  /** The rows of this RDD and then those of `other`, repeats included. */
  union<U>(other: RDD<U>): RDD<T | U> {
    const call = called('union');
    return this.wrap(new Lineage(this.lineage.runner, call, this.with(call, other), unionRecipe(call)));
  }

  /** Each different row once. Rows are compared as keys are. */
  distinct(numPartitions?: number): RDD<T> {
    const call = called('distinct');
    const pairs = mapped(this.lineage, call, kernels.asKey);
    const placement = placementOf(call, numPartitions);
    return this.wrap(
      step(
        keyed([pairs], call, { read: 'combined', placement, combine: ['reduce', capture(call, [kernels.keepFirst])] }),
        call,
        'keys',
      ),
    );
  }

  private compared(call: Call, read: 'subtract' | 'intersection', other: RDD<unknown>, numPartitions?: number): RDD<T> {
    const pairs = this.with(call, other).map((lineage) => mapped(lineage, call, kernels.asKey));
    return this.wrap(step(keyed(pairs, call, { read, placement: placementOf(call, numPartitions) }), call, 'keys'));
  }

  /** Each different row that is in both RDDs, once. Rows are compared as keys are. */
  intersection(other: RDD<T>, numPartitions?: number): RDD<T> {
    return this.compared(called('intersection'), 'intersection', other, numPartitions);
  }

  /** The rows that are not in `other`, repeats included. Rows are compared as keys are. */
  subtract(other: RDD<T>, numPartitions?: number): RDD<T> {
    return this.compared(called('subtract'), 'subtract', other, numPartitions);
  }

  /** Every pair of a row of this RDD and a row of `other`. It has a partition for every pair of theirs. */
  cartesian<U>(other: RDD<U>): RDD<[T, U]> {
    const call = called('cartesian');
    return this.wrap(operator(this.with(call, other), call, kernels.product, [], 'product'));
  }

  /** Pairs each row with the one at the same place in `other`, which needs as many partitions, and as many rows in each. */
  zip<U>(other: RDD<U>): RDD<[T, U]> {
    const call = called('zip');
    return this.wrap(operator(this.with(call, other), call, kernels.zipped, []));
  }

  /** Like `mapPartitions`, over the same partition of two RDDs, which need as many partitions. */
  zipPartitions<B, U extends Row>(other: RDD<B>, f: (rows: Iterable<T>, others: Iterable<B>) => Rows<U>): RDD<U>;
  /** Like `mapPartitions`, over the same partition of three RDDs, which need as many partitions. */
  zipPartitions<B, C, U extends Row>(
    b: RDD<B>,
    c: RDD<C>,
    f: (rows: Iterable<T>, bs: Iterable<B>, cs: Iterable<C>) => Rows<U>,
  ): RDD<U>;
  zipPartitions(...args: unknown[]): RDD<unknown> {
    const call = called('zipPartitions');
    const f = checkFunction(call, args.pop()) as Untyped;
    return this.wrap(operator(this.with(call, ...(args as RDD<unknown>[])), call, kernels.applied, [f]));
  }

  /** Pairs each row with its index. A first job counts the partitions. */
  zipWithIndex(): RDD<[T, number]> {
    const call = called('zipWithIndex');
    const { lineage } = this;
    return this.wrap(
      operator(
        [lineage],
        call,
        kernels.indexed,
        async ([shape]): Promise<[number[]]> => [await startsOf(lineage, call, shape)],
      ),
    );
  }

  /** Pairs each row with a number that no other has, without a first job: row i of partition k of n gets `i * n + k`. */
  zipWithUniqueId(): RDD<[T, number]> {
    const args = ([{ numPartitions }]: Shape[]): [number] => [numPartitions];
    return this.wrap(kernelStep(this.lineage, called('zipWithUniqueId'), 'map', kernels.withUniqueId, args));
  }

  /** Keeps each row with the chance `fraction`; or with replacement, that many times on average. */
  sample(withReplacement: boolean, fraction: number, seed?: number): RDD<T> {
    const call = called('sample');
    checkFraction(call, checkBoolean(call, 'withReplacement', withReplacement), fraction);
    return this.wrap(
      kernelStep(this.lineage, call, 'flatMap', kernels.drawn, [seedOf(call, seed), withReplacement, fraction], true),
    );
  }

  /** Deals each row at random to exactly one of several RDDs, in proportion to `weights`. */
  randomSplit(weights: readonly number[], seed?: number): RDD<T>[] {
    const call = called('randomSplit');
    const isValid = Array.isArray(weights) && weights.every((weight) => Number.isFinite(weight) && weight >= 0);
    const sums = [0];
    for (const weight of isValid ? weights : []) sums.push(sums[sums.length - 1] + weight);
    const total = sums[sums.length - 1];
    if (!(total > 0 && total < Infinity))
      throw badArgument(call, 'an array of weights that are not negative, nor all zero', weights);
    const fixed = seedOf(call, seed);
    return weights.map((_, i) =>
      this.wrap(
        kernelStep(this.lineage, call, 'filter', kernels.drawnBetween, [fixed, sums[i] / total, sums[i + 1] / total]),
      ),
    );
  }

  /** Joins neighbouring partitions until there are at most `numPartitions`, keeping the order. With `shuffle`, it is `repartition`. */
  coalesce(numPartitions: number, shuffle = false): RDD<T> {
    const call = called('coalesce');
    if (checkBoolean(call, 'shuffle', shuffle)) return this.repartition(numPartitions);
    return this.wrap(coalesced(this.lineage, call, checkPartitions(call, numPartitions ?? NaN)));
  }

  /** Deals the rows evenly into `numPartitions`, through a shuffle. */
  repartition(numPartitions: number): RDD<T> {
    const call = called('repartition');
    const pairs = kernelStep(this.lineage, call, 'map', kernels.dealt, [checkPartitions(call, numPartitions ?? NaN)]);
    return this.wrap(
      step(
        keyed([pairs], call, { read: 'pairs', order: 'arrival', placement: givenPlacement(numPartitions) }),
        call,
        'values',
      ),
    );
  }

  /** Gathers the rows for which `f` gives equal keys, in their order, into an array, which must fit in memory. */
  groupBy<K extends Row>(f: (row: T) => K, p?: number | Partitioner<K>): RDD<[K, T[]]> {
    const call = called('groupBy');
    const pairs = step(this.lineage, call, 'keyBy', captureFunctions(call, checkRowFunction(call, f)));
    return this.wrap(keyed([pairs], call, { read: 'groups', placement: placementOf(call, p) }));
  }

  /** Sorts the rows by the key that `f` gives; for several criteria, return an array. It is stable. */
  sortBy(f: (row: T) => unknown, ascending = true, numPartitions?: number): RDD<T> {
    const call = called('sortBy');
    const pairs = step(this.lineage, call, 'keyBy', capture(call, [checkKeyFunction(call, f)]));
    return this.wrap(step(keyed([pairs], call, sorting(pairs, call, ascending, numPartitions)), call, 'values'));
  }
}
