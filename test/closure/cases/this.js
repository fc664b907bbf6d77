// Arrow functions that use `this`, and the methods that they call.
import assert from 'node:assert/strict';
import { Socket } from 'node:net';
import { z } from 'zod';
import { apply, refuses, same } from './support.js';

const Amount = z.coerce.number();

class Converter {
  socket = new Socket();
  offset = (x) => x + this.rate;
  amount = Amount;
  currency = z.enum(['NOK']);

  constructor(sc, rate) {
    this.sc = sc;
    this.rate = rate;
    this.bound = this.convert.bind(this);
  }

  get double() {
    return 2 * this.rate;
  }

  convert(x) {
    const { rate } = this;
    return x * rate;
  }

  mapper() {
    return ([x]) => this.convert(x);
  }

  run() {
    const rows = this.sc.parallelize([1, 2]);
    return Promise.all([
      rows.map((x) => this.convert(x) + this.double).collect(),
      rows.mapAsync(async (x) => this.convert(await x)).collect(),
      rows.map(this.offset).collect(),
      rows.map(this.bound).collect(),
      rows.map((x) => [x].map(this.convert.bind(this))[0]).collect(),
      rows.map((x) => this.currency.parse('NOK') + this.amount.parse(`${x}`)).collect(),
    ]);
  }
}

export const thisCases = {
  async '`this` works in a class that holds its Context, and only what is used is shipped'(sc) {
    const converter = new Converter(sc, 3);
    same(await converter.run(), [
      [9, 12],
      [3, 6],
      [4, 5],
      [3, 6],
      [3, 6],
      ['NOK1', 'NOK2'],
    ]);
    same(await apply(sc, converter.mapper(), [[5]]), [15]);
    same(await apply(sc, (x) => converter.convert(x)), [3, 6]);
  },

  async 'finding `this` runs nothing of the function'(sc) {
    const calls = sc.accumulator(0);
    const job = {
      factor: 2,
      make() {
        return (x = calls.add(100)) => {
          try {
            return x * this.factor;
          } finally {
            calls.add(1);
          }
        };
      },
    };
    const rdd = sc.parallelize([1]).map(job.make());
    same([calls.value, await rdd.collect(), calls.value], [0, [2], 1]);
  },

  async '#private members of `this`, and methods that use `super`'(sc) {
    class Base {
      constructor(context) {
        this.context = context;
      }
      label(x) {
        return `${this.prefix}${x}`;
      }
    }
    class Report extends Base {
      prefix = 'no. ';
      label(x) {
        return super.label(x).toUpperCase();
      }
      labels() {
        return apply(this.context, (x) => this.label(x));
      }
      nested() {
        return apply(this.context, (x) => [this.label(x), this.context.range(1)]);
      }
    }
    class Tax {
      #rate = 0.5;
      #sc = sc;
      #of(x) {
        return x * this.#rate;
      }
      run() {
        return apply(this.#sc, (x) => x + this.#of(x));
      }
    }
    same(
      [await new Report(sc).labels(), await new Tax().run()],
      [
        ['NO. 1', 'NO. 2'],
        [1.5, 3],
      ],
    );
    await assert.rejects(new Report(sc).nested(), /A task used the Context, which is a field of a Report/);
  },

  'a write to `this` is refused'(sc) {
    const job = {
      total: 0,
      adder() {
        return (x) => {
          this.total += x;
        };
      },
    };
    refuses(sc, job.adder(), /writes to the captured variable `this\.total`/);
  },
};
