// Regular rows as columns: every number at one place in the rows goes in one array, and a list is its lengths and
// its elements. A decoder generated for the layout (see `column-reader.ts`) then rebuilds a row with one literal.
//
//   batch   COLUMNAR, the layout as JSON, the number of rows, then each buffer: its length, padding to 8, its bytes
import { ByteWriter, bufferOf } from './bytes.js';
import { ClassTable } from './classes.js';
import { isDense, isRecord, type Properties } from './objects.js';
import { RESERVED } from './tags.js';
import { ValueWriter } from './value-writer.js';

/** The first byte of a batch of columns. No row starts with it. */
export const COLUMNAR: number = RESERVED;

/** Leaves and lists have one buffer each, and a typed array two, in the order of a walk from the root. */
export type Layout =
  | 'int32'
  | 'float64'
  /** Strings, or a mix of primitives, each with its tag. */
  | 'tagged'
  | { list: Layout; length?: number }
  | { tuple: Layout[] }
  | { record: Layout[]; names: string[] }
  | { typed: string };

const MAX_COLUMNS = 128;
const MAX_DEPTH = 8;
const MAX_TUPLE_LENGTH = 8;
const MAX_LITERAL_LENGTH = 16;
const SCAN_LIMIT = 16;
const TYPED_ARRAY = /^(Float(32|64)|(Uint|Int)(8|16|32)|Big(Uint|Int)64)Array$/;
const NO_CLASSES = new ClassTable();

interface Column {
  /** Returns false for a value that does not fit, perhaps having written a part of it. */
  add(value: unknown): boolean;
  /** Moves its buffers to `out`. */
  finish(out: ByteWriter): Layout;
}

function isPrimitive(value: unknown): boolean {
  return value === null || (typeof value !== 'object' && typeof value !== 'function' && typeof value !== 'symbol');
}

function writeBuffer(out: ByteWriter, bytes: Uint8Array): void {
  out.count(bytes.length);
  while (out.length % 8 !== 0) out.byte(0);
  out.raw(bytes);
}

class Leaf implements Column {
  /** It has met something other than a number, and should hold tagged values from the next batch on. */
  isTooNarrow = false;
  private readonly out: ByteWriter;
  private readonly tagged: ValueWriter;

  constructor(
    private readonly table: Columns,
    public isNumeric: boolean,
  ) {
    this.out = table.newBuffer();
    this.tagged = new ValueWriter(NO_CLASSES, this.out);
  }

  add(value: unknown): boolean {
    if (this.isNumeric && typeof value === 'number') {
      this.out.float64(value);
      return true;
    }
    if (!isPrimitive(value)) return false;
    this.isTooNarrow = this.isNumeric;
    if (this.isNumeric) return false;
    this.tagged.value(value);
    this.table.heapOverhead += 24;
    return true;
  }

  /** Adds the numbers that the list starts with, and returns how many they are. */
  addNumbers(list: unknown[]): number {
    if (!this.isNumeric) return 0;
    const { out } = this;
    out.reserve(8 * list.length);
    const { view, length: start } = out;
    let count = 0;
    for (; count < list.length; count++) {
      const value = list[count];
      if (typeof value !== 'number') break;
      view.setFloat64(start + 8 * count, value, true);
    }
    out.length = start + 8 * count;
    return count;
  }

  finish(out: ByteWriter): Layout {
    const { buffer, byteOffset } = this.out.bytes;
    const numbers = new Float64Array(buffer, byteOffset, this.isNumeric ? this.out.length / 8 : 0);
    const areWhole = this.isNumeric && numbers.every((value) => Object.is(value | 0, value));
    this.table.heapOverhead += 8 * numbers.length;
    writeBuffer(out, areWhole ? bufferOf(new Int32Array(numbers)) : this.out.written());
    return areWhole ? 'int32' : this.isNumeric ? 'float64' : 'tagged';
  }
}

class List implements Column {
  private readonly lengths: ByteWriter;

  constructor(
    private readonly table: Columns,
    private readonly element: Column,
  ) {
    this.lengths = table.newBuffer();
  }

  add(value: unknown): boolean {
    if (!this.table.isNewArray(value)) return false;
    this.lengths.int32(value.length);
    const added = this.element instanceof Leaf ? this.element.addNumbers(value) : 0;
    for (let i = added; i < value.length; i++) if (!this.element.add(value[i])) return false;
    return true;
  }

  finish(out: ByteWriter): Layout {
    const lengths = new Int32Array(this.lengths.bytes.buffer, this.lengths.bytes.byteOffset, this.lengths.length / 4);
    const [first] = lengths;
    const isFixed = this.element instanceof Leaf && first <= MAX_LITERAL_LENGTH && lengths.every((n) => n === first);
    writeBuffer(out, this.lengths.written().subarray(0, isFixed ? 0 : undefined));
    return { list: this.element.finish(out), length: isFixed ? first : undefined };
  }
}

class Tuple implements Column {
  constructor(
    private readonly table: Columns,
    private readonly items: Column[],
  ) {}

  add(value: unknown): boolean {
    if (!this.table.isNewArray(value) || value.length !== this.items.length) return false;
    for (let i = 0; i < value.length; i++) if (!this.items[i].add(value[i])) return false;
    return true;
  }

  finish(out: ByteWriter): Layout {
    return { tuple: this.items.map((item) => item.finish(out)) };
  }
}

class Fields implements Column {
  constructor(
    private readonly table: Columns,
    private readonly names: string[],
    private readonly fields: Column[],
  ) {}

  add(value: unknown): boolean {
    if (!this.table.isNew(value, Object.prototype)) return false;
    const names = Object.keys(value);
    if (names.length !== this.names.length || !isRecord(value, names)) return false;
    for (let i = 0; i < names.length; i++) {
      if (names[i] !== this.names[i] || !this.fields[i].add(value[names[i]])) return false;
    }
    return true;
  }

  finish(out: ByteWriter): Layout {
    return { record: this.fields.map((field) => field.finish(out)), names: this.names };
  }
}

class Typed implements Column {
  private readonly lengths: ByteWriter;
  private readonly elements: ByteWriter;

  constructor(
    private readonly table: Columns,
    private readonly type: { name: string; prototype: object },
  ) {
    this.lengths = table.newBuffer();
    this.elements = table.newBuffer();
  }

  add(value: unknown): boolean {
    if (!this.table.isNew(value, this.type.prototype) || !ArrayBuffer.isView(value)) return false;
    this.lengths.int32(value.length as number);
    this.elements.raw(bufferOf(value));
    this.table.heapOverhead += 160;
    return true;
  }

  finish(out: ByteWriter): Layout {
    writeBuffer(out, this.lengths.written());
    writeBuffer(out, this.elements.written());
    return { typed: this.type.name };
  }
}

/** The rows of a batch that have the layout of one example. */
export class Columns {
  rows = 0;
  sizeBytes = 0;
  /** Roughly how much more heap than bytes the rows take once they are read back. */
  heapOverhead = 0;
  private readonly buffers: ByteWriter[] = [];
  private readonly marks: number[] = [];
  private readonly leaves: Leaf[] = [];
  private readonly root: Column | undefined;
  // The objects of the current row. One that appears twice cannot be told from two in columns.
  private readonly seen: unknown[] = [];
  private seenCount = 0;
  private seenBeyond: Set<unknown> | undefined = undefined;

  constructor(example: unknown) {
    this.root = this.columnFor(example, 0);
  }

  get isUsable(): boolean {
    return this.root !== undefined;
  }

  private columnFor(value: unknown, depth: number): Column | undefined {
    if (depth > MAX_DEPTH || this.buffers.length > MAX_COLUMNS) return undefined;
    if (isPrimitive(value)) return this.leaves[this.leaves.push(new Leaf(this, typeof value === 'number')) - 1];
    if (typeof value !== 'object' || value === null) return undefined;
    const columnsFor = (items: unknown[]): Column[] | undefined => {
      const columns: Column[] = [];
      for (const item of items) {
        const column = this.columnFor(item, depth + 1);
        if (column === undefined) return undefined;
        columns.push(column);
      }
      return columns;
    };
    if (Array.isArray(value)) {
      const isUniform = value.every((item) => typeof item === typeof value[0]);
      const isTuple =
        value.length <= MAX_TUPLE_LENGTH && (!isUniform || (value.length === 2 && !isPrimitive(value[0])));
      const columns = columnsFor(isTuple ? value : [value.length === 0 ? 0 : value[0]]);
      return columns && (isTuple ? new Tuple(this, columns) : new List(this, columns[0]));
    }
    if (Object.getPrototypeOf(value) === Object.prototype) {
      const columns = columnsFor(Object.values(value));
      return columns && new Fields(this, Object.keys(value), columns);
    }
    const type = value.constructor;
    return TYPED_ARRAY.test(type?.name) && Reflect.get(globalThis, type.name) === type
      ? new Typed(this, type)
      : undefined;
  }

  newBuffer(): ByteWriter {
    this.marks.push(0);
    return this.buffers[this.buffers.push(new ByteWriter()) - 1];
  }

  isNew(value: unknown, prototype: object): value is Properties {
    if (typeof value !== 'object' || value === null || Object.getPrototypeOf(value) !== prototype) return false;
    this.heapOverhead += 56;
    for (let i = 0; i < this.seenCount; i++) if (this.seen[i] === value) return false;
    if (this.seenCount < SCAN_LIMIT) {
      this.seen[this.seenCount++] = value;
      return true;
    }
    this.seenBeyond ??= new Set();
    return this.seenBeyond.size < this.seenBeyond.add(value).size;
  }

  isNewArray(value: unknown): value is unknown[] {
    return this.isNew(value, Array.prototype) && isDense(value);
  }

  /** Returns false, and changes nothing, if the row has another layout. */
  add(row: unknown): boolean {
    const { buffers, marks } = this;
    this.seenCount = 0;
    this.seenBeyond = undefined;
    if (!this.root?.add(row)) {
      for (let i = 0; i < buffers.length; i++) buffers[i].length = marks[i];
      return false;
    }
    // A row of empty objects has no bytes, and still has to count towards a full batch.
    let size = ++this.rows;
    for (let i = 0; i < buffers.length; i++) {
      marks[i] = buffers[i].length;
      size += marks[i];
    }
    this.sizeBytes = size;
    return true;
  }

  /** Lets number columns take the other primitives that they have met. Only between batches. */
  widen(): boolean {
    const narrow = this.leaves.filter((leaf) => leaf.isTooNarrow && leaf.isNumeric);
    for (const leaf of narrow) leaf.isNumeric = false;
    return narrow.length > 0;
  }

  /** The rows so far as a batch. The columns are then empty. */
  take(): Uint8Array {
    const body = new ByteWriter(this.sizeBytes + 16 * this.buffers.length);
    const layout = JSON.stringify(this.root?.finish(body));
    const head = new ByteWriter();
    head.byte(COLUMNAR);
    head.string(layout);
    head.count(this.rows);
    const start = Math.ceil(head.length / 8) * 8;
    const batch = new Uint8Array(start + body.length);
    batch.set(head.written());
    batch.set(body.written(), start);
    for (const buffer of this.buffers) buffer.length = 0;
    this.marks.fill(0);
    this.rows = 0;
    this.sizeBytes = 0;
    return batch;
  }
}
