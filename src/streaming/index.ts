import '../common/unbundled.cjs';

export type * from '../api/kafka.js';
export type * from '../api/streaming.js';
export { ManualClock } from './clock.js';
export { StreamingContext, type StreamingOptions } from './context.js';
export { DStream } from './dstream.js';
export type { EventTimeWindows } from './event-time/windows.js';
