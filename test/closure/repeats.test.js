// What would come out differently when a worker repeats it is refused, and works once the remedy is applied.
import { describe, expect, test } from 'vitest';
import { printedBy, programWith, submit } from '../support/programs.js';

const errorOf = async (job, files) => (await submit(programWith(job, files))).stderr;
const mapped = (f) => `print(await sc.parallelize([1, 2], 2).map(${f}).collect());`;

describe('an environment variable that is set after it is read', () => {
  const format = "const format = gadget.formatter(process.env.SIGN ?? '$');";
  const setUnit = "gadget.setUnit(process.env.SIGN ?? 'm');";
  const set = "process.env.SIGN = '#';";
  const remedy = /reads process\.env\.SIGN, which the program has changed since\. Set SIGN before it is read/;

  test('by a value that workers build', async () => {
    expect(await errorOf(format + set + mapped('(x) => format(x)'))).toMatch(remedy);
    expect(await printedBy(programWith(set + format + set + mapped('(x) => format(x)')))).toEqual([['#1', '#2']]);
  });

  test('by a helper that builds one, but not by a callback that it keeps', async () => {
    const helper = `function make() { ${format} return format; } const made = make();`;
    expect(await errorOf(helper + set + mapped('(x) => made(x)'))).toMatch(remedy);
    const callback = "gadget.register('sign', (x) => process.env.SIGN + x);";
    expect(await printedBy(programWith(`${callback}${set}print(await show());`))).toEqual([['#1m', '#2m']]);
  });

  test('by set-up', async () => {
    expect(await errorOf(`${setUnit}${set}print(await show());`)).toMatch(remedy);
    expect(await printedBy(programWith(`${set}${setUnit}print(await show());`))).toEqual([['1#', '2#']]);
  });

  test("by a module that is imported before dotenv's", async () => {
    const files = {
      'node_modules/dotenv/package.json': '{ "exports": { "./config": "./config.js" } }',
      'node_modules/dotenv/config.js': "process.env.SIGN ??= '+';",
      'format.ts': `import gadget from 'gadget'; export ${format}`,
    };
    const [dotenv, own] = ["import 'dotenv/config';", "import { format } from './format.js';"];
    const job = mapped('(x) => format(x)');
    expect(await errorOf(own + dotenv + job, files)).toMatch(remedy);
    expect(await printedBy(programWith(dotenv + own + job, files))).toEqual([['+1', '+2']]);
  });

  test('from a file, which may be loaded twice', async () => {
    const [load, files] = ['process.loadEnvFile();', { '.env': 'SIGN=+' }];
    expect(await errorOf(format + load + mapped('(x) => format(x)'), files)).toMatch(remedy);
    expect(await printedBy(programWith(load + format + load + mapped('(x) => format(x)'), files))).toEqual([
      ['+1', '+2'],
    ]);
  });
});

test('set-up follows an environment variable that a loop changes', async () => {
  const job = `for (const unit of ['a', 'b']) { process.env.UNIT = unit; gadget.setUnit(process.env.UNIT); print(await show()); }`;
  expect(await printedBy(programWith(job))).toEqual([
    ['1a', '2a'],
    ['1b', '2b'],
  ]);
});

describe('a random generator that every thread would start alike', () => {
  const remedy = 'Do that inside the function, with a seed from the row';

  test("that is a package's own", async () => {
    expect(await errorOf(`gadget.seed(5); ${mapped('() => gadget.draw()')}`)).toContain(remedy);
    const job = `gadget.seed(5); ${mapped('(x) => { gadget.seed(10 * x); return gadget.draw(); }')}`;
    expect(await printedBy(programWith(job))).toEqual([[11, 21]]);
  });

  test('that a package made', async () => {
    const files = { 'node_modules/seedrandom/index.js': 'module.exports = (state) => () => ++state;' };
    const load = "import seedrandom from 'seedrandom';";
    expect(await errorOf(`${load} const next = seedrandom(5); ${mapped('() => next()')}`, files)).toContain(remedy);
    expect(await printedBy(programWith(load + mapped('(x) => seedrandom(10 * x)()'), files))).toEqual([[11, 21]]);
  });
});

test('a value that has added to the array that it was made from', async () => {
  const job = (from) =>
    `const list = ['a']; const index = gadget.index(${from}); index.add('b'); ${mapped('() => index.count()')}`;
  expect(await errorOf(job('list'))).toContain('Make it from a copy: `[...list]`');
  expect(await printedBy(programWith(job('[...list]')))).toEqual([[2, 2]]);
});

test("a package's uniqueId, in a task but not on the driver", async () => {
  expect(await errorOf(`const next = () => gadget.uniqueId(); ${mapped('() => next()')}`)).toContain(
    'use zipWithUniqueId()',
  );
  expect(await printedBy(programWith(`const id = gadget.uniqueId(); ${mapped('() => gadget.show(id)')}`))).toEqual([
    ['1m', '1m'],
  ]);
});
