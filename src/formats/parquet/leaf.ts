// Steps through one column chunk, holding one page at a time, so a row group of any size is read in little memory.
import { brotliDecompressSync, crc32, gunzipSync } from 'node:zlib';
import type { ColumnMetaData, SchemaTree } from 'hyparquet';
import { parquetHeader, readPage } from 'hyparquet/src/column.js';
import { DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { decompressPage } from 'hyparquet/src/datapage.js';
import { compressors } from 'hyparquet-compressors';
import { viewOf } from '../../codec/bytes.js';
import { expandLz4Block } from '../../common/lz4.js';
import { expandBlock } from '../../io/decompress.js';
import { hasSoundRuns, hasSoundValues, isSoundHeader } from './page-checks.js';
import { type Header, StringPage } from './string-page.js';
import type { Conversion } from './values.js';

type Values = ArrayLike<unknown>;

const NO_LEVELS = new Uint8Array(0);
const HEADER_BYTES = 1024;
/** hyparquet's own are slower. Its Snappy can loop for ever on a damaged page, and its LZ4 fails on an empty one. */
const CODECS = {
  ...compressors,
  SNAPPY: (bytes: Uint8Array, length: number): Uint8Array => expandBlock('snappy', bytes, length),
  ZSTD: (bytes: Uint8Array, length: number): Uint8Array => expandBlock('zstd', bytes, length),
  LZ4_RAW: expandLz4Block,
  GZIP: (bytes: Uint8Array): Uint8Array => gunzipSync(bytes),
  BROTLI: (bytes: Uint8Array): Uint8Array => brotliDecompressSync(bytes),
};

/** Gives at least the bytes from `start` up to `end`, and may give more. */
export type Fetch = (start: number, end: number) => Buffer;

export function startOf({ dictionary_page_offset: dictionary, data_page_offset: data }: ColumnMetaData): number {
  return Number(dictionary && (dictionary < data || !data) ? dictionary : data);
}

export class Leaf {
  /** A column of its own has no levels, and a null in `values` for each row that has none. */
  private definitions: ArrayLike<number> = NO_LEVELS;
  private repetitions: ArrayLike<number> = NO_LEVELS;
  private values: Values = [];
  private strings: StringPage | undefined = undefined;
  private dictionary: Values | undefined = undefined;
  private level = 0;
  private index = 0;
  private count = 0;
  private position: number;
  private readonly end: number;
  private buffered: Buffer = Buffer.alloc(0);
  private unread: number;
  private readonly decoder: Parameters<typeof readPage>[2];

  constructor(
    private readonly chunk: ColumnMetaData,
    schemaPath: SchemaTree[],
    private readonly conversion: Conversion,
    private readonly fetch: Fetch,
    private readonly onBytes: (count: number) => void,
  ) {
    const { name, type_length, repetition_type } = schemaPath[schemaPath.length - 1].element;
    // hyparquet loses the day of an INT96 whose nanoseconds are negative, so that is read as its bytes.
    const type = chunk.type === 'INT96' ? 'FIXED_LEN_BYTE_ARRAY' : chunk.type;
    const element = { name, type, type_length: chunk.type === 'INT96' ? 12 : type_length, repetition_type };
    const { path_in_schema: pathInSchema } = chunk;
    this.decoder = {
      pathInSchema,
      type,
      element,
      schemaPath,
      codec: 'UNCOMPRESSED',
      parsers: DEFAULT_PARSERS,
      utf8: false,
    };
    this.position = startOf(chunk);
    this.end = this.position + Number(chunk.total_compressed_size);
    this.unread = Number(chunk.num_values);
  }

  /** About how many more rows it has without another page, given how many the chunk has. */
  availableRows(rows: number): number {
    return Math.floor((this.available() * rows) / Number(this.chunk.num_values)) || 0;
  }

  /** How many more entries it has without another page. It is at least 1, unless the chunk has ended. */
  private available(): number {
    while (this.level === this.count && this.unread > 0) this.nextPage();
    return this.count - this.level;
  }

  /** How much of the path down to the next entry is there. */
  definition(): number {
    if (this.level === this.count && this.available() === 0) throw this.fault('has too few values');
    return this.definitions[this.level];
  }

  /** The depth of the list that the next entry continues, or 0 if it starts a row. */
  repetition(): number {
    return this.level === this.count && this.available() === 0 ? 0 : this.repetitions[this.level];
  }

  /** Passes an entry that has no value. */
  skip(): void {
    this.definition();
    this.level++;
  }

  next(): unknown {
    if (this.level === this.count) this.definition();
    this.level++;
    return this.strings === undefined ? this.values[this.index++] : this.strings.next();
  }

  /** For when the last row has been made. */
  checkFinished(): void {
    if (this.level < this.count || this.unread !== 0) throw this.fault('has too many values');
  }

  private fault(what: string): Error {
    return new Error(`the column ${this.chunk.path_in_schema.join('.')} ${what}`);
  }

  private peek(length: number): Buffer {
    if (this.buffered.length < length) this.buffered = this.fetch(this.position, this.position + length);
    return this.buffered;
  }

  /** A header is of no stated length, and statistics can make it long. */
  private nextHeader(): [Header, number] {
    for (let length = HEADER_BYTES; ; length *= 16) {
      const bytes = this.peek(Math.min(length, this.end - this.position));
      const reader = { view: viewOf(bytes), offset: 0 };
      const isAll = bytes.length >= this.end - this.position || length >= this.end - this.position;
      try {
        const header = parquetHeader(reader);
        if (reader.offset < bytes.length || isAll) return [header, reader.offset];
      } catch (error) {
        if (isAll) throw error;
      }
    }
  }

  private nextPage(): void {
    if (this.position >= this.end) throw this.fault('is cut short');
    const [header, headerLength] = this.nextHeader();
    const length = headerLength + header.compressed_page_size;
    if (!isSoundHeader(header, this.chunk, this.unread)) throw this.fault('has a damaged page');
    const body = this.peek(length).subarray(headerLength, length);
    this.buffered = this.buffered.subarray(length);
    this.position += length;
    this.onBytes(length);
    if (body.length < header.compressed_page_size) throw this.fault('is cut short');
    if (header.crc !== undefined && crc32(body) !== header.crc >>> 0) throw this.fault('fails its checksum');
    if (header.type !== 'INDEX_PAGE') this.openPage(header, body);
  }

  /** In the second version of a data page, the levels come first and are not compressed. */
  private expanded({ data_page_header_v2: second, uncompressed_page_size: size }: Header, body: Buffer): Uint8Array {
    const start = (second?.repetition_levels_byte_length ?? 0) + (second?.definition_levels_byte_length ?? 0);
    const { codec } = this.chunk;
    if (codec === 'UNCOMPRESSED' || second?.is_compressed === false || size === start) return body.subarray(0, size);
    const rest = decompressPage(body.subarray(start), size - start, codec, CODECS);
    return start === 0 ? rest : Buffer.concat([body.subarray(0, start), rest]);
  }

  private openPage(header: Header, stored: Buffer): void {
    const body = this.expanded(header, stored);
    if (header.type !== 'DICTIONARY_PAGE' && !hasSoundRuns(header, body, this.decoder.schemaPath))
      throw this.fault('has a damaged page');
    const { dictionary, decoder } = this;
    const { decode, isString } = this.conversion;
    const encoding = (header.data_page_header ?? header.data_page_header_v2)?.encoding;
    const { repetition_type: repetition } = decoder.element;
    if (isString && encoding === 'PLAIN' && decoder.schemaPath.length === 2 && repetition !== 'REPEATED') {
      this.strings = new StringPage(header, body, repetition === 'OPTIONAL');
      this.startPage(this.strings.count);
      return;
    }
    const isIndexed = encoding?.endsWith('_DICTIONARY');
    if (isIndexed && dictionary === undefined) throw this.fault('has lost its dictionary');
    const page = readPage(
      { view: viewOf(body), offset: 0 },
      { ...header, compressed_page_size: body.length },
      decoder,
      dictionary as unknown[],
      0,
    );
    const data: Values = page.data ?? [];
    if (!hasSoundValues(encoding, data, body.length)) throw this.fault('has a damaged page');
    const values = decode === undefined || isIndexed ? data : decoded(data, decode);
    if (header.type === 'DICTIONARY_PAGE') {
      this.dictionary = values;
      return;
    }
    this.strings = undefined;
    this.values = values;
    this.definitions = page.definitionLevels ?? NO_LEVELS;
    this.repetitions = page.repetitionLevels ?? NO_LEVELS;
    this.startPage(this.definitions.length || values.length);
  }

  private startPage(count: number): void {
    this.count = count;
    this.level = this.index = 0;
    this.unread -= count;
  }
}

function decoded(data: Values, decode: (value: never) => unknown): unknown[] {
  const values: unknown[] = new Array(data.length);
  for (let i = 0; i < data.length; i++) values[i] = data[i] === null ? null : decode(data[i] as never);
  return values;
}
