// Catches the writes to captured state that source analysis cannot see, such as `remember(list, row)`, by comparing
// every object in it with a record that was made before the first task.

import { types } from 'node:util';
import { classOfPrototype, isNative, isObject } from '../../codec/objects.js';
import { PreciseDate } from '../../codec/precise-date.js';
import { showAccess } from '../../common/text.js';
import type { StatePolicy } from '../parcel.js';
import { withAccessors } from '../recipes.js';
import { byName, datums, revived } from '../revive.js';
import { isImportObject, showVariable } from '../write-messages.js';
import { Contents, FREE, sizeOf } from './contents.js';

/** How many members a variable's objects may have, where only small state is watched. */
const MAX_SMALL_MEMBERS = 50_000;

function isSame(now: unknown, before: unknown): boolean {
  return Object.is(now, before) || (Array.isArray(now) && Array.isArray(before) && now.length + before.length === 0);
}

function isPlain(object: object): boolean {
  if (byName.has(object) || withAccessors.has(object)) return false;
  const prototype = Object.getPrototypeOf(object);
  if (prototype === Object.prototype || prototype === Date.prototype || prototype === PreciseDate.prototype)
    return true;
  return (
    prototype !== null && Object.getPrototypeOf(prototype) === Object.prototype && revived.has(prototype.constructor)
  );
}

/** An object whose inside is the business of a package or of the language, and may change in ordinary use. */
function isOpaque(object: object): boolean {
  const prototype = Object.getPrototypeOf(object);
  if (prototype === Object.prototype || prototype === Array.prototype || prototype === null) return false;
  const type = classOfPrototype(prototype);
  return (
    object instanceof RegExp ||
    (type !== undefined &&
      !revived.has(type) &&
      !isNative(type) &&
      !ArrayBuffer.isView(object) &&
      !(object instanceof URL) &&
      !(object instanceof URLSearchParams))
  );
}

/** A value to watch, and what to call it. */
export type Root = [name: string, value: unknown];

export class Watch {
  /** What no task may change, and for each object the variable that leads to it. */
  private readonly strict: Contents;
  private readonly names: [firstIndex: number, name: string][] = [];
  /** The insides of packages' objects, which a task may change if the next gets a fresh copy. */
  private readonly loose: Contents;
  private readonly variables: { name: string; read(): unknown; value: unknown }[] = [];
  /** What tasks may change under one name, and so under any. */
  private readonly ignored: Set<unknown> = new Set();
  private readonly free: Set<string>;
  private lastCheck = { endedAt: 0, durationMs: 0 };

  /** No task may have used the values yet. The state of classes is left to a watch that has them as its roots. */
  constructor(
    roots: Root[],
    private readonly policy: Pick<StatePolicy, 'free' | 'filled'>,
    readonly extent: StatePolicy['watch'],
  ) {
    this.free = new Set(policy.free);
    this.strict = new Contents({ free: this.free, isPlain });
    this.loose = new Contents({ free: new Set(), isPlain });
    const began = performance.now();
    const seen: Set<unknown> = new Set();
    const queue = [...roots];
    const own = new Set(roots.map(([, value]) => value));
    for (const [name, value] of queue) {
      this.names.push([this.strict.size, name]);
      this.record(value, name, seen, (fn) => {
        if (own.has(fn) || !revived.get(fn)?.isClass) queue.push(...this.rootsIn(fn));
        return own.has(fn) || !revived.get(fn)?.isClass;
      });
    }
    this.lastCheck = { endedAt: performance.now(), durationMs: performance.now() - began };
  }

  /** The values that a function closes over. Those that it assigns to are watched as variables too. */
  private rootsIn(fn: object): Root[] {
    const { constants = [], assigned = [] } = revived.get(fn) ?? {};
    for (const [name, read] of assigned) if (!this.free.has(name)) this.variables.push({ name, read, value: read() });
    const all = [...constants, ...assigned.map(([name, read]): Root => [name, read()])];
    for (const [name, value] of all) if (this.free.has(name)) this.ignore(value);
    const prototype = Object.getOwnPropertyDescriptor(fn, 'prototype')?.value;
    const methods = isObject(prototype) ? Object.values(Object.getOwnPropertyDescriptors(prototype)) : [];
    return [...all.filter(([name]) => !this.free.has(name)), ...methods.map(({ value }): Root => ['', value])];
  }

  private ignore(value: unknown): void {
    this.ignored.add(ArrayBuffer.isView(value) ? value.buffer : value);
  }

  private record(root: unknown, name: string, seen: Set<unknown>, enters: (fn: object) => boolean): void {
    const stack: object[] = [];
    const looseStack: object[] = [];
    const take = (child: object, isFilled: boolean, isLoose: boolean): void => {
      // A rebuilt date or decimal is watched by the value that it stands for.
      if (datums.has(child) && !seen.has(child))
        this.variables.push({ name, read: () => child.valueOf(), value: child.valueOf() });
      if (seen.has(child) || byName.has(child) || types.isProxy(child)) return;
      seen.add(child);
      if (typeof child === 'function' && !(revived.has(child) && enters(child))) return;
      (isLoose || (!isFilled && isOpaque(child)) ? looseStack : stack).push(child);
    };
    const onChild = (child: object, key: unknown): void => {
      if (key === FREE) this.ignore(child);
      else take(child, key !== undefined && this.policy.filled.includes(`.${key}`), false);
    };
    if (isObject(root)) take(root, this.policy.filled.includes(name), false);
    const label =
      isImportObject(name) && isObject(root) ? Object.keys(root).map((key) => showVariable(name, showAccess(key))) : [];
    if (label.length > 0) this.names[this.names.length - 1][1] = label.join('` or `');
    let members = 0;
    for (let object = stack.pop(); object !== undefined; object = stack.pop()) {
      if (this.extent === 'small') members += sizeOf(object);
      if (members <= MAX_SMALL_MEMBERS) this.strict.add(object, onChild);
    }
    for (let object = looseStack.pop(); object !== undefined; object = looseStack.pop()) {
      this.loose.add(object, (child) => take(child, false, typeof child !== 'function'));
    }
  }

  /** Whether a check takes long enough to be worth putting off. */
  get isSlow(): boolean {
    return this.lastCheck.durationMs > 1;
  }

  /**
   * `written` names a variable whose state has changed. `isStale` is also true when only the inside of a package's
   * object or a regular expression has. Unless this is the `last` chance, a check that would take over a tenth of the time waits.
   */
  check(isLast: boolean): { written?: string; isStale: boolean } {
    const began = performance.now();
    const { endedAt, durationMs } = this.lastCheck;
    if (!isLast && this.isSlow && began - endedAt < 10 * durationMs) return { isStale: false };
    const index = this.strict.findChanged(this.ignored);
    const variable = this.variables.find(({ read, value }) => !isSame(read(), value));
    const written = variable?.name ?? this.names.findLast(([firstIndex]) => firstIndex <= index)?.[1];
    const isStale = written !== undefined || this.loose.findChanged(this.ignored) >= 0;
    this.lastCheck = { endedAt: performance.now(), durationMs: performance.now() - began };
    return { written: written && showVariable(written, ''), isStale };
  }
}
