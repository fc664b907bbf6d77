import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { TaskContext } from 'firesteel';
import { mapReduce } from 'firesteel/mapreduce';
import { expect, test } from 'vitest';
import { add, CLI, expectNothingLeft, node, partitionsOf, project, sharedContext } from '../support/helpers.js';

const sc = sharedContext();

function* sum(key, values) {
  yield [key, [...values].reduce(add)];
}

test('keys are sorted within each reducer, a combiner changes nothing, and counters are exact through a retry', async () => {
  const words = Array.from({ length: 3000 }, (_, i) => `w${(i * 7) % 40}`);
  const job = {
    input: sc.parallelize(words, 3),
    *mapper(word, { count }) {
      count('words', word.length === 2 ? 'short' : 'long');
      if (word === 'w39' && TaskContext.get().attemptNumber === 0) throw new Error('once');
      yield [word, 1];
    },
    reducer: sum,
    numReduceTasks: 2,
    partitioner: (word, count) => word.slice(1) % count,
  };
  const wanted = [0, 1].map((part) =>
    [...new Set(words)]
      .filter((word) => word.slice(1) % 2 === part)
      .sort()
      .map((word) => [word, 75]),
  );
  const combiner = (key, values, { count }) => count('combiner', 'calls') ?? sum(key, values);
  for (const given of [job, { ...job, combiner }]) {
    const { output, counters } = mapReduce(sc, given);
    expect(await partitionsOf(output)).toEqual(wanted);
    expect([Object.fromEntries(counters().get('words')), counters().has('combiner')]).toEqual([
      { short: 750, long: 2250 },
      given !== job,
    ]);
  }
  const moving = { ...job, combiner: () => [['other', 1]] };
  await expect(mapReduce(sc, moving).output.count()).rejects.toThrow('pairs with its key');
});

test('keys may be tuples, and values sorted', async () => {
  const input = sc.parallelize(
    [
      [10, 3],
      [9, 1],
      [10, 2],
      [9, 5],
    ],
    2,
  );
  const job = { input, mapper: ([key, n]) => [[[key], n]], reducer: (key, values) => [[...key, ...values]] };
  expect(await mapReduce(sc, { ...job, numReduceTasks: 1, sortValuesBy: (n) => -n }).output.collect()).toEqual([
    [9, 5, 1],
    [10, 3, 2],
  ]);
});

const SCRIPTS = {
  'scripts/map.js': `#!/usr/bin/env node
    const { readFileSync } = require('node:fs');
    for (const word of readFileSync(0, 'utf8').match(/\\S+/g) ?? []) {
      if (word === readFileSync('stop', 'utf8')) console.error('reporter:counter:Words,Left out,1');
      else console.log(word + process.env.SUFFIX + '\\t1');
    }
    console.error('reporter:status:done\\nreporter:counter:Files,' + process.env.mapreduce_map_input_file.slice(-1) + ',1');`,
  'scripts/sum.js': `
    const sums = new Map();
    for (const [, key, n] of require('node:fs').readFileSync(0, 'utf8').matchAll(/(.*)\\t(.*)/g)) sums.set(key, (sums.get(key) ?? 0) + Number(n));
    for (const pair of sums) console.log(pair.join('\\t'));`,
  'scripts/words.txt': 'the',
};

async function streaming(files, ...args) {
  const dir = project({ ...SCRIPTS, ...files });
  const result = await node(dir, [CLI, 'mapreduce', '-input', 'in', '-output', 'out', ...args]);
  await expectNothingLeft(dir);
  const names = result.status === 0 ? readdirSync(join(dir, 'out')).filter((name) => name.startsWith('part')) : [];
  return { ...result, parts: names.map((name) => readFileSync(join(dir, 'out', name), 'utf8')) };
}

test('the command runs scripts, with their files, variables and counters', async () => {
  const files = { 'in/a': 'the b a\r\nb\n', 'in/b': '\ufeff😀 ￥ the b' };
  const flags = [
    '-files',
    'scripts/map.js,scripts/sum.js,scripts/words.txt#stop',
    '-cmdenv',
    'SUFFIX=!',
    '-mapper',
    'map.js',
  ];
  const { stderr, parts } = await streaming(
    files,
    ...flags,
    '-combiner',
    'node sum.js',
    '-reducer',
    'node sum.js',
    '--master',
    'local-cluster[2,1,512]',
  );
  expect([stderr, parts]).toEqual([
    '\tFiles\n\t\ta=1\n\t\tb=1\n\tWords\n\t\tLeft out=2\n',
    ['a!\t1\nb!\t3\n￥!\t1\n😀!\t1\n'],
  ]);
});

test('key fields choose the reducer and the order', async () => {
  const properties = [
    'stream.map.output.field.separator=.',
    'stream.num.map.output.key.fields=2',
    'mapreduce.map.output.key.field.separator=.',
    'mapreduce.partition.keypartitioner.options=-k1,1',
    'mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator',
    'mapreduce.partition.keycomparator.options=-k2,2nr',
  ].flatMap((property) => ['-D', property]);
  const flags = [
    '-mapper',
    'cat',
    '-reducer',
    'cat',
    '-numReduceTasks',
    '2',
    '-partitioner',
    'org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner',
  ];
  const { parts } = await streaming({ in: 'a.9.x.y\nb.1.z\na.10\n' }, ...properties, ...flags);
  expect(parts).toEqual(['b.1\tz\n', 'a.10\t\na.9\tx.y\n']);
});

test('numeric keys that differ past the sixteenth digit stay apart, and in order', async () => {
  const keys = ['-1700000000000000002', '-1700000000000000001', '1700000000.123456788', '1700000000.123456789'];
  const sorted = [...keys, '1700000000000000001', '1700000000000000002'].flatMap((key) => [key, key]);
  const properties = [
    'mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator',
    'mapreduce.partition.keycomparator.options=-n',
  ].flatMap((property) => ['-D', property]);
  const { parts } = await streaming({ in: `${[...new Set(sorted)].reverse().join('\n')}\n`.repeat(2) }, ...properties);
  expect(parts).toEqual([sorted.map((key) => `${key}\t\n`).join('')]);
});

test.each([
  [['-inputreader', 'StreamXmlRecord'], '-inputreader is not supported'],
  [['-D', 'stream.map.output=typedbytes'], '-D stream.map.output is not supported'],
  [['-reducer', 'com.example.Sum'], '-reducer com.example.Sum is not supported'],
  [['-mapper', 'node', 'map.js'], 'map.js follows no flag'],
  [['-files', 'windows.sh', '-mapper', 'windows.sh'], 'Windows line ends'],
  [['-mapper', 'sh -c "echo oops >&2; exit 3"'], /Map task 0, of .*in, failed.*status 3, and said: oops/],
  [['-reducer', 'sh -c "echo $mapreduce_task_id >&2; exit 3"'], /Reduce task 0 .*said: task_\d+_0001_r_000000/],
])('%j is refused by name', async (args, message) => {
  const { status, stderr } = await streaming({ in: 'a\n', 'windows.sh': '#!/bin/sh\r\ncat\r\n' }, ...args);
  expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
});

test('mapGroups sorts keys of any length, with or without their values, and a partition can be sorted in place', async () => {
  const keys = [null, false, true, 0, 1, '', 'a', 'a\0', 'ab', 'abcdefgh', []];
  const pairs = sc.parallelize(
    [3, null, 'x', -1].flatMap((value) => keys.toReversed().map((key) => [key, value])),
    4,
  );
  for (const [sortBy, values] of [
    [undefined, [3, null, 'x', -1]],
    [(value) => value, [null, -1, 3, 'x']],
  ]) {
    const groups = pairs.mapGroups((key, own) => [[key, [...own]]], { partitions: 1, sortKeys: true, sortBy });
    expect(await groups.collect()).toEqual(keys.map((key) => [key, values]));
  }
  expect(await partitionsOf(pairs.sortWithinPartitions().keys())).toEqual(Array(4).fill(keys));
});
