// Reads the row groups whose middles lie in a range of a file, and of those only the columns that are asked for.
import { type FileMetaData, parquetMetadata, parquetSchema, type RowGroup, type SchemaTree } from 'hyparquet';
import { KB, MB } from '../../common/text.js';
import type { OpenFile } from '../../io/open-file.js';
import { parsing, unreadable } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import type { Struct } from '../schema/types.js';
import { type Selection, select, selectedSchema } from '../selection.js';
import { wrongFormat } from '../signatures.js';
import { Assembler, structReader } from './assemble.js';
import { type Rebasing, rebasingOf } from './calendar.js';
import { type Fetch, Leaf, startOf } from './leaf.js';
import { typeFinder } from './types.js';
import { conversionOf } from './values.js';

const TAIL_BYTES = 64 * KB;
const MAX_BATCH_ROWS = 1024;
const BATCH_BYTES = MB;

function metadataOf(file: OpenFile): FileMetaData {
  let tail = file.read(Math.max(0, file.size - TAIL_BYTES), file.size);
  const magic = tail.toString('latin1', tail.length - 4);
  const length = tail.length < 12 ? 0 : tail.readUInt32LE(tail.length - 8) + 8;
  if (magic === 'PARE')
    throw unreadable(file.path, 'is encrypted Parquet, which cannot be read. Have it written without that');
  if (magic !== 'PAR1' || length === 0 || length > file.size) {
    if (!'PAR1'.startsWith(file.read(0, 4).toString('latin1'))) throw wrongFormat(file, 'Parquet', '.parquet');
    throw unreadable(file.path, 'is not whole Parquet: it is cut short. Copy it again');
  }
  if (length > tail.length) tail = file.read(file.size - length, file.size);
  const metadata = parquetMetadata(new Uint8Array(tail).buffer, { geoparquet: false });
  const counts = metadata.row_groups.map((group) => group.num_rows);
  if (counts.some((count) => count < 0n) || counts.reduce((sum, count) => sum + count, 0n) !== metadata.num_rows)
    throw new Error('its counts of rows disagree');
  if (metadata.schema.some(({ name }) => typeof name !== 'string')) throw new Error('it has a column with no name');
  return metadata;
}

function middleOf({ columns }: RowGroup): number {
  const chunks = columns.flatMap(({ meta_data: chunk }) => chunk ?? []);
  const start = chunks.reduce((least, chunk) => Math.min(least, startOf(chunk)), Infinity);
  return chunks.length === 0
    ? 0
    : start + chunks.reduce((sum, chunk) => sum + Number(chunk.total_compressed_size), 0) / 2;
}

function* rowsOf(
  file: OpenFile,
  root: SchemaTree,
  group: RowGroup,
  rebasing: Rebasing,
  options: Selection,
  context: ReadContext,
): Generator<unknown[]> {
  const chunks = new Map(group.columns.map((chunk) => [JSON.stringify(chunk.meta_data?.path_in_schema), chunk]));
  let selectedBytes = 0;
  const assembler: Assembler = new Assembler((path) => {
    const node = path[path.length - 1];
    const { meta_data: chunk, file_path: elsewhere } = chunks.get(JSON.stringify(node.path)) ?? {};
    if (chunk === undefined || elsewhere)
      throw new Error(`the column ${node.path.join('.')} is encrypted, or is in another file`);
    selectedBytes += Number(chunk.total_uncompressed_size);
    const chunkEnd = startOf(chunk) + Number(chunk.total_compressed_size);
    // A request to a remote store is slow, so the columns share some memory to read ahead in.
    const fetch: Fetch = (start, end) => {
      const ahead = file.isRemote ? Math.min(64 * MB, context.heapBytes / 4) / assembler.leaves.length : TAIL_BYTES;
      return file.read(start, Math.max(end, Math.min(chunkEnd, Math.floor(end + ahead))));
    };
    const conversion = conversionOf(node.element, rebasing, options.timestamps);
    return [new Leaf(chunk, path, conversion, fetch, context.onBytes), conversion];
  });
  const selected = select(
    file.path,
    root.children.map(({ element }) => element.name),
    options,
  );
  const columns = selected.map(([, index]) => (index < 0 ? () => null : assembler.column(root, root.children[index])));
  const next = structReader(
    selected.map(([name]) => name),
    columns,
  );
  const batchRows = Math.min(MAX_BATCH_ROWS, Math.ceil((BATCH_BYTES * Number(group.num_rows)) / (selectedBytes + 1)));
  for (let left = Number(group.num_rows); left > 0; ) {
    // A batch stays within about a page of each column, so that one of large values is small.
    const most = (count: number, leaf: Leaf): number =>
      Math.min(count, Math.max(1, leaf.availableRows(Number(group.num_rows))));
    const rows: unknown[] = new Array(assembler.leaves.reduce(most, Math.min(left, batchRows)));
    for (let i = 0; i < rows.length; i++) rows[i] = next();
    left -= rows.length;
    yield rows;
  }
  for (const leaf of assembler.leaves) leaf.checkFinished();
}

function* batchesOf(
  file: OpenFile,
  start: number,
  end: number,
  options: Selection,
  context: ReadContext,
): Generator<unknown[]> {
  const metadata = metadataOf(file);
  const root = parquetSchema(metadata);
  const rebasing = rebasingOf(metadata.key_value_metadata);
  for (const group of metadata.row_groups) {
    const middle = Math.min(middleOf(group), file.size - 1);
    if (!(middle >= 0)) throw new Error('it has a damaged offset');
    if (middle >= start && middle < end) yield* rowsOf(file, root, group, rebasing, options, context);
  }
}

export function readParquet(
  file: OpenFile,
  start: number,
  end: number,
  options: Selection,
  context: ReadContext,
): Iterable<unknown[]> {
  return parsing(file.path, 'Parquet', batchesOf(file, start, end, options, context));
}

function* schemaOf(file: OpenFile, options: Selection): Generator<Struct[]> {
  const metadata = metadataOf(file);
  const { children } = parquetSchema(metadata);
  const typeOf = typeFinder(metadata);
  const names = children.map(({ element }) => element.name);
  yield [selectedSchema(file.path, names, options, (index) => typeOf(children[index]))];
}

export function readParquetSchema(
  file: OpenFile,
  _start: number,
  _end: number,
  options: Selection,
): Iterable<Struct[]> {
  return parsing(file.path, 'Parquet', schemaOf(file, options));
}
