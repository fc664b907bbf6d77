// Runs the partition of a task into the sink of its stage.
import { BatchWriter, encodeRows } from '../codec/batch.js';
import { KB } from '../common/text.js';
import type { SinkKernel } from '../kernels/task-env.js';
import { resultTooLarge } from '../plan/memory.js';
import type { ResultBlock, StagePlan } from '../plan/messages.js';
import { isReadAhead, READ_AHEAD_BYTES, type ReadAheadSink } from '../plan/read-ahead.js';
import type { MapOutput } from '../shuffle/format.js';
import type { Block } from '../storage/block.js';
import { writeCheckpoint } from './checkpoint-files.js';
import { Evaluator } from './evaluate.js';
import type { Feed } from './feed.js';
import type { StageCode } from './stage-code.js';
import type { Task } from './task.js';

/** Map outputs stay with the driver while those of the whole shuffle come to no more than this. */
const INLINE_SHUFFLE_BYTES = 512 * KB;
/** A larger block leaves the thread by way of a file. */
const INLINE_BLOCK_BYTES = 256 * KB;

export async function runIntoSink(
  plan: StagePlan,
  code: StageCode,
  task: Task,
): Promise<MapOutput | Block | ResultBlock> {
  const { sink, nodes, label } = plan;
  const { partition } = task.spec;
  const { scope } = task;
  const evaluator = new Evaluator(plan, code, task);
  const feed = await evaluator.open(nodes.length - 1, partition);
  feed.role.isLast = true;
  if (sink.kind === 'shuffle') {
    const inlineBytes = INLINE_SHUFFLE_BYTES / nodes[nodes.length - 1].numPartitions;
    return evaluator.writeKeyed(feed, sink.write, { label, scope, inlineBytes });
  }
  if (sink.kind === 'cache') {
    // The block store names every block by a file, whether or not it ever writes one.
    const block = await feed.store(task.newBlock(INLINE_BLOCK_BYTES));
    return { ...block, file: block.file ?? task.newFile() };
  }

  if (isReadAhead(sink)) return collectShare(feed, sink, plan, task);

  const block = task.newBlock(INLINE_BLOCK_BYTES);
  const result: BatchWriter = new BatchWriter(task.classes, (batch) => {
    if (result.heapBytes > plan.maxResultBytes) throw resultTooLarge(label, plan.maxResultBytes);
    block.add(batch);
  });
  if (sink.kind === 'collect') {
    result.limit = sink.limit ?? Infinity;
    await feed.drain({ kind: 'add', label, codeKey: 'batches' }, result);
  } else if (sink.kind === 'checkpoint') {
    result.add(await writeCheckpoint(feed, sink.folder, task));
  } else if (sink.kind === 'kernel') {
    const { values, codeKey } = code.bind(sink, label, scope);
    const [kernel, ...args] = values as [SinkKernel<unknown[], unknown>, ...unknown[]];
    const rows = await kernel(task.envFor({ id: plan.targetId, label }, partition, scope), ...args);
    await feed.drain({ kind: 'add', label, codeKey }, rows);
    result.add(rows.finish());
  } else {
    const bound = code.bind(sink, label, scope);
    const hasZero = sink.kind === 'aggregate';
    const state = { hasValue: hasZero, value: hasZero ? task.copier.copy(bound.values[0]) : undefined };
    await feed.drain({ ...bound, kind: sink.kind, label }, state);
    if (state.hasValue) result.add(state.value);
  }
  result.flush();
  return { ...block.finish(), heapBytes: result.heapBytes };
}

async function collectShare(
  feed: Feed,
  { partitions }: ReadAheadSink,
  plan: StagePlan,
  task: Task,
): Promise<ResultBlock> {
  const { label, maxResultBytes } = plan;
  const allBytes = Math.min(READ_AHEAD_BYTES, maxResultBytes);
  const block = task.newBlock(INLINE_BLOCK_BYTES);
  let heapBytes = 0;
  const rows: BatchWriter = new BatchWriter(task.classes, (batch) => {
    if (partitions > 1 && rows.heapBytes > allBytes / partitions) rows.limit = 0;
    else if (rows.heapBytes > maxResultBytes) throw resultTooLarge(label, maxResultBytes);
    else {
      block.add(batch);
      heapBytes = rows.heapBytes;
    }
  });
  await feed.drain({ kind: 'add', label, codeKey: 'batches' }, rows);
  rows.flush();
  for (const batch of encodeRows([rows.limit === 0 ? Infinity : heapBytes / allBytes], task.classes)) block.add(batch);
  return { ...block.finish(), heapBytes };
}
