import { type Call, capture } from '../closure/capture.js';
import type { ReadFormat } from '../formats/index.js';
import type { FileRange } from '../io/splits.js';
import type { JobRunner } from '../plan/job-runner.js';
import { Lineage } from './lineage.js';

/** Reads ranges of files that have been listed already. Each of `splits` is a partition. */
export function rangesLineage(
  runner: JobRunner,
  call: Call,
  splits: FileRange[][],
  format: ReadFormat,
  options: object,
): Lineage {
  const shipment = capture(call, [format, options]);
  return new Lineage(runner, call, [], {
    shape: () => ({ numPartitions: splits.length }),
    plan: () => ({ op: { kind: 'files', parcel: shipment.parcel.id }, splits, shipments: [shipment] }),
  });
}
