// Files go from real Spark and pyarrow to firesteel, and back.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pyarrow, spark } from '../servers/servers.js';
import { filesUnder, folder, SEEDED, sharedContext } from '../support/helpers.js';
import { tables } from '../support/tables.js';

const sc = sharedContext();

test('Parquet, CSV and JSON Lines, partitioned and compressed, go from Spark and back with equal rows', async () => {
  const [dir, script] = [folder(), join(import.meta.dirname, 'spark_files.py')];
  spark(script, 'write', dir);
  const partitionBy = ['k', 'year'];
  const flat = { id: 'int64', n: 'int32', x: 'number', text: 'string', ok: 'boolean', at: 'timestamp', day: 'date' };
  const nested = {
    tags: ['string'],
    place: { city: 'string', points: [{ x: 'number' }] },
    scores: new Map([['int32', 'string']]),
  };
  const parquet = sc.parquetFile(join(dir, 'spark-parquet'));
  const json = sc.jsonlFile(join(dir, 'spark-json'));
  const csv = sc.csvFile(join(dir, 'spark-csv'), { escape: '\\' });
  const eleventh = async (rdd) => (await rdd.filter(({ n }) => Number(n) === 11).collect())[0];
  const common = { id: 2n ** 60n + 11n, text: 'back\\slash\\', k: 'a/b=c: 100%', year: 2021, tags: [null, 't'] };
  expect(await eleventh(parquet)).toEqual({
    ...common,
    ...{ n: 11, x: 1.375, ok: false, at: new Date('1970-01-11T23:59:59.123Z'), day: new Date('1970-01-11') },
    ...{ price: '100000000000000011.25', place: { city: 'Oslo', points: [{ x: 0.5 }, { x: 0.5 }] } },
    ...{ scores: new Map([[11, 'v']]), blob: Uint8Array.of(11) },
  });
  expect(await eleventh(json)).toMatchObject(common);
  expect(await eleventh(csv)).toMatchObject({ id: `${common.id}`, text: common.text, k: common.k, year: '2021' });

  const schema = { ...flat, price: 'decimal(20,2)', ...nested, blob: 'bytes' };
  await parquet.saveAsParquetFile(join(dir, 'ours-parquet'), { partitionBy, schema, compression: 'zstd' });
  // A number in JSON is a double to JavaScript, so the long decimals come from the Parquet.
  const prices = sc.broadcast(await parquet.map(({ id, price }) => [id, price]).collectAsMap());
  await json
    .map((row) => ({ ...row, price: prices.value.get(row.id) }))
    .saveAsJsonlFile(join(dir, 'ours-json'), { partitionBy, compression: 'gzip' });
  await csv.saveAsCsvFile(join(dir, 'ours-csv'), { partitionBy, compression: 'gzip', escape: '\\' });
  for (const compression of ['none', 'snappy', 'gzip', 'zstd', 'lz4']) {
    await sc
      .parquetFile(join(dir, `spark-${compression}`))
      .saveAsParquetFile(join(dir, `ours-${compression}`), { compression });
  }
  expect(spark(script, 'check', dir).match(/is equal/g)).toHaveLength(3);
  const foldersOf = (name) => new Set(filesUnder(join(dir, name)).flatMap((path) => /k=.*\//.exec(path) ?? []));
  expect(foldersOf('ours-parquet')).toEqual(foldersOf('spark-parquet'));
});

// Each file is read, and written again in both formats, with other options each time.
const REWRITE = `
import glob, sys, pyarrow as pa, pyarrow.parquet as pq
for i, path in enumerate(sorted(glob.glob(sys.argv[1] + "/*"))):
    table = pq.read_table(path) if path.endswith("parquet") else pa.ipc.open_file(path).read_all()
    table.validate(full=True)
    pq.write_table(table, path + ".theirs.parquet", compression=["snappy", "gzip", "zstd", "brotli", "lz4", "none"][i % 6], row_group_size=7 + i,
        data_page_version=["1.0", "2.0"][i // 2 % 2], use_dictionary=i % 5 > 1, data_page_size=16, write_batch_size=2, write_page_checksum=True,
        use_compliant_nested_type=i % 3 > 0)
    options = pa.ipc.IpcWriteOptions(compression=[None, "lz4", "zstd"][i % 3])
    with [pa.ipc.new_file, pa.ipc.new_stream][i // 2 % 2](path + ".theirs.arrow", table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=4)
`;

test('Arrow and Parquet of any schema go to pyarrow and back with equal rows', async () => {
  const dir = folder();
  const samples = fc.sample(tables, { ...SEEDED, numRuns: 150 });
  for (const [i, [schema, rows]] of samples.entries()) {
    const options = (codecs) => ({ schema, singleFile: true, compression: codecs[i % codecs.length] });
    await sc.parallelize(rows, 1).saveAsArrowFile(join(dir, `${i}.arrow`), options(['none', 'lz4', 'zstd']));
    await sc
      .parallelize(rows, 1)
      .saveAsParquetFile(join(dir, `${i}.parquet`), options(['none', 'snappy', 'gzip', 'zstd', 'brotli', 'lz4']));
  }
  pyarrow(REWRITE, dir);
  for (const [i, [, rows]] of samples.entries()) {
    for (const [ours, theirs] of [
      ['arrow', 'arrow'],
      ['arrow', 'parquet'],
      ['parquet', 'arrow'],
      ['parquet', 'parquet'],
    ]) {
      assert.deepEqual(await sc[`${theirs}File`](join(dir, `${i}.${ours}.theirs.${theirs}`), 3).collect(), rows);
    }
  }
});

const OTHER_TYPES = `
import sys, decimal, pyarrow as pa, pyarrow.parquet as pq, pyarrow.feather as feather
table = pa.table({
    "u8": pa.array([255, None], pa.uint8()), "u32": pa.array([2**32 - 1, None], pa.uint32()), "u64": pa.array([2**64 - 1, None], pa.uint64()),
    "ns": pa.array([-1, None], pa.timestamp("ns", "Asia/Tokyo")), "large": pa.array(["x", None], pa.large_string()),
    "view": pa.array(["longer than twelve bytes", None], pa.string_view()), "category": pa.array(["a", None]).dictionary_encode(),
    "pair": pa.array([[1, 2], [3, None]], pa.list_(pa.int16(), 2)), "many": pa.array([[1], None], pa.large_list(pa.int8())),
    "wide": pa.array([decimal.Decimal("-1.5"), None], pa.decimal256(50, 3)), "none": pa.nulls(2), "time": pa.array([5, None], pa.time64("us")),
    "id": pa.array([b"ab", None], pa.binary(2)), "half": pa.array([1.5, None], pa.float32()).cast(pa.float16()),
})
pq.write_table(table, sys.argv[1] + "/parquet")
feather.write_feather(table, sys.argv[1] + "/arrow")
`;

test.each(['arrow', 'parquet'])('the other types that pyarrow writes to %s are read as plain data', async (format) => {
  const dir = folder();
  pyarrow(OTHER_TYPES, dir);
  const first = {
    ...{
      u8: 255,
      u32: 2 ** 32 - 1,
      u64: 2n ** 64n - 1n,
      ns: new Date(-1),
      large: 'x',
      view: 'longer than twelve bytes',
    },
    ...{
      category: 'a',
      pair: [1, 2],
      many: [1],
      wide: '-1.500',
      none: null,
      time: 5n,
      id: Uint8Array.of(97, 98),
      half: 1.5,
    },
  };
  const nulls = Object.fromEntries(Object.keys(first).map((name) => [name, null]));
  expect(await sc[`${format}File`](join(dir, format)).collect()).toEqual([first, { ...nulls, pair: [3, null] }]);
});
