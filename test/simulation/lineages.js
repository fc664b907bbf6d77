// Random lineages for the simulation, and what a task over one of them reads.
import { hash } from 'node:crypto';
import { inputsOf } from '../../dist/plan/partitions.js';

/** A seeded stream of choices. */
export class Dice {
  constructor(seed) {
    this.state = Math.imul(seed + 1, 0x9e3779b1);
  }

  /** A whole number from 0 up to, but not including, `bound`. */
  below(bound) {
    this.state = (Math.imul(this.state, 1_664_525) + 1_013_904_223) | 0;
    const mixed = Math.imul(this.state ^ (this.state >>> 16), 0x45d9f3b);
    return ((mixed ^ (mixed >>> 16)) >>> 0) % bound;
  }

  chance(percent) {
    return this.below(100) < percent;
  }

  pick(items) {
    return items[this.below(items.length)];
  }
}

export function randomGraph(dice, { randomPercent, doomedPercent }) {
  let nextId = 0;
  const nodes = [];
  const exchanges = [];
  const exchange = (root, kind) => {
    exchanges.push({ id: nextId++, label: `${kind} of ${root.label}`, root, sink: { kind }, shipments: [] });
    return exchanges.at(-1);
  };
  const add = (kind, numPartitions, parents = [], shuffles = []) => {
    const id = nextId++;
    const node = {
      id,
      label: `${kind} ${id}`,
      op: { kind, inputs: [] },
      numPartitions,
      parents,
      shuffles,
      shipments: [],
    };
    node.isRandom = dice.chance(randomPercent);
    node.doomedPartition = dice.chance(doomedPercent) ? dice.below(numPartitions) : -1;
    if (dice.chance(25)) node.cache = exchange(node, 'cache');
    nodes.push(node);
  };
  const size = () => 1 + dice.below(dice.chance(10) ? 24 : 5);
  const recent = () => dice.pick(nodes.slice(-3));
  const makers = [
    () => add('range', size()),
    (a) => add('step', a.numPartitions, [a]),
    (a) => add('coalesce', 1 + dice.below(a.numPartitions), [a]),
    (a, b) => a.numPartitions + b.numPartitions < 40 && add('union', a.numPartitions + b.numPartitions, [a, b]),
    (a) => add('keyed', size(), [], [exchange(a, 'shuffle')]),
    (a) => add('keyed', a.numPartitions, [a], [exchange(dice.pick(nodes), 'shuffle')]),
    (a, b) => add('keyed', size(), [], [exchange(a, 'shuffle'), exchange(b, 'shuffle')]),
  ];
  makers[0]();
  for (let left = dice.below(9); left > 0; left--) dice.pick(makers)(recent(), dice.pick(nodes));
  return { nodes, exchanges, newId: () => nextId++ };
}

/** The stored outputs that a task reads, whether it is bound to fail, and a stand-in for the rows that it gives. */
export function describeTask({ stage, inputs }, partition, nonce) {
  const task = { reads: [], isDoomed: false };
  const read = (output) => task.reads[task.reads.push(output) - 1]?.digest;
  const rowsOf = (index, own) => {
    const { id, isRandom, doomedPartition, shuffles } = stage.origins[index];
    const [, , cache] = stage.sourcesOf(partition).find(([node]) => node === index) ?? [];
    if (cache !== undefined) return read(inputs.get(cache.id)[own]);
    task.isDoomed ||= doomedPartition === own;
    const narrow = inputsOf(stage.nodes, index, own).map((input) => rowsOf(...input));
    const wide = shuffles.map((shuffle) => inputs.get(shuffle.id).map(read));
    return hash('md5', `${[id, own, narrow, wide, isRandom && nonce]}`);
  };
  return Object.assign(task, { digest: rowsOf(stage.nodes.length - 1, partition) });
}
