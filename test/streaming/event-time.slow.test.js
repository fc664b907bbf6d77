import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { StreamingContext } from 'firesteel/streaming';
import { expect, onTestFinished, test } from 'vitest';
import { add, folder, sharedContext } from '../support/helpers.js';
import { manual, sorted } from '../support/streams.js';

const sc = sharedContext();
const [MINUTE, DAY] = [60_000, 86_400_000];
const T = Date.UTC(2024, 0, 1);
const BY_MINUTE = { windowMs: MINUTE, delayMs: 0 };

/** The lines of a log that has `count` rows, evenly over ten minutes. */
const logOf = (name, count) =>
  Array.from({ length: count }, (_, i) => `${name} ${T + Math.floor((i * 10 * MINUTE) / count)} ${'x'.repeat(95)}`);
const textOf = (lines) => `${lines.join('\n')}\n`;

/** Counts lines by their first word and their minute. */
function counted(lines, options) {
  const windows = lines.eventTimeWindows((line) => Number(line.split(' ')[1]), { ...BY_MINUTE, ...options });
  const totals = {};
  windows
    .countByKey((line) => line.split(' ')[0])
    .foreachRDD(async (rdd) => {
      for (const { key, value } of await rdd.collect()) totals[key] = (totals[key] ?? 0) + value;
    });
  return { windows, totals };
}

test('a backlog of two logs of the same ten minutes counts both, by the real clock', async () => {
  const ssc = new StreamingContext(sc, { batchMs: 20, checkpointDir: folder() });
  onTestFinished(() => ssc.stop());
  const dir = folder({ a: textOf(logOf('a', 12_000)), b: textOf(logOf('b', 12_000)) });
  const { windows, totals } = counted(ssc.textFileStream(dir));
  await ssc.start();
  await expect.poll(() => totals, { timeout: 30_000 }).toEqual({ a: 10_800, b: 10_800 });
  expect(windows.lateRows).toBe(0);
});

const STEPS = {
  nothing: (lines) => lines,
  'a filter that drops the start of one log': (lines) => lines.filter((line) => line < 'b' || line > `b ${T + 3e5}`),
  'a shuffle': (lines) => lines.repartition(3),
  'a sort': (lines) => lines.sortBy((line) => line),
  state: (lines) => lines.keyBy((line) => line[0]).mapWithState((_, line) => line),
  'a window': (lines) => lines.window(30, 30),
};
const SOURCES = {
  files: (ssc, logs) =>
    ssc.textFileStream(folder({ a: textOf(logs[0]), b: textOf(logs[1]) }), { maxBytesPerBatch: 8000 }),
  'whole files': (ssc, logs) =>
    ssc.fileStream(folder({ a: textOf(logs[0]), b: textOf(logs[1]) }), (paths) => sc.textFile(paths), {
      maxBytesPerBatch: 1,
    }),
  'a union': (ssc, logs) =>
    ssc.textFileStream(folder({ a: textOf(logs[0]) })).union(
      ssc.iterableStream(
        (async function* () {
          yield* logs[1];
        })(),
        { maxRowsPerBatch: 40 },
      ),
    ),
};

test.each(Object.keys(SOURCES).flatMap((source) => Object.keys(STEPS).map((step) => [source, step])))(
  'the watermark follows the slowest input of %s, through %s',
  async (source, step) => {
    const { ssc, tick } = manual(sc);
    const lines = STEPS[step](SOURCES[source](ssc, [logOf('a', 200), logOf('b', 200)]));
    const { windows, totals } = counted(lines, { idleMs: 20 });
    await ssc.start();
    await tick(15);
    expect([totals, windows.lateRows]).toEqual([{ a: 180, b: step.includes('filter') ? 80 : 180 }, 0]);
  },
);

test('windows are given as the slowest log is read, and the same ones if every batch is replayed', async () => {
  const dir = folder({ a: textOf(logOf('a', 100)), b: textOf(logOf('b', 100)) });
  async function batchesOf(failsFirst) {
    const [checkpointDir, batches] = [folder(), []];
    while (batches.length < 9) {
      const { ssc, tick } = manual(sc, { checkpointDir });
      const { windows } = counted(ssc.textFileStream(dir, { maxBytesPerBatch: 3000 }));
      windows
        .countByKey((line) => line[0])
        .foreachRDD(async (rdd, { id, isReplay }) => {
          if (failsFirst && !isReplay) throw new Error('the sink is down');
          batches[id] = sorted(await rdd.collect());
        });
      await ssc.start();
      await tick().catch((error) => expect(error.message).toBe('the sink is down'));
      await ssc.stop();
    }
    return batches;
  }
  const batches = await batchesOf(false);
  expect([batches.flat().length, batches.filter(({ length }) => length > 0).length > 2]).toEqual([18, true]);
  expect(await batchesOf(true)).toEqual(batches);
});

test('an input that is behind is waited for, until it has been idle for idleMs', async () => {
  const { ssc, tick } = manual(sc);
  const slow = [[`b ${T}`], [], [`b ${T + MINUTE}`]];
  const { windows } = counted(ssc.queueStream([[`a ${T + 5 * MINUTE}`]]).union(ssc.queueStream(slow)), { idleMs: 30 });
  await ssc.start();
  const minutes = [];
  for (let i = 0; i < 6; i++) minutes.push(await tick().then(() => (windows.watermarkMs - T) / MINUTE));
  expect(minutes).toEqual([0, 0, 1, 1, 1, 5]);
});

test('two logs that grow are followed at the pace of the slower', async () => {
  const [dir, { ssc, tick }] = [folder(), manual(sc)];
  const { windows } = counted(ssc.textFileStream(dir));
  await ssc.start();
  for (let i = 0; i < 8; i++) {
    appendFileSync(join(dir, 'a'), `a ${T + (i + 1) * 5 * MINUTE}\n`);
    if (i % 3 < 2) appendFileSync(join(dir, 'b'), `b ${T + i * MINUTE}\n`);
    await tick();
  }
  expect([windows.lateRows, windows.watermarkMs]).toEqual([0, T + 7 * MINUTE]);
});

test.each([
  ['never catches up', { maxBytesPerBatch: 5000 }, ''],
  ['has a clock that is stuck', {}, `stuck ${T}\n`],
])('a folder that %s still has its windows closed', async (_, options, extra) => {
  const [dir, { ssc, tick }] = [folder(), manual(sc)];
  const { totals } = counted(ssc.textFileStream(dir, options), { idleMs: 30 });
  await ssc.start();
  for (let i = 100; i < 160; i++) {
    writeFileSync(join(dir, `${i}`), `a ${T + i * MINUTE} ${'x'.repeat(6000)}\n${extra}`);
    if (i % 2 === 1) await tick();
  }
  expect(totals.a).toBeGreaterThan(5);
});

test('idle logs that grow and are compressed before the next batch have no late rows', async () => {
  const names = [...'abcdef'];
  const dir = folder(Object.fromEntries(names.map((name) => [`${name}.log`, `${name} ${T}\n`])));
  const { ssc, tick } = manual(sc);
  const { windows, totals } = counted(ssc.textFileStream(dir, { maxBytesPerBatch: 50_000 }), { idleMs: 10 });
  await ssc.start();
  await tick(4);
  for (const name of names) {
    const log = join(dir, `${name}.log`);
    writeFileSync(`${log}.1.gz`, gzipSync(readFileSync(log) + textOf(logOf(name, 1000))));
    rmSync(log);
  }
  await tick(9);
  expect([Object.values(totals), windows.lateRows]).toEqual([Array(6).fill(901), 0]);
});

test('no window closes before the quiet logs among many files have been looked at', async () => {
  const names = Array.from({ length: 400 }, (_, i) => `${i}.log`);
  const dir = folder(Object.fromEntries(names.map((name) => [name, `old ${T}\n`])));
  const { ssc, tick } = manual(sc, { backPressure: false });
  const { windows, totals } = counted(ssc.textFileStream(dir), { idleMs: 10 });
  await ssc.start();
  await tick(3);
  for (let minute = 1; minute <= 3; minute++) {
    for (let i = minute; i < 400; i += 40) appendFileSync(join(dir, names[i]), `quiet ${T + minute * MINUTE}\n`);
    appendFileSync(join(dir, 'busy.log'), `busy ${T + (minute + 1) * MINUTE}\n`);
    await tick(4);
  }
  expect([totals, windows.lateRows]).toEqual([{ old: 400, quiet: 30, busy: 2 }, 0]);
});

/** Gives each batch of times to a new program on one checkpoint. Returns the windows, by their minutes, and the late rows. */
async function afterRestarts(batches, checkpointDir = folder()) {
  const [given, late] = [[], []];
  for (const batch of batches) {
    const { ssc, gather, tick } = manual(sc, { checkpointDir });
    const windows = ssc.queueStream([batch]).eventTimeWindows((at) => at, BY_MINUTE);
    const outputs = [windows.countByKey(() => 'n', { partitions: 1 }), windows.late()].map(gather);
    await ssc.start();
    await tick();
    await ssc.stop();
    given.push(...outputs[0].flat().map(({ startMs, value }) => [(startMs - T) / MINUTE, value]));
    late.push(...outputs[1].flat());
  }
  return { given: Object.fromEntries(given), late };
}

const minutes = (...all) => all.map((minute) => T + minute * MINUTE);

test.each([
  ['microseconds', T * 1e3],
  ['nanoseconds', T * 1e6],
  ['infinity', Infinity],
  ['the year 9999', Date.UTC(9999, 11, 31)],
  ['the year 1', Date.parse('0001-01-01')],
  ['seconds', Math.floor(Date.now() / 1000)],
])('a time in %s is set aside wherever it comes, and the rest count', async (_, bad) => {
  const batches = [[bad], [bad, ...minutes(0, 0)], [bad], [...minutes(1), bad], minutes(2)];
  expect(await afterRestarts(batches)).toEqual({ given: { 0: 2, 1: 1 }, late: [bad, bad, bad, bad] });
});

test.each([0, Date.now() + 3650 * DAY])('the time %d is set aside beside the times of a stream', async (bad) => {
  const batches = [[bad, ...minutes(0)], [bad], minutes(1, 2)];
  expect(await afterRestarts(batches)).toEqual({ given: { 0: 1, 1: 1 }, late: [bad, bad] });
});

test.each([
  ['a year on, among others', [[T, T + 365 * DAY, T], [], []]],
  ['a year on, alone', [minutes(0, 0), [T + 365 * DAY]]],
  ['an hour ahead of the clock, before a silence', [minutes(0, 0), [Date.now() + 60 * MINUTE], [], []]],
  ['years ahead of the clock, as the first', [[Date.now() + 3650 * DAY], [], minutes(0, 0)]],
  ['a month ahead of the clock, in a burst', [minutes(0, 0), Array(9).fill(Date.now() + 30 * DAY), []]],
])('a row that is %s closes no window', async (_, first) => {
  expect(await afterRestarts([...first, minutes(0, 1, 2)])).toEqual({ given: { 0: 3, 1: 1 }, late: [] });
});

test.each([
  [60, 60, 0],
  [1, 10, 0],
  [1, 10, 5000],
])(
  'with windows of %d minutes, rows %d minutes ahead make no others late, if those are %d ms ahead',
  async (length, lead, skewMs) => {
    const ssc = new StreamingContext(sc, { batchMs: 20 });
    onTestFinished(() => ssc.stop());
    const punctual = () => Array(20).fill(Date.now() + skewMs);
    const queue = [punctual(), [...punctual(), ...Array(3).fill(Date.now() + lead * MINUTE)], [], punctual()];
    const windows = ssc.queueStream(queue).eventTimeWindows((at) => at, { windowMs: length * MINUTE, delayMs: MINUTE });
    const watermarks = [];
    windows.late().foreachRDD(() => watermarks.push(windows.watermarkMs));
    await ssc.start();
    await expect.poll(() => watermarks.length, { timeout: 30_000 }).toBeGreaterThan(3);
    expect(watermarks[3]).toBeLessThanOrEqual(Date.now() + skewMs - MINUTE);
    expect(windows.lateRows).toBe(0);
  },
);

test('on a ManualClock, rows that start at the present may run ahead of it', async () => {
  const startMs = Date.now();
  const { given } = await afterRestarts([[startMs], [startMs + 2 * MINUTE]]);
  expect(Object.values(given)).toEqual([1]);
});

test('a real gap closes the windows before it, and the rows after it count', async () => {
  const later = 400 * 24 * 60;
  const { given, late } = await afterRestarts([minutes(0, 0), minutes(later), [], minutes(0, later, later + 1)]);
  expect({ given, late }).toEqual({ given: { 0: 2, [later]: 2 }, late: [T] });
});

test.each([
  ['the future', Date.UTC(2060, 0, 1)],
  ['1970', 0],
])('a stream whose times are all in %s works', async (_, startMs) => {
  const { given, late } = await afterRestarts([[startMs], [startMs], [startMs + MINUTE]]);
  expect([Object.values(given), late]).toEqual([[2], []]);
});

test('a history that runs through 1970 keeps the rows of that January', async () => {
  const { given, late } = await afterRestarts([[-400 * DAY, DAY, T - 9 * MINUTE, T - 8 * MINUTE, T]]);
  expect([Object.keys(given).length, late]).toEqual([4, []]);
});

test('times that are all in the wrong unit are an error', async () => {
  await expect(afterRestarts([Array(100).fill(T * 1000)])).rejects.toThrow('divide microseconds by 1000');
});

test('a checkpoint of version 1 whose watermark a time in microseconds had moved recovers', async () => {
  const checkpointDir = folder();
  cpSync(join(import.meta.dirname, 'version-1/poisoned'), checkpointDir, { recursive: true });
  expect(await afterRestarts([[], minutes(2, 2), minutes(3)], checkpointDir)).toEqual({ given: { 2: 2 }, late: [] });
});

test('stop() gives the open windows if there is no checkpoint, and else keeps them', async () => {
  async function given(checkpointDir) {
    const { ssc, gather, tick } = manual(sc, { checkpointDir });
    const times = ssc.queueStream([minutes(0, 0, 1), minutes(1, 1)]);
    const byMinute = (rows) => rows.eventTimeWindows((at) => at, BY_MINUTE).countByKey(() => 'n');
    const values = (results) => results.map(({ value }) => value);
    const sessions = times
      .keyBy(() => 1)
      .mapWithState((_, at, state) => state.update(at), {
        timeoutMs: 50,
        onTimeout: () => 1,
      });
    const outputs = [
      values(byMinute(times)),
      times.countByWindow(70, 70),
      times.countByWindow(110, 110),
      values(byMinute(times.window(50, 50))),
      values(byMinute(times)).reduceByWindow(add, 1000, 1000),
      sessions,
    ].map(gather);
    await ssc.start();
    await tick(2);
    await ssc.stop();
    return outputs.map((batches) => batches.flat().reduce(add, 0));
  }
  expect([await given(), await given(folder())]).toEqual([
    [5, 5, 5, 5, 5, 0],
    [2, 0, 0, 0, 0, 0],
  ]);
});
