// The steps of logrotate, taken one at a time. test/integration/logrotate.test.js has the real program.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { local } from '../../dist/stores/local.js';
import { startS3StandIn } from '../servers/s3-stand-in.js';
import { listeningContext } from '../support/cluster.js';
import { folder, ownContext, SEEDED, sharedContext } from '../support/helpers.js';
import { logReader } from '../support/rotation.js';
import { manual } from '../support/streams.js';

const sc = sharedContext();

/** Rotates `app.log`, and yields wherever a batch could see the work half done. */
function* rotate(dir, count, { copytruncate, compress, delaycompress, dateext }) {
  const at = (name) => join(dir, name);
  const nameOf = (age) => at(dateext ? `app.log-${20270101 + count - age}` : `app.log.${age}`);
  function* gzip(path) {
    if (!fs.existsSync(path)) return;
    const bytes = gzipSync(fs.readFileSync(path));
    fs.writeFileSync(`${path}.gz`, bytes.subarray(0, -9));
    yield;
    fs.appendFileSync(`${path}.gz`, bytes.subarray(-9));
    yield;
    fs.rmSync(path);
  }
  if (compress && delaycompress) yield* gzip(nameOf(dateext ? 2 : 1));
  for (let age = count; age > 0 && !dateext; age--)
    for (const end of ['', '.gz'])
      if (fs.existsSync(nameOf(age) + end)) fs.renameSync(nameOf(age) + end, nameOf(age + 1) + end);
  yield;
  if (copytruncate) {
    const bytes = fs.readFileSync(at('app.log'));
    fs.writeFileSync(nameOf(1), bytes.subarray(0, bytes.length >> 1));
    yield;
    fs.appendFileSync(nameOf(1), bytes.subarray(bytes.length >> 1));
    yield;
  } else fs.renameSync(at('app.log'), nameOf(1));
  fs.writeFileSync(at('app.log'), '');
  yield;
  if (compress && !delaycompress) yield* gzip(nameOf(1));
}

const rotateAtOnce = (...args) => [...rotate(...args)];

async function checkRotations(numRuns) {
  const flag = fc.boolean();
  const property = fc.asyncProperty(
    fc.record({ copytruncate: flag, compress: flag, delaycompress: flag, dateext: flag }),
    fc.constantFrom(1, 700),
    fc.constantFrom(undefined, 5000),
    fc.infiniteStream(fc.constantFrom('nothing', 'nothing', 'nothing', 'batch', 'batch', 'restart', 'failure')),
    async (options, width, maxBytesPerBatch, moves) => {
      const [dir, written] = [folder(), []];
      let fails = false;
      const onBatch = () => fails && Promise.reject(new Error('the sink is down'));
      const reader = await logReader(sc, dir, { maxBytesPerBatch, onBatch });
      let isDown = false;
      async function move() {
        const { value } = moves.next();
        if (value === 'nothing') return;
        if (value === 'restart' || isDown) await reader.restart();
        fails = isDown = value === 'failure';
        await reader.tick().catch((error) => expect(error.message).toBe('the sink is down'));
        fails = false;
      }
      for (let count = 1; count <= 4; count++) {
        for (let i = 0; i < 3; i++) {
          const lines = Array.from({ length: 4 }, (_, j) => `${written.length + j} ${'é'.repeat(width)}`);
          if (i === 0) lines.unshift('every log starts like this');
          written.push(...lines);
          fs.appendFileSync(join(dir, 'app.log'), `${lines.join('\r\n')}\r\n`);
          await move();
        }
        for (const _ of rotate(dir, count, options)) await move();
      }
      await reader.restart();
      await reader.tick(maxBytesPerBatch ? 20 : 2);
      expect(reader.lines().map((line) => line.replace(/é+/, (all) => all.length))).toEqual(
        written.sort().map((line) => line.replace(/é+/, width)),
      );
    },
  );
  await fc.assert(property, { ...SEEDED, numRuns, endOnFailure: true });
}

test(
  'every line is read once, whenever batches, failures and restarts come in a rotation',
  () => checkRotations(20),
  180_000,
);

test('the same on a disk that gives files no time of birth', async () => {
  const { list, stat } = local;
  const unborn = (entry) => entry && { ...entry, bornMs: 0 };
  vi.spyOn(local, 'list').mockImplementation(async (...args) => (await list(...args)).map(unborn));
  vi.spyOn(local, 'stat').mockImplementation(async (path) => unborn(await stat(path)));
  onTestFinished(() => vi.restoreAllMocks());
  await checkRotations(8);
}, 180_000);

test.each([{ compress: true }, {}])(
  'a log that begins with all that the last one had is read whole, with %j',
  async (options) => {
    const dir = folder({ 'app.log': 'started\n' });
    const reader = await logReader(sc, dir);
    await reader.tick();
    rotateAtOnce(dir, 1, options);
    fs.appendFileSync(join(dir, 'app.log'), 'started\na\n');
    await reader.tick(2);
    expect(reader.lines()).toEqual(['a', 'started', 'started']);
  },
);

test('lines that come between the copy and the truncation do not make the copy new', async () => {
  const dir = folder({ 'app.log': 'a\nb\n' });
  const reader = await logReader(sc, dir);
  fs.copyFileSync(join(dir, 'app.log'), join(dir, 'app.log.1'));
  fs.appendFileSync(join(dir, 'app.log'), 'c\n');
  await reader.tick();
  fs.writeFileSync(join(dir, 'app.log'), 'd\n');
  await reader.tick(2);
  expect(reader.lines()).toEqual(['a', 'b', 'c', 'd']);
});

test('the zeros that a writer leaves when its log is emptied under it are no part of a line', async () => {
  const dir = folder();
  const [reader, fd] = [await logReader(sc, dir), fs.openSync(join(dir, 'app.log'), 'w')];
  onTestFinished(() => fs.closeSync(fd));
  const written = [];
  for (let count = 1; count <= 4; count++) {
    for (const part of 'abc') {
      written.push(`${count}${part.repeat(100_000)}`);
      fs.writeSync(fd, `${written.at(-1)}\n`);
      if (part !== 'c' && count < 4) await reader.tick();
    }
    rotateAtOnce(dir, count, { copytruncate: true, compress: count >= 3 });
  }
  await reader.tick();
  const short = (line) => `${line.slice(0, 2)} ${line.length}`;
  expect(reader.lines().map(short)).toEqual(written.map(short));
});

test('the rest of a log in UTF-16 is read from its compressed copy, however long the stream was stopped', async () => {
  const dir = folder({ 'app.log': Buffer.from('\ufeffĊa\n', 'utf16le'), other: '' });
  const reader = await logReader(sc, dir);
  await reader.tick();
  fs.appendFileSync(join(dir, 'app.log'), 'ਊb\n', 'utf16le');
  const bytes = gzipSync(fs.readFileSync(join(dir, 'app.log')));
  fs.rmSync(join(dir, 'app.log'));
  await reader.tick();
  await reader.restart(() => fs.writeFileSync(join(dir, 'app-2027-01-02.log.gz'), bytes));
  vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 3_600_000);
  onTestFinished(() => vi.restoreAllMocks());
  await reader.tick();
  expect(reader.lines()).toEqual(['Ċa', 'ਊb']);
});

test('files that only have the same contents are all read', async () => {
  const names = [
    'part-1',
    'part-2',
    'day-20270101.txt',
    'day-20270102.txt',
    'data.1',
    'data.2',
    'data.txt',
    'data-2.txt',
  ];
  const dir = folder({ other: '' });
  const reader = await logReader(sc, dir);
  for (const [i, name] of names.entries()) {
    fs.writeFileSync(join(dir, name), 'x\n');
    if (i % 2 === 1) fs.rmSync(join(dir, names[i - 1]));
    await reader.tick();
  }
  expect(reader.lines().length).toBe(names.length);
});

test('a file that is replaced is continued if it is longer, and is an error if it is identical, unless onReplace says', async () => {
  async function linesAfter(text, onReplace) {
    const dir = folder({ orders: 'a\n' });
    const reader = await logReader(sc, dir, { onReplace });
    await reader.tick();
    fs.writeFileSync(join(dir, '.new'), text);
    fs.renameSync(join(dir, '.new'), join(dir, 'orders'));
    await reader.tick();
    return reader.lines().join('');
  }
  await expect(linesAfter('a\n')).rejects.toThrow(/orders has been replaced .* onReplace: 'reread'/);
  const cases = [['a\nb\n'], ['a\nb\n', 'reread'], ['a\n', 'reread'], ['a\n', 'continue']];
  expect(await Promise.all(cases.map((args) => linesAfter(...args)))).toEqual(['ab', 'aab', 'aa', 'a']);
});

test.each([
  ['too large to copy', 'app.log', 9e6, { copytruncate: true, compress: true }],
  ['compressed', 'app.log.1.gz', 1000, {}],
  ['read whole', 'app.log', 1000, { compress: true }],
])(
  'a file that is %s can be rotated during its batch, and each output has the batch once',
  async (kind, name, size, options) => {
    const text = `${'x'.repeat(99)}\n`.repeat(size / 100);
    const dir = folder({ 'app.log': '', [name]: name.endsWith('.gz') ? gzipSync(text) : text });
    const { ssc, tick } = manual(sc);
    const lines = kind === 'read whole' ? ssc.fileStream(dir, (paths) => sc.textFile(paths)) : ssc.textFileStream(dir);
    const totals = [0, 0];
    const states = lines
      .map(() => ['n', 1])
      .reduceByKey((a, b) => a + b)
      .updateStateByKey(([n = 0], total = 0) => total + n);
    states.foreachRDD(async (rdd, { id }) => {
      totals[0] = (await rdd.values().collect())[0];
      if (id === 0) rotateAtOnce(dir, 2, options);
    });
    // A source of its own, so that the rows are not in a cache.
    const again = kind === 'read whole' ? ssc.fileStream(dir, (paths) => sc.textFile(paths)) : ssc.textFileStream(dir);
    again.foreachRDD(async (rdd) => {
      const count = await rdd.count();
      totals[1] += count;
    });
    await ssc.start();
    await tick(3);
    expect(totals).toEqual([size / 100, size / 100]);
  },
);

test('a log can be rotated during a batch whose executors are on other hosts', async () => {
  const dir = folder({ 'app.log': 'a\nb\n' });
  const onBatch = ({ id, isReplay }) =>
    id === 1 && !isReplay && rotateAtOnce(dir, 1, { copytruncate: true, compress: true });
  const reader = await logReader((await listeningContext(1)).sc, dir, { onBatch });
  await reader.tick();
  fs.appendFileSync(join(dir, 'app.log'), 'c\n');
  await reader.tick(3);
  expect(reader.lines()).toEqual(['a', 'b', 'c']);
});

const NUMBERS = Array.from({ length: 30 }, (_, i) => `${100 + i}`);
const LEAVINGS = {
  moved: (log, away) => fs.renameSync(log, away),
  'moved, and made anew': (log, away) => fs.renameSync(log, away) ?? fs.writeFileSync(log, ''),
  'copied and emptied': (log, away) => fs.copyFileSync(log, away) ?? fs.truncateSync(log),
};
const REMEDIES = {
  'moved back': ({ away, dir }) => fs.renameSync(away, join(dir, 'back')),
  'copied back': ({ away, dir }) => fs.copyFileSync(away, join(dir, 'back')),
  'put back compressed': ({ away, dir }) => fs.writeFileSync(join(dir, 'back.gz'), gzipSync(fs.readFileSync(away))),
  'given up': ({ message }) => fs.writeFileSync(/empty file (\S+)\./.exec(message)[1], ''),
};

test.each(Object.keys(LEAVINGS).flatMap((leaving) => Object.keys(REMEDIES).map((remedy) => [leaving, remedy])))(
  'a partly read log that is %s fails the stream until it is %s',
  async (leaving, remedy) => {
    const [dir, away] = [folder({ 'app.log': `${NUMBERS.join('\n')}\n` }), join(folder(), 'away')];
    const reader = await logReader(sc, dir, { maxBytesPerBatch: 40 });
    await reader.tick();
    LEAVINGS[leaving](join(dir, 'app.log'), away);
    await expect(reader.tick(5)).rejects.toThrow(/app.log was moved.* 40 of its 120 bytes/);
    await reader.restart();
    const { message } = await reader.tick(5).catch((error) => error);
    await reader.restart(() => REMEDIES[remedy]({ away, dir, message }));
    await reader.tick(6);
    expect(reader.lines()).toEqual(remedy === 'given up' ? NUMBERS.slice(0, 10) : NUMBERS);
  },
);

test.each(['put back', 'given up'])('a partly read object of S3 that has gone can be %s', async (remedy) => {
  const [s3, text] = [await startS3StandIn(), `${NUMBERS.join('\n')}\n`];
  s3.set('in/a', text);
  const reader = await logReader(ownContext(), 's3://data/in', { maxBytesPerBatch: 40, onReplace: 'continue' });
  await reader.tick();
  await reader.restart(() => s3.objects.delete('in/a'));
  const { message } = await reader.tick(5).catch((error) => error);
  expect(message).toContain('s3://data/in/a was moved');
  if (remedy === 'put back') s3.set('in/a', text);
  else s3.set(/in\/_skip-\w+/.exec(message)[0], '');
  await reader.restart();
  await reader.tick(5);
  expect(reader.lines()).toEqual(remedy === 'given up' ? NUMBERS.slice(0, 10) : NUMBERS);
});

test('a partly read file may be replaced by a longer copy, and removed once it has been read', async () => {
  const dir = folder({ 'app.log': `${NUMBERS.slice(0, 25).join('\n')}\n`, other: '' });
  const reader = await logReader(sc, dir, { maxBytesPerBatch: 40 });
  await reader.tick();
  fs.writeFileSync(join(dir, '.new'), `${NUMBERS.join('\n')}\n`);
  fs.renameSync(join(dir, '.new'), join(dir, 'app.log'));
  await reader.tick(6);
  fs.rmSync(join(dir, 'app.log'));
  await reader.tick(4);
  expect(reader.lines()).toEqual(NUMBERS);
});

test.each([
  'old/app.log.1',
  'old/app.log.1.gz',
  'api/app__2027-01-02_00-00-00.log',
  'api/app.log.1.old.gz',
  'api/app.log-02-01-2027.gz',
  'api/app-02-01-2027.log',
  'api/app.log20270102',
  'api/app.log.bak',
])('a log that is copied to %s and emptied is read once, with or without a batch between', async (name) => {
  for (const batchesBetween of [0, 1]) {
    const dir = folder({ 'api/app.log': 'a\n', 'web/app.log': 'w\n', 'old/.keep': '' });
    const reader = await logReader(sc, dir);
    await reader.tick();
    fs.appendFileSync(join(dir, 'api/app.log'), 'b\n');
    fs.writeFileSync(join(dir, name), name.endsWith('.gz') ? gzipSync('a\nb\n') : 'a\nb\n');
    await reader.tick(batchesBetween);
    fs.writeFileSync(join(dir, 'api/app.log'), 'c\n');
    await reader.tick(2);
    expect(reader.lines()).toEqual(['a', 'b', 'c', 'w']);
  }
});

test('logs of one name in two folders are not taken for each other', async () => {
  const dir = folder({ 'api/app.log': 'started\n', 'web/app.log': '', 'old/.keep': '' });
  const reader = await logReader(sc, dir);
  await reader.tick();
  fs.writeFileSync(join(dir, 'web/app.log.1'), 'started\n');
  fs.writeFileSync(join(dir, 'old/app.log.gz'), gzipSync('started\n'));
  await reader.tick(2);
  expect(reader.lines().length).toBe(3);
});
