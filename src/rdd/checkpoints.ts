// Writes the checkpoints that a job depends on, and guards against their going stale.
import { type Call, currentSetUp, showCall } from '../closure/capture.js';
import { FiresteelError } from '../common/errors.js';
import { type Exchange, newId, type PlanNode, parentsFirst } from '../plan/graph.js';
import type { Block } from '../storage/block.js';
import type { Lineage } from './lineage.js';

/** The RDDs whose checkpoints have been asked for and not written. While there are none, no job looks for any. */
let unwritten: WeakRef<Lineage>[] = [];

export function requestCheckpoint(lineage: Lineage, call: Call, root: string): void {
  if (lineage.checkpoint !== undefined || lineage.checkpointFolder !== undefined) return;
  lineage.checkpoint = { call, root };
  unwritten.push(new WeakRef(lineage));
}

function upstreamOf(root: PlanNode): PlanNode[] {
  return parentsFirst(root, (node) => [...node.parents, ...node.shuffles.map((shuffle) => shuffle.root)]);
}

function exchangesOf({ shuffles, cache }: PlanNode): Exchange[] {
  return cache === undefined ? shuffles : [...shuffles, cache];
}

async function write(lineage: Lineage, call: Call, parent: string): Promise<void> {
  const { runner } = lineage;
  const root = await runner.awaitShared(() => lineage.node());
  // The folder lasts as long as this array, which only a checkpoint that is whole ever hands to the lineage.
  const blocks: Block[] = [];
  const folder = await runner.folders.makeFor(blocks, parent, `rdd-${lineage.id}-${newId()}`);
  const all = Array.from({ length: root.numPartitions }, (_, partition) => partition);
  const sink = { kind: 'checkpoint', folder } as const;
  const { partitions } = await runner.run(
    { id: newId(), label: showCall(call), root, sink, shipments: [], setUp: currentSetUp() },
    all,
  );
  checkNotStale(lineage, root, call);
  for (const [block] of partitions) blocks.push(block as Block);
  const inherited = (node: PlanNode): Exchange[] =>
    node.snapshot?.sources.flatMap((source) => source.deref() ?? []) ?? [];
  const sources = new Set(upstreamOf(root).flatMap((node) => [...exchangesOf(node), ...inherited(node)]));
  await lineage.cutAt(blocks, folder);
  root.snapshot = { writtenAt: performance.now(), sources: Array.from(sources, (source) => new WeakRef(source)) };
}

/** Checkpoints come before the job, so that it reads them and nothing is computed twice. */
export async function writeCheckpoints(lineage: Lineage): Promise<void> {
  unwritten = unwritten.filter((reference) => reference.deref()?.checkpoint !== undefined);
  for (const ancestor of unwritten.length === 0 ? [] : lineage.ancestry()) {
    const { checkpoint } = ancestor;
    if (checkpoint === undefined) continue;
    checkpoint.writing ??= write(ancestor, checkpoint.call, checkpoint.root).catch((error) => {
      checkpoint.writing = undefined;
      throw error;
    });
    await checkpoint.writing;
  }
}

/** Throws if `root` reads both a checkpoint, and something that the checkpoint came from that has changed since. */
export function checkNotStale({ runner: { changedAt } }: Lineage, root: PlanNode, call: Call): void {
  const nodes = changedAt.size === 0 ? [] : upstreamOf(root);
  const read = new Set(nodes.flatMap(exchangesOf));
  for (const { snapshot, label } of nodes) {
    const hasChanged = (source: Exchange | undefined): boolean =>
      source !== undefined && read.has(source) && (changedAt.get(source.id) ?? 0) > (snapshot?.writtenAt ?? 0);
    const changed = snapshot?.sources.map((source) => source.deref()).find(hasChanged);
    if (changed === undefined) continue;
    throw new FiresteelError(
      'INCONSISTENT',
      `${showCall(call)} reads the checkpoint of ${label} together with ${changed.label}, which it was made from. ` +
        'That was lost since, and came back different, because a step is not deterministic. Checkpoint it too.',
    );
  }
}
