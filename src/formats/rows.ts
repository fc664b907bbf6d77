// Makes rows with a generated object literal, which is many times faster than adding properties one by one.
import { compileFunction } from 'node:vm';
import { LRUCache } from 'lru-cache';
import { literalKey } from '../codec/shapes.js';

type Factory = (parts: unknown[]) => (input: unknown) => object;

const factories: LRUCache<string, Factory> = new LRUCache({ max: 256 });

/**
 * Each of `values` is the code of a property's value. It may use the function's argument, `input`, and `part0`, `part1`
 * and so on. It has to be the engine's own text: the names, which are the user's, go in as string literals.
 */
export function rowMaker<Input = void>(names: string[], values: string[], parts: unknown[]): (input: Input) => object {
  const properties = names.map((name, i) => `${literalKey(name)}: ${values[i]}`);
  const source = `${parts.map((_, i) => `const part${i} = parts[${i}];`).join('')} return (input) => ({ ${properties} });`;
  const factory =
    factories.get(source) ?? (compileFunction(source, ['parts'], { filename: 'firesteel:row' }) as Factory);
  factories.set(source, factory);
  return factory(parts);
}
