// Services that speak S3's protocol, as stand-ins that enforce their documented rules.
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { refusal, startS3StandIn } from '../servers/s3-stand-in.js';
import { add, failureOf, folder, ownContext } from '../support/helpers.js';
import { manual } from '../support/streams.js';

const OUT = 's3://data/out';
const saveDays = (sc, days, age, overwrite = 'partitions', out = OUT) =>
  sc
    .parallelize(
      days.map((day) => ({ day, age })),
      1,
    )
    .saveAsJsonlFile(out, { partitionBy: ['day'], overwrite });
const daysIn = (sc, path = OUT) =>
  sc
    .jsonlFile(path)
    .map(({ day, age }) => `${day} ${age}`)
    .collect();
const isMarkerPut = ({ operation, key }) => operation === 'put' && key.endsWith('_SUCCESS');

describe('the commit', () => {
  test('leaves nothing of the parts that were written before a schema turned out to be partial', async () => {
    const [s3, sc] = [await startS3StandIn(), ownContext()];
    const rows = sc.range(0, 4, 1, 4).map((n) => (n < 3 ? { n } : { n, more: true }));
    await rows.saveAsParquetFile(OUT, { schema: { n: 'int32' } });
    const found = await sc.parquetFile(OUT).collect();
    expect([found.map(({ more }) => more), s3.objects.size, s3.uploads.size]).toEqual([[null, null, null, true], 5, 0]);
  });

  test('waits out twelve seconds of SlowDown, and runs no task again', async () => {
    const [s3, sc] = [await startS3StandIn(), ownContext({ maxTaskFailures: 1 })];
    let untilMs;
    s3.intercept = ({ operation }, usual) => {
      if (operation === 'completeUpload') untilMs ??= Date.now() + 12_000;
      return Date.now() < untilMs ? refusal(503, 'SlowDown') : usual();
    };
    await sc.range(0, 4, 1, 2).saveAsTextFile(OUT);
    expect(await sc.textFile(OUT).collect()).toEqual(['0', '1', '2', '3']);
    expect(s3.requests.filter(({ operation }) => operation === 'createUpload')).toHaveLength(2);
  });

  test.each([
    ['is lost', () => undefined],
    ['is an error', () => refusal(500, 'InternalError')],
  ])('takes effect once, whichever reply %s', async (_, spoilt) => {
    const [s3, sc] = [await startS3StandIn(), ownContext({ master: 'local[1]', maxTaskFailures: 1 })];
    await saveDays(sc, [1, 2], 'old');
    for (let victim = 0, count = 1; victim < count; victim++) {
      count = 0;
      s3.intercept = (_, usual) => {
        const response = usual();
        return count++ === victim ? spoilt() : response;
      };
      await saveDays(sc, [2], victim);
      s3.intercept = (_, usual) => usual();
      expect([await daysIn(sc), s3.objects.size, s3.uploads.size]).toEqual([['1 old', `2 ${victim}`], 3, 0]);
    }
  });

  test('of a single file survives a lost reply, and does not take an older file for its own', async () => {
    const [s3, sc] = [await startS3StandIn(), ownContext()];
    const save = (row) => sc.parallelize([row]).saveAsTextFile(OUT, { singleFile: true, overwrite: true });
    s3.intercept = ({ operation }, usual) =>
      operation === 'completeUpload' && s3.uploads.size > 0 ? void usual() : usual();
    await save('first');
    s3.intercept = ({ operation }, usual) => {
      if (operation === 'completeUpload') s3.uploads.clear();
      return usual();
    };
    await expect(save('second')).rejects.toThrow('Something aborted the upload');
    expect(await sc.textFile(OUT).collect()).toEqual(['first']);
  });

  test.each([
    ['partitions', 'fulfilled', ['1 first', '2 second']],
    [true, 'rejected', ['2 second']],
  ])('whose reply is lost while another overwrites (%s) leaves that one whole', async (overwrite, status, rows) => {
    const [s3, sc] = [await startS3StandIn(), ownContext()];
    s3.intercept = async (request, usual) => {
      if (!isMarkerPut(request)) return usual();
      usual();
      s3.intercept = (_, next) => next();
      await saveDays(sc, [2], 'second', overwrite);
    };
    expect(await Promise.allSettled([saveDays(sc, [1], 'first')])).toMatchObject([{ status }]);
    expect(await daysIn(sc)).toEqual(rows);
  });

  test('that lands between the pages of a listing loses no partition', async () => {
    const [s3, sc] = [await startS3StandIn({ pageSize: 2 }), ownContext()];
    const save = (age) =>
      sc
        .parallelize(
          [
            { A: 1, age },
            { A: 2, age },
          ],
          1,
        )
        .saveAsJsonlFile(OUT, { partitionBy: ['A'], overwrite: true });
    await save('old');
    s3.intercept = async ({ query }, usual) => {
      if (!query.has('continuation-token')) return usual();
      s3.intercept = (_, next) => next();
      await save('new');
      return usual();
    };
    expect(await sc.jsonlFile(OUT).collect()).toEqual([1, 2].map((A) => ({ A, age: 'new' })));
  });
});

test.each([
  ['R2', { equalParts: true }, 'data'],
  ['a directory bucket', { directory: true, pageSize: 3 }, 'data--usw2-az1--x-s3'],
  ['a store with the rules of a directory bucket, and another name', { directory: true, pageSize: 3 }, 'data'],
  ['a bucket with Object Lock', { objectLock: true }, 'data'],
])('%s takes large files, partitions, globs and a stream', async (_, rules, bucket) => {
  const [s3, sc, root] = [await startS3StandIn(rules), ownContext(), `s3://${bucket}`];
  const statuses = new Set();
  s3.intercept = (_, usual) => {
    const response = usual();
    statuses.add(response.status);
    return response;
  };
  const lines = sc.range(0, 27_000, 1, 1).map((x) => `${x}`.padStart(500 + (x % 997)));
  await lines.saveAsTextFile(`${root}/large`);
  expect(await sc.textFile(`${root}/large`).map(Number).reduce(add)).toBe(364_486_500);
  await saveDays(sc, [1, 2, 3, 10, 11], 'old', false, `${root}/days`);
  await saveDays(sc, [2], 'new', 'partitions', `${root}/days`);
  expect(await daysIn(sc, `${root}/days`)).toEqual(['1 old', '10 old', '11 old', '2 new', '3 old']);
  expect(await daysIn(sc, `${root}/days/day=1*`)).toEqual(['1 old', '10 old', '11 old']);
  expect(await sc.jsonlFile(`${root}/days/day=2`).collect()).toEqual([{ age: 'new' }]);
  const { ssc, tick } = manual(sc, { checkpointDir: `${root}/state` });
  s3.set('in/a', 'streamed\n');
  ssc.textFileStream(`${root}/in`).saveAsTextFiles(`${root}/batches`);
  await ssc.start();
  await tick().finally(() => ssc.stop());
  expect(await sc.textFile(`${root}/batches`).collect()).toEqual(['streamed']);
  if (bucket !== 'data') expect([statuses.has(400), statuses.has(501)]).toEqual([false, false]);
});

test.each([
  [400, 'InvalidRequest'],
  [405, 'MethodNotAllowed'],
  [501, 'NotImplemented'],
  [507, 'XMinioStorageFull'],
])('a refusal with %i is given in the words of the service, and the network is not blamed', async (status, code) => {
  const s3 = await startS3StandIn();
  s3.intercept = (request, usual) => (isMarkerPut(request) ? refusal(status, code, 'Its own words') : usual());
  const { message } = await failureOf(() => ownContext().range(1).saveAsTextFile(OUT));
  expect(message).toContain(`out/_SUCCESS (${status} ${code} Its own words). The service refused`);
  expect([/network/.test(message), s3.objects.size, s3.uploads.size]).toEqual([false, 0, 0]);
});

test('keys with // or /./ are read, and the keys that mark folders are not', async () => {
  const [s3, sc] = [await startS3StandIn(), ownContext()];
  for (const key of [
    '/top.txt',
    'in//a.txt',
    'in/./b.txt',
    'in/c.txt',
    'in/k=1//d.txt',
    'in//_hidden',
    'in/',
    'in/k=1/',
  ])
    s3.set(key, key.endsWith('/') ? '' : key);
  const read = (path) => sc.wholeTextFiles(`s3://data${path}`).values().collect();
  expect(await read('/in')).toEqual(['in//a.txt', 'in/./b.txt', 'in/c.txt', 'in/k=1//d.txt']);
  expect(await read('')).toEqual(['/top.txt', ...(await read('/in'))]);
  expect(await read('/in/*.txt')).toEqual(['in//a.txt', 'in/c.txt']);
  for (const path of ['/in//a.txt', '/in//*.txt', '/in/a*', '/i?//a.txt'])
    expect(await read(path), path).toEqual(['in//a.txt']);
  expect([await read('//top.txt'), await read('/in/*/d.txt')]).toEqual([['/top.txt'], ['in/k=1//d.txt']]);
});

describe('the region', () => {
  const misdirected = async (files, env) => {
    const [s3, dir] = [await startS3StandIn({ region: 'eu-north-1' }), folder(files)];
    const all = {
      AWS_REGION: undefined,
      AWS_DEFAULT_REGION: undefined,
      AWS_CONFIG_FILE: join(dir, 'config'),
      AWS_SHARED_CREDENTIALS_FILE: join(dir, 'credentials'),
      ...env,
    };
    for (const [name, value] of Object.entries(all)) vi.stubEnv(name, value);
    const sc = ownContext();
    await sc.range(0, 3, 1, 1).saveAsTextFile(OUT);
    expect(await sc.textFile(OUT).count()).toBe(3);
    return s3.requests.filter(({ region }) => region !== 'eu-north-1').length;
  };

  test.each([
    [{ config: '[default]\r\nregion = eu-north-1 # home\r\n' }, {}],
    [
      { config: '[default]\nregion=us-west-2\n[profile work]\noutput=json\nregion=eu-north-1' },
      { AWS_PROFILE: 'work' },
    ],
    [{ credentials: '[work]\nregion=eu-north-1' }, { AWS_PROFILE: 'work' }],
    [{ config: '[default]\nregion=us-west-2' }, { AWS_REGION: 'eu-north-1' }],
  ])('is taken from the profile, unless a variable has it: %#', async (files, env) => {
    expect(await misdirected(files, env)).toBe(0);
  });

  test('is learnt once by each process, where nothing gives it', async () => {
    expect(await misdirected({}, {})).toBe(2);
  });
});

test('a partition that was moved within an output is an error, and one that was removed is not', async () => {
  const [s3, sc] = [await startS3StandIn(), ownContext()];
  await saveDays(sc, [1, 2], 'old');
  const [key, { body }] = [...s3.objects].find(([name]) => name.includes('day=2'));
  s3.objects.delete(key);
  expect(await daysIn(sc)).toEqual(['1 old']);
  s3.set(key.replace('day=2', 'day=3'), body);
  await expect(daysIn(sc)).rejects.toThrow('has been moved or copied from where s3://data/out/_SUCCESS lists it');
  s3.objects.delete('out/_SUCCESS');
  expect(await daysIn(sc)).toEqual(['1 old', '3 old']);
});

test('a job may read one partition and replace another, but not the one that it reads', async () => {
  const [s3, sc] = [await startS3StandIn(), ownContext()];
  await saveDays(sc, [1, 2], 'old');
  const copyTo = (day) =>
    sc
      .jsonlFile(`${OUT}/day=1`)
      .map(() => ({ day, age: 'new' }))
      .saveAsJsonlFile(OUT, { partitionBy: ['day'], overwrite: 'partitions' });
  await copyTo(2);
  await expect(copyTo(1)).rejects.toThrow('which this job reads');
  expect([await daysIn(sc), s3.uploads.size]).toEqual([['1 old', '2 new'], 0]);
});

test.each([{}, { directory: true }])('a save and a read list none of their siblings: %o', async (rules) => {
  const [s3, sc] = [await startS3StandIn(rules), ownContext()];
  for (let i = 0; i < 500; i++) s3.set(`batch-${i}/part-00000`, 'x');
  await sc.range(1).saveAsTextFile('s3://data/batch-new');
  expect(await sc.textFile('s3://data/batch-new').count()).toBe(1);
  expect(s3.namesListed).toBeLessThan(20);
});

test('a table is refused by its format, from above, from within and by a glob, also where its parents may not be listed', async () => {
  const [s3, sc] = [await startS3StandIn(), ownContext()];
  for (const key of [
    'lake/t/_delta_log/0.json',
    'lake/t/day=1/a.json',
    'ice/metadata/v1.metadata.json',
    'ice/data/a.json',
    'plain/in/a.json',
  ])
    s3.set(key, '{}');
  const count = (path) => sc.jsonlFile(`s3://data/${path}`).count();
  for (const path of ['lake', 'lake/t', 'lake/t/day=1', 'lake/t/day=*', 'lake/*/day=1/*.json', 'la*/t/day=1'])
    await expect(count(path), path).rejects.toThrow('s3://data/lake/t is a Delta Lake table');
  await expect(count('ice/data')).rejects.toThrow('s3://data/ice is an Apache Iceberg table');
  expect([await count('lake/t/_delta_log'), await count('lake/t/day=1/a.json')]).toEqual([1, 1]);
  s3.intercept = ({ key, query }, usual) =>
    (query.get('prefix') ?? key).startsWith('plain/in') ? usual() : refusal(403, 'AccessDenied');
  expect(await count('plain/in')).toBe(1);
});
