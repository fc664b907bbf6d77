// One schema for all the files of a read. A first job reads the header or the footer of each file.
import type { Call } from '../closure/capture.js';
import { show } from '../common/text.js';
import type { SchemaFormat } from '../formats/index.js';
import { changeOf } from '../formats/schema/conform.js';
import { type Struct, showType, type Type } from '../formats/schema/types.js';
import {
  checkHeadersNest,
  type FileSchema,
  READ_APART,
  type Unifying,
  unifiedSchema,
} from '../formats/schema/unify.js';
import { type ValueKind, valueOfText } from '../io/hive.js';
import type { FolderColumn } from '../io/partition-columns.js';
import type { FileRange, SplitFile } from '../io/splits.js';
import { unreadable } from '../io/unreadable.js';
import * as kernels from '../kernels/index.js';
import type { JobRunner } from '../plan/job-runner.js';
import { rangesLineage } from './file-ranges.js';
import { runKernel } from './jobs.js';
import type { Lineage } from './lineage.js';

export interface SchemaReading extends Unifying {
  format: SchemaFormat;
  /** Those of the reader's options that bear on a file's schema. */
  options: object;
  hasBigintTimestamps?: boolean;
}

/** The schemas of the RDDs that read typed files, once they have been planned. */
export const sourceSchemas: WeakMap<Lineage, Struct> = new WeakMap();

/** In the order of the files. Those with no columns, which have no rows either, are left out. */
export async function surveySchemas(
  runner: JobRunner,
  call: Call,
  ranges: FileRange[][],
  { format, options }: SchemaReading,
): Promise<FileSchema[]> {
  const splits = ranges.map((own) => own.filter(({ start }) => start === 0)).filter(({ length }) => length > 0);
  const surveying = { ...call, name: `${call.name} (schemas)` };
  const schemas = rangesLineage(runner, surveying, splits, format, options);
  const found = splits.length === 0 ? [] : await runKernel(schemas, surveying, kernels.groupSchemas);
  return found.flat().filter(({ schema }) => schema.fields.size > 0);
}

const VALUE_KINDS: Record<string, ValueKind | undefined> = {
  string: 'string',
  uuid: 'string',
  decimal: 'string',
  boolean: 'boolean',
  int64: 'bigint',
  uint64: 'bigint',
  date: 'Date',
  timestamp: 'Date',
};

/** For a column that this file has only in a folder's name, and other files have inside, as polars writes it. */
function inTypeOfFiles(path: string, [name, text, own]: FolderColumn, type: Type): FolderColumn {
  const kind = type.kind === 'null' || type.isEmpty ? own : (VALUE_KINDS[type.kind] ?? 'number');
  if (text === null || valueOfText(text, kind) !== undefined) return [name, text, kind];
  throw unreadable(
    path,
    `is in a folder for ${name} = ${show(text)}, which other files have as ${showType(type)}. ${READ_APART}`,
  );
}

/** Finds the schema of the read, and notes on each file of `splits` how its rows have to change to fit that. */
export async function shareSchema(
  runner: JobRunner,
  call: Call,
  splits: FileRange[][],
  reading: SchemaReading,
): Promise<Struct> {
  const schemas = await surveySchemas(runner, call, splits, reading);
  const shared = unifiedSchema(schemas, reading);
  if (reading.format === 'csvSchema' && !reading.trustsNames) checkHeadersNest(schemas);
  const changes: Map<string, SplitFile['change']> = new Map();
  for (const { schema, paths } of schemas) {
    const change = changeOf(schema, shared, reading.hasBigintTimestamps === true);
    for (const path of change === undefined ? [] : paths) changes.set(path, change);
  }
  for (const { file } of splits.flat()) {
    file.change = changes.get(file.path);
    const missing = file.change?.to === 'struct' && reading.format !== 'csvSchema' ? file.change.missing : [];
    file.columns &&= file.columns.map((column) =>
      missing.includes(column[0]) ? inTypeOfFiles(file.path, column, shared.fields.get(column[0]) as Type) : column,
    );
  }
  return shared;
}
