// Runs jobs over a lineage.
import { type Call, capture, currentSetUp, showCall } from '../closure/capture.js';
import type { Shipment } from '../closure/parcel.js';
import { registerKernels } from '../closure/references.js';
import { codeOf, FiresteelError } from '../common/errors.js';
import * as kernels from '../kernels/index.js';
import type { SinkKernel } from '../kernels/task-env.js';
import { newId } from '../plan/graph.js';
import type { JobResult } from '../plan/job-runner.js';
import type { Sink } from '../plan/ops.js';
import type { ReadAheadSink } from '../plan/read-ahead.js';
import { checkNotStale, writeCheckpoints } from './checkpoints.js';
import type { Lineage } from './lineage.js';

registerKernels(kernels);

/** Runs a task for each of `partitions`, or for all. */
export async function runJob(
  lineage: Lineage,
  call: Call,
  sink: Sink,
  shipments: Shipment[] = [],
  partitions?: number[],
): Promise<JobResult> {
  try {
    const setUp = currentSetUp();
    await lineage.runner.awaitShared(() => writeCheckpoints(lineage));
    const root = await lineage.runner.awaitShared(() => lineage.node());
    const all = partitions ?? Array.from({ length: root.numPartitions }, (_, partition) => partition);
    const result = await lineage.runner.run({ id: newId(), label: showCall(call), root, sink, shipments, setUp }, all);
    checkNotStale(lineage, root, call);
    return result;
  } catch (error) {
    // It was made when a message came in. From here, its stack leads to the user's `await`.
    if (error instanceof FiresteelError) Error.captureStackTrace(error, runJob);
    throw error;
  }
}

/** Runs one of the engine's own sinks for some partitions, or for all, and gives the result of each. */
export async function runKernelOn<Args extends unknown[], Result>(
  lineage: Lineage,
  call: Call,
  partitions: number[] | undefined,
  kernel: SinkKernel<Args, Result>,
  ...args: Args
): Promise<Result[]> {
  if (partitions?.length === 0) return [];
  const shipment = capture(call, [kernel, ...args]);
  const result = await runJob(lineage, call, { kind: 'kernel', parcel: shipment.parcel.id }, [shipment], partitions);
  return result.partitions.map(([row]) => row as Result);
}

export function runKernel<Args extends unknown[], Result>(
  lineage: Lineage,
  call: Call,
  kernel: SinkKernel<Args, Result>,
  ...args: Args
): Promise<Result[]> {
  return runKernelOn(lineage, call, undefined, kernel, ...args);
}

/** Appends the rows of each partition to `rows`, up to `limit`. `flat` would be several times slower. */
function appendRows(rows: unknown[], partitions: unknown[][], limit: number = Infinity): unknown[] {
  for (const partition of partitions) for (const row of partition) if (rows.length < limit) rows.push(row);
  return rows;
}

export async function collectRows<T>(lineage: Lineage, call: Call, partitions?: number[]): Promise<T[]> {
  return appendRows([], (await runJob(lineage, call, { kind: 'collect' }, [], partitions)).partitions) as T[];
}

export async function countRows(lineage: Lineage, call: Call): Promise<number> {
  return (await runKernel(lineage, call, kernels.count)).reduce(kernels.plus, 0);
}

function recomputedDifferently(call: Call): FiresteelError {
  return new FiresteelError(
    'INCONSISTENT',
    `While ${showCall(call)} ran, some data was lost and came back different, because a step is not deterministic. ` +
      'Rows could be missed or repeated. Call checkpoint() on that RDD first.',
  );
}

const MAX_RESTARTS = 3;

/** Reads one partition, then four times as many each round, until it has `count` rows. */
export async function takeRows<T>(lineage: Lineage, call: Call, count: number): Promise<T[]> {
  const { numPartitions } = await lineage.shape();
  let rows: unknown[] = [];
  let revision: number | undefined;
  for (let done = 0, restarts = 0; rows.length < count && done < numPartitions; ) {
    const first = done;
    const partitions = Array.from(
      { length: Math.min(numPartitions - done, Math.max(1, 3 * done)) },
      (_, i) => first + i,
    );
    const result = await runJob(lineage, call, { kind: 'collect', limit: count - rows.length }, [], partitions);
    // If an input was recomputed differently between two rounds, the rows so far may come again, or never.
    const isStale = done > 0 && result.revision !== revision;
    if (isStale && ++restarts > MAX_RESTARTS) throw recomputedDifferently(call);
    rows = isStale ? [] : appendRows(rows, result.partitions, count);
    done = isStale ? 0 : done + partitions.length;
    revision = result.revision;
  }
  return rows as T[];
}

/** A partition may be this many times the size of the largest in the last job, and still fit its share of the next. */
const SIZE_MARGIN = 4;

/**
 * The rows of each partition in turn. A job costs more the wider its shuffles are, so small partitions are fetched
 * together: never more at once than have been read so far, nor more than `most`. `collect` is a job with a `ReadAheadSink`.
 */
async function* readAhead(
  collect: (partitions: number[]) => Promise<unknown[][]>,
  partitions: number[],
  most: number,
): AsyncGenerator<unknown[], void> {
  for (let done = 0, size = 1; done < partitions.length; ) {
    const round = partitions.slice(done, done + size);
    const results = await collect(round).catch((error) => {
      if (round.length === 1 || codeOf(error) !== 'JOB_FAILED') throw error;
    });
    // After a failure they go one by one, so that the rows before the partition that fails are given first.
    const fractions = results?.map((rows) => rows.pop() as number) ?? round.map(() => Infinity);
    const unfinished = round.filter((_, i) => fractions[i] === Infinity);
    const again = readAhead(collect, unfinished, results === undefined ? 1 : most);
    for (const fraction of fractions) {
      const rows = results?.shift();
      yield (fraction === Infinity ? (await again.next()).value : rows) as unknown[];
    }
    done += round.length;
    const largest = fractions.reduce((a, b) => Math.max(a, b));
    size = Math.max(1, Math.min(most, done, 2 * size, Math.floor(1 / (SIZE_MARGIN * largest))));
  }
}

/** A job starts only when the rows of the one before have all been taken. */
export async function* iterateRows<T>(lineage: Lineage, call: Call): AsyncGenerator<T, void> {
  const { numPartitions } = await lineage.shape();
  let first: number | undefined;
  const collect = async (round: number[]): Promise<unknown[][]> => {
    const sink: ReadAheadSink = { kind: 'collect', partitions: round.length };
    const { partitions, revision } = await runJob(lineage, call, sink, [], round);
    first ??= revision;
    if (revision !== first) throw recomputedDifferently(call);
    return partitions;
  };
  for await (const rows of readAhead(collect, [...Array(numPartitions).keys()], Infinity)) {
    yield* rows as T[];
    // The suspended generators still refer to the array while the next job runs.
    rows.length = 0;
  }
}
