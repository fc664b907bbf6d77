import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { StreamingContext } from 'firesteel/streaming';
import { expect, onTestFinished, test } from 'vitest';
import { filesUnder, folder, ownContext, sharedContext } from '../support/helpers.js';
import { manual } from '../support/streams.js';

const sc = sharedContext();

function byTheClock(options) {
  const ssc = new StreamingContext(sc, options);
  onTestFinished(() => ssc.stop());
  return ssc;
}

test('batches of small files grow, and grow again after a slow one', async () => {
  const dir = folder(Object.fromEntries(Array.from({ length: 3000 }, (_, i) => [i, 'a\n'])));
  const [ssc, sizes] = [byTheClock({ batchMs: 1000 }), []];
  ssc
    .fileStream(dir, (paths) => sc.parallelize([paths.length], 1))
    .foreachRDD(async (rdd) => {
      if (!(await rdd.isEmpty())) sizes.push(await rdd.sum());
      if (sizes.length === 1) await sleep(2000);
    });
  await ssc.start();
  await expect.poll(() => Math.max(...sizes) > 1.5 * sizes[0], { timeout: 20_000 }).toBe(true);
  expect(sizes[1]).toBeLessThan(sizes[0]);
});

const CLEANERS = {
  folders: (dir) => readdirSync(dir).map((name) => rmSync(join(dir, name), { recursive: true })),
  files: (dir) => filesUnder(dir).map((path) => rmSync(path, { force: true })),
};

test.each([
  ['folders', true],
  ['folders', false],
  ['files', false],
])(
  'a stream outlives a cleaner of temporary %s, between batches and in one (checkpoint: %s)',
  async (kind, hasCheckpoint) => {
    const [localDir, dir] = [folder(), folder()];
    const cleaned = ownContext({ localDir });
    const { ssc, gather, tick } = manual(cleaned, { checkpointDir: hasCheckpoint ? folder() : undefined });
    const lines = ssc.textFileStream(dir);
    const totals = gather(lines.keyBy(() => 'n').updateStateByKey((all, n = 0) => n + all.length));
    const window = lines.window(30);
    window.foreachRDD((_, { id }) => id === 2 && CLEANERS[kind](localDir));
    const windows = gather(window);
    await ssc.start();
    for (const name of 'abcd') {
      writeFileSync(join(dir, name), `${name}\n`);
      await tick();
      if (name === 'a') CLEANERS[kind](localDir);
    }
    expect(totals.flat().map(([, n]) => n)).toEqual([1, 2, 3, 4]);
    expect(windows.map((rows) => rows.join(''))).toEqual(['a', 'ab', 'abc', 'bcd']);
    await cleaned.stop();
    await ssc.stop();
    expect(readdirSync(localDir)).toEqual([]);
  },
);

/** Runs a sliding window whose output takes `delayOf(id)`, until `isDone`. Gives the times of its windows, and their rows. */
async function slide(options, delayOf, isDone) {
  const [ssc, times, rows] = [byTheClock({ batchMs: 100, ...options }), [], []];
  const queue = Array.from({ length: 200 }, (_, i) => [i]);
  ssc
    .queueStream(queue)
    .window(5000, 100)
    .foreachRDD(async (rdd, { id, timeMs }) => {
      rows.push(await rdd.collect());
      times.push(timeMs);
      await sleep(delayOf(id));
    });
  await ssc.start();
  await expect.poll(() => isDone(times), { timeout: 30_000 }).toBe(true);
  await ssc.stop();
  expect(new Set(rows.flat()).size).toBe(200 - queue.length);
  return times.slice(1).map((timeMs, i) => timeMs - times[i]);
}

test('a sliding window gives every step, however far behind the clock it falls', async () => {
  const steps = await slide(
    {},
    (id) => (id === 0 ? 4000 : 0),
    (times) => times.length > 20,
  );
  expect(new Set(steps)).toEqual(new Set([100]));
});

test('with maxLagMs it leaves steps out to keep up, and loses no row', async () => {
  const steps = await slide(
    { maxLagMs: 200 },
    () => 500,
    (times) => times.length > 3,
  );
  expect(Math.max(...steps)).toBeGreaterThan(100);
});
