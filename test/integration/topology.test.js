// Topologies with a real Kafka broker, and with bolts that are written with pystorm.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { iterableSpout, kafkaSpout, shellBolt } from 'firesteel/topology';
import { expect, test } from 'vitest';
import { startKafka } from '../servers/kafka.js';
import { pythonWith } from '../servers/servers.js';
import { processList } from '../support/cluster.js';
import { folder, ownContext, sharedContext } from '../support/helpers.js';
import { kafkaTools } from '../support/kafka.js';
import { ascending, eventually, finish, topologyOn, upTo } from '../support/topologies.js';

const kafka = await startKafka();
const { brokers } = kafka;
const python = join(pythonWith('pystorm', 'pystorm==3.1.4'), 'bin/python');
const sc = sharedContext();
const tools = kafkaTools(kafka, sc);
const { committed } = tools;

async function newTopic(topic, partitions) {
  await tools.newTopic(topic, partitions);
  return (values) => tools.sendAll(values.flatMap((n) => tools.messagesOf(topic, [n], n % partitions)));
}

test('no message is lost when executors are killed, or during rebalances', async () => {
  const send = await newTopic('numbers', 4);
  const { topology, note, notes } = topologyOn(ownContext({ master: 'local-cluster[2,1,512]' }));
  const source = topology.spout('kafka', kafkaSpout({ brokers, topics: 'numbers', groupId: 'chaos' }), {
    parallelism: 2,
    tasks: 4,
  });
  const parsed = topology.bolt(
    'parse',
    [source.shuffle()],
    ({ value }, out) => sleep(5).then(() => out.emit(Number(value))),
    { concurrency: 50, parallelism: 2 },
  );
  const sink = { open: () => note('pid', process.pid), execute: (n) => note('got', n) };
  topology.bolt('sink', [parsed.fields((n) => n)], sink, { parallelism: 2, tasks: 4 });
  await topology.start();
  const kill = () => process.kill(notes('pid').at(-1)[0], 'SIGKILL');
  const restarts = () => topology.stats().reduce((sum, component) => sum + component.restarts, 0);
  const upsets = [
    kill,
    () => topology.rebalance({ kafka: 3, sink: 4 }),
    kill,
    () => Promise.all([topology.rebalance({ kafka: 1, sink: 2 }), sleep(20).then(kill)]),
  ];
  for (const [round, upset] of upsets.entries()) {
    const before = notes('got').length;
    await send(upTo(4000).map((n) => 4000 * round + n));
    await eventually(() => notes('got').length).toBeGreaterThan(before + 200);
    await upset();
    await eventually(() => committed('chaos')).toEqual(Array(4).fill(1000 * (round + 1)));
  }
  await eventually(restarts).toBeGreaterThan(5);
  expect(ascending([...new Set(notes('got').flat())])).toEqual(upTo(16_000));
});

test('an offset is committed only when all before it are done, and the next run goes on from there', async () => {
  const [send, gate] = [await newTopic('held', 1), join(folder(), 'open')];
  const running = async () => {
    const { topology, note, notes } = topologyOn(sc);
    const source = topology.spout('kafka', kafkaSpout({ brokers, topics: 'held', groupId: 'held' }));
    async function execute({ value }) {
      while (value === '3' && !existsSync(gate)) await sleep(10);
      note('got', Number(value));
    }
    topology.bolt('sink', [source.shuffle()], execute, { concurrency: 10 });
    await topology.start();
    return { topology, got: () => notes('got').flat() };
  };
  await send(upTo(6));
  const first = await running();
  await eventually(first.got).toEqual([0, 1, 2, 4, 5]);
  await sleep(1200);
  expect(await committed('held')).toEqual([3]);
  writeFileSync(gate, '');
  await first.topology.stop();
  expect(await committed('held')).toEqual([6]);
  await send([6]);
  await eventually((await running()).got).toEqual([6]);
});

test('a missing topic fails start()', async () => {
  const { topology } = topologyOn(sc);
  topology.spout('kafka', kafkaSpout({ brokers, topics: 'mistyped', groupId: 'any' }));
  await expect(topology.start()).rejects.toThrow(/Cannot find mistyped in Kafka/);
});

const PROGRAMS = {
  'split.py': `
import pystorm

class Split(pystorm.Bolt):
    def process(self, tup):
        if tup.values.line == 'poison':
            raise ValueError('cannot split this')
        if tup.values.line == 'a':
            print('a stray line')
        for word in tup.values.line.split():
            assert len(self.emit([word], need_task_ids=True)) == 1

Split().run()
`,
  'count.py': `
from pystorm.bolt import BatchingBolt

class Count(BatchingBolt):
    ticks_between_batches = 1

    def group_key(self, tup):
        return tup.values[0]

    def process_batch(self, word, tups):
        self.emit([word, len(tups), 2 ** 60], stream='counts')

Count().run()
`,
};

test('pystorm’s bolts run unchanged: emitting, batching on ticks, and crashing on a tuple', async () => {
  const cwd = folder(PROGRAMS);
  const { topology, note, notes } = topologyOn(sc, { maxAttempts: 4 });
  const make = (lines) => iterableSpout(() => lines, { onGiveUp: (line) => note('given up', line) });
  const source = topology.spout('lines', make(Array(500).fill('naïve\nend\nend 😀')));
  sc.addFile(join(cwd, 'split.py'));
  const split = shellBolt([python, 'split.py'], { fields: ['line'] });
  const words = topology.bolt('split', [source.shuffle()], split, { parallelism: 2 });
  const counts = topology.bolt('count', [words.fields(0)], shellBolt([python, 'count.py'], { cwd }), {
    tickMs: 20,
    tasks: 2,
  });
  topology.bolt('sum', [counts.stream('counts').global()], {
    state: () => ({}),
    execute([word, count, large], _, { state }) {
      state[word] = (state[word] ?? 0) + (large === 2n ** 60n ? count : NaN);
    },
    close: ({ state }) => note('sums', state),
  });
  await finish(topology);
  expect(notes('sums')).toEqual([[{ naïve: 500, end: 1000, '😀': 500 }]]);

  const second = topologyOn(sc, { maxAttempts: 4 }).topology;
  const poisoned = second.spout('lines', make(['a', 'poison', 'b']));
  second.bolt('sink', [second.bolt('split', [poisoned.shuffle()], split).all()], () => {});
  await expect(finish(second).then(() => notes('given up'))).resolves.toEqual([['poison']]);
  await eventually(processList).not.toContain(python);
});
