// Finds which inputs the rows of each partition come from, by following the batch's plan back to the sources.
import type { PlanNode } from '../../plan/graph.js';
import type { RDD } from '../../rdd/rdd.js';
import { type Arrival, type Node, type RunningBatch, type SourceInput, upstreamOf } from '../graph.js';

export interface TracedInput extends SourceInput {
  /** The partitions of the stream's RDD that have its rows alone, and those that may have other inputs' rows too. */
  own: number[];
  shared: number[];
}

/** By the key of each source that gave to the batch. */
export type Origins = Map<string, Omit<Arrival, 'inputs'> & { inputs: TracedInput[] }>;

/** The one partition that a partition is computed from. There is none where rows are shuffled, joined or stored. */
function parentOf({ op, parents }: PlanNode, partition: number): [PlanNode, number] | undefined {
  if (op.kind !== 'union')
    return (op.kind === 'step' || op.kind === 'operator') && parents.length === 1 ? [parents[0], partition] : undefined;
  let rest = partition;
  for (const parent of parents) {
    if (rest < parent.numPartitions) return [parent, rest];
    rest -= parent.numPartitions;
  }
  return undefined;
}

export async function originsOf(stream: Node, { rdds, arrivals, keyOf }: RunningBatch): Promise<Origins> {
  const upstream = upstreamOf(stream);
  const origins: Origins = new Map();
  for (const node of upstream) {
    const arrival = node.source && arrivals[keyOf(node)];
    if (arrival === undefined) continue;
    const { lag, inputs = [{ name: '', hasBacklog: lag > 0 }] } = arrival;
    const isEmpty = (await rdds.get(node)?.getNumPartitions()) === 0;
    const traced = inputs.map((input) => ({ ...input, ...(isEmpty && { partitions: [] }), own: [], shared: [] }));
    origins.set(keyOf(node), { ...arrival, inputs: traced });
  }
  const inputsOf = (node: Node): TracedInput[] => (node.source && origins.get(keyOf(node))?.inputs) || [];
  // Where a node passes on its parent's RDD, the parent counts.
  const nodesByRdd = new Map([...upstream].reverse().map((node) => [rdds.get(node)?.id, node]));
  const root = await (rdds.get(stream) as RDD<unknown>).lineage.node();

  for (let partition = 0; partition < root.numPartitions; partition++) {
    let [furthest, itsPartition] = [stream, partition];
    for (let at: [PlanNode, number] | undefined = [root, partition]; at !== undefined; at = parentOf(...at))
      if (nodesByRdd.has(at[0].id)) [furthest, itsPartition] = [nodesByRdd.get(at[0].id) as Node, at[1]];
    const feeders = upstreamOf(furthest);
    const all = feeders.flatMap(inputsOf);
    // A window gives rows of earlier batches too, which may be from inputs that this batch does not list.
    const isDelayed = feeders.some(({ memory }) => memory?.holdsRows !== undefined);
    const mayHaveRows = ({ partitions }: TracedInput): boolean =>
      partitions === undefined || (furthest.source ? partitions.includes(itsPartition) : partitions.length > 0);
    const inputs = isDelayed ? all : all.filter(mayHaveRows);
    const isOneInput = feeders.filter(({ source }) => source).length === 1 && inputs[0]?.name === '';
    const isAlone = inputs.length === 1 && (!isDelayed || isOneInput);
    for (const input of inputs) input[isAlone ? 'own' : 'shared'].push(partition);
  }
  return origins;
}
