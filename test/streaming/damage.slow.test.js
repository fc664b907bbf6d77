import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { framesIn, versionOneFramesIn, writeHeader } from '../../dist/streaming/sources/log-frames.js';
import { everyState } from '../support/every-state.js';
import { filesUnder, folder, SEEDED, sharedContext } from '../support/helpers.js';
import { manual, sorted } from '../support/streams.js';

const sc = sharedContext({ executorMemory: '256m' });

/** A place in a file, often near one of its ends, and either the bit to flip there or that it is cut there. */
const DAMAGE = fc.record({
  place: fc.oneof(fc.nat(1e6), fc.integer({ min: -24, max: 24 })),
  bit: fc.option(fc.nat(7), { freq: 4 }),
});

function damaged(bytes, { place, bit }) {
  const at = ((place % bytes.length) + bytes.length) % bytes.length;
  return bit === null ? bytes.subarray(0, at) : Buffer.from(bytes).fill(bytes[at] ^ (1 << bit), at, at + 1);
}

/** Runs on copies of a checkpoint, each with one damaged file of each kind in turn. */
async function checkDamage(checkpoint, kinds, run) {
  function copy() {
    const dir = folder();
    cpSync(checkpoint, dir, { recursive: true });
    return dir;
  }
  const expected = await run(copy());
  for (const kind of kinds) {
    const names = filesUnder(checkpoint)
      .filter((path) => kind.test(path))
      .map((path) => relative(checkpoint, path));
    let refused = 0;
    const property = fc.asyncProperty(fc.nat(names.length - 1), DAMAGE, async (index, damage) => {
      const dir = copy();
      const path = join(dir, names[index]);
      writeFileSync(path, damaged(readFileSync(path), damage));
      const outcome = await run(dir).catch((error) => error);
      if (!(outcome instanceof Error)) return void expect(outcome).toEqual(expected);
      refused++;
      expect(outcome.message).toContain(basename(path));
    });
    await fc.assert(property, { ...SEEDED, numRuns: 20 });
    expect(refused).toBeGreaterThan(5);
  }
}

test('a damaged file of a checkpoint gives the right rows, or an error that names it', async () => {
  const inbox = folder(Object.fromEntries(Array.from({ length: 70 }, (_, i) => [`f${i}`, `w${i}\n`])));
  async function run(checkpointDir, received = [], failingId = -1) {
    const { ssc, tick } = manual(sc, { checkpointDir });
    async function* items() {
      yield* received;
    }
    const words = ssc
      .textFileStream(inbox)
      .union(ssc.iterableStream(items(), { maxRowsPerBatch: 10 }))
      .union(ssc.queueStream(received.slice(0, 2).map((word) => [word])));
    const outputs = [];
    const counts = words.keyBy((word) => word).updateStateByKey((all, n = 0) => n + all.length, { partitions: 1 });
    words.foreachRDD((_, { id }) => id === failingId && Promise.reject(new Error('the sink is down')));
    for (const stream of [counts, words.window(30)])
      stream.foreachRDD(async (rdd) => outputs.push(sorted(await rdd.collect())));
    await ssc.start();
    await tick(2).finally(() => ssc.stop());
    return outputs;
  }
  // It has state, a window, the table of files, a batch to replay, and rows that were received after that.
  const checkpoint = folder();
  const received = Array.from({ length: 25 }, (_, i) => `r${i}`);
  await expect(run(checkpoint, received, 1)).rejects.toThrow('the sink is down');
  await checkDamage(checkpoint, [/checkpoint\.json$/, /\.state$/, /\.objects$/, /data.*\.json$/, /received/], run);
}, 120_000);

test('so does one of version 1', async () => {
  const old = join(import.meta.dirname, 'version-1');
  await checkDamage(join(old, 'state'), [/\.(json|state|objects)$/], async (dir) => {
    const { ssc, tick, outputs } = await everyState(sc, dir, join(old, 'in'), ['a', 'lengthy']);
    await tick(4).finally(() => ssc.stop());
    return outputs;
  });
}, 120_000);

test('a state file that ends in zeros is not taken for an empty one', async () => {
  const dir = folder();
  cpSync(join(import.meta.dirname, 'version-1'), dir, { recursive: true });
  const path = join(dir, 'state/data/f89028cfa27f4f785e.state');
  writeFileSync(path, readFileSync(path).fill(0, 27));
  const { tick } = await everyState(sc, join(dir, 'state'), join(dir, 'in'), []);
  await expect(tick()).rejects.toThrow(`${path} is damaged`);
});

const ROWS = ['a', 'bc\0', '\0\0\0\0', 'defg'].map((text) => Buffer.from(text));

test.each([
  [2, framesIn, 12, writeHeader],
  [
    1,
    versionOneFramesIn,
    8,
    (frame) => {
      frame.writeUInt32LE(frame.length - 8);
      frame.writeUInt32LE(crc32(frame.subarray(8)), 4);
    },
  ],
])(
  'in a segment of version %d that a crash left open, every flip shows and a cut keeps the whole frames',
  (_, read, size, seal) => {
    const frames = ROWS.map((rows) => Buffer.concat([Buffer.alloc(size), rows]));
    for (const frame of frames) seal(frame);
    const bytes = Buffer.concat(frames);
    const whole = read(bytes);
    expect(whole.map(([start, end]) => bytes.subarray(start, end))).toEqual(ROWS);
    expect(read(Buffer.concat([bytes, Buffer.alloc(600)]))).toEqual(whole);
    for (let place = 0; place < bytes.length; place++) {
      expect(read(bytes.subarray(0, place))).toEqual(whole.filter(([, end]) => end <= place));
      for (let bit = 0; bit < 8; bit++) expect(read(damaged(bytes, { place, bit }))).toBeUndefined();
    }
  },
);
