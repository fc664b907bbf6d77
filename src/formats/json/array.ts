// A file that is one JSON array. Its items are cut out as the text goes by, so it may be of any size.
import { FiresteelError } from '../../common/errors.js';
import { showSize } from '../../common/text.js';
import { unreadable } from '../../io/unreadable.js';
import { countLineEnds } from '../text/text-file.js';
import { closingQuote } from './parse.js';

const [QUOTE, COMMA, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('",[]{}');

export class ArraySplitter {
  /** What has followed the end of the array, once it has ended. */
  after: string | undefined;
  private depth = 0;
  private isInString = false;
  /** The start of the current item, and a backslash whose next character has not come yet. */
  private partial = '';
  private held = '';

  constructor(
    private readonly path: string,
    private readonly maxItemLength: number,
  ) {}

  /** The text of each item that `piece` completes, with the white space around it. */
  push(piece: string): string[] {
    if (this.after !== undefined) {
      this.after += piece;
      return [];
    }
    const text = this.held + piece;
    const items: string[] = [];
    let start = 0;
    this.held = '';
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (this.isInString || code === QUOTE) {
        const from = this.isInString ? at : at + 1;
        at = closingQuote(text, from);
        this.isInString = at < 0;
        if (at >= 0) continue;
        let end = text.length;
        while (end > from && text[end - 1] === '\\') end--;
        this.held = '\\'.repeat((text.length - end) % 2);
        break;
      }
      if (code === OPEN_ARRAY || code === OPEN_OBJECT) {
        // A space takes the place of the array's own bracket, and the line breaks before it stay.
        if (++this.depth === 1) [this.partial, start] = [`${this.partial + text.slice(0, at)} `, at + 1];
        continue;
      }
      const isClosing = code === CLOSE_ARRAY || code === CLOSE_OBJECT;
      if (isClosing) this.depth--;
      if (isClosing ? this.depth > 0 : code !== COMMA || this.depth > 1) continue;
      const item = this.partial + text.slice(start, at);
      // A comma after the last item loses nothing.
      if (!isClosing || item.trim() !== '') items.push(item);
      [this.partial, start] = ['', at + 1];
      if (isClosing) {
        this.after = text.slice(start);
        return items;
      }
    }
    this.partial += text.slice(start, text.length - this.held.length);
    if (this.partial.length <= this.maxItemLength) return items;
    const fault = `has an item of over ${showSize(this.maxItemLength)}, which is more than a task can hold`;
    throw new FiresteelError('TOO_LARGE', `${this.path} ${fault}. Look for a broken quote, or raise executorMemory.`);
  }
}

/** The text of each item of the array, with the line that it starts on. */
export function* itemsOf(
  path: string,
  pieces: Iterable<string>,
  maxItemLength: number,
): Generator<[text: string, line: number][]> {
  const splitter = new ArraySplitter(path, maxItemLength);
  let line = 1;
  for (const piece of pieces) {
    yield splitter.push(piece).map((item) => {
      const text = item.trim();
      const first = line + countLineEnds(item.slice(0, item.length - item.trimStart().length));
      line += countLineEnds(item);
      return [text, first];
    });
    if (splitter.after?.trim()) {
      const remedy = 'If it has a value on each line, give it a name that ends in .jsonl';
      throw unreadable(path, `starts as one JSON array, but has more after the end of that. ${remedy}`);
    }
  }
  if (splitter.after === undefined)
    throw unreadable(path, 'is a JSON array that never ends: it is cut short, or has a broken quote. Copy it again');
}
