/** Any value at all. As a constraint, it makes TypeScript infer `[a, b]` as a pair without `as const`. */
// biome-ignore lint/complexity/noBannedTypes: `{}` is what lets every other value in.
// biome-ignore lint/suspicious/noConfusingVoidType: a function may return nothing.
export type Row = [Row, Row] | {} | null | undefined | void;

/** What a partition function may return. */
export type Rows<U> = (Iterable<U> & object) | AsyncIterable<U> | Promise<(Iterable<U> & object) | AsyncIterable<U>>;

/** Decides which partition each key goes to. Any object of this form will do. */
export interface Partitioner<K = unknown> {
  /** How many partitions there are. */
  readonly numPartitions: number;
  /** A whole number from 0 to `numPartitions - 1`, which must depend on nothing but the key. */
  getPartition(key: K): number;
}
