// Kafka as tasks read and write it. Each thread keeps its connections from task to task.
import type { MessageToProduce, Producer } from '@platformatic/kafka';
import type { KafkaOptions, KafkaReadOptions } from '../api/kafka.js';
import { bufferOf } from '../codec/bytes.js';
import { FiresteelError } from '../common/errors.js';
import { KB, show } from '../common/text.js';
import type { Source } from '../kernels/sources.js';
import type { Input, TaskEnv } from '../kernels/task-env.js';
import { patiently } from './client.js';
import { Cluster } from './cluster.js';
import type { OffsetRange } from './ranges.js';
import { KafkaReader } from './reader.js';

/** Well under the megabyte that a broker takes at once by default. */
const SEND_BYTES = 512 * KB;
const MESSAGE_OVERHEAD = 30;
const ALL_REPLICAS = -1;

const clusters: Map<string, Cluster> = new Map();
const producers: Map<Cluster, Producer> = new Map();

async function clusterOf(options: KafkaOptions): Promise<Cluster> {
  const key = JSON.stringify([options.brokers, options.tls, options.sasl]);
  if (!clusters.has(key)) clusters.set(key, await Cluster.open(options));
  return clusters.get(key) as Cluster;
}

/** The one row of the parent is the range. */
export async function readKafka(task: TaskEnv, [input]: Input[], options: KafkaReadOptions): Promise<Source> {
  let [rest] = (await input.iterable(task.label)) as Iterable<OffsetRange>;
  const reader = new KafkaReader(await clusterOf(options), options);
  let [rows, at]: [unknown[], number] = [[], 0];
  const fetch = async (): Promise<unknown[]> => {
    const { messages, next } = await reader.fetch(rest);
    if (next === rest.from) throw new Error(`it has nothing at offset ${next} of partition ${rest.partition}`);
    rest = { ...rest, from: next };
    return messages;
  };
  const recover = async (error: unknown): Promise<unknown[]> => {
    if (error instanceof FiresteelError) throw error;
    rest = (await reader.recheck(rest)) ?? { ...rest, from: rest.until };
    return rest.from < rest.until ? fetch() : [];
  };
  return {
    next: () => at < rows.length,
    row: () => rows[at++],
    async refill(): Promise<boolean> {
      if (rest.from >= rest.until) return false;
      rows = await patiently(options, `read ${rest.topic}`, task.signal(), () => fetch().catch(recover));
      at = 0;
      return true;
    },
  };
}

/** A producer that has failed is replaced, since it may know only of brokers that have gone. */
async function produce(cluster: Cluster, topic: string, batch: Parameters<Producer['send']>[0]): Promise<void> {
  if (!producers.has(cluster)) {
    await cluster.describe([topic]);
    const settings = { retries: 0, metadataMaxAge: 1000, repeatOnStaleMetadata: false };
    producers.set(cluster, new cluster.kafka.Producer({ ...cluster.clientOptions(), ...settings }));
  }
  const producer = producers.get(cluster) as Producer;
  try {
    // The client takes `acks` only from each call. Given to its constructor, it is ignored.
    await producer.send({ ...batch, acks: ALL_REPLICAS });
  } catch (error) {
    producers.delete(cluster);
    void producer.close().catch(() => {});
    throw error;
  }
}

function messageOf(row: unknown, topic: string, label: string): MessageToProduce {
  const refuse = (): never => {
    const forms = 'a string or bytes, a [key, value] of those, or { key, value, headers }';
    throw new FiresteelError(
      'BAD_ROW',
      `${label} needs ${forms}, but got ${show(row)}. Use JSON.stringify for other values.`,
    );
  };
  const bytesOf = (data: unknown): Buffer | undefined => {
    if (typeof data === 'string' && data.isWellFormed()) return Buffer.from(data);
    return data instanceof Uint8Array ? Buffer.from(bufferOf(data)) : data === null ? undefined : refuse();
  };
  if (typeof row === 'string' || row instanceof Uint8Array) return { topic, value: bytesOf(row) };
  if (Array.isArray(row)) return row.length === 2 ? { topic, key: bytesOf(row[0]), value: bytesOf(row[1]) } : refuse();
  const { key = null, value, headers = {} } = (row ?? refuse()) as { key?: unknown; value: unknown; headers?: object };
  const entries = (Array.isArray(headers) ? headers : Object.entries(headers)).map(([name, data]) => [
    Buffer.from(name),
    bytesOf(data),
  ]);
  return { topic, key: bytesOf(key), value: bytesOf(value), headers: new Map(entries as [Buffer, Buffer][]) };
}

/** It gives no rows, and ends once every replica that is in sync has them all. */
export async function writeKafka(
  task: TaskEnv,
  [input]: Input[],
  options: KafkaOptions,
  topic: string,
): Promise<Source> {
  const cluster = await clusterOf(options);
  let [messages, sizeBytes]: [MessageToProduce[], number] = [[], 0];
  let turn = Math.floor(Math.random() * 2 ** 20);
  // A key goes where Kafka's own producer would put it.
  const partitioner = (message: MessageToProduce, key: Buffer | undefined): number =>
    key === undefined ? turn++ : cluster.kafka.compatibilityPartitioner(message, key);
  const send = async (): Promise<void> => {
    if (messages.length > 0)
      await patiently(options, `write to ${topic}`, task.signal(), () =>
        produce(cluster, topic, { messages, partitioner }),
      );
    [messages, sizeBytes] = [[], 0];
  };
  const source = input.source();
  do {
    while (source.next()) {
      const message = messageOf(source.row(), topic, task.label);
      const parts = [message.key, message.value, ...[...((message.headers as Map<Buffer, Buffer>) ?? [])].flat()];
      const size = parts.reduce((sum, part) => sum + (part?.length ?? 0), MESSAGE_OVERHEAD);
      if (sizeBytes + size > SEND_BYTES) await send();
      messages.push(message);
      sizeBytes += size;
    }
  } while (await source.refill?.());
  await send();
  return task.rowsFrom([]);
}
