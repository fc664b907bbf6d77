import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { CLI, expectNothingLeft, project, start } from '../support/helpers.js';

function shell(files = {}, nodeFlags = []) {
  const dir = project(files, ['dayjs']);
  return { dir, ...start(dir, process.execPath, [...nodeFlags, CLI, 'shell', '--master', 'local[2]'], { HOME: dir }) };
}

/** Pipes `input` to a shell, which must print no warning. */
async function run(input, files) {
  const { dir, child, done } = shell(files);
  child.stdin.end(input);
  const { status, stdout, stderr } = await done;
  expect(stderr).toBe('');
  return { dir, status, stdout, lines: stdout.trimEnd().split('\n') };
}

test("closures capture the shell's variables, functions, classes and modules", async () => {
  const { dir, child, done } = shell();
  child.stdin.end(`
    const factor = 3; let offset = 1; var unit = 'm';
    function scale(x) {
      return x * factor + offset;
    }
    class Length { constructor(n) { this.n = n; } show() { return this.n + unit; } }
    const lengths = sc.range(3).map((x) => new Length(scale(x)))
    lengths.setName('lengths').cache()
    await lengths.map((length) => length.show()).collect()
    (await lengths.first()) instanceof Length
    offset = await sc.range(5).sum(); function twice(x) { return 2 * x; }; class Box { size = offset }; undefined
    await sc.range(1).map((x) => twice(scale(x)) + new Box().size).first()
    const { default: dayjs } = await import('dayjs')
    await sc.range(1).map(() => [dayjs('2020-03-01').format('MMM'), path.basename('a/b'), require('node:os').EOL]).first()
    await sc.range(1).map(() => TaskContext.get().partitionId).first()
    sc.range(1).foreach(() => offset++).catch(({ message }) => console.log(message.includes('offset')))
    await sc.range(1).map((x) => x.a.b).first()
    sc
  `);
  const { status, stdout } = await done;
  const lines = stdout.split('\n').filter((line) => !/^(\s+at |Promise|\s+\[?Symbol|\}|\s+<pending)/.test(line));
  expect([status, ...lines]).toEqual([
    1,
    expect.stringMatching(/^\[RDD 'lengths': range → map, at REPL\d+:1, MEMORY_AND_DISK\]$/),
    "[ '1m', '4m', '7m' ]",
    'true',
    '30',
    "[ 'Mar', 'b', '\\n' ]",
    '1',
    'true',
    expect.stringMatching(/^Uncaught/),
    expect.stringMatching(/Task \d of first at REPL\d+:1 failed 4 times: TypeError/),
    '[Context shell on local[2]]',
    '',
  ]);
  await expectNothingLeft(dir);
});

test("a name of Node's is the shell's own once it is declared, unless the engine needs it", async () => {
  const { child, done } = shell();
  child.stdin.end(`
    function btoa() { return 'mine'; }; var crypto = ['BTC']; class Event { n = 1 }; unescape = () => 2; undefined
    await sc.range(1).map(() => [btoa('x'), crypto[0], new Event().n, unescape(), atob('eA==')]).first()
    const { performance } = await { performance: 3 }
    await sc.range(4).sum()
  `);
  expect((await done).stdout).toMatch(/^\[ 'mine', 'BTC', 1, 2, 'x' \]\nUncaught.*performance is a global.*\n6\n$/s);
});

test('Ctrl-C cancels a job and the loop around it, and the shell goes on', async () => {
  const { child, output, done } = shell();
  child.stdin.write(`sc.on('jobEnd', ({ succeeded }) => console.log('ended', succeeded)); undefined
    for (;;) await sc.range(0, 1, 1, 1).foreach(() => { console.log('begun'); for (;;); }).catch(() => {})\n`);
  await expect.poll(() => output.stdout, { timeout: 20_000 }).toContain('begun');
  child.kill('SIGINT');
  child.stdin.end('await sc.range(5).sum()\n');
  const { status, stdout } = await done;
  expect([status, stdout.trim().split('\n').sort()]).toEqual([
    0,
    ['10', 'Uncaught Cancelled by Ctrl-C', 'begun', 'ended false', 'ended true'],
  ]);
});

test('it takes TypeScript, on one line or several', async () => {
  const result = await run(`
    interface Row {
      id: number;
    }
    type Side =
      | 'left'
      | 'right'
    enum Kind { Even, Odd }
    export class Box<T> { constructor(readonly value: T) {} }
    function first<T>(
      items: T[],
    ): T { return items[0] as T; }
    const rows = sc.parallelize<{
      id: number;
    }>([{ id: 1 }])
    await rows.map((row: Row) => new Box(Kind[first([row.id])])).first()
    { a: 1 as number }
    { a: 1,
      b: 2 }
    { const inner = 4; inner }
    'te' + 'xt'
    rows; 1 === 1
    /* a comment
    */ 7
  `);
  expect(result).toMatchObject({
    status: 0,
    lines: ["Box { value: 'Odd' }", '{ a: 1 }', '{ a: 1, b: 2 }', '4', "'text'", 'true', '7'],
  });
});

test.each(['const = 3', "const text = 'open", 'f(1 2', 'let x: = 1', '{ a: 1 ]'])(
  'the syntax error in %s is reported, and the next line runs',
  async (line) => {
    const { status, stdout } = await run(`${line}\n1 + 1\n`);
    expect([status, stdout]).toEqual([1, expect.stringMatching(/^Uncaught:?\sSyntaxError: .*\^\n2\n$/s)]);
  },
);

test('a pipe that ends within a statement fails', async () => {
  expect(await run('f(\n')).toMatchObject({ status: 1, lines: ['Uncaught SyntaxError: Unexpected end of file'] });
});

test("it imports packages and the project's TypeScript, and closures capture them", async () => {
  const files = {
    'package.json': '{ "name": "mine" }',
    'tsconfig.json': '{ "compilerOptions": { "paths": { "@/*": ["./src/*"] } } }',
    'src/rate.ts': 'export const rate: number = 3;',
    'model.ts': `import { rate } from '@/rate';
      export interface Row { n: number }
      export const scale = (x: number): number => x * rate;`,
    'effect.ts': "console.log(await Promise.resolve('loaded' as string));",
  };
  const input = `
    import {
      scale as times,
      Row,
    } from './model.js'
    import dayjs, * as everything from 'dayjs'
    import type { Nothing } from './nowhere.js'
    import manifest from './package.json' with { type: 'json' }
    import './effect.ts'
    const { rate } = await import('@/rate')
    const required = require('./model.js');
    [everything.default === dayjs, (await import('./model.ts')).scale === times, require('@/rate').rate, manifest.name]
    await sc.range(2, 3).map((x) => [times(x), required.scale(x), rate, dayjs('2020-03-01').format('MMM')]).first()
  `;
  expect(await run(input, files)).toMatchObject({
    status: 0,
    lines: ['loaded', "[ true, true, 3, 'mine' ]", "[ 6, 6, 3, 'Mar' ]"],
  });
});

test('a line that starts with a dot continues a declaration or an assignment', async () => {
  const input = `
    const words = sc.textFile('words.txt')
      // A comment and a blank line do not end the chain.

      .flatMap((line: string) => {
        return line.split(' ');
      })
    await words.collect()
    const n = await sc.range(3)
      .map((x) => x + 1)
      .count();
    const [a, b] = await sc.range(5)
      .take(2)
    const { length } = 'ab'
      .repeat(2)
    const size = (text: string) => text
      .trim()
      .length
    const totals = {}
    totals.sum = await sc.range(4).sum()
      .then((sum) => sum + 1);
    [n, a, b, length, size(' x '), totals.sum]
  `;
  expect(await run(input, { 'words.txt': 'a b\n' })).toMatchObject({
    status: 0,
    lines: ["[ 'a', 'b' ]", expect.stringContaining('An RDD is not an array'), '6', '7', '[ 3, 0, 1, 4, 1, 7 ]'],
  });
});

test('an expression continues from its result, and nothing is evaluated twice', async () => {
  const { lines } = await run(`
    let calls = 0; const next = () => [++calls]
    next()
      .concat(next())
      ?.length
    const kept = next()
      .concat(next());
    [calls, kept]
  `);
  expect(lines).toEqual(['[ 1 ]', '[ 1, 2 ]', '2', '[ 4, [ 3, 4 ] ]']);
});

test('a line that fails ends its chain, and a mistyped command changes nothing', async () => {
  const { status, stdout } = await run(`
    const list = [1]
      .filter(missing)
      .concat(2)
    const other = [3]
    .exti
    [list, other]
  `);
  expect(status).toBe(1);
  expect(stdout).toMatch(/missing is not defined.*which failed.*\.exti is neither.*\n\[ \[ 1 \], \[ 3 \] \]\n$/s);
});

test('commands, numbers and template strings keep their dots', async () => {
  const input = [
    '.5 + 1',
    ...['f(', '.break', 'g(', '.clear'],
    ...['`a', '.b`', '.toUpperCase()'],
    ...['.load count.ts', 'count'],
    ...['.save saved.ts', '.help', '.exit', ''],
  ];
  const files = { 'count.ts': 'const count: number = await sc.range(4)\n  .count()\n' };
  const { dir, status, stdout, lines } = await run(input.join('\n'), files);
  expect([status, ...lines.slice(0, 4)]).toEqual([0, '1.5', "'a\\n.b'", "'A\\n.B'", '4']);
  expect(stdout).toMatch(/\.save +Save all/);
  expect(readFileSync(join(dir, 'saved.ts'), 'utf8')).toContain('\n.b`\n.toUpperCase()\n');
});

test('in a terminal, a chain survives pasting and Tab, and .editor takes TypeScript', async () => {
  const terminal = 'process.stdin.isTTY = process.stdout.isTTY = true; process.stdout.hasColors = () => false;';
  const { child, output, done } = shell({ 'terminal.cjs': terminal }, ['--require', './terminal.cjs']);
  const shows = (text) =>
    expect.poll(() => stripVTControlCharacters(output.stdout), { timeout: 20_000 }).toContain(text);
  await shows('firesteel> ');
  child.stdin.write('const n = await sc.range(3)\r  .map((x: number) => {\rreturn x + 1;\r})\rsc.defaultPar');
  await shows('sc.defaultPar');
  child.stdin.write('\t');
  await shows('sc.defaultParallelism');
  // Ctrl-U clears the line, and Ctrl-D ends the editor.
  child.stdin.write("\x15.sum()\rf(\r.break\r.editor\rconst text: string = 'sum '\r.concat(n)\r\x04text\r");
  await shows("'sum 6'");
  child.stdin.write('.exit\r');
  expect(await done).toMatchObject({ status: 0, stderr: '', stdout: expect.not.stringContaining('Uncaught') });
});

test('nested rows are printed whole', async () => {
  const { stdout } = await run('await sc.range(1).map((id) => [id, { a: [{ b: { c: [[id]] } }] }]).collect()\n');
  expect(stdout.replace(/\s/g, '')).toBe('[[0,{a:[{b:{c:[[0]]}}]}]]');
});

test('set-up and what a package built reach tasks from the shell', async () => {
  const { lines } = await run(`
    import dayjs from 'dayjs'
    import custom from 'dayjs/plugin/customParseFormat.js'
    void dayjs.extend(custom)
    dayjs.locale(missing)
    const month = new Intl.DateTimeFormat('en', { month: 'long' })
    await sc.parallelize(['03/04/2024']).map((text) => month.format(dayjs(text, 'DD/MM/YYYY').toDate())).first()
  `);
  expect(lines.at(-1)).toBe("'April'");
});
