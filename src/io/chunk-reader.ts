const SHORT_RUN = 48;
const CUT_SHORT = 'it is cut short';

/** Reads bytes one by one, or in runs, from chunks that are each valid only until the next. */
export class ChunkReader {
  private chunk: Uint8Array = new Uint8Array(0);
  private at = 0;

  /** `chunkStart` is the position of the first byte. */
  constructor(
    private readonly chunks: Iterator<Uint8Array>,
    private chunkStart = 0,
  ) {}

  get position(): number {
    return this.chunkStart + this.at;
  }

  isAtEnd(): boolean {
    while (this.at === this.chunk.length) {
      const { done, value } = this.chunks.next();
      if (done) return true;
      this.chunkStart += this.at;
      this.chunk = value;
      this.at = 0;
    }
    return false;
  }

  /** Whether the next byte is this one. */
  startsWith(byte: number): boolean {
    return !this.isAtEnd() && this.chunk[this.at] === byte;
  }

  readByte(): number {
    if (this.isAtEnd()) throw new Error(CUT_SHORT);
    return this.chunk[this.at++];
  }

  /** Fills `length` bytes of `into` from `offset`. */
  read(into: Uint8Array, offset: number, length: number): void {
    for (let filled = 0; filled < length; ) {
      if (this.isAtEnd()) throw new Error(CUT_SHORT);
      const { chunk, at } = this;
      const count = Math.min(length - filled, chunk.length - at);
      // A view costs more than copying a few bytes does.
      if (count > SHORT_RUN) into.set(chunk.subarray(at, at + count), offset + filled);
      else for (let i = 0; i < count; i++) into[offset + filled + i] = chunk[at + i];
      filled += count;
      this.at += count;
    }
  }

  close(): void {
    this.chunks.return?.();
  }
}
