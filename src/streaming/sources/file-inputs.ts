// Names the files of a batch as inputs, for the watermark.
import type { FileRange } from '../../io/splits.js';
import type { SourceInput } from '../graph.js';
import type { Found } from './folder-watch.js';

/** A file that the batch reads some of. */
export interface Begun extends Pick<SourceInput, 'hasBacklog' | 'isBounded'> {
  file: Found;
}

/** Each input is in the checkpoint. A batch with more files than this names only the last, which may have a backlog. */
const MAX_NAMED_FILES = 256;
/** No file has these names, since none starts with a slash. */
const [UNBEGUN, OTHERS] = ['/unbegun', '/others'];

/** `splits` are the partitions of the batch, where those are known. */
export function inputsOf(begun: Begun[], hasUnbegun: boolean, splits: FileRange[][] | undefined): SourceInput[] {
  const named = begun.length > MAX_NAMED_FILES ? begun.slice(-1) : begun;
  const partitionsOf = (isOwn: (path: string) => boolean): number[] | undefined =>
    splits?.flatMap((ranges, partition) => (ranges.some(({ file }) => isOwn(file.path)) ? partition : []));
  const inputs = named.map(
    ({ file, ...rest }): SourceInput => ({
      // A log that is rotated keeps its id.
      name: file.id ?? file.name,
      partitions: partitionsOf((path) => path === file.path),
      ...rest,
    }),
  );
  if (named !== begun) {
    const partitions = partitionsOf((path) => path !== named[0].file.path);
    inputs.push({ name: OTHERS, partitions, hasBacklog: false, isBounded: true });
  }
  if (hasUnbegun) inputs.push({ name: UNBEGUN, partitions: [], hasBacklog: true, isBounded: true });
  return inputs;
}
