/** How to reach a Kafka cluster. */
export interface KafkaOptions {
  /** One or more `host:port`, in an array or with commas between. */
  brokers: string | readonly string[];
  /** `true`, or options of `tls.connect` such as `ca`, `cert` and `key`. */
  tls?: boolean | object;
  /** A user name and a password. */
  sasl?: { mechanism: 'PLAIN' | 'SCRAM-SHA-256' | 'SCRAM-SHA-512'; username: string; password: string };
}

/** What to read from Kafka. */
export interface KafkaReadOptions extends KafkaOptions {
  /** One topic or several. */
  topics: string | readonly string[];
  /** Where to begin the first time. The default is `'earliest'`. A partition that is added later is always read whole. */
  startFrom?: 'earliest' | 'latest';
  /** Whether keys, values and headers are strings, which is the default, or bytes. */
  encoding?: 'utf-8' | 'bytes';
  /** What to do when messages have been deleted unread, lost with a topic or a leader, or damaged. The default is `'fail'`. */
  onDataLoss?: 'fail' | 'skip';
}

/** A message that has been read. */
export interface KafkaMessage<Data = string> {
  /** Its topic. */
  topic: string;
  /** Its partition there. */
  partition: number;
  /** Its place in the partition. */
  offset: number;
  /** Its timestamp, as `Date.now()` counts. */
  timeMs: number;
  /** Null if it has none. */
  key: Data | null;
  /** Null for a tombstone. */
  value: Data | null;
  /** Its headers in order, since a name can be repeated. */
  headers: [name: string, value: Data | null][];
}

/** A key, a value or a header to write. */
export type KafkaData = string | Uint8Array | null;

/** A message to write: a value, a pair of a key and a value, or an object. */
export type KafkaRow = string | Uint8Array | readonly [key: KafkaData, value: KafkaData] | KafkaRecord;

/** A message to write, in full. */
export interface KafkaRecord {
  /** It chooses the partition. */
  key?: KafkaData;
  /** Null for a tombstone. */
  value: KafkaData;
  /** By name, or as a message that has been read has them. */
  headers?: Record<string, string | Uint8Array> | [name: string, value: KafkaData][];
}
