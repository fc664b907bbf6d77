// The property names of plain objects. Each object carries its own, so that a row can be sorted and merged as bytes
// with no shared dictionary. Both ends cache the shapes they have seen, and a common one gets a generated builder.
import { type ByteReader, ByteWriter } from './bytes.js';
import { hashBytes } from './hash.js';
import { setOwn } from './objects.js';

/** Objects with more properties are dictionaries, whose names are unlikely to repeat. */
export const MAX_SHAPE_SIZE = 128;
const MAX_CACHED = 4096;
const USES_BEFORE_GENERATING = 16;

interface Branch {
  next: Map<string, Branch>;
  encoded?: ByteWriter;
}

let root: Branch = { next: new Map() };
let branches = 0;

/** Writes a hash of the names, their number, and the names. */
export function writeShape(out: ByteWriter, names: string[]): void {
  if (branches > MAX_CACHED) {
    root = { next: new Map() };
    branches = 0;
  }
  let branch = root;
  for (const name of names) {
    let next = branch.next.get(name);
    if (next === undefined) {
      next = { next: new Map() };
      branch.next.set(name, next);
      branches++;
    }
    branch = next;
  }
  branch.encoded ??= encodeShape(names);
  out.copy(branch.encoded.view, 0, branch.encoded.length);
}

function encodeShape(names: string[]): ByteWriter {
  const out = new ByteWriter(48);
  out.skip(4);
  out.count(names.length);
  for (const name of names) out.string(name);
  out.view.setInt32(0, hashBytes(out.view, 4, out.length), true);
  return out;
}

interface Values {
  value(): unknown;
  remember(object: object): void;
}

interface Shape {
  encoded: Uint8Array;
  names: string[];
  uses: number;
  build?: (values: Values) => object;
}

const shapes: Map<number, Shape> = new Map();

/** Reads a shape, and builds its object from the values that follow. */
export function readRecord(input: ByteReader, values: Values): object {
  const shape = readShape(input);
  if (shape.build !== undefined) return shape.build(values);
  if (++shape.uses === USES_BEFORE_GENERATING) shape.build = generateBuilder(shape.names);
  const object = {};
  values.remember(object);
  for (const name of shape.names) setOwn(object, name, values.value());
  return object;
}

function readShape(input: ByteReader): Shape {
  const hash = input.int32();
  const start = input.position;
  const known = shapes.get(hash);
  if (known !== undefined && startsWith(input.bytes, start, known.encoded)) {
    input.position += known.encoded.length;
    return known;
  }
  const names = Array.from({ length: input.count() }, () => input.string());
  const shape = { names, uses: 0, encoded: new Uint8Array(input.bytes.subarray(start, input.position)) };
  if (shapes.size >= MAX_CACHED) shapes.clear();
  shapes.set(hash, shape);
  return shape;
}

function startsWith(bytes: Uint8Array, start: number, prefix: Uint8Array): boolean {
  for (let i = 0; i < prefix.length; i++) if (bytes[start + i] !== prefix[i]) return false;
  return true;
}

/** `name` as the key of an object literal. Only the computed form makes `__proto__` an ordinary property. */
export function literalKey(name: string): string {
  return name === '__proto__' ? '["__proto__"]' : JSON.stringify(name);
}

function generateBuilder(names: string[]): Shape['build'] {
  const body = [
    `const object = { ${names.map((name) => `${literalKey(name)}: null`).join(', ')} };`,
    'values.remember(object);',
    ...names.map((name) => `object[${JSON.stringify(name)}] = values.value();`),
    'return object;',
  ];
  return new Function('values', body.join('\n')) as Shape['build'];
}
