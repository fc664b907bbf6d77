// The formats, by name.
import { type Codec, loadDecoders } from '../io/decompress.js';
import type { Reader, WriterLoader } from './format.js';

/** Which codec a file has is known only once it is being read, when nothing can be awaited. */
async function withDecoders<Module>(module: Promise<Module>, ...codecs: Codec[]): Promise<Module> {
  return (await Promise.all([module, loadDecoders(...codecs)]))[0];
}

/** Each of these reads a file as one row: its schema. */
export const SCHEMA_READERS = {
  csvSchema: async () => (await import('./csv/reader.js')).readCsvSchema,
  parquetSchema: async () => (await import('./parquet/reader.js')).readParquetSchema,
  arrowSchema: async () => (await import('./arrow/reader.js')).readArrowSchema,
  sequenceSchema: async () => (await import('./sequence/reader.js')).readSequenceSchema,
};

export const READERS = {
  ...SCHEMA_READERS,
  text: async () => (await import('./text/reader.js')).readLines,
  wholeText: async () => (await import('./text/whole-files.js')).readWholeText,
  binary: async () => (await import('./text/whole-files.js')).readBytes,
  edgeList: async () => (await import('./text/edge-list.js')).readEdgeList,
  libsvm: async () => (await import('./text/libsvm.js')).readLibsvm,
  jsonl: async () => (await import('./json/reader.js')).readJsonLines,
  csv: async () => (await import('./csv/reader.js')).readCsv,
  parquet: async () => (await withDecoders(import('./parquet/reader.js'), 'snappy', 'zstd')).readParquet,
  arrow: async () => (await withDecoders(import('./arrow/reader.js'), 'zstd')).readArrow,
  sequence: async () => (await withDecoders(import('./sequence/reader.js'), 'snappy', 'zstd', 'bzip2')).readSequence,
  objects: async () => (await import('./objects.js')).readObjects,
} satisfies Record<string, () => Promise<Reader<never>>>;

export const WRITERS = {
  text: async () => (await import('./text/writer.js')).loadTextWriter,
  jsonl: async () => (await import('./json/writer.js')).loadJsonWriter,
  csv: async () => (await import('./csv/writer.js')).loadCsvWriter,
  parquet: async () => (await import('./parquet/writer.js')).loadParquetWriter,
  arrow: async () => (await import('./arrow/writer.js')).loadArrowWriter,
  sequence: async () => (await import('./sequence/writer.js')).loadSequenceWriter,
  objects: async () => (await import('./objects.js')).loadObjectWriter,
} satisfies Record<string, () => Promise<WriterLoader<never>>>;

export type ReadFormat = keyof typeof READERS;
export type SchemaFormat = keyof typeof SCHEMA_READERS;
export type WriteFormat = keyof typeof WRITERS;
export type OptionsToRead<Name extends ReadFormat> = Parameters<Awaited<ReturnType<(typeof READERS)[Name]>>>[3];
export type OptionsToWrite<Name extends WriteFormat> = Parameters<Awaited<ReturnType<(typeof WRITERS)[Name]>>>[0];
