// What only V8 knows about a function: where it is, and the variables it closes over.
// An inspector session within the thread answers synchronously, and opens no port.
import { type Debugger, type Runtime, Session } from 'node:inspector';
import { runInThisContext } from 'node:vm';
import type { AnyFunction, Properties } from '../codec/objects.js';
import { realm } from '../common/realm.js';

export interface Scope {
  description: string;
  object: Properties;
}

export interface Internals {
  /** Missing for native and bound functions. It lies within the function's text, but not always at the start. */
  location?: Debugger.Location;
  /** Innermost first, without the global scope. */
  scopes: Scope[];
  bound?: { target: AnyFunction; self: unknown; args: unknown[] };
  /** By their names, with the `#`. */
  privateMembers: Map<string, PropertyDescriptor>;
}

const GROUP = 'firesteel';

/** Values cross between the program and the inspector through this object, by reference. */
const hatch: { value?: unknown } = {};
let hatchId: string | undefined;
let connection: Session | undefined;

export function session(): Session {
  if (connection === undefined) {
    connection = new Session();
    connection.connect();
  }
  return connection;
}

export function post<T>(method: string, params: object = {}): T {
  let outcome: [Error | null, unknown] = [null, undefined];
  session().post(method, params, (error, result) => {
    outcome = [error, result];
  });
  if (outcome[0] !== null) throw outcome[0];
  return outcome[1] as T;
}

/** Runs `action` while code that the inspector evaluates can reach the hatch as `firesteelHatch`. */
export function withHatch<T>(action: (opened: typeof hatch) => T): T {
  // Test runners load modules into a context of their own, but the inspector evaluates in the main one by default.
  const globals: Properties[] = [runInThisContext('globalThis'), globalThis, realm.global];
  for (const global of globals) global.firesteelHatch = hatch;
  try {
    return action(hatch);
  } finally {
    hatch.value = undefined;
    for (const global of globals) delete global.firesteelHatch;
  }
}

function callOnHatch(functionDeclaration: string, args: Runtime.CallArgument[]): Runtime.RemoteObject {
  const params = { objectId: hatchId, functionDeclaration, arguments: args, objectGroup: GROUP };
  return post<Runtime.CallFunctionOnReturnType>('Runtime.callFunctionOn', params).result;
}

/** The value that the inspector describes. Taking scopes this way, not by listing them, copies none of their data. */
function actual<T>(remote: Runtime.RemoteObject | undefined): T {
  const { objectId, value, unserializableValue } = remote ?? {};
  callOnHatch('function (value) { this.value = value; }', [{ objectId, value, unserializableValue }]);
  return hatch.value as T;
}

type Listing = Runtime.GetPropertiesReturnType & { privateProperties?: Runtime.PropertyDescriptor[] };
type PrivateMethod = { name: string; value: AnyFunction };

/** Runs `action` with the id by which the inspector knows `value`. */
function withObjectId<T>(value: object, action: (objectId: string | undefined) => T): T {
  hatchId ??= withHatch(
    () => post<Runtime.EvaluateReturnType>('Runtime.evaluate', { expression: 'firesteelHatch' }).result.objectId,
  );
  try {
    hatch.value = value;
    return action(callOnHatch('function () { return this.value; }', []).objectId);
  } finally {
    hatch.value = undefined;
    post('Runtime.releaseObjectGroup', { objectGroup: GROUP });
  }
}

export function internalsOf(target: object): Internals {
  return withObjectId(target, (objectId) => {
    const listing = post<Listing>('Runtime.getProperties', { objectId, ownProperties: true });
    const slots = new Map(listing.internalProperties?.map(({ name, value }) => [name, value]));
    const scopes = slots.has('[[Scopes]]') ? Array.from(actual<Scope[]>(slots.get('[[Scopes]]'))) : [];
    const methods = slots.has('[[PrivateMethods]]') ? actual<PrivateMethod[]>(slots.get('[[PrivateMethods]]')) : [];
    const internals: Internals = {
      location: slots.get('[[FunctionLocation]]')?.value,
      scopes: scopes.filter((scope) => scope.description !== 'Global'),
      privateMembers: new Map(Array.from(methods, ({ name, value }) => [name, { value }])),
    };
    for (const { name, value, get } of listing.privateProperties ?? []) {
      internals.privateMembers.set(name, get === undefined ? { value: actual(value) } : { get: actual(get) });
    }
    if (slots.has('[[TargetFunction]]')) {
      internals.bound = {
        target: actual(slots.get('[[TargetFunction]]')),
        self: actual(slots.get('[[BoundThis]]')),
        args: Array.from(actual<unknown[]>(slots.get('[[BoundArgs]]'))),
      };
    }
    return internals;
  });
}

/** A variable's value. Newer versions of V8 throw for one that is not initialised yet, where older give undefined. */
export function readVariable(scope: Scope, name: string): unknown {
  try {
    return scope.object[name];
  } catch {
    return undefined;
  }
}
