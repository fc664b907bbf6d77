// The ways to read sorted records as rows.
import { FiresteelError } from '../common/errors.js';
import { MB, show, showSize } from '../common/text.js';
import { promised } from '../kernels/checks.js';
import type { Merger } from '../shuffle/merger.js';
import type { SegmentReader } from '../shuffle/segment-reader.js';
import type { GroupReader, RecordDecoder } from '../shuffle/shuffle-reader.js';
import type { Source } from './sources.js';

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
  private combined: unknown = undefined;

  constructor(
    private readonly groups: GroupReader,
    private readonly merge: (a: unknown, b: unknown) => unknown,
    private readonly label: string,
  ) {}

  next(): boolean {
    const { groups, merge } = this;
    if (!groups.nextKey()) return false;
    let combined = groups.nextValue();
    while (groups.hasValue) {
      combined = merge(combined, groups.nextValue());
      if (combined instanceof Promise) throw promised(combined, this.label);
    }
    this.combined = combined;
    return true;
  }

  row(): unknown {
    return [this.groups.key, this.combined];
  }
}

/** Past this many elements, V8 ends the process when an array grows. */
const MAX_ARRAY_LENGTH = 100_000_000;
/** What Node and the engine take of a thread's heap. */
const RESERVED_HEAP_BYTES = 8 * MB;

export class GroupSource implements Source {
  constructor(
    private readonly groups: GroupReader,
    private readonly heapBytes: number,
    private readonly label: string,
  ) {}

  next(): boolean {
    return this.groups.nextKey();
  }

  row(): unknown {
    const { groups } = this;
    const values: unknown[] = [];
    while (groups.hasValue) {
      values.push(groups.nextValue());
      if (groups.heapBytes > 0.9 * this.heapBytes - RESERVED_HEAP_BYTES || values.length > MAX_ARRAY_LENGTH)
        throw this.tooLarge();
    }
    return [groups.key, values];
  }

  private tooLarge(): FiresteelError {
    return new FiresteelError(
      'TOO_LARGE',
      `${this.label} cannot hold the values of the key ${show(this.groups.key)} in a task's heap of ` +
        `${showSize(this.heapBytes)}. Use reduceByKey, or mapGroups, which streams a group; or raise executorMemory.`,
    );
  }
}
