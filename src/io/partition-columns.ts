// Gives each input file the values that its Hive-style folders stand for.
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';
import { storeOf } from '../stores/index.js';
import { childOf, nameOf, namesBelow, parentOf } from '../stores/paths.js';
import { columnsIn, isPartitionName, type ValueKind, valueOfText } from './hive.js';
import { filesIn, isHidden, type Listed } from './listing.js';
import { MARKER, readMarker } from './marker.js';

/** A folder's value, as plain data. */
export type FolderColumn = [name: string, text: string | null, kind: ValueKind];

/** The folder above all the `column=value` folders that lead to this one. */
function tableOf(folder: string): string {
  let root = folder;
  while (isPartitionName(nameOf(root)) && root !== parentOf(root)) root = parentOf(root);
  return root;
}

function isTextual(text: string | null): boolean {
  return text !== null && !/^(0|-?[1-9]\d{0,14})$/.test(text);
}

/** The columns that are not numbers in some folder of the table, whether or not that folder is being read. */
async function textualColumnsIn(table: string): Promise<string[]> {
  const leadsDown = (names: string[]): boolean => isPartitionName(names[0]) && !names.some(isHidden);
  const files = await filesIn(await storeOf(table), table, { mayLeadToMatch: leadsDown, matches: () => true });
  const folders = new Set(files.map(({ path }) => parentOf(path)));
  return [...folders]
    .flatMap((folder) => columnsIn([...(namesBelow(table, folder) as string[]), '']))
    .flatMap(([name, text]) => (isTextual(text) ? name : []));
}

async function recordedKinds(folder: string): Promise<Map<string, ValueKind | null>> {
  const root = tableOf(folder);
  const store = await storeOf(root);
  const own = await store.stat(childOf(folder, MARKER));
  return new Map((await readMarker(store, own ?? (await store.stat(childOf(root, MARKER))))).partitionBy);
}

/**
 * The kinds are those that were recorded when firesteel wrote the folders. Otherwise a column is of numbers if all its
 * values in the whole table are whole numbers that lose nothing by it, and else of strings. `wholeFolders` are being
 * read in full, and need no second listing.
 */
export async function folderColumnsOf(
  files: Listed[],
  basePath: string | undefined,
  wholeFolders: string[],
): Promise<FolderColumn[][]> {
  const recorded: Map<string, Map<string, ValueKind | null>> = new Map();
  const textual: Set<string> = new Set();
  const unsure: Set<string> = new Set();
  const found: [string, string | null, ValueKind | null | undefined][][] = [];
  for (const { path, root } of files) {
    const base = basePath ?? root;
    const names = namesBelow(base, path);
    if (names === undefined)
      throw new FiresteelError('BAD_INPUT', `${path} is not in ${base}. Give a \`basePath\` that holds it.`);
    const columns = columnsIn(names);
    const top = names.slice(0, names.findIndex(isPartitionName)).reduce(childOf, base);
    if (columns.length > 0 && !recorded.has(top)) recorded.set(top, await recordedKinds(top));
    for (const [name, text] of columns) if (isTextual(text)) textual.add(name);
    if (columns.some(([name]) => !recorded.get(top)?.get(name) && !textual.has(name))) unsure.add(tableOf(top));
    found.push(columns.map(([name, text]) => [name, text, recorded.get(top)?.get(name)]));
  }
  for (const table of unsure) {
    if (wholeFolders.some((folder) => namesBelow(folder, table) !== undefined)) continue;
    for (const name of await textualColumnsIn(table)) textual.add(name);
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
