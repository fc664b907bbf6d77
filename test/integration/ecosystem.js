// Projects as users have them: third-party packages and firesteel itself are real folders in node_modules.
// With KEEP_PROJECTS=1 they stay on disk and their paths are printed, so that a command can be repeated by hand.
import { hash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { afterAll, expect } from 'vitest';
import { installed, run } from '../servers/servers.js';
import { filesUnder, node, ROOT } from '../support/helpers.js';

export const FIXTURES = join(import.meta.dirname, 'ecosystem');

/** The folder in the tests' cache where the packages of a manifest are installed. */
export const npmInstalled = (name, manifest) =>
  installed(`${name}-${hash('sha256', manifest).slice(0, 12)}`, (path) => {
    mkdirSync(path);
    writeFileSync(join(path, 'package.json'), manifest);
    run('npm', 'install', '--prefix', path, '--ignore-scripts', '--no-audit', '--no-fund');
  });

export const ecosystem = () => npmInstalled('ecosystem', readFileSync(join(FIXTURES, 'package.json')));

/** Copies a folder, by hard links where both are on one file system. */
function clone(from, to) {
  mkdirSync(to, { recursive: true });
  try {
    run('cp', '-alT', from, to);
  } catch {
    run('cp', '-aT', '--remove-destination', from, to);
  }
}

/** A folder for the tests of a file, where only firesteel is installed. */
export function bareWorkspace() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'fs-workspace-')));
  if (!process.env.KEEP_PROJECTS) afterAll(() => rmSync(dir, { recursive: true, force: true }));
  const home = join(dir, 'node_modules/firesteel');
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(home, name), { recursive: true });
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  for (const [path, { dev }] of Object.entries(packages)) {
    const isOutermost = path.lastIndexOf('node_modules/') === 0;
    if (isOutermost && !dev && existsSync(join(ROOT, path))) clone(join(ROOT, path), join(home, path));
  }
  return { dir, cli: join(home, 'dist/cli/main.js') };
}

/** The same, with the packages of ecosystem/package.json. Each of its projects is a folder beside node_modules. */
export function workspace() {
  const { dir, cli } = bareWorkspace();
  clone(join(ecosystem(), 'node_modules'), join(dir, 'node_modules'));
  const project = (files) => {
    const home = mkdtempSync(join(dir, 'project-'));
    mkdirSync(join(home, 'scratch'));
    for (const [name, contents] of Object.entries(files)) {
      mkdirSync(dirname(join(home, name)), { recursive: true });
      writeFileSync(join(home, name), typeof contents === 'string' ? contents : JSON.stringify(contents));
    }
    if (process.env.KEEP_PROJECTS) console.log(home);
    return home;
  };
  return { dir, cli, project, bin: (name) => join(dir, 'node_modules/.bin', name) };
}

/** The text of each file under a folder, by its path there. */
export const textsUnder = (dir) =>
  Object.fromEntries(filesUnder(dir).map((path) => [relative(dir, path), readFileSync(path, 'utf8')]));

/** Runs a tool that has to succeed, and gives all that it printed. */
export async function succeed(dir, args, env) {
  const { status, stdout, stderr } = await node(dir, args, { NO_COLOR: '1', ...env });
  expect(status, stdout + stderr).toBe(0);
  return stdout + stderr;
}

/** The files of the small TypeScript project, as a package of the given type. */
export const shop = (type) => ({ ...textsUnder(join(FIXTURES, 'shop')), 'package.json': { private: true, type } });

export const SHOP_RESULTS = {
  dates: ['2024-04-03', '2024-12-01'],
  rounding: ['2.66', '2.68'],
  schema: [{ item: 'tea', count: 2 }, 'count'],
  format: ['3 April 2024', '1 December 2024'],
  syncThis: ['3 NOK', '6 NOK'],
  asyncThis: [4, 7],
  asyncArrow: [2, 3],
  instances: [
    [true, 'tea: 4'],
    [true, 'jam: 10'],
  ],
  dynamicImport: [125, 250],
};

/** Checks a run of the project's main.ts. */
export function expectShopResults({ status, stdout, stderr }, differences = {}) {
  expect({ status, stderr }, stdout).toEqual({ status: 0, stderr: '' });
  expect(JSON.parse(stdout)).toEqual({ ...SHOP_RESULTS, ...differences });
}
