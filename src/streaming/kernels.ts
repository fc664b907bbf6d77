// The task code of streams, which travels by name.
export * from '../kafka/kernels.js';
export { inOpenWindows, lateOnly, paired, survey, timed } from './event-time/kernels.js';
export { readTextRanges } from './sources/text-kernel.js';
export * from './state/kernels.js';

export function withOne(row: unknown): [unknown, number] {
  return [row, 1];
}

export function underOneKey(row: unknown): [number, unknown] {
  return [0, row];
}

export function one(): number {
  return 1;
}
