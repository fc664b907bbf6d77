import '../common/unbundled.cjs';

export { mapReduce } from './map-reduce.js';
export type * from './types.js';
