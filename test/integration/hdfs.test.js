// A real pair of NameNodes, a real HttpFS gateway, and what can go wrong on the way to them.
import { once } from 'node:events';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { listFiles } from '../../dist/io/listing.js';
import { storeOf } from '../../dist/stores/index.js';
import { areaOf } from '../../dist/stores/staging-area.js';
import { readText, writeWhole } from '../../dist/stores/store.js';
import { startHdfsPair, startHttpFs } from '../servers/hadoop.js';
import { PATIENT, startHdfs } from '../servers/servers.js';
import { listeningContext } from '../support/cluster.js';
import { siteXml } from '../support/hadoop-conf.js';
import { add, folder, ownContext } from '../support/helpers.js';
import { manual } from '../support/streams.js';

const hdfs = await startHdfs();
const [httpFs, pair] = [await startHttpFs(hdfs), await startHdfsPair()];
let folders = 0;

/** A proxy for the running test. `intercept(url, forward)` gives a status and a body of its own, or 'drop', or 'passed'. */
async function proxyTo({ port }) {
  const proxy = { intercept: (_, forward) => forward(true) };
  const server = createServer(async (inbound, outbound) => {
    const { method, url: path, headers } = inbound;
    const forward = async (isPassedOn) => {
      const [answer] = await once(
        inbound.pipe(request({ host: '127.0.0.1', port, method, path, headers })),
        'response',
      );
      if (!isPassedOn) return once(answer.resume(), 'end');
      answer.pipe(outbound.writeHead(answer.statusCode, answer.headers));
      return 'passed';
    };
    const outcome = await proxy.intercept(new URL(path, 'http://proxy'), forward);
    if (outcome === 'drop') outbound.destroy();
    else if (outcome !== 'passed') outbound.writeHead(outcome[0]).end(outcome[1]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const dir = `webhdfs://127.0.0.1:${server.address().port}/hdfs-${folders++}`;
  const store = await storeOf(dir);
  await store.mkdir(dir);
  const textAt = async (name) => readText(store, await store.stat(`${dir}/${name}`));
  const namesIn = async (name = '') => (await store.sampleNames(`${dir}${name}`)).sort();
  return Object.assign(proxy, { dir, store, textAt, namesIn });
}

const opOf = (url) => url.searchParams.get('op');
const saveDays = (sc, out, days, age) =>
  sc
    .parallelize(
      days.map((day) => ({ day, age })),
      1,
    )
    .saveAsJsonlFile(out, { partitionBy: ['day'], overwrite: 'partitions' });

describe.each([
  ['a NameNode', hdfs],
  ['HttpFS', httpFs],
])('%s', (_, server) => {
  test('a rename replaces a file or an empty folder, and fails for anything else', async () => {
    const { dir, store, textAt, namesIn } = await proxyTo(server);
    for (const name of ['a/t', 'full/x', 'empty', 'b/full']) await store.mkdir(`${dir}/${name}`);
    for (const name of ['old', 'new']) await writeWhole(store, `${dir}/${name}`, name);
    const rename = (from, to) => store.rename(`${dir}/${from}`, `${dir}/${to}`);
    for (const [from, to] of [
      ['a', 'full'],
      ['b/full', 'full'],
      ['new', 'empty'],
      ['a', 'old'],
      ['gone', 'old'],
      ['gone', 'x'],
      ['new', 'gone/new'],
      ['a/t', 'gone/t'],
    ])
      await expect(rename(from, to), `${from} to ${to}`).rejects.toThrow('HDFS');
    await rename('new', 'old');
    await rename('a', 'empty');
    expect([await textAt('old'), await namesIn(), await namesIn('/empty'), await namesIn('/full')]).toEqual([
      'new',
      ['b', 'empty', 'full', 'old'],
      ['t'],
      ['x'],
    ]);
    await expect(writeWhole(store, `${dir}/gone/x`, '')).rejects.toThrow();
    await expect(writeWhole(store, `${dir}/old`, '')).rejects.toThrow('already exists');
    expect([await store.stat(`${dir}/gone`), await textAt('old')]).toEqual([undefined, 'new']);
  });

  test('a single file is overwritten', async () => {
    const [{ dir, textAt, namesIn }, sc] = [await proxyTo(server), ownContext()];
    for (const row of ['old', 'new'])
      await sc.parallelize([row]).saveAsTextFile(`${dir}/one`, { singleFile: true, overwrite: true });
    expect([await textAt('one'), await namesIn()]).toEqual(['new\n', ['one']]);
  });

  test('a commit takes effect once, though the first reply to every change is lost', async () => {
    const [proxy, sc] = [await proxyTo(server), ownContext()];
    const [out, seen] = [`${proxy.dir}/out`, new Set()];
    proxy.intercept = (url, forward) => {
      if (
        !/RENAME|DELETE|MKDIRS|CREATE/.test(opOf(url)) ||
        seen.has(url.href) ||
        (url.pathname.includes('attempts/') && opOf(url) === 'CREATE')
      )
        return forward(true);
      seen.add(url.href);
      return forward(false).then(() => 'drop');
    };
    await saveDays(sc, out, [1, 2], 'old');
    await saveDays(sc, out, [2], 'new');
    expect([await sc.jsonlFile(out).collect(), await proxy.namesIn()]).toEqual([
      [
        { day: 1, age: 'old' },
        { day: 2, age: 'new' },
      ],
      ['out'],
    ]);
  });

  test('a save and a read do not list their siblings, and a table is refused', async () => {
    const [proxy, sc, listed] = [await proxyTo(server), ownContext(), []];
    const { dir, store } = proxy;
    proxy.intercept = (url, forward) => {
      if (opOf(url).startsWith('LISTSTATUS')) listed.push(url.pathname);
      return forward(true);
    };
    await saveDays(sc, `${dir}/out`, [1], 'old');
    expect(await sc.jsonlFile(`${dir}/out/day=1`).count()).toBe(1);
    expect(listed.filter((path) => /hdfs-\d+$/.test(path))).toEqual([]);
    await store.mkdir(`${dir}/out/_delta_log`);
    for (const path of ['', '/out', '/out/day=1'])
      await expect(listFiles([dir + path], '/')).rejects.toThrow('Delta Lake');
  });

  test('a task waits for a commit that has its table away', async () => {
    const [{ dir, store }, sc] = [await proxyTo(server), ownContext()];
    const out = `${dir}/out`;
    await saveDays(sc, out, [1], 'old');
    const rows = sc.jsonlFile(`${out}/day=1`);
    await rows.count();
    await store.rename(out, areaOf(out));
    const [read] = await Promise.all([rows.collect(), sleep(1500).then(() => store.rename(areaOf(out), out))]);
    expect(read).toEqual([{ age: 'old' }]);
  });

  test('a user who may not write is told so at once', async () => {
    vi.stubEnv('HADOOP_USER_NAME', 'nobody');
    await expect(ownContext().range(1).saveAsTextFile(`${server.root}/denied`)).rejects.toThrow('Set HADOOP_USER_NAME');
  });
});

describe('through HttpFS', () => {
  test.each([
    ['RENAME', '{"boolean":false}', 'would not rename'],
    ['MKDIRS', '{"boolean":false}', 'would not make'],
    [
      'SETPERMISSION',
      '{"RemoteException":{"exception":"AccessControlException","message":"no"}}',
      'AccessControlException',
    ],
    ['GETFILESTATUS', '{}', 'not WebHDFS'],
    ['CREATE', '<html>Log in</html>', 'not WebHDFS'],
  ])('a failure of %s that comes as a 200 fails the save, and leaves the old output', async (op, body, message) => {
    const [proxy, sc] = [await proxyTo(httpFs), ownContext()];
    const save = (row) => sc.parallelize([row], 1).saveAsTextFile(`${proxy.dir}/out`, { overwrite: true });
    await save('old');
    proxy.intercept = (url, forward) => (opOf(url) === op ? [200, body] : forward(true));
    await expect(save('new')).rejects.toThrow(message);
    proxy.intercept = (_, forward) => forward(true);
    expect(await sc.textFile(`${proxy.dir}/out`).collect()).toEqual(['old']);
  });

  test('a removal that is answered with false is an error, unless nothing is there', async () => {
    const proxy = await proxyTo(httpFs);
    proxy.intercept = (url, forward) => (opOf(url) === 'DELETE' ? [200, '{"boolean":false}'] : forward(true));
    await proxy.store.remove(`${proxy.dir}/gone`);
    await expect(proxy.store.remove(proxy.dir)).rejects.toThrow('would not remove');
  });

  test('a file whose replacement stops at any request is the old one or the new one', async () => {
    const proxy = await proxyTo(httpFs);
    const { dir, store, textAt } = proxy;
    const outcomes = [];
    for (let step = 0, isDone = false; !isDone; step++) {
      for (const age of ['old', 'new']) await writeWhole(store, `${dir}/${age}-${step}`, age);
      await store.rename(`${dir}/old-${step}`, `${dir}/file`);
      let count = 0;
      proxy.intercept = (_, forward) => (count++ < step ? forward(true) : [400, '']);
      isDone = await store.rename(`${dir}/new-${step}`, `${dir}/file`).then(
        () => true,
        () => false,
      );
      proxy.intercept = (_, forward) => forward(true);
      outcomes.push(await textAt('file'));
    }
    expect(outcomes.join(' ')).toMatch(/^(old ){4,}(new ?)+$/);
  });

  test('a folder that another writer puts in the way at the last moment takes nothing in', async () => {
    const proxy = await proxyTo(httpFs);
    const { dir, store, namesIn } = proxy;
    for (const [from, to] of [
      ['staged/out', 'out'],
      ['mine', 'lock'],
    ]) {
      await store.mkdir(`${dir}/${from}/own`);
      proxy.intercept = async (url, forward) => {
        if (opOf(url) === 'RENAME') await store.mkdir(`${dir}/${to}/theirs`);
        return forward(true);
      };
      await expect(store.rename(`${dir}/${from}`, `${dir}/${to}`)).rejects.toThrow('would not rename');
      expect([await namesIn(`/${from}`), await namesIn(`/${to}`)]).toEqual([['own'], ['theirs']]);
    }
  });

  test('a writer whose folder is taken away just before its data comes does not get it back', async () => {
    const proxy = await proxyTo(httpFs);
    const { dir, store, namesIn } = proxy;
    await store.mkdir(`${dir}/mine`);
    proxy.intercept = async (url, forward) => {
      if (url.searchParams.has('data')) await store.rename(`${dir}/mine`, `${dir}/theirs`);
      return forward(true);
    };
    await expect(writeWhole(store, `${dir}/mine/beat`, 'x')).rejects.toThrow('its folder has been removed');
    expect(await namesIn()).toEqual(['theirs']);
  });
});

test('hdfs://host:port of a single NameNode is found in the settings', async () => {
  const root = `hdfs://127.0.0.1:${hdfs.rpcPort}`;
  const settings = { 'fs.defaultFS': root, 'dfs.namenode.http-address': `0.0.0.0:${hdfs.port}` };
  vi.stubEnv('HADOOP_CONF_DIR', folder({ 'core-site.xml': siteXml(settings) }));
  const sc = ownContext();
  await sc.range(3).saveAsTextFile(`${root}/single`);
  expect(await sc.textFile([`${root}/single`, `${hdfs.root}/single`]).count()).toBe(6);
  expect(await listFiles(['hdfs:///single'], '/')).toHaveLength(2);
  await expect(
    sc.textFile(`${root}/single`).saveAsTextFile(`${hdfs.root}/single`, { overwrite: true }),
  ).rejects.toThrow('which this job reads');
});

describe('a pair of NameNodes', () => {
  const [standby] = pair.nodes;

  test('is reached by its name, or by any address of its standby', async () => {
    await expect(listFiles([`webhdfs://127.0.0.1:${standby.httpPort}/x`], '/')).rejects.toThrow(
      /StandbyException.*HADOOP_CONF_DIR/,
    );
    vi.stubEnv('HADOOP_CONF_DIR', folder(pair.conf));
    const sc = ownContext();
    await sc.range(10).saveAsTextFile('hdfs://pair/numbers');
    const roots = [
      'hdfs://pair',
      'webhdfs://pair',
      `hdfs://127.0.0.1:${standby.rpcPort}`,
      `webhdfs://127.0.0.1:${standby.httpPort}`,
    ];
    expect(await sc.textFile(roots.map((root) => `${root}/numbers`)).count()).toBe(40);
  });

  test('fails over in the middle of a job, with six seconds of no active one, on hosts that lack the settings', async () => {
    const [{ sc }, conf, flags] = [await listeningContext(2, { maxTaskFailures: 1 }), folder(pair.conf), folder()];
    vi.stubEnv('HADOOP_CONF_DIR', conf);
    await listFiles(['hdfs://pair/numbers'], '/');
    rmSync(conf, { recursive: true });
    await sc.range(0, 8000, 1, 8).saveAsTextFile('hdfs://pair/in');
    const [reached, go] = [join(flags, 'reached'), join(flags, 'go')];
    const pausing = (line) => {
      if (line === '2500') writeFileSync(reached, '');
      while (line === '2500' && !existsSync(go)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      return line;
    };
    const saving = sc.textFile('hdfs://pair/in', 8).map(pausing).saveAsTextFile('hdfs://pair/out');
    await vi.waitUntil(() => existsSync(reached), PATIENT);
    await pair.command('standby 1');
    writeFileSync(go, '');
    await sleep(6000);
    await pair.command('active 0');
    await saving;
    expect(await sc.textFile('hdfs://pair/out').map(Number).reduce(add)).toBe(31_996_000);
  });

  test('keeps a stream going when the active one dies', async () => {
    vi.stubEnv('HADOOP_CONF_DIR', folder(pair.conf));
    const sc = ownContext();
    const store = await storeOf('hdfs://pair/lines');
    await store.mkdir('hdfs://pair/lines');
    const { ssc, tick } = manual(sc, { checkpointDir: 'hdfs://pair/state' });
    ssc.textFileStream('hdfs://pair/lines').saveAsTextFiles('hdfs://pair/batches');
    await ssc.start();
    const feed = (line) => writeWhole(store, `hdfs://pair/lines/${line}`, `${line}\n`).then(() => tick());
    await feed('before');
    await pair.command('stop 0');
    await Promise.all([feed('after'), sleep(3000).then(() => pair.command('active 1'))]);
    await ssc.stop();
    expect(await sc.textFile('hdfs://pair/batches').collect()).toEqual(['before', 'after']);
  });
});
