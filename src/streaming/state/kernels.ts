// The task's half of the operators that keep state. Each has two parents: one row that says where the partition's state is,
// and the batch's rows in the order of their keys. It writes new files, and gives one row that names them.
import type { State } from '../../api/streaming.js';
import { keyText } from '../../codec/key.js';
import type { RowWriter } from '../../formats/format.js';
import { loadObjectWriter } from '../../formats/objects.js';
import { type NewFile, newFile } from '../../io/new-file.js';
import { promised } from '../../kernels/checks.js';
import type { Source } from '../../kernels/sources.js';
import type { Input, RowSink, TaskEnv } from '../../kernels/task-env.js';
import { childOf } from '../../stores/paths.js';
import { type DataFile, type DataPlace, newDataName } from '../checkpoint/data-folder.js';
import { type RunFile, RunWriter } from './run.js';
import { Codec, Table } from './table.js';

/** The state of one partition. */
export interface Stored {
  runs: RunFile[];
  /** Keyed by `[time, key]`, for each key that can time out. */
  timers?: RunFile[];
}

export interface Given extends Stored {
  place: DataPlace;
  /** The time of the batch, or the watermark; and what that was before. */
  nowMs: number;
  beforeMs: number;
  /** Whether the watermark has been put back since `beforeMs`. */
  isRewound: boolean;
}

export interface Result extends Stored {
  rows: DataFile[];
}

type UserFunction = (...args: unknown[]) => unknown;
/** A key's state, when it had its last row, and when its timer is set for. */
type Entry = [state: unknown, touchedMs: number, timerMs?: number];

const TIMERS_AT_ONCE = 50_000;

/** Writes rows as an object file. With no rows there is no file. */
export function storeRows(task: TaskEnv, place: DataPlace): RowSink<DataFile[]> {
  const stored = { name: newDataName('objects'), size: 0 };
  let open: { file: NewFile; writer: RowWriter } | undefined;
  return {
    add(row: unknown): boolean {
      if (open === undefined) {
        const file = newFile(childOf(place.path, stored.name), task.streams, { ...place, isPublished: true });
        task.onEnd(file.close);
        const writer = loadObjectWriter(
          { compression: 'none' },
          task,
        )((bytes) => {
          stored.size += bytes.length;
          file.write(bytes);
        });
        open = { file, writer };
      }
      open.writer.add(row);
      return false;
    },
    finish(): DataFile[] {
      open?.writer.finish();
      open?.file.finish();
      return open === undefined ? [] : [stored];
    },
  };
}

async function opened<Row>(task: TaskEnv, [description, rows]: Input[]): Promise<[Given, Iterable<Row>, Codec]> {
  const [given] = await description.iterable(task.label);
  return [given as Given, ((await rows?.iterable(task.label)) ?? []) as Iterable<Row>, new Codec(task)];
}

function checked<T>(task: TaskEnv, result: T): T {
  if (result instanceof Promise) throw promised(result, task.label);
  return result;
}

/** Sorts after every key `[time, …]` up to that time. */
function after(timeMs: number): string {
  return `${keyText([timeMs]).slice(0, -1)}\xff`;
}

/** Every key is visited, so the old run is read straight into a new one. */
export async function updateAll(task: TaskEnv, inputs: Input[], update: UserFunction): Promise<Source> {
  const [{ place, runs }, groups, codec] = await opened<[unknown, unknown[]]>(task, inputs);
  const [old, writer] = [new Table(task, place, runs).scan(), new RunWriter(task, place)];
  const visit = (text: string, values: unknown[]): void => {
    const isKnown = old.key === text;
    const state = checked(task, update(values, isKnown ? codec.decode(old.value) : undefined));
    if (state !== undefined) writer.add(text, codec.encode(state));
    if (isKnown) old.next();
  };
  for (const [key, values] of groups) {
    const text = keyText(key);
    while (old.key !== undefined && old.key < text) visit(old.key, []);
    visit(text, values);
  }
  while (old.key !== undefined) visit(old.key, []);
  return task.rowsFrom([{ runs: writer.finish(), rows: [] } satisfies Result]);
}

/** The pairs of a key and its state. */
export async function readState(task: TaskEnv, inputs: Input[], hasTimes: boolean): Promise<Source> {
  const [{ place, runs }, , codec] = await opened(task, inputs);
  const cursor = new Table(task, place, runs).scan();
  return {
    next(): boolean {
      while (cursor.key !== undefined && cursor.value === '') cursor.next();
      return cursor.key !== undefined;
    },
    row(): unknown {
      const [key, value] = [codec.decodeKey(cursor.key as string), codec.decode(cursor.value)];
      cursor.next();
      return [key, hasTimes ? (value as Entry)[0] : value];
    },
  };
}

class KeyState implements State<unknown> {
  isHeld = false;
  value: unknown;

  exists(): boolean {
    return this.isHeld;
  }

  get(): unknown {
    return this.value;
  }

  update(value: unknown): void {
    this.isHeld = true;
    this.value = value;
  }

  remove(): void {
    this.isHeld = false;
    this.value = undefined;
  }
}

/** A key has one timer. It is not moved by each row, but set again when it fires early. */
export async function mapTouched(
  task: TaskEnv,
  inputs: Input[],
  map: UserFunction,
  onTimeout: UserFunction | undefined,
  timeoutMs: number | undefined,
): Promise<Source> {
  const [given, groups, codec] = await opened<[unknown, Iterable<unknown>]>(task, inputs);
  const { place, nowMs } = given;
  const [table, timers] = [
    new Table(task, place, given.runs),
    new Table(task, place, given.timers ?? [], after(given.beforeMs)),
  ];
  const output = storeRows(task, { ...place, isDurable: false });
  const emit = (row: unknown): unknown => checked(task, row) !== undefined && output.add(row);
  const setTimer = (key: unknown, timerMs: number): number => {
    timers.put(keyText([timerMs, key]), '1');
    return timerMs;
  };

  for (const [key, values] of groups) {
    const text = keyText(key);
    const stored = table.get(text);
    const [value, , timerMs] = stored === undefined ? [] : (codec.decode(stored) as Entry);
    const state = Object.assign(new KeyState(), { isHeld: stored !== undefined, value });
    for (const item of values) emit(map(key, item, state));
    if (!state.isHeld) {
      if (stored !== undefined) table.put(text);
    } else if (timeoutMs !== undefined) {
      table.put(
        text,
        codec.encode([state.value, nowMs, timerMs ?? setTimer(codec.decodeKey(text), nowMs + timeoutMs)]),
      );
    } else table.put(text, codec.encode([state.value]));
  }

  const limit = after(nowMs);
  for (const due = timers.scan(); due.key !== undefined && due.key < limit; ) {
    const fired: [text: string, timerMs: number][] = [];
    for (; due.key !== undefined && due.key < limit && fired.length < TIMERS_AT_ONCE; due.next()) {
      const [timerMs, key] = codec.decodeKey(due.key) as [number, unknown];
      fired.push([keyText(key), timerMs]);
    }
    table.flush();
    for (const [text, timerMs] of fired.sort(([a], [b]) => (a < b ? -1 : Number(a > b)))) {
      const stored = table.get(text);
      const [value, touchedMs, ownMs] = stored === undefined ? [] : (codec.decode(stored) as Entry);
      // The key has been removed since that timer was set.
      if (ownMs !== timerMs || touchedMs === undefined) continue;
      const [key, dueMs] = [codec.decodeKey(text), touchedMs + (timeoutMs as number)];
      table.put(text, dueMs > nowMs ? codec.encode([value, touchedMs, setTimer(key, dueMs)]) : undefined);
      if (dueMs <= nowMs) emit(onTimeout?.(key, value));
    }
  }
  timers.raiseFloor(limit);
  return task.rowsFrom([{ runs: table.flush(), timers: timers.flush(), rows: output.finish() } satisfies Result]);
}

/** The keys are `[end of the window, key]`, so the windows that the watermark has passed come first. */
export async function reduceWindows(
  task: TaskEnv,
  inputs: Input[],
  reduce: UserFunction,
  windowMs: number,
): Promise<Source> {
  const [{ place, runs, nowMs, beforeMs, isRewound }, pairs, codec] = await opened<[unknown, unknown]>(task, inputs);
  const table = new Table(task, place, runs, after(beforeMs));
  if (isRewound) table.removeFloor();
  for (const [key, value] of pairs) {
    const text = keyText(key);
    const stored = table.get(text);
    table.put(text, codec.encode(stored === undefined ? value : checked(task, reduce(codec.decode(stored), value))));
  }
  table.flush();
  const [output, limit] = [storeRows(task, { ...place, isDurable: false }), after(nowMs)];
  for (const cursor = table.scan(); cursor.key !== undefined && cursor.key < limit; cursor.next()) {
    const [endMs, key] = codec.decodeKey(cursor.key) as [number, unknown];
    output.add({ key, startMs: endMs - windowMs, endMs, value: codec.decode(cursor.value) });
  }
  table.raiseFloor(limit);
  return task.rowsFrom([{ runs: table.flush(), rows: output.finish() } satisfies Result]);
}
