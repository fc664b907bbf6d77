// Takes one of the user's functions apart: its source, its place, and the variables that it closes over.
import { isBuiltin } from 'node:module';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Variable as Declaration } from 'eslint-scope';
import { type AnyFunction, type Properties, sourceOf } from '../codec/objects.js';
import { Refusal } from '../codec/refusal.js';
import { realm } from '../common/realm.js';
import { type Analysis, analyze, analyzeWithoutName } from './analysis.js';
import { thisOf } from './frames.js';
import { type Internals, readVariable, type Scope } from './inspector.js';
import { loaderFor } from './loads.js';
import { DYNAMIC_IMPORT, IMPORT_META, type Recipe, SUPERCLASS, THIS } from './parcel.js';
import { declarationOf, isNotYetInitialised, namedImportOf } from './program/declarations.js';
import { isProgramGlobal } from './references.js';
import { offsetOf, type Script, textOf } from './scripts.js';
import { isAssignment, type Use } from './uses.js';

export interface Closure {
  fn: AnyFunction;
  analysis: Analysis;
  script: Script;
  /** Where the function's text starts in the script's. */
  offset: number;
  /** The scopes around it, innermost first. */
  scopes: Scope[];
  variables: Variable[];
  privateStatics: unknown[];
}

export interface Variable {
  name: string;
  value: unknown;
  uses: Use[];
  isAssigned: boolean;
  closure: Closure;
  /** Missing for a global of the program's, and for a stand-in. */
  scope?: Scope;
  /** Holds the value when several functions share the variable, and one of them assigns to it. */
  cell?: { value: unknown };
}

/** A value that the worker makes for itself. */
export class Made {
  readonly args: unknown[];

  constructor(
    readonly recipe: Recipe,
    ...args: unknown[]
  ) {
    this.args = args;
  }
}

export function openClosure(fn: AnyFunction, internals: Internals, script: Script): Closure {
  const source = sourceOf(fn);
  const { lineNumber = 0, columnNumber = 0 } = internals.location ?? {};
  const offset = Math.max(0, textOf(script).lastIndexOf(source, offsetOf(script, lineNumber, columnNumber)));
  const scopeOf = (name: string): Scope | undefined =>
    internals.scopes.find(({ object }) => Object.hasOwn(object, name));

  let analysis = analyze(source);
  const { ownName } = analysis;
  const outer = ownName === undefined ? undefined : scopeOf(ownName);
  if (ownName !== undefined && outer !== undefined && readVariable(outer, ownName) !== fn) {
    const declared = declarationOf(script, offset, ownName)?.defs[0]?.node;
    if (declared?.type === 'FunctionDeclaration' && declared.range?.[0] === offset)
      analysis = analyzeWithoutName(source);
  }

  const privateStatics = analysis.privateStatics.map((name) => internals.privateMembers.get(name)?.value);
  const closure: Closure = { fn, analysis, script, offset, scopes: internals.scopes, variables: [], privateStatics };
  for (const [name, uses] of analysis.variables) {
    const scope = scopeOf(name);
    const variable: Variable = { name, uses, closure, scope, value: undefined, isAssigned: uses.some(isAssignment) };
    const method = analysis.computedMethods.get(name);
    if (name === SUPERCLASS) variable.value = superclassOf(fn);
    else if (method !== undefined) variable.value = keyOfMethod(method.isStatic ? fn : fn.prototype, method.source);
    else if (name === IMPORT_META) variable.value = importMetaOf(script);
    else if (name === DYNAMIC_IMPORT) variable.value = new Made('importer', loaderFor(closure, 'import'));
    else if (name === THIS) variable.value = uses.length === 0 ? null : thisOf(fn);
    else if (scope !== undefined) variable.value = readVariable(scope, name);
    else if (isProgramGlobal(name)) variable.value = (realm.global as Properties)[name];
    else {
      if (name === 'globalThis' || name === 'global') refuseProgramGlobals(name, uses);
      if (name in globalThis) continue;
      if (analysis.early.has(name)) {
        throw new Refusal(
          `a class with a field named by \`[${name}]\``,
          'Assign that field in the constructor instead.',
        );
      }
      refuseUninitialised(variable);
      continue;
    }
    if (variable.value === undefined) refuseUninitialised(variable);
    variable.value = standInFor(variable) ?? variable.value;
    closure.variables.push(variable);
  }
  return closure;
}

function superclassOf(type: AnyFunction): unknown {
  return Object.getPrototypeOf(type.prototype) === null ? null : Object.getPrototypeOf(type);
}

/** A method that has been replaced since is shipped as a property, so any unused name will do for it here. */
function keyOfMethod(owner: object, source: string): PropertyKey {
  const isMatch = (method: unknown): boolean => typeof method === 'function' && source.endsWith(sourceOf(method));
  const hasMethod = (key: PropertyKey): boolean =>
    Object.values(Object.getOwnPropertyDescriptor(owner, key) ?? {}).some(isMatch);
  return Reflect.ownKeys(owner).find(hasMethod) ?? Symbol.for('firesteel.replaced');
}

export function importMetaOf({ path }: Script): { url: string; filename: string; dirname: string } {
  return { url: pathToFileURL(path).href, filename: path, dirname: dirname(path) };
}

export function declarationOfVariable({ closure, name }: Variable): Declaration | undefined {
  return declarationOf(closure.script, closure.offset, name);
}

/** Replaces what a module system or a test runner put in scope, and builtin constants that differ on a worker. */
function standInFor(variable: Variable): Made | undefined {
  const { name, value, scope, closure } = variable;
  if (typeof value === 'function') {
    if (name === '__vite_ssr_dynamic_import__') return new Made('importer', loaderFor(closure, 'vite'));
    if ('resolve' in value && 'cache' in value && 'main' in value)
      return new Made('require', loaderFor(closure, 'require'));
  } else if (value === realm.global.process) return new Made('export', '', ['process']);
  else if (typeof value !== 'object' && scope?.description === 'Module') {
    const mayDiffer = /\b(threadId|isMainThread|pid|ppid)\b/.test(textOf(closure.script));
    const imported = mayDiffer ? namedImportOf(declarationOfVariable(variable)) : undefined;
    if (imported !== undefined && isBuiltin(imported.from)) {
      return new Made('export', imported.from.replace(/^(node:)?/, 'node:'), [imported.name]);
    }
  }
  return undefined;
}

function refuseUninitialised(variable: Variable): void {
  const declaration = declarationOfVariable(variable);
  if (declaration === undefined || !isNotYetInitialised(variable.closure.script, declaration)) return;
  throw new Refusal(
    `a function that uses \`${variable.name}\` before it is initialised`,
    `Captured values are copied when the transformation is called, so declare \`${variable.name}\` above that call.`,
  );
}

function refuseProgramGlobals(name: string, uses: Use[]): void {
  const key = uses.find((use) => use.path.length > 0 && isProgramGlobal(use.path[0]))?.path[0];
  if (key === undefined) return;
  throw new Refusal(
    `a function that uses \`${name}.${key}\`, which workers do not have`,
    `Write \`const { ${key} } = ${name};\` before the function, and use that.`,
  );
}
