// Runs one job calmly, and then again and again while executors are killed and frozen and their files are damaged.
//   npm run chaos              100 rounds
//   npm run chaos -- 5 40      5 rounds, from seed 40
// The seed chooses the faults. Their timing against real processes differs from run to run.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from 'firesteel';
import { Dice } from '../simulation/lineages.js';

const ROWS = 120_000;

/** Every kind of stored thing: a broadcast, caches in memory and on disk, and shuffles that feed each other. */
async function job(sc) {
  const seen = sc.accumulator(0);
  const names = sc.broadcast(Array.from({ length: 5000 }, (_, i) => `name ${i}`));
  const events = sc
    .range(0, ROWS, 1, 6)
    .map((x) => {
      seen.add(1);
      return [names.value[(x * 7919) % 5000], x / 7];
    })
    .persist('DISK_ONLY');
  const totals = events.reduceByKey((a, b) => a + b, 5).cache();
  const shares = events.repartition(4).join(totals, 5);
  const rows = await shares
    .map(([name, [x, total]]) => [x / total, name])
    .sortByKey(true, 4)
    .zipWithIndex()
    .collect();
  return { rows: rows.length, digest: hash('sha1', JSON.stringify(rows)), seen: seen.value };
}

function faultsIn(localDir, dice) {
  const signal = (name) => () => {
    const lines = execFileSync('ps', ['-Aww', '-o', 'pid=,args='], { encoding: 'utf8' }).split('\n');
    process.kill(Number.parseInt(dice.pick(lines.filter((line) => line.includes(localDir))), 10), name);
  };
  const damage = (action) => () => {
    const files = readdirSync(localDir, { recursive: true }).filter((name) => /(task|parcel)-[-\d]+$/.test(name));
    action(join(localDir, dice.pick(files)));
  };
  const flip = (file) => {
    const bytes = readFileSync(file);
    bytes[dice.below(bytes.length)] ^= 1 << dice.below(8);
    writeFileSync(file, bytes, { flag: 'r+' });
  };
  return {
    killed: signal('SIGKILL'),
    frozen: signal('SIGSTOP'),
    deleted: damage(rmSync),
    corrupted: damage(flip),
    truncated: damage((file) => truncateSync(file, 100)),
  };
}

/** Strikes when certain tasks end, so that the faults fall all through the job however fast the machine is. */
async function round(seed, calmTasks) {
  const dice = new Dice(seed);
  const localDir = mkdtempSync(join(tmpdir(), 'fs-chaos-'));
  const sc = new Context({
    master: 'local-cluster[3,1,256]',
    localDir,
    executorTimeoutMs: 1500,
    speculation: seed % 2 === 1,
  });
  const faults = faultsIn(localDir, dice);
  const moments = calmTasks === undefined ? [] : [0, 0, 0].map(() => 1 + dice.below(calmTasks - 2));
  const struck = [];
  let tasks = 0;
  sc.on('taskEnd', async () => {
    const now = ++tasks;
    for (const _ of moments.filter((moment) => moment === now)) {
      const name = dice.pick(Object.keys(faults));
      await sleep(dice.below(20));
      try {
        faults[name]();
        struck.push(name);
      } catch {
        // There was no such file or process just then.
      }
    }
  });
  try {
    return { answer: await job(sc), tasks, struck };
  } finally {
    await sc.stop();
    assert.deepEqual(readdirSync(localDir), []);
    rmSync(localDir, { recursive: true });
  }
}

const [rounds = 100, first = 0] = process.argv.slice(2).map(Number);
const calm = await round(0);
assert.deepEqual([calm.answer.rows, calm.answer.seen], [ROWS, ROWS]);
for (let seed = first; seed < first + rounds; seed++) {
  const { answer, tasks, struck } = await round(seed, calm.tasks);
  console.log(`seed ${seed}: ${struck.join(', ')}; ${tasks - calm.tasks} more attempts`);
  assert.deepEqual(answer, calm.answer);
}
console.log(`${rounds} rounds gave the same rows.`);
