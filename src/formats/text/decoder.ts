// Bytes to text, in chunks that are cut anywhere.
import { TextDecoder } from 'node:util';
import { FiresteelError } from '../../common/errors.js';

export interface Encoding {
  /** A WHATWG name. A byte order mark in the file overrides it. */
  encoding: string;
  onBadBytes: 'fail' | 'replace';
}

const MARKS: [string, Buffer][] = [
  ['utf-8', Buffer.from([0xef, 0xbb, 0xbf])],
  ['utf-16le', Buffer.from([0xff, 0xfe])],
  ['utf-16be', Buffer.from([0xfe, 0xff])],
];

/** The encoding of a file that starts with `head`, and the length of its byte order mark. */
export function encodingOf(head: Buffer, given: string): [string, number] {
  const [encoding, mark] = MARKS.find(([, bytes]) => bytes.equals(head.subarray(0, bytes.length))) ?? [];
  return [encoding ?? given, mark?.length ?? 0];
}

export class Decoder {
  private readonly decoder: TextDecoder;
  private heldBytes: Buffer = Buffer.alloc(0);

  constructor(
    private readonly path: string,
    private readonly how: Encoding,
  ) {
    this.decoder = new TextDecoder(how.encoding, { fatal: how.onBadBytes === 'fail', ignoreBOM: true });
  }

  /** The chunk may be reused afterwards. */
  decode(chunk: Buffer, isLast: boolean): string {
    const { encoding } = this.how;
    try {
      // Outside a stream, Node 20 decodes windows-1252 as Latin-1, so even the last chunk goes in as part of one.
      if (encoding !== 'utf-8')
        return this.decoder.decode(chunk, { stream: true }) + (isLast ? this.decoder.decode() : '');
      // Node decodes UTF-8 five times as fast when it is not streaming, so an unfinished character waits here.
      const bytes = this.heldBytes.length === 0 ? chunk : Buffer.concat([this.heldBytes, chunk]);
      const end = isLast ? bytes.length : endOfWholeCharacters(bytes);
      this.heldBytes = Buffer.from(bytes.subarray(end));
      return this.decoder.decode(bytes.subarray(0, end));
    } catch {
      throw new FiresteelError(
        'BAD_INPUT',
        `${this.path} has bytes that are not valid ${encoding}. Set the \`encoding\` option to what it was saved ` +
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
