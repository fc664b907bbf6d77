import { expect, test } from 'vitest';
import { isMisspelling } from '../../dist/topology/mismatches.js';
import { sharedContext } from '../support/helpers.js';
import { finish, numbers, topologyOn } from '../support/topologies.js';

const sc = sharedContext();
const ALERTS = 'alerts';
const STREAMS = { alerts: ALERTS };
const raise = (out, n) => out.to('alerts').emit(n);

/** `wanted` are the streams of the bolt that the next one subscribes to. */
function wired(bolt, wanted, options, onAck) {
  const { topology, note, notes } = topologyOn(sc);
  const source = topology.spout('numbers', numbers(3, { onAck: onAck && ((n) => note('acked', n)) }));
  const rules = topology.bolt('rules', [source.shuffle()], bolt, options);
  const inputs = wanted.map((name) => (name === 'default' ? rules : rules.stream(name)).shuffle());
  topology.bolt('pager', inputs, (n, { stream }) => note('got', stream, n));
  return { topology, notes };
}

test.each([
  ['alert', (n, out) => n > 100 && out.to('alerts').emit(n), "the stream 'alerts'"],
  ['warnings', (n, out) => out.to(n > 1 ? 'alerts' : `alarms`).emit(n), "the stream 'alerts'"],
  ['default', { execute() {}, close: (_, __, out) => out.to('alerts').emit(0) }, "the stream 'alerts'"],
  ['alarms', (n, out) => out.to(ALERTS).emit(n), "the stream 'alerts'"],
  ['default', (n, out) => out.to(STREAMS.alerts).emit(n), "the stream 'alerts'"],
  ['alerts', (n, out) => out.emit(n), 'the default stream'],
])('start() refuses a subscription to %s, which the bolt cannot emit on', async (wanted, bolt, emitted) => {
  await expect(wired(bolt, [wanted]).topology.start()).rejects.toThrow(`of rules, but rules emits on ${emitted}.`);
});

test('start() refuses a misspelling beside a right subscription, and a named stream of a spout that has none', async () => {
  const { topology } = wired((n, out) => out.to('alerts').emit(n), ['alerts', 'alert']);
  await expect(topology.start()).rejects.toThrow("pager subscribes to the stream 'alert' of rules");
  for (const spout of [numbers(1), { next: (out) => out.to('odd').emit(1) }]) {
    const other = topologyOn(sc).topology;
    other.bolt('sink', [other.spout('source', spout).stream('even').all()], () => {});
    await expect(other.start()).rejects.toThrow("sink subscribes to the stream 'even' of source");
  }
});

test.each([
  ['a computed name', (n, out) => out.to(ALERTS.toLowerCase()).emit(n)],
  ['a helper', (n, out) => raise(out, n)],
])('a misspelling in %s fails the topology at the first tuple, which is not acked', async (_, bolt) => {
  const { topology, notes } = wired(bolt, ['alert'], {}, true);
  await expect(finish(topology)).rejects.toThrow("'alert' of rules, but rules emits on the stream 'alerts'");
  expect(notes('acked')).toEqual([]);
});

test('streams that are quiet or unheard on purpose are no error', async () => {
  const bolt = (n, out) => {
    out.to(['info', 'shard2', 'errors'][n]).emit(n);
    if (n > 100) out.to('error').emit(n);
    if (n === 0) out.emit(n);
  };
  const { topology, notes } = wired(bolt, ['default', 'error', 'fatal', 'shard1']);
  await finish(topology);
  expect(notes('got')).toEqual([['default', 0]]);
});

test('`streams` allows names that are alike, and refuses all others', async () => {
  const bolt = (n, out) => out.to(['https', 'http', 'ftp'][n]).emit(n);
  const allowed = wired(bolt, ['http'], { streams: ['http', 'https', 'ftp'] });
  await finish(allowed.topology);
  expect(allowed.notes('got')).toEqual([['http', 1]]);
  await expect(wired(bolt, ['ssh'], { streams: ['http'] }).topology.start()).rejects.toThrow(
    "whose streams are 'default', 'http'",
  );
  await expect(finish(wired(bolt, ['http'], { streams: ['http', 'https'] }).topology)).rejects.toThrow(
    "'ftp', which is not among",
  );
});

test('a slip is told from a family of names', () => {
  const pairsOf = (text) => text.split(' ').map((pair) => pair.split('/'));
  const slips =
    'alert/alerts Alerts/alerts bad_rows/badRows retry/retries batch/batches alrets/alerts alrts/alerts elevated/elavated';
  const families =
    'shard1/shard2 p1/p11 v1.1/v11 sync/async uk/us sales-uk/sales-us typeA/typeB valid/invalid import/export buy/bug read/real';
  expect(pairsOf(slips).filter(([a, b]) => !isMisspelling(a, b) || !isMisspelling(b, a))).toEqual([]);
  expect(pairsOf(families).filter(([a, b]) => isMisspelling(a, b) || isMisspelling(b, a))).toEqual([]);
});
