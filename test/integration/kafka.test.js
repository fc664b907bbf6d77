// Streams from and to a real Kafka broker.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Consumer, crc32c } from '@platformatic/kafka';
import { describe, expect, onTestFinished, test } from 'vitest';
import { produceWithJava, startKafka } from '../servers/kafka.js';
import { freePort } from '../servers/servers.js';
import { failureOf, folder, node, ROOT, sharedContext } from '../support/helpers.js';
import { kafkaTools, START, timesOf } from '../support/kafka.js';
import { manual } from '../support/streams.js';
import { eventually, upTo } from '../support/topologies.js';

const kafka = await startKafka();
const { brokers, logs, secured } = kafka;
const sc = sharedContext();
const { messagesOf, sendAll, newProducer, newTopic, grow, deleteBefore, reading, counting, spouting } = kafkaTools(
  kafka,
  sc,
);

test('stateful counts are exact after the driver and executors are killed at random', async () => {
  const { status, stdout, stderr } = await node(ROOT, ['test/streaming/chaos.js', '6', '2', brokers], {
    FIRESTEEL_LOCAL_DIR: '',
  });
  expect([status, stderr, stdout]).toEqual([0, '', expect.stringContaining('are exact')]);
});

test('batches have a partition for each of Kafka’s, keep to their limit, and find new partitions', async () => {
  const [send, checkpointDir] = [await newTopic('grows', 2), folder()];
  await send(['old']);
  let stream = await reading('grows', { startFrom: 'latest', maxRowsPerBatch: 3 }, checkpointDir);
  await stream.ssc.stop();
  await send(['a', 'b', 'c', 'd']);
  await send(['e', 'f'], 1);
  stream = await reading('grows', { startFrom: 'latest', maxRowsPerBatch: 3 }, checkpointDir);
  expect([await stream.values(), stream.batches[0].length]).toEqual([['a', 'b', 'e'], 2]);
  await grow('grows', 3);
  await send(['g'], 2);
  await eventually(async () => (await stream.values()).sort().join('')).toBe('abcdefg');
});

test('an aborted transaction is left out, however many fetches it spans, and an open one waits', async () => {
  await newTopic('deals');
  const producer = newProducer({ idempotent: true, transactionalId: 'deals' });
  const large = 'x'.repeat(700_000);
  for (const [values, end] of [
    [['a'], 'commit'],
    [[large, large, large], 'abort'],
    [['b'], 'commit'],
    [['no'], 'abort'],
    [['open']],
  ]) {
    const transaction = await producer.beginTransaction();
    for (const value of values) await transaction.send({ messages: messagesOf('deals', [value]) });
    await transaction[end]?.();
  }
  expect(await (await reading('deals')).values()).toEqual(['a', 'b']);
  await eventually((await spouting('deals')).values).toEqual(['a', 'b']);
});

const segmentsOf = (topic) =>
  readdirSync(join(logs, `${topic}-0`))
    .filter((name) => name.endsWith('.log'))
    .map((name) => join(logs, `${topic}-0`, name));

/** The batches of a segment file, as views of its bytes. */
function batchesIn(bytes) {
  const batches = [];
  for (let at = 0; at < bytes.length; at += batches.at(-1).length)
    batches.push(bytes.subarray(at, at + 12 + bytes.readInt32BE(at + 8)));
  return batches;
}

test('what Java’s producer writes with each codec is read, in batches of one message and of many blocks', async () => {
  const [codecs, count] = [['none', 'gzip', 'snappy', 'lz4', 'zstd'], 12_000];
  for (const codec of codecs) await newTopic(`java-${codec}`);
  await produceWithJava(brokers, `${count}`, ...codecs);
  for (const [id, codec] of codecs.entries()) {
    const topic = `java-${codec}`;
    const batches = batchesIn(readFileSync(segmentsOf(topic)[0]));
    expect(new Set(batches.map((batch) => batch[22] & 7))).toEqual(new Set([id]));
    expect(Math.max(...batches.map((batch) => batch.readInt32BE(57)))).toBeGreaterThan(1500);
    const expected = upTo(count).map((i) => ({
      topic,
      partition: 0,
      offset: i,
      timeMs: 1_700_000_000_000 - i,
      key: `key ${i}`,
      value: i % 1000 === 999 ? null : `${i} é `.repeat(i % 50),
      headers: [['codec', codec]],
    }));
    // The first batch of the stream ends in the middle of one of Kafka's.
    const stream = await reading(topic, { maxRowsPerBatch: 7000 });
    await eventually(async () => (await stream.messages()).length).toBe(count);
    expect(await stream.messages()).toEqual(expected);
    const spout = await spouting(topic);
    await eventually(() => spout.values().length).toBe(count);
    await spout.topology.stop();
    expect(spout.values()).toEqual(expected.map(({ value }) => value));
  }
});

test.each(['gzip', 'snappy', 'lz4'])('what the Node client writes with %s is read', async (compression) => {
  await newTopic(compression);
  const values = ['é', 'b'.repeat(300_000)];
  await sendAll(messagesOf(compression, values), { compression });
  expect(await (await reading(compression)).values()).toEqual(values);
});

test.each([
  ['none', false, 'its checksum is wrong'],
  ['gzip', true, 'its records cannot be decoded, with the compression gzip'],
  ['snappy', true, 'its records cannot be decoded, with the compression snappy'],
  ['lz4', true, 'its records cannot be decoded, with the compression lz4'],
])('a damaged batch (%s) is named, and the brokers are not blamed', async (compression, isResigned, reason) => {
  const topic = `damaged-${compression}`;
  await newTopic(topic);
  for (const values of [['a'], ['b', 'c'], ['d']]) await sendAll(messagesOf(topic, values), { compression });
  const [file] = segmentsOf(topic);
  const bytes = readFileSync(file);
  const [, batch] = batchesIn(bytes);
  batch[isResigned ? 61 : batch.length - 2] ^= 1;
  if (isResigned) batch.writeUInt32BE(crc32c(batch.subarray(21)), 17);
  writeFileSync(file, bytes, { flag: 'r+' });
  for (const run of [async () => (await reading(topic)).values(), async () => (await spouting(topic)).ended]) {
    const { message } = await failureOf(run);
    expect(message).toContain(`The batch of messages at offset 1 of ${topic}, partition 0, is damaged (${reason}`);
    expect(message).not.toMatch(/broker/i);
  }
  expect(await (await reading(topic, { onDataLoss: 'skip' })).values()).toEqual(['a', 'd']);
});

test('the gaps that compaction leaves are no loss, even in the middle of a restart', async () => {
  const settings = { 'cleanup.policy': 'compact', 'segment.ms': 1, 'min.cleanable.dirty.ratio': 0 };
  const [checkpointDir, topic] = [folder(), 'compacted'];
  await newTopic(topic, 1, { settings });
  const send = (keys) =>
    sendAll(
      messagesOf(topic, keys).map((message) => ({ ...message, key: message.value.subarray(0, 1) })),
      { compression: 'gzip' },
    );
  await send(['a1', 'b1']);
  const [stream, spout] = [await reading(topic, {}, checkpointDir), await spouting(topic)];
  expect(await stream.values()).toEqual(['a1', 'b1']);
  await eventually(spout.values).toEqual(['a1', 'b1']);
  await Promise.all([stream.ssc.stop(), spout.topology.stop()]);
  for (const keys of [['a2', 'b2'], ['a3', 'c1', 'b3'], ['b4', 'a4'], ['z1']]) await send(keys);
  const left = ['c1', 'b4', 'a4', 'z1'];
  await eventually(async () => (await reading(topic)).values()).toEqual(left);
  await eventually((await reading(topic, { maxRowsPerBatch: 1 }, checkpointDir)).values).toEqual(left);
  await eventually((await spouting(topic)).values).toEqual(left);
});

test('the sink writes keys, tombstones, headers and bytes, and a key where Kafka’s own producer would', async () => {
  await newTopic('out', 3);
  const { ssc, tick } = manual(sc);
  const many = Array.from({ length: 3000 }, (_, i) => `${i}`.padEnd(1000));
  const rows = [['foobar', 'v'], { key: 'gone', value: null, headers: { h: 'é' } }, Buffer.from([255]), ...many];
  ssc.queueStream([rows, [[1, 2]]]).saveToKafka({ brokers, topic: 'out' });
  await ssc.start();
  await tick();
  await expect(tick()).rejects.toThrow('Use JSON.stringify');
  const messages = await (await reading('out', { encoding: 'bytes' })).messages();
  const keyed = (key) => messages.find((message) => `${message.key}` === key);
  // Kafka's own murmur2 of "foobar" is -790332482.
  expect([messages.length, keyed('foobar').partition]).toEqual([3003, (-790_332_482 & 0x7fffffff) % 3]);
  expect(keyed('gone')).toMatchObject({
    value: null,
    headers: [['h', Buffer.from('é')]],
    timeMs: expect.closeTo(Date.now(), -5),
  });
  await expect((await reading('out')).messages()).rejects.toThrow("is not UTF-8. Read it with { encoding: 'bytes' }");
});

test('messages that were deleted unread, a missing topic and a missing broker are errors', async () => {
  const [send, checkpointDir] = [await newTopic('short', 1), folder()];
  await (await reading('short', {}, checkpointDir)).ssc.stop();
  await send(['a', 'b', 'c']);
  await deleteBefore('short', 2);
  const failing = await reading('short', {}, checkpointDir);
  await expect(failing.values()).rejects.toThrow('deleted the offsets 0 to 1 of short');
  await failing.ssc.stop();
  expect(await (await reading('short', { onDataLoss: 'skip' }, checkpointDir)).values()).toEqual(['c']);
  await expect(reading('mistyped')).rejects.toThrow(/Cannot find mistyped in Kafka at .*topic/);
  await expect(reading('short', { brokers: `127.0.0.1:${await freePort()}` })).rejects.toThrow('ECONNREFUSED');
});

test('streams and spouts reach a broker that needs TLS and a password', async () => {
  await newTopic('secured');
  const { ssc, tick } = manual(sc);
  ssc.queueStream([['a', 'b']]).saveToKafka({ ...secured, topic: 'secured' });
  await ssc.start();
  await tick();
  expect((await (await reading('secured', secured)).values()).sort()).toEqual(['a', 'b']);
  const spout = await spouting('secured', secured);
  await eventually(() => spout.values().sort()).toEqual(['a', 'b']);
  await expect(reading('secured', { ...secured, sasl: { ...secured.sasl, password: 'wrong' } })).rejects.toThrow(
    'SASL',
  );
});

test('a spout refuses a group that has members', async () => {
  await newTopic('taken');
  const member = new Consumer({ ...kafka.client, groupId: 'taken', retries: 20, retryDelay: 200 });
  onTestFinished(() => member.close(true));
  await member.joinGroup({});
  await expect(spouting('taken')).rejects.toThrow('The group taken has other consumers');
});

describe('windows in event time', () => {
  test('follow the slowest partition of a backlog, across a restart, and do not wait for an idle one', async () => {
    const [send, checkpointDir] = [await newTopic('uneven', 4), folder()];
    // Nearly all of partition 0 is in the first minute, so an equal share of each backlog is far from equal in time.
    await send([...timesOf(9000).map((ms) => START + (ms - START) / 10), ...timesOf(100).slice(10)], 0);
    await send(timesOf(1000), 1);
    await send(timesOf(10), 2);
    const first = await counting('uneven', { maxRowsPerBatch: 400 }, checkpointDir);
    await first.tick(14);
    await first.ssc.stop();
    const { windows, counted } = await counting('uneven', { maxRowsPerBatch: 400 }, checkpointDir, first.totals);
    await eventually(counted).toEqual({ 0: 9080, 1: 900, 2: 9 });
    expect(windows.lateRows).toBe(0);
  });

  test('wait for a partition whose messages are behind an open transaction', async () => {
    const send = await newTopic('pending', 2);
    const transaction = await newProducer({ idempotent: true, transactionalId: 'pending' }).beginTransaction();
    await transaction.send({ messages: messagesOf('pending', timesOf(100), 1) });
    await send(timesOf(100), 0);
    const { tick, counted } = await counting('pending');
    await tick(20);
    await transaction.commit();
    await eventually(counted).toEqual({ 0: 90, 1: 90 });
  });
});
