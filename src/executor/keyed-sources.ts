// The ways to read sorted records as rows. Every row is decoded afresh, so none shares an object with another.
import { FiresteelError } from '../common/errors.js';
import { show, showSize } from '../common/text.js';
import { MAX_ARRAY_LENGTH, promised } from '../kernels/checks.js';
import { Rows, type Source } from '../kernels/sources.js';
import type { Merger } from '../shuffle/merger.js';
import type { SegmentReader } from '../shuffle/segment-reader.js';
import type { CogroupReader, GroupReader, RecordDecoder } from '../shuffle/shuffle-reader.js';
import type { Replay } from '../storage/replay.js';

export class PairSource implements Source {
  constructor(
    private readonly merger: Merger,
    private readonly decoder: RecordDecoder,
  ) {}

  next(): boolean {
    return this.merger.current !== undefined;
  }

  row(): unknown {
    const record = this.merger.current as SegmentReader;
    const row = [this.decoder.key(record), this.decoder.value(record)];
    this.merger.advance();
    return row;
  }
}

/** Folds the combiners of each key from left to right, which is the order of the input however it was spilled. */
export class CombinedSource implements Source {
  private key: unknown = undefined;
  private combined: unknown = undefined;

  constructor(
    private readonly groups: GroupReader,
    private readonly merge: (a: unknown, b: unknown) => unknown,
    private readonly label: string,
  ) {}

  next(): boolean {
    const { groups, merge } = this;
    if (!groups.nextKey()) return false;
    this.key = groups.key();
    let combined = groups.takeValue();
    while (groups.hasValue) {
      combined = merge(combined, groups.takeValue());
      if (combined instanceof Promise) throw promised(combined, this.label);
    }
    this.combined = combined;
    return true;
  }

  row(): unknown {
    return [this.key, this.combined];
  }
}

/** A key with an array of its values, or with `isNested`, an array of those for each side. */
export class GroupSource implements Source {
  private key: unknown = undefined;

  constructor(
    private readonly cogroups: CogroupReader,
    private readonly isNested: boolean,
    private readonly heapBytes: number,
    private readonly label: string,
  ) {}

  next(): boolean {
    const first = this.cogroups.nextKey();
    this.key = first?.key();
    return first !== undefined;
  }

  row(): unknown {
    const { sides, has } = this.cogroups;
    let room = this.heapBytes;
    const arrays = sides.map((groups, i) => {
      const values: unknown[] = [];
      while (has[i] && groups.hasValue) {
        values.push(groups.takeValue());
        if (groups.heapBytes > room || values.length > MAX_ARRAY_LENGTH) throw this.tooLarge();
      }
      if (has[i]) room -= groups.heapBytes;
      return values;
    });
    return [this.key, this.isNested ? arrays : arrays[0]];
  }

  private tooLarge(): FiresteelError {
    return new FiresteelError(
      'TOO_LARGE',
      `${this.label} cannot hold the values of the key ${show(this.key)} in ${showSize(this.heapBytes)}. ` +
        'Use reduceByKey, join, or mapGroups, which streams a group; or raise executorMemory.',
    );
  }
}

/** A key with an iterator of its values, which reads them straight from the merge. */
export class StreamSource implements Source {
  private keys = 0;

  constructor(
    private readonly groups: GroupReader,
    private readonly label: string,
  ) {}

  next(): boolean {
    this.keys++;
    return this.groups.nextKey();
  }

  row(): unknown {
    const { groups, keys, label } = this;
    const next = (): boolean => {
      if (keys === this.keys) return groups.hasValue;
      throw new FiresteelError(
        'BAD_ROW',
        `The values of a group of ${label} were read after it had passed. Keep \`[...values]\` instead.`,
      );
    };
    return [groups.key(), new Rows({ next, row: () => groups.takeValue() }, label)];
  }
}

/** Streams the left values of a key past a replay of the right ones, so that neither has to fit in memory. */
export class JoinSource implements Source {
  private readonly left: GroupReader;
  private readonly right: GroupReader;
  private state: 'between' | 'both' | 'left' | 'right' = 'between';

  constructor(
    private readonly cogroups: CogroupReader,
    private readonly keepsLeft: boolean,
    private readonly keepsRight: boolean,
    private readonly rights: Replay,
  ) {
    [this.left, this.right] = cogroups.sides;
  }

  next(): boolean {
    const { left, right, rights } = this;
    if (this.state === 'both') {
      if (rights.hasValue()) return true;
      left.skipValue();
      if (left.hasValue) {
        rights.rewind();
        return rights.hasValue();
      }
    } else if (this.state !== 'between' && (this.state === 'left' ? left : right).hasValue) return true;
    return this.nextKey();
  }

  private nextKey(): boolean {
    const { cogroups, right, rights } = this;
    const { has } = cogroups;
    while (cogroups.nextKey() !== undefined) {
      if (has[0] && has[1]) {
        this.state = 'both';
        rights.clear();
        while (right.hasValue) rights.add(right.takeValue());
        rights.rewind();
        return rights.hasValue();
      }
      this.state = has[0] ? 'left' : 'right';
      if (has[0] ? this.keepsLeft : this.keepsRight) return true;
    }
    this.state = 'between';
    return false;
  }

  row(): unknown {
    const { left, right } = this;
    if (this.state === 'both') return [left.key(), [left.value(), this.rights.takeValue()]];
    if (this.state === 'left') return [left.key(), [left.takeValue(), undefined]];
    return [right.key(), [undefined, right.takeValue()]];
  }
}

/** The left pairs whose key the right lacks; or with `isIntersection`, one left pair of each key that it has. */
export class FilteredSource implements Source {
  private isStreaming = false;

  constructor(
    private readonly cogroups: CogroupReader,
    private readonly isIntersection: boolean,
  ) {}

  next(): boolean {
    const { cogroups, isIntersection } = this;
    if (this.isStreaming && cogroups.sides[0].hasValue) return true;
    while (cogroups.nextKey() !== undefined) {
      if (!cogroups.has[0] || cogroups.has[1] !== isIntersection) continue;
      this.isStreaming = !isIntersection;
      return true;
    }
    return false;
  }

  row(): unknown {
    const [left] = this.cogroups.sides;
    return [left.key(), left.takeValue()];
  }
}
