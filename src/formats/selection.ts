import type { ColumnFileOptions } from '../api/files.js';
import { show } from '../common/text.js';
import { unreadable } from '../io/unreadable.js';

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
    if (index >= 0 || allowMissingColumns) return [[name, index]];
    throw unreadable(
      path,
      `has no column ${show(name)}. Its columns are ${names.join(', ')}. To read it as null, set \`allowMissingColumns\``,
    );
  });
}
