// A cache that the driver has already filled may hold what cannot be copied, such as an open connection.
// Workers then start from an empty one.
import { types } from 'node:util';
import { isObject, isPlainObject, sourceOf } from '../../codec/objects.js';
import { COMPILED_PRIVATE } from '../analysis.js';
import { type Closure, Made } from '../closure.js';
import { internalsOf } from '../inspector.js';
import { StateAnalysis } from './policy.js';

function emptied(value: object, name: string, closures: Closure[]): Made | undefined {
  const role = new StateAnalysis(closures, []).roleOf(name);
  const type = types.isWeakMap(value)
    ? WeakMap
    : types.isWeakSet(value)
      ? WeakSet
      : types.isMap(value)
        ? Map
        : undefined;
  const users = closures.filter(({ analysis }) => analysis.text.includes(name.replace(/^\./, '')));
  if (role === 'lazy') {
    const isNullAtFirst = new RegExp(`${name.replace(/\W/g, '\\$&')}\\s*[=!]==\\s*null`);
    return new Made('member', [users.some(({ analysis }) => isNullAtFirst.test(analysis.text)) ? null : undefined], 0);
  }
  if (role === 'memo' && (type !== undefined || isPlainObject(value))) return new Made('construct', type ?? Object);
  // The instances that a task makes bring their own entries, and others travel by their hooks.
  const holdsPrivate =
    type !== undefined &&
    type !== Map &&
    name.startsWith('_') &&
    closures.some(({ analysis }) => COMPILED_PRIVATE.test(analysis.text));
  return holdsPrivate ? new Made('construct', type) : undefined;
}

/** The first of `objects` that is a cache, going by the `names` that the code has for them, and its replacement. */
export function emptyCacheOn(objects: unknown[], names: string[], closures: Closure[]): [object, Made] | undefined {
  for (const [i, value] of objects.entries()) {
    const made = isObject(value) ? emptied(value, names[i], closures) : undefined;
    if (made !== undefined) return [value as object, made];
  }
  return undefined;
}

/** For what a package's `once` made, and the program has called: a function that gives the same result. */
export function resultOfOnce(fn: object): Made | undefined {
  const scope = typeof fn === 'function' && !types.isProxy(fn) ? internalsOf(fn).scopes[0]?.object : undefined;
  if (scope === undefined || Object.keys(scope).length > 4) return undefined;
  // lodash and underscore drop the function that they wrap, and the others keep a flag.
  const hasDropped = 'func' in scope && !scope.func && ('n' in scope || 'times' in scope);
  const hasRun = hasDropped || scope.called === true || Reflect.get(fn, 'called') === true;
  return hasRun && /\.apply\(|\.\.\.args/.test(sourceOf(fn)) ? new Made('getter', (fn as () => unknown)()) : undefined;
}
