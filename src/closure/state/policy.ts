// Decides which of the state that some functions capture a task may change. A change is harmless when it can alter
// no result and nothing outside the task reads it. Workers watch all other state, and fail a task that changes it.
import { types } from 'node:util';
import { isObject, type Properties, sourceOf, valueAt } from '../../codec/objects.js';
import type { Closure, Variable } from '../closure.js';
import { descriptorOf, isNamespace } from '../narrowing.js';
import { HANDLE, type StatePolicy } from '../parcel.js';
import type { Access, AccessKind } from './effects.js';
import { isChangedInside } from './insides.js';
import { type OutsideUse, outsideUsesOf } from './observers.js';
import { strayWorkOf } from './unawaited.js';

/** `scratch` is overwritten before each use, and `unread` is only ever written. */
type Role = 'lazy' | 'memo' | 'scratch' | 'unread';

const MAX_FIELD_DEPTH = 3;

/** The methods that the task's code can call, going by their names. */
function reachedMethods(closures: Closure[]): Set<string | undefined> {
  const reached: Set<string | undefined> = new Set([undefined, 'constructor']);
  const selections = closures.flatMap(({ analysis }) => analysis.effects.selections);
  for (const member of reached) for (const [from, key] of selections) if (from === member) reached.add(key);
  return reached;
}

/** When state is passed to a shipped function, what that does with its parameter counts as done to the state. */
function accessesOf(closures: Closure[]): Access[] {
  // A cache's class may have a method that fills it with `this.set(…)` after a miss, and `set` then stores the entry.
  const isCacheClass = closures.some(({ analysis }) =>
    analysis.effects.accesses.some(({ name, kind }) => name === 'this' && kind === 'memo'),
  );
  const beyondKey = new Set(closures.flatMap(({ analysis }) => analysis.effects.beyondKey));
  const accessesIn = ({ fn, analysis }: Closure): Access[] =>
    analysis.effects.accesses.map((access): Access => {
      const name = access.member ?? fn.name;
      if (access.kind === 'memo' && beyondKey.has(name)) return { ...access, kind: 'update' };
      return isCacheClass && access.kind === 'update' && name === 'set' ? { ...access, kind: 'memo' } : access;
    });
  const passed = closures
    .flatMap(({ analysis }) => analysis.effects.passes)
    .flatMap(({ name, callee, index }) =>
      closures
        .filter(({ fn }) => fn.name === callee)
        .flatMap((closure) => accessesIn(closure).filter((access) => access.name === `${index}`))
        .map((access) => ({ ...access, name, isOwned: true })),
    );
  return [...closures.flatMap(accessesIn), ...passed];
}

/** The paths from `value` to the objects that have the field. */
function pathsTo(value: unknown, field: string, depth = 0): string[][] {
  if (
    !isObject(value) ||
    depth > MAX_FIELD_DEPTH ||
    types.isProxy(value) ||
    Array.isArray(value) ||
    ArrayBuffer.isView(value)
  )
    return [];
  const keys = Object.keys(value).slice(0, 100);
  const read = (key: string): unknown =>
    isNamespace(value) ? value[key] : Object.getOwnPropertyDescriptor(value, key)?.value;
  const inner = keys.flatMap((key) => pathsTo(read(key), field, depth + 1).map((path) => [key, ...path]));
  return Object.hasOwn(value, field) ? [[field], ...inner] : inner;
}

/** The source of a getter or a method. */
function codeOfMember(object: object, key: string): string | undefined {
  const { get, value } = descriptorOf(object, key, false) ?? {};
  return typeof (get ?? value) === 'function' ? sourceOf(get ?? value) : undefined;
}

export class StateAnalysis {
  private readonly accesses: Map<string, Access[]> = new Map();
  private readonly reached: Set<string | undefined>;

  /** `direct` are the functions that were passed to the operator, and `closures` all that travel with them. */
  constructor(
    private readonly closures: Closure[],
    private readonly direct: Closure[],
  ) {
    this.reached = reachedMethods(closures);
    for (const access of accessesOf(closures)) {
      if (!this.accesses.has(access.name)) this.accesses.set(access.name, []);
      this.accesses.get(access.name)?.push(access);
    }
  }

  roleOf(name: string): Role | undefined {
    const role = this.roleByAccesses(name);
    const isHarmless = (field: string): boolean => /^(scratch|memo|lazy)$/.test(this.roleByAccesses(field) ?? '');
    return (role === 'lazy' || role === 'memo') && isChangedInside(name, this.closures, isHarmless) ? undefined : role;
  }

  private roleByAccesses(name: string): Role | undefined {
    const all = this.accesses.get(name) ?? [];
    // With no function of its own, as for a broadcast, there is no telling which methods tasks will call.
    const isUsed = ({ member }: Access): boolean =>
      !name.startsWith('.') || this.direct.length === 0 || this.reached.has(member);
    const has = (kind: AccessKind, among: Access[] = all.filter(isUsed)): boolean =>
      among.some((access) => access.kind === kind);
    const owned = all.filter(({ isOwned }) => isOwned);
    if (!has('update') && has('memo', owned) && has('fetch', all)) return 'memo';
    if (!has('update') && has('lazy', owned) && !has('memo')) return 'lazy';
    const isRead = has('read') || has('fetch');
    if (has('reset', owned.filter(isUsed)) && isRead) return 'scratch';
    const isWritten = owned.some(({ kind }) => kind !== 'read' && kind !== 'fetch');
    return isWritten && !isRead && this.direct.length > 0 ? 'unread' : undefined;
  }

  /** The captured variables that hold the state, each with the path to it. */
  private holdersOf(name: string): [Variable, string[]][] {
    const variables = this.closures.flatMap((closure) => closure.variables);
    if (!name.startsWith('.'))
      return variables.filter((variable) => variable.name === name).map((variable) => [variable, []]);
    const field = name.slice(1);
    return variables.flatMap((variable) => {
      const isOnWay = ([first]: string[]): boolean =>
        !isNamespace(variable.value as Properties) || variable.uses.some(({ path }) => path[0] === first);
      return pathsTo(variable.value, field)
        .filter(isOnWay)
        .map((path): [Variable, string[]] => [variable, path]);
    });
  }

  /** Whether `use` sees the state that is at the path `own` in `holder`. */
  private observes(use: OutsideUse, holder: unknown, own: string[], role: Role): boolean {
    const { path, action, method, isTest, isByOwner } = use;
    const fork = own.findIndex((key, i) => path[i] !== key);
    if (fork < 0 && role === 'lazy') return !isTest && !isByOwner && action !== 'call';
    if (fork < 0) return role !== 'memo' || !(isByOwner || /^(clear|delete)$/.test(method ?? ''));
    if (role === 'lazy') return false;
    if (path.length <= fork) return role === 'unread';
    // Another member is looked at. A getter or a method that tasks do not call may read the state.
    const owner = valueAt(holder, path.slice(0, fork));
    const code = codeOfMember(owner as object, path[fork]);
    if (code === undefined || this.reached.has(path[fork])) return false;
    const managesMemo = role === 'memo' && /\.(set|clear|delete)\(/.test(code);
    return role === 'unread' || (code.includes(`.${own[fork]}`) && !managesMemo);
  }

  private isObserved(name: string, role: Role): boolean {
    const holders = this.holdersOf(name);
    if (holders.length === 0) return role === 'unread';
    return holders.some(([variable, path]) => {
      const key = path.length > 0 && isNamespace(variable.value as Properties) ? path[0] : undefined;
      const [holder, own] =
        key === undefined ? [variable.value, path] : [(variable.value as Properties)[key], path.slice(1)];
      const { uses, isComplete } = outsideUsesOf(variable, key, this.closures);
      return (role === 'unread' && !isComplete) || uses.some((use) => this.observes(use, holder, own, role));
    });
  }

  /** Whether a task may change the state of this name. */
  isFree(name: string): boolean {
    const role = /^(\d|this$)/.test(name) ? undefined : this.roleOf(name);
    if (role === undefined) return false;
    // What the operator's own function captures and fills is meant as a result, whether or not anything reads it yet.
    const isResult =
      role === 'unread' && this.direct.some(({ variables }) => variables.some((variable) => variable.name === name));
    return !isResult && !this.isObserved(name, role);
  }

  /** The state that a method such as `add` is called on, with its values. */
  filled(): { name: string; method: string; values: unknown[] }[] {
    return this.closures
      .flatMap(({ analysis }) => analysis.effects.filled)
      .map((use) => ({ ...use, values: this.valuesOf(use.name) }));
  }

  private valuesOf(name: string): unknown[] {
    return this.holdersOf(name).map(([{ value }, path]) => valueAt(value, path));
  }

  private extent(usesPackages: boolean): StatePolicy['watch'] {
    const effects = this.closures.map(({ analysis }) => analysis.effects);
    const kindOf = (value: unknown): unknown =>
      isObject(value) && !types.isProxy(value) ? Object(value[HANDLE]).kind : undefined;
    const isThreadsOwn = (name: string | undefined): boolean => {
      const values = name === undefined ? [] : this.valuesOf(name);
      return (
        values.length > 0 && values.every((value) => kindOf(value) === 'accumulator' || kindOf(value) === 'resource')
      );
    };
    if (effects.some(({ writes }) => !writes.every(isThreadsOwn))) return 'all';
    if (!usesPackages) return 'none';
    // A package may change an object that it is given.
    const isObjectState = ({ name }: { name: string }): boolean =>
      name === '.value' || this.valuesOf(name).some((value) => typeof value === 'object');
    return effects.some(({ passes }) => passes.some(isObjectState)) ? 'all' : 'small';
  }

  policy(usesPackages: boolean): StatePolicy {
    const watch = this.extent(usesPackages);
    const candidates = watch === 'none' ? [] : [...this.accesses.keys()].filter((name) => this.roleByAccesses(name));
    const free = candidates.filter((name) => this.isFree(name));
    return {
      watch,
      free,
      unfree: this.direct.length === 0 ? [] : candidates.filter((name) => !free.includes(name)),
      filled: [...new Set(this.closures.flatMap(({ analysis }) => analysis.effects.filled.map(({ name }) => name)))],
      ...strayWorkOf(this.closures),
    };
  }
}
