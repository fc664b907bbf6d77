// Closures that must work, or be refused clearly, under every way of running a program. Each asserts for itself.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import * as os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';
import { threadId } from 'node:worker_threads';
import { gzip } from 'node:zlib';
import * as acorn from 'acorn';
import { Argument, InvalidArgumentError } from 'commander';
import Decimal from 'decimal.js';
import { distance } from 'fastest-levenshtein';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import * as library from './library.js';
import {
  renamed as alias,
  explode,
  initialise,
  journal,
  quadruple,
  RATE,
  reexported,
  Shape,
  Square,
} from './library.js';
import { stateCases } from './state.js';
import { apply, refuses, same } from './support.js';
import { thisCases } from './this.js';

export const cases = {
  ...stateCases,
  ...thisCases,

  async 'values are copied when the transformation is called'(sc) {
    let factor = 2;
    const table = new Map([[1, new Set(['a'])]]);
    const rdd = sc.parallelize([1]).map((x) => [x * factor, table.get(x).size]);
    factor = 100;
    table.get(1).add('b');
    same(await rdd.collect(), [[2, 1]]);
  },

  async 'each turn of a loop has its own value'(sc) {
    let rdd = sc.parallelize([0]);
    for (let i = 1; i <= 3; i++) rdd = rdd.map((x) => x * 10 + i);
    same(await rdd.collect(), [123]);
  },

  async 'helpers, recursion, and imports of your own'(sc) {
    const isEven = (n) => n === 0 || isOdd(n - 1);
    const isOdd = (n) => n !== 0 && isEven(n - 1);
    same(await apply(sc, (x) => [isEven(x), quadruple(x) + RATE + library.RATE]), [
      [false, 10],
      [true, 14],
    ]);
    same(await apply(sc, quadruple), [4, 8]);
  },

  async 'a function whose name was given to its wrapper'(sc) {
    // biome-ignore lint/suspicious/noFunctionAssign: this is the case.
    function depth(n) {
      return n === 0 ? 0 : depth(n - 1);
    }
    const inner = depth;
    depth = (n) => 1 + inner(n);
    same(await apply(sc, (x) => depth(x)), [2, 3]);
  },

  async 'a local name hides a global one'(sc) {
    const URL = 'mine';
    const process = (x) => x + 1;
    same(await apply(sc, (x) => `${URL}${process(x)}${Math.max(x, 0)}`), ['mine21', 'mine32']);
  },

  async 'methods, getters, generators and bound functions'(sc) {
    const scale = {
      factor: 3,
      get twice() {
        return this.factor * 2;
      },
      *upTo(n) {
        for (let i = 0; i < n; i++) yield i * this.twice;
      },
      [Symbol.toPrimitive]: () => 7,
    };
    same(await apply(sc, (x) => [...scale.upTo(x), +scale]), [
      [0, 7],
      [0, 6, 7],
    ]);
    same(await sc.parallelize([2]).flatMap(scale.upTo.bind(scale)).collect(), [0, 6]);
  },

  async 'builtins go by name'(sc) {
    const { max } = Math;
    const compress = promisify(gzip);
    const [encoder, collator] = [new TextEncoder(), new Intl.Collator('sv')];
    const f = (x) => [
      createHash('md5').update(x).digest('hex'),
      path.join(x, 'b'),
      os.EOL,
      max(1, 2),
      encoder.encode(x),
      collator.compare('ä', 'z'),
    ];
    same(await apply(sc, f, ['a']), [f('a')]);
    same(await apply(sc, Number, ['1']), [1]);
    same(await apply(sc, () => threadId > 0 && process.argv), [process.argv, process.argv]);
    const isGzip = async () => [(await compress('x'))[0] === 0x1f];
    same(await sc.range(0, 1, 1, 1).mapPartitions(isGzip).collect(), [true]);
  },

  async 'packages go by name, however they are reached'(sc) {
    const { parse } = acorn;
    const f = (x) => [
      distance(x, 'ab'),
      reexported(x, 'b'),
      acorn.parse(x, { ecmaVersion: 2020 }).type,
      typeof parse,
      z.string().parse(x),
    ];
    same(await apply(sc, f, ['a']), [[1, 1, 'Program', 'function', 'a']]);
    same(await apply(sc, acorn.isIdentifierStart, [97, 49]), [true, false]);
  },

  async "instances of a package's plain class are rows"(sc) {
    const cent = new Decimal('0.01');
    const sums = sc
      .range(0, 30, 1, 3)
      .map(() => ['k', cent.times(new Decimal(10))])
      .reduceByKey((a, b) => a.plus(b));
    const [[, sum]] = await sums.collect();
    same([sum instanceof Decimal, sum.plus(1).toString()], [true, '4']);
  },

  async 'import(), import.meta and the environment'(sc) {
    const load = async () => [(await import('node:path')).sep, import.meta.url];
    same(await sc.range(0, 1, 1, 1).mapPartitions(load).collect(), [path.sep, import.meta.url]);
    process.env.SET_LATE = 'yes';
    same(await apply(sc, () => process.env.SET_LATE), ['yes', 'yes']);
    delete process.env.SET_LATE;
    same(await apply(sc, () => process.env.SET_LATE), [undefined, undefined]);
  },

  async 'instances keep their class across functions, shuffles and the way back'(sc) {
    const made = sc.parallelize([new Square(2)]).flatMap((square) => [square, Shape.square(3)]);
    const shuffled = made.keyBy((shape) => shape instanceof Square).groupByKey();
    same(await shuffled.collect(), [[true, [new Square(2), new Square(3)]]]);
    same(
      await shuffled
        .flatMap(([, shapes]) => shapes)
        .map((shape) => shape.describe())
        .collect(),
      ['Square of 4', 'Square of 9'],
    );
  },

  async 'statics are copied, and their initialisers do not run again'(sc) {
    let runs = 0;
    const RED = { name: 'red' };
    const KEY = 'computed';
    class Palette {
      static id = ++runs;
      static #secret = ++runs;
      static DEFAULT = new Palette();
      colour = RED;
      [KEY]() {
        return Palette.#secret;
      }
    }
    Palette.prototype.mixedIn = () => 'mixed';
    Palette.id += 10;
    const f = () => [RED === new Palette().colour, Palette.id, Palette.DEFAULT.computed(), Palette.DEFAULT.mixedIn()];
    same(await apply(sc, f, [0]), [[true, 11, 2, 'mixed']]);
  },

  async 'a class that changes between two captures is still one class'(sc) {
    class Versioned {
      static version = 1;
      read() {
        return Versioned.version;
      }
    }
    const first = sc.parallelize([0]).map(() => new Versioned());
    Versioned.version = 2;
    same(await first.map((row) => [row instanceof Versioned, Versioned.version]).collect(), [[true, 2]]);
  },

  async 'constructor functions and subclasses of builtins'(sc) {
    function Old(x) {
      this.x = x;
    }
    Old.prototype.next = function () {
      return this.x + 1;
    };
    class Tally extends Map {
      total() {
        return [...this.values()].reduce((a, b) => a + b);
      }
    }
    const [[old, tally]] = await apply(sc, (x) => [new Old(new Old(x).next()), new Tally([['a', x]])], [4]);
    same([old instanceof Old, old.next(), tally.total()], [true, 6, 4]);
  },

  async 'private fields need the pair of hooks to travel, and none to be used in a task'(sc) {
    class Sealed {
      #value = 7;
      read() {
        return this.#value;
      }
    }
    class Money {
      #cents;
      constructor(cents) {
        this.#cents = cents;
      }
      plus(other) {
        return new Money(this.#cents + other.#cents);
      }
      toFiresteel() {
        return this.#cents;
      }
      static fromFiresteel(cents) {
        return new Money(cents);
      }
    }
    const fee = new Money(1);
    const total = await sc
      .range(0, 4, 1, 2)
      .map((x) => new Money(x))
      .map((money) => fee.plus(money))
      .reduce((a, b) => a.plus(b));
    same(total.toFiresteel(), 10);
    same(await apply(sc, () => new Sealed().read()), [7, 7]);
    const sealed = new Sealed();
    refuses(sc, () => sealed.read(), /a Sealed, captured as sealed .*toFiresteel/);
    await assert.rejects(
      apply(sc, () => new Sealed()),
      /a Sealed, found at row.*toFiresteel/,
    );
  },

  async 'only the properties that are used are shipped'(sc) {
    const config = { limits: { top: 5 }, db: { socket: new Socket() } };
    same(await apply(sc, (x) => x + config.limits.top), [6, 7]);
    refuses(
      sc,
      () => Object.keys(config),
      /Cannot ship a Socket, captured as config\.db\.socket by map at support\.\w+:\d+.*sc\.resource/,
    );
  },

  async 'an export that a helper assigns to is live under any name'(sc) {
    same(await apply(sc, (x) => [initialise(), alias?.get(x)][1], [1]), [5]);
    same(await apply(sc, (x) => [library.initialise(), library.renamed?.get(x)][1], [1]), [5]);
  },

  async 'typed arrays that overlap still do'(sc) {
    const words = new Uint32Array(2);
    const bytes = Buffer.from(words.buffer, 4);
    const lowByte = (x) => {
      words.fill(x * 0x01010101);
      return bytes[0];
    };
    same(await apply(sc, (x) => lowByte(x)), [1, 2]);
  },

  async 'a change to a large captured table is noticed'(sc) {
    const users = new Map(Array.from({ length: 5000 }, (_, i) => [i, { name: `user ${i}`, hits: 0 }]));
    await assert.rejects(
      sc
        .range(4)
        .map((x) => users.get(x))
        .map((user) => user.hits++)
        .count(),
      /changed `users`/,
    );
  },

  async 'writes to captured state are refused by name'(sc) {
    let n = 0;
    const [seen, totals, index] = [[], { by: { a: [] } }, new Map()];
    refuses(sc, () => n++, /writes to the captured variable `n`.*accumulator/);
    refuses(sc, (x) => seen.push(x), /`seen`/);
    refuses(sc, (x) => journal.push(x), /`journal`/);
    refuses(sc, (x) => index.set(x, x), /`index`/);
    refuses(sc, (x) => totals.by[x].push(x), /`totals\.by`/);
    refuses(sc, (x) => delete totals[x], /`totals`/);
    refuses(sc, (x) => Object.assign(totals, x), /`totals`/);
    const remember = (list, x) => list.push(x);
    await assert.rejects(
      apply(sc, (x) => remember(seen, x)),
      /A task changed `seen`/,
    );
    const maths = { add: (a, b) => a + b };
    same(await apply(sc, (x) => maths.add(x, [...seen].push(x))), [2, 3]);
  },

  async 'what cannot be shipped is refused at once, by name'(sc) {
    const [promise, proxy, cache, schema, rdd] = [
      Promise.resolve(),
      new Proxy({}, {}),
      new LRUCache({ max: 1 }),
      z.string(),
      sc.range(1),
    ];
    refuses(sc, () => promise, /a Promise, captured as promise/);
    refuses(sc, () => proxy.x, /a Proxy, captured as proxy/);
    refuses(sc, () => library.unshippable, /a WeakMap, captured as \S*unshippable/);
    refuses(sc, () => cache.get(1), /captured as cache .*sc\.resource/);
    refuses(sc, (x) => schema.parse(x), /captured as schema.*sc\.resource/);
    refuses(sc, () => rdd.count(), /an RDD, captured as rdd/);
    refuses(sc, () => sc.range(1), /the Context, captured as sc/);
    refuses(sc, async (x) => x, /async function.*mapAsync/);
    await assert.rejects(
      sc
        .range(1)
        .filter((x) => Promise.resolve(x))
        .count(),
      /returned a promise.*mapAsync/,
    );
  },

  async 'a variable that is not initialised yet is refused, and one that is undefined is not'(sc) {
    const { missing } = {};
    same(await apply(sc, () => missing), [undefined, undefined]);
    refuses(sc, () => later, /`later` before it is initialised/);
    const later = 1;
  },

  async 'an error keeps its class, its properties, and the file and line that threw it'(sc) {
    const causeOf = (f) => apply(sc, f).then(assert.fail, (error) => error.cause);
    const cause = await causeOf((x) => explode(x));
    same([cause instanceof RangeError, cause.message, cause.limit], [true, 'too far: 1', 5]);
    const [, file, line] = /\((.*library\.\w+):(\d+):\d+\)/.exec(cause.stack);
    assert.match(readFileSync(file, 'utf8').split('\n')[line - 1], /This line throws/);
    assert.doesNotMatch(cause.stack, /dist.executor|firesteel:loop|ǂ/);

    class Rejected extends Error {
      name = 'Rejected';
    }
    const own = await causeOf(() => {
      throw new Rejected('no', { cause: new TypeError('because') });
    });
    same([own instanceof Rejected, own.name, own.cause instanceof TypeError], [true, 'Rejected', true]);
    same((await causeOf(() => readFileSync('/no/such/file'))).code, 'ENOENT');
    same((await causeOf(() => assert.fail('x'))).code, 'ERR_ASSERTION');
    same((await causeOf((x) => z.string().parse(x))).issues[0].code, 'invalid_type');
    const invalid = await causeOf(() => new Argument('a').choices(['b']).parseArg('c'));
    same([invalid instanceof InvalidArgumentError, invalid.exitCode], [true, 1]);
  },
};
