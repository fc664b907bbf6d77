// Topologies with large tuples, and beside a cleaner of temporary files.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SparkFiles } from 'firesteel';
import { iterableSpout } from 'firesteel/topology';
import { expect, test } from 'vitest';
import { folder, ownContext } from '../support/helpers.js';
import { finish, topologyOn, upTo } from '../support/topologies.js';

const restartsOf = (topology) => topology.stats().map(({ restarts }) => restarts);
const COUNT = 1200;
// All the tuples together are several times a thread's heap of 32 MB.
const large = (i) => Buffer.alloc(100_000, `${i} `).toString();
const TUPLES = { objects: (i) => ({ i, body: large(i) }), strings: large };

test.each([
  ['objects', 'a slow bolt', {}, { storeMs: 2 }],
  ['strings', 'a slow bolt', {}, { storeMs: 2 }],
  ['objects', 'a slow bolt, with no acker', { ackers: 0 }, { storeMs: 2 }],
  ['objects', 'a slow onAck', {}, { ackMs: 300 }],
  ['objects', 'a bolt with a high concurrency, with no acker', { ackers: 0 }, { parseMs: 300 }],
  ['objects', 'retries, and tuples that are given up', { maxAttempts: 2 }, { isFailing: true }],
])('large %s before %s slow the spout, and kill no thread', async (kind, _, options, how) => {
  const { topology, note, notes } = topologyOn(ownContext({ executorMemory: '128m' }), options);
  const [make, { storeMs, ackMs, parseMs, isFailing }] = [TUPLES[kind], how];
  function* items() {
    for (let i = 0; i < COUNT; i++) yield make(i);
  }
  const onAck = ackMs && ((item) => sleep(ackMs).then(() => item));
  const source = topology.spout('docs', iterableSpout(items, { onAck, onGiveUp: () => note('done') }));
  async function parse(doc, out) {
    if (parseMs) await sleep(parseMs);
    if (isFailing) out.fail('refused');
    else out.emit((doc.body ?? doc).length);
  }
  const sizes = topology.bolt('parse', [source.shuffle()], parse, { concurrency: parseMs ? 4000 : 1 });
  topology.bolt('store', [sizes.shuffle()], () => [note('done'), storeMs && sleep(storeMs)].at(-1));
  await finish(topology);
  expect([restartsOf(topology), notes('done').length]).toEqual([[0, 0, 0], COUNT]);
});

const clean = (dir) => readdirSync(dir).map((name) => rmSync(join(dir, name), { recursive: true }));

test('a cleaner of temporary files costs a topology nothing, when it is rebalanced or a job runs beside it', async () => {
  const localDir = folder();
  const sc = ownContext({ localDir });
  const { topology, note, notes } = topologyOn(sc);
  const [table, shared] = [upTo(20_000), sc.broadcast(upTo(30_000))];
  sc.addFile(join(folder({ 'rules.txt': 'rules' }), 'rules.txt'));
  const spout = {
    state: () => 0,
    next: (out, task) => sleep(1, out.emit(task.state, task.state++)),
    close: ({ state }) => note('emitted', state),
  };
  const bolt = {
    state: () => 0,
    open: () => note('open', table.length, shared.value.length, readFileSync(SparkFiles.get('rules.txt'), 'utf8')),
    execute: (_, __, task) => task.state++,
    close: ({ state }, why) => why === 'stop' && note('counted', state),
  };
  topology.bolt('count', [topology.spout('source', spout).shuffle()], bolt, { tasks: 2 });
  await topology.start();
  for (const count of [2, 1]) {
    clean(localDir);
    await topology.rebalance({ count });
  }
  clean(localDir);
  expect(await sc.range(0, 300_000, 1, 2).distinct().count()).toBe(300_000);
  await topology.stop();
  expect([restartsOf(topology), notes('open')]).toEqual([[0, 0], Array(4).fill([20_000, 30_000, 'rules'])]);
  expect(notes('counted')[0][0] + notes('counted')[1][0]).toBe(notes('emitted')[0][0]);
});

test('a topology starts after a cleaner has removed a broadcast that a job had used', async () => {
  const localDir = folder();
  const sc = ownContext({ localDir });
  const { topology, note, notes } = topologyOn(sc);
  const shared = sc.broadcast(upTo(30_000));
  expect(
    await sc
      .range(1)
      .map(() => shared.value.length)
      .sum(),
  ).toBe(30_000);
  clean(localDir);
  topology.spout('source', { open: () => note('open', shared.value.length), next: (out) => out.end() });
  await finish(topology);
  expect(notes('open')).toEqual([[30_000]]);
});
