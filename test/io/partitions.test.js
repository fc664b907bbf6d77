import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { filesUnder, folder, ownContext, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const byId = (rdd) => rdd.sortBy(({ id }) => Number(id)).collect();
const namesIn = (dir) =>
  filesUnder(dir)
    .map((file) => relative(dir, file))
    .sort();

describe('partitionBy', () => {
  const texts = ['plain', 'a/b=c: 100%', '../..', 'é 😀', '', null, '007', '__HIVE_DEFAULT_PARTITION__'];
  const rows = texts.map((_text, id) => ({ id, _text, year: 2020 + (id % 2), day: new Date(id * 43_200_000) }));

  test.each(['Parquet', 'Arrow', 'Jsonl', 'Object'])('%s gives the values back, with their types', async (format) => {
    const out = join(folder(), 'out');
    await sc.parallelize(rows, 3)[`saveAs${format}File`](out, { partitionBy: ['_text', 'year', 'day'] });
    expect(await byId(sc[`${format.toLowerCase()}File`](out))).toEqual(rows);
  });

  test('folders are named as Spark names them, and the files leave their columns out', async () => {
    const out = join(folder(), 'out');
    await sc
      .parallelize(
        rows.slice(1, 6).map(({ id, _text: k }) => ({ id, k })),
        1,
      )
      .saveAsCsvFile(out, { partitionBy: ['k'] });
    expect(namesIn(out)).toEqual([
      '_SUCCESS',
      'k=..%2F../part-00000.csv',
      'k=__HIVE_DEFAULT_PARTITION__/part-00000-empty1.csv',
      'k=__HIVE_DEFAULT_PARTITION__/part-00000.csv',
      'k=a%2Fb%3Dc%3A 100%25/part-00000.csv',
      'k=é 😀/part-00000.csv',
    ]);
    expect(readFileSync(join(out, 'k=é 😀/part-00000.csv'), 'utf8')).toBe('id\n3\n');
  });

  test("another tool's folders give numbers only where nothing is lost, and basePath counts from above", async () => {
    const dir = folder({
      'y=2024/zip=007/a.json': '{"id":1}',
      'y=2025/zip=10/a.json': '{"id":2}',
      'c/y=1/a.csv': 'id\n1',
    });
    expect(await sc.jsonlFile(join(dir, 'y=*')).collect()).toEqual([
      { id: 1, y: 2024, zip: '007' },
      { id: 2, y: 2025, zip: '10' },
    ]);
    expect(await sc.jsonlFile(join(dir, 'y=2024')).collect()).toEqual([{ id: 1, zip: '007' }]);
    expect(await sc.jsonlFile(join(dir, 'y=2024'), { basePath: dir }).collect()).toEqual([
      { id: 1, y: 2024, zip: '007' },
    ]);
    expect(await sc.csvFile(join(dir, 'c')).collect()).toEqual([{ id: '1', y: '1' }]);
    expect(await sc.csvFile(join(dir, 'c'), { schema: { y: 'int32' } }).collect()).toEqual([{ id: '1', y: 1 }]);
  });

  test("overwrite: 'partitions' replaces the folders that are written, and no others", async () => {
    const dir = folder();
    const out = join(dir, 'out');
    const save = (own, partitionBy = ['a', 'b']) =>
      sc.parallelize(own, 2).saveAsParquetFile(out, { partitionBy, overwrite: 'partitions' });
    await save([
      { id: 1, a: 'x', b: 1 },
      { id: 2, a: 'x', b: 2 },
      { id: 3, a: 'x', b: 2 },
    ]);
    await save([
      { id: 4, a: 'x', b: 2 },
      { id: 5, a: 'y', b: 1 },
    ]);
    await expect(save([{ id: 6, a: 'x', b: 1 }], ['b'])).rejects.toThrow('is not partitioned by b');
    await expect(save([{ id: 6, a: 'x', b: 'one' }])).rejects.toThrow('has both numbers and strings');
    expect([(await byId(sc.parquetFile(out))).map(({ id }) => id), readdirSync(dir)]).toEqual([[1, 4, 5], ['out']]);
  });

  test("a folder's type does not depend on where reading starts, and a write cannot make other folders unreadable", async () => {
    const dir = folder({ 'theirs/month=01/a.json': '{}' });
    await sc
      .parallelize([{ id: 1, y: '2024', z: '10' }])
      .saveAsJsonlFile(join(dir, 'out'), { partitionBy: ['y', 'z'] });
    expect(await sc.jsonlFile(join(dir, 'out/y=2024')).collect()).toEqual([{ id: 1, z: '10' }]);
    const adding = sc
      .parallelize([{ id: 1, month: 3 }])
      .saveAsJsonlFile(join(dir, 'theirs'), { partitionBy: ['month'], overwrite: 'partitions' });
    await expect(adding).rejects.toThrow("the folder for '01'");
  });

  test('jobs that replace different partitions at the same time all take effect', async () => {
    const dir = folder();
    const save = (keys) =>
      sc
        .parallelize(
          keys.map((id) => ({ id, k: id })),
          1,
        )
        .saveAsJsonlFile(join(dir, 'out'), { partitionBy: ['k'], overwrite: 'partitions' });
    const batches = Array.from({ length: 8 }, (_, job) => Array.from({ length: 40 }, (_, i) => 40 * job + i));
    await Promise.all(batches.map(save));
    expect([(await byId(sc.jsonlFile(dir))).map(({ id }) => id), readdirSync(dir)]).toEqual([batches.flat(), ['out']]);
  });

  test('a task writes hundreds of folders from mixed rows in little memory, each in order', async () => {
    const out = join(folder(), 'out');
    const many = ownContext({ master: 'local[1]', executorMemory: '64m' }).range(0, 150_000, 1, 1);
    await many.map((id) => ({ id, k: id % 500, text: 'x'.repeat(100) })).saveAsJsonlFile(out, { partitionBy: ['k'] });
    expect(namesIn(out)).toHaveLength(501);
    expect(
      await sc
        .jsonlFile(join(out, 'k=7'))
        .map(({ id }) => id)
        .collect(),
    ).toEqual(Array.from({ length: 300 }, (_, i) => 7 + 500 * i));
  });

  test.each([
    [{ id: 1, k: [1] }, 'column k has [ 1 ]'],
    [{ id: 1, k: 'x'.repeat(300) }, 'too long'],
    [{ id: 1, kay: 1 }, 'No row has the partitionBy column k'],
  ])('refuses %#', (row, message) =>
    expect(sc.parallelize([row]).saveAsJsonlFile(join(folder(), 'out'), { partitionBy: ['k'] })).rejects.toThrow(
      message,
    ),
  );
});

test('singleFile writes one plain file, in order, and replaces one only when asked', async () => {
  const dir = folder();
  await sc.range(0, 5, 1, 4).saveAsTextFile(join(dir, 'a.txt'), { singleFile: true });
  await expect(sc.range(1).saveAsTextFile(join(dir, 'a.txt'), { singleFile: true })).rejects.toThrow('already exists');
  expect(readFileSync(join(dir, 'a.txt'), 'utf8')).toBe('0\n1\n2\n3\n4\n');
  await sc.emptyRDD().saveAsTextFile(join(dir, 'a.txt'), { singleFile: true, overwrite: true });
  await sc.range(2).saveAsTextFile(join(dir, 'b.gz'), { singleFile: true });
  expect([
    readdirSync(dir),
    readFileSync(join(dir, 'a.txt'), 'utf8'),
    `${gunzipSync(readFileSync(join(dir, 'b.gz')))}`,
  ]).toEqual([['a.txt', 'b.gz'], '', '0\n1\n']);
});

test('whole files come one to a row, empty ones too, and thousands of them in few partitions', async () => {
  const dir = folder({ a: '\ufeffone\r\ntwo', b: '', 'c.gz': gzipSync('three') });
  expect(await sc.wholeTextFiles(dir, 9).collect()).toEqual([
    [join(dir, 'a'), 'one\r\ntwo'],
    [join(dir, 'b'), ''],
    [join(dir, 'c.gz'), 'three'],
  ]);
  expect(await sc.binaryFiles(dir).values().collect()).toEqual(filesUnder(dir).map((file) => readFileSync(file)));
  const many = sc.csvFile(folder(Object.fromEntries(Array.from({ length: 3000 }, (_, i) => [`${i}.csv`, `id\n${i}`]))));
  expect([await many.getNumPartitions(), await many.map(({ id }) => Number(id)).sum()]).toEqual([2, 4_498_500]);
});
