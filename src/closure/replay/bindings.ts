// Turns a statement of the program into a closure, so that it can be shipped as any function is. V8 has forgotten the
// variables that no function closes over, so those come from imports, from the stack, or from repeating their own statements.
import { pathToFileURL } from 'node:url';
import { runInThisContext } from 'node:vm';
import type { Variable as Declaration } from 'eslint-scope';
import type { Node } from 'estree';
import { type AnyFunction, isObject, type Properties, setOwn, valueAt } from '../../codec/objects.js';
import { Refusal } from '../../codec/refusal.js';
import { OWN_ROOT } from '../../common/mirror.js';
import { realm } from '../../common/realm.js';
import { analyze } from '../analysis.js';
import { type Closure, importMetaOf, Made, type Variable } from '../closure.js';
import { readInFrame } from '../frames.js';
import { internalsOf, readVariable, type Scope } from '../inspector.js';
import { loaderFor } from '../loads.js';
import { DYNAMIC_IMPORT, IMPORT_META, PRIVATE, THIS } from '../parcel.js';
import { declarationOf, isTopLevel } from '../program/declarations.js';
import {
  type Definition,
  definitionOf,
  importedValueOf,
  isReassigned,
  shellVariable,
  webpackDefaultOf,
} from '../program/definitions.js';
import { exportsOf } from '../program/modules.js';
import { functionAround, functionAt, outlineOf, type Place } from '../program/outline.js';
import { visitsTo } from '../program/progress.js';
import { compareOrders, occurrencesOf, type Program, type Run } from '../program/runs.js';
import { isUserFile } from '../program/user-scripts.js';
import { isProgramGlobal } from '../references.js';
import type { Script } from '../scripts.js';
import { ancestorsOf, contains, isFunction, lastNameOf, parentsUnder, startOf } from '../syntax.js';
import { CHANGES_COLLECTION, isAssignment, type Use, useOf } from '../uses.js';

export type Expression = Extract<Definition, { kind: 'expression' }>;

export interface Sources {
  program: Program;
  /** When the statement ran. */
  order: number[];
  /** Its `this`, if it is about a field of that instance. */
  self: object | undefined;
  /** The closures that are being captured, whose scopes show the variables around them. */
  witnesses: Closure[];
  /** The run of the function that the statement is in. */
  run: Run | undefined;
  /** The values that earlier snapshots of the statement could see. */
  remembered: Map<string, Found>;
  /** The value that the statement changes, which has to be the worker's own. */
  subjectOf(definition: Expression): Made | undefined;
  /** Has workers evaluate the expression too. */
  rebuild(definition: Expression, run: Run | undefined): Made;
}

export interface Found {
  value: unknown;
}

/** A test runner passes these to a function around the module. */
const FROM_MODULE_SYSTEM = /^(__filename|__dirname|require\d*|__vite_ssr_(import_meta|dynamic_import)__)$/;

function inScopes(scopes: Scope[], name: string): Found | undefined {
  const scope = scopes.find(({ object }) => Object.hasOwn(object, name));
  return scope && { value: readVariable(scope, name) };
}

/** Through a function that closes over the variable's scope: one that is being captured, or one that its module exports. */
function fromClosures(script: Script, declaration: Declaration, witnesses: Closure[]): Found | undefined {
  const { name, references, scope } = declaration;
  const isKept = references.some(({ from }) => from.variableScope !== scope.variableScope);
  const witness = witnesses.find(
    (item) =>
      item.script === script && item.scopes.length > 0 && declarationOf(script, item.offset, name) === declaration,
  );
  if (witness !== undefined) return isKept || scope.type === 'module' ? inScopes(witness.scopes, name) : undefined;
  if (!isTopLevel(script, declaration) || !isUserFile(script.path)) return undefined;
  const exports = exportsOf({
    path: script.path,
    name: script.isModule ? pathToFileURL(script.path).href : script.path,
  });
  const functions = [exports, ...Object.values(exports ?? {})].filter((value) => typeof value === 'function');
  for (const { location, scopes } of functions.slice(0, 20).map((fn) => internalsOf(fn))) {
    // The outermost scopes come last, and an inner one may have a variable of the same name.
    if (location?.scriptId === script.id) return inScopes(scopes.toReversed(), name);
  }
  return undefined;
}

function fromStack(script: Script, name: string, accepts: (offset: number) => boolean): Found | undefined {
  const isRunning = visitsTo([script.url, script.path]).some(({ offset, isCurrent }) => isCurrent && accepts(offset));
  const value = isRunning ? readInFrame(script, name, accepts) : undefined;
  return value === undefined ? undefined : { value };
}

function isInConstructor(place: Place): boolean {
  return lastNameOf(outlineOf(place.script).parents.get(functionAround(place)) as Node) === 'constructor';
}

class Binder {
  constructor(
    private readonly unit: Place,
    private readonly sources: Sources,
  ) {}

  /** The value that the program has for the identifier, if that can be seen. */
  private see({ script, node }: Place, path: string[]): Found | undefined {
    const name = lastNameOf(node);
    const declaration = outlineOf(script).variables.get(node);
    const key = `${script.id} ${declaration?.identifiers[0]?.range} ${name}.${path}`;
    const isOwner = (offset: number): boolean => functionAt(script, offset) === declaration?.scope.variableScope.block;
    let found = importedValueOf({ script, node }, path);
    if (path.length === 0 && shellVariable(name) !== undefined && (!declaration || isTopLevel(script, declaration))) {
      found ??= { value: runInThisContext(name) };
    } else if (path.length === 0 && declaration !== undefined) {
      found ??= fromClosures(script, declaration, this.sources.witnesses) ?? fromStack(script, name, isOwner);
    } else if (path.length > 0) {
      const owner = found === undefined ? this.see({ script, node }, [])?.value : undefined;
      if (isObject(owner)) found = { value: owner[path[0]] };
    }
    if (found !== undefined) this.sources.remembered.set(key, found);
    return this.sources.remembered.get(key);
  }

  /** The class that the expression defines, if it is being captured, as a superclass that no variable shows may be. */
  private capturedAt({ script, node, path }: Expression): Found | undefined {
    const key = `${script.id} ${startOf(node)}`;
    const closure = this.sources.witnesses.find(
      (item) => item.script === script && item.offset === startOf(node) && item.analysis.form === 'class',
    );
    if (closure !== undefined && path.length === 0) this.sources.remembered.set(key, { value: closure.fn });
    return this.sources.remembered.get(key);
  }

  /** Whether the statement itself reads the variable, as opposed to a callback in it. */
  private isEager({ references }: Declaration): boolean {
    const { script, node } = this.unit;
    const { parents } = outlineOf(script);
    const isInside = (inner: Node | undefined): boolean => inner !== undefined && contains(node, startOf(inner));
    return references.some(
      ({ identifier }) =>
        isInside(identifier as Node) && !isInside(ancestorsOf(identifier as Node, parents).find(isFunction)),
    );
  }

  /** Whether the program has changed what `uses` select from the variable since the statement ran. */
  private hasChanged(declaration: Declaration, uses: Use[]): boolean {
    const { script, node } = this.unit;
    const { parents } = outlineOf(script);
    const { program, order } = this.sources;
    return declaration.references.some(({ identifier, init }) => {
      const change = useOf(identifier as Node, parents);
      const path = change.action === 'call' ? change.path.slice(0, -1) : change.path;
      const isWrite =
        change.action === 'write' || change.changedByBuiltin || CHANGES_COLLECTION.test(change.method ?? '');
      const overlaps =
        uses.length === 0 || uses.some((use) => use.path.every((key, i) => i >= path.length || path[i] === key));
      if (init || !isWrite || !overlaps || contains(node, startOf(identifier as Node))) return false;
      const occurrences = occurrencesOf({ script, node: identifier as Node }, program);
      return occurrences.some((later) => later.isCertain && compareOrders(order, later.order) < 0);
    });
  }

  /** What a worker should have for the value at `path` in the expression. */
  resolve(place: Place, path: string[], uses: Use[], run: Run | undefined): unknown {
    const { script, node } = place;
    const getter = webpackDefaultOf(place);
    const definition = getter ?? definitionOf(place, path);
    const isBundle =
      definition?.kind === 'namespace' ||
      (definition?.kind === 'installed' && definition.isWrapped && definition.path.length === 0);
    if (isBundle && path.length === 0 && uses.length > 0 && uses.every((use) => use.path.length > 0)) {
      const standIn = {};
      for (const key of new Set(uses.map((use) => use.path[0])))
        setOwn(standIn, key, this.resolve(place, [key], [], run));
      if (definition.kind === 'namespace' || uses.some((use) => use.path[0] === 'default')) return standIn;
    }
    if (definition?.kind === 'installed' && !isUserFile(definition.module.path)) {
      if (definition.module.path.startsWith(OWN_ROOT)) throw new Refusal('firesteel itself');
      const made = new Made('export', definition.module.name, definition.path);
      return getter === undefined ? made : new Made('getter', made);
    }
    const subject = definition?.kind === 'expression' ? this.sources.subjectOf(definition) : undefined;
    if (subject !== undefined) return subject;
    const declaration = outlineOf(script).variables.get(node);
    // What has changed since is of no use, so it is made again by the statements that had run by then.
    const isOutOfDate =
      declaration !== undefined &&
      script === this.unit.script &&
      this.isEager(declaration) &&
      this.hasChanged(declaration, uses);
    if (isOutOfDate && definition?.kind !== 'expression')
      throw new Refusal(`\`${declaration.name}\`, which is changed later`);
    const parameter = declaration?.defs[0]?.type === 'Parameter' ? declaration.defs[0] : undefined;
    const hasEnded = parameter !== undefined && run?.at === undefined && run?.caller !== undefined;
    const seen = node.type === 'Identifier' && !hasEnded && !isOutOfDate ? this.see(place, path) : undefined;
    if (seen !== undefined) return seen.value;
    const captured = definition?.kind === 'expression' ? this.capturedAt(definition) : undefined;
    if (captured !== undefined) return captured.value;
    if (definition?.kind === 'expression')
      return this.sources.rebuild(definition, script === definition.script ? run : undefined);
    if (definition?.kind === 'global') return valueAt(realm.global, definition.path);
    const isOfRun =
      parameter !== undefined && [functionAround(place), functionAround(this.unit)].includes(parameter.node);
    const index = isOfRun ? (parameter.node.params as unknown[]).indexOf(parameter.name) : -1;
    const argument = run?.caller?.node.arguments[index];
    if (run?.caller && argument && declaration && !isReassigned(declaration) && argument.type !== 'SpreadElement') {
      return this.resolve({ script: run.caller.script, node: argument }, path, uses, run.caller.run);
    }
    throw new Refusal(`\`${lastNameOf(node)}\`, whose value is no longer known`);
  }

  /** The value of a name that the script does not declare. A builtin needs none. */
  ambient(name: string, closure: Closure): Found | undefined {
    const { script, node } = this.unit;
    const { filename, dirname } = importMetaOf(script);
    if (name === IMPORT_META || name === '__vite_ssr_import_meta__') return { value: importMetaOf(script) };
    if (name === DYNAMIC_IMPORT) return { value: new Made('importer', loaderFor(closure, 'import')) };
    if (name === '__vite_ssr_dynamic_import__') return { value: new Made('importer', loaderFor(closure, 'vite')) };
    if (name.startsWith('require') && FROM_MODULE_SYSTEM.test(name))
      return { value: new Made('require', loaderFor(closure, 'require')) };
    if (name === '__filename' || name === '__dirname') return { value: name === '__dirname' ? dirname : filename };
    if (isProgramGlobal(name)) return { value: (realm.global as Properties)[name] };
    if (name in globalThis) return undefined;
    const { self } = this.sources;
    if (name === THIS && self !== undefined) {
      // A field that the program assigns to again may have changed since.
      const isReassigned = (key: string): boolean =>
        (outlineOf(script).assignments.get(key.replace(PRIVATE, '#')) ?? []).some(
          (item) => !isInConstructor({ script, node: item }) && !contains(node, startOf(item)),
        );
      const key = closure.analysis.variables
        .get(THIS)
        ?.map(({ path }) => path[0] ?? '')
        .find(isReassigned);
      if (key !== undefined) throw new Refusal(`\`this.${key}\`, which may have changed since`);
      return { value: self };
    }
    // At the top of a script, only compilers' helpers look at `this`, to find earlier copies of themselves.
    const owner = ancestorsOf(node, outlineOf(script).parents).find(
      (outer) => isFunction(outer) && outer.type !== 'ArrowFunctionExpression',
    );
    if (name === THIS && owner === undefined) return { value: undefined };
    const found =
      name === THIS
        ? fromStack(script, 'this', (offset) => functionAt(script, offset) === functionAround(this.unit))
        : undefined;
    if (found !== undefined) this.sources.remembered.set(name, found);
    if (!this.sources.remembered.has(name))
      throw new Refusal(`\`${name.replace(THIS, 'this')}\`, whose value is no longer known`);
    return this.sources.remembered.get(name);
  }
}

/** `text` is a function that holds the source of `unit`. Throws a `Refusal` that names a variable which cannot be had. */
export function closureOf(unit: Place, text: string, sources: Sources): Closure {
  const { script, node } = unit;
  const analysis = analyze(text);
  const fn: AnyFunction = () => {};
  const closure: Closure = {
    fn,
    analysis,
    script,
    offset: startOf(node),
    scopes: [],
    variables: [],
    privateStatics: [],
  };
  const binder = new Binder(unit, sources);
  const { variables, scopes } = outlineOf(script);
  const unresolved = new Set(scopes.globalScope?.through.map(({ identifier }) => identifier as Node));
  const mentions = [...parentsUnder(node).keys()].filter((item) => variables.has(item) || unresolved.has(item));
  const isOuter = (mention: Node): boolean =>
    !variables.get(mention)?.identifiers.some((id) => contains(node, startOf(id as Node)));
  for (const [name, uses] of analysis.variables) {
    const named = mentions.filter((item) => lastNameOf(item) === name);
    const mention = named.find(isOuter) ?? named[0];
    const isDeclared =
      !FROM_MODULE_SYSTEM.test(name) &&
      mention !== undefined &&
      (variables.has(mention) || name === 'exports' || shellVariable(name) !== undefined);
    const found = isDeclared
      ? { value: binder.resolve({ script, node: mention }, [], uses, sources.run) }
      : binder.ambient(name, closure);
    const variable: Variable = { name, uses, closure, value: found?.value, isAssigned: uses.some(isAssignment) };
    if (found !== undefined) closure.variables.push(variable);
  }
  return closure;
}
