import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { everyState } from '../support/every-state.js';
import { CLI, filesUnder, folder, node, project, ROOT, sharedContext, start } from '../support/helpers.js';
import { manual, sorted } from '../support/streams.js';

const sc = sharedContext();
const count = (values, state = 0) => state + values.length;
const longest = (values, state = 0) => Math.max(state, values.length);

test('counts are exact after the driver and executors are killed at random', async () => {
  const { status, stdout, stderr } = await node(ROOT, ['test/streaming/chaos.js', '5'], { FIRESTEEL_LOCAL_DIR: '' });
  expect([status, stderr, stdout]).toEqual([0, '', expect.stringContaining('are exact')]);
}, 120_000);

test('a failed batch is run again with the same id and input, by a mended function, and its files are saved once', async () => {
  const [dir, seen] = [folder({ 'in/a': 'x\ny\n' }), []];
  async function run(check) {
    const { ssc, tick } = manual(sc, { checkpointDir: join(dir, 'state') });
    const lines = ssc.textFileStream(join(dir, 'in'));
    lines.saveAsTextFiles(join(dir, 'out'));
    lines.map(check).foreachRDD(async (rdd, batch) => seen.push([batch, await rdd.collect()]));
    await ssc.start();
    await tick().finally(() => ssc.stop());
  }
  await expect(run((line) => line.a.b)).rejects.toMatchObject({ code: 'JOB_FAILED', cause: expect.any(TypeError) });
  writeFileSync(join(dir, 'in/b'), 'z\n');
  await run((line) => line);
  expect(seen).toEqual([
    [{ id: 0, timeMs: 10, isReplay: true }, ['x', 'y']],
    [{ id: 1, timeMs: 20, isReplay: false }, ['z']],
  ]);
  expect(await sc.textFile(join(dir, 'out')).collect()).toEqual(['x', 'y', 'z']);
});

const HEAD = `import { Context } from 'firesteel';
  import { StreamingContext } from 'firesteel/streaming';
  const ssc = new StreamingContext(new Context({ master: 'local[1]' }), { batchMs: Number(process.argv[2]), checkpointDir: 'state' });`;

test('rows that were received before a kill come from the log, even where that is cut short', async () => {
  const dir = project({
    'job.mjs': `${HEAD}
      async function* items() {
        if (process.argv[2] === '10') return;
        yield* [{ at: new Date(5) }, 2n, 'lost'];
        process.kill(process.pid, 'SIGKILL');
      }
      ssc.iterableStream(items()).foreachRDD(async (rdd) => { console.log(await rdd.collect()); await ssc.stop(); });
      await ssc.start();`,
  });
  await node(dir, ['job.mjs', '100000']);
  const [segment] = filesUnder(join(dir, 'state/received'));
  writeFileSync(segment, readFileSync(segment).subarray(0, -2));
  expect(await node(dir, ['job.mjs', '10'])).toMatchObject({
    status: 0,
    stdout: '[ { at: 1970-01-01T00:00:00.005Z }, 2n ]\n',
  });
  expect((await node(dir, ['job.mjs', '10'])).stdout).toBe('[]\n');
});

test('a second driver is refused, and one that was paused and replaced can commit no more', async () => {
  const dir = project({
    'job.mjs': `${HEAD} ssc.queueStream([]).foreachRDD((_, { id }) => console.log(id)); await ssc.start();`,
  });
  const first = start(dir, process.execPath, ['job.mjs', '50']);
  await expect.poll(() => first.output.stdout, { timeout: 20_000 }).toContain('1');
  expect(await node(dir, ['job.mjs', '50'])).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('Another driver is using'),
  });
  first.child.kill('SIGSTOP');
  const second = start(dir, process.execPath, ['job.mjs', '50']);
  await expect.poll(() => second.output.stdout, { timeout: 40_000 }).not.toBe('');
  first.child.kill('SIGCONT');
  expect(await first.done).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('no longer holds the checkpoint'),
  });
  expect(second.child.exitCode).toBeNull();
  second.child.kill('SIGKILL');
  await second.done;
});

test('a changed graph is refused where its state no longer fits, and loses nothing', async () => {
  const checkpointDir = folder();
  async function run(build) {
    const { ssc, gather, tick } = manual(sc, { checkpointDir });
    const [batches] = build(ssc.queueStream([[['k', 1]]])).map(gather);
    await ssc.start();
    await tick();
    await ssc.stop();
    return batches[0];
  }
  const both = (pairs) => [pairs.updateStateByKey(count), pairs.updateStateByKey(longest)];
  await run((pairs) => [...both(pairs), pairs.window(20)]);
  const refused = [
    [(pairs) => both(pairs), 'window.1 is gone'],
    [(pairs) => [...both(pairs), pairs.window(30)], /had \{"windowMs":20.*now has \{"windowMs":30/],
    [(pairs) => [...both(pairs), pairs.window(20), pairs.window(20)], 'is new. Give it a `name`'],
    [(pairs) => both(pairs.window(20)), 'read queueStream.1, and now reads window.1'],
    [(pairs) => [pairs.updateStateByKey(longest), pairs.updateStateByKey(count), pairs.window(20)], 'changed places'],
  ];
  for (const [build, message] of refused) await expect(run(build)).rejects.toThrow(message);
  const added = (pairs) => pairs.updateStateByKey(count, { name: 'more' });
  expect(await run((pairs) => [...both(pairs.filter(() => true)), added(pairs), pairs.window(20)])).toEqual([['k', 2]]);
});

function versionOne() {
  const dir = folder();
  cpSync(join(import.meta.dirname, 'version-1'), dir, { recursive: true });
  return {
    state: join(dir, 'state'),
    open: () => everyState(sc, join(dir, 'state'), join(dir, 'in'), ['a', 'lengthy']),
  };
}

test('a checkpoint of version 1 opens', async () => {
  const { tick, outputs } = await versionOne().open();
  await tick(5);
  expect(outputs.totals.at(-1)).toEqual([
    ['a', 3],
    ['bb', 1],
    ['ccc', 1],
    ['lengthy', 1],
  ]);
  expect(sorted(outputs.sessions.flat())).toEqual(sorted(outputs.totals.at(-1)));
  expect(outputs.window[1]).toEqual(['a', 'bb', 'a', 'ccc', 'a', 'lengthy']);
  expect(outputs.lengths.flat()).toEqual([{ key: 'n', startMs: 0, endMs: 5, value: 5 }]);
});

test('a checkpoint that is damaged, incomplete or too new is refused by name', async () => {
  const edited = (change) => (state) =>
    writeFileSync(join(state, 'checkpoint.json'), change(readFileSync(join(state, 'checkpoint.json'), 'utf8')));
  const runs = (state) =>
    readdirSync(join(state, 'data')).flatMap((name) => (name.endsWith('.state') ? join(state, 'data', name) : []));
  const damages = [
    [edited((text) => text.slice(0, 100)), 'is damaged'],
    [edited((text) => text.replace('"read":', '"read":1')), 'has been edited'],
    [edited((text) => text.replace('"version":1', '"version":3')), 'Upgrade firesteel'],
    [(state) => rmSync(join(state, 'checkpoint.json')), 'lacks its file checkpoint.json'],
    [(state) => rmSync(runs(state)[0]), 'lacks its file'],
    [(state) => runs(state).map((file) => writeFileSync(file, readFileSync(file).fill(9, 9, 10))), '.state is damaged'],
  ];
  for (const [damage, message] of damages) {
    const { state, open } = versionOne();
    damage(state);
    await expect(open().then(({ tick }) => tick())).rejects.toThrow(message);
  }
});

test('the example counts words, and goes on after a restart', async () => {
  const dir = project({ 'in/a.txt': 'to be or not to be\n' });
  for (const expected of ['2 be', '3 be']) {
    const { child, output, done } = start(dir, process.execPath, [
      CLI,
      'submit',
      join(ROOT, 'examples/streaming-word-count.ts'),
      'in',
      'state',
    ]);
    await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain(expected);
    child.kill('SIGINT');
    expect(await done).toMatchObject({ status: 0, stderr: '' });
    writeFileSync(join(dir, 'in/b.txt'), 'be\n');
  }
});
