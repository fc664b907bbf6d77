// Flips a bit in an event log, or cuts it short, and asks the history for every view.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { AppModel } from '../../dist/monitor/model.js';
import { prometheusText } from '../../dist/monitor/prometheus.js';
import { Views } from '../../dist/monitor/views.js';
import { EventLog } from '../../dist/ui/event-log.js';
import { readLog } from '../../dist/ui/log-reader.js';
import { damaged } from '../support/damage.js';
import { folder, SEEDED } from '../support/helpers.js';

const RUNS = { ...SEEDED, numRuns: Number(process.env.DAMAGE_RUNS ?? 60) };
const VERSION_1 = readFileSync(join(import.meta.dirname, 'version-1.events.jsonl'));
const [{ appName, master, startMs }, ...EVENTS] = `${VERSION_1}`.trim().split('\n').map(JSON.parse);
const APP = { appName, master, startMs };

function currentLog() {
  const log = new EventLog(folder(), APP);
  for (const event of EVENTS) log.hear(event);
  return readFileSync(log.file);
}

/** It gives nothing if the log is refused, which has to be by its name. */
async function opened(path, bytes) {
  writeFileSync(path, bytes);
  const log = await readLog(path).catch((error) => expect(error.message).toContain(path) && undefined);
  if (log === undefined) return undefined;
  const views = new Views(log.model, log);
  for (const id of log.model.jobs.keys()) views.job(id);
  for (const id of log.model.stages.keys()) views.stage(id, {});
  for (const view of ['app', 'jobs', 'timeline', 'executors', 'caches', 'streaming', 'failures']) views[view]({});
  prometheusText(views);
  return log;
}

test.each(['log', 'log.gz'])('a damaged %s gives only true events, and tells of any that are missing', async (name) => {
  const [path, whole] = [join(folder(), name), name === 'log' ? currentLog() : gzipSync(currentLog())];
  const apply = vi.spyOn(AppModel.prototype, 'apply');
  const written = new Set(EVENTS.map((event) => JSON.stringify(event)));
  const isHonest = async (bytes) => {
    apply.mockClear();
    const log = await opened(path, bytes);
    if (log === undefined) return;
    const read = apply.mock.calls.map(([event]) => JSON.stringify(event));
    expect([log.model.app, read.filter((event) => !written.has(event))]).toEqual([APP, []]);
    expect(log.damagedLines === 0 && log.model.hasEnded).toBe(read.length === EVENTS.length);
  };
  expect(await opened(path, whole)).toMatchObject({ damagedLines: 0, model: { hasEnded: true } });
  await fc.assert(fc.asyncProperty(damaged(whole), isHonest), RUNS).finally(() => apply.mockRestore());
});

test('a damaged log of version 1, which has no checksums, opens or is refused by name', async () => {
  const path = join(folder(), 'log');
  const opens = fc.asyncProperty(damaged(VERSION_1), async (bytes) => {
    const log = await opened(path, bytes);
    expect(log?.damagedLines ?? 0).toBeLessThanOrEqual(2);
  });
  await fc.assert(opens, RUNS);
});
