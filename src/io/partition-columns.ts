// Gives each input file the values that its Hive-style folders stand for.
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';
import { storeOf } from '../stores/index.js';
import { childOf, nameOf, namesBelow, parentOf } from '../stores/paths.js';
import { columnsIn, isPartitionName, type ValueKind, valueOfText } from './hive.js';
import type { Listed } from './listing.js';
import { MARKER, readMarker } from './marker.js';

/** A folder's value, as plain data. */
export type FolderColumn = [name: string, text: string | null, kind: ValueKind];

async function recordedKinds(folder: string): Promise<Map<string, ValueKind | null>> {
  let root = folder;
  while (isPartitionName(nameOf(root)) && root !== parentOf(root)) root = parentOf(root);
  const store = await storeOf(root);
  const own = await store.stat(childOf(folder, MARKER));
  return new Map((await readMarker(store, own ?? (await store.stat(childOf(root, MARKER))))).partitionBy);
}

/**
 * The kinds are those that were recorded when firesteel wrote the folders. Otherwise a column is of numbers if all its
 * values are whole numbers that lose nothing by it, and else of strings.
 */
export async function folderColumnsOf(files: Listed[], basePath: string | undefined): Promise<FolderColumn[][]> {
  const recorded: Map<string, Map<string, ValueKind | null>> = new Map();
  const textual: Set<string> = new Set();
  const found: [string, string | null, ValueKind | null | undefined][][] = [];
  for (const { path, root } of files) {
    const base = basePath ?? root;
    const names = namesBelow(base, path);
    if (names === undefined)
      throw new FiresteelError('BAD_INPUT', `${path} is not in ${base}. Give a \`basePath\` that holds it.`);
    const columns = columnsIn(names);
    const top = names.slice(0, names.findIndex(isPartitionName)).reduce(childOf, base);
    if (columns.length > 0 && !recorded.has(top)) recorded.set(top, await recordedKinds(top));
    for (const [name, text] of columns) if (text !== null && !/^(0|-?[1-9]\d{0,14})$/.test(text)) textual.add(name);
    found.push(columns.map(([name, text]) => [name, text, recorded.get(top)?.get(name)]));
  }
  return found.map((columns, i) =>
    columns.map(([name, text, known]) => {
      const kind = known ?? (textual.has(name) ? 'string' : 'number');
      if (text === null || valueOfText(text, kind) !== undefined) return [name, text, kind];
      const message = `${files[i].path} is in a folder for ${name} = ${show(text)}, but that column holds a ${kind}.`;
      throw new FiresteelError(
        'BAD_INPUT',
        `${message} Rename the folder, or remove ${MARKER} to read the column as text.`,
      );
    }),
  );
}
