// The actions that combine all the rows into one value.
import { type Call, CapturingClassTable, capture, showCall } from '../closure/capture.js';
import type { Shipment } from '../closure/parcel.js';
import { FiresteelError } from '../common/errors.js';
import { keyedByRun } from '../kernels/steps.js';
import { badArgument, captureFunctions, checkSynchronous } from './arguments.js';
import { runJob } from './jobs.js';
import { Lineage } from './lineage.js';
import { givenPlacement } from './placements.js';
import { kernelStep, keyed, step } from './recipes.js';
import { collectionRecipe } from './sources.js';

type Merge<T> = (a: T, b: T) => T;

/** The driver merges this many partial results sooner than another stage could. */
const MIN_TREE_PARTITIONS = 16;

export function emptyError(call: Call, remedy: string): FiresteelError {
  return new FiresteelError('EMPTY', `${showCall(call)} needs a row, but the RDD is empty. ${remedy}`);
}

/** Merges runs of neighbouring partitions on the executors, level by level, until few enough are left. */
async function tree(
  lineage: Lineage,
  call: Call,
  depth: number,
  first: Parameters<typeof keyed>[2]['combine'],
  rest: typeof first,
): Promise<Lineage> {
  if (!Number.isInteger(depth) || depth < 1) throw badArgument(call, 'a depth of 1 or more', depth);
  let { numPartitions } = await lineage.shape();
  const size = Math.max(2, Math.ceil(numPartitions ** (1 / depth)));
  let level = lineage;
  while (numPartitions > Math.max(size, MIN_TREE_PARTITIONS)) {
    numPartitions = Math.ceil(numPartitions / size);
    const pairs = kernelStep(level, call, 'map', keyedByRun, [size]);
    const combine = level === lineage ? first : rest;
    level = step(
      keyed([pairs], call, { read: 'combined', placement: givenPlacement(numPartitions), combine }),
      call,
      'values',
    );
  }
  return level;
}

/** What `merge` captures may have changed on the driver since the call, so then a task with the copy does the merging. */
async function mergeAll<T>(
  { runner }: Lineage,
  call: Call,
  partials: T[],
  merge: Merge<T>,
  shipment: Shipment,
): Promise<T> {
  if (partials.length === 1 || !shipment.hasVariables) return partials.reduce((a, b) => merge(a, b));
  const gathered = new Lineage(runner, call, [], collectionRecipe(call, partials, 1));
  const { partitions } = await runJob(gathered, call, { kind: 'reduce', parcel: shipment.parcel.id }, [shipment]);
  return partitions[0][0] as T;
}

export async function reduceRows<T>(lineage: Lineage, call: Call, merge: Merge<T>, depth = 1): Promise<T> {
  const shipment = captureFunctions(call, merge);
  const top = await tree(lineage, call, depth, ['reduce', shipment], ['reduce', shipment]);
  const { partitions } = await runJob(top, call, { kind: 'reduce', parcel: shipment.parcel.id }, [shipment]);
  const partials = partitions.flat() as T[];
  if (partials.length === 0) throw emptyError(call, 'Use fold if it may be.');
  return mergeAll(lineage, call, partials, merge, shipment);
}

export async function aggregateRows<T, U>(
  lineage: Lineage,
  call: Call,
  zero: U,
  add: (total: U, row: T) => U,
  merge: Merge<U>,
  depth = 1,
): Promise<U> {
  for (const fn of [add, merge]) checkSynchronous(call, fn);
  const start = new CapturingClassTable(call).copy(zero);
  const adding = capture(call, [zero, add, merge]);
  const merging = capture(call, [merge]);
  const top = await tree(lineage, call, depth, ['zero', adding], ['reduce', merging]);
  const [kind, shipment] = top === lineage ? (['aggregate', adding] as const) : (['reduce', merging] as const);
  const { partitions } = await runJob(top, call, { kind, parcel: shipment.parcel.id }, [shipment]);
  return mergeAll(lineage, call, [start, ...(partitions.flat() as U[])], merge, merging);
}
