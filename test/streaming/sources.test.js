import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, cpSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { StreamingContext } from 'firesteel/streaming';
import { expect, onTestFinished, test } from 'vitest';
import { folder, sharedContext } from '../support/helpers.js';
import { manual } from '../support/streams.js';

const sc = sharedContext();

async function watching(dir, checkpointDir, options) {
  const { ssc, gather, tick } = manual(sc, { checkpointDir });
  const batches = gather(ssc.textFileStream(dir, options));
  await ssc.start();
  const next = async () => (await tick().then(() => batches.at(-1))).sort();
  return { ssc, next };
}

test('each line of a folder is read once, however its file is written, renamed, touched or copied', async () => {
  const dir = folder({
    'in/old.txt': '\ufeffa\r\nb',
    'in/day/z.gz': gzipSync('c\n'),
    'in/.hidden': 'no',
    'in/x.tmp': 'd\n',
  });
  const [at, checkpointDir] = [(name) => join(dir, 'in', name), folder()];
  let { ssc, next } = await watching(at(''), checkpointDir);
  expect(await next()).toEqual(['a', 'b', 'c']);
  renameSync(at('x.tmp'), at('app.log'));
  utimesSync(at('old.txt'), 1, 1);
  expect(await next()).toEqual(['d']);
  appendFileSync(at('app.log'), 'e\n');
  expect(await next()).toEqual(['e']);
  for (const [last, first] of ['fg', 'hi']) {
    appendFileSync(at('app.log'), `${last}\n`);
    if (last === 'h') renameSync(at('app.log.1'), at('app.log.2'));
    renameSync(at('app.log'), at('app.log.1'));
    writeFileSync(at('app.log'), `${first}\n`);
    expect(await next()).toEqual([last, first]);
  }
  await ssc.stop();
  cpSync(dir, join(checkpointDir, 'copy'), { recursive: true });
  ({ ssc, next } = await watching(join(checkpointDir, 'copy/in'), checkpointDir));
  expect(await next()).toEqual([]);
});

test('a name that is used again is a new file, and a finished file that grows is an error', async () => {
  const dir = folder({ a: 'x\n' });
  const { next } = await watching(dir);
  expect(await next()).toEqual(['x']);
  rmSync(join(dir, 'a'));
  expect(await next()).toEqual([]);
  writeFileSync(join(dir, 'a'), 'x\n');
  expect(await next()).toEqual(['x']);
  writeFileSync(join(dir, 'a'), 'hal');
  expect(await next()).toEqual(['hal']);
  appendFileSync(join(dir, 'a'), 'f\n');
  await expect(next()).rejects.toThrow('has grown since');
});

test('logs that another process rotates and renames as fast as it can are read once', async () => {
  const dir = folder();
  const [ssc, lines] = [new StreamingContext(sc, { batchMs: 1 }), []];
  onTestFinished(() => ssc.stop());
  ssc.textFileStream(dir).foreachRDD(async (rdd) => lines.push(...(await rdd.collect())));
  await ssc.start();
  const writer = `
    for (let n = 0; n < 150; n++) {
      for (const line of 'ab') {
        fs.appendFileSync('log.0', line + n + '\\n');
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3);
      }
      for (let i = n; i >= 0; i--) fs.renameSync('log.' + i, 'log.' + (i + 1));
    }`;
  await promisify(execFile)(process.execPath, ['-e', writer], { cwd: dir });
  writeFileSync(join(dir, 'last'), 'end\n');
  await expect.poll(() => new Set(lines).size, { timeout: 20_000 }).toBe(301);
  await ssc.stop();
  expect(lines.length).toBe(301);
});

test.each([
  ['emptied', (log) => writeFileSync(log, 'c\nd\ne\n')],
  ['rotated', (log) => writeFileSync(renameSync(log, `${log}.1`) ?? log, 'c\nd\ne\n')],
])('a log that is %s while its batch runs loses nothing', async (_, change) => {
  const dir = folder({ log: 'a\nb\n' });
  const { ssc, gather, tick } = manual(sc);
  const lines = ssc.textFileStream(dir);
  lines.foreachRDD((_, { id }) => id === 0 && change(join(dir, 'log')));
  const batches = gather(lines);
  await ssc.start();
  await tick(3);
  expect(batches).toEqual([['a', 'b'], ['c', 'd', 'e'], []]);
});

test('a file too large to copy that is written again during its batch fails it', async () => {
  const dir = folder({ log: 'a\n'.repeat(4.5 * 2 ** 20) });
  const { ssc, tick } = manual(sc);
  ssc
    .textFileStream(dir)
    .foreachRDD((rdd) => writeFileSync(join(dir, 'log'), 'b\n'.repeat(5 * 2 ** 20)) ?? rdd.count());
  await ssc.start();
  await expect(tick()).rejects.toThrow('has changed');
});

test('new contents are told from old, wherever they differ, and a link is not a second file', async () => {
  const table = (value) => `${'0\n'.repeat(9000)}${value}\n${'0\n'.repeat(9000)}`;
  const dir = folder({ table: table(1), log: 'ping\n' });
  symlinkSync('log', join(dir, 'current'));
  const { next } = await watching(dir);
  const values = async () => (await next()).filter((line) => line !== '0');
  expect(await values()).toEqual(['1', 'ping']);
  writeFileSync(join(dir, '.new'), table(2));
  renameSync(join(dir, '.new'), join(dir, 'table'));
  writeFileSync(join(dir, 'log'), '');
  expect(await values()).toEqual(['2']);
  utimesSync(join(dir, 'table'), 1, 1);
  writeFileSync(join(dir, 'log'), 'ping\npong\n');
  expect(await values()).toEqual(['ping', 'pong']);
});

test.each([
  ['utf8', '', 'a\0b'],
  ['utf16le', '\ufeff', 'Ċਊ\u0a00\u0100'],
])('a log in %s may grow, whatever its bytes', async (encoding, mark, odd) => {
  const first = Array.from({ length: 9 }, (_, i) => `${odd}${i}`);
  const dir = folder({ log: Buffer.from(`${mark}${first.join('\r\n')}\r\n`, encoding) });
  const { next } = await watching(dir);
  expect(await next()).toEqual(first);
  appendFileSync(join(dir, 'log'), `${odd}\r\n`, encoding);
  expect(await next()).toEqual([odd]);
});

test('folders that would get in each other’s way are refused', () => {
  const dir = folder();
  const { ssc } = manual(sc, { checkpointDir: join(dir, 'state') });
  expect(() => ssc.textFileStream(dir)).toThrow(/checkpointDir.* would read what is written to/);
  const lines = ssc.textFileStream(join(dir, 'in'));
  expect(() => lines.saveAsTextFiles(join(dir, 'in/out'))).toThrow('would read');
  lines.saveAsTextFiles(join(dir, 'in/_out'));
  expect(() => lines.saveAsJsonlFiles(join(dir, 'in/_out'))).toThrow('both write to');
});

test('a large file and many files are taken over several batches, and remembered', async () => {
  const lines = Array.from({ length: 3000 }, (_, i) => `líne ${i}`);
  const files = Object.fromEntries(lines.slice(2800).map((line) => [line, `${line}\n`]));
  const [dir, checkpointDir] = [folder({ ...files, large: lines.slice(0, 2800).join('\n') }), folder()];
  const read = [];
  for (let run = 0; run < 10; run++) {
    const { ssc, next } = await watching(dir, checkpointDir, { maxBytesPerBatch: 15_000 });
    for (let i = 0; i < 7; i++) read.push(await next());
    await ssc.stop();
  }
  expect([read.flat().sort(), read.filter(({ length }) => length > 1600)]).toEqual([lines.sort(), []]);
});

test('a line that is being written is waited for', async () => {
  const dir = folder({ log: 'a\nhal' });
  const [ssc, lines] = [new StreamingContext(sc, { batchMs: 20 }), []];
  onTestFinished(() => ssc.stop());
  const keepsWriting = setInterval(() => utimesSync(join(dir, 'log'), new Date(), new Date()), 50);
  ssc.textFileStream(dir).foreachRDD(async (rdd) => lines.push(...(await rdd.collect())));
  await ssc.start();
  await expect.poll(() => lines, { timeout: 10_000 }).toEqual(['a']);
  appendFileSync(join(dir, 'log'), 'f\nend');
  clearInterval(keepsWriting);
  await expect.poll(() => lines, { timeout: 10_000 }).toEqual(['a', 'half', 'end']);
});

test('any format is read by whole files', async () => {
  const { ssc, gather, tick } = manual(sc);
  const batches = gather(
    ssc.fileStream(folder({ 'a [1].csv': 'k;v\nx;1\n' }), (paths) => sc.csvFile(paths, { delimiter: ';' })),
  );
  await ssc.start();
  await tick(2);
  expect(batches).toEqual([[{ k: 'x', v: '1' }], []]);
});

test('a socket is called again when it hangs up', async () => {
  const replies = [Buffer.from('é\r\nb'), Buffer.from('c\n')];
  const server = createServer((socket) => socket.end(replies.shift() ?? ''));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const { ssc, gather, tick } = manual(sc);
  const batches = gather(ssc.socketTextStream('127.0.0.1', server.address().port));
  await ssc.start();
  await expect.poll(() => tick().then(() => batches.flat()), { timeout: 10_000 }).toEqual(['é', 'b', 'c']);
});

test('an endless iterable is pulled one batch ahead, and stop() finishes what was pulled', async () => {
  const { ssc, gather, tick } = manual(sc);
  let [pulled, isClosed] = [0, false];
  async function* numbers() {
    try {
      for (;;) yield pulled++;
    } finally {
      isClosed = true;
    }
  }
  const batches = gather(ssc.iterableStream(numbers(), { maxRowsPerBatch: 3 }));
  await ssc.start();
  await tick(2);
  await ssc.stop();
  await expect.poll(() => isClosed).toBe(true);
  expect([batches, pulled]).toEqual([
    [
      [0, 1, 2],
      [3, 4, 5],
      [6, 7, 8],
    ],
    9,
  ]);
});

test('the rows before a failure of an iterable have their batch, and then the stream fails', async () => {
  const { ssc, gather, tick } = manual(sc);
  async function* failing() {
    yield 1;
    throw new RangeError('no more');
  }
  const batches = gather(ssc.iterableStream(failing()));
  await ssc.start();
  await expect(tick(2)).rejects.toThrow('no more');
  await expect(ssc.awaitTermination()).rejects.toThrow(RangeError);
  expect(batches).toEqual([[1]]);
});

test('stop() does not hide a failure, and the lines before a bad byte have their batch', async () => {
  const server = createServer((socket) => socket.end(Buffer.from('a\nb\n\xff\n', 'latin1')));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const { ssc, gather } = manual(sc);
  const batches = gather(ssc.socketTextStream('127.0.0.1', server.address().port));
  const hungUp = once(server, 'connection').then(([socket]) => once(socket.resume(), 'close'));
  await ssc.start();
  await hungUp;
  await ssc.stop();
  await expect(ssc.awaitTermination()).rejects.toThrow('not valid utf-8');
  expect(batches).toEqual([['a', 'b']]);
});
