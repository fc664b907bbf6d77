// Flips a bit in, or cuts short, a file of each binary format. The job has to give rows or name the file, soon and in
// little memory. Where the format has checksums, any rows that it gives have to be the right ones.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pyarrow } from '../servers/servers.js';
import { folder, ownContext, record, SEEDED } from '../support/helpers.js';

const RUNS = Number(process.env.DAMAGE_RUNS ?? 400);
const PATIENCE_MS = 10_000;
const ROWS = Array.from({ length: 120 }, (_, i) => ({
  id: i % 9 === 0 ? null : i,
  city: ['Oslo', 'Åre', null][i % 3],
  note: `note ${i * 7919}`,
  isOdd: i % 2 === 1,
  at: new Date(1e12 + i),
  tags: [{ n: BigInt(i) }, null].slice(0, i % 3),
}));
const PAIRS = ROWS.map(({ note }, i) => [note, i]);

const saved = (writer, rows, compression) => (sc, path) =>
  sc.parallelize(rows, 1)[writer](path, { singleFile: true, compression });
const compressed = (command) => (_, path) =>
  writeFileSync(path, execFileSync(command, ['-c'], { input: PAIRS.join('\n') }));
const fromPyarrow = (write) => async (sc, path) => {
  await saved('saveAsParquetFile', ROWS)(sc, `${path}.in`);
  pyarrow(
    `import sys, pyarrow as pa, pyarrow.parquet as pq\nout = sys.argv[1]\nt = pq.read_table(out + ".in")\n${write}`,
    path,
  );
};
const parquetWith = (options) =>
  fromPyarrow(`pq.write_table(t, out, row_group_size=70, store_schema=False, ${options})`);
const DELTAS =
  '{"note": "DELTA_BYTE_ARRAY", "city": "DELTA_LENGTH_BYTE_ARRAY", "at": "DELTA_BINARY_PACKED", "id": "BYTE_STREAM_SPLIT"}';
const STREAM =
  't = t.set_column(1, "city", t["city"].dictionary_encode())\nwith pa.ipc.new_stream(out, t.schema) as w: w.write_table(t, 50)';

// The last item says what has to be right in rows that are given: all of it, how many there are, or nothing.
const FORMATS = [
  ['a.gz', 'textFile', compressed('gzip'), 'rows'],
  ['a.zst', 'textFile', compressed('zstd'), 'rows'],
  ['a.bz2', 'textFile', compressed('bzip2'), 'rows'],
  ['a.xz', 'textFile', compressed('xz'), 'rows'],
  ['a.lz4', 'textFile', compressed('lz4'), 'rows'],
  ['plain.objects', 'objectFile', saved('saveAsObjectFile', ROWS, 'none'), 'rows'],
  ['gzip.objects', 'objectFile', saved('saveAsObjectFile', ROWS, 'gzip'), 'rows'],
  ['plain.seq', 'sequenceFile', saved('saveAsSequenceFile', PAIRS, 'none')],
  ['deflate.seq', 'sequenceFile', saved('saveAsSequenceFile', PAIRS, 'deflate'), 'rows'],
  ...['none', 'snappy', 'gzip', 'zstd', 'brotli', 'lz4'].map((codec) => [
    `${codec}.parquet`,
    'parquetFile',
    saved('saveAsParquetFile', ROWS, codec),
    'count',
  ]),
  ['checksums.parquet', 'parquetFile', parquetWith('write_page_checksum=True'), 'count'],
  ['pages-1.parquet', 'parquetFile', parquetWith('compression="none"'), 'count'],
  [
    'deltas.parquet',
    'parquetFile',
    parquetWith(`compression="none", data_page_version="2.0", use_dictionary=False, column_encoding=${DELTAS}`),
    'count',
  ],
  ...['none', 'lz4', 'zstd'].map((codec) => [
    `${codec}.arrow`,
    'arrowFile',
    saved('saveAsArrowFile', ROWS, codec),
    'count',
  ]),
  ['stream.arrow', 'arrowFile', fromPyarrow(STREAM), 'count'],
];

test.each(FORMATS)('%s', async (name, reader, write, guarded) => {
  const dir = folder();
  const sc = ownContext({ executorMemory: '256m', maxTaskFailures: 1 });
  await write(sc, join(dir, name));
  const [whole, right] = [readFileSync(join(dir, name)), await sc[reader](join(dir, name)).collect()];
  const lost = record(sc, 'executorLost');
  const damage = fc.record({
    at: fc.noBias(fc.nat(whole.length - 1)),
    // The ninth choice is to cut the file there.
    bit: fc.noBias(fc.nat(8)),
    partitions: fc.constantFrom(1, 3),
  });
  const faults = [];
  for (const [i, { at, bit, partitions }] of fc.sample(damage, { ...SEEDED, numRuns: RUNS }).entries()) {
    const bytes = Buffer.from(bit === 8 ? whole.subarray(0, at) : whole);
    if (bit < 8) bytes[at] ^= 1 << bit;
    const path = join(dir, `${i}-${name}`);
    writeFileSync(path, bytes);
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const outcome = await sc.withSignal(signal, () => sc[reader](path, partitions).collect()).catch((error) => error);
    try {
      if (outcome instanceof Error) assert(outcome.message.includes(path), outcome.message);
      // A SequenceFile has no mark at its end, so one that is cut just after its header is a whole, empty one.
      else if (name.endsWith('.seq') && bit === 8) assert.deepEqual(outcome, right.slice(0, outcome.length));
      else if (guarded === 'rows') assert.deepEqual(outcome, right);
      else if (guarded === 'count') assert.equal(outcome.length, right.length);
    } catch (error) {
      faults.push(`byte ${at} of ${whole.length}, bit ${bit}: ${error.message.slice(0, 160)}`);
      if (signal.aborted) break;
    }
  }
  expect([right.length, faults, lost]).toEqual([ROWS.length, [], []]);
});
