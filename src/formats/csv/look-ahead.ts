// Questions about the text that follows a window, answered without holding that text. So the rows of a file never
// depend on how much of it a task may hold.
import type { TextFile } from '../text/text-file.js';
import type { Dialect } from './scanner.js';
import { FAULT, INCOMPLETE, Scanner } from './scanner.js';
import type { TextWindow } from './window.js';

export class LookAhead {
  /** The offset, in characters, of something that is not blank. */
  private contentAt = -1;

  /** The window's text is that of the bytes from `from` up to `to`. */
  constructor(
    private readonly text: TextFile,
    private readonly window: TextWindow,
    private readonly dialect: Dialect,
    private readonly from: number,
    private readonly to: number,
  ) {}

  private *rest(): Generator<string> {
    const { text, window } = this;
    if (window.isLast && this.to === text.file.size) return;
    let skipped = window.isLast ? 0 : window.offset + window.text.length;
    for (const piece of text.pieces(window.isLast ? this.to : this.from, text.file.size)) {
      if (skipped < piece.length) yield piece.slice(skipped);
      skipped = Math.max(0, skipped - piece.length);
    }
  }

  /**
   * Whether the file has anything but blank rows from the window's position on. It gives `undefined` if the window
   * should be extended first.
   */
  hasContent(): boolean | undefined {
    const { window } = this;
    if (window.offset + window.at <= this.contentAt) return true;
    if (this.contentAt === -Infinity) return false;
    const delimiters = Array.from(this.dialect.delimiter, (own) => `\\u{${own.codePointAt(0)?.toString(16)}}`).join('');
    const content = new RegExp(`[^\\s${delimiters}]`, 'gu');
    content.lastIndex = window.at;
    const index = content.exec(window.text)?.index;
    if (index !== undefined) {
      this.contentAt = window.offset + index;
      return true;
    }
    if (!window.isLast && !window.isFull) return undefined;
    let offset = window.offset + window.text.length;
    for (const piece of this.rest()) {
      const found = piece.search(content);
      if (found >= 0) {
        this.contentAt = offset + found;
        return true;
      }
      offset += piece.length;
    }
    this.contentAt = -Infinity;
    return false;
  }

  /** Whether the record at the window's position, whose end the window does not hold, turns out to have a faulty quote. */
  isFaulty(): boolean {
    const { window, dialect } = this;
    const scanner = new Scanner(dialect);
    let [text, isInQuotes] = [window.text.slice(window.at), false];
    for (const piece of this.rest()) {
      const end = scanner.scan(text, 0, false, isInQuotes);
      if (end !== INCOMPLETE) return end === FAULT;
      // Of a quoted cell, only escapes at its end bear on what follows.
      if (scanner.isInQuotes) {
        let kept = 0;
        while (dialect.escape !== dialect.quote && text[text.length - kept - 1] === dialect.escape) kept++;
        [text, isInQuotes] = [dialect.escape.repeat(kept % 2), true];
      } else if (text.length > 2 * window.maxLength) return false;
      text += piece;
    }
    return scanner.scan(text, 0, true, isInQuotes) === FAULT;
  }
}
