// What a stream is: a graph of nodes, each of which turns its parents' RDDs of a batch into its own.
import type { SourceProgress } from '../api/events.js';
import type { Batch } from '../api/streaming.js';
import { type Call, showCall } from '../closure/capture.js';
import { FiresteelError } from '../common/errors.js';
import type { Context } from '../context.js';
import { isHidden } from '../io/listing.js';
import { parentsFirst } from '../plan/graph.js';
import { badArgument } from '../rdd/arguments.js';
import type { RDD } from '../rdd/rdd.js';
import { namesBelow } from '../stores/paths.js';
import type { DataFolder } from './checkpoint/data-folder.js';

export type Class = abstract new (...args: never) => object;

/** What nodes may use while the stream runs. */
export interface Surroundings {
  sc: Context;
  data: DataFolder;
  classes: Class[];
  /** Random, and the same for every run on one checkpoint. */
  streamId: string;
  isManual: boolean;
}

export interface RunningBatch extends Batch, Surroundings {
  lateRows: number;
  /** The machine's time when the batch was first begun, or `timeMs` if that is later. */
  clockMs: number;
  /** What the sources gave, by their keys. It is empty for a batch that takes no input. */
  arrivals: Record<string, Arrival>;
  /** The RDDs of the nodes that have been computed so far. */
  rdds: ReadonlyMap<Node, RDD<unknown> | undefined>;
  keyOf(source: Node): string;
  /** For a batch that ends a stream with no checkpoint, the nodes that have to give all that they hold. */
  ending?: ReadonlySet<Node>;
  /** Caches an RDD until the batch ends. */
  cache<T>(rdd: RDD<T>): RDD<T>;
}

/** What a node carries from batch to batch. It is put back after a failed batch, so `state` may be changed in place. */
export interface Memory<State = unknown> {
  name: string | undefined;
  /** The settings with which the state makes sense. */
  fit: unknown;
  /** The text of its function, by which two that have changed places are noticed. */
  code?: string;
  /** Plain JSON. A restart replaces it with what was committed. */
  state: State;
  /** The names of the files in the data folder that the state needs. */
  files(): string[];
  /** The next time that may not be skipped, if there is one. Times before `overdueMs` are skipped where no row is lost by it. */
  dueMs?(afterMs: number, overdueMs: number): number;
  /** Whether it has rows that no window has given yet. */
  holdsRows?(): boolean;
  /** Whether a window is kept open only until the sources have looked at all their inputs. */
  awaitsFullCheck?(): boolean;
}

/**
 * A part of a source whose rows come in about the order of their times, such as a file or a partition of Kafka. The
 * watermark of event-time windows follows the slowest input. A source lists at least the inputs that have rows in the
 * batch or a backlog. One that it lists from the start is waited for even before its first row, until it is idle.
 */
export interface SourceInput {
  /** Unique within the source, and the same in every batch and every run. */
  name: string;
  /** The partitions of the RDD from `read` that have its rows: none if the batch takes none. Left out, it may be any. */
  partitions?: number[];
  /** Whether rows of it are left waiting after this batch. Such an input is never idle. */
  hasBacklog: boolean;
  /** Whether nothing is expected of it beyond its backlog, so that it is not waited for after that. */
  isBounded?: boolean;
}

/** The input of one batch. `range` is plain JSON, from which the same rows can be had again after a restart. */
export interface Intake<Range> extends Pick<SourceProgress, 'taken' | 'lag'> {
  range: Range;
  /** How much of the limit it used, where that is more than `taken`. */
  load?: number;
  /** They are recorded with the range, for a replay. Without them, the source is one input, with a backlog if it has a `lag`. */
  inputs?: SourceInput[];
  /** Whether the source did not look at some inputs, which may have rows that it does not know of. */
  hasUnchecked?: boolean;
}

export type Arrival = Pick<Intake<unknown>, 'taken' | 'lag' | 'inputs' | 'hasUnchecked'>;

export interface Source<Range = unknown> {
  unit: SourceProgress['unit'];
  /** The most for a batch that the user has set. */
  most: number;
  /** `key` names it in the checkpoint, and `replayed` is the range of a batch that was begun and not committed. */
  open?(surroundings: Surroundings, key: string, replayed: Range | undefined): Promise<void>;
  /** Chooses the input of a batch, up to about `limit` units, and leaves the state as it is. With `checksAll`, no input is left unchecked. */
  plan(limit: number, surroundings: Surroundings, checksAll: boolean): Promise<Intake<Range>>;
  /** Moves the state past the range. It may be called again, as a replay, with the state put back. */
  read(range: Range, batch: RunningBatch): Promise<RDD<unknown>>;
  /** After a batch has failed, whether its rows are no longer where tasks looked, so that a replay would find them. */
  hasMoved?(): Promise<boolean>;
  /** The batch has been committed. */
  release?(range: Range): Promise<void>;
  /** Takes no more from outside. Returns whether it holds rows, or a failure, that no batch has had. */
  pause?(): boolean;
  close?(): Promise<void>;
}

export interface Node {
  call: Call;
  parents: Node[];
  /** It has an RDD at each multiple of this. */
  slideMs: number;
  isCached?: boolean;
  isOutput?: boolean;
  /** Whether it reads the batch's `arrivals`, which are recorded only then. */
  followsInputs?: boolean;
  memory?: Memory;
  source?: Source;
  /** Called when all its parents have an RDD. */
  compute?(inputs: RDD<unknown>[], batch: RunningBatch): RDD<unknown> | undefined | Promise<RDD<unknown> | undefined>;
}

/** The node, and all that its rows come from. */
export function upstreamOf(node: Node): Node[] {
  return parentsFirst(node, ({ parents }) => parents);
}

export class Graph {
  /** In the order that they were made, which puts parents first. */
  private readonly nodes: Node[] = [];
  private readonly outputs: Node[] = [];
  private readonly folders: { call: Call; path: string; isWatched: boolean }[] = [];
  private isFrozen = false;

  constructor(
    readonly sc: Context,
    readonly batchMs: number,
    readonly classes: Class[],
  ) {}

  add(given: Omit<Node, 'slideMs'> & { slideMs?: number }): Node {
    const { call, parents, memory } = given;
    if (this.isFrozen)
      throw new FiresteelError('BAD_ARGUMENT', `${showCall(call)} comes after start(). Build the whole stream first.`);
    const slides = [...new Set(parents.map(({ slideMs }) => slideMs))];
    if (slides.length > 1) throw badArgument(call, 'streams that slide alike. Give both the same window', slides);
    const name = memory?.name;
    const isTaken = this.nodes.some((other) => other.memory?.name === name);
    if (name !== undefined && (typeof name !== 'string' || !/^[\w-]{1,64}$/.test(name) || isTaken))
      throw badArgument(call, 'a `name` of its own, made of letters, digits and dashes', name);
    const node = { slideMs: slides[0] ?? this.batchMs, ...given };
    this.nodes.push(node);
    return node;
  }

  /** Notes a folder that is watched or written to. Two may not write to one, and none where it would be read back. */
  claim(call: Call, path: string, isWatched: boolean): string {
    for (const other of this.folders) {
      const [outer, inner] = isWatched ? [path, other.path] : [other.path, path];
      const clash =
        isWatched === other.isWatched
          ? !isWatched && path === other.path && `both write to ${path}`
          : namesBelow(outer, inner)?.some(isHidden) === false && `would read what is written to ${inner}`;
      if (clash) {
        const calls = `${showCall(other.call)} and ${showCall(call)}`;
        throw new FiresteelError('BAD_ARGUMENT', `${calls} ${clash}. Give each a folder outside the other's.`);
      }
    }
    this.folders.push({ call, path, isWatched });
    return path;
  }

  addOutput(call: Call, parent: Node, write: (rdd: RDD<unknown>, batch: RunningBatch) => unknown): void {
    const compute: Node['compute'] = async ([rdd], batch) => void (await write(rdd, batch));
    this.outputs.push(this.add({ call, parents: [parent], compute, isOutput: true }));
  }

  /** Gives the nodes that outputs need. One that several read is cached. */
  freeze(): Node[] {
    if (this.outputs.length === 0)
      throw new FiresteelError(
        'BAD_ARGUMENT',
        'The stream has no output. Call foreachRDD, print or a save before start().',
      );
    this.isFrozen = true;
    const needed = new Set(this.outputs);
    for (const { parents } of needed) {
      for (const parent of parents) {
        parent.isCached ||= needed.has(parent);
        needed.add(parent);
      }
    }
    return this.nodes.filter((node) => needed.has(node));
  }
}

/** A length of time, or a limit. */
export function checkPositive(call: Call, name: string, value: number, step = 1): number {
  if (Number.isSafeInteger(value) && value > 0 && value % step === 0) return value;
  throw badArgument(
    call,
    `${step === 1 ? 'a whole number above zero' : `a multiple of ${step}`} for \`${name}\``,
    value,
  );
}
