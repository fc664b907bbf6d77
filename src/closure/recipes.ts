// How a worker makes the values in a parcel that are not copies: exports of modules, loaders, symbols and views.
import { createRequire } from 'node:module';
import { type AnyFunction, isObject, type Properties, sourceOf } from '../codec/objects.js';
import { FiresteelError } from '../common/errors.js';
import { locate } from '../common/mirror.js';
import type { Parcel, Recipe, StepPlan } from './parcel.js';
import { importerFor, requireFor } from './task-loaders.js';

const require = createRequire(import.meta.url);
const modules: Map<string, unknown> = new Map([['', globalThis]]);
const symbols: Map<number, symbol> = new Map();
/** Copies that have getters or setters. */
export const withAccessors: WeakSet<object> = new WeakSet();

export function provideModule(name: string, exports: object): void {
  modules.set(name, exports);
}

/** Leaves out the parcels of those `steps` that load theirs when their turn comes. */
export async function loadModules(parcels: Parcel[], steps: StepPlan[] = []): Promise<void> {
  const due = parcels.filter(({ id }) => !steps.some(({ parcel, loadsLate }) => loadsLate && parcel === id));
  for (const name of due.flatMap((parcel) => parcel.modules)) {
    if (!modules.has(name))
      modules.set(name, name.startsWith('file:') ? await import(locate(name)) : require(locate(name)));
  }
}

export interface Cell {
  value: unknown;
}

export function bindCell(object: object, name: string, cell: Cell): void {
  const set = (value: unknown): void => {
    cell.value = value;
  };
  withAccessors.add(object);
  Object.defineProperty(object, name, { get: () => cell.value, set, enumerable: true });
}

function missingExport(module: string, name: string): FiresteelError {
  return new FiresteelError(
    'CANNOT_SHIP',
    `A task function uses ${name} of ${module || 'the global object'}, which a worker does not find there. ` +
      'If your program adds it, do that in sc.onWorkerStart() too. If the package made the value, ' +
      'create it with sc.resource(() => …).',
  );
}

/** An object that throws when anything is read from it. */
export function refusing(message: string): object {
  const get = (): never => {
    throw new FiresteelError('CANNOT_SHIP', message);
  };
  return new Proxy({}, { get });
}

export const RECIPES: Record<
  Exclude<Recipe, 'built' | 'function' | 'handle' | 'method' | 'shared'>,
  (...args: never[]) => unknown
> = {
  bind: (target: AnyFunction, self: unknown, ...args: never[]) => Function.prototype.bind.call(target, self, ...args),
  call: (fn: AnyFunction, ...args: never[]) => fn(...args),
  construct: (type: AnyFunction, ...args: unknown[]) => Reflect.construct(type, args),
  export: (module: string, path: string[]) =>
    path.reduce((owner, key) => {
      if (!isObject(owner) || !(key in owner)) throw missingExport(module, path.join('.'));
      return owner[key];
    }, modules.get(module)),
  exportWithSource: (module: string, source: string) => {
    const exported = Object.values(modules.get(module) as Properties);
    const found = exported.find((value) => typeof value === 'function' && sourceOf(value) === source);
    if (found === undefined) throw missingExport(module, `\`${source.slice(0, 40)}…\``);
    return found;
  },
  getter: (value: unknown) => () => value,
  importer: importerFor,
  invoke: (owner: Record<string, AnyFunction>, key: string, ...args: never[]) => owner[key](...args),
  member: (owner: Properties, key: string) => owner[key],
  refused: refusing,
  require: requireFor,
  symbol: (id: number, description: string | undefined) => {
    if (!symbols.has(id)) symbols.set(id, Symbol(description));
    return symbols.get(id);
  },
  view: (type: AnyFunction, buffer: ArrayBuffer, offset: number, length: number) =>
    type === (Buffer as unknown)
      ? Buffer.from(buffer, offset, length)
      : Reflect.construct(type, [buffer, offset, length]),
  withCells: (object: object, cells: [string, Cell][]) => {
    for (const [name, cell] of cells) bindCell(object, name, cell);
    return object;
  },
};
