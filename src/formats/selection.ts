import type { ColumnFileOptions } from '../api/files.js';
import { show } from '../common/text.js';
import { unreadable } from '../io/unreadable.js';

import type { Struct, Type } from './schema/types.js';
import { foldedName } from './schema/unify.js';

/** `folderColumns` are those that the file's folders give. */
export type Selection = ColumnFileOptions & { folderColumns?: string[] };

/** The properties of each row, with the index of each among the file's `names`, or -1. */
export function select(
  path: string,
  names: string[],
  { columns = names, allowMissingColumns, folderColumns = [] }: Selection,
): [string, number][] {
  const indexes = new Map(names.map((name, i) => [name, i]));
  return columns.flatMap((name): [string, number][] => {
    const index = indexes.get(name) ?? -1;
    if (indexes.size < names.length && names.indexOf(name) !== index) {
      throw unreadable(
        path,
        `has a duplicate column, ${show(name)}. Leave it out of \`columns\`, or have the file written again`,
      );
    }
    if (index < 0 && folderColumns.includes(name)) return [];
    if (index >= 0) return [[name, index]];
    const similar = names.find((own) => foldedName(own) === foldedName(name) && !columns.includes(own));
    if (similar !== undefined) {
      const remedy = 'If the files differ, put both in `columns`, with `allowMissingColumns`';
      throw unreadable(path, `has no column ${show(name)}, but has ${show(similar)}. ${remedy}`);
    }
    if (allowMissingColumns) return [[name, index]];
    throw unreadable(
      path,
      `has no column ${show(name)}. Its columns are ${names.join(', ')}. To read it as null, set \`allowMissingColumns\``,
    );
  });
}

/** The types of the file's own columns that are selected. */
export function selectedSchema(
  path: string,
  names: string[],
  options: Selection,
  typeAt: (index: number) => Type,
): Struct {
  // A file with no columns was saved from no rows, and lacks nothing.
  const own = names.length === 0 ? [] : select(path, names, options).filter(([, index]) => index >= 0);
  return { kind: 'struct', fields: new Map(own.map(([name, index]) => [name, typeAt(index)])) };
}
