// The task's half of finding schemas: those of the files to be read, and that of the rows to be saved.
import { emptySchema, widenNames, widenSchema } from '../formats/schema/infer.js';
import { misfitFinder, type Preference } from '../formats/schema/preferred.js';
import type { Struct } from '../formats/schema/types.js';
import type { FileSchema } from '../formats/schema/unify.js';
import type { Placed } from './files.js';
import type { RowSink, TaskEnv } from './task-env.js';

/** The same for equal schemas. */
export function schemaText(schema: Struct): string {
  return JSON.stringify(schema, (_, value) => (value instanceof Map ? [...value] : value));
}

/** Takes the schema of each file, and groups the files that have the same one. */
export function groupSchemas(_: TaskEnv): RowSink<FileSchema[]> {
  const groups: Map<string, FileSchema> = new Map();
  return {
    add(row: unknown): boolean {
      const file = row as FileSchema;
      const text = schemaText(file.schema);
      if (groups.has(text)) groups.get(text)?.paths.push(...file.paths);
      else groups.set(text, file);
      return false;
    },
    finish: () => [...groups.values()],
  };
}

/** Finds the columns of a partition's rows. With `isPlaced`, the rows are from `byFolder`. */
export function findNames(_: TaskEnv, isPlaced: boolean): RowSink<Struct> {
  const schema = emptySchema();
  return {
    add(row: unknown): boolean {
      widenNames(schema, isPlaced ? (row as Placed)[1] : row);
      return false;
    },
    finish: () => schema,
  };
}

/** Finds their types too, and for each of `preferences` the columns that some value does not fit. */
export function findTypes(
  _: TaskEnv,
  isPlaced: boolean,
  declared: Struct | undefined,
  preferences: Preference[],
): RowSink<{ schema: Struct; misfits: Set<string>[] }> {
  const schema = emptySchema();
  const misfits = preferences.map((): Set<string> => new Set());
  const finders = preferences.map((preference, i) => misfitFinder(preference, misfits[i]));
  return {
    add(placed: unknown): boolean {
      const row = isPlaced ? (placed as Placed)[1] : placed;
      widenSchema(schema, row, declared);
      for (const find of finders) find(row);
      return false;
    },
    finish: () => ({ schema, misfits }),
  };
}
