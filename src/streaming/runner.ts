// Runs one batch after another: chooses its input, records that, computes the graph, and commits the state.
import { randomBytes } from 'node:crypto';
import type { SourceProgress } from '../api/events.js';
import { showCall } from '../closure/capture.js';
import { codeOf, FiresteelError } from '../common/errors.js';
import { ownedName } from '../common/owner.js';
import type { RDD } from '../rdd/rdd.js';
import { childOf } from '../stores/paths.js';
import { BackPressure, type Load } from './back-pressure.js';
import { DataFolder } from './checkpoint/data-folder.js';
import { JOURNAL, Journal } from './checkpoint/journal.js';
import { type CheckpointRecord, Parts, recordIn, textOf } from './checkpoint/record.js';
import {
  type Arrival,
  type Graph,
  type Node,
  type RunningBatch,
  type Source,
  type Surroundings,
  upstreamOf,
} from './graph.js';

export interface RunnerOptions {
  checkpointDir: string | undefined;
  hasBackPressure: boolean;
  isManual: boolean;
}

/** How often a batch is run in all, if its files keep being moved or removed while it runs. */
const MAX_ATTEMPTS = 10;

type Planned = NonNullable<CheckpointRecord['next']>;

export class Runner {
  private readonly nodes: Node[];
  private readonly parts: Parts;
  private readonly sources: { node: Node; source: Source; key: string }[];
  private readonly backPressure: BackPressure | undefined;
  private record: CheckpointRecord = { streamId: randomBytes(4).toString('hex'), parts: {} };
  private journal: Journal | undefined;
  private surroundings: Surroundings | undefined;

  constructor(
    private readonly graph: Graph,
    private readonly options: RunnerOptions,
  ) {
    this.nodes = graph.freeze();
    this.parts = new Parts(this.nodes);
    this.sources = [...this.parts.keys].flatMap(([node, key]) =>
      node.source ? { node, source: node.source, key } : [],
    );
    if (options.hasBackPressure) this.backPressure = new BackPressure(graph.batchMs);
  }

  /** The time of the latest batch that has been begun. */
  get lastMs(): number | undefined {
    return (this.record.next ?? this.record.last)?.timeMs;
  }

  /** The first time after that at which a window has rows to give. */
  dueMs(overdueMs = 0): number {
    return Math.min(...this.nodes.map(({ memory }) => memory?.dueMs?.(this.lastMs ?? 0, overdueMs) ?? Infinity));
  }

  async open(): Promise<void> {
    const { sc, classes } = this.graph;
    const { checkpointDir, isManual } = this.options;
    const stateful = this.nodes.find(({ memory, source }) => memory && !source);
    if (checkpointDir === undefined && sc.driver.isRemote && stateful !== undefined) {
      const remedy = 'Give the StreamingContext a checkpointDir that every host can reach.';
      throw new FiresteelError('BAD_OPTION', `${showCall(stateful.call)} keeps its state in files. ${remedy}`);
    }
    const root = checkpointDir ?? childOf(sc.driver.folders.scratch, ownedName());
    if (checkpointDir !== undefined) this.journal = await Journal.open(root);
    const text = await this.journal?.read();
    const data = await DataFolder.open({ path: childOf(root, 'data'), isDurable: checkpointDir !== undefined });
    const present = data.place.isDurable ? await data.names() : new Set();
    if (text !== undefined) {
      this.record = recordIn(text, childOf(root, JOURNAL));
      this.parts.restore(this.record.parts, root);
    }
    const lacking =
      text === undefined && present.size > 0 ? JOURNAL : [...this.parts.files()].find((name) => !present.has(name));
    if (lacking !== undefined) {
      const remedy = 'Restore the whole folder from a copy, or choose another checkpointDir.';
      throw new FiresteelError('BAD_INPUT', `The checkpoint ${root} lacks its file ${lacking}. ${remedy}`);
    }
    this.surroundings = { sc, data, classes, isManual, streamId: this.record.streamId };
    for (const { source, key } of this.sources)
      await source.open?.(this.surroundings, key, this.record.next?.ranges[key]);
    await this.save({ parts: this.parts.snapshot() });
  }

  private async save(changes: Partial<CheckpointRecord>): Promise<void> {
    this.record = { ...this.record, ...changes };
    await this.journal?.write(textOf(this.record));
  }

  /** Runs the batch that the last driver began, if it did not commit it. */
  async replay(): Promise<void> {
    if (this.record.next !== undefined) await this.compute(this.record.next, true);
  }

  /** Without `takesInput`, it only lets windows give what they hold. */
  async run(timeMs: number, takesInput: boolean, ending?: Set<Node>): Promise<void> {
    const beganMs = performance.now();
    const ranges: Planned['ranges'] = {};
    const sources: SourceProgress[] = [];
    const loads: Load[] = [];
    const arrivals: Record<string, Arrival> = {};
    const checksAll = this.nodes.some(({ memory }) => memory?.awaitsFullCheck?.());
    for (const { node, source, key } of takesInput ? this.sources : []) {
      const limit = Math.min(source.most, this.backPressure?.limitFor(source.unit) ?? Infinity);
      const intake = await source.plan(limit, this.surroundings as Surroundings, checksAll);
      const { range, taken, load = taken, lag, inputs, hasUnchecked } = intake;
      ranges[key] = range;
      loads.push({ unit: source.unit, taken: load });
      arrivals[key] = { taken, lag, inputs, hasUnchecked };
      sources.push({ name: showCall(node.call), unit: source.unit, taken, lag });
    }
    const next: Planned = { id: (this.record.last?.id ?? -1) + 1, timeMs, ranges };
    if (this.nodes.some(({ followsInputs }) => followsInputs)) Object.assign(next, { clockMs: Date.now(), arrivals });
    await this.save({ next });
    const lateRows = await this.compute(next, false, ending);
    const durationMs = performance.now() - beganMs;
    if (takesInput) this.backPressure?.note(loads, durationMs);
    const event = { batchId: next.id, batchMs: this.graph.batchMs, durationMs, sources, lateRows };
    this.graph.sc.driver.events.report({ type: 'report', name: 'batchEnd', event });
  }

  /**
   * The last batches of a stream that has no checkpoint, in which each window gives the rows that it still holds. A
   * window waits for those that feed it. `run` is given the time of each batch, and the nodes that end in it.
   */
  async drain(run: (timeMs: number, ending: Set<Node>) => Promise<void>): Promise<void> {
    if (this.options.checkpointDir !== undefined) return;
    const open = new Set(this.nodes.filter(({ memory }) => memory?.holdsRows !== undefined));
    const dueMsOf = ({ slideMs }: Node): number => slideMs * (Math.floor((this.lastMs ?? 0) / slideMs) + 1);
    while (open.size > 0) {
      const first = [...open].filter((node) => !upstreamOf(node).some((other) => other !== node && open.has(other)));
      let ending = first.filter(({ memory }) => !memory?.holdsRows?.());
      if (ending.length === 0) {
        const timeMs = Math.min(...first.map(dueMsOf));
        ending = first.filter((node) => dueMsOf(node) === timeMs);
        await run(timeMs, new Set(ending));
      }
      for (const node of ending) open.delete(node);
    }
  }

  /** Runs a batch and commits it. One that fails because its files were rotated or cleaned away is replayed at once. */
  private async compute(planned: Planned, isReplay: boolean, ending?: Set<Node>): Promise<number> {
    const { id, timeMs, ranges } = planned;
    const { data } = this.surroundings as Surroundings;
    const sources = this.sources.filter(({ key }) => Object.hasOwn(ranges, key));
    const finished: Set<Node> = new Set();
    let lateRows: number;
    for (let attempts = 1; ; attempts++) {
      data.mend();
      try {
        lateRows = await this.attempt(planned, isReplay || attempts > 1, finished, ending);
        data.keep(this.parts.files());
        break;
      } catch (error) {
        if (attempts === MAX_ATTEMPTS || codeOf(error) === 'STOPPED') throw error;
        const moved = await Promise.all(sources.map(({ source }) => source.hasMoved?.().catch(() => false)));
        if (!data.mend() && !moved.includes(true)) throw error;
        this.parts.reset(this.record.parts);
      }
    }
    const commit = (): Promise<void> =>
      this.save({ last: { id, timeMs }, parts: this.parts.snapshot(), next: undefined });
    await data.sweepAfter(this.parts.files(), commit);
    for (const { source, key } of sources) await source.release?.(ranges[key]);
    return lateRows;
  }

  /** Computes the graph, apart from the outputs that an earlier attempt has `finished`, and returns the count of late rows. */
  private async attempt(planned: Planned, isReplay: boolean, finished: Set<Node>, ending?: Set<Node>): Promise<number> {
    const { id, timeMs, ranges, clockMs = Date.now(), arrivals = {} } = planned;
    const cached: RDD<unknown>[] = [];
    const cache = <T>(rdd: RDD<T>): RDD<T> => {
      if (rdd.getStorageLevel() === undefined) cached.push(rdd.cache());
      return rdd;
    };
    const rdds: Map<Node, RDD<unknown> | undefined> = new Map();
    const batch: RunningBatch = {
      ...(this.surroundings as Surroundings),
      id,
      timeMs,
      isReplay,
      lateRows: 0,
      clockMs: Math.max(clockMs, timeMs),
      arrivals,
      rdds,
      keyOf: (source) => this.sources.find(({ node }) => node === source)?.key as string,
      ending,
      cache,
    };
    try {
      for (const { node, source, key } of this.sources)
        rdds.set(node, Object.hasOwn(ranges, key) ? await source.read(ranges[key], batch) : batch.sc.emptyRDD());
      for (const node of this.nodes) {
        const inputs = node.parents.flatMap((parent) => rdds.get(parent) ?? []);
        if (node.compute !== undefined && inputs.length === node.parents.length && !finished.has(node))
          rdds.set(node, await node.compute(inputs, batch));
        if (node.isOutput) finished.add(node);
        const rdd = rdds.get(node);
        if (rdd !== undefined && node.isCached) cache(rdd);
      }
    } finally {
      for (const rdd of cached) rdd.unpersist();
    }
    return batch.lateRows;
  }

  /** Returns whether any source holds rows that no batch has had. */
  pauseSources(): boolean {
    return this.sources.filter(({ source }) => source.pause?.()).length > 0;
  }

  async close(): Promise<void> {
    this.pauseSources();
    await Promise.allSettled(this.sources.map(({ source }) => source.close?.()));
    await this.journal?.close();
    await this.surroundings?.data.close();
  }
}
