// Decides how a function travels: the user's own by value, and builtins and packages by name.
import { basename } from 'node:path';
import { promisify, types } from 'node:util';
import { type AnyFunction, isNative, isObject, type Properties, sourceOf } from '../codec/objects.js';
import { Refusal } from '../codec/refusal.js';
import { analyze } from './analysis.js';
import { type Closure, Made, openClosure } from './closure.js';
import { type Internals, internalsOf, readVariable } from './inspector.js';
import {
  findLazyBuiltin,
  indexBuiltins,
  indexPackages,
  isBuiltinModule,
  isKernelModule,
  referenceTo,
} from './references.js';
import { isNodeInternal, packageRootOf, type Script, scriptById } from './scripts.js';

export const RESOURCE_REMEDY: string =
  'Have each worker make its own: move the code that creates it into `const thing = sc.resource(() => …)`, and use ' +
  '`thing.value` in the function.';

export const BUNDLE_REMEDY: string =
  'If that is a package in a bundle, or a copy of one, mark it external and install it in node_modules.';

export type Origin =
  | { kind: 'user'; closure: Closure }
  | { kind: 'package'; made: Made; internals: Internals }
  | { kind: 'builtin'; made: Made }
  | { kind: 'bound'; made: Made; target: AnyFunction }
  | { kind: 'opaque'; what: string };

/** Functions that use nothing around them are the same at every capture, so the inspector is asked only once. */
const selfContained: WeakMap<AnyFunction, Origin> = new WeakMap();
const PROMISIFIED = sourceOf(promisify(() => {}));

/** `userPackage` is the installed package that is calling firesteel, if one is: its code counts as the user's. */
export function originOf(fn: AnyFunction, userPackage: string | undefined): Origin {
  if (selfContained.has(fn)) return selfContained.get(fn) as Origin;
  const known = referenceTo(fn);
  if (known && isKernelModule(known.module))
    return { kind: 'builtin', made: new Made('export', known.module, known.path) };
  const internals: Internals = types.isProxy(fn) ? { scopes: [], privateMembers: new Map() } : internalsOf(fn);
  const script = internals.location && scriptById(internals.location.scriptId);
  const root = script && packageRootOf(script.path);
  if (script !== undefined && !isNodeInternal(script) && (root === undefined || root === userPackage)) {
    // Code that a package generated has no file either, but the package may export it.
    if (script.url !== '' || referenceTo(fn) === undefined) {
      const closure = openClosure(fn, internals, script);
      const isSelfContained = closure.analysis.variables.size === 0 && closure.analysis.form === 'arrow';
      if (isSelfContained) selfContained.set(fn, { kind: 'user', closure: { ...closure, scopes: [] } });
      return { kind: 'user', closure };
    }
  }

  if (referenceTo(fn) === undefined) indexBuiltins();
  const lazy = referenceTo(fn) === undefined && root === undefined ? findLazyBuiltin(fn) : undefined;
  if ((lazy ?? referenceTo(fn)) === undefined && internals.bound === undefined) indexPackages();
  const reference = lazy ?? referenceTo(fn);
  if (reference !== undefined) {
    const made = new Made('export', reference.module, reference.path);
    return isBuiltinModule(reference.module) ? { kind: 'builtin', made } : { kind: 'package', made, internals };
  }
  return unexported(fn, internals, script);
}

function unexported(fn: AnyFunction, internals: Internals, script: Script | undefined): Origin {
  if (internals.bound !== undefined) {
    const { target, self, args } = internals.bound;
    return { kind: 'bound', made: new Made('bind', target, self, ...args), target };
  }
  if (script === undefined) return { kind: 'opaque', what: types.isProxy(fn) ? 'a Proxy' : 'a native function' };
  const [innermost] = internals.scopes;
  if (sourceOf(fn) === PROMISIFIED) {
    return { kind: 'builtin', made: new Made('call', promisify, readVariable(innermost, 'original')) };
  }
  if (script.isModule && innermost?.description === 'Module' && Object.values(innermost.object).includes(fn)) {
    return { kind: 'package', made: new Made('exportWithSource', script.url, sourceOf(fn)), internals };
  }
  const maker = isNodeInternal(script) ? 'Node' : `the package ${basename(packageRootOf(script.path) ?? '')}`;
  return { kind: 'opaque', what: `a function that ${maker} made` };
}

/** Whether the function is one that instances are made with. */
export function isClassLike(fn: AnyFunction, origin: Origin): boolean {
  if (origin.kind !== 'user' && origin.kind !== 'package') return false;
  const prototype = Object.getOwnPropertyDescriptor(fn, 'prototype')?.value;
  if (!isObject(prototype) || types.isGeneratorFunction(fn)) return false;
  if (/^class\b/.test(sourceOf(fn)) || (origin.kind === 'user' && origin.closure.analysis.usesThis)) return true;
  return Reflect.ownKeys(prototype).some((key) => key !== 'constructor');
}

/** Built-in classes whose state the row codec knows how to copy, even in a subclass. */
const COPYABLE_BASE = /^(Object|Array|Map|Set|Date|RegExp|\w*Error)$/;

/** Why an instance of this class, leaving aside its superclasses, is more than its properties; if it is. */
export function hiddenStateOf(type: AnyFunction, origin: Origin): string | undefined {
  if (origin.kind === 'user') {
    if (!origin.closure.analysis.hasPrivateMembers) return undefined;
    return (
      `Its #private members cannot be read from outside. Give ${type.name} a toFiresteel() method that returns ` +
      'its state, and a static fromFiresteel(state) that rebuilds it.'
    );
  }
  if (origin.kind === 'builtin' && COPYABLE_BASE.test(type.name) && isNative(type)) return undefined;
  if (origin.kind === 'package' && !isNative(type) && !mayHideState(type, origin.internals)) return undefined;
  return RESOURCE_REMEDY;
}

function mayHideState(type: AnyFunction, { scopes }: Internals): boolean {
  const values = scopes.flatMap((scope) => Object.keys(scope.object).map((name) => readVariable(scope, name)));
  if (values.some((value) => types.isWeakMap(value) || types.isWeakSet(value))) return true;
  try {
    return sourceOf(type).includes('#') && analyze(sourceOf(type)).hasPrivateMembers;
  } catch (error) {
    if (error instanceof Refusal) return true;
    throw error;
  }
}

/** How to make a copy of an object that cannot be copied member by member, but is all configuration and no state. */
export function recipeForBuiltin(value: object): Made | undefined {
  // The inside of luxon's dates is of classes that it does not export.
  if (Object.getOwnPropertyDescriptor(value, 'isLuxonDateTime')?.value === true && (value as Properties).isValid) {
    const { constructor: type, zoneName: zone, locale, numberingSystem, outputCalendar } = value as Properties;
    return new Made('invoke', type, 'fromMillis', Number(value), { zone, locale, numberingSystem, outputCalendar });
  }
  if (value instanceof TextEncoder) return new Made('construct', TextEncoder);
  if (value instanceof TextDecoder) {
    return new Made('construct', TextDecoder, value.encoding, { fatal: value.fatal, ignoreBOM: value.ignoreBOM });
  }
  // A DateTimeFormat is left out, because its resolved options do not always make the same format again.
  const types = [Intl.Collator, Intl.NumberFormat, Intl.PluralRules, Intl.Segmenter];
  const type = types.find((candidate) => Object.getPrototypeOf(value) === candidate.prototype);
  if (type === undefined) return undefined;
  const options = (value as Intl.Collator).resolvedOptions();
  return new Made('construct', type, options.locale, options);
}
