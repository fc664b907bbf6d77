import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { GetObjectCommand, ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import pMap from 'p-map';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { listFiles } from '../../dist/io/listing.js';
import { addHosts, planSplits } from '../../dist/io/splits.js';
import { storeOf } from '../../dist/stores/index.js';
import { writeWhole } from '../../dist/stores/store.js';
import { startHttpFs } from '../servers/hadoop.js';
import { startHdfs, startS3 } from '../servers/servers.js';
import { listeningContext } from '../support/cluster.js';
import { everyState } from '../support/every-state.js';
import { add, folder, ownContext, record } from '../support/helpers.js';
import { killAtEachStep } from '../support/kills.js';
import { manual } from '../support/streams.js';

const [s3, hdfs] = [await startS3(process.env.S3_SERVER), await startHdfs()];
const httpFs = await startHttpFs(hdfs);
Object.assign(process.env, s3.env);

let folders = 0;
const rowsFrom = (sc, count, parts) =>
  sc.range(0, count, 1, parts).map((id) => ({ id: `${id}`, k: `k ${id % 3}+%`, text: `${id}\n`.repeat(8) }));
const pending = async () => (await s3.client.send(new ListMultipartUploadsCommand({ Bucket: 'data' }))).Uploads ?? [];

/** Everything that is there, hidden or not. */
async function everythingIn(dir) {
  const store = await storeOf(dir);
  if ((await store.stat(dir)) === undefined) return [];
  const entries = await store.list(dir, () => true);
  const below = async ({ path, isFolder }) =>
    isFolder ? (await everythingIn(path)).concat(store.kind === 'folders' ? path : []) : path;
  return (await Promise.all(entries.map(below))).flat().sort();
}

async function put(path, text) {
  const store = await storeOf(path);
  await store.mkdir?.(path.slice(0, path.lastIndexOf('/')));
  await writeWhole(store, path, text);
}

describe.each([
  ['S3', s3],
  ['HDFS', hdfs],
  ['HttpFS', httpFs],
])('%s', (name, { root }) => {
  const newDir = () => `${root}/test ${folders++} é+%20`;

  test('a stream has its input, its output and its checkpoint there, and only one driver', async () => {
    const [sc, dir] = [ownContext(), newDir()];
    const open = (received) => everyState(sc, `${dir}/state`, `${dir}/in`, received);
    await put(`${dir}/in/first`, 'a\nbb\n');
    const first = await open(['a']);
    await first.tick();
    await expect(open([])).rejects.toThrow('Another driver');
    await first.ssc.stop();
    await put(`${dir}/in/second`, 'a\n');
    const { ssc, tick, outputs } = await open(['bb']);
    await tick(4);
    await ssc.stop();
    const totals = [
      ['a', 3],
      ['bb', 2],
    ];
    expect([outputs.totals.at(-1), outputs.sessions.flat().sort()]).toEqual([totals, totals]);
    expect((await everythingIn(`${dir}/state/data`)).length).toBeLessThan(12);

    const save = async (check) => {
      const saving = manual(sc, { checkpointDir: `${dir}/other` });
      const lines = saving.ssc.textFileStream(`${dir}/in`);
      lines.saveAsTextFiles(`${dir}/out`);
      lines.foreachRDD(check);
      await saving.ssc.start();
      await saving.tick().finally(() => saving.ssc.stop());
    };
    await expect(save(() => Promise.reject(new Error('after the save')))).rejects.toThrow('after the save');
    await save(() => {});
    expect((await sc.textFile(`${dir}/out`).collect()).sort()).toEqual(['a', 'a', 'bb']);
  });

  test('reads over 1,000 files in few partitions, by folder and by glob', async () => {
    const [sc, dir] = [ownContext(), newDir()];
    await put(`${dir}/_hidden`, 'no');
    await pMap(Array(1100).keys(), (i) => put(`${dir}/${i % 2}/${String(i).padStart(4, '0')}.txt`, `${i}`), {
      concurrency: 16,
    });
    const all = sc.textFile(dir).map(Number);
    expect([await all.take(3), await all.reduce(add), await all.getNumPartitions()]).toEqual([[0, 2, 4], 604_450, 4]);
    expect(await sc.wholeTextFiles(`${dir}/*/000[12].txt`).collect()).toEqual([
      [`${dir}/0/0002.txt`, '2'],
      [`${dir}/1/0001.txt`, '1'],
    ]);
    await expect(sc.textFile(`${dir}/nope`).count()).rejects.toThrow('No file matches');
  });

  test.each([
    ['Csv', {}],
    ['Jsonl', { compression: 'gzip' }],
    ['Parquet', {}],
    ['Arrow', {}],
    ['Object', {}],
  ])('%s goes there and back, as one large file and in folders', async (format, options) => {
    const [sc, dir] = [ownContext({ executorMemory: '256m' }), newDir()];
    const read = (path) => sc[`${format.toLowerCase()}File`](path, 5);
    const one = `${dir}/one${options.compression ? '.gz' : ''}`;
    await rowsFrom(sc, 300_000, 2)[`saveAs${format}File`](one, { ...options, singleFile: true });
    const inPlace = read(one)
      .zipWithIndex()
      .filter(([{ id, text }, i]) => id === `${i}` && text === `${i}\n`.repeat(8));
    expect(await inPlace.count()).toBe(300_000);
    const few = rowsFrom(sc, 30, 4);
    await few[`saveAs${format}File`](`${dir}/parts`, { ...options, partitionBy: ['k'] });
    expect(
      await read(`${dir}/parts`)
        .sortBy(({ id }) => Number(id))
        .collect(),
    ).toEqual(await few.collect());
  });

  test('an executor that is killed while it writes leaves each row once, and no debris', async () => {
    const [sc, dir, flag] = [ownContext({ master: 'local-cluster[2,1,256]' }), newDir(), join(folder(), 'killed')];
    const lost = record(sc, 'executorLost');
    const lineOf = (x) => {
      if (x === 250_000 && !existsSync(flag)) process.kill(writeFileSync(flag, '') ?? process.pid, 'SIGKILL');
      return `${x}`.padStart(99);
    };
    await sc.range(0, 600_000, 1, 2).map(lineOf).saveAsTextFile(`${dir}/out`);
    const numbers = sc.textFile(`${dir}/out`).map(Number);
    expect([lost.length, await numbers.count(), await numbers.reduce(add)]).toEqual([1, 600_000, 179_999_700_000]);
    const files = await listFiles([`${dir}/out`], '/');
    expect((await everythingIn(dir)).filter((path) => path !== `${dir}/out`)).toEqual([
      `${dir}/out/_SUCCESS`,
      ...files.map(({ path }) => path),
    ]);
    if (name === 'S3') expect([files[0].version, await pending()]).toEqual([expect.stringMatching(/-4"$/), []]);
  });

  test('overwrites only when asked, wholly, never its input, and not when the job fails', async () => {
    const [sc, out] = [ownContext(), `${newDir()}/out`];
    await put(`${out}/theirs.txt`, 'old');
    await expect(sc.range(1).saveAsTextFile(out)).rejects.toThrow('already exists');
    await expect(sc.textFile(out).saveAsTextFile(out, { overwrite: true })).rejects.toThrow('which this job reads');
    const failing = sc.range(0, 4, 1, 4).map((x) => (x < 3 ? x : x.no.such));
    await expect(failing.saveAsTextFile(out, { overwrite: true })).rejects.toThrow('TypeError');
    const stale = sc.textFile(out);
    expect([await stale.collect(), await everythingIn(out)]).toEqual([['old'], [`${out}/theirs.txt`]]);
    for (const count of [3, 1]) await sc.range(0, count, 1, count).saveAsTextFile(out, { overwrite: true });
    expect([await sc.textFile(out).collect(), (await everythingIn(out)).length]).toEqual([['0'], 2]);
    await expect(stale.collect()).rejects.toThrow('has changed');
  });

  test('of two jobs that save to one path, one wins whole', async () => {
    const [sc, out] = [ownContext(), `${newDir()}/out`];
    const saves = await Promise.allSettled(['a', 'b'].map((row) => sc.parallelize([row, row], 2).saveAsTextFile(out)));
    expect(saves.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect((await sc.textFile(out).collect()).join('')).toMatch(/^(aa|bb)$/);
  });

  test('jobs that replace different partitions at the same time all take effect', async () => {
    const [sc, dir] = [ownContext(), newDir()];
    const save = (k) =>
      sc.parallelize([{ k, id: k }], 1).saveAsJsonlFile(`${dir}/out`, { partitionBy: ['k'], overwrite: 'partitions' });
    await save(0);
    await Promise.all([0, 1, 2, 3, 4].map(save));
    expect(
      await sc
        .jsonlFile(dir)
        .map(({ id }) => id)
        .collect(),
    ).toEqual([0, 1, 2, 3, 4]);
  });

  test('hosts with no settings of their own read, write and checkpoint there', async () => {
    const dir = newDir();
    for (const variable of Object.keys(s3.env)) if (!variable.endsWith('DISABLED')) vi.stubEnv(variable, undefined);
    const { sc } = await listeningContext(2);
    vi.unstubAllEnvs();
    sc.setCheckpointDir(`${dir}/checkpoints`);
    const random = sc
      .range(0, 200_000, 1, 3)
      .map(() => Math.random())
      .checkpoint();
    await random.saveAsTextFile(`${dir}/out`);
    expect(await sc.textFile(`${dir}/out`).map(Number).collect()).toEqual(await random.collect());
    expect((await everythingIn(`${dir}/checkpoints`)).filter((path) => /part-/.test(path))).toHaveLength(3);
    await sc.stop();
    expect(await everythingIn(`${dir}/checkpoints`)).toEqual([]);
  });

  test.each(['whole', 'partitions'])(
    'a kill of the driver at each step of a commit leaves the old or the new: %s',
    async (mode) => {
      await killAtEachStep(newDir(), mode, everythingIn);
    },
  );
});

test('S3: requests that fail, and responses that break off, are made again', async () => {
  let count = 0;
  const flaky = createServer((inbound, outbound) => {
    const turn = ++count % 4;
    if (turn === 1) return inbound.resume().on('end', () => outbound.writeHead(503).end());
    const onward = request(
      { port: s3.port, host: '127.0.0.1', path: inbound.url, method: inbound.method, headers: inbound.headers },
      (answer) => {
        outbound.writeHead(answer.statusCode, answer.headers);
        if (turn === 3 && answer.headers['content-length'] > 200_000)
          answer.once('data', (chunk) => outbound.write(chunk, () => outbound.destroy()));
        else answer.pipe(outbound);
      },
    );
    inbound.pipe(onward);
  });
  onTestFinished(() => void flaky.close());
  await once(flaky.listen(0, '127.0.0.1'), 'listening');
  vi.stubEnv('AWS_ENDPOINT_URL', `http://127.0.0.1:${flaky.address().port}`);
  const sc = ownContext({ maxTaskFailures: 1 });
  await sc.range(0, 3e6, 1, 2).saveAsTextFile('s3a://data/flaky');
  expect(await sc.textFile('s3://data/flaky', 8).map(Number).reduce(add)).toBe(4_499_998_500_000);
});

test('S3: `_SUCCESS` lists the parts, and what other tools add is read, but not a stray part', async () => {
  const sc = ownContext();
  await sc.range(0, 2, 1, 2).saveAsTextFile('s3://data/listed');
  const { Body } = await s3.client.send(new GetObjectCommand({ Bucket: 'data', Key: 'listed/_SUCCESS' }));
  expect(JSON.parse(await Body.transformToString()).manifest.files).toEqual(
    [0, 1].map((i) => expect.stringContaining(`part-0000${i}-`)),
  );
  await Promise.all([put('s3://data/listed/part-00001-stray', 'no'), put('s3://data/listed/zebra', 'added')]);
  expect(await sc.textFile('s3://data/listed').collect()).toEqual(['0', '1', 'added']);
  await expect(sc.range(1).saveAsTextFile('s3://data/listed', { singleFile: true, overwrite: true })).rejects.toThrow(
    'in one step',
  );
  await sc.range(0, 2, 1, 2).saveAsTextFile('s3://data/listed', { overwrite: true });
  const [, first, ...rest] = await everythingIn('s3://data/listed');
  await (await storeOf(first)).removeFile(first);
  expect(rest).toHaveLength(1);
  await expect(sc.textFile('s3://data/listed').count()).rejects.toThrow(`${first} is gone`);
});

test('a wrong bucket, key, port or user says what to check', async () => {
  const sc = ownContext();
  await expect(sc.textFile('s3://no-such-bucket/x').count()).rejects.toThrow('Check the name of the bucket');
  await expect(sc.textFile(`webhdfs://127.0.0.1:${s3.port}/x`).count()).rejects.toThrow(/HDFS/);
  vi.stubEnv('HADOOP_USER_NAME', 'nobody');
  await expect(sc.range(1).saveAsTextFile(`${hdfs.root}/denied`)).rejects.toThrow('Set HADOOP_USER_NAME');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'wrong');
  if (process.arch === 'x64' && !process.env.S3_SERVER)
    await expect(sc.textFile('s3://data/x').count()).rejects.toThrow('Access is denied');
});

test('HDFS: each split knows the hosts of its block', async () => {
  await ownContext().range(2e6).saveAsTextFile(`${hdfs.root}/blocks`, { singleFile: true });
  const splits = planSplits(await listFiles([`${hdfs.root}/blocks`], '/'), 3, 1);
  await addHosts(splits);
  expect(splits.map(([{ hosts }]) => hosts)).toEqual(Array(3).fill([expect.stringMatching(/127\.0\.0\.1|localhost/)]));
});
