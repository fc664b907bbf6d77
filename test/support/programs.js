// Small programs that use packages, each run as a process of its own.
import { expect } from 'vitest';
import { CLI, node, project } from './helpers.js';

/** A package with settings, objects that hide their state, and functions that do I/O. */
const GADGET = `
  const fs = require('node:fs');
  const net = require('node:net');
  const settings = { unit: 'm' };
  const hooks = [];
  exports.tweak = (changes) => void Object.assign(settings, changes);
  exports.setUnit = (unit) => void (settings.unit = unit);
  exports.register = (name, hook) => {
    if (hooks.some(([other]) => other === name)) throw new Error(name + ' is registered already');
    hooks.push([name, hook]);
  };
  exports.show = (x) => hooks.reduce((value, [, hook]) => hook(value), x) + settings.unit;
  exports.configure = (changes, log) => { fs.appendFileSync(log, 'configured\\n'); exports.tweak(changes); };
  exports.stamp = (file) => fs.appendFileSync(file, 'stamped\\n');
  exports.stampLater = (file) => void Promise.resolve().then(() => setTimeout(() => exports.stamp(file)));
  exports.ping = (port) => new Promise((done) => net.connect(port, '127.0.0.1').resume().on('close', done).end());
  exports.shell = (command) => void require('node:child_process').execSync(command);
  exports.formatter = (prefix) => { const format = (x) => prefix + x; format.rename = (other) => void (prefix = other); return format; };
  exports.journal = (file) => { fs.writeFileSync(file, 'opened\\n'); return (x) => x; };
  exports.once = (func) => { let called = false, result; return function (...args) { if (!called) { called = true; result = func.apply(this, args); } return result; }; };
  exports.index = (list) => ({ add: (x) => void list.push(x), count: () => list.length });
  let last = 0;
  exports.uniqueId = function uniqueId() { return ++last; };
  exports.seed = (x) => void (last = x);
  exports.draw = () => ++last;
  exports.Store = class Store {
    #map = new Map();
    get size() { return this.#map.size; }
    has(key) { return this.#map.has(key); }
    get(key) { return this.#map.get(key); }
    set(key, value) { this.#map.set(key, value); }
  };
  exports.Client = class Client {
    #socket;
    constructor(port) { this.port = port; }
    connect() { return new Promise((done) => { this.#socket = net.connect(this.port, '127.0.0.1', done).unref(); }); }
    async wipe() { this.#socket.write('wipe'); }
    get isConnected() { return this.#socket !== undefined; }
  };`;

const HEADER = `
  import { Context } from 'firesteel';
  import gadget from 'gadget';
  const sc = new Context({ master: 'local[2]', maxTaskFailures: 1 });
  const print = (value) => console.log(JSON.stringify(value));
  const show = () => sc.parallelize([1, 2], 2).map((x) => gadget.show(x)).collect();
`;

/** A project whose job.ts has `sc`, `gadget`, `print` and `show`, and then `job`. */
export const programWith = (job, files = {}) =>
  project(
    {
      'node_modules/gadget/index.js': GADGET,
      'job.ts': HEADER + job,
      'package.json': '{ "type": "module" }',
      ...files,
    },
    ['dayjs', 'decimal.js', 'zod'],
  );

export const submit = (dir) => node(dir, [CLI, 'submit', 'job.ts']);

/** What the job prints, if it ends well. */
export async function printedBy(dir) {
  const { status, stdout, stderr } = await submit(dir);
  expect({ status, stderr }, stdout).toEqual({ status: 0, stderr: '' });
  return stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** An entry script that runs the cases of test/closure/cases. */
export const CASES_MAIN = `
  import { Context } from 'firesteel';
  import { cases } from './cases.js';
  console.log('the entry script ran');
  async function main() {
    const sc = new Context();
    for (const [name, run] of Object.entries(cases)) {
      await (async () => run(sc))().catch((error) => console.log(name, error));
    }
    console.log('done');
  }
  main();`;
