// Each remedy that an error about a function gives is applied here as it is written. Those for set-up are in set-up.test.js.
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { failureOf, sharedContext } from '../support/helpers.js';

const sc = sharedContext({ maxTaskFailures: 1 });
const rows = () => sc.parallelize([1, 2, 1], 2);

/** `refused` has to fail with the remedy, and `mended` to give `expected`. */
function remedy(words, refused, mended, expected) {
  test(words, async () => {
    expect((await failureOf(refused)).message).toContain(words);
    expect(await mended()).toEqual(expected);
  });
}

const mapped = (f) => rows().map(f).collect();

remedy(
  'move the code that creates it into `const thing = sc.resource(() => …)`, and use `thing.value`',
  () => {
    const socket = new Socket();
    return mapped(() => socket.pending);
  },
  () => {
    const thing = sc.resource(() => new Socket());
    return mapped(() => thing.value.pending);
  },
  [true, true, true],
);

const seen = [];
const remember = (x) => seen.push(x);
const remembering = () => mapped((x) => remember(x));

remedy('Return the data from the function instead', remembering, () => mapped((x) => x), [1, 2, 1]);
remedy(
  'add to an sc.accumulator()',
  remembering,
  async () => {
    const list = sc.accumulator([], (a, b) => a.concat(b));
    await rows().foreach((x) => list.add([x]));
    return list.value;
  },
  [1, 2, 1],
);
remedy(
  'To number rows use zipWithUniqueId()',
  remembering,
  async () => new Set(await rows().zipWithUniqueId().values().collect()).size,
  3,
);
remedy('to drop repeats distinct()', remembering, () => rows().distinct().count(), 2);
remedy(
  'For state that may differ from thread to thread, use sc.resource()',
  remembering,
  () => {
    const list = sc.resource(() => []);
    return mapped((x) => list.value.push(x) > 0);
  },
  [true, true, true],
);

remedy(
  'Compare a property such as a name or an id',
  () => {
    const wanted = [{ id: 1 }];
    return sc.parallelize([{ id: 1 }]).filter((row) => wanted.includes(row));
  },
  () => {
    const wanted = [{ id: 1 }];
    return sc
      .parallelize([{ id: 1 }])
      .filter((row) => wanted.some(({ id }) => id === row.id))
      .count();
  },
  1,
);

remedy(
  'collect this one first and broadcast its rows',
  () => {
    const other = rows();
    return mapped(() => other.count());
  },
  async () => {
    const other = sc.broadcast(await rows().collect());
    return mapped(() => other.value.length);
  },
  [3, 3, 3],
);

remedy(
  'Do that first, and capture the result',
  () => mapped(() => sc.range(4).sum()),
  async () => {
    const sum = await sc.range(4).sum();
    return mapped(() => sum);
  },
  [6, 6, 6],
);

remedy(
  'declare `factor` above that call',
  () => {
    const rdd = rows().map((x) => x * factor);
    const factor = 2;
    return rdd;
  },
  () => {
    const factor = 2;
    return mapped((x) => x * factor);
  },
  [2, 4, 2],
);

globalThis.rate = 3;
remedy(
  'Write `const { rate } = globalThis;` before the function',
  () => mapped((x) => x * globalThis.rate),
  () => {
    const { rate } = globalThis;
    return mapped((x) => x * rate);
  },
  [3, 6, 3],
);

class Base {
  factor = 2;
  method(x) {
    return x * this.factor;
  }
}

class Derived extends Base {
  context = Promise.resolve();
  refused() {
    return mapped((x) => super.method(x));
  }
  mended() {
    const method = super.method.bind(this);
    return mapped((x) => method(x));
  }
}

remedy(
  'Write `const method = super.method.bind(this);` before the function',
  () => new Derived().refused(),
  () => new Derived().mended(),
  [2, 4, 2],
);

function withTarget(isMended) {
  const target = new.target?.name;
  this.rows = isMended ? mapped(() => target) : mapped(() => new.target.name);
}

remedy(
  'Copy the value into a local constant first.',
  () => new withTarget(false).rows,
  () => new withTarget(true).rows,
  Array(3).fill('withTarget'),
);

class Money {
  #cents;
  constructor(cents) {
    this.#cents = cents;
  }
  cents() {
    return this.#cents;
  }
  toFiresteel() {
    return this.#cents;
  }
  static fromFiresteel(cents) {
    return new Money(cents);
  }
}

class Sealed {
  #cents = 5;
  cents() {
    return this.#cents;
  }
  static reader() {
    return (row) => row.#cents;
  }
}

class HalfHooked extends Sealed {
  toFiresteel() {
    return 5;
  }
}

const centsOf = (money) =>
  sc
    .parallelize([money])
    .map((row) => row.cents())
    .first();
const withHooks = () => centsOf(new Money(5));

remedy("For a row's, call a method of its class", () => mapped(Sealed.reader()), withHooks, 5);
remedy(
  'a toFiresteel() method that returns its state, and a static fromFiresteel',
  () => centsOf(new Sealed()),
  withHooks,
  5,
);
remedy('give it a static fromFiresteel(state) too', () => centsOf(new HalfHooked()), withHooks, 5);

remedy(
  'Use `new Function` instead',
  // biome-ignore lint/security/noGlobalEval: this is the case.
  () => mapped((x) => eval(`${x} + 1`)),
  () => mapped((x) => new Function(`return ${x} + 1`)()),
  [2, 3, 2],
);

remedy(
  'Assign that field in the constructor instead',
  () => {
    const key = 'size';
    class Box {
      [key] = 1;
    }
    return mapped(() => new Box().size);
  },
  () => {
    const key = 'size';
    class Box {
      constructor() {
        this[key] = 1;
      }
    }
    return mapped(() => new Box().size);
  },
  [1, 1, 1],
);

remedy(
  'Keep the value in an object that both use: `const state = { table }`',
  () => {
    let table;
    const [fill, read] = [
      () => {
        table ??= [0, 5, 6];
      },
      (x) => table[x],
    ];
    return mapped((x) => fill() ?? read(x));
  },
  () => {
    let table;
    const state = { table };
    const [fill, read] = [
      () => {
        state.table ??= [0, 5, 6];
      },
      (x) => state.table[x],
    ];
    return mapped((x) => fill() ?? read(x));
  },
  [5, 6, 5],
);

remedy(
  'mapAsync',
  () => rows().filter(async (x) => x > 1),
  () =>
    rows()
      .mapAsync(async (x) => x > 1)
      .filter(Boolean)
      .count(),
  1,
);

remedy(
  'Await that work, in foreach or mapAsync',
  () => {
    const done = sc.accumulator(0);
    return sc.range(0, 1, 1, 1).foreach(() => void sleep(60_000).then(() => done.add(1)));
  },
  async () => {
    const done = sc.accumulator(0);
    await rows().foreach(() => sleep(1).then(() => done.add(1)));
    return done.value;
  },
  3,
);
