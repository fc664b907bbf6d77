// The driver's half of saving: prepares the rows, runs the tasks that write them, and commits.
import type { SaveTableOptions } from '../api/files.js';
import { type Call, showCall } from '../closure/capture.js';
import { FiresteelError } from '../common/errors.js';
import { notify, show } from '../common/text.js';
import type { WriteFormat } from '../formats/index.js';
import { badColumn } from '../formats/refusals.js';
import { emptySchema } from '../formats/schema/infer.js';
import type { Struct } from '../formats/schema/types.js';
import type { FileSchema } from '../formats/schema/unify.js';
import type { Staging } from '../io/commit.js';
import { compressionOf } from '../io/compression.js';
import { type KeptColumn, openDestination } from '../io/destination.js';
import { valueOfText } from '../io/hive.js';
import type { Marker } from '../io/marker.js';
import type { SavedPart, SaveJob } from '../kernels/files.js';
import * as kernels from '../kernels/index.js';
import { absolute, namesBelow } from '../stores/paths.js';
import { badArgument, checkChoice, checkNames, checkStorePath, checkSwitches } from './arguments.js';
import { runKernel } from './jobs.js';
import type { Lineage } from './lineage.js';
import { checkFitsTable, findNames, findTypes, saveIfCovered, type Typing, tableSchemas } from './output-schema.js';
import { coalesced, groupedInPlace, inOnePartition, kernelStep } from './recipes.js';

export interface Saving {
  format: WriteFormat;
  /** The first is the default. */
  compressions: string[];
  extension: string;
  /** Whether gzip is of the whole file, whose name then has to say so. */
  isText?: boolean;
  /** With either of these, the rows are gone through before any is written: for their columns, or their types too. */
  needsNames?: boolean;
  typing?: Typing;
  /** The format's own options, given what was found and the columns that go in the folders' names. */
  optionsFor?(found: Struct, partitionBy: string[]): object;
}

type Class = abstract new (...args: never) => object;

const MAX_PARTITION_COLUMNS = 30;
/** So that a program can read back its own instances without naming their classes. */
const savedClasses: Map<string, Class[]> = new Map();

export function classesSavedUnder(path: string): Class[] {
  return [...savedClasses].flatMap(([saved, classes]) =>
    (namesBelow(saved, path) ?? namesBelow(path, saved)) ? classes : [],
  );
}

function kindsOf(columns: string[], parts: SavedPart[], kept: KeptColumn[]): Marker['partitionBy'] {
  if (columns.length === 0) return undefined;
  return columns.map((name, i) => {
    const seen = parts.map(({ kinds }) => kinds[i]);
    if (seen.length > 0 && seen.every((kind) => kind === 'absent')) {
      throw new FiresteelError('BAD_ARGUMENT', `No row has the partitionBy column ${name}. Check its spelling.`);
    }
    const [kind = null, other] = new Set(
      [kept[i]?.kind, ...seen].flatMap((own) => (own && own !== 'absent' ? own : [])),
    );
    const misfit = [...(kept[i]?.texts ?? [])].find((text) => kind !== null && valueOfText(text, kind) === undefined);
    if (misfit !== undefined && other === undefined) {
      throw badColumn(
        [name],
        `has ${kind}s, and the folder for ${show(misfit)} is there already`,
        'Map its values to strings of that form.',
      );
    }
    if (other === undefined) return [name, kind];
    throw badColumn([name], `names folders, and has both ${kind}s and ${other}s`, 'Map its values to one type.');
  });
}

function reportEscapes(call: Call, parts: SavedPart[]): void {
  const count = parts.reduce((sum, { escapedCount = 0 }) => sum + escapedCount, 0);
  if (count === 0) return;
  notify(
    `${showCall(call)} put an apostrophe before ${count} ${count === 1 ? 'cell' : 'cells'} that a spreadsheet would run ` +
      'as a formula. csvFile drops it, and other tools keep it. To write such cells as they are, set escapeFormulas: false.',
  );
}

/** A cache of its own, so that the user's code runs once and in parallel, however the rows are gone through. */
async function withCopy<T>(rows: Lineage, call: Call, use: (copy: Lineage) => Promise<T>): Promise<T> {
  if (rows.level !== undefined) return use(rows);
  const copy = coalesced(rows, call, Infinity);
  copy.setLevel('MEMORY_AND_DISK');
  return use(copy).finally(() => copy.setLevel(undefined));
}

export async function save(
  lineage: Lineage,
  call: Call,
  path: string | URL,
  options: SaveTableOptions<string>,
  how: Saving,
): Promise<void> {
  const destination = absolute(checkStorePath(call, path), process.cwd());
  const { overwrite = false, singleFile: isSingleFile = false } = options;
  const named = how.isText === true && isSingleFile ? compressionOf(destination) : undefined;
  const isNamedGzip = named === 'gzip';
  if (named !== undefined && !isNamedGzip)
    throw badArgument(call, `a plain name or one that ends in .gz, as it does not write ${named}`, path);
  const compression = checkChoice(
    call,
    'compression',
    options.compression ?? (isNamedGzip ? 'gzip' : how.compressions[0]),
    how.compressions,
  );
  const isGzipped = how.isText === true && compression === 'gzip';
  const partitionBy = checkNames(call, 'partitionBy', options.partitionBy ?? []);
  const isPlaced = partitionBy.length > 0;
  checkSwitches(call, options, 'singleFile');
  checkChoice(call, 'overwrite', overwrite, isPlaced ? [true, false, 'partitions'] : [true, false]);
  if (partitionBy.length > MAX_PARTITION_COLUMNS || partitionBy.includes('')) {
    throw badArgument(
      call,
      `at most ${MAX_PARTITION_COLUMNS} columns, each with a name, in \`partitionBy\``,
      partitionBy,
    );
  }
  if (isSingleFile && isPlaced)
    throw new FiresteelError('BAD_ARGUMENT', `${showCall(call)} takes \`singleFile\` or \`partitionBy\`, not both.`);
  if (isSingleFile && isGzipped !== isNamedGzip)
    throw badArgument(call, 'a name that ends in .gz for a gzip file, and for no other', path);

  const { runner } = lineage;
  const { numPartitions } = await lineage.shape();
  const shapes = await Promise.all(lineage.ancestry().map((ancestor) => ancestor.shape()));
  const inputs = [
    ...shapes.flatMap(({ files = [] }) => files),
    runner.folders.scratch,
    runner.folders.checkpointRoot ?? [],
  ].flat();
  const { output, exists, kept } = await openDestination({ destination, overwrite, isSingleFile }, partitionBy, inputs);
  const placed = isPlaced ? kernelStep(lineage, call, 'map', kernels.byFolder, [partitionBy]) : lineage;
  const { typing } = how;

  const jobFor = (staging: Staging, columns: Struct): SaveJob => ({
    format: how.format,
    options: { compression, isSingleFile, ...how.optionsFor?.(columns, partitionBy) },
    staging,
    digits: Math.max(5, String(numPartitions - 1).length),
    extension: how.extension + (isGzipped ? '.gz' : ''),
    isPlaced,
  });
  const write = async (rows: Lineage, staging: Staging): Promise<SavedPart[]> => {
    let table: FileSchema[] | undefined;
    if (typing !== undefined && overwrite === 'partitions')
      table = exists ? await tableSchemas(runner, call, destination, typing) : [];
    let columns = emptySchema();
    if (typing !== undefined) columns = await findTypes(rows, call, isPlaced, typing, table);
    else if (how.needsNames) columns = await findNames(rows, call, isPlaced);
    const arranged = isSingleFile ? inOnePartition(rows, call) : isPlaced ? groupedInPlace(rows, call) : rows;
    const parts = (await runKernel(arranged, call, kernels.saveFiles, jobFor(staging, columns))).flat();
    if (table !== undefined) checkFitsTable(destination, table, columns, parts);
    return parts;
  };
  const isGathered = isSingleFile && numPartitions !== 1;
  const isCopied = typing !== undefined || how.needsNames || isGathered;
  // Rows that are gathered or grouped have all been computed before the first is written, which is too late to start again.
  const declared = isGathered || isPlaced || how.format === 'sequence' ? undefined : typing?.declared;
  await runner.folders.withGuard(output, async () => {
    const staging = await output.begin(exists);
    const parts =
      (declared && (await saveIfCovered(placed, call, jobFor(staging, declared)))) ??
      (await (isCopied ? withCopy(placed, call, (rows) => write(rows, staging)) : write(placed, staging)));
    await output.commit(parts, { partitionBy: kindsOf(partitionBy, parts, kept) });
    reportEscapes(call, parts);
  });
  const types = [...(await lineage.node()).classes].flatMap(({ classes }) =>
    classes.map(({ type }) => type as unknown as Class),
  );
  if (how.format === 'objects' && types.length > 0) savedClasses.set(destination, types);
}
