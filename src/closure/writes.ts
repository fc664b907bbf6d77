// Finds direct writes to captured state in a function that was passed to an operator. They would change only
// the worker's copy, and vanish.
import { types } from 'node:util';
import { isObject } from '../codec/objects.js';
import { showAccess } from '../common/text.js';
import type { Closure } from './closure.js';
import type { Use } from './uses.js';
import { showVariable } from './write-messages.js';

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

/** The first captured variable that the function writes to, as the user would spell it. */
export function findWrite(closure: Closure): string | undefined {
  for (const { name, value, uses } of closure.variables) {
    const use = uses.find((candidate) => isWrite(value, candidate));
    if (use === undefined) continue;
    const path = use.action === 'write' ? use.path : receiverPath(use);
    return showVariable(name, path.map(showAccess).join(''));
  }
  return undefined;
}
