// Streams and spouts see when Kafka no longer has the messages that their offsets stood for.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Connection, offsetCommitV8 } from '@platformatic/kafka';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startKafka } from '../servers/kafka.js';
import { folder, sharedContext } from '../support/helpers.js';
import { kafkaTools } from '../support/kafka.js';
import { manual } from '../support/streams.js';
import { eventually } from '../support/topologies.js';

const kafka = await startKafka();
const sc = sharedContext();
const { newTopic, remake, grow, deleteBefore, committed, reading, spouting } = kafkaTools(kafka, sc);
const SKIP = { onDataLoss: 'skip' };
const REMADE = /has been deleted and made again.*onDataLoss: 'skip'/;
const [OLD, NEW] = [
  ['a', 'b'],
  ['v', 'w', 'x', 'y', 'z'],
];

describe('a stream', () => {
  test.each([
    ['longer', 2, NEW],
    ['as-long', 2, ['x', 'y']],
    ['empty', 2, []],
    ['fewer-partitions', 1, NEW],
    ['more-partitions', 3, NEW],
  ])('sees a topic that is made again (%s), as it runs and after a restart', async (topic, partitions, values) => {
    const [send, failingDir, skippingDir] = [await newTopic(topic, 2), folder(), folder()];
    await send(OLD);
    const [failing, skipping] = [await reading(topic, {}, failingDir), await reading(topic, SKIP, skippingDir)];
    expect([await failing.values(), await skipping.values()]).toEqual([OLD, OLD]);
    await remake(topic, partitions);
    if (values.length > 0) await send(values);
    await expect(failing.values()).rejects.toThrow(REMADE);
    await failing.ssc.stop();
    const restarted = await reading(topic, {}, failingDir);
    await expect(restarted.values()).rejects.toThrow(REMADE);
    await restarted.ssc.stop();
    expect(await (await reading(topic, { ...SKIP, startFrom: 'latest' }, failingDir)).values()).toEqual(values);
    expect(await skipping.values()).toEqual([...OLD, ...values]);
    await skipping.ssc.stop();
    await send(['next']);
    expect(await (await reading(topic, {}, skippingDir)).values()).toEqual(['next']);
  });

  test('does not replay a batch from the topic that has taken its topic’s name', async () => {
    const [send, checkpointDir] = [await newTopic('replayed'), folder()];
    await send(OLD);
    const { ssc, tick } = manual(sc, { checkpointDir });
    ssc.kafkaStream({ brokers: kafka.brokers, topics: 'replayed' }).foreachRDD(() => Promise.reject(new Error('down')));
    await ssc.start();
    await expect(tick()).rejects.toThrow('down');
    await ssc.stop();
    await remake('replayed');
    await send(NEW);
    await expect(reading('replayed', {}, checkpointDir)).rejects.toThrow(REMADE);
    expect(await (await reading('replayed', SKIP, checkpointDir)).values()).toEqual(NEW);
  });

  test('opens a checkpoint that has no id, replays its batch, and from then on knows the id', async () => {
    // It has committed offset 2 of the topic, and has begun the batch from there to 4.
    const copy = () => folder({ 'checkpoint.json': readFileSync(join(import.meta.dirname, 'kafka-version-1.json')) });
    const [send, checkpointDir] = [await newTopic('version-1'), copy()];
    await send(['a']);
    await expect(reading('version-1', {}, copy())).rejects.toThrow('ends at 1, and has been read up to 4');
    await send(['b', 'c', 'd', 'e']);
    const stream = await reading('version-1', {}, checkpointDir);
    expect(await stream.values()).toEqual(['c', 'd', 'e']);
    await stream.ssc.stop();
    await remake('version-1');
    await send([...NEW, ...NEW]);
    await expect((await reading('version-1', {}, checkpointDir)).values()).rejects.toThrow(REMADE);
  });

  test('sees what retention has taken from a partition that was added while it was stopped', async () => {
    const [send, checkpointDir] = [await newTopic('added'), folder()];
    await (await reading('added', {}, checkpointDir)).ssc.stop();
    await grow('added', 2);
    await send(NEW, 1);
    await deleteBefore('added', 2, 1);
    await expect((await reading('added', {}, checkpointDir)).values()).rejects.toThrow('0 to 1 of added, partition 1');
  });
});

describe('a spout', () => {
  async function readAndStop(topics, options, values, tasks) {
    const spout = await spouting(topics, options, tasks);
    await eventually(() => spout.values().sort()).toEqual(values);
    await spout.topology.stop();
  }

  /** Commits as another consumer would, with no note of the topic's id. */
  async function commitPlainly(name, offset) {
    const connection = new Connection('test');
    onTestFinished(() => connection.close());
    await connection.connect('127.0.0.1', Number(kafka.brokers.split(':')[1]));
    const partitions = [{ partitionIndex: 0, committedOffset: BigInt(offset), committedLeaderEpoch: -1 }];
    await committed(name);
    await offsetCommitV8.api.async(connection, name, -1, '', null, [{ name, partitions }]);
  }

  test.each([1, 3])('sees a topic that is made again with %i partitions as it runs', async (partitions) => {
    const topic = `running-${partitions}`;
    const send = await newTopic(topic, 2);
    await send(OLD);
    const [failing, skipping] = [
      await spouting(topic),
      await spouting(topic, { ...SKIP, groupId: `skips-${topic}` }, 2),
    ];
    await eventually(() => [failing.values(), skipping.values()]).toEqual([OLD, OLD]);
    await remake(topic, partitions);
    await send(NEW, partitions - 1);
    await expect(failing.ended).rejects.toThrow(REMADE);
    await eventually(skipping.values).toEqual([...OLD, ...NEW]);
    await skipping.topology.stop();
    expect([failing.values(), (await committed(`skips-${topic}`))[partitions - 1]]).toEqual([OLD, 5]);
    await expect(spouting(topic)).rejects.toThrow(/made again/);
    await readAndStop(topic, SKIP, NEW);
  });

  test.each([[['stopped']], [['kept', 'remade']]])(
    'of %j sees a topic that was made again while it was stopped',
    async (topics) => {
      const topic = topics.at(-1);
      let send;
      for (const name of topics) send = await newTopic(name);
      await send(OLD);
      await readAndStop(topics, {}, OLD);
      await remake(topic);
      await send(NEW);
      await expect(spouting(topics, { startFrom: 'latest' })).rejects.toThrow(
        `offsets of the group ${topics} in ${topic}`,
      );
      await readAndStop(topics, { ...SKIP, startFrom: 'latest' }, NEW);
      await send(['next']);
      await readAndStop(topics, {}, ['next']);
    },
  );

  test('starts from the latest only in a topic that is new to its group, and reads an added partition whole', async () => {
    const [send, other] = [await newTopic('latest', 2), await newTopic('other')];
    const options = { startFrom: 'latest', groupId: 'latest' };
    await Promise.all([send(OLD), send(OLD, 1), other(OLD)]);
    await readAndStop('latest', options, [], 2);
    await grow('latest', 3);
    await send(NEW, 2);
    await readAndStop(['latest', 'other'], options, NEW, 2);
  });

  test('goes on from an offset that has no id, and refuses one past the end', async () => {
    const send = await newTopic('plain');
    await send(NEW);
    await commitPlainly('plain', 3);
    await readAndStop('plain', {}, ['y', 'z']);
    await commitPlainly('plain', 100);
    await expect(spouting('plain')).rejects.toThrow('ends at 5, and has been read up to 100');
    await readAndStop('plain', SKIP, NEW);
  });

  test('sees what retention has taken', async () => {
    const send = await newTopic('expired');
    await readAndStop('expired', {}, []);
    await send(NEW);
    await deleteBefore('expired', 3);
    await expect(spouting('expired')).rejects.toThrow('deleted the offsets 0 to 2 of expired, partition 0');
    await readAndStop('expired', SKIP, ['y', 'z']);
  });
});
