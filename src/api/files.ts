import type { CsvSchema, NamesOfEveryColumn, Schema } from './schema.js';
import type { Accumulator } from './shared.js';

/** A file, a folder or a glob, or several: on a local disk, or at `s3://bucket/…`, `hdfs://nameservice/…` or `webhdfs://host:port/…`. */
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

/** How the cells that a `schema` converts are spelt. */
export interface CellFormat {
  /** Words that stand for no value, such as `'n/a'`. An empty cell always does. */
  nullValues?: readonly string[];
  /** What comes before the fraction of a number. Once it is given, the other of the two, or a space, may group thousands. */
  decimalMark?: '.' | ',';
  /** A pattern such as `'dd.MM.yyyy'`, for dates that are not in ISO 8601. */
  dateFormat?: string;
  /** A pattern such as `'MM/dd/yyyy hh:mm a'`. Without an offset, a time is in UTC. */
  timestampFormat?: string;
}

/** How `csvFile` reads. */
export interface CsvFileOptions extends TableOptions, EncodingOptions, BadRowOptions, CsvDialect, CellFormat {
  /** True (the default) if the first row has the names. For files with none, give the names, or false for arrays of cells. */
  header?: boolean | readonly string[];
  /** How many lines to pass over at the start of each file, such as a title. */
  skipLines?: number;
  /** Converts columns. Without it, every cell is a string. */
  schema?: CsvSchema;
  /** Drops spaces around cells, outside their quotes. The default is to do so if the header has them after every delimiter. */
  trim?: boolean;
  /** Whether a row of nothing but empty cells is kept. The default is to keep all but those at the end of a file. */
  keepBlankRows?: boolean;
  /** Reads files whose headers differ in any way. A column that a file lacks is `null`. */
  allowMissingColumns?: boolean;
  /** With false, each file is read by one task. That is needed only for quoted cells of many megabytes. */
  split?: boolean;
}

/** How `parquetFile` and `arrowFile` read. */
export interface ColumnFileOptions extends TableOptions {
  /** The only columns to read. The type of the rows may have no others, so give it as `Pick<Fact, 'day'>`. */
  columns?: readonly string[];
  /** Reads one of `columns` that a file does not have as `null`, instead of failing; and takes `id` and `ID` for two columns. */
  allowMissingColumns?: boolean;
  /** With `'bigint'`, timestamps are nanoseconds since 1970. The default is `'Date'`. */
  timestamps?: 'Date' | 'bigint';
}

/** The same, where `columns` has to name every property of `Row`. */
export type ColumnFileOptionsFor<Row> = Omit<ColumnFileOptions, 'columns'> & {
  /** The only columns to read. */
  columns?: NamesOfEveryColumn<Row>;
};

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
  /** The types of some columns, or of all. The others are found from the rows. */
  schema?: Schema;
}

/** How `saveAsSequenceFile` writes. */
export interface SaveSequenceOptions extends Pick<SaveOptions, 'overwrite' | 'singleFile'> {
  /** With `'deflate'`, it is written in blocks with Hadoop's default codec. The default is `'none'`. */
  compression?: 'none' | 'deflate';
  /** The types, where they are not those of the values: `'int32'` is IntWritable, and `'int64'` LongWritable. */
  schema?: { key?: WritableType; value?: WritableType };
}

/** The types that a SequenceFile can hold. */
export type WritableType = 'string' | 'boolean' | 'number' | 'float32' | 'int32' | 'int64' | 'bytes';

/** How `saveAsArrowFile` writes. */
export interface SaveArrowOptions extends SaveTableOptions<'none' | 'lz4' | 'zstd'> {
  /** The types of some columns, or of all. The others are found from the rows. */
  schema?: Schema;
}
