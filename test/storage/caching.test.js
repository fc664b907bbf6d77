import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readBlock } from '../../dist/storage/block.js';
import { BlockStore } from '../../dist/storage/block-store.js';
import { PAGE_BYTES } from '../../dist/storage/pages.js';
import { add, filesUnder, folder, node, ownContext, project, record } from '../support/helpers.js';

/** An RDD that logs each partition that it computes, and a function that reads the log. */
function logged(sc, rows, partitions) {
  const log = join(folder({ log: '' }), 'log');
  const rdd = sc.range(0, rows, 1, partitions).mapPartitionsWithIndex(function* (index, numbers) {
    appendFileSync(log, `${index}`);
    for (const x of numbers) yield x + 0.5;
  });
  return [rdd, () => [...readFileSync(log, 'utf8')].sort().join('')];
}

describe('cache', () => {
  test('computes each partition once, when it is first needed, even for two jobs at a time', async () => {
    const localDir = folder();
    const [rdd, computed] = logged(ownContext({ localDir }), 400_000, 4);
    await rdd.cache().first();
    expect(computed()).toBe('0');
    expect(await Promise.all([rdd.count(), rdd.keyBy(Math.sign).countByKey()])).toEqual([
      400_000,
      new Map([[1, 400_000]]),
    ]);
    expect([computed(), filesUnder(localDir)]).toEqual(['0123', []]);
    await rdd.unpersist().count();
    expect(computed()).toBe('00112233');
  });

  test.each([
    ['MEMORY_AND_DISK', /^01234567$/, true],
    ['DISK_ONLY', /^01234567$/, true],
    ['MEMORY_ONLY', /^0{1,2}1{1,2}2{1,2}3{1,2}4{1,2}5{1,2}6{1,2}77$/, false],
  ])('%s, with more rows than memory', async (level, expected, leavesFiles) => {
    const localDir = folder();
    const [rdd, computed] = logged(ownContext({ localDir, executorMemory: '64m' }), 4e6, 8);
    rdd.persist(level);
    expect([await rdd.sum(), await rdd.sum()]).toEqual([8e12, 8e12]);
    expect(computed()).toMatch(expected);
    expect(computed().length).toBeLessThan(16);
    await expect.poll(() => filesUnder(localDir).length > 0).toBe(leavesFiles);
    rdd.unpersist();
    await expect.poll(() => filesUnder(localDir)).toEqual([]);
  });

  test('a block that is lost is computed again, alone', async () => {
    const localDir = folder();
    const [rdd, computed] = logged(ownContext({ localDir }), 30, 3);
    await rdd.persist('DISK_ONLY').count();
    rmSync(filesUnder(localDir)[0]);
    expect([await rdd.count(), computed().length]).toEqual([30, 4]);
  });

  test('a job that is cancelled while a partition is being cached leaves no half of it', async () => {
    const sc = ownContext();
    const started = join(folder(), 'started');
    const slowOnce = (x) => {
      if (x !== 50_000 || existsSync(started)) return x;
      appendFileSync(started, '');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
      return x;
    };
    const cached = sc.range(0, 1e5, 1, 1).map(slowOnce).cache();
    const aborter = new AbortController();
    const cancelled = expect(sc.withSignal(aborter.signal, () => cached.count())).rejects.toThrow('aborted');
    await expect.poll(() => existsSync(started), { timeout: 20_000 }).toBe(true);
    aborter.abort();
    await cancelled;
    expect(await cached.count()).toBe(1e5);
  });
});

test('the store evicts the least recently used, but no pinned block and none of the same RDD', () => {
  const dir = folder();
  const store = new BlockStore(3 * PAGE_BYTES, () => {});
  const put = (exchangeId, name) => {
    const block = { file: join(dir, name), sizeBytes: 8 + name.length };
    store.add({ exchangeId, file: block.file, level: 'MEMORY_AND_DISK' }, { ...block, batches: [Buffer.from(name)] });
    return block;
  };
  const textOf = (block) => Array.from(readBlock(block), (batch) => Buffer.from(batch).toString()).join();
  const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((name) => put(1, name));
  expect(readdirSync(dir)).toEqual(['d']);
  const unpin = store.pin(a);
  store.pin({ ...b })();
  put(2, 'e');
  expect(readdirSync(dir)).toEqual(['c', 'd']);
  store.remove(a.file);
  for (const name of 'fg') put(2, name);
  expect([[a, b, c, d].map(textOf), readdirSync(dir)]).toEqual([
    ['a', 'b', 'c', 'd'],
    ['b', 'c', 'd', 'g'],
  ]);
  unpin();
  put(2, 'h');
  expect(readdirSync(dir)).not.toContain('h');
});

describe('checkpoint', () => {
  test('is not mixed with a source of its own that came back different', async () => {
    const sc = ownContext();
    const random = sc
      .range(0, 20, 1, 2)
      .map((x) => [x, Math.random()])
      .cache();
    const saved = random.mapValues(Number).localCheckpoint();
    expect(
      await saved
        .join(random)
        .filter(([, [a, b]]) => a === b)
        .count(),
    ).toBe(20);
    process.kill(
      await sc
        .range(1)
        .map(() => process.pid)
        .first(),
      'SIGKILL',
    );
    await expect(saved.join(random).count()).rejects.toThrow('came back different');
    expect([await saved.count(), await random.count()]).toEqual([20, 20]);
  });

  test('computes once, cuts the lineage, keeps the partitioning, and outlives the executor', async () => {
    const dir = folder();
    const sc = ownContext();
    sc.setCheckpointDir(dir);
    const [rdd, computed] = logged(sc, 90_000, 3);
    const saved = rdd.keyBy(Math.floor).partitionBy(2).checkpoint();
    const sums = saved.reduceByKey(add);
    expect(await Promise.all([sums.count(), saved.count()])).toEqual([90_000, 90_000]);
    expect([saved.isCheckpointed(), filesUnder(dir).length]).toEqual([true, 2]);
    expect(await sums.toDebugString()).toMatch(/^\(2\) reduceByKey.*\n\(2\) partitionBy.*\[checkpoint\]$/);

    process.kill(
      await sc
        .range(1)
        .map(() => process.pid)
        .first(),
      'SIGKILL',
    );
    const stages = record(sc, 'stageStart');
    expect([await sums.count(), computed(), stages.length]).toEqual([90_000, '012', 1]);
    rmSync(filesUnder(dir)[0]);
    await expect(sums.count()).rejects.toThrow('part of a checkpoint');
    await sc.stop();
    expect(readdirSync(dir)).toEqual([]);
  });
});

test('what the program can no longer reach is freed while it runs', async () => {
  const job = `
    import { readdirSync } from 'node:fs';
    import { setTimeout as sleep } from 'node:timers/promises';
    import { Context } from 'firesteel';
    const sc = new Context();
    const files = () => readdirSync('scratch', { recursive: true }).filter((name) => /(task|parcel|part)-/.test(name)).length;
    const shuffled = () => sc.range(0, 1e5, 1, 2).keyBy(Number).groupByKey();
    async function work() {
      const table = sc.broadcast(new Float64Array(1e5));
      const closing = sc.resource(() => 0, () => console.log('disposed'));
      await shuffled().map(() => table.value[closing.value]).persist('DISK_ONLY').localCheckpoint().count();
    }
    const kept = shuffled();
    await kept.count();
    await work();
    const most = files();
    while (files() > 2) await sleep(50);
    await sleep(300);
    console.log(most > 4, files());`;
  const { stdout } = await node(project({ 'job.mjs': job }), ['job.mjs']);
  expect(stdout).toMatch(/^(disposed\n)+true 2\n$/);
});
