// One small TypeScript project gives the same results however it is run, compiled, bundled or tested.
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { node } from '../support/helpers.js';
import { expectShopResults, FIXTURES, SHOP_RESULTS, shop, succeed, textsUnder, workspace } from './ecosystem.js';

vi.setConfig({ testTimeout: 90_000 });

const { dir: root, cli, project, bin } = workspace();

// npm may have put the native program in place of esbuild's script, so it is called through its API.
function esbuild(dir, options) {
  const all = { entryPoints: ['src/main.ts'], bundle: true, platform: 'node', logLevel: 'error', ...options };
  return succeed(dir, ['-e', `require('esbuild').buildSync(${JSON.stringify(all)})`]);
}

/** A configuration that leaves out of the bundle each import that matches `external`. */
const webpackConfig = (external) => `
  module.exports = {
    target: 'node',
    entry: './src/main.ts',
    output: { path: __dirname + '/out' },
    resolve: { extensions: ['.ts', '.js'], alias: { '@': __dirname + '/src' } },
    externalsType: 'commonjs',
    externals: [${external}],
    module: {
      rules: [{
        test: /\\.ts$/,
        loader: 'ts-loader',
        options: { transpileOnly: true, compilerOptions: { module: 'esnext', moduleResolution: 'bundler' } },
      }],
    },
  };`;

const webpack = (dir, mode) => succeed(dir, [bin('webpack'), '--mode', mode]);

describe('run from source', () => {
  test.each([
    ['by submit, as ESM', 'module', [cli, 'submit']],
    ['by submit, in a CommonJS package', 'commonjs', [cli, 'submit']],
    ['by tsx, as ESM', 'module', [bin('tsx')]],
    ['by tsx, as CommonJS', 'commonjs', [bin('tsx')]],
  ])('%s', async (_, type, command) => {
    expectShopResults(await node(project(shop(type)), [...command, 'src/main.ts']));
  });
});

describe('compiled by tsc to CommonJS', () => {
  test.each(['ES2022', 'ES2016', 'ES5'])('for %s', async (target) => {
    const dir = project(shop('commonjs'));
    await succeed(dir, [bin('tsc'), '--target', target, '--outDir', 'out/src']);
    expectShopResults(
      await node(dir, ['-r', 'tsconfig-paths/register', 'out/src/main.js'], { TS_NODE_BASEURL: 'out' }),
    );
  });
});

describe('bundled with packages external', () => {
  const IN_BUNDLE = { dynamicImport: expect.stringMatching(/bundle's modules.*Import that module at the top/) };

  test.each([
    ['as CommonJS', { format: 'cjs', outfile: 'out/main.cjs' }],
    ['as ESM', { format: 'esm', outfile: 'out/main.mjs' }],
    ['minified', { format: 'cjs', outfile: 'out/main.cjs', minify: true }],
  ])('by esbuild, %s', async (_, options) => {
    const dir = project(shop('commonjs'));
    await esbuild(dir, { packages: 'external', ...options });
    expectShopResults(await node(dir, [options.outfile]), IN_BUNDLE);
  });

  test.each(['production', 'development'])('by webpack, for %s', async (mode) => {
    const dir = project({ ...shop('commonjs'), 'webpack.config.js': webpackConfig(/^[a-z]/) });
    await webpack(dir, mode);
    expectShopResults(await node(dir, ['out/main.js']), IN_BUNDLE);
  });
});

describe('tested', () => {
  /** Runs vitest or jest, and checks that exactly `count` tests ran and passed. */
  async function expectPasses(dir, args, count) {
    await succeed(dir, [...args, '--outputFile=report.json']);
    const report = JSON.parse(readFileSync(join(dir, 'report.json'), 'utf8'));
    expect(report).toMatchObject({ numTotalTests: count, numPassedTests: count });
  }

  const jest = (dir) => [bin('jest'), '--json', '--runInBand', `--cacheDirectory=${join(dir, 'cache')}`];
  const JOB_COUNT = Object.keys(SHOP_RESULTS).length;
  const SHOP_TEST = `
    import { Context } from 'firesteel';
    import { jobs } from '@/jobs';

    const sc = new Context({ master: 'local[2]', maxTaskFailures: 1 });
    afterAll(() => sc.stop());

    for (const [name, expected] of Object.entries(${JSON.stringify(SHOP_RESULTS)})) {
      test(name, async () => expect(await jobs[name](sc)).toStrictEqual(expected), 30_000);
    }`;

  test('by vitest', async () => {
    const dir = project({
      ...shop('module'),
      'shop.test.ts': `import { afterAll, expect, test } from 'vitest';${SHOP_TEST}`,
      'vitest.config.js': `export default { resolve: { alias: { '@': import.meta.dirname + '/src' } } };`,
    });
    await expectPasses(dir, [bin('vitest'), 'run', '--reporter=default', '--reporter=json'], JOB_COUNT);
  });

  test.each(['ts-jest', '@swc/jest'])('by %s', async (transformer) => {
    const dir = project({
      ...shop('commonjs'),
      'shop.test.ts': `import { afterAll, expect, test } from '@jest/globals';${SHOP_TEST}`,
      'jest.config.json': { transform: { '\\.ts$': transformer }, moduleNameMapper: { '^@/(.*)': '<rootDir>/src/$1' } },
    });
    await expectPasses(dir, jest(dir), JOB_COUNT);
    await expectPasses(dir, [...jest(dir), '--coverage'], JOB_COUNT);
  });

  test('by jest with no configuration', async () => {
    const dir = project({ ...textsUnder(join(FIXTURES, 'jest')), 'package.json': {} });
    await expectPasses(dir, jest(dir), 9);
  });

  // Each file changes something that the other leaves alone, so a leak shows whichever runs first.
  test('by jest, in two files with different set-up', async () => {
    const fileWith = (setUp, expected) => `
      const dayjs = require('dayjs');
      const Decimal = require('decimal.js');
      const { Context } = require('firesteel');

      ${setUp};

      const sc = new Context({ master: 'local[2]', maxTaskFailures: 1 });
      afterAll(() => sc.stop());

      test('only this file has a say', async () => {
        const read = () => [dayjs('03/04/2024', 'DD/MM/YYYY').format('D MMMM'), new Decimal('2.665').toFixed(2)];
        const expected = ${JSON.stringify(expected)};
        expect(read()).toStrictEqual(expected);
        expect(await sc.parallelize([1, 2], 2).map(read).collect()).toStrictEqual([expected, expected]);
      });`;
    const dir = project({
      'package.json': {},
      'dates.test.js': fileWith(`dayjs.extend(require('dayjs/plugin/customParseFormat'))`, ['3 April', '2.67']),
      'money.test.js': fileWith('Decimal.set({ rounding: Decimal.ROUND_HALF_EVEN })', ['4 March', '2.66']),
    });
    await expectPasses(dir, jest(dir), 2);
  });
});

describe('dayjs outside node_modules works, or is refused at once', () => {
  const jobWith = (dayjs) => `
    import { Context } from 'firesteel';
    import dayjs from '${dayjs}/dayjs.min.js';
    import customParseFormat from '${dayjs}/plugin/customParseFormat.js';

    dayjs.extend(customParseFormat);

    async function main() {
      const sc = new Context({ master: 'local[2]', maxTaskFailures: 1 });
      const texts = sc.parallelize(['03/04/2024', '01/12/2024'], 2);
      await texts.count();
      const began = performance.now();
      try {
        const rows = await texts.map((text) => dayjs(text, 'DD/MM/YYYY').format('YYYY-MM-DD')).collect();
        console.log(JSON.stringify({ rows }));
      } catch (error) {
        console.log(JSON.stringify({ name: error.name, message: error.message, ms: performance.now() - began }));
      }
      await sc.stop();
    }
    main();`;

  async function expectRowsOrAdvice(dir, args) {
    const { name, message, ms, rows } = JSON.parse(await succeed(dir, args));
    if (rows) return expect(rows).toEqual(SHOP_RESULTS.dates);
    expect([name, message]).toEqual(['FiresteelError', expect.stringMatching(/external|node_modules|install/i)]);
    expect(ms).toBeLessThan(2000);
  }

  const files = { ...shop('commonjs'), 'src/main.ts': jobWith('dayjs') };
  const SOON = { timeout: 30_000 };

  test('in an esbuild bundle', SOON, async () => {
    const dir = project(files);
    await esbuild(dir, { external: ['firesteel'], outfile: 'out/main.js' });
    await expectRowsOrAdvice(dir, ['out/main.js']);
  });

  test('in a webpack bundle', SOON, async () => {
    const dir = project({ ...files, 'webpack.config.js': webpackConfig(/^firesteel$/) });
    await webpack(dir, 'production');
    await expectRowsOrAdvice(dir, ['out/main.js']);
  });

  test('as a copy in the project', SOON, async () => {
    const dir = project({ 'package.json': {}, 'main.mjs': jobWith('./vendor/dayjs') });
    cpSync(join(root, 'node_modules/dayjs'), join(dir, 'vendor/dayjs'), { recursive: true });
    await expectRowsOrAdvice(dir, ['main.mjs']);
  });
});

describe('firesteel inside a bundle says to mark it external', () => {
  const files = {
    ...shop('commonjs'),
    'src/main.ts': `
      import { Context } from 'firesteel';
      new Context({ master: 'local[2]' }).range(3).map((n) => n + 1).collect().then(console.log);`,
    // Node would print the line that throws too, which in a minified bundle has every message in it.
    'message.cjs': `process.on('uncaughtException', ({ message }) => {
      console.log(message);
      process.exit(1);
    });`,
  };

  async function expectAdvice(dir, bundle) {
    const { status, stdout, stderr } = await node(dir, ['-r', './message.cjs', bundle]);
    expect(stdout, stderr).toMatch(/firesteel.*\bexternal|\bexternal.*firesteel/s);
    expect(status).toBe(1);
  }

  test.each([
    ['CommonJS', { format: 'cjs', outfile: 'out/main.cjs' }],
    ['ESM', { format: 'esm', outfile: 'out/main.mjs' }],
  ])('by esbuild, as %s', async (_, options) => {
    const dir = project(files);
    await esbuild(dir, options);
    await expectAdvice(dir, options.outfile);
  });

  test('by webpack', async () => {
    const dir = project({ ...files, 'webpack.config.js': webpackConfig('') });
    // webpack reports errors for what it cannot bundle, such as optional packages, and writes the bundle all the same.
    const { stdout } = await node(dir, [bin('webpack'), '--mode', 'development']);
    expect(existsSync(join(dir, 'out/main.js')), stdout).toBe(true);
    await expectAdvice(dir, 'out/main.js');
  });
});
