// hyparquet allocates and loops for as long as a page says, so a damaged count could take all of a task's memory or time.
// These checks come before it sees a page.
import type { ColumnMetaData, SchemaTree } from 'hyparquet';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { readVarInt } from 'hyparquet/src/thrift.js';
import { viewOf } from '../../codec/bytes.js';
import type { Header } from './string-page.js';

/** A writer may pad a run beyond the values of its page. */
const RUN_SLACK = 4096;

function isWithin(count: number | undefined, most: number | bigint): boolean {
  return Number.isInteger(count) && (count as number) >= 0 && (count as number) <= most;
}

/** Whether the header says no more than the footer does of the whole chunk, of whose values `unread` are left. */
export function isSoundHeader(header: Header, chunk: ColumnMetaData, unread: number): boolean {
  const { type, uncompressed_page_size: size, data_page_header_v2: second } = header;
  if (!isWithin(header.compressed_page_size, Infinity) || !isWithin(size, chunk.total_uncompressed_size)) return false;
  if (type === 'DICTIONARY_PAGE') return isWithin(header.dictionary_page_header?.num_values, 8 * size);
  if (type === 'DATA_PAGE') return isWithin(header.data_page_header?.num_values, unread) && second === undefined;
  if (type !== 'DATA_PAGE_V2' || second === undefined) return type === 'INDEX_PAGE';
  return (
    isWithin(second.num_values, unread) &&
    isWithin(second.num_nulls, second.num_values) &&
    isWithin(second.repetition_levels_byte_length, size) &&
    isWithin(second.definition_levels_byte_length, size - second.repetition_levels_byte_length)
  );
}

/** Steps over runs of repeated or bit-packed numbers. */
function areRunsShort(bytes: Uint8Array, bitWidth: number, count: number): boolean {
  const reader = { view: viewOf(bytes), offset: 0 };
  for (let seen = 0; seen < count && reader.offset < bytes.length; ) {
    const header = readVarInt(reader);
    const [isPacked, length] = [(header & 1) === 1, header >>> 1];
    seen += isPacked ? 8 * length : length;
    reader.offset += isPacked ? Math.max(1, length * bitWidth) : Math.ceil(bitWidth / 8);
    if (seen > count + RUN_SLACK) return false;
  }
  return bitWidth <= 32;
}

/** Whether the levels and the dictionary indexes of an expanded data page are about as many as its header says. */
export function hasSoundRuns(header: Header, page: Uint8Array, schemaPath: SchemaTree[]): boolean {
  const { data_page_header: first, data_page_header_v2: second } = header;
  const { num_values: count = 0, encoding = '' } = first ?? second ?? {};
  const levels = [
    [getMaxRepetitionLevel(schemaPath), second?.repetition_levels_byte_length],
    [getMaxDefinitionLevel(schemaPath), second?.definition_levels_byte_length],
  ] as const;
  let at = 0;
  for (const [i, [maxLevel, statedLength]] of levels.entries()) {
    if (statedLength === undefined && maxLevel === 0) continue;
    const start = statedLength === undefined ? at + 4 : at;
    at = start + (statedLength ?? viewOf(page).getUint32(at, true));
    if (i === 1 && maxLevel === 0 && at > start) return false;
    // The decoder reads on past the stated length.
    if (maxLevel > 0 && !areRunsShort(page.subarray(start), 32 - Math.clz32(maxLevel), count)) return false;
  }
  if (encoding === 'RLE') return areRunsShort(page.subarray(at + 4), 1, count);
  return !encoding.endsWith('_DICTIONARY') || areRunsShort(page.subarray(at + 1), page[at] ?? 0, count);
}

/** Whether the decoded values of a data page could all have come from it. */
export function hasSoundValues(encoding: string | undefined, values: ArrayLike<unknown>, pageBytes: number): boolean {
  const all = values as (Uint8Array | null | undefined)[];
  if (encoding === 'DELTA_BYTE_ARRAY') return all.every((bytes) => (bytes?.length ?? 0) <= pageBytes);
  // An index past the end of the dictionary finds nothing.
  return !encoding?.endsWith('_DICTIONARY') || !all.includes(undefined);
}
