// Ships only the members of a captured object that a function uses, so that `config.limit` does not drag in
// `config.db.socket`, nor `this.convert(x)` the Context that another method of the class needs.
import { types } from 'node:util';
import { type AnyFunction, isObject, type Properties, setOwn } from '../codec/objects.js';
import type { Cells } from './cells.js';
import { Made } from './closure.js';
import { internalsOf } from './inspector.js';
import { HANDLE, PRIVATE } from './parcel.js';
import { isBuiltinModule, type Reference, referenceTo } from './references.js';
import type { Use } from './uses.js';

export interface NarrowingRules {
  /** Whether the object has to be shipped whole, because something else in the closure has all of it. */
  mustStayWhole(object: object): boolean;
  /** What a call of the function does with `this`. It is undefined where the source does not tell. */
  thisUsesOf(fn: AnyFunction): Use[] | undefined;
  readonly cells: Cells;
  /** Whether all that packages export goes by name, so that the function can change the worker's own. */
  readonly isSetUp: boolean;
  referenceTo(value: object): Reference | undefined;
  noteNarrowed(object: object): void;
  readonly standIns: StandIns;
}

/** An object whose methods run, or whose fields are written, has one stand-in for all the functions that use it. */
export class StandIns {
  /** Goes up when such an object turns out to have more uses than a stand-in was made for. */
  version = 0;
  private readonly uses: Map<object, Map<string, Use>> = new Map();
  private made: Map<object, object> = new Map();
  private separate: Set<object> = new Set();

  beginPass(): void {
    this.made = new Map();
    this.separate = new Set();
  }

  /** All the known uses of the object, if it `isShared` or has been found to be before. */
  merge(object: object, uses: Use[], isShared: boolean): Use[] | undefined {
    const known = this.uses.get(object) ?? (isShared ? new Map() : undefined);
    if (known === undefined) {
      this.separate.add(object);
      return undefined;
    }
    const before = known.size;
    for (const use of uses) known.set(JSON.stringify([use.path, use.computed, use.action]), use);
    if (this.separate.has(object) || (known.size > before && this.made.has(object))) this.version++;
    this.uses.set(object, known);
    return [...known.values()];
  }

  get(object: object): object | undefined {
    return this.made.get(object);
  }

  set(object: object, standIn: object): void {
    this.made.set(object, standIn);
  }
}

/** Methods that call those of other objects can lead along a whole list. */
const MAX_DEPTH = 12;

/** The exports of a module: a real namespace, or what a compiler or test runner makes in its place. */
export function isNamespace(value: object): boolean {
  return (value as Properties)[Symbol.toStringTag] === 'Module' || Object.hasOwn(value, '__esModule');
}

function isBuiltin(value: unknown): boolean {
  const reference = isObject(value) ? referenceTo(value) : undefined;
  return reference !== undefined && isBuiltinModule(reference.module);
}

export function descriptorOf(object: object, key: string, seesPrivate: boolean): PropertyDescriptor | undefined {
  if (key.startsWith(PRIVATE))
    return seesPrivate ? internalsOf(object).privateMembers.get(key.replace(PRIVATE, '#')) : undefined;
  for (let owner = object; owner !== null; owner = Object.getPrototypeOf(owner)) {
    const descriptor = Object.getOwnPropertyDescriptor(owner, key);
    if (descriptor !== undefined) return descriptor;
  }
  return { value: undefined };
}

interface Selection {
  members: Map<string, PropertyDescriptor>;
  /** The given uses, and those that the methods which they call make of `this`. */
  uses: Use[];
  runsMethods: boolean;
}

/** The members that serve `given`, unless some use needs the object itself. */
function select(object: object, given: Use[], rules: NarrowingRules, seesPrivate: boolean): Selection | undefined {
  const selection: Selection = { members: new Map(), uses: [...given], runsMethods: false };
  const entered: Set<unknown> = new Set();
  for (const use of selection.uses) {
    const [key] = use.path;
    const descriptor = key && (selection.members.get(key) ?? descriptorOf(object, key, seesPrivate));
    if (!descriptor || key === 'constructor') return undefined;
    selection.members.set(key, descriptor);
    const isLast = use.path.length === 1 && use.computed === 0;
    const isCalled = isLast && use.action === 'call' && typeof descriptor.value === 'function';
    selection.runsMethods ||= isLast && use.action === 'write';
    for (const fn of [descriptor.get, descriptor.set, isCalled ? descriptor.value : undefined]) {
      if (fn === undefined || entered.has(fn)) continue;
      const inner = rules.thisUsesOf(fn);
      if (inner === undefined) return undefined;
      entered.add(fn);
      selection.uses.push(...inner);
      selection.runsMethods ||= inner.length > 0;
    }
  }
  return selection;
}

function below(uses: Use[], key: string): Use[] {
  return uses.filter(({ path }) => path[0] === key).map((use) => ({ ...use, path: use.path.slice(1) }));
}

function narrowNamespace(object: Properties, uses: Use[], rules: NarrowingRules, depth: number): unknown {
  if (uses.some((use) => use.path.length === 0)) return object;
  const isWritten = uses.some(
    ({ path, computed, action }) => path.length === 1 && computed === 0 && action === 'write',
  );
  // tsc keeps an exported variable as a property of `exports`, so functions that assign to one share a stand-in.
  const shared = rules.standIns.merge(object, uses, isWritten);
  const known = shared && rules.standIns.get(object);
  if (known !== undefined) return known;
  rules.noteNarrowed(object);
  const builtin = 'default' in object && isBuiltin(object.default) ? (object.default as object) : undefined;
  const part = {};
  if (shared !== undefined) rules.standIns.set(object, part);
  const cells: [string, object][] = [];
  for (const key of new Set((shared ?? uses).map(({ path }) => path[0]))) {
    const member = object[key];
    const cell = rules.cells.ofExport(key, member);
    if (cell !== undefined) cells.push([key, cell]);
    else if (builtin !== undefined && !isObject(member)) setOwn(part, key, new Made('member', builtin, key));
    else setOwn(part, key, narrow(member, below(shared ?? uses, key), rules, false, depth + 1));
  }
  return cells.length === 0 ? part : new Made('withCells', part, cells);
}

/** `value`, or a stand-in with just enough of it for `uses`. The code of a class `seesPrivate` members of its `this`. */
export function narrow(value: unknown, uses: Use[], rules: NarrowingRules, seesPrivate = false, depth = 0): unknown {
  // In a static method, `this` is the class.
  if (!isObject(value) || (typeof value === 'function' && !seesPrivate) || value instanceof Made || isBuiltin(value))
    return value;
  if ((rules.isSetUp && rules.referenceTo(value) !== undefined) || rules.mustStayWhole(value)) return value;
  if (isNamespace(value)) return narrowNamespace(value as Properties, uses, rules, depth);
  if (types.isProxy(value) || depth > MAX_DEPTH || HANDLE in value || Array.isArray(value)) return value;
  // The methods of a package's own object work on the worker's, which has had the same set-up.
  if (rules.referenceTo(value) !== undefined && uses.some(({ action }) => action === 'call')) return value;
  const own = select(value, uses, rules, seesPrivate);
  if (own === undefined || (own.runsMethods && 'toFiresteel' in value && !seesPrivate)) return value;
  const shared = rules.standIns.merge(value, uses, own.runsMethods);
  const known = shared && rules.standIns.get(value);
  if (known !== undefined) return known;
  const selection = shared === undefined ? own : select(value, shared, rules, true);
  if (selection === undefined) return value;

  rules.noteNarrowed(value);
  const part = {};
  if (shared !== undefined) rules.standIns.set(value, part);
  for (const [key, { get, set, value: member }] of selection.members) {
    if (get ?? set) Object.defineProperty(part, key, { get, set, enumerable: true });
    else setOwn(part, key, narrow(member, below(selection.uses, key), rules, false, depth + 1));
  }
  return part;
}
