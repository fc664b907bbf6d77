// Steps through the records of a stream of text, holding no more than the record that it is at.
import { FiresteelError } from '../../common/errors.js';
import { showSize } from '../../common/text.js';
import { countLineEnds } from '../text/text-file.js';
import { INCOMPLETE } from './scanner.js';

export class TextWindow {
  text = '';
  /** Where the next record starts in `text`. */
  at = 0;
  isLast = false;
  /** How many characters came before `text`. */
  offset = 0;
  /** The number of lines before some index of `text`. */
  private counted = { at: 0, lines: 0 };

  constructor(
    private readonly path: string,
    private readonly pieces: Iterator<string, void>,
    readonly maxLength: number,
  ) {}

  /** Whether the record at `at` is too long for the window to be extended. */
  get isFull(): boolean {
    return this.text.length - this.at > this.maxLength;
  }

  /** How many lines come before `at`, which may not go back. */
  linesBefore(): number {
    const { at, lines } = this.counted;
    this.counted = { at: this.at, lines: lines + countLineEnds(this.text.slice(at, this.at)) };
    return this.counted.lines;
  }

  /** Drops what has been read, and at least doubles the rest, so that a long record is not scanned again and again. */
  extend(): void {
    this.counted = { at: 0, lines: this.linesBefore() };
    const parts = [this.text.slice(this.at)];
    if (this.isFull) {
      const message = `${this.path} has a row of over ${showSize(this.maxLength)}, which is more than a task can hold.`;
      throw new FiresteelError(
        'TOO_LARGE',
        `${message} Look for a quote that is never closed, or raise executorMemory.`,
      );
    }
    for (let added = 0; added <= Math.min(parts[0].length, this.maxLength / 2) && !this.isLast; ) {
      const { done, value } = this.pieces.next();
      this.isLast = done === true;
      added += parts[parts.push(value ?? '') - 1].length;
    }
    this.offset += this.at;
    this.text = parts.join('');
    this.at = 0;
  }

  /** The next `length` characters, or all that are left. */
  peek(length: number): string {
    while (!this.isLast && this.text.length - this.at < length) this.extend();
    return this.text.slice(this.at, this.at + length);
  }

  /** Calls `find` until it has enough text to give an answer. */
  complete(find: (text: string, at: number, isLast: boolean) => number): number {
    for (;;) {
      const end = find(this.text, this.at, this.isLast);
      if (end !== INCOMPLETE) return end;
      this.extend();
    }
  }

  close(): void {
    this.pieces.return?.();
  }
}
