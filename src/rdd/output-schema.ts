// Chooses the columns of an output. A column's type is the first of these that there is: the one in the user's `schema`,
// the one in the table that is being added to, the one in a file that the job read, and the one that its values have.
import { type Call, capture } from '../closure/capture.js';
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

/** The calls after which a number under an old name is probably a total, and may outgrow its type on another day. */
const AGGREGATES = /^((reduce|fold|aggregate|combine|group)ByKey|groupBy|mapGroups|cogroup|groupWith)$/;

function withoutNarrowNumbers({ fields }: Struct): Struct {
  const isNarrow = (type: Type): boolean => type.kind === 'float32' || (integerOf(type)?.bits ?? 64) < 64;
  return { kind: 'struct', fields: new Map([...fields].filter(([, type]) => !isNarrow(type))) };
}

/** The columns that an earlier file has come last, and so win. */
async function sourcePreferences(rows: Lineage): Promise<Preference[]> {
  await rows.runner.awaitShared(() => rows.node());
  const ancestry = rows.ancestry();
  const isAggregated = ancestry.some(({ call }) => AGGREGATES.test(call.name));
  const schemas = new Map(
    ancestry.flatMap((lineage) => sourceSchemas.get(lineage) ?? []).map((own) => [kernels.schemaText(own), own]),
  );
  return [...schemas.values()]
    .reverse()
    .map((schema) => ({ schema: isAggregated ? withoutNarrowNumbers(schema) : schema, isExact: true }));
}

/** The schema of one file from each folder of a table. */
export async function tableSchemas(
  runner: JobRunner,
  call: Call,
  destination: string,
  { format }: Typing,
): Promise<FileSchema[]> {
  const all = await filesIn(await storeOf(destination), destination);
  const files = new Map(all.map(({ path, size, version, inode }) => [parentOf(path), { path, size, version, inode }]));
  const splits = planSplits([...files.values()], undefined, runner.defaultParallelism, false);
  return surveySchemas(runner, call, splits, { format, options: {} });
}

/** Only the names, for a format with no types. With `isPlaced`, the rows are from `byFolder`. */
export async function findNames(rows: Lineage, call: Call, isPlaced: boolean): Promise<Struct> {
  const found = await runKernel(rows, call, kernels.findNames, isPlaced);
  return found.reduce((a, b) => mergeTypes(a, b) as Struct, emptySchema());
}

export async function findTypes(
  rows: Lineage,
  call: Call,
  isPlaced: boolean,
  { declared }: Typing,
  table: FileSchema[],
): Promise<Struct> {
  const preferences = [
    ...(await sourcePreferences(rows)),
    ...new Map(table.map(({ schema }) => [kernels.schemaText(schema), { schema, isExact: false }])).values(),
  ];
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

/** Refuses new parts that could not be read together with the folders of the table that they leave. */
export function checkFitsTable(destination: string, table: FileSchema[], schema: Struct, parts: Part[]): void {
  const replaced = foldersOf(parts);
  const isKept = (path: string): boolean => !replaced.has(namesBelow(destination, parentOf(path))?.join('/') ?? '');
  const added = { schema, paths: ['the new rows'] };
  for (const own of parts.length === 0 ? [] : table) {
    const paths = own.paths.filter(isKept);
    const remedy = "Map the new rows to the table's columns, or write all of it again with { overwrite: true }";
    if (paths.length > 0) unifiedSchema([{ ...own, paths }, added], { remedy });
  }
}
