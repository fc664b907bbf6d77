import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { printedBy, programWith, submit } from '../support/programs.js';

describe('set-up reaches tasks', () => {
  test('from a module, with plugins, locales, defaults and patches to builtins', async () => {
    const job = `
      import './setup.js';
      import dayjs from 'dayjs';
      import { Decimal } from 'decimal.js';
      const { utc } = dayjs;
      const f = (text) => [dayjs(text, 'DD/MM/YYYY').format('D MMMM'), new Decimal(2.665).toFixed(2), JSON.stringify(1n), utc(0).year()];
      print(await sc.parallelize(['03/04/2024']).map(f).first());`;
    const setUp = `
      import dayjs from 'dayjs';
      import 'dayjs/locale/fr.js';
      import custom from 'dayjs/plugin/customParseFormat.js';
      import utc from 'dayjs/plugin/utc.js';
      import { Decimal } from 'decimal.js';
      import { settings } from './settings.js';
      for (const plugin of [custom, utc]) dayjs.extend(plugin);
      if (settings.language) { console.log('"localising"'); dayjs.locale(settings.language); }
      const rounding = Decimal.ROUND_HALF_EVEN;
      Decimal.set({ rounding });
      BigInt.prototype.toJSON = function () { return String(this); };`;
    const files = {
      'setup.ts': setUp,
      'settings.ts':
        "import fs from 'node:fs'; export const settings = JSON.parse(fs.readFileSync('settings.json', 'utf8'));",
      'settings.json': '{ "language": "fr" }',
    };
    expect(await printedBy(programWith(job, files))).toEqual(['localising', ['3 avril', '2.66', '"1"', 1970]]);
  });

  test('from functions that have been called, and from no others', async () => {
    const job = `
      import { useUnit, unused, once } from './setup.js';
      async function main() {
        useUnit('cm');
        once();
        once();
        print(await show());
        const unit = await Promise.resolve('km');
        gadget.setUnit(unit);
        print(await show());
      }
      await main();`;
    const setUp = `
      import gadget from 'gadget';
      export function useUnit(unit) { gadget.setUnit(unit); }
      export function unused() { gadget.setUnit('never'); }
      let isReady = false;
      export function once() { if (isReady) return; isReady = true; gadget.register('double', (x) => 2 * x); }`;
    expect(await printedBy(programWith(job, { 'setup.ts': setUp }))).toEqual([
      ['2cm', '4cm'],
      ['2km', '4km'],
    ]);
  });

  test('as it stands when each job starts', async () => {
    const job = `
      const rdd = sc.parallelize([1]).map((x) => gadget.show(x));
      print(await rdd.first());
      gadget.tweak({ unit: 'ft' });
      print(await rdd.first());
      let factor = 10;
      gadget.register('scale', (x) => x * factor);
      for (const unit of ['a', 'b', 'a']) {
        gadget.setUnit(unit);
        factor++;
        print(await sc.parallelize([1]).map((x) => gadget.show(x)).first());
      }`;
    expect(await printedBy(programWith(job))).toEqual(['1m', '1ft', '11a', '12b', '13a']);
  });

  test('once, where onWorkerStart has it too', async () => {
    const job = `
      gadget.register('double', (x) => 2 * x);
      sc.onWorkerStart(() => gadget.register('double', (x) => 2 * x));
      print(await show());`;
    expect(await printedBy(programWith(job))).toEqual([['2m', '4m']]);
  });
});

test('no I/O is repeated, whatever its name and however late it comes', async () => {
  const job = `
    import { readFileSync } from 'node:fs';
    import { createServer } from 'node:net';
    let connections = 0;
    const server = createServer((socket) => socket.end(String(++connections)).resume());
    await new Promise((done) => server.listen(0, '127.0.0.1', done));
    const { port } = server.address();
    gadget.stamp('log');
    gadget.stampLater('log');
    gadget.shell('echo shell >> log');
    await gadget.ping(port);
    gadget.tweak({ unit: 'ft' });
    print(await show());
    await new Promise((done) => setTimeout(done, 200));
    print([connections, readFileSync('log', 'utf8').split('\\n').sort()]);
    server.close();`;
  expect(await printedBy(programWith(job))).toEqual([
    ['1ft', '2ft'],
    [1, ['', 'shell', 'stamped', 'stamped']],
  ]);
});

test.each([
  ['does I/O', "gadget.configure({ unit: 'ft' as string }, 'log');", /job\.ts:\d+.*does I\/O/],
  ['reads a file', "import fs from 'node:fs';\ngadget.setUnit(fs.readFileSync('unit', 'utf8'));", /does I\/O/],
  [
    'is in a callback',
    "await new Promise((done) => setTimeout(() => {\n  gadget.setUnit('ft');\n  done();\n}));",
    /may or may not have run/,
  ],
  ['depends on the time', "gadget.setUnit(Date.now() > 0 ? 'ft' : 'm');", /reads the clock/],
])('set-up that %s is refused, and the line that the error gives mends it', async (_, setUp, reason) => {
  const dir = programWith(`${setUp}\n// here\nprint(await show());`, { unit: 'ft' });
  const { status, stderr } = await submit(dir);
  expect([status, stderr]).toEqual([1, expect.stringMatching(reason)]);
  const [line] = /sc\.onWorkerStart\(.*/s.exec(stderr);
  const job = join(dir, 'job.ts');
  writeFileSync(job, readFileSync(job, 'utf8').replace('// here', line));
  expect(await printedBy(dir)).toEqual([['1ft', '2ft']]);
});

describe('what a package built', () => {
  test('works from the top of a module, which never runs on a worker', async () => {
    const job = `
      import { Tree, schemas, label, Parser, day } from '@/model';
      const rows = sc.parallelize([{ name: 'a', children: [{ name: 'b', children: [] }] }]);
      print(await rows.map((row) => [label(Tree.parse(row).children[0].name), schemas.count.parse('3'), new Parser().read('4'), day.format(0)]).first());
      print(await sc.parallelize([7]).map(label).first());
      const run = (schema) => sc.parallelize(['5']).map((x) => schema.parse(x)).first();
      print(await run(schemas.count));`;
    const model = `
      import gadget from 'gadget';
      import { z } from 'zod';
      console.log('"the module ran"');
      const isNamed = (tree) => tree.name !== '' && Tree !== undefined;
      export const Tree = z.object({ name: z.string(), children: z.array(z.lazy(() => Tree)) }).refine(isNamed);
      export const schemas = { count: z.coerce.number() };
      export const label = gadget.formatter('#');
      label.rename('no. ');
      export const day = new Intl.DateTimeFormat('en', { dateStyle: 'medium', timeZone: 'UTC' });
      export class Parser { static schema = z.coerce.number(); read(x) { return Parser.schema.parse(x); } }`;
    const files = {
      'src/model/index.ts': "export * from './all.js';",
      'src/model/all.ts': model,
      'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
    };
    expect(await printedBy(programWith(job, files))).toEqual([
      'the module ran',
      ['no. b', 3, 4, 'Jan 1, 1970'],
      'no. 7',
      5,
    ]);
  });

  test('works in a function, with the values of each call', async () => {
    const job = `
      import { z } from 'zod';
      function valid(most) {
        const schema = z.number().max(most);
        return sc.range(10).filter((x) => schema.safeParse(x).success);
      }
      print(await Promise.all([valid(2), valid(5)].map((rdd) => rdd.count())));`;
    expect(await printedBy(programWith(job))).toEqual([[3, 6]]);
  });

  test('a client is connected on each worker, and a file that it was built from is not needed there', async () => {
    const job = `
      import { readFileSync, rmSync } from 'node:fs';
      import { createServer } from 'node:net';
      const server = createServer((socket) => socket.unref()).unref();
      await new Promise((done) => server.ref().listen(0, '127.0.0.1', done));
      const { port } = server.address();
      const client = new gadget.Client(port);
      await client.connect();
      const label = gadget.formatter(readFileSync('prefix', 'utf8'));
      const rdd = sc.parallelize([1]).map((x) => [client.isConnected, label(x)]);
      rmSync('prefix');
      print(await rdd.first());
      server.unref();`;
    expect(await printedBy(programWith(job, { prefix: '>' }))).toEqual([[true, '>1']]);
  });

  test.each([
    ['writes a file', "gadget.journal('log')", /does I\/O/],
    ['is random', 'gadget.formatter(Math.random() < 2 ? 0 : 1)', /random numbers/],
  ])('is refused if building it %s, and works as a resource', async (_, maker, reason) => {
    const use = (f) => `print(await sc.parallelize([1]).map((x) => ${f}(x)).first());`;
    const { stderr } = await submit(programWith(`const thing = ${maker};\n${use('thing')}`));
    expect(stderr).toMatch(reason);
    expect(stderr).toContain('`const thing = sc.resource(() => …)`, and use `thing.value`');
    expect(await printedBy(programWith(`const thing = sc.resource(() => ${maker});\n${use('thing.value')}`))).toEqual([
      1,
    ]);
  });

  test('a write by one of its callbacks is refused', async () => {
    const job = `
      import { z } from 'zod';
      const odd = [];
      const Even = z.number().refine((x) => x % 2 === 0 || !odd.push(x));
      await sc.range(4).filter((x) => Even.safeParse(x).success).count();
      print(odd);`;
    expect((await submit(programWith(job))).stderr).toMatch(/A task changed `odd`/);
  });
});

test('import() in a task loads TypeScript and aliases, with the set-up of the program', async () => {
  const job = `
    gadget.setUnit('ft');
    const load = async (x) => [(await import('./lib/text.ts')).text(x), (await import('@/text')).text(x)];
    print(await sc.parallelize([1]).mapAsync(load).first());`;
  const files = {
    'lib/text.ts':
      "import gadget from 'gadget'; import { twice } from '@/twice'; export const text = (x: number) => gadget.show(twice(x));",
    'lib/twice.ts': 'export const twice = (x: number): number => 2 * x;',
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
  };
  expect(await printedBy(programWith(job, files))).toEqual([['2ft', '2ft']]);
});
