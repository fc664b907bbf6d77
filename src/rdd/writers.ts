// The actions that save an RDD.
import type {
  SaveArrowOptions,
  SaveCsvOptions,
  SaveOptions,
  SaveParquetOptions,
  SaveSequenceOptions,
  SaveTableOptions,
} from '../api/files.js';
import type { Schema } from '../api/schema.js';
import type { Call } from '../closure/capture.js';
import type { OptionsToWrite, SchemaFormat } from '../formats/index.js';
import type { Struct } from '../formats/schema/types.js';
import * as kernels from '../kernels/index.js';
import { called, checkNames, checkOptions, checkSwitches } from './arguments.js';
import { RDDBase } from './base.js';
import { DIALECT, dialectOf, schemaOf } from './file-options.js';
import type { RDD } from './rdd.js';
import { kernelStep } from './recipes.js';
import { type Saving, save } from './save.js';

const COMMON = ['overwrite', 'compression', 'singleFile'] as const;
const TABLE = [...COMMON, 'partitionBy'] as const;
const TEXT = { compressions: ['none', 'gzip'], isText: true };

function typed(call: Call, format: SchemaFormat, schema: Schema | undefined): Pick<Saving, 'typing' | 'optionsFor'> {
  const optionsFor = (found: Struct, partitionBy: string[]): object => {
    const fields = [...found.fields].filter(([name]) => !partitionBy.includes(name));
    return { schema: { kind: 'struct', fields: new Map(fields) } satisfies Struct };
  };
  return { typing: { format, declared: schema === undefined ? undefined : schemaOf(call, schema) }, optionsFor };
}

/** Each of these writes `part-00000`, `part-00001`… and `_SUCCESS` in the folder `path`, which appears whole or not at all. */
export abstract class RDDWriters extends RDDBase {
  /** Saves each row as a line of UTF-8, in the folder `path`, which appears whole or not at all. */
  async saveAsTextFile(path: string | URL, options: SaveOptions = {}): Promise<void> {
    const call = called('saveAsTextFile');
    await save(this.lineage, call, path, checkOptions(call, options, [...COMMON]), {
      ...TEXT,
      format: 'text',
      extension: '',
    });
  }

  /** Saves each row as a line of JSON. A Date becomes a string, and what JSON cannot hold, such as NaN or a Map, is refused. */
  async saveAsJsonlFile(path: string | URL, options: SaveTableOptions = {}): Promise<void> {
    const call = called('saveAsJsonlFile');
    await save(this.lineage, call, path, checkOptions(call, options, [...TABLE]), {
      ...TEXT,
      format: 'jsonl',
      extension: '.jsonl',
    });
  }

  /** Saves objects as CSV with one header for all parts, or arrays as CSV with none. */
  async saveAsCsvFile(this: RDD<object>, path: string | URL, options: SaveCsvOptions = {}): Promise<void> {
    const call = called('saveAsCsvFile');
    const {
      header = true,
      bom = false,
      columns,
    } = checkOptions(call, options, [...TABLE, ...DIALECT, 'header', 'columns', 'bom']);
    checkSwitches(call, options, 'header', 'bom');
    const [dialect, given] = [
      dialectOf(call, options),
      columns === undefined ? undefined : checkNames(call, 'columns', columns),
    ];
    const optionsFor = (found: Struct, partitionBy: string[]): Omit<OptionsToWrite<'csv'>, 'compression'> => {
      const names = (given ?? [...found.fields.keys()]).filter((name) => !partitionBy.includes(name));
      return { ...dialect, header, bom, columns: names };
    };
    const needsNames = given === undefined;
    await save(this.lineage, call, path, options, {
      ...TEXT,
      format: 'csv',
      extension: '.csv',
      needsNames,
      optionsFor,
    });
  }

  /** Saves objects as Parquet, with one schema for all parts. A value that does not fit its column is refused. */
  async saveAsParquetFile(this: RDD<object>, path: string | URL, options: SaveParquetOptions = {}): Promise<void> {
    const call = called('saveAsParquetFile');
    const { schema } = checkOptions(call, options, [...TABLE, 'schema']);
    const compressions = ['snappy', 'none', 'gzip', 'zstd', 'brotli', 'lz4'];
    await save(this.lineage, call, path, options, {
      format: 'parquet',
      extension: '.parquet',
      compressions,
      ...typed(call, 'parquetSchema', schema),
    });
  }

  /** Saves objects as Arrow IPC files, with one schema for all parts. A value that does not fit its column is refused. */
  async saveAsArrowFile(this: RDD<object>, path: string | URL, options: SaveArrowOptions = {}): Promise<void> {
    const call = called('saveAsArrowFile');
    const { schema } = checkOptions(call, options, [...TABLE, 'schema']);
    const compressions = ['none', 'lz4', 'zstd'];
    await save(this.lineage, call, path, options, {
      format: 'arrow',
      extension: '.arrow',
      compressions,
      ...typed(call, 'arrowSchema', schema),
    });
  }

  /** Saves pairs as Hadoop's SequenceFiles. A string is Text, a number DoubleWritable, and a bigint LongWritable. */
  async saveAsSequenceFile(
    this: RDD<readonly [unknown, unknown]>,
    path: string | URL,
    options: SaveSequenceOptions = {},
  ): Promise<void> {
    const call = called('saveAsSequenceFile');
    const { schema } = checkOptions(call, options, [...COMMON, 'schema']);
    await save(kernelStep(this.lineage, call, 'map', kernels.columnsOfPair, []), call, path, options, {
      format: 'sequence',
      extension: '',
      compressions: ['none', 'deflate'],
      ...typed(call, 'sequenceSchema', schema && (checkOptions(call, schema, ['key', 'value']) as Schema)),
    });
  }

  /** Saves any rows exactly, for `sc.objectFile` to read. */
  async saveAsObjectFile(path: string | URL, options: SaveTableOptions = {}): Promise<void> {
    const call = called('saveAsObjectFile');
    const how: Saving = { format: 'objects', extension: '.objects', compressions: TEXT.compressions };
    await save(this.lineage, call, path, checkOptions(call, options, [...TABLE]), how);
  }
}
