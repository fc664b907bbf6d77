// The operators that reach outside: to a server, a command, a source of the user's, and Arrow.
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import * as arrow from 'apache-arrow';
import { TaskContext } from 'firesteel';
import { describe, expect, onTestFinished, test } from 'vitest';
import { failureOf, folder, node, ownContext, project, record, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const upTo = (n) => Array.from({ length: n }, (_, i) => i);

/** Answers `/n` with `n`, when and how `respond` says, and keeps a log. */
async function serve(respond = () => {}) {
  const log = { requests: [], times: [], open: 0, mostOpen: 0 };
  const server = createServer(async (request, response) => {
    const n = Number(request.url.slice(1));
    log.requests.push(n);
    log.times.push(performance.now());
    log.mostOpen = Math.max(log.mostOpen, ++log.open);
    response.on('close', () => log.open--);
    response.statusCode = (await respond(n, log)) ?? 200;
    response.end(String(n));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const base = `http://127.0.0.1:${server.address().port}/`;
  const get = async (n) => {
    const response = await fetch(base + n, { signal: TaskContext.get().signal });
    if (!response.ok) throw new Error(`HTTP ${response.status} for ${n}`);
    return response.json();
  };
  return { log, get, base };
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const never = () => new Promise(() => {});

describe('mapAsync and foreach', () => {
  test('keep the order, and as many calls open as asked', async () => {
    let release;
    const fourOpen = new Promise((resolve) => {
      release = resolve;
    });
    const { log, get } = await serve((n, { open }) => {
      if (open === 4) release();
      return fourOpen.then(() => pause((n * 7) % 20));
    });
    expect(await sc.range(0, 40, 1, 1).mapAsync(get, { concurrency: 4 }).collect()).toEqual(upTo(40));
    expect(log.mostOpen).toBe(4);
  });

  test('hold the rate across all tasks', async () => {
    const starts = await sc
      .range(0, 30, 1, 6)
      .mapAsync(async () => Date.now(), { ratePerSecond: 40 })
      .collect();
    expect(Math.max(...starts) - Math.min(...starts)).toBeGreaterThan(600);
  });

  test('retry one row, and then fail with its error', async () => {
    const { log, get } = await serve((n, { requests }) =>
      n === 9 || (n === 2 && requests.filter((m) => m === 2).length < 3) ? 503 : 200,
    );
    expect(await sc.range(0, 4, 1, 1).mapAsync(get, { retries: 2 }).collect()).toEqual(upTo(4));
    expect(log.requests.sort()).toEqual([0, 1, 2, 2, 2, 3]);
    await expect(sc.range(9, 10).mapAsync(get).count()).rejects.toThrow('HTTP 503 for 9');
  });

  test('pass on what cannot be encoded, and stop early for take', async () => {
    const { log, base } = await serve();
    const bodies = sc
      .range(0, 1e6, 1, 1)
      .mapAsync((n) => fetch(base + n), { concurrency: 2 })
      .mapAsync((response) => response.text(), { concurrency: 1 });
    expect(await bodies.zipWithUniqueId().batch(2).first()).toEqual([
      ['0', 0],
      ['1', 1],
    ]);
    expect(log.requests.length).toBeLessThan(20);
  });

  test('foreach waits for each row, unless it is given more concurrency', async () => {
    const { log, get } = await serve(() => pause(30));
    await sc.range(0, 5, 1, 1).foreach(get);
    expect([log.requests, log.mostOpen]).toEqual([upTo(5), 1]);
    await sc.range(0, 20, 1, 1).foreach(get, { concurrency: 5 });
    expect([log.requests.length, log.mostOpen > 1]).toEqual([25, true]);
  });
});

describe('withSignal', () => {
  test('cancels its own jobs, aborts their requests, and leaves other jobs alone', async () => {
    const { log, get } = await serve(never);
    const aborter = new AbortController();
    const cancelled = failureOf(() => sc.withSignal(aborter.signal, () => sc.range(0, 3, 1, 1).mapAsync(get).count()));
    await expect.poll(() => log.open, { timeout: 20_000 }).toBe(3);
    const other = sc.range(1e7).count();
    aborter.abort(new RangeError('enough'));
    expect([await cancelled, await other]).toEqual([aborter.signal.reason, 1e7]);
    await expect.poll(() => log.open).toBe(0);
    await expect(sc.withSignal(aborter.signal, () => sc.range(1).count())).rejects.toThrow('enough');
  });

  test('ends a task that spins', async () => {
    const own = ownContext({ master: 'local[1]' });
    const spin = own.range(0, 1, 1, 1).map(() => {
      for (;;);
    });
    await expect(own.withSignal(AbortSignal.timeout(800), () => spin.count())).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    expect(await own.range(3).count()).toBe(3);
  });

  test('sampling that two jobs share goes on when the first is cancelled', async () => {
    const sorted = sc
      .range(0, 4, 1, 2)
      .mapAsync((x) => pause(200).then(() => -x))
      .sortBy(Number)
      .localCheckpoint();
    const aborter = new AbortController();
    const jobs = record(sc, 'jobStart');
    const cancelled = failureOf(() => sc.withSignal(aborter.signal, () => sorted.count()));
    await expect.poll(() => jobs.length, { interval: 5 }).toBe(1);
    const other = sorted.first();
    await pause(10);
    aborter.abort();
    expect([(await cancelled).name, await other]).toEqual(['AbortError', -3]);
  });
});

describe('pipe', () => {
  const many = sc.range(0, 50_000, 1, 1).map((x) => `é${x}`.padEnd(100, '.'));

  test('passes 5 MB through cat exactly', async () => {
    expect(
      await many
        .pipe('cat')
        .zip(many)
        .filter(([a, b]) => a === b)
        .count(),
    ).toBe(50_000);
  });

  test('a command may stop reading early, and so may the job', async () => {
    expect(
      await many
        .pipe('head -1')
        .map((line) => line.slice(0, 3))
        .collect(),
    ).toEqual(['é0.']);
    expect(await sc.range(0, 1e12, 1, 1).pipe('cat').pipe(['tr', '0-9', 'a-j']).take(2)).toEqual(['a', 'b']);
  });

  test('a failure gives the status and the end of a long stderr', async () => {
    const script = 'head -c 1000000 /dev/zero | tr "\\0" x >&2; echo why >&2; exit 3';
    const job = `
      import { Context } from 'firesteel';
      const piped = new Context({ maxTaskFailures: 1 }).range(0, 1, 1, 1).pipe(['sh', '-c', process.argv[2]]);
      await piped.count().catch(({ message, cause }) => console.log(cause.status, message));`;
    const { stdout, stderr } = await node(project({ 'job.mjs': job }), ['job.mjs', script]);
    expect([stdout, stderr.length]).toEqual([expect.stringMatching(/^3 .*exited with status 3.*xwhy\n$/), 1_000_004]);
    await expect(sc.range(1).pipe('no-such-command').count()).rejects.toThrow('not on the PATH');
    await expect(
      sc
        .range(1)
        .map((x) => x.a.b)
        .pipe('cat')
        .count(),
    ).rejects.toThrow('TypeError');
    expect(await sc.range(1).pipe('grep x', { checkCode: false }).count()).toBe(0);
  });

  test('no shell sees the command', async () => {
    const one = sc.range(0, 1, 1, 1);
    expect(await one.pipe(`printf '%s\\n' "a b" $HOME '|' * \`id\` a#b`).collect()).toEqual([
      'a b',
      '$HOME',
      '|',
      '*',
      '`id`',
      'a#b',
    ]);
    expect(await one.pipe(['sh', '-c', 'echo $WHO'], { env: { WHO: 'me' } }).collect()).toEqual(['me']);
    expect(() => one.pipe('cat | sort')).toThrow("['sh', '-c', script]");
  });

  test('cancelling ends the command and its children', async () => {
    const file = join(folder(), 'pid');
    const aborter = new AbortController();
    const waiting = sc.range(0, 1, 1, 1).pipe(['sh', '-c', 'sleep 600 & echo $! > "$0.new"; mv "$0.new" "$0"', file]);
    const cancelled = failureOf(() => sc.withSignal(aborter.signal, () => waiting.count()));
    await expect.poll(() => existsSync(file), { timeout: 20_000 }).toBe(true);
    aborter.abort();
    await cancelled;
    const status = `/proc/${readFileSync(file, 'utf8').trim()}/status`;
    await expect.poll(() => existsSync(status) && !readFileSync(status, 'utf8').includes('zombie')).toBe(false);
  });
});

test('source reads each partition in a task, and lists them once, lazily', async () => {
  const { get } = await serve();
  let listings = 0;
  const pages = sc.source({
    partitions: async () => {
      listings++;
      return [{ from: 0 }, { from: 10 }];
    },
    async *read({ from }, index) {
      for (let n = from; n < from + 2; n++) yield [index, await get(n)];
    },
  });
  expect(listings).toBe(0);
  expect([await pages.collect(), await pages.count(), listings]).toEqual([
    [
      [0, 0],
      [0, 1],
      [1, 10],
      [1, 11],
    ],
    4,
    1,
  ]);
  expect(await sc.source({ partitions: 3, read: (n) => [n * 2] }).collect()).toEqual([0, 2, 4]);
});

describe('Arrow', () => {
  test('rows go to a table, through its file format, and back', async () => {
    const rows = [
      {
        n: 2 ** 40 + 0.5,
        big: -(2n ** 63n),
        text: '\ufeffé',
        flag: true,
        at: new Date(-1),
        bytes: Uint8Array.of(1),
        list: [[1, null], []],
        nested: { toJSON: 'a', deep: { x: 1 } },
        none: null,
      },
      {
        n: NaN,
        big: null,
        text: null,
        flag: null,
        at: null,
        bytes: null,
        list: null,
        nested: { toJSON: null, deep: null },
        none: null,
      },
    ];
    const table = await sc.parallelize(rows).toArrow();
    expect(table.schema.fields.map(({ type }) => String(type)).slice(0, 4)).toEqual([
      'Float64',
      'Int64',
      'Utf8',
      'Bool',
    ]);
    expect(await sc.fromArrow(arrow.tableFromIPC(arrow.tableToIPC(table, 'file'))).collect()).toEqual(rows);
    expect(await sc.fromArrow(await sc.parallelize([{ a: 1 }, { constructor: 'x' }]).toArrow()).collect()).toEqual([
      { a: 1, constructor: null },
      { a: null, constructor: 'x' },
    ]);
    expect((await sc.emptyRDD().toArrow()).numRows).toBe(0);
  });

  test('dictionaries, decimals, dates and maps are read as plain data', async () => {
    const entries = new arrow.Struct([
      new arrow.Field('key', new arrow.Utf8()),
      new arrow.Field('value', new arrow.Int32(), true),
    ]);
    const table = new arrow.Table({
      word: arrow.vectorFromArray(['a']),
      price: arrow.vectorFromArray([Uint32Array.of(-5, -1, -1, -1)], new arrow.Decimal(2, 10, 128)),
      day: arrow.vectorFromArray([new Date(86_400_000)], new arrow.DateDay()),
      map: arrow.vectorFromArray([new Map([['k', 1]])], new arrow.Map_(new arrow.Field('entries', entries))),
    });
    expect(await sc.fromArrow(table).collect()).toEqual([
      { word: 'a', price: '-0.05', day: new Date(86_400_000), map: new Map([['k', 1]]) },
    ]);
  });

  test.each([
    [[{ a: 1 }, { a: '1' }], 'the column a: it has both numbers and strings'],
    [[{ a: { b: [2n ** 63n] } }], 'the column a.b[]: it has 9223372036854775808n'],
    [[{ a: new Set() }], 'the column a: it has Set'],
    [[1], 'plain objects'],
  ])('what Arrow would coerce is refused: %#', async (rows, message) => {
    await expect(sc.parallelize(rows).toArrow()).rejects.toThrow(message);
  });
});
