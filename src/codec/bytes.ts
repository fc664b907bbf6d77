// A growable byte buffer and its reader. Every format in the engine is written with these two.

/** Spare bytes past the end of every buffer, so that loops can move whole words without a tail case. */
export const SLACK = 8;

/** Below this length a loop over characters beats a call into Node. */
const SHORT_STRING = 20;
const TEXT_WINDOW = 4096;
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function bufferOf(bytes: ArrayBufferView): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export class ByteWriter {
  bytes: Buffer;
  view: DataView;
  length = 0;
  private capacity: number;

  constructor(capacity = 256) {
    this.capacity = capacity;
    this.bytes = Buffer.allocUnsafeSlow(capacity + SLACK);
    this.view = viewOf(this.bytes);
  }

  /** Makes room for `count` more bytes. `bytes` and `view` may be new afterwards. */
  reserve(count: number): void {
    if (this.length + count > this.capacity) this.grow(count);
  }

  private grow(count: number): void {
    this.capacity = Math.max(this.length + count, Math.min(this.capacity * 2, this.capacity + 2 ** 28));
    const bytes = Buffer.allocUnsafeSlow(this.capacity + SLACK);
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
    this.view = viewOf(bytes);
  }

  /** Leaves `count` bytes to be filled in later, and returns where they start. */
  skip(count: number): number {
    this.reserve(count);
    this.length += count;
    return this.length - count;
  }

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  int32(value: number): void {
    const at = this.skip(4);
    this.view.setInt32(at, value, true);
  }

  float64(value: number): void {
    const at = this.skip(8);
    this.view.setFloat64(at, value, true);
  }

  /** An unsigned integer, seven bits to a byte. */
  count(value: number): void {
    this.reserve(8);
    let rest = value;
    for (; rest > 127; rest = Math.floor(rest / 128)) this.bytes[this.length++] = (rest & 127) | 128;
    this.bytes[this.length++] = rest;
  }

  /** Any string, lone surrogates included: one byte a character where that is enough, else two. */
  string(value: string): void {
    const size = value.length;
    if (size < SHORT_STRING) {
      this.reserve(size + 1);
      const bytes = this.bytes;
      const start = this.length + 1;
      let bits = 0;
      for (let i = 0; i < size; i++) {
        const code = value.charCodeAt(i);
        bits |= code;
        bytes[start + i] = code;
      }
      if (bits < 256) {
        bytes[start - 1] = size * 2;
        this.length = start + size;
        return;
      }
    }
    const wide = BEYOND_LATIN1.test(value);
    const byteLength = wide ? size * 2 : size;
    this.count(size * 2 + (wide ? 1 : 0));
    const at = this.skip(byteLength);
    this.bytes.write(value, at, byteLength, wide ? 'utf16le' : 'latin1');
  }

  raw(bytes: Uint8Array): void {
    const at = this.skip(bytes.length);
    this.bytes.set(bytes, at);
  }

  /** Appends a range of `source`, which must have `SLACK` bytes past `end`. */
  copy(source: DataView, start: number, end: number): void {
    const size = end - start;
    if (size > 256) {
      this.raw(new Uint8Array(source.buffer, source.byteOffset + start, size));
      return;
    }
    const at = this.skip(size);
    const view = this.view;
    for (let i = 0; i < size; i += 4) view.setInt32(at + i, source.getInt32(start + i, true), true);
  }

  /** What has been written so far, valid until the next write. */
  written(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** Empties the writer, and returns its contents in memory of their own. */
  take(): Uint8Array {
    const copy = new Uint8Array(this.written());
    this.length = 0;
    return copy;
  }
}

const NO_BYTES = Buffer.alloc(0);
const NO_VIEW = viewOf(NO_BYTES);

export class ByteReader {
  bytes: Buffer = NO_BYTES;
  view: DataView = NO_VIEW;
  position = 0;
  end = 0;
  // Strings are sliced from one Latin-1 decoding of a window of the bytes, which saves a call into Node for each.
  private text = '';
  private textStart = 0;

  reset(bytes: Buffer, end: number = bytes.length): this {
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.view = viewOf(bytes);
    }
    this.position = 0;
    this.end = end;
    this.text = '';
    this.textStart = 0;
    return this;
  }

  byte(): number {
    return this.bytes[this.position++];
  }

  int32(): number {
    this.position += 4;
    return this.view.getInt32(this.position - 4, true);
  }

  float64(): number {
    this.position += 8;
    return this.view.getFloat64(this.position - 8, true);
  }

  count(): number {
    let byte = this.byte();
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = this.byte();
      value += (byte & 127) * scale;
    }
    return value;
  }

  string(): string {
    const header = this.count();
    const start = this.position;
    if ((header & 1) === 0) {
      this.position += header >>> 1;
      return this.latin1(start, this.position);
    }
    this.position += header - 1;
    return this.bytes.toString('utf16le', start, this.position);
  }

  latin1(start: number, end: number): string {
    if (start < this.textStart || end > this.textStart + this.text.length) {
      this.text = this.bytes.toString('latin1', start, Math.max(end, Math.min(this.end, start + TEXT_WINDOW)));
      this.textStart = start;
    }
    return this.text.slice(start - this.textStart, end - this.textStart);
  }

  /** The next `count` bytes, as a view. */
  raw(count: number): Buffer {
    this.position += count;
    return this.bytes.subarray(this.position - count, this.position);
  }
}
