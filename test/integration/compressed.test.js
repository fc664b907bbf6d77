// Files that the real compressors and tar wrote.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const through = (command, input) => execFileSync(command, ['-c'], { input, maxBuffer: 2 ** 28 });

test.each([
  ['zstd', 'zst'],
  ['bzip2', 'bz2'],
  ['xz', 'xz'],
  ['lz4', 'lz4'],
])('text from %s is read, in any number of streams', async (command, extension) => {
  const lines = Array.from({ length: 200_000 }, (_, i) => `${i},é${i * 7919}\n`);
  const streams = ['\ufeffid,text\n', lines.slice(0, 150_000).join(''), '', lines.slice(150_000).join('')];
  const dir = folder({ [`a.csv.${extension}`]: Buffer.concat(streams.map((text) => through(command, text))) });
  const rows = sc.csvFile(dir, 4).map(({ id, text }) => `${id},${text}\n`);
  expect((await rows.collect()).join('')).toBe(lines.join(''));
  expect(await sc.textFile(dir).take(1)).toEqual(['id,text']);
  expect(
    await sc
      .wholeTextFiles(dir)
      .map(([, text]) => text.length)
      .first(),
  ).toBe(streams.join('').length - 1);
  await expect(sc.textFile(folder({ plain: through(command, 'a') })).count()).rejects.toThrow(`ends in .${extension}`);
});

test.each(['a.tar', 'a.tar.gz', 'a.tgz', 'a.tar.zst', 'a.tar.bz2'])('%s is refused as an archive', async (name) => {
  const dir = folder({ 'one.csv': 'a,b\n1,2\n' });
  execFileSync('tar', ['-caf', name, 'one.csv'], { cwd: dir });
  for (const reader of ['textFile', 'csvFile', 'jsonlFile', 'wholeTextFiles'])
    await expect(sc[reader](join(dir, name)).count()).rejects.toThrow(`${name} is not text: it is a tar archive`);
});
