// Recognises the table formats whose folders keep old, deleted or uncommitted rows beside the live ones. Only the table's
// own record says which are which, so its files cannot be read as a plain folder.
import { FiresteelError } from '../common/errors.js';
import { StoreError } from '../stores/errors.js';
import { childOf, nameOf, namesBelow, parentOf } from '../stores/paths.js';
import type { Entry, Store } from '../stores/store.js';

interface Format {
  /** With its article. */
  title: string;
  /** Where the folder's name is a common word, one of the names in it has to fit this too. */
  holds?: RegExp;
  /** The table's folders that hold no rows, besides hidden ones. */
  records?: string[];
}

/** By the folder at the top of a table that shows its format. */
const FORMATS: Map<string, Format> = new Map(
  Object.entries({
    _delta_log: { title: 'a Delta Lake table' },
    '.hoodie': { title: 'an Apache Hudi table' },
    _spark_metadata: { title: 'the output of Spark Structured Streaming' },
    metadata: {
      title: 'an Apache Iceberg table',
      holds: /^(v\d+|\d+-.+?)(\.gz)?\.metadata\.json(\.gz)?$|^version-hint\.text$|^snap-\d+-.+\.avro$|-m\d+\.avro$/,
      records: ['metadata'],
    },
    snapshot: {
      title: 'an Apache Paimon table',
      holds: /^snapshot-\d+$/,
      records: ['snapshot', 'schema', 'manifest', 'tag'],
    },
  }),
);

/**
 * The formats whose record is in a database, by the paths of their files. Hive pads its numbers to seven digits. A longer
 * one may be a date in a user's own folder, and counts only if the file is named as Hive names them.
 */
const BY_PATH: [title: string, pattern: RegExp][] = [
  ['a Hive ACID table', /[\\/](base|(delete_)?delta_\d{7})_\d{7}(_\d{4})?(_v\d+)?[\\/]/],
  [
    'a Hive ACID table',
    /[\\/](base|(delete_)?delta_\d{7,})_\d{7,}(_\d{4})?(_v\d+)?[\\/](bucket_\d{5}|\d{6}_\d)[^\\/]*$/,
  ],
  ['a DuckLake table', /[\\/]ducklake-[0-9a-f-]{36}(-delete)?\.parquet$/],
];

/** Adds to `signs` the paths along `names` that may show a table. */
export function noteSigns(root: string, names: string[], signs: Set<string>): void {
  for (let i = 0; i < names.length; i++)
    if (FORMATS.has(names[i])) signs.add(childOf(root, names.slice(0, i + 1).join('/')));
}

/** Where a sign would be, in `folder` and in each folder above it. */
function signsFrom(folder: string): string[] {
  const own = [...FORMATS.keys()].map((name) => childOf(folder, name));
  return folder === parentOf(folder) ? own : [...own, ...signsFrom(parentOf(folder))];
}

/** A user need not be allowed to look into the folders above their own. */
function unlessRefused<T>(request: Promise<T>, otherwise: () => T | Promise<T>): Promise<T> {
  return request.catch((error) =>
    error instanceof StoreError && error.isPassing ? Promise.reject(error) : otherwise(),
  );
}

async function formatShownBy(store: Store, sign: string): Promise<Format | undefined> {
  const format = FORMATS.get(nameOf(sign)) as Format;
  // A folder that cannot be listed may still be seen to be there.
  const names = await unlessRefused(store.sampleNames(sign), async () =>
    (await unlessRefused(store.stat(sign), () => undefined))?.isFolder ? [] : undefined,
  );
  return names && (format.holds === undefined || names.some((name) => format.holds?.test(name))) ? format : undefined;
}

/** Says which table `folder` is, or is in, if any. */
export async function tableAround(store: Store, folder: string): Promise<string | undefined> {
  const signs = signsFrom(folder);
  const formats = await Promise.all(signs.map((sign) => formatShownBy(store, sign)));
  const i = formats.findIndex(Boolean);
  return i < 0 ? undefined : `${parentOf(signs[i])} is ${formats[i]?.title}`;
}

function refusal(root: string, cause: string): FiresteelError {
  return new FiresteelError(
    'BAD_INPUT',
    `Cannot read ${root}: ${cause}, whose files may hold old, deleted or uncommitted rows. Have an engine that knows the ` +
      'format, such as Spark, save its rows as plain files in a folder outside it, and read those. ' +
      'To read files just as they are, give the path of each.',
  );
}

/** For a folder whose files have yet to come. A table's log, whose name starts with `_`, may be watched. */
export async function refuseIfInTable(store: Store, folder: string): Promise<void> {
  const cause = nameOf(folder).startsWith('_') ? undefined : await tableAround(store, folder);
  if (cause !== undefined) throw refusal(folder, cause);
}

/** Checks the paths of one read. It looks at each folder once, however many of them are under it. */
export class TableFinder {
  private readonly formats: Map<string, Promise<Format | undefined>> = new Map();

  constructor(private readonly isHidden: (name: string) => boolean) {}

  private formatOf(store: Store, sign: string): Promise<Format | undefined> {
    const format = this.formats.get(sign) ?? formatShownBy(store, sign);
    this.formats.set(sign, format);
    return format;
  }

  /**
   * `files` were found under `root`, and `seen` are the signs of tables that the listing passed. Without `isWhole`, the
   * listing left out some names in `root`, so the signs there are looked for too.
   */
  async check(store: Store, root: string, files: Entry[], seen: Set<string>, isWhole: boolean): Promise<void> {
    for (const [title, pattern] of BY_PATH) {
      const file = files.find(({ path }) => pattern.test(path));
      if (file !== undefined) throw refusal(root, `${file.path} is part of ${title}`);
    }
    if (files.length === 0) return;
    // A link may lead into a table.
    const real = store.kind === 'folders' ? store.realPath(root) : root;
    const toReal = (path: string): string => real + path.slice(root.length);
    const signs = [...[...seen].map(toReal), ...signsFrom(isWhole ? parentOf(real) : real)];
    const formats = await Promise.all(signs.map((sign) => this.formatOf(store, sign)));
    for (const [i, format] of formats.entries()) {
      const table = parentOf(signs[i]);
      const holdsRows = ({ path }: Entry): boolean => {
        const [first] = namesBelow(table, toReal(path)) ?? [];
        return (
          first !== undefined &&
          !format?.records?.includes(first) &&
          (first === '_change_data' || !this.isHidden(first))
        );
      };
      if (format !== undefined && files.some(holdsRows)) throw refusal(root, `${table} is ${format.title}`);
    }
  }
}
