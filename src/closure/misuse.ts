// Finds what a function that was passed to an operator does with captured state that cannot work on a copy.
import { types } from 'node:util';
import { isObject } from '../codec/objects.js';
import { FiresteelError } from '../common/errors.js';
import { showAccess } from '../common/text.js';
import { type Closure, Made } from './closure.js';
import { isAssignment, type Use } from './uses.js';
import { showVariable, WRITE_REMEDY } from './write-messages.js';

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

/** Throws for a write, which would vanish, and for a test of a row's identity, which would always fail. */
export function checkUses(closure: Closure, describe: () => string, isWorkersOwn: (value: object) => boolean): void {
  for (const { name, value, uses } of closure.variables) {
    const spell = (path: string[]): string => `\`${showVariable(name, path.map(showAccess).join(''))}\``;
    for (const use of uses) {
      if (!isAssignment(use) && leadsThrough(value, use.path, isWorkersOwn)) continue;
      if (isWrite(value, use)) {
        const written = spell(use.action === 'write' ? use.path : receiverPath(use));
        const message = `The function passed to ${describe()} writes to the captured variable ${written}.`;
        throw new FiresteelError('CAPTURED_WRITE', `${message} ${WRITE_REMEDY}`);
      }
      const compared = use.isComparedWithRow && use.computed === 0 ? follow(value, use.path) : null;
      if (typeof compared !== 'object' || compared === null || compared instanceof Made) continue;
      throw new FiresteelError(
        'CANNOT_SHIP',
        `The function passed to ${describe()} compares a row with the captured object ${spell(use.path)} by identity. ` +
          'Rows are copies, so they would not match. Compare a property such as a name or an id instead.',
      );
    }
  }
}
