// SequenceFiles, old dates and the types of columns, between real Spark and firesteel.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { pyarrow, spark } from '../servers/servers.js';
import { folder, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const SCRIPT = join(import.meta.dirname, 'spark_edges.py');
const root = mkdtempSync(join(tmpdir(), 'fs-test-'));
const at = (name) => join(root, name);
beforeAll(() => void spark(SCRIPT, 'write', root), 600_000);
afterAll(() => rmSync(root, { recursive: true }));

test("Spark's SequenceFiles are read, with each codec, in records and in blocks", async () => {
  const expected = Array.from({ length: 20_000 }, (_, i) => [
    Array.from({ length: i % 40 }, (_, j) => i * j).join('é'),
    i * 7919,
  ]).join();
  const names = readdirSync(root).filter((name) => name.startsWith('seq-'));
  expect(names).toHaveLength(10);
  for (const name of names) expect((await sc.sequenceFile(at(name), 7).collect()).join() === expected, name).toBe(true);
  expect(await Promise.all([0, 1, 2, 3].map((i) => sc.sequenceFile(at(`one-${i}`)).first()))).toEqual([
    [-300, 2n ** 62n],
    [-(2n ** 40n), Uint8Array.of(0, 255)],
    [null, 0.25],
    [true, -0.1],
  ]);
  await expect(sc.sequenceFile(at('custom')).count()).rejects.toThrow(
    'values of the class org.apache.hadoop.io.MapWritable',
  );
  await expect(sc.textFile(at('seq-none')).count()).rejects.toThrow('Read it with sequenceFile');
});

test('ORC and Avro are refused by name, by every reader', async () => {
  const avro = folder({ 'a.avro': 'Obj\x01\x04\x14avro.codec\x08null' });
  for (const reader of ['textFile', 'csvFile', 'jsonlFile', 'parquetFile', 'arrowFile', 'sequenceFile', 'objectFile']) {
    await expect(sc[reader](at('orc')).count()).rejects.toThrow('it is ORC');
    await expect(sc[reader](avro).count()).rejects.toThrow('it is Avro');
  }
});

test('dates in the Julian calendar are read as Spark reads them, in any zone', async () => {
  for (const [name, expected] of Object.entries(JSON.parse(readFileSync(at('old.json'), 'utf8')))) {
    const rows = await sc.parquetFile(at(name)).collect();
    expect(
      rows.map((row) => [row.day.toISOString().slice(0, 10), row.at.getTime()]),
      name,
    ).toEqual(expected);
  }
});

test('Spark finds the same pairs and the same types in what firesteel saves', async () => {
  for (const compression of ['none', 'deflate'])
    await sc.sequenceFile(at('seq-none'), 2).saveAsSequenceFile(at(`ours-${compression}`), { compression });
  await sc.parallelize([[2n ** 40n, Buffer.from([0, 255])]]).saveAsSequenceFile(at('ours-bytes'));
  await sc
    .parquetFile(at('types'))
    .filter(({ n }) => n % 2 === 1)
    .repartition(2)
    .saveAsParquetFile(at('ours-types'));
  await sc
    .range(0, 100, 1, 1)
    .map((i) => ({ x: i % 10 === 0 ? Number.NaN : i }))
    .saveAsParquetFile(at('ours-nan'));
  for (const row of [
    { day: 2, amount: 1.5 },
    { day: 1, amount: null },
  ])
    await sc.parallelize([row]).saveAsParquetFile(at('ours-days'), { partitionBy: ['day'], overwrite: 'partitions' });
  expect(spark(SCRIPT, 'check', root)).toContain('all equal');
});

const PYARROW_TYPES = `
import sys, uuid, pyarrow as pa, pyarrow.parquet as pq
mode, root = sys.argv[1:]
table = pa.table({
    "u8": pa.array([255, None], pa.uint8()), "u32": pa.array([2**32 - 1, 1], pa.uint32()), "u64": pa.array([2**64 - 1, 1], pa.uint64()),
    "ns": pa.array([-1, None], pa.timestamp("ns")), "us": pa.array([1000, None], pa.timestamp("us", "UTC")),
    "time": pa.array([5, None], pa.time64("us")), "coarse": pa.array([5, None], pa.time32("ms")),
})
ids = pa.array([uuid.UUID(int=7).bytes, None], pa.uuid())
if mode == "write":
    pq.write_table(table.append_column("id", ids), root + "/in")
else:
    assert pq.read_table(root + "/parquet").equals(table.append_column("id", ids))
    assert pa.ipc.open_file(root + "/arrow").read_all().drop_columns("id").equals(table)
    assert pq.read_table(root + "/parquet", filters=[("u32", ">", 2**31)]).num_rows == 1
    print("all equal")
`;

test("pyarrow's other types are kept too", async () => {
  const dir = folder();
  pyarrow(PYARROW_TYPES, 'write', dir);
  await sc.parquetFile(join(dir, 'in')).saveAsParquetFile(join(dir, 'parquet'), { singleFile: true });
  await sc.parquetFile(join(dir, 'in')).saveAsArrowFile(join(dir, 'arrow'), { singleFile: true });
  expect(pyarrow(PYARROW_TYPES, 'check', dir)).toContain('all equal');
});
