// Finds what a function that was passed to an operator does with captured state that cannot work on a copy.
import { types } from 'node:util';
import { isNative, isObject, type Properties } from '../codec/objects.js';
import { FiresteelError } from '../common/errors.js';
import { showAccess } from '../common/text.js';
import { type Closure, Made } from './closure.js';
import type { StateAnalysis } from './state/policy.js';
import { isAssignment, type Use } from './uses.js';
import { showVariable, WRITE_REMEDY } from './write-messages.js';

export interface UseRules {
  /** The call that is being captured: `map at job.ts:14`. */
  describe(): string;
  /** Whether a function that reaches `value` has the worker's own object, and not a copy of the driver's. */
  isWorkersOwn(value: object): boolean;
  /** Whether the variable `name`, or the field `.name`, is a cache or scratch space. */
  isFree(name: string): boolean;
}

const MUTATORS: [(value: unknown) => boolean, RegExp][] = [
  [Array.isArray, /^(push|pop|shift|unshift|splice|sort|reverse|fill|copyWithin)$/],
  [types.isMap, /^(set|delete|clear)$/],
  [types.isSet, /^(add|delete|clear)$/],
  [types.isDate, /^set/],
  [ArrayBuffer.isView, /^(set.*|write.*|swap\d+|sort|reverse|fill|copyWithin)$/],
];

function follow(value: unknown, path: string[]): unknown {
  return path.reduce((owner, key) => (isObject(owner) ? owner[key] : undefined), value);
}

/** Whether the path passes an object that meets `test`. Nothing beyond that one is read. */
function leadsThrough(value: unknown, path: string[], test: (value: object) => boolean): boolean {
  let owner = value;
  for (let i = 0; isObject(owner); owner = owner[path[i++]]) {
    if (test(owner)) return true;
    if (i === path.length) break;
  }
  return false;
}

/** What the use selects from the value, up to the property that is written or the method that is called. */
function receiverPath(use: Use): string[] {
  return use.action === 'read' || use.computed > 0 ? use.path : use.path.slice(0, -1);
}

function isWrite(value: unknown, use: Use): boolean {
  if (use.action === 'read') return use.changedByBuiltin === true;
  let receiver = follow(value, receiverPath(use));
  if (use.action === 'write') return !(types.isRegExp(receiver) && use.path.at(-1) === 'lastIndex');
  // For `groups[key].push(row)`, any one of the groups shows what they are.
  for (let i = 0; i < use.computed && isObject(receiver); i++) {
    receiver = Array.isArray(receiver) ? receiver[0] : Object.values(receiver)[0];
  }
  return MUTATORS.some(([test, methods]) => methods.test(use.method ?? '') && test(receiver));
}

/** What the state at `path` in a variable is called in a `StatePolicy`. */
function stateName(variable: string, path: string[]): string {
  return path.length === 0 ? variable : `.${path.at(-1)}`;
}

function isData(value: unknown): boolean {
  return typeof value === 'object' && value !== null && !(value instanceof Made);
}

function holdsObjects(collection: unknown): boolean {
  // One with a `has` of its own may compare by value, as the Maps that actions return do.
  const isBuiltin = (types.isMap(collection) || types.isSet(collection)) && isNative(collection.has);
  const items = isBuiltin ? collection.keys() : collection;
  const [first] = Array.isArray(items) || items !== collection ? (items as Iterable<unknown>) : [];
  return isData(first);
}

function comparesByIdentity(value: unknown, use: Use): boolean {
  if (use.computed > 0) return false;
  if (use.isSearchedForRow) return holdsObjects(follow(value, receiverPath(use)));
  return use.isComparedWithRow === true && isData(follow(value, use.path));
}

/** Throws for a write, which would vanish, and for a test of a row's identity, which would always fail. */
export function checkUses(closure: Closure, rules: UseRules): void {
  for (const { name, value, uses } of closure.variables) {
    const spell = (path: string[]): string => `\`${showVariable(name, path.map(showAccess).join(''))}\``;
    for (const use of uses) {
      if (!isAssignment(use) && leadsThrough(value, receiverPath(use), (owner) => rules.isWorkersOwn(owner))) continue;
      const path = use.action === 'write' ? use.path : receiverPath(use);
      const isWritten = isWrite(value, use);
      if ((!isWritten && !comparesByIdentity(value, use)) || rules.isFree(stateName(name, path))) continue;
      if (isWritten) {
        const message = `The function passed to ${rules.describe()} writes to the captured variable ${spell(path)}.`;
        throw new FiresteelError('CAPTURED_WRITE', `${message} ${WRITE_REMEDY}`);
      }
      const objects = use.isSearchedForRow ? 'objects in' : 'object';
      throw new FiresteelError(
        'CANNOT_SHIP',
        `The function passed to ${rules.describe()} compares a row with the captured ${objects} ${spell(path)} by identity. ` +
          'Rows are copies, so they would not match. Compare a property such as a name or an id instead.',
      );
    }
  }
}

/**
 * Throws for a call that stores something in an object which each thread builds for itself, and which cannot be
 * watched. `isBuilt` is false for a client, whose `set` reaches a server.
 */
export function checkStores(state: StateAnalysis, rules: UseRules, isBuilt: (value: unknown) => boolean): void {
  for (const { name, method, values } of state.filled()) {
    const isCollection = (value: Properties): boolean =>
      typeof value.has === 'function' && ('size' in value || 'keys' in value);
    const keeps = (value: unknown): boolean =>
      isBuilt(value) && (!/^(set|add|insert|put|update|record)$/.test(method) || isCollection(value as Properties));
    if (!values.some(keeps) || state.isFree(name)) continue;
    const message = `The function passed to ${rules.describe()} stores into \`${name.replace(/^\./, '')}\`, which each thread has one of.`;
    throw new FiresteelError('CAPTURED_WRITE', `${message} ${WRITE_REMEDY}`);
  }
}

/** Throws for a call of lodash's `uniqueId` or its like, whose counter is in the package and so starts anew on each thread. */
export function checkCounters(closures: Closure[], rules: UseRules, isInstalled: (fn: object) => boolean): void {
  for (const { value, uses } of closures.flatMap(({ variables }) => variables)) {
    const named = uses.filter(({ path }) => path.at(-1) === 'uniqueId').map(({ path }) => follow(value, path));
    const isCounter = (fn: unknown): boolean => typeof fn === 'function' && fn.name === 'uniqueId' && isInstalled(fn);
    if (![value, ...named].some(isCounter)) continue;
    throw new FiresteelError(
      'CAPTURED_WRITE',
      `The function passed to ${rules.describe()} uses a package's \`uniqueId\`, which counts separately on each thread, ` +
        'so ids would repeat. To number rows use zipWithUniqueId().',
    );
  }
}
