// Generates the decoder for a layout of columns. For `[label, [x, y]]` it is, in effect,
// `() => [c0[p0++], [c1[p1++], c1[p1++]]]`, which makes fresh rows about as fast as V8 can allocate them.
import { LRUCache } from 'lru-cache';
import { ByteReader, bufferOf } from './bytes.js';
import { ClassTable } from './classes.js';
import type { Layout } from './columns.js';
import { literalKey } from './shapes.js';
import { ValueReader } from './value-reader.js';

type Factory = (nextBuffer: () => Buffer, tagged: (bytes: Buffer) => ValueReader) => () => unknown;

const NO_CLASSES = new ClassTable();
const factories: LRUCache<string, Factory> = new LRUCache({ max: 256 });

function generate(root: Layout): Factory {
  const declarations: string[] = [];
  const numbers = (type: string): number => {
    const id = declarations.length;
    const view = `new ${type}(b${id}.buffer, b${id}.byteOffset, b${id}.length / ${type}.BYTES_PER_ELEMENT)`;
    declarations.push(`const b${id} = nextBuffer(), c${id} = ${view}; let p${id} = 0;`);
    return id;
  };
  const next = (id: number): string => `c${id}[p${id}++]`;
  const helper = (body: string): string =>
    `f${declarations.push(`function f${declarations.length}() { ${body} }`) - 1}()`;
  const expressionFor = (layout: Layout): string => {
    if (layout === 'int32' || layout === 'float64')
      return next(numbers(layout === 'int32' ? 'Int32Array' : 'Float64Array'));
    if (layout === 'tagged')
      return `c${declarations.push(`const c${declarations.length} = tagged(nextBuffer());`) - 1}.value()`;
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
    return helper(`const list = []; for (let left = ${length}; left > 0; left--) list.push(${element}); return list;`);
  };
  const row = expressionFor(root);
  return new Function('nextBuffer', 'tagged', `${declarations.join('\n')}\nreturn () => ${row};`) as Factory;
}

/** The number of rows in a batch of columns, and a function that makes the next. */
export function openColumns(batch: Uint8Array): { rows: number; decode: () => unknown } {
  const input = new ByteReader().reset(bufferOf(batch.byteOffset % 8 === 0 ? batch : new Uint8Array(batch)));
  const align = (): void => {
    input.position = Math.ceil(input.position / 8) * 8;
  };
  input.byte();
  const layout = input.string();
  const rows = input.count();
  align();
  const factory = factories.get(layout) ?? generate(JSON.parse(layout));
  factories.set(layout, factory);
  const nextBuffer = (): Buffer => {
    const length = input.count();
    align();
    return input.raw(length);
  };
  return { rows, decode: factory(nextBuffer, (bytes) => new ValueReader(NO_CLASSES, new ByteReader().reset(bytes))) };
}
