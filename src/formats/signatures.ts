// Tells a file's format from its first bytes, so that the wrong reader can name the right one.
import { compressionOf } from '../io/compression.js';
import type { OpenFile } from '../io/open-file.js';
import { unreadable } from '../io/unreadable.js';

/** Enough to reach the mark of a tar archive. */
export const SIGNATURE_BYTES = 265;

/** The patterns are of the bytes in hexadecimal. None matches ordinary text. */
const SIGNATURES: [RegExp, string][] = [
  [/^1f8b08/, 'gzip. Give it a name that ends in .gz'],
  [/^28b52ffd/, 'Zstandard. Give it a name that ends in .zst'],
  [/^425a683.314159265359/, 'bzip2. Give it a name that ends in .bz2'],
  [/^fd377a58/, 'xz. Give it a name that ends in .xz'],
  [/^04224d18/, 'LZ4. Give it a name that ends in .lz4'],
  [/^(ff060000734e6150|82534e41505059)/, 'compressed with Snappy. Unpack it'],
  [/^.{514}7573746172(00|202000)/, 'a tar archive. Unpack it, and read the files that were in it'],
  [/^377abcaf271c/, 'a 7-Zip archive. Unpack it'],
  [/^504b0304/, 'a zip archive or an Excel workbook. Unpack it, or save it as CSV'],
  [/^d0cf11e0/, 'an Excel workbook. Save it as CSV'],
  [/^53514c69746520666f726d6174203300/, 'an SQLite database. Export it as CSV'],
  [/^5041523115/, 'Parquet. Read it with parquetFile'],
  [/^4152524f57310000/, 'Arrow. Read it with arrowFile'],
  [/^5345510[1-6]/, "Hadoop's SequenceFile. Read it with sequenceFile"],
  [/^46534f424a454354..000000/, "an object file of firesteel's. Read it with objectFile"],
  [/^4f626a01/, 'Avro, which firesteel does not read. Convert it to Parquet, as with Spark or DuckDB'],
  [/^4f5243(..){0,40}?0[0-8]/, 'ORC, which firesteel does not read. Convert it to Parquet, as with Spark or pyarrow'],
];

/** Throws if `head` is the start of a known binary format. `expected` completes "is not …". */
export function refuseKnownFormat(path: string, head: Buffer, expected: string): void {
  const hex = head.toString('hex', 0, SIGNATURE_BYTES);
  const found = SIGNATURES.find(([pattern]) => pattern.test(hex))?.[1];
  if (found !== undefined) throw unreadable(path, `is not ${expected}: it is ${found}`);
}

/** For the reader of a binary format, when a file does not start as that format does. */
export function wrongFormat(file: OpenFile, expected: string, extension: string): Error {
  const head = file.read(0, SIGNATURE_BYTES);
  if (compressionOf(file.path) !== undefined)
    return unreadable(file.path, `is not ${expected}, but is compressed as a whole. Unpack it`);
  refuseKnownFormat(file.path, head, expected);
  return unreadable(file.path, `is not ${expected}. Leave it out, as with a glob such as *${extension}`);
}
