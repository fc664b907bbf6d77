// A page of plainly encoded strings in a column of its own, which is most of the bytes of most files. Each is sliced
// from the page when its row is made. hyparquet would first make a byte array for every one, which doubles a scan's time.
import { isAscii } from 'node:buffer';
import type { parquetHeader } from 'hyparquet/src/column.js';
import { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js';
import { bufferOf, viewOf } from '../../codec/bytes.js';
import { textOf } from '../schema/stored-values.js';

export type Header = ReturnType<typeof parquetHeader>;

/** V8 makes no string longer than this. */
const MAX_TEXT_BYTES = 500e6;

export class StringPage {
  readonly count: number;
  /** 1 for each row that has a value. */
  private readonly levels: Uint8Array;
  private readonly bytes: Buffer;
  /** The whole page, where that is ASCII, lengths and all. */
  private readonly text: string | undefined;
  private row = 0;
  private at = 0;

  /** `page` has been expanded. */
  constructor(header: Header, page: Uint8Array, isOptional: boolean) {
    const { data_page_header: first, data_page_header_v2: second } = header;
    this.count = (first ?? second)?.num_values ?? 0;
    this.levels = new Uint8Array(this.count).fill(1);
    const reader = { view: viewOf(page), offset: second?.repetition_levels_byte_length ?? 0 };
    const start = reader.offset + (second?.definition_levels_byte_length ?? 0);
    if (isOptional) readRleBitPackedHybrid(reader, 1, this.levels, second?.definition_levels_byte_length);
    this.bytes = bufferOf(page.subarray(second === undefined ? reader.offset : start));
    this.text = this.bytes.length < MAX_TEXT_BYTES && isAscii(this.bytes) ? this.bytes.toString('latin1') : undefined;
  }

  next(): string | null {
    if (this.levels[this.row++] === 0) return null;
    const { bytes, text } = this;
    const start = this.at + 4;
    const end = start + bytes.readUInt32LE(this.at);
    if (end > bytes.length) throw new Error('a page of strings is cut short');
    this.at = end;
    return text === undefined ? textOf(bytes, start, end) : text.slice(start, end);
  }
}
