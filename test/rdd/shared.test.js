import { appendFileSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import dayjs from 'dayjs';
import utc from 'dayjs/plugin/utc.js';
import Decimal from 'decimal.js';
import { SparkFiles, TaskContext } from 'firesteel';
import { LRUCache } from 'lru-cache';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { add, filesUnder, folder, node, ownContext, project, sharedContext } from '../support/helpers.js';

const sc = sharedContext();
const failFirstAttempt = (x) => {
  if (TaskContext.get().attemptNumber === 0 && x % 25 === 20) throw new Error('once');
  return x;
};

/** 100 rows in 4 partitions, each counted by a `map`. */
function counted(context = sc, rows = 100) {
  const counter = context.accumulator(0);
  const count = (x) => {
    counter.add(1);
    return x;
  };
  return [context.range(0, rows, 1, 4).map(count), counter];
}

describe('accumulators', () => {
  test('count once for each partition, whatever computes it again', async () => {
    const [rdd, counter] = counted();
    await rdd.map(failFirstAttempt).count();
    await rdd.sortBy(Number).zipWithIndex().collect();
    await rdd.union(rdd).coalesce(1).count();
    await rdd.cartesian(rdd).count();
    expect(counter.value).toBe(100);
  });

  test('the attempt that read furthest counts', async () => {
    const [rdd, counter] = counted();
    const values = [];
    for (const action of [
      () => rdd.take(5),
      () => rdd.take(20),
      () => rdd.first(),
      () => rdd.count(),
      () => rdd.take(2),
    ]) {
      await action();
      values.push(counter.value);
    }
    expect(values).toEqual([5, 20, 20, 100, 100]);
  });

  test('in a cached map whose task then fails', async () => {
    const [rdd, counter] = counted();
    await rdd.cache().map(failFirstAttempt).count();
    await rdd.unpersist().count();
    expect(counter.value).toBe(100);
  });

  test('in a stage that runs again after its executor dies, even on different rows', async () => {
    const own = ownContext({ master: 'local[1]' });
    const counter = own.accumulator(0);
    const flag = join(folder(), 'died');
    const scattered = own
      .range(0, 60_000, 1, 2)
      .keyBy(() => Math.floor(3 * Math.random()))
      .partitionBy({ numPartitions: 3, getPartition: Number });
    await scattered.foreach(() => {});
    const tally = scattered
      .map(() => counter.add(1))
      .mapPartitionsWithIndex((index, rows) => {
        if (index < 2 || existsSync(flag)) return rows;
        writeFileSync(flag, '');
        process.kill(process.pid, 'SIGKILL');
      });
    expect([await tally.count(), counter.value]).toEqual([60_000, 60_000]);
  });

  test('an update in an action counts once for each call', async () => {
    const counter = sc.accumulator(10);
    const rdd = sc.range(0, 100, 1, 4);
    const tally = (x) => counter.add(failFirstAttempt(x) >= 0 ? 1 : 0);
    await rdd.foreach(tally);
    await rdd.foreach(tally);
    await rdd.foreachPartition(async () => counter.add(await 1000));
    counter.add(1);
    expect(counter.value).toBe(4211);
  });

  test('generators, async calls, combiners and methods of shared classes each count for their own RDD', async () => {
    const counter = sc.accumulator(0n);
    // biome-ignore lint/complexity/noStaticOnlyClass: all the functions of a stage share a class.
    class Meter {
      static tick(value) {
        counter.add(1n);
        return value;
      }
    }
    const rdd = sc
      .range(0, 10, 1, 2)
      .flatMap(function* (x) {
        yield Meter.tick(x);
      })
      .mapAsync(async (x) => Meter.tick(await x))
      .mapPartitions(async function* (rows) {
        for (const x of rows) yield Meter.tick([0, await x]);
      })
      .reduceByKey((a, b) => Meter.tick(a + b), 1);
    await rdd.collect();
    await rdd.mapValues(String).collect();
    expect(counter.value).toBe(39n);
  });

  test('an update in the callback of a client that outlives its task counts', async () => {
    const counter = sc.accumulator(0);
    const client = sc.resource(
      () => {
        const callbacks = [];
        return { callbacks, timer: setInterval(() => callbacks.shift()?.(), 1) };
      },
      ({ timer }) => clearInterval(timer),
    );
    const rdd = sc
      .range(0, 80, 1, 8)
      .mapAsync(() => new Promise((done) => client.value.callbacks.push(() => done(counter.add(1)))));
    await rdd.count();
    await rdd.count();
    expect(counter.value).toBe(80);
  });

  test('any value can be merged, in the order of the partitions', async () => {
    const list = sc.accumulator([], (a, b) => a.concat(b));
    const headed = sc.accumulator('start:', add);
    await sc.range(0, 6, 1, 6).foreach(async (x) => {
      await new Promise((resolve) => setTimeout(resolve, x % 2 ? 0 : 20));
      list.add([x]);
      headed.add(`${x}`);
    });
    expect([list.value, headed.value]).toEqual([[0, 1, 2, 3, 4, 5], 'start:012345']);
  });

  test('misuse is explained', async () => {
    const counter = sc.accumulator(0);
    await expect(
      sc
        .range(1)
        .map(() => counter.value)
        .count(),
    ).rejects.toThrow('on the driver');
    await expect(sc.range(1).foreach(() => counter.add('1'))).rejects.toThrow("was given '1'");
    expect(() => sc.accumulator([])).toThrow('merge function');
  });
});

describe('broadcasts', () => {
  test('go to an executor once, for all jobs, until they are destroyed', async () => {
    const localDir = folder();
    const own = ownContext({ localDir });
    const table = own.broadcast(new Map(Array.from({ length: 50_000 }, (_, i) => [i, `v${i}`])));
    const lookedUp = own.range(0, 4, 1, 4).map((x) => table.value.get(x));
    const lookUp = () => lookedUp.collect();
    const sent = () => filesUnder(localDir).map((file) => [file, statSync(file).mtimeMs]);
    await lookUp();
    const first = sent();
    expect([await lookUp(), sent(), first.length]).toEqual([['v0', 'v1', 'v2', 'v3'], first, 1]);
    table.destroy();
    await expect(lookUp()).rejects.toThrow('destroyed');
    expect(sent()).toEqual([]);
  });

  test('are copied when made, and keep their classes from job to job', async () => {
    class Rate {
      percent = 5;
    }
    const rates = [new Rate()];
    const shared = sc.broadcast(rates);
    rates.pop();
    for (let job = 0; job < 2; job++) {
      expect(
        await sc
          .range(0, 2, 1, 2)
          .map(() => shared.value[0])
          .filter((rate) => rate instanceof Rate)
          .collect(),
      ).toEqual([new Rate(), new Rate()]);
    }
  });

  test('cannot be changed by a task', async () => {
    const list = sc.broadcast([1]);
    expect(() => sc.range(1).map((x) => list.value.push(x))).toThrow('`list.value`');
    const sneaky = (x) => {
      const { value } = list;
      return value.push(x);
    };
    await expect(sc.range(0, 2, 1, 2).map(sneaky).count()).rejects.toThrow('changed the value of a broadcast');
    expect(
      await sc
        .range(0, 2, 1, 2)
        .map(() => list.value.length)
        .collect(),
    ).toEqual([1, 1]);
  });
});

describe('resources and set-up', () => {
  test('a zod schema and an LRU cache are made once on each thread, and disposed of', async () => {
    const own = ownContext({ master: 'local[1]' });
    const log = join(folder(), 'log');
    const schema = own.resource(() => z.object({ id: z.coerce.number() }));
    const open = async () => {
      appendFileSync(log, 'made ');
      return new LRUCache({ max: 10, memoMethod: (text) => schema.value.parse({ id: text }).id });
    };
    const cache = own.resource(open, (made) => appendFileSync(log, `disposed of ${made.size}`));
    const parsed = own.range(0, 12, 1, 4).map((x) => cache.value.memo(String(x % 3)));
    expect([await parsed.sum(), await parsed.count()]).toEqual([12, 12]);
    await own.stop();
    expect(readFileSync(log, 'utf8')).toBe('made disposed of 3');
  });

  test('a task may change its resource, and the driver has its own', async () => {
    const scratch = sc.resource(() => []);
    expect(
      await sc
        .range(0, 3, 1, 1)
        .map((x) => scratch.value.push(x))
        .collect(),
    ).toEqual([1, 2, 3]);
    expect(scratch.value).toEqual([]);
  });

  test('resources are disposed of when the program ends without stop()', async () => {
    const job = `
      import { Context } from 'firesteel';
      const sc = new Context({ master: 'local[1]' });
      const one = sc.resource(() => 1, async () => console.log(await 'closed'));
      await sc.range(1).map(() => one.value).count();`;
    expect((await node(project({ 'job.mjs': job }), ['job.mjs'])).stdout).toBe('closed\n');
  });

  test('onWorkerStart sets packages up, and the error without it says so', async () => {
    const own = ownContext({ maxTaskFailures: 1 });
    const rdd = own
      .range(0, 2, 1, 2)
      .map(() => `${dayjs.utc(0).format('HH')} ${new Decimal(1).div(3)} ${Decimal.rounding}`);
    await expect(rdd.count()).rejects.toThrow('onWorkerStart');
    own.onWorkerStart(() => {
      dayjs.extend(utc);
      Decimal.set({ precision: 3 });
      Decimal.rounding = 1;
    });
    expect(await rdd.collect()).toEqual(['00 0.333 1', '00 0.333 1']);
    const mine = [];
    expect(() => own.onWorkerStart(() => mine.push(1))).toThrow('`mine`');
  });

  test('addFile gives tasks a copy, and TaskContext says where they are', async () => {
    const file = join(folder({ 'words.txt': 'early' }), 'words.txt');
    sc.addFile(file);
    writeFileSync(file, 'late');
    const describeTask = () => `${readFileSync(SparkFiles.get('words.txt'), 'utf8')} ${TaskContext.get().partitionId}`;
    expect(await sc.range(0, 2, 1, 2).map(describeTask).collect()).toEqual(['early 0', 'early 1']);
    expect(() => TaskContext.get()).toThrow('only inside a task');
  });
});
