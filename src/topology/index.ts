import '../common/unbundled.cjs';

export type * from '../api/kafka.js';
export type * from '../api/topology.js';
export type { Component, Connector, Stream, Subscription } from './components.js';
export {
  type IterableSpoutOptions,
  iterableSpout,
  type KafkaSpoutOptions,
  kafkaSpout,
  shellBolt,
} from './connectors/index.js';
export { Topology } from './topology.js';
