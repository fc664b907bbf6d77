import type { Row } from '../../api/rows.js';
import type { EventTimeOptions, StateOptions, WindowResult } from '../../api/streaming.js';
import { type Call, capture, showCall } from '../../closure/capture.js';
import { FiresteelError } from '../../common/errors.js';
import { notify } from '../../common/text.js';
import { plus } from '../../kernels/index.js';
import { badArgument, called, checkCount, checkOptions, checkSynchronous } from '../../rdd/arguments.js';
import { runKernel } from '../../rdd/jobs.js';
import { RDD } from '../../rdd/rdd.js';
import { kernelStep } from '../../rdd/recipes.js';
import type { DStream } from '../dstream.js';
import { checkPositive, type Graph, type Node } from '../graph.js';
import { DAWN_MS, KeyedState } from '../state/keyed-state.js';
import { kernels } from '../stored-rows.js';
import { templateOf } from '../template.js';
import type { Admission, Survey, Windows } from './kernels.js';
import { originsOf } from './origins.js';
import { totalOf, Watermark } from './watermark.js';

/** A row goes into every window that it is in. */
const MAX_OVERLAP = 10_000;

const IDLE_BATCHES = 10;
/** When the first rows, this many or more, all have absurd times, the function that finds the times is what is wrong. */
const MAX_FIRST_ABSURD_ROWS = 100;

type Untyped = (row: unknown) => unknown;

/**
 * A stream cut into windows by the times in its rows. The watermark follows the slowest input. When it
 * reaches the end of a window, that window's results are given, once.
 */
export class EventTimeWindows<T> {
  private readonly node: Node;
  private readonly windows: Windows;
  private readonly memory: Watermark;
  /** Which rows of the running batch count. */
  private admission!: Admission;
  private hasToldOfAbsurd = false;
  private hasToldOfLate = false;

  /** @internal */
  constructor(
    private readonly graph: Graph,
    private readonly wrap: <U>(node: Node) => DStream<U>,
    call: Call,
    parent: Node,
    timeOf: (row: T) => unknown,
    options: EventTimeOptions,
  ) {
    const {
      name,
      windowMs,
      slideMs = windowMs,
      delayMs,
      idleMs = IDLE_BATCHES * parent.slideMs,
    } = checkOptions(call, options, ['name', 'windowMs', 'slideMs', 'delayMs', 'idleMs']);
    this.windows = {
      windowMs: checkPositive(call, 'windowMs', windowMs),
      slideMs: checkPositive(call, 'slideMs', slideMs),
    };
    if (slideMs > windowMs || windowMs / slideMs > MAX_OVERLAP)
      throw badArgument(call, `a \`slideMs\` from a ${MAX_OVERLAP}th of \`windowMs\` up to all of it`, slideMs);
    if (delayMs === undefined) throw badArgument(call, '`delayMs`, which is how long a row may be delayed', delayMs);
    checkCount(call, delayMs);
    const idleBatches = Math.ceil(checkPositive(call, 'idleMs', idleMs) / parent.slideMs);
    this.memory = new Watermark(name, this.windows, delayMs, idleBatches);
    const args: [Untyped] = [checkSynchronous(call, timeOf as Untyped)];
    const withTimes = templateOf(
      graph.sc,
      1,
      ({ lineage }) => new RDD(kernelStep(lineage, call, 'map', kernels.timed, args)),
    );
    const compute: Node['compute'] = async (inputs, batch) => {
      const rows = batch.cache(withTimes(inputs));
      const { admission, surveys } = await this.memory.advance(batch, await originsOf(parent, batch), (...args) =>
        runKernel(rows.lineage, call, kernels.survey, ...args, batch.clockMs),
      );
      this.admission = admission;
      batch.lateRows += this.countLate(call, surveys);
      return rows;
    };
    this.node = graph.add({ call, parents: [parent], memory: this.memory, followsInputs: true, compute });
  }

  /** Adds the rows that are late or set aside to the total, tells of the first, and returns how many there are. */
  private countLate(call: Call, surveys: Survey[]): number {
    const { state } = this.memory;
    const [late, absurd] = [totalOf(surveys, 'lateRows'), totalOf(surveys, 'absurdRows')];
    const example = surveys.find(({ firstAbsurd }) => firstAbsurd !== undefined)?.firstAbsurd;
    if (absurd > 0 && !this.memory.holdsRows() && state.lateRows + absurd >= MAX_FIRST_ABSURD_ROWS) {
      const problem = `${showCall(call)} needs milliseconds since 1970, but every time so far is absurd as that, such as ${example}.`;
      throw new FiresteelError('BAD_ROW', `${problem} Multiply seconds by 1000, or divide microseconds by 1000.`);
    }
    if (absurd > 0 && !this.hasToldOfAbsurd) {
      notify(
        `${showCall(call)} sets aside rows whose time is absurd in milliseconds, such as ${example}. late() has them.`,
      );
      this.hasToldOfAbsurd = true;
    }
    if (late > 0 && !this.hasToldOfLate) {
      notify(
        `${showCall(call)} has rows that came after their window had closed. Raise delayMs, or read them with late().`,
      );
      this.hasToldOfLate = true;
    }
    state.lateRows += late + absurd;
    return late + absurd;
  }

  /** Windows that end at this time or before have closed. It is undefined until there has been a row. */
  get watermarkMs(): number | undefined {
    const { watermarkMs } = this.memory.state;
    return watermarkMs === DAWN_MS ? undefined : watermarkMs;
  }

  /** How many rows have come after a window of theirs had closed, or had an absurd time, over all runs on the checkpoint. */
  get lateRows(): number {
    return this.memory.state.lateRows;
  }

  /** Those rows. A late one still counts in any of its windows that was open. */
  late(): DStream<T> {
    const call = called('late');
    const compute: Node['compute'] = ([{ lineage }]) =>
      new RDD(kernelStep(lineage, call, 'flatMap', kernels.lateOnly, [this.admission]));
    return this.wrap(this.graph.add({ call, parents: [this.node], compute }));
  }

  private reduced<U>(call: Call, pairOf: Untyped, isCount: boolean, f: unknown, options: StateOptions): DStream<U> {
    const { graph, windows } = this;
    const args: [Untyped, boolean] = [checkSynchronous(call, pairOf), isCount];
    const withPairs = templateOf(
      graph.sc,
      1,
      ({ lineage }) => new RDD(kernelStep(lineage, call, 'map', kernels.paired, args)),
    );
    const memory = new KeyedState(graph, call, checkOptions(call, options, ['name', 'partitions']), {
      kernel: kernels.reduceWindows,
      args: [f, windows.windowMs],
      read: 'combined',
      reduce: capture(call, [f]),
      fit: windows,
    });
    const compute: Node['compute'] = (inputs, batch) => {
      const pairs = kernelStep(withPairs(inputs).lineage, call, 'flatMap', kernels.inOpenWindows, [this.admission]);
      const closedMs = batch.ending?.has(this.node) ? Number.MAX_SAFE_INTEGER : this.memory.state.watermarkMs;
      // Once the stream's end has closed every window, they stay closed.
      if (memory.state.nowMs === Number.MAX_SAFE_INTEGER) return batch.sc.emptyRDD();
      return memory.advance(new RDD(pairs), batch, closedMs, this.admission.watermarkMs < memory.state.nowMs);
    };
    return this.wrap(graph.add({ call, parents: [this.node], memory, compute }));
  }

  /** Makes a pair of each row, and combines the values of each key in each window with an associative function. */
  reduceByKey<K extends Row, V extends Row>(
    pairOf: (row: T) => readonly [K, V],
    f: (a: V, b: V) => V,
    options: StateOptions = {},
  ): DStream<WindowResult<K, V>> {
    const call = called('reduceByKey');
    return this.reduced(call, pairOf as Untyped, false, checkSynchronous(call, f), options);
  }

  /** Counts the rows of each key in each window. */
  countByKey<K extends Row>(keyOf: (row: T) => K, options: StateOptions = {}): DStream<WindowResult<K, number>> {
    return this.reduced(called('countByKey'), keyOf as Untyped, true, plus, options);
  }
}
