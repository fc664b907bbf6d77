// Rows that a stream keeps in files.
import type { Call } from '../closure/capture.js';
import { registerKernels } from '../closure/references.js';
import { planSplits } from '../io/splits.js';
import { rangesLineage } from '../rdd/file-ranges.js';
import { runKernel } from '../rdd/jobs.js';
import { RDD } from '../rdd/rdd.js';
import { type DataFile, inputOf } from './checkpoint/data-folder.js';
import type { Class, Surroundings } from './graph.js';
import * as kernels from './kernels.js';

registerKernels(kernels, import.meta.resolve('./kernels.js'));

export { kernels };

/** The classes that the RDD's rows can have, and those that the user has named. */
export async function classesOf(rdd: RDD<unknown>, { classes }: Surroundings): Promise<Class[]> {
  const shipments = [...(await rdd.lineage.node()).classes];
  return [
    ...new Set([
      ...classes,
      ...shipments.flatMap((shipment) => shipment.classes.map(({ type }) => type as unknown as Class)),
    ]),
  ];
}

export async function store(rdd: RDD<unknown>, call: Call, { data }: Surroundings): Promise<DataFile[]> {
  return (await runKernel(rdd.lineage, call, kernels.storeRows, data.place)).flat();
}

export function load(files: DataFile[], call: Call, { sc, data }: Surroundings, classes: Class[]): RDD<unknown> {
  if (files.length === 0) return sc.emptyRDD();
  const splits = planSplits(
    files.map((file) => inputOf(data.place, file)),
    undefined,
    sc.defaultParallelism,
  );
  return new RDD(rangesLineage(sc.driver, call, splits, 'objects', { classes }));
}
