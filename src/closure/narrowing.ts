// Ships only the properties of a captured object that a function selects, so that using `config.limit` does not
// drag in `config.db.socket`.
import { types } from 'node:util';
import { type AnyFunction, isObject, type Properties, setOwn } from '../codec/objects.js';
import type { Cells } from './cells.js';
import { Made } from './closure.js';
import { isBuiltinModule, type Reference, referenceTo } from './references.js';
import type { Use } from './uses.js';

export interface NarrowingRules {
  /** Whether the object has to be shipped whole, because something else in the closure has all of it. */
  mustStayWhole(object: object): boolean;
  /** Whether a call of the function might depend on `this`. */
  mayUseThis(fn: AnyFunction): boolean;
  readonly cells: Cells;
  /** Whether all that packages export goes by name, so that the function can change the worker's own. */
  readonly isSetUp: boolean;
  referenceTo(value: object): Reference | undefined;
  noteNarrowed(object: object): void;
}

/** The exports of a module: a real namespace, or what a compiler or test runner makes in its place. */
export function isNamespace(value: object): boolean {
  return (value as Properties)[Symbol.toStringTag] === 'Module' || Object.hasOwn(value, '__esModule');
}

function isBuiltin(value: unknown): boolean {
  const reference = isObject(value) ? referenceTo(value) : undefined;
  return reference !== undefined && isBuiltinModule(reference.module);
}

/** `value`, or a stand-in with just enough of it for `uses`, whose paths are read from index `depth` on. */
export function narrow(value: unknown, uses: Use[], rules: NarrowingRules, depth = 0): unknown {
  if (typeof value !== 'object' || value === null || value instanceof Made || isBuiltin(value)) return value;
  if (rules.isSetUp && rules.referenceTo(value) !== undefined) return value;
  const object = value as Properties;
  const namespace = isNamespace(object);
  if ((!namespace && types.isProxy(object)) || rules.mustStayWhole(object)) return value;
  if (!uses.every((use) => isSelection(object, use, depth, namespace, rules))) return value;

  rules.noteNarrowed(object);
  const builtin =
    namespace && 'default' in object && isBuiltin(object.default) ? (object.default as object) : undefined;
  const part = {};
  const cells: [string, object][] = [];
  for (const key of new Set(uses.map((use) => use.path[depth]))) {
    const member = object[key];
    const cell = namespace ? rules.cells.ofExport(key, member) : undefined;
    if (cell !== undefined) cells.push([key, cell]);
    else if (builtin !== undefined && !isObject(member)) setOwn(part, key, new Made('member', builtin, key));
    else {
      const deeper = uses.filter((use) => use.path[depth] === key);
      setOwn(part, key, narrow(member, deeper, rules, depth + 1));
    }
  }
  return cells.length === 0 ? part : new Made('withCells', part, cells);
}

/** Whether the use only reads one named property of the object, in a way that a copy of that property serves. */
function isSelection(object: Properties, use: Use, depth: number, namespace: boolean, rules: NarrowingRules): boolean {
  if (use.path.length <= depth) return false;
  const key = use.path[depth];
  const isLast = use.path.length === depth + 1 && use.computed === 0;
  if (isLast && use.action === 'write') return false;
  if (namespace) return true;
  const descriptor = Object.getOwnPropertyDescriptor(object, key);
  if (descriptor === undefined ? key in object : !('value' in descriptor)) return false;
  const member = descriptor?.value;
  return !(isLast && use.action === 'call' && typeof member === 'function' && rules.mayUseThis(member));
}
