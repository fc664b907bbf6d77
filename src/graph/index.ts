import '../common/unbundled.cjs';

export { Graph } from './graph.js';
export type * from './types.js';
