// A collect of several partitions whose sizes are not known yet, in bounded memory.
import { MB } from '../common/text.js';
import type { Sink } from './ops.js';

/** What the rows of all the partitions may take of the driver's heap. */
export const READ_AHEAD_BYTES: number = 32 * MB;

/**
 * Each of `partitions` tasks has an equal share of the bytes, or has no limit if it is the only one. After its rows it
 * gives one more: the fraction of all the bytes that they take. A task that goes over its share stops, and gives `Infinity`.
 */
export type ReadAheadSink = Extract<Sink, { kind: 'collect' }> & { partitions: number };

export function isReadAhead(sink: Sink): sink is ReadAheadSink {
  return sink.kind === 'collect' && 'partitions' in sink;
}
