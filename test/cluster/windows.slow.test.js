// What Windows needs, by Node's documentation. None of this has run on Windows: these stand-ins apply its rules.
import childProcess from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import net from 'node:net';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { Broker } from '../../dist/cluster/broker.js';
import { planKubernetes } from '../../dist/cluster/kubernetes/plan.js';
import { local } from '../../dist/stores/local.js';
import { listeningContext } from '../support/cluster.js';
import { folder, ownContext } from '../support/helpers.js';

const pretendWindows = () => vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
function spyOn(module, name) {
  const spy = vi.spyOn(module, name);
  syncBuiltinESMExports();
  return spy;
}
afterEach(() => {
  vi.restoreAllMocks();
  syncBuiltinESMExports();
});

test('a folder is renamed onto an empty one, and not onto one that has files', async () => {
  const dir = folder({ 'a/x': '', 'b/y': '' });
  fs.mkdirSync(join(dir, 'empty'));
  const { renameSync } = fs;
  spyOn(fs, 'renameSync').mockImplementation((from, to) => {
    if (fs.statSync(to, { throwIfNoEntry: false })?.isDirectory()) throw Object.assign(new Error(), { code: 'EPERM' });
    renameSync(from, to);
  });
  pretendWindows();
  await local.rename(join(dir, 'a'), join(dir, 'empty'));
  await expect(local.rename(join(dir, 'b'), join(dir, 'empty'))).rejects.toMatchObject({ code: 'ENOTEMPTY' });
  expect(fs.readdirSync(dir, { recursive: true }).sort()).toEqual(['b', 'b/y', 'empty', 'empty/x']);
});

test("an executor, the janitor and Kubernetes' broker get an overlapped pipe, and nothing listens at a path", async () => {
  const [spawn, listen] = [spyOn(childProcess, 'spawn'), spyOn(net.Server.prototype, 'listen')];
  await ownContext({ master: 'local[1]' }).range(1).count();
  await listeningContext(0);
  await new Broker(planKubernetes({ appName: 'idle', cores: 1, memoryBytes: 1 }), () => {}).close();
  expect(spawn.mock.calls.map(([, , { stdio }]) => stdio[3])).toEqual(Array(3).fill('overlapped'));
  expect(listen.mock.calls.filter(([address]) => typeof address === 'string')).toEqual([]);
});

test('a master whose broker needs a Unix socket is refused', () => {
  pretendWindows();
  expect(() => ownContext({ master: 'yarn' })).toThrow('Submit from WSL');
});
