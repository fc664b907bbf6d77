import assert from 'node:assert/strict';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ClassTable } from '../../dist/codec/classes.js';
import { hashBytes } from '../../dist/codec/hash.js';
import { DamagedFile } from '../../dist/common/errors.js';
import { CombinedSource, GroupSource, PairSource } from '../../dist/executor/keyed-sources.js';
import { Combiner } from '../../dist/shuffle/combiner.js';
import { merge } from '../../dist/shuffle/merger.js';
import { HashRouter } from '../../dist/shuffle/routers.js';
import { segmentsOf } from '../../dist/shuffle/segment-reader.js';
import { CogroupReader, GroupReader, RecordDecoder } from '../../dist/shuffle/shuffle-reader.js';
import { ShuffleWriter } from '../../dist/shuffle/shuffle-writer.js';
import { add, folder, SEEDED } from '../support/helpers.js';
import { anyValue, groupsOf, pairsOf, sortedByKey } from '../support/model.js';

const classes = new ClassTable();
const ROOMY = { sortBytes: 1 << 22, mergeBytes: 1 << 22, combineBytes: 1 << 22 };
const CRAMPED = { sortBytes: 1, mergeBytes: 1, combineBytes: 1 };
const anyLimits = fc.record({
  sortBytes: fc.constantFrom(1, 300, 1 << 20),
  mergeBytes: fc.constantFrom(1, 500, 1 << 20),
  combineBytes: fc.constantFrom(1, 200, 1 << 20),
});
let files = 0;

function workspaceIn(dir, limits) {
  const metrics = { inputBytes: 0, spilledBytes: 0 };
  return {
    hash: hashBytes,
    metrics,
    newFile: () => join(dir, String(files++)),
    onEnd() {},
    noteInput() {},
    onInput() {},
    ...limits,
  };
}

function emptyQueue(combiner, combine) {
  const { queue, table } = combiner;
  let entry = -1;
  table.prepare(queue);
  for (let i = 0; i < queue.count; i++) {
    const [found, value] = [table.find(queue, i), queue.takeValue(i)];
    entry = found < 0 ? ~found : found;
    table.set(entry, found < 0 ? value : combine(table.get(entry), value));
  }
  queue.clear();
  if (combiner.rowsUntilCheck === 0) combiner.check(entry);
}

function write(pairs, { order = 'hash', reducers = 1, combine }, workspace) {
  const writer = new ShuffleWriter(order, new HashRouter(reducers), classes, workspace);
  const combiner = new Combiner(writer, classes, workspace);
  for (const [key, value] of pairs) {
    if (combine === undefined || combiner.isBypassed) {
      writer.add(key, value);
      continue;
    }
    const isFull = combiner.queue.add(key, value);
    if (--combiner.rowsUntilCheck === 0 || isFull) emptyQueue(combiner, combine);
  }
  emptyQueue(combiner, combine);
  combiner.flush();
  return writer.finish(0);
}

function read(outputs, { order = 'hash', reducers = 1, combine }, workspace) {
  const rows = [];
  for (let partition = 0; partition < reducers; partition++) {
    const merger = merge(segmentsOf(outputs, partition), workspace);
    const decoder = new RecordDecoder(order, classes);
    const groups = new GroupReader(merger, decoder);
    const grouped = combine
      ? new CombinedSource(groups, combine, '')
      : new GroupSource(new CogroupReader([groups]), false, Infinity, '');
    const source = order === 'hash' ? grouped : new PairSource(merger, decoder);
    while (source.next()) rows.push(source.row());
  }
  return rows;
}

function shuffle(pairs, how, workspace) {
  const third = Math.ceil(pairs.length / 3);
  const outputs = [0, 1, 2].map((i) => write(pairs.slice(i * third, (i + 1) * third), how, workspace));
  return read(outputs, how, workspace);
}

test('groups, and their order, are the same however much is spilled', () => {
  const dir = folder();
  fc.assert(
    fc.property(pairsOf(anyValue), anyLimits, fc.integer({ min: 1, max: 4 }), (pairs, limits, reducers) => {
      const spilled = shuffle(pairs, { reducers }, workspaceIn(dir, limits));
      assert.deepEqual(spilled, shuffle(pairs, { reducers }, workspaceIn(dir, ROOMY)));
      assert.deepEqual(sortedByKey(spilled), groupsOf(pairs));
    }),
    { ...SEEDED, numRuns: 200 },
  );
});

test('so are combined values, even when their order matters', () => {
  const dir = folder();
  const how = { reducers: 3, combine: (a, b) => `${a},${b}` };
  fc.assert(
    fc.property(pairsOf(fc.oneof(fc.nat(), fc.string())), anyLimits, (pairs, limits) => {
      const spilled = shuffle(pairs, how, workspaceIn(dir, limits));
      assert.deepEqual(spilled, shuffle(pairs, how, workspaceIn(dir, ROOMY)));
      assert.deepEqual(
        sortedByKey(spilled),
        groupsOf(pairs).map(([key, values]) => [key, values.reduce(how.combine)]),
      );
    }),
    { ...SEEDED, numRuns: 200 },
  );
});

test('sorts are stable in both directions, and keep each key as it was spelt', () => {
  const dir = folder();
  const orders = fc.constantFrom(['ascending', 1], ['descending', -1], ['arrival', 0]);
  fc.assert(
    fc.property(pairsOf(fc.nat()), anyLimits, orders, (pairs, limits, [order, direction]) => {
      assert.deepEqual(shuffle(pairs, { order }, workspaceIn(dir, limits)), sortedByKey(pairs, direction));
    }),
    { ...SEEDED, numRuns: 300 },
  );
});

test('a large sort is right for keys with long common prefixes and many ties', () => {
  const pairs = Array.from({ length: 60_000 }, (_, i) => [`${'p'.repeat(i % 3 ? 21 : 2)}${(i * 7919) % 9001}`, i]);
  const limits = { ...ROOMY, sortBytes: 500_000, mergeBytes: 300_000 };
  assert.deepEqual(shuffle(pairs, { order: 'ascending' }, workspaceIn(folder(), limits)), sortedByKey(pairs));
});

test.each([ROOMY, CRAMPED])('keys stay apart when every hash is the same: %o', (limits) => {
  const workspace = workspaceIn(folder(), { ...limits, hash: () => 0x7fffffff });
  const pairs = ['a', 'b', 'a', 'b'].map((key) => [key, 1]);
  const how = { reducers: 2, combine: add };
  expect(read([write(pairs, how, workspace)], how, workspace)).toEqual([
    ['a', 2],
    ['b', 2],
  ]);
  expect(workspace.metrics.spilledBytes > 0).toBe(limits === CRAMPED);
});

test.each([ROOMY, CRAMPED])('keys that plain objects confuse stay apart: %o', (limits) => {
  const keys = ['constructor', '__proto__', 1, '1', -7, null];
  const pairs = [...keys, ...keys].map((key) => [key, 1]);
  const counts = shuffle(pairs, { combine: add }, workspaceIn(folder(), limits));
  expect(new Map(counts)).toEqual(new Map(keys.map((key) => [key, 2])));
});

test('any damage to a map output is noticed', () => {
  const workspace = workspaceIn(folder(), ROOMY);
  const how = { reducers: 2 };
  const output = write(
    Array.from({ length: 12 }, (_, i) => [i, `v${i}`]),
    how,
    workspace,
  );
  const good = readFileSync(output.file);
  for (let at = 0; at < good.length; at++) {
    writeFileSync(
      output.file,
      good.map((byte, i) => (i === at ? byte ^ 16 : byte)),
    );
    expect(() => read([structuredClone(output)], how, workspace), `byte ${at}`).toThrow(DamagedFile);
  }
  truncateSync(output.file, 40);
  expect(() => read([structuredClone(output)], how, workspace)).toThrow('cut short');
});
