// Adds the values that a file's Hive-style folders stand for to its rows.

import { BadRow } from '../api/bad-row.js';
import type { CellFormat, ColumnFileOptions, CsvFileOptions } from '../api/files.js';
import { isPlainObject, setOwn } from '../codec/objects.js';
import { messageOf } from '../common/errors.js';
import { valueOfText } from '../io/hive.js';
import type { FolderColumn } from '../io/partition-columns.js';
import type { SplitFile } from '../io/splits.js';
import { unreadable } from '../io/unreadable.js';
import { converterOf } from './csv/cells.js';

type Options = Pick<ColumnFileOptions, 'columns'> & Pick<CsvFileOptions, 'schema'> & CellFormat;

/** In CSV it is a cell like any other. */
function makerOf(
  path: string,
  [name, text, kind]: FolderColumn,
  isCsv: boolean,
  { schema = {}, ...format }: Options,
): () => unknown {
  const convert = isCsv && Object.hasOwn(schema, name) ? converterOf(name, schema[name], format) : undefined;
  const make = (): unknown =>
    isCsv ? (convert ?? String)(text ?? '') : text === null ? null : valueOfText(text, kind);
  try {
    const value = make();
    return typeof value === 'object' ? make : () => value;
  } catch (error) {
    throw unreadable(path, `is in a folder that ${messageOf(error)}`);
  }
}

/** A value that the file has itself stays. */
export function* withFolderColumns(
  batches: Iterable<unknown[]>,
  file: SplitFile,
  isCsv: boolean,
  options: Options,
): Generator<unknown[]> {
  const wanted = (file.columns ?? []).filter(([name]) => options.columns?.includes(name) ?? true);
  const makers = wanted.map((column) => [column[0], makerOf(file.path, column, isCsv, options)] as const);
  for (const rows of batches) {
    for (const row of rows) {
      const isRecord =
        isPlainObject(row) || (Object.prototype.toString.call(row) === '[object Object]' && !(row instanceof BadRow));
      if (isRecord)
        for (const [name, make] of makers) if (!Object.hasOwn(row as object, name)) setOwn(row as object, name, make());
    }
    yield rows;
  }
}
