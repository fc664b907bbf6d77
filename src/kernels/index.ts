// All that travels by name between the driver and the workers without being a builtin or a package.
export { BadRow } from '../api/bad-row.js';
export { SparkFiles } from '../api/spark-files.js';
export { TaskContext } from '../api/task-context.js';
export { deleteByValue, getByValue, hasByValue, setByValue } from '../codec/value-map.js';
export { FiresteelError } from '../common/errors.js';
export * from './files.js';
export { sampleKeys } from './key-sample.js';
export * from './map-async.js';
export * from './numbers.js';
export * from './operators.js';
export * from './pipe.js';
export * from './schemas.js';
export * from './sinks.js';
export * from './steps.js';
