// State that tasks change: what has to be refused, and the caches and scratch space that have to work.
import assert from 'node:assert/strict';
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { bump, calls, rejected, screen } from './library.js';
import { fails, refuses, same, spread } from './support.js';

const squares = new LRUCache({ max: 10 });
const visited = new LRUCache({ max: 10 });

class Tally {
  total = 0;
  add(x) {
    this.total += x;
  }
}

class Tokenizer {
  text = '';
  at = 0;
  parsed = 0;
  words(text) {
    this.text = text;
    this.at = 0;
    this.parsed++;
    const words = [];
    while (this.at < this.text.length) words.push(this.next());
    return words;
  }
  next() {
    const start = this.at;
    while (this.at < this.text.length && this.text[this.at] !== ' ') this.at++;
    return this.text.slice(start, this.at++);
  }
}

/** Tasks have to give what the driver does, before and after it has filled its own caches. */
async function agrees(sc, f, rows = [1, 2, 1, 2, 3, 3]) {
  const cold = await spread(sc, f, rows);
  const expected = await Promise.all(rows.map((row) => f(row)));
  same([cold, await spread(sc, f, rows)], [expected, expected]);
}

export const stateCases = {
  async 'a write to an instance that the driver reads is refused'(sc) {
    const tally = new Tally();
    await assert.rejects(
      sc.parallelize([1, 2, 3]).foreach((x) => tally.add(x)),
      /changed `tally`.*accumulator/,
    );
    same(tally.total, 0);
  },

  async "a memo's callback may use its key, and no other part of the row"(sc) {
    const cache = new Map();
    function cached(key, compute) {
      if (!cache.has(key)) cache.set(key, compute());
      return cache.get(key);
    }
    const rows = [1, 2, 3].map((price) => ({ shop: 'a', price }));
    await fails(sc, (x) => cached(x % 2, () => x), /changed `cache`/);
    await fails(sc, (row) => cached(row.shop, () => row.price * 2), /changed `cache`/, rows);
    await agrees(sc, (row) => cached(`of ${row.shop}`, () => row.shop.toUpperCase()) + row.price, rows);
  },

  async "a helper's write to its module's state is refused"(sc) {
    await fails(sc, (x) => screen(x), /changed `rejected`/, [1, -1]);
    await fails(sc, () => bump(), /changed `calls`/);
    const stats = { bad: 0, last: undefined };
    const count = () => void stats.bad++;
    const note = (x) => {
      stats.last = x;
    };
    await fails(sc, () => count(), /changed `stats`/);
    await fails(sc, (x) => note(x), /changed `stats`/);
    same([rejected, calls, stats.bad, stats.last], [[], 0, 0, undefined]);
  },

  async 'a write is noticed at any size, in any task'(sc) {
    const increment = (array, i) => array[i]++;
    const counts = new Array(600_000).fill(0);
    const bytes = new Float64Array(3_000_000);
    const shared = sc.broadcast(Array.from({ length: 200_000 }, (_, id) => ({ id, tags: [] })));
    const late = (f) => assert.rejects(sc.range(0, 200, 1, 200).foreach(f), { message: /changed/ });
    await late((x) => x === 137 && increment(counts, 599_999));
    await late((x) => x === 137 && increment(bytes, 2_999_999));
    await late((x) => x === 137 && shared.value.at(-1).tags.push(x));
  },

  async 'state that is carried from row to row is refused'(sc) {
    const remedies = /changed `\w+`.*zipWithUniqueId\(\).*distinct\(\)/;
    let last = 0;
    const nextId = () => ++last;
    await fails(sc, (x) => [nextId(), x], remedies);
    const seen = new Set();
    const isNew = (x) => !seen.has(x) && !!seen.add(x);
    await fails(sc, (x) => isNew(x), remedies);
    const marks = {};
    const isMarked = (x) => {
      if (marks[x]) return true;
      marks[x] = true;
      return false;
    };
    await fails(sc, (x) => isMarked(x), remedies);
    const ids = new Map();
    const idOf = (x) => {
      if (!ids.has(x)) ids.set(x, ids.size + 1);
      return ids.get(x);
    };
    await fails(sc, (x) => idOf(x), remedies);
    const totals = new Map();
    const nth = (x) => {
      totals.set(x, (totals.get(x) ?? 0) + 1);
      return totals.get(x);
    };
    await fails(sc, (x) => nth(x), remedies);
    const groups = new Map();
    const rank = (x) => {
      if (!groups.has(x)) groups.set(x, { key: String(x), size: 0 });
      const group = groups.get(x);
      return ++group.size;
    };
    await fails(sc, (x) => rank(x), remedies);
    const firsts = new Map();
    const firstSeen = (row) => {
      if (!firsts.has(row.user)) firsts.set(row.user, Number(row.at));
      return firsts.get(row.user);
    };
    await fails(sc, (row) => firstSeen(row), remedies, [{ user: 'a', at: '1' }]);
    const tokens = new Map();
    const tokenOf = (x) => {
      if (!tokens.has(x)) tokens.set(x, crypto.randomUUID());
      return tokens.get(x);
    };
    await fails(sc, (x) => tokenOf(x), remedies);
    let previous = 0;
    const change = (x) => {
      const difference = x - previous;
      previous = x;
      return difference;
    };
    await fails(sc, (x) => change(x), remedies);
    let header;
    const record = (line) => {
      if (!header) {
        header = line.split(',');
        return null;
      }
      return header[0] + line;
    };
    await fails(sc, (line) => record(line), remedies, ['a', 'b']);
    let isFirst = true;
    const skipsFirst = () => {
      if (isFirst) {
        isFirst = false;
        return false;
      }
      return true;
    };
    await fails(sc, () => skipsFirst(), remedies);
    let most = 0;
    const highest = (x) => {
      if (x > most) most = x;
      return most;
    };
    await fails(sc, (x) => highest(x), remedies);
    class Ticket {
      static issued = 0;
      number = ++Ticket.issued;
    }
    await fails(sc, () => new Ticket().number, remedies);
    const dice = new (class Dice {
      state = 0;
      roll() {
        return ++this.state;
      }
    })();
    await fails(sc, () => dice.roll(), remedies);
    const isRepeat = (x) => visited.has(x) || !visited.set(x, true);
    await fails(sc, (x) => isRepeat(x), /stores into `visited`.*distinct\(\)/);
  },

  async 'a write to what a cache holds is refused, and a singleton that only is read works'(sc) {
    class Metrics {
      count = 0;
      static getInstance() {
        if (!Metrics.instance) Metrics.instance = new Metrics();
        return Metrics.instance;
      }
      next() {
        return ++this.count;
      }
    }
    await fails(sc, () => Metrics.getInstance().next(), /changed `Metrics`/);
    let list;
    const errors = () => {
      list ??= [];
      return list;
    };
    await fails(sc, (x) => errors().push(x), /changed `list`/);
    const accounts = new Map();
    const accountOf = (key) => {
      if (!accounts.has(key)) accounts.set(key, { name: String(key), total: 0 });
      return accounts.get(key);
    };
    const deposit = (x) => {
      const account = accountOf(x);
      account.total += x;
      return account.total;
    };
    await fails(sc, (x) => deposit(x), /changed `accounts`/);
    class Rates {
      rate = 3;
      static getInstance() {
        if (!Rates.instance) Rates.instance = new Rates();
        return Rates.instance;
      }
    }
    await agrees(sc, (x) => x * Rates.getInstance().rate);
  },

  async 'memos work, however they are written'(sc) {
    const cache = new Map();
    const slow = (x) => {
      if (!cache.has(x)) cache.set(x, Math.sqrt(x));
      return cache.get(x);
    };
    await agrees(sc, (x) => slow(x));
    const known = {};
    const stats = { computed: 0 };
    const fib = (n) => {
      if (n in known) return known[n];
      stats.computed++;
      const value = n < 2 ? n : fib(n - 1) + fib(n - 2);
      known[n] = value;
      return value;
    };
    await agrees(sc, (x) => fib(10 * x));
    const memoize = (fn) => {
      const results = new Map();
      return (key) => {
        let result = results.get(key);
        if (result === undefined) {
          result = fn(key);
          if (results.size > 1) results.clear();
          results.set(key, result);
        }
        return result;
      };
    };
    await agrees(
      sc,
      memoize((x) => x * 7),
    );
    const roots = new Map();
    const root = (x) => {
      const value = roots.get(x) ?? Math.cbrt(x);
      roots.set(x, value);
      return value;
    };
    await agrees(sc, (x) => root(x));
    const lists = new Map();
    const upTo = (x) => {
      if (lists.has(x)) return lists.get(x);
      const list = [];
      for (let i = 0; i < x; i++) list.push(i);
      lists.set(x, list);
      return list;
    };
    await agrees(sc, (x) => upTo(x));
    class Expiring {
      entries = new Map();
      get(key) {
        const entry = this.entries.get(key);
        return entry !== undefined && entry.until > Date.now() ? entry.value : undefined;
      }
      set(key, value) {
        this.entries.set(key, { value, until: Date.now() + 1000 });
      }
      getOrSet(key, compute) {
        const hit = this.get(key);
        if (hit !== undefined) return hit;
        const value = compute();
        this.set(key, value);
        return value;
      }
    }
    const expiring = new Expiring();
    await agrees(sc, (x) => expiring.getOrSet(x, () => 3 * x));
    const formats = {};
    const format = (digits) => {
      formats[digits] ??= new Intl.DateTimeFormat('en', { fractionalSecondDigits: digits, timeZone: 'UTC' });
      return formats[digits].format(0);
    };
    await agrees(sc, (x) => format(x));
    function getOrMake(map, key, make) {
      if (!map.has(key)) map.set(key, make(key));
      return map.get(key);
    }
    const labels = new Map();
    await agrees(sc, (x) => getOrMake(labels, x, String));
    const patterns = new WeakMap();
    const patternOf = (owner) => {
      if (!patterns.has(owner)) patterns.set(owner, new RegExp(`${owner.name}`));
      return patterns.get(owner);
    };
    await agrees(sc, () => patternOf(Math.max).source);
    let lastKey;
    let lastValue;
    const latest = (key) => {
      if (key !== lastKey) {
        lastKey = key;
        lastValue = Math.exp(key);
      }
      return lastValue;
    };
    await agrees(sc, (x) => latest(x));
    const square = (x) => {
      if (!squares.has(x)) squares.set(x, x * x);
      return squares.get(x);
    };
    await agrees(sc, (x) => square(x));
  },

  async 'a memo that the driver goes on to read is a lost write'(sc) {
    const cache = new Map();
    const slow = (x) => {
      if (!cache.has(x)) cache.set(x, Math.sqrt(x));
      return cache.get(x);
    };
    await fails(sc, (x) => slow(x), /changed `cache`/);
    class Registry {
      items = new Map();
      intern(x) {
        if (!this.items.has(x)) this.items.set(x, `item ${x}`);
        return this.items.get(x);
      }
      get size() {
        return this.items.size;
      }
    }
    const registry = new Registry();
    await fails(sc, (x) => registry.intern(x), /changed `registry`/);
    let firstError;
    const check = (x) => {
      firstError ??= new RangeError(`${x}`);
    };
    await fails(sc, (x) => check(x), /changed `firstError`/);
    same([cache.size, registry.size, firstError], [0, 0, undefined]);
  },

  async 'lazy connections work, also once the driver has made its own'(sc) {
    let socket = null;
    const connection = () => {
      if (socket === null) socket = new Socket();
      return socket;
    };
    await agrees(sc, () => [connection(), connection().pending][1]);
    class Store {
      async client(url) {
        this.opening ??= sleep(1, { url });
        return this.opening;
      }
    }
    const store = new Store();
    await agrees(sc, async () => (await store.client('here')).url);
    let isReady = false;
    const table = [];
    const prepare = () => {
      if (isReady) return;
      isReady = true;
      for (let i = 0; i < 4; i++) table[i] = i * i;
    };
    await agrees(sc, (x) => [prepare(), table[x]][1]);
    socket.destroy();
  },

  async "a parser's inner state works, and so does a scratch buffer"(sc) {
    const tokenizer = new Tokenizer();
    await agrees(sc, (line) => tokenizer.words(line), ['a b', 'c', 'd e f']);
    let at;
    let character;
    let text;
    const advance = () => {
      character = text.charAt(at++);
    };
    const leadingNumber = (given) => {
      text = given;
      at = 0;
      let digits = '';
      for (advance(); /\d/.test(character); advance()) digits += character;
      return Number(digits);
    };
    await agrees(sc, (x) => leadingNumber(`${x}1;`));
    const view = new DataView(new ArrayBuffer(4));
    const bits = (x) => {
      view.setFloat32(0, x);
      return view.getUint32(0);
    };
    await agrees(sc, (x) => bits(x));
    const digits = /\d/g;
    await agrees(sc, (x) => `${x}a${x}`.replace(digits, '#'));
  },

  async 'an accumulator counts the updates of work that was not awaited'(sc) {
    const [promised, timed, called] = [sc.accumulator(0), sc.accumulator(0), sc.accumulator(0)];
    const save = async () => {
      await sleep(20);
      called.add(1);
    };
    const rows = sc.range(0, 4, 1, 2);
    await rows.foreach(() => void sleep(20).then(() => promised.add(1)));
    await rows.foreach(() => void setTimeout(() => timed.add(1), 20));
    await rows
      .map((x) => {
        void save();
        return x;
      })
      .count();
    same([promised.value, timed.value, called.value], [4, 4, 4]);
  },

  async 'a timeout that lost its race holds no task up'(sc) {
    const done = sc.accumulator(0);
    const timeout = (ms) => new Promise((_, reject) => setTimeout(reject, ms).unref());
    await sc.range(2).foreach(async () => {
      await Promise.race([sleep(1), timeout(60_000)]);
      done.add(1);
    });
    same(done.value, 2);
  },

  'looking for a row among captured objects by identity is refused'(sc) {
    const Colour = { RED: { id: 1 }, NONE: null };
    const wanted = [Colour.RED];
    const chosen = new Set(wanted);
    refuses(sc, (row) => row.colour === Colour.RED, /captured object `Colour.RED` by identity/);
    refuses(sc, (row) => wanted.includes(row), /objects in `wanted` by identity/);
    refuses(sc, (row) => wanted.some((colour) => colour === row), /objects in `wanted` by identity/);
    refuses(sc, (row) => chosen.has(row.colour), /objects in `chosen` by identity/);
    sc.range(1).filter((row) => row.colour?.id === Colour.RED.id || row.colour === Colour.NONE);
  },
};
