// The state of one partition: a few sorted runs, of which the later win. A batch adds a run with the keys that it changed,
// merged with those before it that are not much larger. So there are about log(keys) runs, and a change costs about
// log(keys) writes over time, however many keys there are. Runs never change, so a task can be run again on any executor.
import { ByteReader, ByteWriter } from '../../codec/bytes.js';
import { readKey } from '../../codec/key.js';
import { ValueReader } from '../../codec/value-reader.js';
import { ValueWriter } from '../../codec/value-writer.js';
import { FiresteelError } from '../../common/errors.js';
import { MB } from '../../common/text.js';
import { byName } from '../../formats/objects.js';
import type { TaskEnv } from '../../kernels/task-env.js';
import type { DataPlace } from '../checkpoint/data-folder.js';
import { type Cursor, RunCursor, type RunFile, RunWriter } from './run.js';

const REMOVED = '';
const MERGE_RATIO = 2;
const MAX_CHANGE_BYTES = 16 * MB;
const ENTRY_OVERHEAD = 120;

/** Keys and values to and from the strings that runs hold. Classes are stored by name. */
export class Codec {
  private readonly writer: ValueWriter;
  private readonly reader: ValueReader;
  private readonly scratch: ByteWriter = new ByteWriter();
  private readonly keys: ByteReader = new ByteReader();

  constructor({ classes, label }: TaskEnv) {
    const find = (name: unknown): object => {
      const type = classes.named(name);
      if (type !== undefined) return type;
      const remedy = `Give the StreamingContext { classes: [${name}] }.`;
      throw new FiresteelError('BAD_INPUT', `The state of ${label} has instances of the class ${name}. ${remedy}`);
    };
    this.writer = new ValueWriter(byName(classes));
    this.reader = new ValueReader({ find });
  }

  encode(value: unknown): string {
    const { out } = this.writer;
    out.length = 0;
    this.writer.write(value);
    return out.length > 4 ? out.bytes.toString('latin1', 0, out.length) : shortText(out);
  }

  private load(text: string, input: ByteReader): ByteReader {
    const { scratch } = this;
    scratch.reserve(text.length);
    const { bytes } = scratch;
    if (text.length > 32) bytes.write(text, 'latin1');
    else for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return input.reset(bytes, text.length);
  }

  decode(text: string): unknown {
    this.load(text, this.reader.input);
    return this.reader.read();
  }

  decodeKey(text: string): unknown {
    return readKey(this.load(text, this.keys));
  }
}

function shortText({ bytes, length }: ByteWriter): string {
  let text = '';
  for (let i = 0; i < length; i++) text += String.fromCharCode(bytes[i]);
  return text;
}

/** The entries of several cursors. Where they share a key, the last one's counts. */
function merged(cursors: Cursor[]): Cursor {
  if (cursors.length === 1) return cursors[0];
  const cursor: Cursor = {
    key: '',
    value: '',
    next(): void {
      const passed = cursor.key;
      cursor.key = undefined;
      for (const own of cursors) {
        if (own.key === passed) own.next();
        if (own.key === undefined || (cursor.key !== undefined && own.key > cursor.key)) continue;
        cursor.key = own.key;
        cursor.value = own.value;
      }
    },
  };
  cursor.next();
  return cursor;
}

function cursorOver(entries: [string, string][]): Cursor {
  let at = 0;
  const cursor: Cursor = {
    key: undefined,
    value: '',
    next(): void {
      [cursor.key, cursor.value] = entries[at++] ?? [undefined, ''];
    },
  };
  cursor.next();
  return cursor;
}

export class Table {
  private changes: [key: string, value: string][] = [];
  private changeBytes = 0;
  private finders: RunCursor[] | undefined;

  /** Keys before `floor` are no longer wanted. */
  constructor(
    private readonly task: TaskEnv,
    private readonly place: DataPlace,
    private runs: RunFile[],
    private floor = '',
  ) {}

  private open(runs: RunFile[]): RunCursor[] {
    return runs.map((run) => new RunCursor(this.task, this.place, run));
  }

  /** Between flushes, keys have to be asked for in order. It does not see what has been put since the last. */
  get(key: string): string | undefined {
    this.finders ??= this.open(this.runs).reverse();
    for (const cursor of this.finders) {
      cursor.seek(key);
      if (cursor.key === key) return cursor.value || undefined;
    }
    return undefined;
  }

  /** Each key at most once between flushes. Without a value, it is removed. */
  put(key: string, value: string = REMOVED): void {
    this.changes.push([key, value]);
    this.changeBytes += key.length + value.length + ENTRY_OVERHEAD;
    if (this.changeBytes > Math.min(MAX_CHANGE_BYTES, this.task.heapBytes / 8)) this.flush();
  }

  /** All the entries as of the last flush, removals included. */
  scan(runs: RunFile[] = this.runs, ...later: Cursor[]): Cursor {
    const cursors = this.open(runs);
    for (const cursor of cursors) cursor.seek(this.floor);
    return merged([...cursors, ...later]);
  }

  flush(): RunFile[] {
    const { runs } = this;
    const changes = this.changes.sort(([a], [b]) => (a < b ? -1 : 1));
    for (const cursor of this.finders ?? []) cursor.close();
    Object.assign(this, { changes: [], changeBytes: 0, finders: undefined });
    if (changes.length === 0) return runs;
    let kept = runs.length;
    for (let entries = changes.length; kept > 0 && runs[kept - 1].entries <= MERGE_RATIO * entries; )
      entries += runs[--kept].entries;
    return this.merge(kept, changes);
  }

  /** Replaces all but the first `kept` runs with one, which has the changes too. */
  private merge(kept: number, changes: [string, string][]): RunFile[] {
    const { runs } = this;
    const writer = new RunWriter(this.task, this.place);
    for (const cursor = this.scan(runs.slice(kept), cursorOver(changes)); cursor.key !== undefined; cursor.next()) {
      if (cursor.value !== REMOVED || kept > 0) writer.add(cursor.key, cursor.value);
    }
    this.runs = [...runs.slice(0, kept), ...writer.finish()];
    return this.runs;
  }

  /** Takes keys before the floor again. The entries that had been given up are removed first, or they would come back. */
  removeFloor(): void {
    this.merge(0, []);
    this.floor = '';
  }

  /** Gives up the keys before `floor`. Their entries go when their runs are next merged, or when a run has no others. */
  raiseFloor(floor: string): void {
    this.floor = floor;
    const cursors = this.open(this.runs);
    this.runs = this.runs.filter((_, i) => cursors[i].lastKey >= floor);
    for (const cursor of cursors) cursor.close();
  }
}
