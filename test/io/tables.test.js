import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { openDestination } from '../../dist/io/destination.js';
import { listFiles } from '../../dist/io/listing.js';
import { folder, ownContext } from '../support/helpers.js';
import { manual } from '../support/streams.js';

const folderOf = (names) => folder(Object.fromEntries(names.map((name) => [name, '{}'])));
const namesIn = async (dir, ...paths) => (await listFiles(paths, dir)).map(({ path }) => relative(dir, path));
const UUID = '0c8f4a9e-51d3-4d0b-9a57-3f1e6b2c7d10';

test.each([
  ['Delta Lake', 'day=1/part-0.parquet', ['_delta_log/00000000000000000000.json']],
  ['Hudi', 'day=1/a_0-1-2_20240101.parquet', ['.hoodie/hoodie.properties']],
  ['Structured Streaming', 'day=1/part-0.json', ['_spark_metadata/0']],
  ['Iceberg', 'data/day=1/00000-0.parquet', [`metadata/00001-${UUID}.metadata.json`]],
  ['Iceberg', 'data/day=1/00000-0.parquet', ['metadata/v3.gz.metadata.json']],
  ['Paimon', 'day=1/bucket-0/data-0.parquet', ['snapshot/snapshot-2', 'schema/schema-0']],
  ['Hive ACID', 'day=1/delta_0000002_0000002_0000/000000_0', []],
  ['Hive ACID', 'day=1/base_0000005_v0000019/000000_0', []],
  ['Hive ACID', 'day=1/delete_delta_12000002_12000002/bucket_00000', []],
  ['DuckLake', `day=1/ducklake-${UUID}.parquet`, []],
])('a table of %s is refused however it is reached, but for a file that is named', async (format, data, records) => {
  const [table, file] = ['lake/t', `lake/t/${data}`];
  const dir = folderOf([file, 'lake/plain/a', ...records.map((name) => `${table}/${name}`)]);
  const partition = file.slice(0, file.indexOf('day=1') + 5);
  symlinkSync(join(dir, partition), join(dir, 'link'));
  for (const path of [
    table,
    'lake',
    partition,
    `${partition}/*`,
    partition.replace('=1', '=*'),
    'lake/*',
    `**/${data}`,
    'link',
  ])
    await expect(namesIn(dir, path), path).rejects.toThrow(new RegExp(`${format}.*save its rows as plain files`));
  expect(await namesIn(dir, file, 'lake/plain', 'lake/*/a')).toEqual([file, 'lake/plain/a', 'lake/plain/a']);
  for (const record of records)
    expect(await namesIn(dir, `${table}/${record.split('/')[0]}/*`)).toEqual([`${table}/${record}`]);
});

test('folders that only share a name with those of a table are read', async () => {
  const names = [
    'base_20240101/a',
    'data/a',
    'delta_20240101_20240102/a',
    'metadata/sales.metadata.json',
    'schema/a',
    'snapshot/2024',
  ];
  const dir = folderOf(names);
  expect([await namesIn(dir, '.'), await namesIn(dir, 'data')]).toEqual([names, ['data/a']]);
});

test("a table's partitions are not replaced behind its back", async () => {
  const destination = folderOf(['_delta_log/0.json', 'day=1/a']);
  await expect(openDestination({ destination, overwrite: 'partitions' }, ['day'], [])).rejects.toThrow(
    'is a Delta Lake table',
  );
});

test('a stream does not watch a table', async () => {
  const { ssc, gather } = manual(ownContext());
  gather(ssc.textFileStream(folderOf(['part-0.json', '_delta_log/00000000000000000000.json'])));
  await expect(ssc.start()).rejects.toThrow('Delta Lake');
});
