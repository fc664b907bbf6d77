// Divides files among partitions: large ones by byte range, and small ones several to a partition.
import pMap from 'p-map';
import { MB } from '../common/text.js';
import { storeOf } from '../stores/index.js';
import { isRemote } from '../stores/paths.js';
import { CONCURRENT_REQUESTS, type InputFile } from '../stores/store.js';
import { compressionOf } from './compression.js';
import type { FolderColumn } from './partition-columns.js';

/** What a value of one file has to become, to be of the type that the whole read has. */
export type ValueChange =
  | { to: 'bigint' | 'number' | 'nanos' }
  | { to: 'decimal'; suffix: string }
  | { to: 'list'; item: ValueChange }
  | { to: 'map'; key?: ValueChange; value?: ValueChange }
  | { to: 'struct'; missing: string[]; fields: [string, ValueChange][] };

export type SplitFile = InputFile & { columns?: FolderColumn[]; change?: ValueChange };

/** The records of a file that start at or after `start`, and before `end`. */
export interface FileRange {
  file: SplitFile;
  start: number;
  end: number;
  /** The hosts that hold its bytes, where the store says. */
  hosts?: string[];
}

const MAX_PARTITION_BYTES = 64 * MB;
const MIN_PARTITION_BYTES = MB / 4;
/** Opening a file takes about as long as reading this much. */
const OPEN_COST_BYTES = 16 * 1024;
const REMOTE_OPEN_COST_BYTES = 128 * 1024;
/** Text is about this many times the size of its compressed file. */
const COMPRESSION_RATIO = 4;

function ratioOf(path: string): number {
  return compressionOf(path) === undefined ? 1 : COMPRESSION_RATIO;
}

/**
 * Without `minPartitions`, the files are divided just enough to keep `parallelism` threads busy.
 * An empty file has a range too, since for some formats that is a fault or a row.
 */
export function planSplits(
  files: SplitFile[],
  minPartitions: number | undefined,
  parallelism: number,
  isSplittable = true,
): FileRange[][] {
  const openCost = files.some(({ path }) => isRemote(path)) ? REMOTE_OPEN_COST_BYTES : OPEN_COST_BYTES;
  const overhead = files.length > 1 ? openCost : 0;
  const weightOf = ({ path, size }: InputFile): number => overhead + size * ratioOf(path);
  const total = files.reduce((sum, file) => sum + weightOf(file), 0);
  const wanted = minPartitions ?? Math.min(parallelism, Math.ceil(total / MIN_PARTITION_BYTES));
  const staysWhole = ({ path }: InputFile): boolean => !isSplittable || compressionOf(path) !== undefined;
  const most = minPartitions === undefined && files.every(staysWhole) ? files.length : Infinity;
  // Whole rounds of tasks, so that no thread sits idle through the last.
  const needed = Math.ceil(total / MAX_PARTITION_BYTES);
  const count = Math.max(1, Math.min(most, needed <= wanted ? wanted : parallelism * Math.ceil(needed / parallelism)));
  const partitions: FileRange[][] = Array.from({ length: count }, () => []);

  // The files lie end to end on a line, which is cut into equal lengths.
  const endOf = (partition: number): number => Math.ceil((total * (partition + 1)) / count);
  let partition = 0;
  let position = 0;
  for (const file of files) {
    const weight = weightOf(file);
    const isWhole = staysWhole(file);
    if (file.size === 0) partitions[partition].push({ file, start: 0, end: 0 });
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

/** About how many bytes a reader of the ranges gets. */
export function bytesOf(ranges: FileRange[]): number {
  return ranges.reduce((sum, { file, start, end }) => sum + (end - start) * ratioOf(file.path), 0);
}

/** Notes the hosts of each partition's largest range. */
export async function addHosts(partitions: FileRange[][]): Promise<void> {
  const byFile: Map<InputFile, FileRange[]> = new Map();
  for (const ranges of partitions.filter(({ length }) => length > 0)) {
    const largest = ranges.reduce((a, b) => (b.end - b.start > a.end - a.start ? b : a));
    byFile.set(largest.file, [...(byFile.get(largest.file) ?? []), largest]);
  }
  const locate = async ([file, ranges]: [InputFile, FileRange[]]): Promise<void> => {
    const middles = ranges.map(({ start, end }) => Math.floor((start + end) / 2));
    const hosts = await (await storeOf(file.path)).hostsOf?.(file, middles);
    for (const [i, range] of ranges.entries()) range.hosts = hosts?.[i];
  };
  await pMap(byFile, locate, { concurrency: CONCURRENT_REQUESTS });
}
