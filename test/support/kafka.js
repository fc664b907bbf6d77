// Topics, streams and spouts for the tests against Kafka.
import { Admin, Producer } from '@platformatic/kafka';
import { kafkaSpout } from 'firesteel/topology';
import { onTestFinished, vi } from 'vitest';
import { PATIENT } from '../servers/servers.js';
import { manual } from './streams.js';
import { topologyOn, upTo } from './topologies.js';

/** Each use has a new client, which knows nothing of topics or leaders that have gone. */
function using(Client, options, use) {
  return vi.waitFor(async () => {
    const own = new Client({ ...options, retries: 0 });
    try {
      return await use(own);
    } finally {
      await own.close();
    }
  }, PATIENT);
}

export const START = Date.UTC(2024, 0, 1);
const MINUTE = 60_000;
/** `count` times, evenly over ten minutes. */
export const timesOf = (count) => upTo(count).map((i) => START + Math.floor((i * 10 * MINUTE) / count));

export function kafkaTools({ brokers, client }, sc) {
  const asAdmin = (use) => using(Admin, client, use);
  const messagesOf = (topic, values, partition = 0) =>
    values.map((value) => ({ topic, partition, value: Buffer.from(`${value}`) }));
  const sendAll = (messages, options) =>
    using(Producer, { ...client, ...options }, (own) => own.send({ messages, acks: -1 }));

  /** `settings` are the topic's configs. */
  async function newTopic(topic, partitions = 1, { replicas = 1, settings = {} } = {}) {
    const configs = Object.entries(settings).map(([name, value]) => ({ name, value: `${value}` }));
    await asAdmin((admin) => admin.createTopics({ topics: [topic], partitions, replicas, configs }));
    await asAdmin((admin) => admin.metadata({ topics: [topic] }));
    return (values, partition) => sendAll(messagesOf(topic, values, partition));
  }

  async function remake(topic, partitions) {
    await asAdmin((admin) => admin.deleteTopics({ topics: [topic] }));
    await newTopic(topic, partitions);
  }

  async function grow(topic, count) {
    await asAdmin((admin) => admin.createPartitions({ topics: [{ name: topic, count, assignments: null }] }));
    const countOf = async () =>
      (await asAdmin((admin) => admin.metadata({ topics: [topic] }))).topics.get(topic).partitionsCount;
    await vi.waitUntil(async () => (await countOf()) === count, PATIENT);
  }

  const deleteBefore = (name, offset, partition = 0) =>
    asAdmin((admin) =>
      admin.deleteRecords({ topics: [{ name, partitions: [{ partition, offset: BigInt(offset) }] }] }),
    );

  /** The group's offsets, in the order of their partitions. */
  async function committed(groupId) {
    const [{ topics }] = await asAdmin((admin) => admin.listConsumerGroupOffsets({ groups: [groupId] }));
    return topics
      .flatMap(({ partitions }) => partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex))
      .map(({ committedOffset }) => Number(committedOffset));
  }

  /** A stream that has started. `messages` and `values` run one more batch, and give all that it has read. */
  async function reading(topics, options, checkpointDir) {
    const { ssc, gather, tick } = manual(sc, { checkpointDir });
    const batches = gather(ssc.kafkaStream({ brokers, topics, ...options }).glom());
    await ssc.start();
    const messages = () => tick().then(() => batches.flat(2));
    return { ssc, batches, messages, values: async () => (await messages()).map(({ value }) => value) };
  }

  /** Counts by partition the messages of the windows that have been given. */
  async function counting(topics, options, checkpointDir, totals = {}) {
    const { ssc, tick } = manual(sc, { checkpointDir });
    const windows = ssc
      .kafkaStream({ brokers, topics, ...options })
      .eventTimeWindows(({ value }) => Number(value), { windowMs: MINUTE, delayMs: 0 });
    windows
      .countByKey(({ partition }) => partition)
      .foreachRDD(async (rdd) => {
        for (const { key, value } of await rdd.collect()) totals[key] = (totals[key] ?? 0) + value;
      });
    await ssc.start();
    return { ssc, windows, totals, tick, counted: () => tick().then(() => totals) };
  }

  /** A topology that has started, whose group is named after its topics. */
  async function spouting(topics, options, tasks = 1) {
    const { topology, note, notes } = topologyOn(sc);
    const source = topology.spout('kafka', kafkaSpout({ brokers, topics, groupId: `${topics}`, ...options }), {
      tasks,
    });
    topology.bolt('sink', [source.shuffle()], ({ value }) => note('got', value));
    await topology.start();
    const ended = topology.awaitTermination();
    ended.catch(() => {});
    return { topology, ended, values: () => notes('got').flat() };
  }

  function newProducer(options) {
    const producer = new Producer({ ...client, retries: 20, retryDelay: 200, ...options });
    onTestFinished(() => producer.close());
    return producer;
  }

  return {
    asAdmin,
    messagesOf,
    sendAll,
    newProducer,
    newTopic,
    remake,
    grow,
    deleteBefore,
    committed,
    reading,
    counting,
    spouting,
  };
}
