import { isUtf8 } from 'node:buffer';
import { gzipSync } from 'node:zlib';
import { FiresteelError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { Emit, RowWriter } from '../format.js';

export interface TextOutput {
  compression: string;
}

const TEXT_LENGTH = 32 * 1024;
const WRITE_BYTES = 512 * 1024;

/** Whether `String(value)` shows what the value holds. */
function hasText(value: unknown): boolean {
  if (Array.isArray(value)) return value.every(hasText);
  if (Buffer.isBuffer(value)) return isUtf8(value);
  if (typeof value !== 'object' || value === null) return typeof value !== 'function';
  return 'toString' in value && !String(value).startsWith('[object ');
}

export function lineOf(row: unknown): string {
  if (typeof row === 'string' || hasText(row)) return String(row);
  throw new FiresteelError(
    'BAD_ROW',
    `Cannot write ${show(row)} as a line of text. Map each row to a string first, such as with JSON.stringify.`,
  );
}

export function checkWellFormed(text: string): string {
  if (!text.isWellFormed()) {
    const line = text.split('\n').find((candidate) => !candidate.isWellFormed());
    throw new FiresteelError(
      'BAD_ROW',
      `Cannot write ${show(line)} as UTF-8: it has half of a surrogate pair, as when a string is cut in the middle ` +
        'of an emoji. Cut it elsewhere, or mend it with toWellFormed().',
    );
  }
  return text;
}

/** Writes a line of UTF-8 for each row. */
export class LineWriter implements RowWriter {
  private readonly buffer: Buffer = Buffer.allocUnsafeSlow(WRITE_BYTES + 6 * TEXT_LENGTH);
  private length = 0;
  private isEmpty = true;

  /** `text` is what the file starts with. */
  constructor(
    private readonly emit: Emit,
    private readonly output: TextOutput,
    private readonly lineOf: (row: unknown) => string,
    private text = '',
  ) {}

  add(row: unknown): void {
    this.text += `${this.lineOf(row)}\n`;
    if (this.text.length >= TEXT_LENGTH) this.encode();
  }

  private encode(): void {
    const text = checkWellFormed(this.text);
    this.text = '';
    if (text.length > 2 * TEXT_LENGTH) {
      this.flush();
      this.write(Buffer.from(text));
      return;
    }
    this.length += this.buffer.write(text, this.length);
    if (this.length >= WRITE_BYTES) this.flush();
  }

  private flush(): void {
    if (this.length > 0 || this.isEmpty) this.write(this.buffer.subarray(0, this.length));
    this.length = 0;
  }

  /** Each write is a gzip member of its own, and readers take the members as one stream. */
  private write(bytes: Buffer): void {
    this.emit(this.output.compression === 'gzip' ? gzipSync(bytes) : bytes);
    this.isEmpty = false;
  }

  finish(): void {
    this.encode();
    this.flush();
  }
}

export function loadTextWriter(output: TextOutput): (emit: Emit) => RowWriter {
  return (emit) => new LineWriter(emit, output, lineOf);
}
