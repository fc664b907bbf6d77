// Generates the decoder for a layout of columns. For `[label, [x, y]]` it is, in effect,
// `[c0[p0++], [c1[p1++], c1[p1++]]]`, which makes fresh rows about as fast as V8 can allocate them.
import { LRUCache } from 'lru-cache';
import { ByteReader, bufferOf } from './bytes.js';
import { ClassTable } from './classes.js';
import type { Layout } from './columns.js';
import { literalKey } from './shapes.js';
import { ValueReader } from './value-reader.js';

const NO_CLASSES = new ClassTable();

/** A batch of columns, as generated code reads it. */
export class ColumnBatch {
  /** As JSON. */
  readonly layout: string;
  readonly rows: number;
  private readonly input: ByteReader;

  constructor(batch: Uint8Array) {
    this.input = new ByteReader().reset(bufferOf(batch.byteOffset % 8 === 0 ? batch : new Uint8Array(batch)));
    const { bytes } = this.input;
    this.input.position = 1;
    // The reader's own `string` would decode the whole batch as text.
    const header = this.input.count();
    const start = this.input.position;
    this.input.position += header & 1 ? header - 1 : header >>> 1;
    this.layout = bytes.toString(header & 1 ? 'utf16le' : 'latin1', start, this.input.position);
    this.rows = this.input.count();
    this.align();
  }

  private align(): void {
    this.input.position = Math.ceil(this.input.position / 8) * 8;
  }

  private nextBuffer(): Buffer {
    const length = this.input.count();
    this.align();
    return this.input.raw(length);
  }

  numbers(type: Float64ArrayConstructor): Float64Array {
    const { buffer, byteOffset, length } = this.nextBuffer();
    return new type(buffer, byteOffset, length / type.BYTES_PER_ELEMENT);
  }

  tagged(): ValueReader {
    return new ValueReader(NO_CLASSES, new ByteReader().reset(this.nextBuffer()));
  }
}

/** Code for a `ColumnBatch` named `batch`: what to run once, and the expression for each row. */
export function decoderText(layoutJson: string): { declarations: string; row: string } {
  const declarations: string[] = [];
  const declare = (text: (id: number) => string): number => declarations.push(text(declarations.length)) - 1;
  const numbers = (type: string): number => declare((id) => `const c${id} = batch.numbers(${type}); let p${id} = 0;`);
  const next = (id: number): string => `c${id}[p${id}++]`;
  const expressionFor = (layout: Layout): string => {
    if (layout === 'int32' || layout === 'float64')
      return next(numbers(layout === 'int32' ? 'Int32Array' : 'Float64Array'));
    if (layout === 'tagged') return `c${declare((id) => `const c${id} = batch.tagged();`)}.value()`;
    if ('tuple' in layout) return `[${layout.tuple.map(expressionFor)}]`;
    if ('record' in layout)
      return `({ ${layout.record.map((field, i) => `${literalKey(layout.names[i])}: ${expressionFor(field)}`)} })`;
    const length = next(numbers('Int32Array'));
    if ('typed' in layout) {
      const id = numbers(layout.typed);
      return `c${id}.slice(p${id}, p${id} += ${length})`;
    }
    const element = expressionFor(layout.list);
    if (layout.length !== undefined) return `[${Array(layout.length).fill(element)}]`;
    const body = `const list = []; for (let left = ${length}; left > 0; left--) list.push(${element}); return list;`;
    return `list${declare((id) => `const list${id} = () => { ${body} };`)}()`;
  };
  const row = expressionFor(JSON.parse(layoutJson));
  return { declarations: declarations.join('\n'), row };
}

type Factory = (batch: ColumnBatch) => () => unknown;
const factories: LRUCache<string, Factory> = new LRUCache({
  max: 256,
  memoMethod(layout) {
    const { declarations, row } = decoderText(layout);
    return new Function('batch', `${declarations}\nreturn () => ${row};`) as Factory;
  },
});

/** A function that makes the next row of the batch. */
export function decoderOf(batch: ColumnBatch): () => unknown {
  return factories.memo(batch.layout)(batch);
}
