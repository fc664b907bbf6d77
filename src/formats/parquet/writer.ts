import { brotliCompressSync, constants, gzipSync } from 'node:zlib';
import type { CompressionCodec } from 'hyparquet';
import { ByteWriter, ParquetWriter } from 'hyparquet-writer';
import { bufferOf } from '../../codec/bytes.js';
import { lz4 } from '../../common/lz4.js';
import { MB } from '../../common/text.js';
import { type Compress, loadZstd } from '../compression.js';
import type { Emit, RowWriter, WriteContext } from '../format.js';
import { badColumn } from '../refusals.js';
import { ColumnBuffer, type ColumnOutput } from '../schema/columns.js';
import { integerOf, type TimeUnit, type Type } from '../schema/types.js';

type SchemaElement = ParquetWriter['schema'][number];

/** What a row group may take of the heap before it is written. */
const MAX_GROUP_BYTES = 128 * MB;

const CODECS: Record<string, [CompressionCodec, (() => Compress | Promise<Compress>)?]> = {
  none: ['UNCOMPRESSED'],
  snappy: ['SNAPPY'],
  gzip: ['GZIP', () => gzipSync],
  zstd: ['ZSTD', loadZstd],
  brotli: ['BROTLI', () => (bytes) => brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } })],
  // lz4-napi puts the length first, which Parquet does not.
  lz4: ['LZ4_RAW', () => (bytes) => lz4().compressSync(bufferOf(bytes)).subarray(4)],
};

const STRING: Partial<SchemaElement> = { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } };
const SCALARS: Record<string, Partial<SchemaElement>> = {
  string: STRING,
  // Few readers take Parquet's own type for a column that is always null.
  null: STRING,
  boolean: { type: 'BOOLEAN' },
  number: { type: 'DOUBLE' },
  float32: { type: 'FLOAT' },
  int32: { type: 'INT32' },
  int64: { type: 'INT64' },
  bytes: { type: 'BYTE_ARRAY' },
  date: { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } },
  uuid: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, logical_type: { type: 'UUID' } },
};
const UNITS = { ms: 'MILLIS', us: 'MICROS', ns: 'NANOS' } as const satisfies Record<TimeUnit, string>;

function scalarElementOf(type: Type): Partial<SchemaElement> {
  if (type.kind === 'timestamp') {
    const [unit, isAdjustedToUTC] = [UNITS[type.unit], !type.isLocal];
    const converted_type = unit !== 'NANOS' && isAdjustedToUTC ? (`TIMESTAMP_${unit}` as const) : undefined;
    return { type: 'INT64', converted_type, logical_type: { type: 'TIMESTAMP', isAdjustedToUTC, unit } };
  }
  if (type.kind === 'time') {
    const logical_type = { type: 'TIME', isAdjustedToUTC: false, unit: UNITS[type.unit] } as const;
    return { type: type.unit === 'ms' ? 'INT32' : 'INT64', logical_type };
  }
  const integer = integerOf(type);
  if (type.kind in SCALARS || integer === undefined) return SCALARS[type.kind];
  const { bits: bitWidth, isSigned } = integer;
  // The library spells the logical type of an integer wrongly, and every reader takes the converted type alone.
  return {
    type: bitWidth === 64 ? 'INT64' : 'INT32',
    converted_type: `${isSigned ? 'INT' : 'UINT'}_${bitWidth}` as SchemaElement['converted_type'],
  };
}

function elementsOf(
  type: Type,
  path: string[],
  name: string,
  repetition_type: 'OPTIONAL' | 'REQUIRED' = 'OPTIONAL',
): SchemaElement[] {
  const own = { name, repetition_type };
  const wrapper = (annotation: 'LIST' | 'MAP', inner: string, count: number): SchemaElement[] => [
    { ...own, num_children: 1, converted_type: annotation, logical_type: { type: annotation } },
    { name: inner, repetition_type: 'REPEATED', num_children: count },
  ];
  switch (type.kind) {
    case 'list':
      return [...wrapper('LIST', 'list', 1), ...elementsOf(type.item, [...path, '[]'], 'element')];
    case 'map':
      return [
        ...wrapper('MAP', 'key_value', 2),
        ...elementsOf(type.key, path, 'key', 'REQUIRED'),
        ...elementsOf(type.value, path, 'value'),
      ];
    case 'struct':
      if (type.fields.size === 0 && path.length > 0)
        throw badColumn(path, 'has only empty objects, which Parquet cannot hold', 'Map them to null.');
      return [
        { ...own, num_children: type.fields.size },
        ...[...type.fields].flatMap(([key, field]) => elementsOf(field, [...path, key], key)),
      ];
    case 'decimal': {
      const { precision, scale } = type;
      const storage =
        precision <= 18 ? ({ type: 'INT64' } as const) : ({ type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16 } as const);
      return [
        {
          ...own,
          ...storage,
          precision,
          scale,
          converted_type: 'DECIMAL',
          logical_type: { type: 'DECIMAL', precision, scale },
        },
      ];
    }
    default:
      return [{ ...own, ...scalarElementOf(type) }];
  }
}

/** The library takes nested fields by name. It gives `undefined` where a `ColumnBuffer`'s values will do as they are. */
function namerOf(type: Type): ((value: never) => unknown) | undefined {
  const named = (inner: Type): ((value: unknown) => unknown) => {
    const namer = namerOf(inner);
    return (value) => (value === null || namer === undefined ? value : namer(value as never));
  };
  if (type.kind === 'list') {
    const item = named(type.item);
    return namerOf(type.item) && ((items: unknown[]) => items.map(item));
  }
  if (type.kind === 'map') {
    const [key, value] = [named(type.key), named(type.value)];
    return (entries: unknown[][]) => entries.map((entry) => ({ key: key(entry[0]), value: value(entry[1]) }));
  }
  if (type.kind !== 'struct') return undefined;
  const fields = [...type.fields].map(([name, field]) => [name, named(field)] as const);
  return (values: unknown[]) => Object.fromEntries(fields.map(([name, field], i) => [name, field(values[i])]));
}

function hasNegativeZero(value: unknown): boolean {
  return Array.isArray(value) ? value.some(hasNegativeZero) : Object.is(value, -0);
}

export async function loadParquetWriter(
  { schema, compression }: ColumnOutput,
  { heapBytes }: WriteContext,
): Promise<(emit: Emit) => RowWriter> {
  const [codec, load] = CODECS[compression];
  const compressors = load && { [codec]: await load() };
  const [root, ...elements] = elementsOf(schema, [], 'root');
  const fields = [...schema.fields].map(([name, type]) => ({ name, namer: namerOf(type) }));
  const groupBytes = Math.min(MAX_GROUP_BYTES, heapBytes / 2);
  return (emit) => {
    const bytes = new ByteWriter();
    const writer = new ParquetWriter({
      writer: bytes,
      schema: [{ ...root, repetition_type: undefined }, ...elements],
      codec,
      compressors,
    });
    const buffer = new ColumnBuffer(schema);
    const writeGroup = (): void => {
      const rowGroupSize = buffer.rows;
      const columnData = buffer.take().map((values, i) => {
        const { name, namer } = fields[i];
        const data = namer === undefined ? values : values.map((value) => value && namer(value as never));
        // A dictionary would take -0 for 0.
        return { name, data, encoding: hasNegativeZero(values) ? ('PLAIN' as const) : undefined };
      });
      if (rowGroupSize === 0) return;
      void writer.write({ columnData, rowGroupSize });
      // Spark takes NaN for the largest number, and would pass over a chunk whose stated maximum leaves it out.
      for (const { meta_data: chunk } of writer.row_groups.at(-1)?.columns ?? [])
        if (chunk?.statistics && Reflect.get(chunk.statistics, 'nan_count') > 0) chunk.statistics = undefined;
    };
    const flush = (): void => {
      emit(bytes.getBytes());
      bytes.index = 0;
    };
    return {
      add(row) {
        buffer.add(row);
        if (buffer.weightBytes < groupBytes) return;
        writeGroup();
        flush();
      },
      finish() {
        writeGroup();
        void writer.finish();
        flush();
      },
    };
  };
}
