import { spawnSync } from 'node:child_process';
import { Context } from 'firesteel';
import { expect, test } from 'vitest';
import { planCluster } from '../../dist/driver/masters.js';
import { resolveSettings } from '../../dist/driver/settings.js';
import { CLI, folder, node, project } from '../support/helpers.js';

const SHOW = `
  import { Context } from 'firesteel';
  const sc: Context = new Context({ defaultParallelism: 7 });
  console.log(JSON.stringify([sc.master, sc.appName, await sc.range(1).getNumPartitions(), process.argv.slice(2)]));
  process.exitCode = 5;`;

test('code wins over flags, and flags over the environment; the job has its arguments and its status', async () => {
  const dir = project({ 'job.ts': SHOW, 'job.conf': '\ufeff# settings\r\nappName = from file\r\nmaster local[9]\r\n' });
  const flags = ['--properties-file', 'job.conf', '--conf', 'master=local[3]', '--default-parallelism', '2'];
  const { status, stdout } = await node(dir, [CLI, 'submit', ...flags, 'job.ts', '--master', 'x'], {
    FIRESTEEL_MASTER: 'local',
  });
  expect([status, JSON.parse(stdout)]).toEqual([5, ['local[3]', 'from file', 7, ['--master', 'x']]]);
});

test.each(['job.ts', 'job.mjs'])('%s runs outside any project, with no warning', async (file) => {
  const dir = folder({ [file]: SHOW.replace(': Context', '') });
  const { stdout, stderr } = await node(dir, [CLI, 'submit', '--name', 'n', file]);
  expect([JSON.parse(stdout), stderr]).toEqual([['local[*]', 'n', 7, []], '']);
});

test('TypeScript that imports without extensions, or uses CommonJS names, runs too', async () => {
  const dir = project({
    'package.json': '{}',
    'kinds.ts': 'export enum Kind { Even, Odd }\nexport class Box { constructor(readonly kind: Kind) {} }',
    'modern.ts': `import { Context } from 'firesteel';\nimport { Box, Kind } from './kinds';
      const [box] = await new Context().range(1, 2).map((x) => new Box(x % 2 ? Kind.Odd : Kind.Even)).collect();
      console.log(box instanceof Box, Kind[box.kind]);`,
    'classic.ts': `import { Context } from 'firesteel';
      if (require.main === module) new Context().range(1).map(() => __filename).first().then(console.log);`,
  });
  expect(await node(dir, [CLI, 'submit', 'modern.ts'])).toMatchObject({ stdout: 'true Odd\n', stderr: '' });
  expect(await node(dir, [CLI, 'submit', 'classic.ts'])).toMatchObject({ stdout: `${dir}/classic.ts\n`, stderr: '' });
});

test('a job that prints goes on to its end when the reader has gone', () => {
  const cwd = project({
    'job.ts': `import { Context } from 'firesteel';
      const rows = new Context().range(100_000);
      for (const row of await rows.collect()) console.log(row);
      console.error(await rows.count());`,
  });
  const line = ['-c', '"$0" "$1" submit job.ts | head -1', process.execPath, CLI];
  expect(spawnSync('sh', line, { cwd, encoding: 'utf8' })).toMatchObject({ stdout: '0\n', stderr: '100000\n' });
});

test('--help lists every option with its variable', async () => {
  const { stdout } = await node(folder(), [CLI, 'submit', '--help']);
  for (const text of ['--executor-memory <size>', 'FIRESTEEL_EXECUTOR_MEMORY', '--name', '--conf'])
    expect(stdout).toContain(text);
});

test.each([
  [['--executor-memory', '512', 'job.ts'], '--executor-memory must be a size'],
  [['--mastr', 'local', 'job.ts'], 'Did you mean --master?'],
  [['--conf', 'localdir=x', 'job.ts'], 'Did you mean localDir?'],
  [['nope.ts'], 'There is no job file'],
  [['broken.ts'], 'broken.ts:1:'],
])('submit %j is refused', async (args, message) => {
  const { status, stderr } = await node(project({ 'job.ts': SHOW, 'broken.ts': 'const = ;' }), [
    CLI,
    'submit',
    ...args,
  ]);
  expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
});

test('options are checked, wherever they come from', () => {
  expect(() => new Context({ master: 'local[0]' })).toThrow('master must be local');
  expect(() => new Context({ executorMemory: 512 })).toThrow('with its unit');
  expect(() => new Context('local')).toThrow('object of options');
  expect(() => resolveSettings({}, { FIRESTEEL_MAX_TASK_FAILURES: 'x' })).toThrow(
    'FIRESTEEL_MAX_TASK_FAILURES must be',
  );
  expect(() => resolveSettings({}, { FIRESTEEL_MASTR: 'local' })).toThrow('Did you mean FIRESTEEL_MASTER?');
  const settings = resolveSettings(
    { master: 'local[8]' },
    { FIRESTEEL_EXECUTOR_MEMORY: '0.25GB', FIRESTEEL_SERVICE_HOST: 'x' },
  );
  expect(settings).toMatchObject({ executorMemory: 2 ** 28 });
  expect(planCluster(settings).parallelism).toBe(8);
});
