import { spawnSync } from 'node:child_process';
import { appendFileSync, chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ownedName } from '../../dist/common/owner.js';
import { folder, ownContext, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const linesOf = (...args) => sc.textFile(...args).collect();

describe('textFile', () => {
  test('reads folders, globs, URLs and lists, in order, passing over hidden names', async () => {
    const dir = folder({
      'b.txt': 'b',
      'a.txt': 'a\n',
      'sub/c.txt': 'c',
      'empty.txt': '',
      _SUCCESS: 'x',
      '.git/d.txt': 'x',
      '_tmp/e.txt': 'x',
    });
    expect(await linesOf(dir)).toEqual(['a', 'b', 'c']);
    expect(await linesOf(`${dir}/*.txt`)).toEqual(['a', 'b']);
    expect(await linesOf(`${dir}/**`)).toEqual(['a', 'b', 'c']);
    expect(await linesOf(`${dir}/_tmp/*`)).toEqual(['x']);
    expect(await linesOf([pathToFileURL(`${dir}/b.txt`), `${dir}/{a,z}.txt`], 5)).toEqual(['b', 'a']);
  });

  test('never takes the name of a file, or of a folder that it is in, as a glob', async () => {
    const dir = folder({ 'a[1].txt': 'literal', 'a1.txt': 'matched', 'Data (old) [2]/x.txt': 'inside' });
    expect(await linesOf(`${dir}/a[1].txt`)).toEqual(['literal']);
    expect(await linesOf(`${dir}/Data (old) [2]/*.txt`)).toEqual(['inside']);
  });

  test('a glob gives what its folder gives, through links too', async () => {
    const dir = folder({ 'in/a/x': '1', 'in/a-b/x': '2', 'in/z': '4', 'elsewhere/deep/x': '3', 'elsewhere/_x': 'no' });
    symlinkSync(join(dir, 'elsewhere'), join(dir, 'in/link'));
    for (const pattern of ['in', 'in/*', 'in/**'])
      expect(await linesOf(join(dir, pattern))).toEqual(['1', '2', '3', '4']);
  });

  test('refuses a gzip file that is empty, or has more after its padding', async () => {
    const padded = Buffer.concat([gzipSync('a\n'), Buffer.alloc(9)]);
    const dir = folder({ 'empty.gz': '', 'padded.gz': padded, 'more.gz': Buffer.concat([padded, gzipSync('b')]) });
    expect(await linesOf(join(dir, 'padded.gz'))).toEqual(['a']);
    await expect(linesOf(join(dir, 'empty.gz'))).rejects.toThrow('cut short');
    await expect(linesOf(join(dir, 'more.gz'))).rejects.toThrow('more data after');
  });

  test('is lazy, names what is missing, and can be tried again', async () => {
    const file = join(folder(), 'late.txt');
    const rdd = sc.textFile(file);
    await expect(rdd.count()).rejects.toThrow(`No file matches ${file}`);
    appendFileSync(file, 'here');
    expect(await rdd.collect()).toEqual(['here']);
    appendFileSync(file, '\nmore');
    await expect(rdd.count()).rejects.toThrow('has changed since');
  });

  test('reads every member of a gzip file, and refuses one that is cut short', async () => {
    const whole = Buffer.concat([gzipSync('\ufeffa\nb'), gzipSync('c\nd\n')]);
    const dir = folder({ 'two.gz': whole, 'cut.gz': whole.subarray(0, -5), 'plain.gz': 'text' });
    expect(await linesOf(join(dir, 'two.gz'), 3)).toEqual(['a', 'bc', 'd']);
    expect(
      await sc
        .textFile(join(dir, 'two.gz'))
        .mapPartitions((rows) => [[...rows].join()])
        .collect(),
    ).toEqual(['a,bc,d']);
    await expect(linesOf(join(dir, 'cut.gz'))).rejects.toThrow('cut.gz is cut short');
    await expect(linesOf(join(dir, 'plain.gz'))).rejects.toThrow('not valid gzip');
  });

  test('refuses bytes that are not in the encoding, and names the option', async () => {
    const file = join(folder({ f: Buffer.from('caf\xe9', 'latin1') }), 'f');
    await expect(linesOf(file)).rejects.toThrow(/f has bytes that are not valid utf-8.*`encoding`/);
    expect(await linesOf(file, { encoding: 'latin1' })).toEqual(['café']);
    expect(() => sc.textFile(file, { encodng: 'latin1' })).toThrow('Did you mean encoding?');
  });

  test('refuses a line that cannot fit', async () => {
    const file = join(folder({ f: 'x'.repeat(20e6) }), 'f');
    await expect(ownContext({ executorMemory: '64m' }).textFile(file).count()).rejects.toThrow('has a line of over');
  });
});

describe('saveAsTextFile', () => {
  test('writes numbered parts that read back in order', async () => {
    const out = join(folder(), 'deep/out');
    await sc.range(0, 30, 1, 12).saveAsTextFile(out);
    expect(readdirSync(out)).toEqual([
      '_SUCCESS',
      ...Array.from({ length: 12 }, (_, i) => `part-${String(i).padStart(5, '0')}`),
    ]);
    expect(await linesOf(out)).toEqual(Array.from({ length: 30 }, (_, i) => String(i)));
  });

  test('compresses, empty parts too', async () => {
    const out = join(folder(), 'out');
    await sc.parallelize([['é', 1]], 2).saveAsTextFile(out, { compression: 'gzip' });
    expect([0, 1].map((i) => String(gunzipSync(readFileSync(join(out, `part-0000${i}.gz`)))))).toEqual(['', 'é,1\n']);
  });

  test('replaces an output only when asked, and then wholly', async () => {
    const dir = folder();
    const out = join(dir, 'out');
    await sc.range(0, 3, 1, 3).saveAsTextFile(out);
    await expect(sc.range(1).saveAsTextFile(out)).rejects.toThrow('overwrite: true');
    chmodSync(out, 0o700);
    await sc.parallelize(['new'], 1).saveAsTextFile(out, { overwrite: true });
    expect(statSync(out).mode & 0o777).toBe(0o700);
    expect([await linesOf(out), readdirSync(dir)]).toEqual([['new'], ['out']]);
  });

  test('leaves the old output and no debris when the job fails', async () => {
    const dir = folder({ 'out/part-00000': 'old' });
    const failing = sc.range(0, 8, 1, 8).map((x) => (x < 7 ? x : x.no.such));
    await expect(failing.saveAsTextFile(join(dir, 'out'), { overwrite: true })).rejects.toThrow('TypeError');
    expect([await linesOf(join(dir, 'out')), readdirSync(dir)]).toEqual([['old'], ['out']]);
  });

  test('keeps one whole part of a task that is retried', async () => {
    const dir = folder();
    const flag = join(folder(), 'failed');
    const flaky = sc.range(0, 200_000, 1, 1).map((x) => {
      if (x !== 150_000 || existsSync(flag)) return x;
      appendFileSync(flag, '');
      throw new Error('once');
    });
    await flaky.saveAsTextFile(join(dir, 'out'));
    expect(readdirSync(dir, { recursive: true })).toEqual(['out', 'out/_SUCCESS', 'out/part-00000']);
    expect(await sc.textFile(join(dir, 'out')).count()).toBe(200_000);
  });

  test('never overwrites its own input, by any name', async () => {
    const dir = folder({ 'data/a.txt': 'precious' });
    symlinkSync(join(dir, 'data'), join(dir, 'link'));
    for (const [from, to] of [
      ['data', 'data'],
      ['link', 'data'],
      ['data', 'link'],
      ['data/a.txt', 'link/a.txt'],
      ['data', '.'],
    ]) {
      const sorted = sc
        .textFile(join(dir, from))
        .keyBy((line) => line)
        .sortByKey();
      await expect(sorted.saveAsTextFile(join(dir, to), { overwrite: true })).rejects.toThrow('which this job reads');
    }
    expect(await linesOf(join(dir, 'data'))).toEqual(['precious']);
  });

  test('of two jobs that save to one path, one wins whole', async () => {
    const out = join(folder(), 'out');
    const saves = await Promise.allSettled(['a', 'b'].map((row) => sc.parallelize([row, row], 2).saveAsTextFile(out)));
    expect(saves.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect((await linesOf(out)).join('')).toMatch(/^(aa|bb)$/);
  });

  test('a kill between the two renames is mended on the next use', async () => {
    const staging = `.${ownedName().replace(`-${process.pid}-`, `-${spawnSync(process.execPath, ['-v']).pid}-`)}`;
    const dir = folder({ [`${staging}/old/out/part-00000`]: 'old', [`${staging}/new/out/part-00000`]: 'new' });
    expect([await linesOf(join(dir, 'out')), readdirSync(dir)]).toEqual([['old'], ['out']]);
  });

  test.each([
    [{ a: 1 }, 'JSON.stringify'],
    [['k', new Map()], 'JSON.stringify'],
    ['😀'.slice(0, 1), 'surrogate'],
  ])('refuses a row that a line cannot hold: %#', async (row, message) => {
    await expect(sc.parallelize([row]).saveAsTextFile(join(folder(), 'out'))).rejects.toThrow(message);
  });
});
