import { Context, type Paths, type RDD } from '../index.js';
import { badArgument, called, checkOptions, checkSwitches, checkWhole } from '../rdd/arguments.js';
import type { LibsvmOptions, SparseVector } from './types.js';

type Row = { label: number; features: SparseVector };

/** Reads LIBSVM files as sparse rows. Unless it is given the `size`, it reads them once to find that. */
export async function libsvmFile(
  sc: Context,
  paths: Paths,
  options: LibsvmOptions = {},
): Promise<RDD<{ label: number; features: SparseVector }>> {
  const call = called('libsvmFile');
  if (!(sc instanceof Context)) throw badArgument(call, 'a Context', sc);
  const { zeroBased, minPartitions } = checkOptions(call, options, ['size', 'zeroBased', 'minPartitions']);
  checkSwitches(call, options, 'zeroBased');
  const read = (size: number): RDD<Row> =>
    sc.files(call, paths, { minPartitions }, 'libsvm', { size, base: zeroBased ? 0 : 1 });
  if (options.size !== undefined) return read(checkWhole(call, 'size', options.size, 1));
  const needed = read(Infinity).map(({ features: { indices } }) => 1 + (indices[indices.length - 1] ?? 0));
  return read(await needed.fold(1, (a, b) => Math.max(a, b)));
}
