import type { CsvSchema, Schema } from './schema.js';
import type { Accumulator } from './shared.js';

/** A file, a folder or a glob, or several: on a local disk, or at `s3://bucket/…` or `webhdfs://host:port/…`. */
export type Paths = string | URL | readonly (string | URL)[];

/** A Buffer, as far as the program's types know of one. */
export type Bytes =
  typeof globalThis extends Record<'Buffer', Record<'alloc', (size: number) => infer Made>> ? Made : Uint8Array;

/** What every reader takes. */
export interface ReadOptions {
  /** The least number of partitions. There are more where one would be over 64 MB. */
  minPartitions?: number;
}

/** How bytes become text. */
export interface EncodingOptions {
  /** What the files were saved in, such as `'windows-1252'`. The default is UTF-8. A byte order mark overrides it. */
  encoding?: string;
  /** Whether bytes that are not valid in the encoding fail the job (the default), or are read as U+FFFD. */
  onBadBytes?: 'fail' | 'replace';
}

/** What the readers of objects take. They add a property for each `column=value` folder below the path that is given. */
export interface TableOptions extends ReadOptions {
  /** The folder to count those from instead, so that reading `sales/year=2024` still gives `year`. */
  basePath?: string | URL;
}

/** What to do with a row that is malformed. */
export interface BadRowOptions {
  /** `'fail'` (the default) names its path and line, `'skip'` counts and drops it, and `'keep'` gives a `BadRow`. */
  onBadRow?: 'fail' | 'skip' | 'keep';
  /** Gets 1 for each row that is skipped or kept. Without it, the number that were skipped is printed. */
  badRows?: Accumulator<number>;
}

/** How `textFile` reads. */
export interface TextFileOptions extends ReadOptions, EncodingOptions {
  /** What ends a record. The default is any of `\n`, `\r\n` and `\r`. */
  delimiter?: string;
}

/** How `jsonlFile` reads. */
export interface JsonlFileOptions extends TableOptions, EncodingOptions, BadRowOptions {}

/** What a CSV file's reader and its writer have to agree on. */
export interface CsvDialect {
  /** What is between cells. The writer's default is a comma. The reader's is whichever of `,` `;` `|` and tab the file has. */
  delimiter?: string;
  /** What goes around a cell that has a delimiter or a line break in it. The default is `"`, and `''` is for none. */
  quote?: string;
  /** What comes before a quote within quotes. The default is another quote. Spark's is a backslash. */
  escape?: string;
  /** Whether text that a spreadsheet would run has an apostrophe before it in the file. The default is true. */
  escapeFormulas?: boolean;
}

/** How `csvFile` reads. */
export interface CsvFileOptions extends TableOptions, EncodingOptions, BadRowOptions, CsvDialect {
  /** True (the default) if the first row has the names. For files with none, give the names, or false for arrays of cells. */
  header?: boolean | readonly string[];
  /** How many lines to pass over at the start of each file, such as a title. */
  skipLines?: number;
  /** Converts columns. Without it, every cell is a string. */
  schema?: CsvSchema;
  /** Drops spaces around cells, outside their quotes. The default is to do so if the header has them after every delimiter. */
  trim?: boolean;
  /** Keeps rows that have nothing but delimiters, which spreadsheets write for blank ones. */
  keepBlankRows?: boolean;
  /** With false, each file is read by one task. That is needed only for quoted cells of many megabytes. */
  split?: boolean;
}

/** How `parquetFile` and `arrowFile` read. */
export interface ColumnFileOptions extends TableOptions {
  /** The only columns to read. */
  columns?: readonly string[];
  /** Reads one of `columns` that a file does not have as `null`, instead of failing. */
  allowMissingColumns?: boolean;
  /** With `'bigint'`, timestamps are nanoseconds since 1970, and lose nothing. The default is `'Date'`. */
  timestamps?: 'Date' | 'bigint';
}

/** How `objectFile` reads. */
export interface ObjectFileOptions extends TableOptions {
  /** The classes of the instances in the rows, which the files know by name. */
  classes?: readonly (abstract new (
    ...args: never
  ) => object)[];
}

/** How `saveAsTextFile` writes. */
export interface SaveOptions {
  /** Replaces what is at the path, once the new output is whole. Without it, an existing path is an error. */
  overwrite?: boolean;
  /** With `'gzip'`, the names of the parts end in `.gz`. The default is `'none'`. */
  compression?: 'none' | 'gzip';
  /** Writes one plain file at the path, instead of a folder of parts. */
  singleFile?: boolean;
}

/** How rows that are objects are written. */
export interface SaveTableOptions<Compression = 'none' | 'gzip'> extends Pick<SaveOptions, 'singleFile'> {
  /** True replaces what is at the path, once the new output is whole. `'partitions'` replaces only the folders that are written. */
  overwrite?: boolean | 'partitions';
  /** The default is `'snappy'` for Parquet, and otherwise `'none'`. */
  compression?: Compression;
  /** Columns whose values name folders, such as `year=2024`, instead of going in the files. */
  partitionBy?: readonly string[];
}

/** How `saveAsCsvFile` writes. */
export interface SaveCsvOptions extends SaveTableOptions, CsvDialect {
  /** Whether each file starts with the names of the columns. The default is true. */
  header?: boolean;
  /** The columns, in order. Without them, the rows are gone through first to find them all. */
  columns?: readonly string[];
  /** Starts each file with a byte order mark, without which Excel may not take it for UTF-8. */
  bom?: boolean;
}

/** How `saveAsParquetFile` writes. */
export interface SaveParquetOptions extends SaveTableOptions<'none' | 'snappy' | 'gzip' | 'zstd' | 'brotli' | 'lz4'> {
  /** Without it, the rows are gone through first to find one that fits them all. */
  schema?: Schema;
}

/** How `saveAsArrowFile` writes. */
export interface SaveArrowOptions extends SaveTableOptions<'none' | 'lz4' | 'zstd'> {
  /** Without it, the rows are gone through first to find one that fits them all. */
  schema?: Schema;
}
