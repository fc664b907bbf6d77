// Builtins and the exports of installed packages travel by name. This finds the name of a value by its identity,
// so it does not matter how the user's code came by it.
import { createRequire, isBuiltin, Module } from 'node:module';
import { types } from 'node:util';
import { type AnyFunction, isObject, isPlainObject, type Properties, sourceOf } from '../codec/objects.js';
import { realm } from '../common/realm.js';
import { KERNELS } from './parcel.js';
import { requireModule } from './program/modules.js';
import { requiredModules } from './program/user-scripts.js';
import { allScripts, packageRootOf, pathOf } from './scripts.js';

export interface Reference {
  /** A `node:` name, a path to require or a URL to import. The empty string is the global object. */
  module: string;
  path: string[];
}

const require = createRequire(import.meta.url);
const MAX_DEPTH = 3;
/** An object with more properties is a table of data, not a namespace. */
const MAX_MEMBERS = 5000;

/** The globals that Node itself adds as enumerable properties. Other enumerable ones are the program's. */
const NODE_GLOBALS =
  /^(global|(set|clear)(Immediate|Interval|Timeout)|queueMicrotask|structuredClone|atob|btoa|performance|fetch|crypto|navigator|(local|session)Storage)$/;

/** What a REPL and `node -e` add as hidden globals, besides Node's modules. */
const REPL_GLOBALS = /^(require|_|_error)$/;

const pristineGlobals: Map<string, unknown> = new Map();

/** In a shell, `var` and `function` replace any global of the same name. From now on, such a one is the program's. */
export function watchGlobals(): void {
  // Reading these prints a warning.
  const names = Object.getOwnPropertyNames(globalThis).filter((name) => !name.endsWith('Storage'));
  for (const name of names) pristineGlobals.set(name, (globalThis as Properties)[name]);
}

export function isProgramGlobal(name: string): boolean {
  if (pristineGlobals.has(name)) return !Object.is(pristineGlobals.get(name), (globalThis as Properties)[name]);
  if (REPL_GLOBALS.test(name) || (isBuiltin(name) && !/^(process|console|crypto)$/.test(name))) {
    return Object.hasOwn(realm.global, name);
  }
  // jest copies Node's globals into its own, where they are enumerable.
  const isNodes = NODE_GLOBALS.test(name) || (realm.global !== globalThis && name in globalThis);
  return Object.prototype.propertyIsEnumerable.call(realm.global, name) && !isNodes;
}

const references: WeakMap<object, Reference> = new WeakMap();
const dataReferences: WeakMap<object, Reference> = new WeakMap();
const indexed: Set<string> = new Set();
let version = 0;
/** Classes by their prototypes, because a prototype that was assigned by hand does not say whose it is. */
export const classByPrototype: WeakMap<object, AnyFunction> = new WeakMap();
const packageClasses: AnyFunction[] = [];

function isData(value: object): boolean {
  // `Array.prototype` is an array too.
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return !Object.hasOwn(value, 'constructor');
  return types.isMap(value) || types.isSet(value) || types.isDate(value) || types.isRegExp(value);
}

/** Whether the object is nothing but getters, as the exports of a CommonJS file that gathers those of others are. */
function isBarrel(owner: object): boolean {
  const descriptors = Object.values(Object.getOwnPropertyDescriptors(owner));
  return (
    descriptors.length > 0 && descriptors.every(({ get }) => get !== undefined && !sourceOf(get).includes('require('))
  );
}

/** Getters may load code or print warnings, so only those that compilers use for exports are run. */
function membersOf(owner: Properties, isExports = false): [string, unknown][] {
  const names = Object.getOwnPropertyNames(owner);
  if (names.length > MAX_MEMBERS) return [];
  const runGetters =
    Object.hasOwn(owner, '__esModule') || types.isModuleNamespaceObject(owner) || (isExports && isBarrel(owner));
  return names.flatMap((name): [string, unknown][] => {
    try {
      return [[name, runGetters ? owner[name] : Object.getOwnPropertyDescriptor(owner, name)?.value]];
    } catch {
      // An export of a module that is still loading.
      return [];
    }
  });
}

/** Records what `roots` lead to. Plain data is kept apart: a copy of it is as good, and shows the driver's changes. */
function index(module: string, roots: [string[], unknown][], depth: number): void {
  const visited: Set<unknown> = new Set();
  const queue = [...roots];
  for (const [path, value] of queue) {
    if (!isObject(value) || visited.has(value) || references.has(value)) continue;
    visited.add(value);
    if (!dataReferences.has(value)) dataReferences.set(value, { module, path });
    const isProxy = types.isProxy(value);
    if (!isProxy && (isData(value) || value instanceof Module)) continue;
    const members = isProxy ? [] : membersOf(value, path.length === 0 && !isBuiltinModule(module));
    if (isProxy || !isPlainObject(value) || members.some(([, member]) => typeof member === 'function')) {
      references.set(value, { module, path });
    }
    if (typeof value === 'function' && !isProxy && !isBuiltinModule(module)) noteClass(value);
    if (path.length >= depth) continue;
    for (const [name, member] of members) if (isObject(member)) queue.push([[...path, name], member]);
  }
}

function noteClass(type: AnyFunction): void {
  const prototype = Object.getOwnPropertyDescriptor(type, 'prototype')?.value;
  if (!isObject(prototype)) return;
  if (!classByPrototype.has(prototype)) classByPrototype.set(prototype, type);
  packageClasses.push(type);
}

const kernelModules: Set<string> = new Set();

export function isKernelModule(module: string): boolean {
  return kernelModules.has(module);
}

export function isBuiltinModule(module: string): boolean {
  return module === '' || isKernelModule(module) || module.startsWith('node:');
}

function loadList(): string[] {
  return (process as unknown as { moduleLoadList: string[] }).moduleLoadList;
}

function loadedBuiltins(): string[] {
  return loadList()
    .map((entry) => entry.replace(/^NativeModule (internal\/(?=\w+\/promises$))?/, 'node:'))
    .filter((name) => isBuiltin(name));
}

/** Changes whenever more has been indexed. */
export function indexVersion(): number {
  return version;
}

function markIndexed(module: string): void {
  if (!indexed.has(module)) version++;
  indexed.add(module);
}

/** Each test file of jest's has globals and copies of the packages of its own. */
export function forgetIndexed(): void {
  indexed.clear();
  packageClasses.length = 0;
  builtinsSeen = 0;
}

let builtinsSeen = 0;

/** Indexes the builtins that have loaded since the last call. */
export function indexBuiltins(): void {
  if (builtinsSeen === loadList().length) return;
  builtinsSeen = loadList().length;
  if (!indexed.has('')) {
    markIndexed('');
    const globals = [...new Set([globalThis, realm.global])].flatMap((global) => {
      const { Buffer, process, performance } = global;
      references.set(global, { module: '', path: [] }).set(process.env, { module: '', path: ['process', 'env'] });
      return [...membersOf(global), ...Object.entries({ Buffer, process, performance })];
    });
    const standard = globals.filter(([name]) => !isProgramGlobal(name));
    index(
      '',
      standard.map(([name, value]) => [[name], value]),
      MAX_DEPTH,
    );
  }
  for (const name of loadedBuiltins()) {
    if (!indexed.has(name)) index(name, [[[], require(name)]], 2);
    markIndexed(name);
  }
}

/** Finds a builtin that Node defines with a getter, as it does for many that it loads lazily. */
export function findLazyBuiltin(fn: AnyFunction): Reference | undefined {
  if (isProgramGlobal(fn.name)) return undefined;
  const module = ['', ...loadedBuiltins()].find((name) => (name === '' ? globalThis : require(name))[fn.name] === fn);
  return module === undefined ? undefined : { module, path: [fn.name] };
}

/**
 * Indexes the package files that have loaded since the last call.
 * Entry points load before the files that they import, so a value gets its outermost name, and a worker runs
 * the package's own set-up.
 */
export function indexPackages(): void {
  const add = (module: string, load: () => unknown): void => {
    if (indexed.has(module)) return;
    try {
      index(module, [[[], load()]], MAX_DEPTH);
      markIndexed(module);
    } catch {
      // A module with top-level await, or one that is still loading. Its functions are found by their source.
    }
  };
  for (const script of allScripts()) {
    if (script.isModule && script.isInMainContext && packageRootOf(script.path) !== undefined) {
      add(script.url, () => requireModule(script.path));
    }
  }
  for (const [path, module] of Object.entries(requiredModules())) {
    if (module !== undefined && module.loaded !== false && packageRootOf(path) !== undefined)
      add(path, () => module.exports);
  }
}

export function referenceTo(value: object): Reference | undefined {
  return references.get(value);
}

/** The same, for plain data too. */
export function referenceToData(value: object): Reference | undefined {
  return references.get(value) ?? dataReferences.get(value);
}

/** Makes the engine's own task code travel by name. A library of firesteel's gives the URL of its module. */
export function registerKernels(kernels: object, module: string = KERNELS): void {
  kernelModules.add(module);
  for (const [name, value] of Object.entries(kernels)) references.set(value, { module, path: [name] });
}

/** The classes of this name that packages export. Those of the packages that hold the `preferred` modules come first. */
export function packageClassesNamed(name: string, preferred: string[]): AnyFunction[] {
  indexPackages();
  const rootOf = (module = ''): string | undefined => packageRootOf(pathOf(module));
  const rank = (type: AnyFunction): number =>
    preferred.map(rootOf).includes(rootOf(referenceTo(type)?.module)) ? 0 : 1;
  const named = packageClasses.filter((type) => Object.getOwnPropertyDescriptor(type, 'name')?.value === name);
  return named.sort((a, b) => rank(a) - rank(b));
}
