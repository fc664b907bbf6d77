import type { Partitioner, Row, Rows } from '../api/rows.js';
import { type Call, capture } from '../closure/capture.js';
import type { Combine, StepKind } from '../plan/ops.js';
import { Actions } from './actions.js';
import {
  called,
  captureFunctions,
  checkBoolean,
  checkFunction,
  checkPartitions,
  checkRowFunction,
} from './arguments.js';
import type { Placement, Shape } from './lineage.js';
import { placementOf } from './partitioner.js';
import { RangePlacement } from './placements.js';
import { type Keyed, keyedRecipe, narrowRecipe } from './recipes.js';

/**
 * A resilient distributed dataset: rows in partitions, and the lineage that says how to compute them.
 * Transformations are lazy and return new RDDs. Actions run a job and return promises.
 */
export class RDD<out T> extends Actions<T> {
  private step<U>(kind: StepKind, f: unknown, keepsKeys = false): RDD<U> {
    const call = called(kind);
    return new RDD(
      this.lineage.derive(call, narrowRecipe(kind, captureFunctions(call, checkRowFunction(call, f)), keepsKeys)),
    );
  }

  private keyed<U>(call: Call, keyed: Keyed): RDD<U> {
    return new RDD(this.lineage.derive(call, keyedRecipe(this.lineage.runner, keyed)));
  }

  private combined<U>(
    call: Call,
    kind: Combine['kind'],
    functions: unknown[],
    p?: number | Partitioner<never>,
  ): RDD<U> {
    const shipment = captureFunctions(call, ...functions);
    const read = { kind, parcel: shipment.parcel.id };
    return this.keyed(call, { read, order: 'hash', placement: placementOf(call, p), shipments: [shipment] });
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
    return this.step('filter', predicate, true);
  }

  /** Makes the pair `[f(row), row]` of each row. */
  keyBy<K extends Row>(f: (row: T) => K): RDD<[K, T]> {
    return this.step('keyBy', f);
  }

  /**
   * Replaces the rows of each partition, which `f` can go through once, by those that it returns.
   * It may be a generator, an async function or an async generator.
   */
  mapPartitions<U extends Row>(f: (rows: Iterable<T>) => Rows<U>): RDD<U> {
    const call = called('mapPartitions');
    return new RDD(this.lineage.derive(call, narrowRecipe('partition', capture(call, [checkFunction(call, f)]))));
  }

  /** Combines the values of each key, in their order, with an associative function. */
  reduceByKey<K, V extends Row>(
    this: RDD<readonly [K, V]>,
    f: (a: V, b: V) => V,
    p?: number | Partitioner<K>,
  ): RDD<[K, V]> {
    return this.combined(called('reduceByKey'), 'reduce', [f], p);
  }

  /**
   * Combines the values of each key into something of another type: `create` starts from a value, `add` takes in
   * another, and `merge` joins two partial results. Both may change and return their first argument.
   */
  combineByKey<K, V, C extends Row>(
    this: RDD<readonly [K, V]>,
    create: (value: V) => C,
    add: (combiner: C, value: V) => C,
    merge: (a: C, b: C) => C,
    p?: number | Partitioner<K>,
  ): RDD<[K, C]> {
    return this.combined(called('combineByKey'), 'create', [create, add, merge], p);
  }

  /** Gathers the values of each key, in their order, into an array, which must fit in memory. */
  groupByKey<K, V>(this: RDD<readonly [K, V]>, p?: number | Partitioner<K>): RDD<[K, V[]]> {
    const call = called('groupByKey');
    return this.keyed(call, { read: 'groups', order: 'hash', placement: placementOf(call, p) });
  }

  /** Sorts pairs by key, across all partitions. It is stable. A first job samples the keys, to balance the partitions. */
  sortByKey<K, V>(this: RDD<readonly [K, V]>, ascending = true, numPartitions?: number): RDD<[K, V]> {
    const call = called('sortByKey');
    checkBoolean(call, 'ascending', ascending);
    checkPartitions(call, numPartitions);
    const placement = ([parent]: Shape[]): Placement =>
      new RangePlacement(numPartitions ?? parent.numPartitions, this.lineage, call, ascending);
    return this.keyed(call, { read: 'pairs', order: ascending ? 'ascending' : 'descending', placement });
  }
}
