// The total of one accumulator in one partition. A merge that copies its first argument, such as `a.concat(b)`, would
// take quadratic time if every amount were merged into one total. So a collection that has grown is set aside, and those
// are merged in pairs of like size, as in a merge sort. A merge is associative, so the result is the same.
import { type Merging, merged } from './accumulate.js';

const SET_ASIDE_ITEMS = 256;

function sizeOf(value: unknown): number {
  return Array.isArray(value) ? value.length : value instanceof Set || value instanceof Map ? value.size : 0;
}

export class PartialTotals {
  /** In the order of their amounts. New amounts go into the last. */
  private readonly totals: unknown[] = [];
  private isLastOpen = false;

  constructor(
    private readonly merging: Merging,
    private readonly copier: { copy<T>(value: T): T },
  ) {}

  /** `merge` may change its first argument and keep its second, so it only ever gets copies. */
  add(amount: unknown): void {
    const { totals, merging, copier } = this;
    const { zero, merge, isIdentity } = merging;
    const copy = copier.copy(amount);
    if (!this.isLastOpen) {
      if (merge === undefined) totals.push(merged(typeof zero === 'bigint' ? 0n : 0, copy, merging));
      else totals.push(isIdentity ? merge(copier.copy(zero), copy) : copy);
      this.isLastOpen = true;
      return;
    }
    const before = totals[totals.length - 1];
    const after = merged(before, copy, merging);
    totals[totals.length - 1] = after;
    if (isIdentity && after !== before && sizeOf(after) > Math.max(SET_ASIDE_ITEMS, sizeOf(before))) this.setAside();
  }

  private setAside(): void {
    const { totals } = this;
    while (totals.length > 1 && sizeOf(totals.at(-2)) < 2 * sizeOf(totals.at(-1))) {
      const [earlier, later] = totals.splice(-2);
      totals.push(merged(earlier, later, this.merging));
    }
    this.isLastOpen = false;
  }

  /** It gives one total, or none if no amount has been merged. */
  finish(): unknown[] {
    return this.totals.length === 0 ? [] : [this.totals.reduce((a, b) => merged(a, b, this.merging))];
  }
}
