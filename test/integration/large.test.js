// Jobs that are far larger than their memory. Peak sizes come from /proc, so these need Linux.
import { createCipheriv } from 'node:crypto';
import { appendFileSync, createReadStream, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { crc32, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { node, project } from '../support/helpers.js';

/** Runs `body` with `sc`, and gives what it returns and the peak resident megabytes of the driver and the executor. */
async function measure(dir, options, body) {
  appendFileSync(
    join(dir, 'job.mjs'),
    `import { readFileSync } from 'node:fs';
    import { Context } from 'firesteel';
    const sc = new Context({ master: 'local[2]', ...${JSON.stringify(options)} });
    const executor = () => sc.range(1).map(() => process.pid).first();
    const pid = await executor();
    const result = await (async () => { ${body} })();
    if (pid !== await executor()) throw new Error('The executor was replaced');
    const peakOf = (id) => /VmHWM:\\s*(\\d+)/.exec(readFileSync('/proc/' + id + '/status', 'utf8'))[1] / 1024;
    console.log(JSON.stringify({ result, peaks: [process.pid, pid].map(peakOf) }));`,
  );
  const { stdout, stderr } = await node(dir, ['job.mjs']);
  expect(stderr).toBe('');
  return JSON.parse(stdout);
}

test('300 MB sorts in 256 MB, whole and in order, with no process above 400 MB', async () => {
  const dir = project({});
  const noise = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16));
  const input = { lines: 0, checksum: 0 };
  while (input.lines < 3e6) {
    const lines = noise.update(Buffer.alloc(742_500)).toString('base64').match(/.{99}/g);
    for (const line of lines) input.checksum += crc32(line) % 65536;
    input.lines += lines.length;
    appendFileSync(join(dir, 'in.txt'), `${lines.join('\n')}\n`);
  }
  const { peaks } = await measure(
    dir,
    { executorMemory: '256m' },
    `await sc.textFile('in.txt', 8).map((l) => [l.slice(0, 10), l.slice(10)]).sortByKey().map(([k, v]) => k + v).saveAsTextFile('out');`,
  );
  console.log('peak MB of the driver and the executor:', peaks.map(Math.round));
  expect(Math.max(...peaks)).toBeLessThan(400);

  const output = { lines: 0, checksum: 0 };
  let previous = '';
  for (const part of readdirSync(join(dir, 'out')).sort()) {
    for await (const line of createInterface(createReadStream(join(dir, 'out', part)))) {
      if (line.slice(0, 10) < previous) expect.fail(`${line} is out of order`);
      previous = line.slice(0, 10);
      output.lines++;
      output.checksum += crc32(line) % 65536;
    }
  }
  expect(output).toEqual(input);
});

test('18 million distinct keys in one partition', async () => {
  const body = `
    const keys = sc.range(0, 36e6, 1, 1).map((i) => [i % 18e6, 1]);
    return keys.reduceByKey((a, b) => a + b, 1).filter(([, n]) => n === 2).count();`;
  const { result, peaks } = await measure(project({}), { executorMemory: '256m' }, body);
  expect(result).toBe(18e6);
  expect(Math.max(...peaks)).toBeLessThan(400);
});

test('a loop of 1,000 shuffle jobs holds memory and scratch space flat', async () => {
  const body = `
    const { readdirSync } = await import('node:fs');
    const residentOf = (id) => /VmRSS:\\s*(\\d+)/.exec(readFileSync('/proc/' + id + '/status', 'utf8'))[1] / 1024;
    const samples = [];
    for (let job = 1; job <= 1000; job++) {
      const lengths = sc.range(0, 8000, 1, 4).map((x) => [x % job, 'v'.repeat(100)]).groupByKey(4).values().map((all) => all.length);
      if (await lengths.sum() !== 8000) throw new Error('Wrong sum');
      samples.push({ files: readdirSync('scratch', { recursive: true }).length, resident: residentOf(pid) + residentOf(process.pid) });
    }
    const mostOf = (name, from) => Math.max(...samples.slice(from, from + 250).map((sample) => sample[name]));
    return { files: [mostOf('files', 250), mostOf('files', 750)], resident: [mostOf('resident', 250), mostOf('resident', 750)] };`;
  const { result } = await measure(project({}), {}, body);
  console.log('the most in the second quarter and in the last:', result);
  // The loop makes 4,000 files of 240 KB.
  expect(Math.max(...result.files)).toBeLessThan(600);
  expect(result.resident[1]).toBeLessThan(1.2 * result.resident[0]);
});

test('a gzip file of 2 GB of text reads in 256 MB, through a partition function too', async () => {
  const dir = project({});
  const member = gzipSync(
    Array.from({ length: 100_000 }, (_, i) => `${String(i).padStart(99, `${i * 7919} `)}\n`).join(''),
  );
  for (let i = 0; i < 215; i++) appendFileSync(join(dir, 'in.gz'), member);
  const { result, peaks } = await measure(
    dir,
    { executorMemory: '256m' },
    `return sc.textFile('in.gz').mapPartitions(function* (lines) { for (const line of lines) yield line.length + 1; }).sum();`,
  );
  console.log('peak MB of the driver and the executor:', peaks.map(Math.round));
  expect([result, Math.max(...peaks) < 300]).toEqual([2.15e9, true]);
});
