// Narrow dependencies: which partitions of its parents a node's partition is computed from.
import type { StageNode } from './messages.js';

/** Where part `index` starts when `size` things are cut into `count` nearly equal parts. */
export function boundaryOf(index: number, size: number, count: number): number {
  return Number((BigInt(index) * BigInt(size)) / BigInt(count));
}

const unionStarts: WeakMap<StageNode, number[]> = new WeakMap();

function inUnion(nodes: StageNode[], node: StageNode, partition: number): [number, number] {
  let starts = unionStarts.get(node);
  if (starts === undefined) {
    starts = [0];
    for (const parent of node.parents) starts.push(starts[starts.length - 1] + nodes[parent].numPartitions);
    unionStarts.set(node, starts);
  }
  let low = 0;
  for (let high = node.parents.length - 1; low < high; ) {
    const middle = (low + high + 1) >> 1;
    if (starts[middle] <= partition) low = middle;
    else high = middle - 1;
  }
  return [node.parents[low], partition - starts[low]];
}

export function inputsOf(nodes: StageNode[], index: number, partition: number): [node: number, partition: number][] {
  const node = nodes[index];
  const { op, parents } = node;
  if (op.kind === 'union') return [inUnion(nodes, node, partition)];
  if (op.kind === 'coalesce') {
    const [start, end] = [0, 1].map((i) =>
      boundaryOf(partition + i, nodes[parents[0]].numPartitions, node.numPartitions),
    );
    return Array.from({ length: end - start }, (_, i) => [parents[0], start + i]);
  }
  if (op.kind === 'operator' && op.isProduct) {
    const width = nodes[parents[1]].numPartitions;
    return [
      [parents[0], Math.floor(partition / width)],
      [parents[1], partition % width],
    ];
  }
  return parents.map((parent) => [parent, partition]);
}
