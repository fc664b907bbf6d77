// How `executorMemory` is divided.
import { FiresteelError } from '../common/errors.js';
import { MB, showSize } from '../common/text.js';

export const MIN_EXECUTOR_BYTES: number = 32 * MB;
/** The driver holds a few hundred bytes for each partition of a running stage. */
export const MAX_PARTITIONS = 1_000_000;

export interface ThreadBudget {
  oldHeapBytes: number;
  youngHeapBytes: number;
  sortBytes: number;
  mergeBytes: number;
  combineBytes: number;
  /** What is left for cached blocks, which all the threads share. */
  storageBytes: number;
}

/** It must not depend on the number of threads, or float sums would. From 512 MB up it is the same for everyone. */
function combineBytesOf(memoryBytes: number): number {
  return Math.min(16 * MB, Math.floor(memoryBytes / 32));
}

/** How many threads fit, if each is to have a workable heap beside its buffers. */
export function maxThreadsOf(memoryBytes: number): number {
  return Math.floor(memoryBytes / Math.max(MIN_EXECUTOR_BYTES, 8 * combineBytesOf(memoryBytes)));
}

export function budgetOf(memoryBytes: number, threads: number): ThreadBudget {
  const share = memoryBytes / threads;
  const own = {
    oldHeapBytes: Math.floor(share / 2),
    youngHeapBytes: Math.min(48 * MB, Math.floor(share / 12)),
    sortBytes: Math.min(64 * MB, Math.floor(share / 8)),
    mergeBytes: Math.min(32 * MB, Math.floor(share / 24)),
    combineBytes: combineBytesOf(memoryBytes),
  };
  return { ...own, storageBytes: memoryBytes - threads * Object.values(own).reduce((a, b) => a + b) };
}

export function resultTooLarge(label: string, maxResultBytes: number): FiresteelError {
  return new FiresteelError(
    'TOO_LARGE',
    `The result of ${label} would take over ${showSize(maxResultBytes)} of the driver's memory. ` +
      'Use take, toLocalIterator or saveAsTextFile instead, or raise maxResultSize.',
  );
}

export function outOfMemory(heapBytes: number): string {
  return (
    `ran out of memory (a task's heap is ${showSize(heapBytes)}). One row, combined value, group or glom array, a broadcast, and what ` +
    'a function captures must each fit. Keep less at once, as with reduceByKey or mapGroups, or raise executorMemory'
  );
}
