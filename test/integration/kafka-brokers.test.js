// Streams and spouts on two brokers, whose leaders and coordinator move.
import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, findCoordinatorV4, metadataV12 } from '@platformatic/kafka';
import { beforeEach, expect, test, vi } from 'vitest';
import { startTwoBrokers } from '../servers/kafka.js';
import { PATIENT } from '../servers/servers.js';
import { folder, sharedContext } from '../support/helpers.js';
import { kafkaTools, timesOf } from '../support/kafka.js';
import { manual } from '../support/streams.js';
import { ascending, upTo } from '../support/topologies.js';

const kafka = await startTwoBrokers();
const { nodes } = kafka;
const sc = sharedContext();
const { newTopic, reading, counting, spouting } = kafkaTools(kafka, sc);
const eventually = (read) => expect.poll(read, PATIENT);
const otherThan = (id) => 3 - id;
/** The tools of a test that must not ask the other broker. */
const toolsAt = (id) => kafkaTools({ client: { ...kafka.client, bootstrapBrokers: [nodes[id].address] } });

function ask(id, { api }, ...args) {
  return vi.waitFor(async () => {
    const connection = new Connection('test');
    await connection.connect('127.0.0.1', Number(nodes[id].address.split(':')[1]));
    return api.async(connection, ...args).finally(() => connection.close());
  }, PATIENT);
}

const coordinatorOf = async (id, group) => (await ask(id, findCoordinatorV4, 0, [group])).coordinators[0].nodeId;
const partitionsAt = async (id, topics) =>
  (await ask(id, metadataV12, topics)).topics.flatMap(({ partitions }) => partitions);

async function heal() {
  for (const id of [1, 2]) nodes[id].start();
  await coordinatorOf(1, 'any');
  for (const id of [1, 2])
    await eventually(async () => (await partitionsAt(id, null)).every(({ isrNodes }) => isrNodes.length === 2)).toBe(
      true,
    );
}

beforeEach(heal);

test.each([
  ['is shut down', (node) => node.stop('SIGTERM')],
  ['is killed', (node) => node.stop()],
  ['is frozen', (node) => node.signal('SIGSTOP')],
])('when the only broker that was named %s, reading, writing and committing go on', async (name, upset) => {
  const topic = name.replaceAll(' ', '-');
  for (const own of [topic, `${topic}-copy`]) await newTopic(own, 2, { replicas: 2 });
  const gone = await coordinatorOf(1, topic);
  const [brokers, { sendAll, messagesOf, committed }] = [nodes[gone].address, toolsAt(otherThan(gone))];
  const send = (from) => sendAll(upTo(10).flatMap((n) => messagesOf(topic, [from + n], n % 2)));
  const numbers = (values) => ascending(values.map(Number));
  const spout = await spouting(topic, { brokers });
  // This one's last commit is made by stop(), as the coordinator moves.
  const stopping = await spouting(topic, { brokers, groupId: `stops-${topic}` });
  const { ssc, gather, tick } = manual(sc);
  const stream = ssc.kafkaStream({ brokers, topics: topic }).map(({ value }) => value);
  const batches = gather(stream);
  stream.saveToKafka({ brokers, topic: `${topic}-copy` });
  await ssc.start();
  const streamed = () => tick().then(() => numbers(batches.flat()));
  await send(0);
  await eventually(streamed).toEqual(upTo(10));
  await eventually(() => committed(topic)).toEqual([5, 5]);
  await send(10);
  await expect.poll(() => stopping.values().length, { ...PATIENT, interval: 1 }).toBe(20);
  await Promise.all([upset(nodes[gone]), stopping.topology.stop()]);
  await eventually(() => coordinatorOf(otherThan(gone), topic)).toBe(otherThan(gone));
  await send(20);
  await eventually(streamed).toEqual(upTo(30));
  await eventually(() => committed(topic)).toEqual([15, 15]);
  await spout.topology.stop();
  expect([numbers(spout.values()), await committed(`stops-${topic}`)]).toEqual([upTo(30), [10, 10]]);
  const copy = await reading(`${topic}-copy`, { brokers: nodes[otherThan(gone)].address });
  expect(numbers([...new Set(await copy.values())])).toEqual(upTo(30));
  await nodes[gone].stop();
});

test('commits go on when the coordinator moves and its old broker is back', async () => {
  const send = await newTopic('returns', 1, { replicas: 2 });
  const [spout, first] = [await spouting('returns'), await coordinatorOf(1, 'returns')];
  await nodes[first].stop('SIGTERM');
  await heal();
  await send(['a', 'b']);
  await eventually(spout.values).toEqual(['a', 'b']);
  await spout.topology.stop();
  expect([await coordinatorOf(1, 'returns'), await toolsAt(1).committed('returns')]).toEqual([otherThan(first), [2]]);
});

test('a batch is not saved until enough replicas have it', async () => {
  await newTopic('safe', 1, { replicas: 2, settings: { 'min.insync.replicas': 2 } });
  await nodes[2].stop('SIGTERM');
  const { ssc, tick } = manual(sc);
  ssc.queueStream([['a']]).saveToKafka({ brokers: kafka.brokers, topic: 'safe' });
  await ssc.start();
  const saving = tick().then(() => 'saved');
  expect(await Promise.race([saving, sleep(3000, 'waiting')])).toBe('waiting');
  await heal();
  await saving;
  expect(await (await reading('safe')).values()).toEqual(['a']);
});

test('the watermark waits for a backlog while Kafka is away', async () => {
  const send = await newTopic('away', 2, { replicas: 2 });
  // Partition 0 starts in the last minute, so it is far ahead in time.
  await send(timesOf(1000).slice(900), 0);
  await send(timesOf(100), 1);
  const { tick, counted } = await counting('away', { maxRowsPerBatch: 20 });
  await tick(2);
  for (const id of [1, 2]) await nodes[id].stop('SIGTERM');
  await tick(20);
  await heal();
  await eventually(counted).toEqual({ 1: 90 });
});

test('a log that an unclean election has cut short, and that has grown again, is seen', async () => {
  const send = await newTopic('unclean', 1, { replicas: 2, settings: { 'unclean.leader.election.enable': true } });
  const [{ leaderId: leader }] = await partitionsAt(1, ['unclean']);
  const checkpointDir = folder();
  await send(['a', 'b']);
  await nodes[otherThan(leader)].stop('SIGTERM');
  await send(['lost', 'lost']);
  const [stream, spout] = [await reading('unclean', {}, checkpointDir), await spouting('unclean')];
  const skipping = await spouting('unclean', { groupId: 'skips', onDataLoss: 'skip' });
  const before = ['a', 'b', 'lost', 'lost'];
  await eventually(async () => [await stream.values(), spout.values(), skipping.values()]).toEqual([
    before,
    before,
    before,
  ]);
  await stream.ssc.stop();
  await nodes[leader].stop('SIGTERM');
  nodes[otherThan(leader)].start();
  await send(['c', 'd', 'e']);
  const cut = 'lost the offsets 2 to 3 of unclean, partition 0, when its leader changed';
  await expect(spout.ended).rejects.toThrow(cut);
  const restarted = await reading('unclean', {}, checkpointDir);
  await expect(restarted.values()).rejects.toThrow(cut);
  await restarted.ssc.stop();
  expect(await (await reading('unclean', { onDataLoss: 'skip' }, checkpointDir)).values()).toEqual(['c', 'd', 'e']);
  await eventually(skipping.values).toEqual([...before, 'c', 'd', 'e']);
  // The group's own log had only the broker that has gone.
  nodes[leader].start();
  await skipping.topology.stop();
});
