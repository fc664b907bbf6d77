// Interprets the plan of a stage for one partition: opens its source, adds its steps, and runs them into its sink.
import { BatchWriter } from '../codec/batch.js';
import { KB, MB } from '../common/text.js';
import type { FileRange } from '../io/splits.js';
import { readLines } from '../io/text-reader.js';
import { asIterable } from '../kernels/checks.js';
import * as sinks from '../kernels/sinks.js';
import type { RowSink, TaskEnv } from '../kernels/task-env.js';
import { resultTooLarge } from '../plan/memory.js';
import type { ResultBlock, StageNode, StagePlan } from '../plan/messages.js';
import type { KeyedWrite, Op, Route } from '../plan/ops.js';
import { Combiner } from '../shuffle/combiner.js';
import type { Output } from '../shuffle/format.js';
import { merge } from '../shuffle/merger.js';
import { CustomRouter, HashRouter, RangeRouter, type Router, SettledRouter } from '../shuffle/routers.js';
import { segmentsOf } from '../shuffle/segment-reader.js';
import { GroupReader, RecordDecoder } from '../shuffle/shuffle-reader.js';
import { ShuffleWriter } from '../shuffle/shuffle-writer.js';
import { BlockWriter } from '../storage/block.js';
import { Feed } from './feed.js';
import { CombinedSource, GroupSource, PairSource } from './keyed-sources.js';
import { ArraySource, AsyncIteratorSource, BatchSource, IteratorSource, RangeSource, type Source } from './sources.js';
import type { StageCode } from './stage-code.js';
import type { Task } from './task.js';

/** Map outputs stay with the driver while those of the whole shuffle come to no more than this. */
const INLINE_SHUFFLE_BYTES = 512 * KB;
/** The longest string that V8 makes is a little over 500 million characters. */
const MAX_LINE_LENGTH = 500e6;

const SINKS = { ...sinks } as unknown as Record<string, (task: TaskEnv, ...args: unknown[]) => RowSink>;

export class Evaluator {
  constructor(
    private readonly plan: StagePlan,
    private readonly code: StageCode,
    private readonly task: Task,
  ) {}

  async run(): Promise<Output | ResultBlock> {
    const { sink, nodes, label } = this.plan;
    const { partition } = this.task.spec;
    const feed = await this.open(nodes.length - 1, partition);
    if (sink.kind === 'shuffle') {
      return this.writeKeyed(feed, sink.write, label, INLINE_SHUFFLE_BYTES / nodes[nodes.length - 1].numPartitions);
    }

    const block = new BlockWriter(256 * KB, () => this.task.newFile());
    this.task.onEnd(() => block.close());
    const result: BatchWriter = new BatchWriter(this.task.classes, (batch) => {
      if (result.heapBytes > this.plan.maxResultBytes) throw resultTooLarge(label, this.plan.maxResultBytes);
      block.add(batch);
    });
    if (sink.kind === 'collect') {
      result.limit = sink.limit ?? Infinity;
      await feed.drain({ kind: 'add', functions: [], label }, result, 'collect');
    } else if (sink.kind === 'reduce') {
      const state = { hasValue: false, value: undefined };
      await feed.drain({ kind: 'reduce', functions: this.code.valuesFor(sink, label), label }, state, '');
      if (state.hasValue) result.add(state.value);
    } else {
      const name = sink.code.kernel as string;
      const rows = SINKS[name](this.task.envFor(label, partition), ...this.code.valuesFor(sink.code, label));
      await feed.drain({ kind: 'add', functions: [], label }, rows, name);
      result.add(rows.finish());
    }
    result.flush();
    return { ...block.finish(), heapBytes: result.heapBytes };
  }

  private async open(index: number, partition: number): Promise<Feed> {
    const { nodes } = this.plan;
    const chain: StageNode[] = [];
    let first = index;
    for (; 'code' in nodes[first].op; first = nodes[first].parents[0]) chain.push(nodes[first]);
    let feed = new Feed(await this.openSource(first, partition), this.task);
    for (const { op, label } of chain.reverse()) {
      if (!('code' in op)) continue;
      const [fn] = this.code.valuesFor(op.code, label) as [(rows: unknown) => unknown];
      if (op.kind === 'partition')
        feed = new Feed(this.sourceOf(await fn(await feed.asIterable(label)), label), this.task);
      else feed.add({ kind: op.kind, fn, label });
    }
    return feed;
  }

  /** What a partition function returned. An iterator that is left unfinished is told so, and its `finally` runs. */
  private sourceOf(rows: unknown, label: string): Source {
    const isAsync = typeof rows === 'object' && rows !== null && Symbol.asyncIterator in rows;
    const iterator = isAsync
      ? (rows as AsyncIterable<unknown>)[Symbol.asyncIterator]()
      : asIterable(rows, label)[Symbol.iterator]();
    const source = isAsync
      ? new AsyncIteratorSource(iterator as AsyncIterator<unknown>)
      : new IteratorSource(iterator as Iterator<unknown>, label);
    this.task.onEnd(() => source.isDone || iterator.return?.());
    return source;
  }

  private async openSource(index: number, partition: number): Promise<Source> {
    const { task } = this;
    const node = this.plan.nodes[index];
    const { op } = node;
    if (op.kind === 'range') {
      const boundary = (i: number): number => Number((BigInt(i) * BigInt(op.size)) / BigInt(node.numPartitions));
      return new RangeSource(op.start, op.step, boundary(partition), boundary(partition + 1));
    }
    if (op.kind === 'text') {
      const lines = readLines(task.splitOf(index, partition) as FileRange[], op.format, {
        maxLineLength: Math.min(MAX_LINE_LENGTH, task.heapBytes / 4),
        onBytes: (count) => task.noteInput(count),
      });
      task.onEnd(() => lines.return(undefined));
      return new ArraySource(lines);
    }
    if (op.kind === 'keyed') return this.openKeyed(op, node, partition);
    return new BatchSource((task.splitOf(index, partition) as Uint8Array[]).values(), task);
  }

  private async openKeyed(
    op: Op & { kind: 'keyed' },
    { label, parents }: StageNode,
    partition: number,
  ): Promise<Source> {
    const { task } = this;
    const [input] = op.inputs;
    const segments =
      'shuffle' in input
        ? segmentsOf(this.plan.inputs.find(([id]) => id === input.shuffle)?.[1] as Output[], partition)
        : segmentsOf(
            [
              await this.writeKeyed(
                await this.open(parents[input.parent], partition),
                input.write,
                label,
                MB,
                partition,
              ),
            ],
            0,
          );
    const merger = merge(segments, task);
    const decoder = new RecordDecoder(op.order, task.classes);
    if (op.read === 'pairs') return new PairSource(merger, decoder);
    const groups = new GroupReader(merger, decoder);
    if (op.read === 'groups') return new GroupSource(groups, task.heapBytes, label);
    return new CombinedSource(groups, this.code.valuesFor(op.read, label).at(-1) as (a: unknown) => unknown, label);
  }

  private async writeKeyed(
    feed: Feed,
    write: KeyedWrite,
    label: string,
    inlineBytes: number,
    only?: number,
  ): Promise<Output> {
    const { task } = this;
    const { order, route, combine } = write;
    const router = this.routerFor(route, label);
    const writer = new ShuffleWriter(
      order,
      only === undefined ? router : new SettledRouter(router, only, label),
      task.classes,
      task,
    );
    if (combine === undefined) {
      await feed.drain({ kind: 'pairs', functions: [], label }, writer, '');
    } else {
      const combiner = new Combiner(writer, task.classes, task);
      const kind = combine.kind === 'reduce' ? 'reducePairs' : 'combinePairs';
      await feed.drain({ kind, functions: this.code.valuesFor(combine, label), label }, combiner, '');
      combiner.flush();
    }
    return writer.finish(inlineBytes);
  }

  private routerFor(route: Route, label: string): Router {
    if (route.kind === 'hash') return new HashRouter(route.count);
    if (route.kind === 'range') return new RangeRouter(route.count, route.bounds, route.ascending);
    const [partitioner] = this.code.valuesFor(route, label) as [{ getPartition(key: unknown): unknown }];
    return new CustomRouter(route.count, (key) => partitioner.getPartition(key), label);
  }
}
