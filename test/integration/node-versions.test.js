// Later versions of Node, installed from npm, run the closure cases and a core set of jobs, and print no warning.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT, start } from '../support/helpers.js';
import { CASES_MAIN } from '../support/programs.js';
import { expectShopResults, FIXTURES, npmInstalled, shop, textsUnder, workspace } from './ecosystem.js';

const { cli, project } = workspace();

/** The closure cases as files of one extension, with the packages that they find in this repository. */
function casesProject(extension, type) {
  const files = Object.entries({ ...textsUnder(join(ROOT, 'test/closure/cases')), 'main.js': CASES_MAIN });
  const renamed = files.map(([name, text]) => [name.replace(/\.js$/, `.${extension}`), text]);
  const dir = project({ ...Object.fromEntries(renamed), 'package.json': { type } });
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  for (const name of Object.keys({ ...dependencies, ...devDependencies })) {
    const link = join(dir, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }
  return dir;
}

describe.each(['22.24.0', '24.24.0', '26.15.1'])('Node %s', { timeout: 120_000 }, (version) => {
  const name = `node-linux-${process.arch}`;
  const home = npmInstalled(`node-${version}`, JSON.stringify({ dependencies: { [name]: version } }));
  const bin = join(home, 'node_modules', name, 'bin');
  const node = (dir, args) => start(dir, join(bin, 'node'), args, { PATH: bin + delimiter + process.env.PATH }).done;

  test.each([
    ['node', [], 'js', 'module'],
    ['submit', [cli, 'submit'], 'ts', 'commonjs'],
  ])('runs the closure cases under %s', async (_, command, extension, type) => {
    const { status, stdout, stderr } = await node(casesProject(extension, type), [...command, `main.${extension}`]);
    expect({ status, stdout, stderr }).toEqual({ status: 0, stdout: 'the entry script ran\ndone\n', stderr: '' });
  });

  test('runs the TypeScript project under submit', async () => {
    expectShopResults(await node(project(shop('module')), [cli, 'submit', 'src/main.ts']));
  });

  test.each(['local[2]', 'local-cluster[2,1,256]'])('runs the core job on %s', async (master) => {
    const dir = project({ 'core.ts': readFileSync(join(FIXTURES, 'core.ts'), 'utf8'), 'package.json': {} });
    const { status, stdout, stderr } = await node(dir, [cli, 'submit', '--master', master, 'core.ts']);
    expect({ status, stderr }, stdout).toEqual({ status: 0, stderr: '' });
    expect(JSON.parse(stdout)).toEqual({
      versions: [`v${version}`],
      lines: 30_000,
      parsed: 30_000,
      report: ['jam in aisle 2: 80000', 'bread in aisle 3: 60000', 'tea in aisle 1: 20000'],
    });
  });
});
