// Runs jobs over a lineage.
import { type Call, capture, showCall } from '../closure/capture.js';
import type { Shipment } from '../closure/parcel.js';
import { FiresteelError } from '../common/errors.js';
import type * as sinks from '../kernels/sinks.js';
import type { RowSink, TaskEnv } from '../kernels/task-env.js';
import type { JobResult } from '../plan/job-runner.js';
import type { Sink } from '../plan/ops.js';
import type { Lineage } from './lineage.js';

/** Runs a task for each of `partitions`, or for all. */
export async function runJob(
  lineage: Lineage,
  call: Call,
  sink: Sink,
  shipments: Shipment[] = [],
  partitions?: number[],
): Promise<JobResult> {
  const root = await lineage.node();
  const all = partitions ?? Array.from({ length: root.numPartitions }, (_, partition) => partition);
  try {
    return await lineage.runner.run({ label: showCall(call), root, sink, shipments }, all);
  } catch (error) {
    // It was made when a message came in. From here, its stack leads to the user's `await`.
    if (error instanceof FiresteelError) Error.captureStackTrace(error, runJob);
    throw error;
  }
}

type Sinks = typeof sinks;
type SinkName = {
  [Name in keyof Sinks]: Sinks[Name] extends (task: TaskEnv, ...args: never[]) => RowSink ? Name : never;
}[keyof Sinks];
type ArgumentsOf<Name extends SinkName> = Sinks[Name] extends (task: TaskEnv, ...args: infer Args) => unknown
  ? Args
  : never;
type ResultOf<Name extends SinkName> = ReturnType<Sinks[Name]> extends RowSink<infer Result> ? Result : never;

/** Runs one of the engine's own sinks, and gives the result of each partition. */
export async function runKernel<Name extends SinkName>(
  lineage: Lineage,
  call: Call,
  kernel: Name,
  ...args: ArgumentsOf<Name>
): Promise<ResultOf<Name>[]> {
  const shipment = capture(call, args);
  const sink: Sink = { kind: 'kernel', code: { parcel: shipment.parcel.id, kernel } };
  const { partitions } = await runJob(lineage, call, sink, [shipment]);
  return partitions.map(([result]) => result as ResultOf<Name>);
}

/** Appends the rows of each partition to `rows`, up to `limit`. `flat` would be several times slower. */
export function appendRows(rows: unknown[], partitions: unknown[][], limit: number = Infinity): unknown[] {
  for (const partition of partitions) for (const row of partition) if (rows.length < limit) rows.push(row);
  return rows;
}

/** Reads one partition, then four times as many each round, until it has `count` rows. */
export async function takeRows(lineage: Lineage, call: Call, count: number): Promise<unknown[]> {
  const { numPartitions } = await lineage.shape();
  let rows: unknown[] = [];
  let revision: number | undefined;
  for (let done = 0; rows.length < count && done < numPartitions; ) {
    const first = done;
    const partitions = Array.from(
      { length: Math.min(numPartitions - done, Math.max(1, 3 * done)) },
      (_, i) => first + i,
    );
    const result = await runJob(lineage, call, { kind: 'collect', limit: count - rows.length }, [], partitions);
    // If a shuffle was recomputed differently between two rounds, the rows so far may come again, or never.
    const isStale = done > 0 && result.revision !== revision;
    rows = isStale ? [] : appendRows(rows, result.partitions, count);
    done = isStale ? 0 : done + partitions.length;
    revision = result.revision;
  }
  return rows;
}
