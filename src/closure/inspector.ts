// What only V8 knows about a function: where it is, and the variables it closes over.
// An inspector session within the thread answers synchronously, and opens no port.
import { type Debugger, type Runtime, Session } from 'node:inspector';
import { runInThisContext } from 'node:vm';
import type { AnyFunction, Properties } from '../codec/objects.js';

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
  privateFields: Map<string, unknown>;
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

function openHatch(): string | undefined {
  // Test runners load modules into a context of their own, but the inspector evaluates in the main one.
  const mainGlobal: Properties = runInThisContext('globalThis');
  mainGlobal.firesteelHatch = hatch;
  const { result } = post<Runtime.EvaluateReturnType>('Runtime.evaluate', { expression: 'firesteelHatch' });
  delete mainGlobal.firesteelHatch;
  return result.objectId;
}

function callOnHatch(functionDeclaration: string, args: Runtime.CallArgument[]): Runtime.RemoteObject {
  hatchId ??= openHatch();
  const params = { objectId: hatchId, functionDeclaration, arguments: args, objectGroup: GROUP };
  return post<Runtime.CallFunctionOnReturnType>('Runtime.callFunctionOn', params).result;
}

/** The value that the inspector describes. Taking scopes this way, not by listing them, copies none of their data. */
function actual<T>(remote: Runtime.RemoteObject | undefined): T {
  const { objectId, value, unserializableValue } = remote ?? {};
  callOnHatch('function (value) { this.value = value; }', [{ objectId, value, unserializableValue }]);
  return hatch.value as T;
}

type Listing = Runtime.GetPropertiesReturnType & { privateProperties?: Runtime.InternalPropertyDescriptor[] };

export function internalsOf(fn: object): Internals {
  try {
    hatch.value = fn;
    const { objectId } = callOnHatch('function () { return this.value; }', []);
    const listing = post<Listing>('Runtime.getProperties', { objectId, ownProperties: true });
    const slots = new Map(listing.internalProperties?.map(({ name, value }) => [name, value]));
    const scopes = slots.has('[[Scopes]]') ? Array.from(actual<Scope[]>(slots.get('[[Scopes]]'))) : [];
    const internals: Internals = {
      location: slots.get('[[FunctionLocation]]')?.value,
      scopes: scopes.filter((scope) => scope.description !== 'Global'),
      privateFields: new Map(listing.privateProperties?.map(({ name, value }) => [name, actual(value)])),
    };
    if (slots.has('[[TargetFunction]]')) {
      internals.bound = {
        target: actual(slots.get('[[TargetFunction]]')),
        self: actual(slots.get('[[BoundThis]]')),
        args: Array.from(actual<unknown[]>(slots.get('[[BoundArgs]]'))),
      };
    }
    return internals;
  } finally {
    hatch.value = undefined;
    post('Runtime.releaseObjectGroup', { objectGroup: GROUP });
  }
}

/** A variable's value. Newer versions of V8 throw for one that is not initialised yet, where older give undefined. */
export function readVariable(scope: Scope, name: string): unknown {
  try {
    return scope.object[name];
  } catch {
    return undefined;
  }
}
