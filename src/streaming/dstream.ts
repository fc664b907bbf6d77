import type { Row } from '../api/rows.js';
import type { EventTimeOptions, MapWithStateOptions, Named, State, StateOptions } from '../api/streaming.js';
import type { Call } from '../closure/capture.js';
import { plus } from '../kernels/index.js';
import { badArgument, called, checkOptions, checkSynchronous } from '../rdd/arguments.js';
import { RDD } from '../rdd/rdd.js';
import { mapped } from '../rdd/recipes.js';
import { EventTimeWindows } from './event-time/windows.js';
import { checkPositive, type Node } from './graph.js';
import { PairOperators } from './pair-operators.js';
import { reduced } from './row-operators.js';
import { KeyedState } from './state/keyed-state.js';
import { kernels } from './stored-rows.js';
import { templateOf } from './template.js';
import { Window } from './window.js';

/** A stream of rows, as one RDD for each batch. Make one with a `StreamingContext`. */
export class DStream<out T> extends PairOperators<T> {
  /** @internal */
  protected wrap<U>(node: Node): DStream<U> {
    return new DStream(this.graph, node);
  }

  private windowed<U>(
    call: Call,
    windowMs: number,
    slideMs: number = this.node.slideMs,
    options: Named = {},
    reduce?: (rdd: RDD<never>) => RDD<unknown>,
  ): DStream<U> {
    const { graph, node } = this;
    const { name } = checkOptions(call, options, ['name']);
    const memory = new Window(call, name, windowMs, slideMs, node.slideMs, reduce && templateOf(graph.sc, 1, reduce));
    return this.wrap(
      graph.add({ call, parents: [node], slideMs, memory, compute: ([rdd], batch) => memory.compute(rdd, batch) }),
    );
  }

  /** At each multiple of `slideMs`, the rows of the batches of the last `windowMs`. Both are multiples of the time between batches. */
  window(windowMs: number, slideMs?: number, options?: Named): DStream<T> {
    return this.windowed(called('window'), windowMs, slideMs, options);
  }

  /** Like `window` and then `reduceByKey`, but only a value for each key and step is kept. */
  reduceByKeyAndWindow<K, V extends Row>(
    this: DStream<readonly [K, V]>,
    f: (a: V, b: V) => V,
    windowMs: number,
    slideMs?: number,
    options?: Named,
  ): DStream<[K, V]> {
    const call = called('reduceByKeyAndWindow');
    if (typeof windowMs === 'function')
      throw badArgument(call, 'the length of the window. It takes no inverse function', windowMs);
    return this.windowed(call, windowMs, slideMs, options, (rdd: RDD<[K, V]>) => rdd.reduceByKey(f));
  }

  /** One row for each window that has any: its rows, combined with an associative function. */
  reduceByWindow(f: (a: T, b: T) => T, windowMs: number, slideMs?: number, options?: Named): DStream<T> {
    const call = called('reduceByWindow');
    return this.windowed(call, windowMs, slideMs, options, (rdd) => reduced(rdd, call, f));
  }

  /** One row for each window: how many it has. */
  countByWindow(windowMs: number, slideMs?: number, options?: Named): DStream<number> {
    const call = called('countByWindow');
    const ones = this.each(call, [], ({ lineage }) => new RDD(mapped(lineage, call, kernels.one)));
    const counts = ones.windowed<number>(call, windowMs, slideMs, options, (rdd) => reduced(rdd, call, plus));
    return counts.transform(async (rdd) => this.graph.sc.parallelize([await rdd.sum()], 1));
  }

  /** Cuts the stream into windows by the time that `timeOf` finds in each row, whenever the row comes. */
  eventTimeWindows(timeOf: (row: T) => number | Date, options: EventTimeOptions): EventTimeWindows<T> {
    return new EventTimeWindows(
      this.graph,
      (node) => this.wrap(node),
      called('eventTimeWindows'),
      this.node,
      timeOf,
      options,
    );
  }

  /**
   * Keeps a state for each key, and gives every key with its state in every batch. `update` is called for every key in
   * every batch, with the key's new values in order, which may be none. It returns the new state, or `undefined` to forget the key.
   */
  updateStateByKey<K, V, S = number>(
    this: DStream<readonly [K, V]>,
    update: (values: V[], state: S | undefined) => S | undefined,
    options: StateOptions = {},
  ): DStream<[K, S]> {
    const call = called('updateStateByKey');
    const memory = new KeyedState(this.graph, call, checkOptions(call, options, ['name', 'partitions']), {
      kernel: kernels.updateAll,
      args: [checkSynchronous(call, update)],
      read: 'groups',
    });
    const compute: Node['compute'] = async ([pairs], batch) => {
      await memory.advance(pairs, batch, batch.timeMs);
      return memory.snapshot(batch, false);
    };
    return this.wrap(this.graph.add({ call, parents: [this.node], memory, compute }));
  }

  /**
   * Calls `f` for each pair, in order within each key, with that key's state. What it returns is a row of the new stream,
   * unless that is `undefined`. A batch costs as much as the keys that it touches, however many there are in all.
   */
  mapWithState<K, V, S, U extends Row>(
    this: DStream<readonly [K, V]>,
    f: (key: K, value: V, state: State<S>) => U | undefined,
    options: MapWithStateOptions<K, S, U> = {},
  ): DStream<U> & { stateSnapshots(): DStream<[K, S]> } {
    const call = called('mapWithState');
    const { timeoutMs, onTimeout } = checkOptions(call, options, ['name', 'partitions', 'timeoutMs', 'onTimeout']);
    if (timeoutMs !== undefined || onTimeout !== undefined) checkPositive(call, 'timeoutMs', timeoutMs as number);
    const memory = new KeyedState(this.graph, call, options, {
      kernel: kernels.mapTouched,
      args: [checkSynchronous(call, f), onTimeout && checkSynchronous(call, onTimeout), timeoutMs],
      read: 'streams',
      fit: { hasTimeout: timeoutMs !== undefined },
    });
    const node = this.graph.add({
      call,
      parents: [this.node],
      memory,
      // The batches that end a stream run ahead of the clock, and no key times out by that.
      compute: ([pairs], batch) => memory.advance(pairs, batch, batch.ending ? memory.state.nowMs : batch.timeMs),
    });
    const stateSnapshots = (): DStream<[K, S]> =>
      this.wrap(
        this.graph.add({
          call: called('stateSnapshots'),
          parents: [node],
          compute: (_, batch) => memory.snapshot(batch, true),
        }),
      );
    return Object.assign(this.wrap<U>(node), { stateSnapshots });
  }
}
