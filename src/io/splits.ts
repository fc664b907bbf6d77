// Divides files among partitions: large ones by byte range, and small ones several to a partition.
import { MB } from '../common/text.js';
import type { InputFile } from './listing.js';

/** The records of a file that start at or after `start`, and before `end`. */
export interface FileRange {
  file: InputFile;
  start: number;
  end: number;
}

const MAX_PARTITION_BYTES = 64 * MB;
const MIN_PARTITION_BYTES = MB / 4;
/** Opening a file takes about as long as reading this much. */
const OPEN_COST_BYTES = 16 * 1024;
/** Text is about this many times the size of its gzip file. */
const GZIP_RATIO = 4;

export function isGzip(path: string): boolean {
  return /\.gz$/i.test(path);
}

/** Without `minPartitions`, the files are divided just enough to keep `parallelism` threads busy. */
export function planSplits(files: InputFile[], minPartitions: number | undefined, parallelism: number): FileRange[][] {
  const overhead = files.length > 1 ? OPEN_COST_BYTES : 0;
  const weightOf = ({ path, size }: InputFile): number => overhead + size * (isGzip(path) ? GZIP_RATIO : 1);
  const total = files.reduce((sum, file) => sum + weightOf(file), 0);
  const wanted = minPartitions ?? Math.min(parallelism, Math.ceil(total / MIN_PARTITION_BYTES));
  const count = Math.max(1, wanted, Math.ceil(total / MAX_PARTITION_BYTES));
  const partitions: FileRange[][] = Array.from({ length: count }, () => []);

  // The files lie end to end on a line, which is cut into equal lengths.
  const endOf = (partition: number): number => Math.ceil((total * (partition + 1)) / count);
  let partition = 0;
  let position = 0;
  for (const file of files) {
    const weight = weightOf(file);
    const isWhole = isGzip(file.path);
    // An empty gzip file is one that was cut short, and its reader says so.
    if (isWhole && file.size === 0) partitions[partition].push({ file, start: 0, end: 0 });
    for (let start = 0; start < file.size; ) {
      const at = position + (isWhole ? weight / 2 : overhead + start);
      while (partition < count - 1 && endOf(partition) <= at) partition++;
      const isLast = isWhole || partition === count - 1;
      const end = isLast ? file.size : Math.min(file.size, endOf(partition) - position - overhead);
      partitions[partition].push({ file, start, end });
      start = end;
    }
    position += weight;
  }
  return partitions;
}
