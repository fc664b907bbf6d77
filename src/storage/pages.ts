// Shared memory in pages, which are reused and never given back: a dropped SharedArrayBuffer is freed only once
// every thread that has seen it happens to collect its garbage.

export const PAGE_BYTES: number = 16 * 1024;
const PAGES_PER_SEGMENT = 1024;

/** Some bytes, in a form that can be posted to a thread. */
export interface Pages {
  segments: SharedArrayBuffer[];
  ids: Int32Array;
}

/** Calls `visit` with each run of neighbouring pages that holds a part of the range, and where that part starts. */
export function eachRun(
  pages: Pages,
  position: number,
  length: number,
  visit: (bytes: Buffer, at: number) => void,
): void {
  const { segments, ids } = pages;
  for (let at = position, end = position + length; at < end; ) {
    let index = Math.floor(at / PAGE_BYTES);
    const segment = segments[Math.floor(ids[index] / PAGES_PER_SEGMENT)];
    const start = (ids[index] % PAGES_PER_SEGMENT) * PAGE_BYTES + (at % PAGE_BYTES);
    do index++;
    while (index * PAGE_BYTES < end && ids[index] === ids[index - 1] + 1 && ids[index] % PAGES_PER_SEGMENT !== 0);
    const count = Math.min(end, index * PAGE_BYTES) - at;
    visit(Buffer.from(segment, start, count), at);
    at += count;
  }
}

export function readPages(pages: Pages, into: Uint8Array, position: number): void {
  // `copy` is a plain memmove, where `set` would take shared memory a word at a time.
  eachRun(pages, position, into.length, (bytes, at) => bytes.copy(into, at - position));
}

/** The range itself, with no copy, if its pages are neighbours. */
export function viewOfPages(pages: Pages, position: number, length: number): Buffer | undefined {
  const runs: Buffer[] = [];
  eachRun(pages, position, length, (bytes) => runs.push(bytes));
  return runs.length === 1 ? runs[0] : undefined;
}

export class PagePool {
  readonly capacity: number;
  private readonly segments: SharedArrayBuffer[] = [];
  private readonly released: number[] = [];
  private untouched = 0;

  constructor(capacityBytes: number) {
    this.capacity = Math.floor(capacityBytes / PAGE_BYTES);
  }

  get available(): number {
    return this.capacity - this.untouched + this.released.length;
  }

  /** There must be `count` available. */
  take(count: number): Pages {
    const ids = Int32Array.from({ length: count }, () => this.released.pop() ?? this.untouched++).sort();
    while (this.segments.length * PAGES_PER_SEGMENT < this.untouched) {
      this.segments.push(new SharedArrayBuffer(PAGES_PER_SEGMENT * PAGE_BYTES));
    }
    return { segments: this.segments, ids };
  }

  release({ ids }: Pages): void {
    for (const id of ids) this.released.push(id);
  }
}
