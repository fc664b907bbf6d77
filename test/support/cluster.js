import { execFileSync } from 'node:child_process';
import { vi } from 'vitest';
import { CLI, ownContext, project, start } from './helpers.js';

export const SECRET = 'a secret for tests';

/** Starts `firesteel executor` in a folder of its own. */
export function startAgent(address, flags = [], env = {}) {
  const dir = project({});
  const args = [CLI, 'executor', '--driver', address, '--cores', '1', ...flags];
  return { dir, ...start(dir, process.execPath, args, { FIRESTEEL_SECRET: SECRET, ...env }) };
}

/** A listen:// Context for the running test, with `count` executors that are ready. */
export async function listeningContext(count, options = {}) {
  vi.stubEnv('FIRESTEEL_SECRET', SECRET);
  const sc = ownContext({ master: 'listen://127.0.0.1:0', ...options });
  const address = await sc.driverAddress();
  const agents = Array.from({ length: count }, () => startAgent(address));
  await sc.waitForExecutors(count);
  return { sc, address, agents };
}

/** The process ids of the executors, by way of a task on each. */
export async function executorPids(sc, count) {
  await sc.waitForExecutors(count);
  return sc
    .range(0, count, 1, count)
    .map(() => process.pid)
    .collect();
}

export const processList = () => execFileSync('ps', ['-Aww', '-o', 'pid=,args='], { encoding: 'utf8' });

/** How many tasks have succeeded in the stages whose names start with `name`. */
export function countTasks(sc) {
  const names = new Map();
  const ends = [];
  sc.on('stageStart', ({ stageId, name }) => names.set(stageId, name));
  sc.on('taskEnd', (event) => event.succeeded && ends.push(event));
  return (name) => ends.filter(({ stageId }) => names.get(stageId).startsWith(name)).length;
}
