// The task's half of reading and saving files.
import type { Reader, RowWriter, WriterLoader } from '../formats/format.js';
import { READERS, type ReadFormat, SCHEMA_READERS, WRITERS, type WriteFormat } from '../formats/index.js';
import { asRecord } from '../formats/refusals.js';
import { SchemaTooNarrow } from '../formats/schema/columns.js';
import { conformed } from '../formats/schema/conform.js';
import type { Part, Staging } from '../io/commit.js';
import { loadDecodersFor } from '../io/decompress.js';
import { placeOf, type Sighting } from '../io/hive.js';
import { type NewFile, newFile } from '../io/new-file.js';
import { OpenFile } from '../io/open-file.js';
import type { FileRange } from '../io/splits.js';
import { childOf } from '../stores/paths.js';
import { asPair } from './checks.js';
import { ArraySource, type Source } from './sources.js';
import type { RowSink, TaskEnv } from './task-env.js';

/** Small remote files are fetched this many ahead, so that a task does not wait for each in turn. */
const FILES_AHEAD = 8;
/** These expand a file whose name says that it is compressed. */
const TEXTUAL: ReadFormat[] = ['text', 'wholeText', 'jsonl', 'csv', 'csvSchema', 'edgeList', 'libsvm'];

export async function readFiles(
  task: TaskEnv,
  ranges: FileRange[],
  format: ReadFormat,
  options: object,
): Promise<Source> {
  const read = (await READERS[format]()) as Reader<object>;
  if (TEXTUAL.includes(format)) await loadDecodersFor(ranges);
  const hasColumns = ranges.some(({ file }) => file.columns?.length);
  const { withFolderColumns } = hasColumns ? await import('../formats/folder-columns.js') : {};
  const context = { heapBytes: task.heapBytes, onBytes: task.noteInput, onSkipped: task.noteSkipped };
  function* batches(): Generator<unknown[]> {
    const opened: OpenFile[] = [];
    try {
      for (const [i, { file, start, end }] of ranges.entries()) {
        for (const ahead of ranges.slice(i + opened.length, i + FILES_AHEAD))
          opened.push(new OpenFile(ahead.file, task.streams, !TEXTUAL.includes(format)));
        const rows = read(
          opened[0],
          start,
          end,
          {
            ...options,
            folderColumns: file.columns?.map(([name]) => name),
            missingColumns: file.change?.to === 'struct' ? file.change.missing : [],
          },
          context,
        );
        if (format in SCHEMA_READERS) yield [...rows].flat().map((schema) => ({ schema, paths: [file.path] }));
        else {
          const placed = withFolderColumns?.(rows, file, format === 'csv', options) ?? rows;
          yield* file.change === undefined ? placed : conformed(placed, file.path, file.change);
        }
        opened.shift()?.close();
      }
    } finally {
      for (const file of opened) file.close();
    }
  }
  const source = batches();
  task.onEnd(() => source.return(undefined));
  return new ArraySource(source);
}

/** A row without its partition columns, after the JSON of its `placeOf`. */
export type Placed = [place: string, rest: object];

export function byFolder(_: TaskEnv, columns: string[]): (row: unknown) => Placed {
  let last: { values: unknown[]; place: string } | undefined;
  return (row) => {
    const record = asRecord(row);
    const values = columns.map((name) => (Object.hasOwn(record, name) ? record[name] : undefined));
    if (!last?.values.every((value, i) => typeof value !== 'object' && value === values[i])) {
      last = { values, place: JSON.stringify(placeOf(columns, values)) };
    }
    const rest = Object.fromEntries(Object.entries(record).filter(([name]) => !columns.includes(name)));
    return [last.place, Object.setPrototypeOf(rest, Object.getPrototypeOf(record))];
  };
}

/** A SequenceFile is read and written as a table of two columns. */
export function pairOfColumns(_: TaskEnv): (row: { key: unknown; value: unknown }) => [unknown, unknown] {
  return (row) => [row.key, row.value];
}

export function columnsOfPair(task: TaskEnv): (row: unknown) => object {
  return (row) => {
    const [key, value] = asPair(row, task.label);
    return { key, value };
  };
}

export interface SaveJob {
  format: WriteFormat;
  options: object;
  staging: Staging;
  /** The number of a part has this many digits, so that the names sort in the order of the partitions. */
  digits: number;
  extension: string;
  /** The rows are from `byFolder`, and those of a folder come together. */
  isPlaced: boolean;
}

export type SavedPart = Part & { kinds: Sighting[]; escapedCount?: number };

export async function saveFiles(
  task: TaskEnv,
  { format, options, staging, digits, extension, isPlaced }: SaveJob,
): Promise<RowSink<SavedPart[]>> {
  const start = await ((await WRITERS[format]()) as WriterLoader<object>)(options, task);
  const parts: SavedPart[] = [];
  let current: { place: string; file: NewFile; writer: RowWriter } | undefined;

  const finishFile = (): void => {
    if (current === undefined) return;
    current.writer.finish();
    Object.assign(parts[parts.length - 1], {
      receipt: current.file.finish(),
      escapedCount: current.writer.escapedCount,
    });
  };
  const startFile = (place: string): RowWriter => {
    finishFile();
    const [folder, suffix, kinds]: ReturnType<typeof placeOf> = JSON.parse(place);
    const tag = 'tag' in staging ? `-${staging.tag}` : '';
    const name = `${folder && `${folder}/`}part-${String(task.partition).padStart(digits, '0')}${tag}${suffix}${extension}`;
    let path: string;
    if ('attempts' in staging) path = childOf(staging.attempts, `${task.taskId}-${parts.length}`);
    else path = staging.tag === undefined ? staging.destination : childOf(staging.destination, name);
    const file = newFile(path, task.streams, { isDurable: 'isDurable' in staging && staging.isDurable });
    parts.push({ name, path, receipt: '', kinds });
    task.onEnd(file.close);
    current = { place, file, writer: start(file.write) };
    return current.writer;
  };

  let writer = isPlaced ? undefined : startFile('["","",[]]');
  return {
    add(row: unknown): boolean {
      if (isPlaced && (row as Placed)[0] !== current?.place) writer = startFile((row as Placed)[0]);
      writer?.add(isPlaced ? (row as Placed)[1] : row);
      return false;
    },
    finish(): SavedPart[] {
      finishFile();
      return parts;
    },
  };
}

/** Like `saveFiles`, but it stops and gives `undefined` at the first row that the user's schema does not cover. */
export async function trySaveFiles(task: TaskEnv, job: SaveJob): Promise<RowSink<SavedPart[] | undefined>> {
  const sink = await saveFiles(task, job);
  let isCovered = true;
  return {
    add(row: unknown): boolean {
      try {
        return sink.add(row);
      } catch (error) {
        if (!(error instanceof SchemaTooNarrow)) throw error;
        isCovered = false;
        return true;
      }
    },
    finish: () => (isCovered ? sink.finish() : undefined),
  };
}
