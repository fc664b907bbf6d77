/// <reference lib="esnext.disposable" preserve="true" />
export { type ErrorCode, FiresteelError } from './common/errors.js';
export { Context } from './context.js';
export type { ContextOptions } from './driver/options.js';
export type { TaskMetrics } from './plan/messages.js';
export { HashPartitioner, type Partitioner, RangePartitioner } from './rdd/partitioner.js';
export { RDD, type Row, type Rows } from './rdd/rdd.js';
export type { SaveOptions } from './rdd/save.js';
export type { Paths, TextFileOptions } from './rdd/sources.js';
export type { ContextEvents } from './scheduler/events.js';
