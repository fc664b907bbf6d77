/// <reference lib="esnext.disposable" preserve="true" />
import './common/unbundled.cjs';

export { BadRow } from './api/bad-row.js';
export type * from './api/context-options.js';
export type * from './api/events.js';
export type * from './api/files.js';
export type * from './api/rows.js';
export type * from './api/schema.js';
export type * from './api/shared.js';
export { SparkFiles } from './api/spark-files.js';
export { TaskContext } from './api/task-context.js';
export { type ErrorCode, FiresteelError } from './common/errors.js';
export { Context } from './context.js';
export { HashPartitioner, RangePartitioner } from './rdd/partitioner.js';
export { RDD } from './rdd/rdd.js';
