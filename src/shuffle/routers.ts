// Which partition an encoded key belongs to.
import { ByteReader, ByteWriter } from '../codec/bytes.js';
import { compareBytes } from '../codec/hash.js';
import { readKey } from '../codec/key.js';
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';

export interface Router {
  count: number;
  /** The key is the end of `out`, from `keyStart` on. */
  route(out: ByteWriter, keyStart: number, hash: number): number;
}

export class HashRouter implements Router {
  constructor(readonly count: number) {}

  route(_out: ByteWriter, _keyStart: number, hash: number): number {
    // The hash is mixed again, so that the keys of one partition still differ in every bit that orders them.
    const mixed = Math.imul(hash ^ (hash >>> 14), 0x2c1b3c6d) >>> 0;
    return Math.floor((mixed * this.count) / 2 ** 32);
  }
}

export class RangeRouter implements Router {
  private readonly bounds: ByteWriter = new ByteWriter();
  private readonly starts: number[] = [0];

  /** `bounds` are encoded keys in ascending order, each the largest of its range. There may be too few of them. */
  constructor(
    readonly count: number,
    bounds: Uint8Array[],
    private readonly ascending: boolean,
  ) {
    for (const bound of bounds) {
      this.bounds.raw(bound);
      this.starts.push(this.bounds.length);
    }
  }

  route(out: ByteWriter, keyStart: number): number {
    const { bounds, starts } = this;
    let low = 0;
    let high = starts.length - 1;
    while (low < high) {
      const middle = (low + high) >> 1;
      const order = compareBytes(out.view, keyStart, out.length, bounds.view, starts[middle], starts[middle + 1]);
      if (order > 0) low = middle + 1;
      else high = middle;
    }
    return this.ascending ? low : starts.length - 1 - low;
  }
}

/** A user's partitioner gets the key as it decodes, so that equal keys look the same to it. */
export class CustomRouter implements Router {
  private readonly input: ByteReader = new ByteReader();

  constructor(
    readonly count: number,
    private readonly getPartition: (key: unknown) => unknown,
    private readonly label: string,
  ) {}

  route(out: ByteWriter, keyStart: number): number {
    this.input.reset(out.bytes, out.length).position = keyStart;
    const key = readKey(this.input);
    const partition = this.getPartition(key);
    if (Number.isInteger(partition) && (partition as number) >= 0 && (partition as number) < this.count) {
      return partition as number;
    }
    throw new FiresteelError(
      'BAD_ROW',
      `The partitioner passed to ${this.label} returned ${show(partition)} for the key ${show(key)}. ` +
        `Return a whole number from 0 to ${this.count - 1}.`,
    );
  }
}

/** For rows that should all be in `partition` already, and so need no shuffle. It checks that they are. */
export class SettledRouter implements Router {
  readonly count: number = 1;

  constructor(
    private readonly router: Router,
    private readonly partition: number,
    private readonly label: string,
  ) {}

  route(out: ByteWriter, keyStart: number, hash: number): number {
    if (this.router.route(out, keyStart, hash) === this.partition) return 0;
    throw new FiresteelError(
      'BAD_ROW',
      `${this.label} found a key outside its partition. Either a step that keeps keys in place, such as filter, ` +
        'has changed one (do that in map), or a partitioner gives different answers for one key.',
    );
  }
}
