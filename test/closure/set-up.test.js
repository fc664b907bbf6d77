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

  test.each([
    ["import './setup.js'; import 'gadget/inches.js';", '1in'],
    ["import 'gadget/inches.js'; import './setup.js';", '1cm'],
  ])('in the order of %s', async (imports, expected) => {
    const files = {
      'setup.ts': "import gadget from 'gadget'; gadget.setUnit('cm');",
      'node_modules/gadget/inches.js': "require('./index.js').setUnit('in');",
    };
    const job = `${imports} print([gadget.show(1), (await show())[0]]);`;
    expect(await printedBy(programWith(job, files))).toEqual([[expected, expected]]);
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

  test('in a loop around an action', async () => {
    const job = `
      const rdd = sc.parallelize([1]).map((x) => gadget.show(x));
      for (const unit of ['a', 'b']) {
        gadget.setUnit(unit);
        print(await rdd.first());
      }`;
    expect(await printedBy(programWith(job))).toEqual(['1a', '1b']);
  });

  test('for each of two jobs that run side by side', async () => {
    const job = `
      function run(unit) { gadget.setUnit(unit); return sc.range(0, 8, 1, 8).map((x) => gadget.show(0)).distinct().collect(); }
      function collect(unit) { gadget.setUnit(unit); return sc.range(0, 2, 1, 2).map((x) => gadget.show(x)).collect(); }
      print(await Promise.all([collect('a'), run('b')]));`;
    expect(await printedBy(programWith(job))).toEqual([[['0a', '1a'], ['0b']]]);
  });

  test('with the arguments that it had at the time', async () => {
    const job = `
      const options = { unit: 'ft' };
      gadget.tweak(options);
      options.unit = 'later';
      print(await show());`;
    expect(await printedBy(programWith(job))).toEqual([['1ft', '2ft']]);
  });

  test("by way of another package, a computed import, a used result, and a helper's own package", async () => {
    const job = `
      import 'imperial';
      import dayjs from 'dayjs';
      const language = process.env.LANGUAGE_OF_TEST ?? 'de';
      await import(\`dayjs/locale/\${language}.js\`);
      const chosen = dayjs.locale(language);
      gadget.register('month', (x) => dayjs(0).month(x).format('MMMM'));
      print([chosen, await show()]);`;
    const files = {
      'node_modules/imperial/package.json': '{ "dependencies": { "gadget": "*" } }',
      'node_modules/imperial/index.js': "require('gadget').setUnit('ft');",
    };
    expect(await printedBy(programWith(job, files))).toEqual([['de', ['Februarft', 'Märzft']]]);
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
  [
    'is reached through a list',
    "function imperial() {\n  gadget.setUnit('ft');\n}\nfor (const setUp of [imperial]) setUp();",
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

test('the line mends set-up in a callback too, whether or not that has run', async () => {
  const jobWith = (line, emit) => `
    const setUnit = (unit) => { gadget.setUnit(unit); ${line} };
    process.on('unit', setUnit);
    ${emit}
    print(await show());`;
  const [line] = /sc\.onWorkerStart\(.*/.exec((await submit(programWith(jobWith('', '')))).stderr);
  expect(await printedBy(programWith(jobWith(line, '')))).toEqual([['1m', '2m']]);
  expect(await printedBy(programWith(jobWith(line, "process.emit('unit', 'ft');")))).toEqual([['1ft', '2ft']]);
});

test.each([
  ['a loop', "for (const unit of ['m', 'ft']) { gadget.setUnit(unit); await later(); }"],
  ['a condition', "let unit; if (process.env.NO_SUCH_THING) unit = String('km'); gadget.setUnit(unit); await later();"],
])('a variable that %s gave its value, and that cannot be seen, is not guessed', async (_, program) => {
  const job = `async function later() { await null; print(await show()); }\n${program}`;
  expect((await submit(programWith(job))).stderr).toMatch(/Tasks need the set-up at job\.ts/);
});

describe('what a package built', () => {
  test('works in a field, with what the class has done to it since', async () => {
    const job = `
      class Rates {
        store = new gadget.Store();
        constructor(first) { this.store.set(1, first); }
        load() { for (const key of [2, 3]) this.store.set(key, 10 * key); }
        of(key) { return this.store.get(key); }
        save(key) { this.store.set(key, 0); }
      }
      const rates = new Rates(5);
      rates.load();
      print(await sc.parallelize([1, 2, 3]).map((key) => rates.of(key)).collect());
      try { sc.parallelize([4]).map((key) => rates.save(key)); } catch ({ message }) { print(message); }`;
    expect(await printedBy(programWith(job))).toEqual([[5, 20, 30], expect.stringMatching(/stores into `store`/)]);
  });

  test('works in fields of one name in two classes, and with changes that a loop made', async () => {
    const job = `
      class A { label = gadget.formatter('a'); }
      class B { label = gadget.formatter('b'); constructor() { this.label.rename('B'); } }
      const [a, b] = [new A(), new B()];
      const first = gadget.formatter('1');
      const second = gadget.formatter('2');
      for (const label of [first, second]) label.rename('#');
      print(await sc.parallelize([0]).map((x) => [a.label(x), b.label(x), second(x)]).first());`;
    expect(await printedBy(programWith(job))).toEqual([['a0', 'B0', '#0']]);
  });

  test('is built again when its callback would differ, on the same thread', async () => {
    const job = `
      import { threadId } from 'node:worker_threads';
      import { z } from 'zod';
      let most = 0;
      const Small = z.number().refine((x) => x <= most);
      const threads = new Set();
      for (most = 1; most <= 4; most++) {
        const rows = await sc.range(0, 8, 1, 4).filter((x) => Small.safeParse(x).success).map(() => threadId).collect();
        for (const id of rows) threads.add(id);
        print(rows.length);
      }
      print(threads.size <= 2);`;
    expect(await printedBy(programWith(job))).toEqual([2, 3, 4, 5, true]);
  });

  test('a function that runs once, and has, gives tasks the same result', async () => {
    const job = `
      const runId = gadget.once(() => crypto.randomUUID());
      print(runId() === (await sc.parallelize([1]).map(() => runId()).first()));`;
    expect(await printedBy(programWith(job))).toEqual([true]);
  });

  test('a helper that goes on to use its client is not run again', async () => {
    const job = `
      import { createServer } from 'node:net';
      const server = createServer((socket) => socket.unref()).listen(0, '127.0.0.1');
      await new Promise((done) => server.on('listening', done));
      async function openStore(port) {
        const client = new gadget.Client(port);
        await client.connect();
        await client.wipe();
        return client;
      }
      const client = await openStore(server.address().port);
      sc.parallelize([1]).map(() => client.isConnected);`;
    expect((await submit(programWith(job))).stderr).toMatch(/Cannot ship a Client.*does I\/O.*sc\.resource/);
  });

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

  test('is refused if building it reads the clock, and works with the time in a constant', async () => {
    const use = (f) => `print(await sc.parallelize([1, 2], 2).map(() => ${f}('')).distinct().count());`;
    const { stderr } = await submit(programWith(`const thing = gadget.formatter(Date.now());\n${use('thing')}`));
    expect(stderr).toMatch(/reads the clock.*Compute that part once/);
    const mended = `const now = Date.now(); const thing = sc.resource(() => gadget.formatter(now));`;
    expect(await printedBy(programWith(mended + use('thing.value')))).toEqual([1]);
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

test('set-up and built values reach the bolts of a topology', async () => {
  const job = `
    import { existsSync, writeFileSync } from 'node:fs';
    import { iterableSpout, Topology } from 'firesteel/topology';
    gadget.setUnit('ft');
    const label = gadget.formatter('#');
    const topology = new Topology(sc);
    const numbers = topology.spout('numbers', iterableSpout(() => [1], { onAck: () => writeFileSync('acked', '') }));
    topology.bolt('print', [numbers.shuffle()], (x) => print(label(gadget.show(x))));
    await topology.start();
    while (!existsSync('acked')) await new Promise((done) => setTimeout(done, 20));
    await topology.stop();`;
  expect(await printedBy(programWith(job))).toEqual(['#1ft']);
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

test('a statement that millions of paths of calls lead to does not hold up the job', async () => {
  const levels = Array.from({ length: 7 }, (_, i) => `function level${i + 1}() { ${`level${i}();`.repeat(9)} }`);
  const job = `
    function level0() { gadget.setUnit('ft'); }
    ${levels.join('\n')}
    level7();
    print(await sc.parallelize([1]).map((x) => gadget.show(x)).first());`;
  expect(await printedBy(programWith(job))).toEqual(['1ft']);
});
