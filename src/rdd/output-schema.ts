// Chooses the columns of an output. A column's type is the first of these that there is: the one in the user's `schema`,
// the one in the table that is being added to, the one in a file that the job read, and the one that its values have.
import { type Call, capture } from '../closure/capture.js';
import { codeOf } from '../common/errors.js';
import type { SchemaFormat } from '../formats/index.js';
import { withDeclared } from '../formats/schema/declared.js';
import { emptySchema, mergeTypes } from '../formats/schema/infer.js';
import { type Preference, withPreferred } from '../formats/schema/preferred.js';
import { integerOf, type Struct, type Type } from '../formats/schema/types.js';
import { type FileSchema, unifiedSchema } from '../formats/schema/unify.js';
import { foldersOf, type Part } from '../io/commit.js';
import { filesIn } from '../io/listing.js';
import { planSplits } from '../io/splits.js';
import type { SavedPart, SaveJob } from '../kernels/files.js';
import * as kernels from '../kernels/index.js';
import type { JobRunner } from '../plan/job-runner.js';
import { storeOf } from '../stores/index.js';
import { namesBelow, parentOf } from '../stores/paths.js';
import { sourceSchemas, surveySchemas } from './file-schemas.js';
import { runJob, runKernel } from './jobs.js';
import type { Lineage } from './lineage.js';

/** How a format that has types is given them. */
export interface Typing {
  /** What reads the schema of one of its files. */
  format: SchemaFormat;
  declared: Struct | undefined;
}

/** Calls that pass rows on as they are. */
const KEEPS_ROWS = /^(\w+File|filter|repartition|coalesce|sortBy|sortWithinPartitions|distinct|sample|union)$/;
/** Calls after which a number under an old name is probably a total. */
const AGGREGATES = /^((reduce|fold|aggregate|combine|group)ByKey|groupBy|mapGroups|cogroup|groupWith)$/;

function withoutNarrowNumbers({ fields }: Struct): Struct {
  const isNarrow = (type: Type): boolean => type.kind === 'float32' || (integerOf(type)?.bits ?? 64) < 64;
  return { kind: 'struct', fields: new Map([...fields].filter(([, type]) => !isNarrow(type))) };
}

/**
 * In reverse, since each preference overrides those before it and the first file should win. A number that was computed
 * may fit an integer today and not tomorrow. So totals are doubles, and so is whatever may have been computed for a
 * table that later runs add to.
 */
async function sourcePreferences(rows: Lineage, saving: Call, isGrowing: boolean): Promise<Preference[]> {
  await rows.runner.awaitShared(() => rows.node());
  const ancestry = rows.ancestry();
  const calls = ancestry.flatMap(({ call }) => (call === saving ? [] : call.name));
  const isComputed = calls.some((name) => (isGrowing ? !KEEPS_ROWS.test(name) : AGGREGATES.test(name)));
  const schemas = new Map(
    ancestry.flatMap((lineage) => sourceSchemas.get(lineage) ?? []).map((own) => [kernels.schemaText(own), own]),
  );
  return [...schemas.values()]
    .reverse()
    .map((schema) => ({ schema: isComputed ? withoutNarrowNumbers(schema) : schema, isExact: true }));
}

export async function tableSchemas(
  runner: JobRunner,
  call: Call,
  destination: string,
  { format }: Typing,
): Promise<FileSchema[]> {
  const all = await filesIn(await storeOf(destination), destination);
  const files = all.map(({ path, size, version, inode }) => ({ path, size, version, inode }));
  const splits = planSplits(files, undefined, runner.defaultParallelism, false);
  return surveySchemas(runner, call, splits, { format, options: {} });
}

/** A table whose files disagree has none. Saving may be how it is being mended. */
function tableSchemaOf(files: FileSchema[]): Struct | undefined {
  try {
    return unifiedSchema(files, { trustsNames: true });
  } catch (error) {
    if (codeOf(error) === 'BAD_INPUT') return undefined;
    throw error;
  }
}

/** Only the names, for a format with no types. With `isPlaced`, the rows are from `byFolder`. */
export async function findNames(rows: Lineage, call: Call, isPlaced: boolean): Promise<Struct> {
  const found = await runKernel(rows, call, kernels.findNames, isPlaced);
  return found.reduce((a, b) => mergeTypes(a, b) as Struct, emptySchema());
}

/** `table` has the files that the rows are added to, or is `undefined` if the save replaces everything. */
export async function findTypes(
  rows: Lineage,
  call: Call,
  isPlaced: boolean,
  { declared }: Typing,
  table: FileSchema[] | undefined,
): Promise<Struct> {
  const preferences = await sourcePreferences(rows, call, table !== undefined);
  const existing = table && tableSchemaOf(table);
  if (existing !== undefined) preferences.push({ schema: existing, isExact: false });
  const found = await runKernel(rows, call, kernels.findTypes, isPlaced, declared, preferences);
  let type = found.reduce((a: Type, { schema }) => mergeTypes(a, schema), emptySchema());
  for (const [i, { schema }] of preferences.entries())
    type = withPreferred(type, schema, new Set(found.flatMap(({ misfits }) => [...misfits[i]])));
  return (declared === undefined ? type : withDeclared(type, declared)) as Struct;
}

/**
 * Writes the rows in the user's schema alone, which saves a cache and a pass over them, or gives `undefined` if a row
 * has more than that covers. A partial schema shows at the first row, so only one round of tasks is tried at first.
 */
export async function saveIfCovered(rows: Lineage, call: Call, job: SaveJob): Promise<SavedPart[] | undefined> {
  const shipment = capture(call, [kernels.trySaveFiles, job]);
  const partitions = [...Array((await rows.shape()).numPartitions).keys()];
  const rounds = [partitions.splice(0, rows.runner.defaultParallelism), partitions];
  const revisions: Set<number> = new Set();
  const saved: (SavedPart[] | undefined)[] = [];
  for (const round of rounds.filter(({ length }) => length > 0)) {
    const result = await runJob(rows, call, { kind: 'kernel', parcel: shipment.parcel.id }, [shipment], round);
    for (const [parts] of result.partitions) saved.push(parts as SavedPart[] | undefined);
    // If an input was recomputed differently between the rounds, their parts do not belong together.
    if (saved.includes(undefined) || revisions.add(result.revision).size > 1) return undefined;
  }
  return (saved as SavedPart[][]).flat();
}

/** Refuses new parts whose types are not those of the folders that stay. Other tools would round their values, or fail. */
export function checkFitsTable(destination: string, table: FileSchema[], schema: Struct, parts: Part[]): void {
  const replaced = foldersOf(parts);
  const isKept = (path: string): boolean => !replaced.has(namesBelow(destination, parentOf(path))?.join('/') ?? '');
  const kept = tableSchemaOf(table.filter(({ paths }) => paths.some(isKept)));
  if (kept === undefined || parts.length === 0) return;
  const remedy =
    "Map the new rows to the table's columns. To change a column's type, save the whole table to another path with that type in `schema`";
  const both = [
    { schema: kept, paths: [destination] },
    { schema, paths: ['the new rows'] },
  ];
  unifiedSchema(both, { isStrict: true, remedy });
}
