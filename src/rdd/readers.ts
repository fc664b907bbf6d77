// The half of the Context that makes RDDs of files.
import type { BadRow } from '../api/bad-row.js';
import type {
  Bytes,
  ColumnFileOptions,
  ColumnFileOptionsFor,
  CsvFileOptions,
  EncodingOptions,
  JsonlFileOptions,
  ObjectFileOptions,
  Paths,
  ReadOptions,
  TableOptions,
  TextFileOptions,
} from '../api/files.js';
import type { CsvRow, CsvSchema, Schema } from '../api/schema.js';
import { type Call, capture } from '../closure/capture.js';
import type { OptionsToRead, ReadFormat, SchemaFormat } from '../formats/index.js';
import { listFiles } from '../io/listing.js';
import { folderColumnsOf } from '../io/partition-columns.js';
import { addHosts, type FileRange, planSplits } from '../io/splits.js';
import * as kernels from '../kernels/index.js';
import type { JobRunner } from '../plan/job-runner.js';
import { absolute } from '../stores/paths.js';
import { badArgument, called, checkOptions, checkPartitions, checkStorePath } from './arguments.js';
import {
  BAD_ROWS,
  badRowsOf,
  CELL_FORMAT,
  checkDelimiter,
  csvReadingOf,
  DIALECT,
  ENCODING,
  encodingOf,
  schemaOf,
  selectionOf,
} from './file-options.js';
import { type SchemaReading, shareSchema, sourceSchemas } from './file-schemas.js';
import { Lineage } from './lineage.js';
import { RDD } from './rdd.js';
import { kernelStep } from './recipes.js';
import { classesSavedUnder } from './save.js';

const TABLE = ['minPartitions', 'basePath'] as const;
const COLUMNS = [...TABLE, 'columns', 'allowMissingColumns', 'timestamps'] as const;
const WHOLE_FILES: ReadFormat[] = ['wholeText', 'binary'];
const TABLES: ReadFormat[] = ['jsonl', 'csv', 'parquet', 'arrow', 'objects'];

function columnSchemas(format: SchemaFormat, options: ColumnFileOptions): SchemaReading {
  return {
    format,
    options,
    trustsNames: options.allowMissingColumns,
    hasChosenColumns: options.columns !== undefined,
    hasBigintTimestamps: options.timestamps === 'bigint',
  };
}

function optionsOf<T extends ReadOptions>(call: Call, options: number | T, names: readonly (keyof T & string)[]): T {
  return typeof options === 'number' ? ({ minPartitions: options } as T) : checkOptions(call, options, [...names]);
}

function pathsOf(call: Call, paths: Paths): string[] {
  const names = [paths].flat().map((path) => checkStorePath(call, path));
  if (names.length === 0) throw badArgument(call, 'at least one path', paths);
  return names;
}

/** The readers of a Context. In place of its options, each takes just the least number of partitions. */
export abstract class FileReaders {
  /** @internal */
  abstract readonly driver: JobRunner;

  /** @internal */
  files<Format extends ReadFormat, T>(
    call: Call,
    paths: Paths,
    given: TableOptions & Pick<CsvFileOptions, 'split'>,
    format: Format,
    options: OptionsToRead<Format>,
    schemaReading?: SchemaReading,
  ): RDD<T> {
    const { driver } = this;
    const [names, cwd] = [pathsOf(call, paths), process.cwd()];
    const minPartitions = checkPartitions(call, given.minPartitions);
    const basePath = given.basePath === undefined ? undefined : absolute(checkStorePath(call, given.basePath), cwd);
    const isSplittable = given.split !== false && !WHOLE_FILES.includes(format);
    const shipment = capture(call, [format, options]);
    let splits: FileRange[][] = [];
    let fileCount = 0;
    const lineage: Lineage = new Lineage(driver, call, [], {
      detail: names.length > 3 ? `${names.slice(0, 3).join(', ')} and ${names.length - 3} more` : names.join(', '),
      async shape() {
        const listed = await listFiles(names, cwd);
        const columns = TABLES.includes(format)
          ? await folderColumnsOf(
              listed,
              basePath,
              names.map((name) => absolute(name, cwd)),
            )
          : [];
        fileCount = listed.length;
        const files = listed.map(({ root: _, ...file }, i) => ({ ...file, columns: columns[i] }));
        splits = planSplits(files, minPartitions, driver.defaultParallelism, isSplittable);
        if (driver.isRemote) await addHosts(splits);
        return { numPartitions: splits.length, files: files.map(({ path }) => path) };
      },
      async plan() {
        // The header of a single CSV file has no other to disagree with, and tells a save nothing.
        if (schemaReading !== undefined && (format !== 'csv' || fileCount > 1)) {
          const schema = await shareSchema(driver, call, splits, schemaReading);
          if (format !== 'csv') sourceSchemas.set(lineage, schema);
        }
        return { op: { kind: 'files', parcel: shipment.parcel.id }, splits, shipments: [shipment] };
      },
    });
    return new RDD(lineage);
  }

  /**
   * The lines of text files, in order. A folder is read with its subfolders, apart from names that start with `_` or
   * `.`, and compressed files such as `.gz` and `.zst` are expanded.
   */
  textFile(paths: Paths, options: number | TextFileOptions = {}): RDD<string> {
    const call = called('textFile');
    const all = optionsOf(call, options, ['minPartitions', 'delimiter', ...ENCODING]);
    return this.files(call, paths, all, 'text', {
      ...encodingOf(call, all),
      delimiter: checkDelimiter(call, all.delimiter),
    });
  }

  /** A pair for each file: its path, and all of its text. Compressed files such as `.gz` and `.zst` are expanded. */
  wholeTextFiles(
    paths: Paths,
    options: number | (ReadOptions & EncodingOptions) = {},
  ): RDD<[path: string, text: string]> {
    const call = called('wholeTextFiles');
    const all = optionsOf(call, options, ['minPartitions', ...ENCODING]);
    return this.files(call, paths, all, 'wholeText', encodingOf(call, all));
  }

  /** A pair for each file: its path, and its bytes as they are stored, in a Buffer. */
  binaryFiles(paths: Paths, options: number | ReadOptions = {}): RDD<[path: string, bytes: Bytes]> {
    const call = called('binaryFiles');
    return this.files(call, paths, optionsOf(call, options, ['minPartitions']), 'binary', {});
  }

  /** The value on each line of JSON Lines files, or a `BadRow` where it is malformed. */
  jsonlFile<T = Record<string, unknown>>(
    paths: Paths,
    options: JsonlFileOptions & { onBadRow: 'keep' },
  ): RDD<T | BadRow>;
  /**
   * The value on each line of JSON Lines files, or the items of a file that is one array. An integer that a number cannot
   * hold is a bigint. `T` is not checked.
   */
  jsonlFile<T = Record<string, unknown>>(paths: Paths, options?: number | JsonlFileOptions): RDD<T>;
  jsonlFile(paths: Paths, options: number | JsonlFileOptions = {}): RDD<unknown> {
    const call = called('jsonlFile');
    const all = optionsOf(call, options, [...TABLE, ...ENCODING, ...BAD_ROWS]);
    return this.files(call, paths, all, 'jsonl', { ...encodingOf(call, all), ...badRowsOf(call, all) });
  }

  /** The rows of CSV files, as objects by their header, with some columns converted and a `BadRow` for each that is malformed. */
  csvFile<const S extends CsvSchema>(
    paths: Paths,
    options: CsvFileOptions & { schema: S; onBadRow: 'keep' },
  ): RDD<CsvRow<S> | BadRow>;
  /** The rows of CSV files, as objects by their header, with some columns converted. */
  csvFile<const S extends CsvSchema>(paths: Paths, options: CsvFileOptions & { schema: S }): RDD<CsvRow<S>>;
  /** The rows of CSV files with no header, as arrays of strings, and a `BadRow` for each that is malformed. */
  csvFile(paths: Paths, options: CsvFileOptions & { header: false; onBadRow: 'keep' }): RDD<string[] | BadRow>;
  /** The rows of CSV files with no header, as arrays of strings. */
  csvFile(paths: Paths, options: CsvFileOptions & { header: false }): RDD<string[]>;
  /** The rows of CSV files, as objects of strings by their header, and a `BadRow` for each that is malformed. */
  csvFile(paths: Paths, options: CsvFileOptions & { onBadRow: 'keep' }): RDD<Record<string, string> | BadRow>;
  /** The rows of CSV files, as objects of strings by their header. It never guesses a type. */
  csvFile(paths: Paths, options?: number | CsvFileOptions): RDD<Record<string, string>>;
  csvFile(paths: Paths, options: number | CsvFileOptions = {}): RDD<unknown> {
    const call = called('csvFile');
    const own = ['header', 'skipLines', 'schema', 'trim', 'keepBlankRows', 'split', 'allowMissingColumns'] as const;
    const all = optionsOf(call, options, [...TABLE, ...ENCODING, ...BAD_ROWS, ...DIALECT, ...CELL_FORMAT, ...own]);
    const reading = csvReadingOf(call, all);
    const { schema = {}, badRows: _badRows, ...head } = reading;
    const headers: SchemaReading = { format: 'csvSchema', options: head, trustsNames: all.allowMissingColumns };
    const rows = this.files(call, paths, all, 'csv', reading, reading.header === true ? headers : undefined);
    const named = Object.entries(schema).filter(([, type]) => typeof type === 'string');
    if (named.length > 0) sourceSchemas.set(rows.lineage, schemaOf(call, Object.fromEntries(named) as Schema));
    return rows;
  }

  /** The rows of Parquet files, as plain objects. A timestamp is a Date, a 64-bit integer a bigint, and a decimal its exact text. */
  parquetFile<T extends object = Record<string, unknown>>(
    paths: Paths,
    options: number | ColumnFileOptionsFor<NoInfer<T>> = {},
  ): RDD<T> {
    const call = called('parquetFile');
    const all = optionsOf(call, options as number | ColumnFileOptions, COLUMNS);
    const selection = selectionOf(call, all);
    return this.files(call, paths, all, 'parquet', selection, columnSchemas('parquetSchema', selection));
  }

  /** The rows of Arrow IPC files or streams (Feather too), with the same types as `parquetFile` gives. */
  arrowFile<T extends object = Record<string, unknown>>(
    paths: Paths,
    options: number | ColumnFileOptionsFor<NoInfer<T>> = {},
  ): RDD<T> {
    const call = called('arrowFile');
    const all = optionsOf(call, options as number | ColumnFileOptions, COLUMNS);
    const selection = selectionOf(call, all);
    return this.files(call, paths, all, 'arrow', selection, columnSchemas('arrowSchema', selection));
  }

  /** The pairs in Hadoop's SequenceFiles. Text is a string, LongWritable a bigint, and BytesWritable a Uint8Array. */
  sequenceFile<K = unknown, V = unknown>(paths: Paths, options: number | ReadOptions = {}): RDD<[K, V]> {
    const call = called('sequenceFile');
    const all = optionsOf(call, options, ['minPartitions']);
    const { lineage } = this.files(call, paths, all, 'sequence', {}, { format: 'sequenceSchema', options: {} });
    return new RDD(kernelStep(lineage, call, 'map', kernels.pairOfColumns, []));
  }

  /** The rows that `saveAsObjectFile` wrote, exactly. For instances that another program saved, give their `classes`. */
  objectFile<T = unknown>(paths: Paths, options: number | ObjectFileOptions = {}): RDD<T> {
    const call = called('objectFile');
    const all = optionsOf(call, options, [...TABLE, 'classes']);
    const { classes = [] } = all;
    if (!Array.isArray(classes) || classes.some((type) => typeof type !== 'function'))
      throw badArgument(call, 'an array of `classes`', classes);
    const saved = pathsOf(call, paths).flatMap((path) => classesSavedUnder(absolute(path, process.cwd())));
    return this.files(call, paths, all, 'objects', { classes: [...saved, ...classes] });
  }
}
