// The real logrotate, against a stream that runs by the clock and is restarted. It needs Debian's logrotate, zstd and bzip2.
import { execFile } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { folder, sharedContext } from '../support/helpers.js';
import { logReader } from '../support/rotation.js';

const sc = sharedContext();

test.each([
  'create',
  'create, compress',
  'create, compress, delaycompress',
  'copytruncate',
  'copytruncate, compress',
  'copytruncate, compress, delaycompress',
  'copytruncate, compress, dateext, dateformat -%Y%m%d-%s',
  'create, compress, delaycompress, dateext, dateformat -%Y%m%d-%s, extension .log',
  'copytruncate, compress, olddir old, createolddir',
  'copytruncate, olddir ../old, createolddir',
  'create, compress, addextension .old',
  'create, compress, dateext, dateformat -%d-%m-%Y-%s',
  'create, compress, compresscmd /usr/bin/zstd, compressext .zst',
  'copytruncate, compress, compresscmd /usr/bin/bzip2, compressext .bz2',
])('every line is read once with %s', async (directives) => {
  const dir = folder({ 'api/app.log': '' });
  const log = join(dir, 'api/app.log');
  const settings = folder({ conf: `${log} {\nrotate 20\n${directives.split(', ').join('\n')}\n}\n` });
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
  const written = [];
  async function writeAndRotate() {
    for (let i = 0; i < 5; i++) {
      const lines = Array.from({ length: 500 }, (_, j) => `${written.length + j} GET /index.html 200`);
      written.push(...lines);
      // A date in a name has to differ from the last.
      await sleep(directives.includes('dateext') ? 210 : 20);
      appendFileSync(log, `${lines.join('\n')}\n`);
    }
    await promisify(execFile)('logrotate', ['-f', '-s', join(settings, 'state'), join(settings, 'conf')], { env });
  }
  const reader = await logReader(sc, dir, { isManual: false });
  for (let round = 0; round < 3; round++) await writeAndRotate();
  written.push('before the stop');
  appendFileSync(log, 'before the stop\n');
  await expect.poll(reader.lines, { timeout: 20_000 }).toContain('before the stop');
  await reader.restart(() => writeAndRotate().then(writeAndRotate));
  await writeAndRotate();
  await expect.poll(() => new Set(reader.lines()).size, { timeout: 20_000 }).toBe(written.length);
  // A compressed file that was wrongly taken for new would be read after its second of quiet.
  await sleep(1500);
  expect(reader.lines()).toEqual(written.sort());
});
