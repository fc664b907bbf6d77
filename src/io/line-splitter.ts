import { TextDecoder } from 'node:util';
import { FiresteelError } from '../common/errors.js';
import { showSize } from '../common/text.js';

/** How to read a text file. */
export interface TextFormat {
  /** A WHATWG label. A byte order mark in the file overrides it. */
  encoding: string;
  /** What ends a record. Without one, any of `\n`, `\r\n` and `\r` does. */
  delimiter?: string;
  onBadBytes: 'fail' | 'replace';
}

const MARKS: [string, Buffer][] = [
  ['utf-8', Buffer.from([0xef, 0xbb, 0xbf])],
  ['utf-16le', Buffer.from([0xff, 0xfe])],
  ['utf-16be', Buffer.from([0xfe, 0xff])],
];

/** The encoding of a file that starts with `head`, and the length of its byte order mark. */
export function encodingOf(head: Buffer, format: TextFormat): [string, number] {
  const [encoding, mark] = MARKS.find(([, bytes]) => bytes.equals(head.subarray(0, bytes.length))) ?? [];
  return [encoding ?? format.encoding, mark?.length ?? 0];
}

/** Decodes chunks of bytes, cut anywhere, into whole lines. */
export class LineSplitter {
  private readonly decoder: TextDecoder;
  private heldBytes: Buffer = Buffer.alloc(0);
  /** The start of a line, and then its last few characters, which may be the start of a delimiter. */
  private partial = '';
  private tail = '';

  constructor(
    private readonly path: string,
    private readonly encoding: string,
    private readonly format: TextFormat,
    private readonly maxLineLength: number,
  ) {
    this.decoder = new TextDecoder(encoding, { fatal: format.onBadBytes === 'fail', ignoreBOM: true });
  }

  /** The lines that `chunk` completes. The chunk may be reused afterwards. */
  push(chunk: Buffer, isLast = false): string[] {
    const { delimiter } = this.format;
    let text = this.tail + this.decode(chunk, isLast);
    const endsInReturn = delimiter === undefined && !isLast && text.endsWith('\r');
    if (endsInReturn) text = text.slice(0, -1);
    const lines = text.split(delimiter ?? (text.includes('\r') ? /\r\n?|\n/ : '\n'));
    const rest = lines.pop() as string;
    if (lines.length > 0) {
      lines[0] = this.partial + lines[0];
      this.partial = '';
    }
    const kept = isLast || delimiter === undefined ? rest.length : Math.max(0, rest.length - delimiter.length + 1);
    this.partial += rest.slice(0, kept);
    this.tail = endsInReturn ? '\r' : rest.slice(kept);
    if (isLast && this.partial !== '') lines.push(this.partial);
    if (this.partial.length <= this.maxLineLength) return lines;
    throw new FiresteelError(
      'TOO_LARGE',
      `${this.path} has a line of over ${showSize(this.maxLineLength)}, which is more than a task can hold. ` +
        'If its records end in something else, set the `delimiter` option. Otherwise raise executorMemory.',
    );
  }

  private decode(chunk: Buffer, isLast: boolean): string {
    try {
      // Outside a stream, Node 20 decodes windows-1252 as Latin-1, so even the last chunk goes in as part of one.
      if (this.encoding !== 'utf-8')
        return this.decoder.decode(chunk, { stream: true }) + (isLast ? this.decoder.decode() : '');
      // Node decodes UTF-8 five times as fast when it is not streaming, so an unfinished character waits here.
      const bytes = this.heldBytes.length === 0 ? chunk : Buffer.concat([this.heldBytes, chunk]);
      const end = isLast ? bytes.length : endOfWholeCharacters(bytes);
      this.heldBytes = Buffer.from(bytes.subarray(end));
      return this.decoder.decode(bytes.subarray(0, end));
    } catch {
      throw new FiresteelError(
        'BAD_INPUT',
        `${this.path} has bytes that are not valid ${this.encoding}. Set the \`encoding\` option to what it was saved ` +
          "in (such as 'windows-1252'), or set `onBadBytes: 'replace'` to read them as U+FFFD.",
      );
    }
  }
}

function endOfWholeCharacters(bytes: Buffer): number {
  for (let at = bytes.length - 1; at >= Math.max(0, bytes.length - 3) && bytes[at] >= 0x80; at--) {
    if (bytes[at] >= 0xc0) return at;
  }
  return bytes.length;
}
