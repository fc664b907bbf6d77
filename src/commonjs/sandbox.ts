// Serves a program that runs in a `node:vm` context, as each of jest's test files does.
import { types } from 'node:util';
import { forgetProgram } from '../closure/capture.js';
import { classOfPrototype, isNative, isObject, type Properties } from '../codec/objects.js';
import { PreciseDate } from '../codec/precise-date.js';
import { type Realm, realm } from '../common/realm.js';
import { Context } from '../context.js';
import { RDD } from '../rdd/rdd.js';

/** Gives a result the sandbox's own `Object`, `Map`, `Date` and so on, which `instanceof` and jest's matchers look for. */
function adopt(result: unknown): unknown {
  const objects = new Set([result]);
  for (const value of objects) {
    if (!isObject(value) || typeof value === 'function' || types.isProxy(value) || value instanceof RDD) continue;
    const type = classOfPrototype(Object.getPrototypeOf(value) ?? {});
    const own = type && isNative(type) ? (realm.global as Properties)[type.name] : undefined;
    if (typeof own === 'function' && own !== type) Reflect.setPrototypeOf(value, own.prototype);
    if (ArrayBuffer.isView(value)) continue;
    const entries = types.isMap(value) || types.isSet(value) ? [...value.entries()].flat() : [];
    const members = Object.values(Object.getOwnPropertyDescriptors(value)).map((member) => member.value);
    for (const inner of [...entries, ...members]) if (isObject(inner)) objects.add(inner);
  }
  return result;
}

/** Has the promises that the methods of a class return give adopted results and errors. */
function adoptResultsOf(prototype: object): void {
  for (const [name, { value: method }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    if (typeof method !== 'function' || name === 'constructor') continue;
    (prototype as Properties)[name] = function (this: unknown, ...args: unknown[]): unknown {
      const result = method.apply(this, args);
      return result instanceof Promise ? result.then(adopt, (error) => Promise.reject(adopt(error))) : result;
    };
  }
  const parent = Object.getPrototypeOf(prototype);
  if (parent !== Object.prototype) adoptResultsOf(parent);
}

export function enterSandbox(sandbox: Realm): void {
  if (sandbox.global === realm.global) return;
  if (realm.global === globalThis) for (const type of [RDD, Context]) adoptResultsOf(type.prototype);
  Object.assign(realm, sandbox);
  Object.setPrototypeOf(PreciseDate.prototype, (sandbox.global as typeof globalThis).Date.prototype);
  forgetProgram();
}
