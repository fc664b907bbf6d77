import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CLI, node, project, ROOT, sharedContext, start } from '../support/helpers.js';
import { CASES_MAIN } from '../support/programs.js';
import { cases } from './cases/cases.js';

describe('under vitest', () => {
  const sc = sharedContext();
  for (const [name, run] of Object.entries(cases)) test(name, () => run(sc));
});

const TSX = join(ROOT, 'node_modules/tsx/dist/cli.mjs');
const PACKAGES = ['acorn', 'commander', 'decimal.js', 'fastest-levenshtein', 'lru-cache', 'zod'];
const CASES = join(import.meta.dirname, 'cases');
const sourceOf = (name) => readFileSync(join(CASES, name), 'utf8');

test.each([
  ['node', [], 'js', 'module'],
  ['tsx', [TSX], 'ts', 'module'],
  ['tsx, as CommonJS', [TSX], 'ts', 'commonjs'],
  ['tsx, as CommonJS imported by a module', [TSX], 'ts', 'commonjs', 'mts'],
  ['firesteel submit', [CLI, 'submit'], 'ts', 'commonjs'],
])('under %s', async (_, command, extension, type, mainExtension = extension) => {
  const files = {
    main: CASES_MAIN,
    ...Object.fromEntries(readdirSync(CASES).map((name) => [name.replace('.js', ''), sourceOf(name)])),
  };
  const named = Object.entries(files).map(([name, text]) => [
    `${name}.${name === 'main' ? mainExtension : extension}`,
    text,
  ]);
  const dir = project({ ...Object.fromEntries(named), 'package.json': JSON.stringify({ type }) }, PACKAGES);
  const { stdout, stderr } = await node(dir, [...command, `main.${mainExtension}`]);
  expect(stdout + stderr).toBe('the entry script ran\ndone\n');
});

test('in CommonJS, with require inside and outside the function', async () => {
  const job = `
    const { Context } = require('firesteel');
    const levenshtein = require('fastest-levenshtein');
    const helper = require('./helper.cjs');
    implicit = 5;
    const f = (x) => [levenshtein.distance(x, ''), require('node:path').basename(__filename), helper.twice(2), implicit];
    new Context().parallelize(['abc']).map(f).first().then((row) => console.log(row.join()));`;
  const helper = 'exports.once = (x) => x; exports.twice = function (x) { return 2 * this.once(x); };';
  const dir = project({ 'job.cjs': job, 'helper.cjs': helper }, PACKAGES);
  expect(await node(dir, ['job.cjs'])).toMatchObject({ stdout: '3,job.cjs,4,5\n', stderr: '' });
});

test('packages with set-up, top-level await, or made functions', async () => {
  const manifest = JSON.stringify({ type: 'module', exports: './index.js' });
  const dir = project({
    'node_modules/tidy/package.json': manifest,
    'node_modules/tidy/index.js': `
      import { settings } from './impl.js';
      settings.suffix = '!';
      export { shout, throttle } from './impl.js';
      export default { word: 'hi', say() { return this.word; } };`,
    'node_modules/tidy/impl.js': `
      export const settings = {};
      export const shout = (x) => x + settings.suffix;
      export const throttle = (f) => (x) => f(x);`,
    'node_modules/slow/package.json': manifest,
    'node_modules/slow/index.js': 'const one = await 1; export function next(x) { return x + one; }',
    'job.mjs': `
      import { Context } from 'firesteel';
      import tidy, { shout, throttle } from 'tidy';
      import { next } from 'slow';
      const rdd = new Context().parallelize([1]);
      console.log(await rdd.map(next).map(shout).map((x) => tidy.say() + x).first());
      try { rdd.map(throttle((x) => x)); } catch (error) { console.log(error.message); }`,
  });
  const { stdout, stderr } = await node(dir, ['job.mjs']);
  expect(stdout + stderr).toMatch(/^hi2!\nCannot ship a function that the package tidy made.*sc\.resource/);
});

test('in the REPL', async () => {
  const { child, output, done } = start(project({}), process.execPath, ['-i']);
  child.stdin.write(
    "const sc = new (require('firesteel').Context)();\nvar a = 2;\nconst b = 3;\nfunction f(x) { return x * a * b; }\n" +
      "sc.range(3).map((x) => f(x)).collect().then((rows) => console.log('rows', rows.join()), console.log)\n",
  );
  await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain('rows 0,6,12');
  child.stdin.end();
  await done;
});

test("tasks follow the driver's time zone and working folder", async () => {
  const job = `
    import { readFileSync } from 'node:fs';
    import { Context } from 'firesteel';
    const rdd = new Context().range(0, 2, 1, 2).map(() => new Date(0).getHours() + readFileSync('here', 'utf8'));
    console.log(...(await rdd.collect()));
    process.env.TZ = 'Asia/Tokyo';
    process.chdir('sub');
    console.log(...(await rdd.collect()));`;
  const { stdout } = await node(project({ 'job.mjs': job, here: 'top', 'sub/here': 'sub' }), ['job.mjs'], {
    TZ: 'UTC',
  });
  expect(stdout).toBe('0top 0top\n9sub 9sub\n');
});
