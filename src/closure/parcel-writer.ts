// The row codec, extended to functions, classes, getters and things that travel by name.
import { types } from 'node:util';
import { type AnyFunction, isObject, type Properties, sourceOf } from '../codec/objects.js';
import { describeType, Refusal } from '../codec/refusal.js';
import * as tags from '../codec/tags.js';
import { ValueWriter } from '../codec/value-writer.js';
import { FiresteelError } from '../common/errors.js';
import { privateRefusal } from './analysis.js';
import { type Closure, Made, type Variable } from './closure.js';
import { filesOf } from './loads.js';
import { isNamespace, type NarrowingRules, narrow } from './narrowing.js';
import { BUNDLE_REMEDY, type Origin, RESOURCE_REMEDY, recipeForBuiltin } from './origins.js';
import { type Code, DRIVER_ONLY, HANDLE, type Handle, type Loader, PRIVATE, type Shipment, THIS } from './parcel.js';
import { holdsPackages } from './program/bundles.js';
import { classByPrototype, isBuiltinModule } from './references.js';
import { positionOf, textOf } from './scripts.js';
import { Doubt, type Substitutes } from './substitutes.js';
import { showVariable } from './write-messages.js';

/** What a writer needs from the capture that it is a part of. */
export interface Surroundings extends NarrowingRules {
  readonly aliased: Set<ArrayBufferLike>;
  originOf(fn: AnyFunction): Origin;
  /** The class of an instance, or its bare prototype. Throws a `Refusal` when the instance cannot be rebuilt. */
  classOf(instance: object, prototype: object): object;
  /** Where another parcel already holds `value`. For a class, that parcel is made now if need be. */
  findShared(value: object, writer: ParcelWriter): [Shipment, number] | undefined;
  /** The call that is being captured: `map at job.ts:14`. */
  describe(): string;
  readonly substitutes: Substitutes;
  isOwnInstance(value: object): boolean;
}

/** A `Refusal`, as the user sees it. */
export class ShipRefused extends FiresteelError {
  constructor(
    readonly what: string,
    message: string,
  ) {
    super('CANNOT_SHIP', message);
  }
}

const STRICT = /^(?:#!.*|\s|\/\/.*$|\/\*[^*]*\*+(?:[^/*][^*]*\*+)*\/)*['"]use strict['"]/my;
const symbolIds: Map<symbol, number> = new Map();

export class ParcelWriter extends ValueWriter {
  readonly modules: Set<string> = new Set();
  readonly uses: Shipment[] = [];
  readonly handles: Handle[] = [];
  readonly closures: Closure[] = [];
  readonly loads: Set<string> = new Set();
  hasVariables = false;
  /** The objects that are defined in this parcel, as opposed to pointed to. */
  readonly own: object[] = [];
  /** The typed arrays among them, and a view of each whole buffer. */
  readonly views: ArrayBufferView[] = [];
  /** The variable that was being written when a refusal came. */
  private culprit: Pick<Variable, 'name'> | Variable | undefined;
  /** The object whose property is being written. */
  private owner: object | undefined;
  /** Set when what was refused is one of firesteel's own objects. */
  private isForDriver = false;

  constructor(
    private readonly around: Surroundings,
    /** The class that this parcel is for, if it is for one. */
    readonly rootClass?: AnyFunction,
  ) {
    super({ nameOf: (instance, prototype) => around.classOf(instance, prototype) });
  }

  protected override explain(error: unknown): unknown {
    if (!(error instanceof Refusal)) return error;
    const variable = this.culprit && 'closure' in this.culprit ? this.culprit : undefined;
    const obstacle =
      this.culprit === variable && !this.isForDriver ? this.around.substitutes.find(variable, error) : undefined;
    this.around.substitutes.dismiss(error);
    const name = this.culprit?.name ?? this.rootClass?.name;
    const inArgument = error.path.replace(/^\[\d+\]/, '');
    let place = inArgument === '' ? 'passed to' : `found at value${inArgument} in`;
    if (name !== undefined) place = `captured as ${showVariable(name, error.path)} by`;
    const message = `Cannot ship ${error.what}, ${place} ${this.around.describe()}.`;
    const why = obstacle?.reason ? ` Workers cannot build it again, because it ${obstacle.reason}.` : '';
    const remedy = obstacle?.remedy ?? error.remedy ?? RESOURCE_REMEDY;
    const isBundled = variable !== undefined && holdsPackages(variable.closure.script);
    return new ShipRefused(error.what, `${message}${why} ${remedy}${isBundled ? ` ${BUNDLE_REMEDY}` : ''}`);
  }

  protected override object(value: object): void {
    const substitute = this.around.substitutes.for(value);
    if (substitute !== undefined) {
      this.make(value, substitute);
      return;
    }
    if (this.isDoubtful(value) && !this.around.substitutes.isTrusted(value)) throw new Doubt(value);
    const shared = this.around.findShared(value, this);
    if (shared !== undefined) {
      if (!this.uses.includes(shared[0])) this.uses.push(shared[0]);
      this.make(value, new Made('shared', shared[0].parcel.id, shared[1]));
      return;
    }
    if (typeof value === 'function') {
      this.own.push(value);
      this.function(value as AnyFunction);
      return;
    }
    const made = value instanceof Made ? value : this.recipeFor(value);
    if (made !== undefined) this.make(value, made);
    else if (types.isProxy(value) || (value as Properties)[Symbol.toStringTag] === 'Module') {
      if (!isNamespace(value)) throw new Refusal('a Proxy');
      this.value({ ...value });
    } else if (ArrayBuffer.isView(value) && this.around.aliased.has(value.buffer)) {
      const length = types.isDataView(value) ? value.byteLength : (value as Uint8Array).length;
      this.own.push(value);
      this.make(value, new Made('view', value.constructor, value.buffer, value.byteOffset, length));
    } else {
      if (ArrayBuffer.isView(value)) this.views.push(value);
      if (types.isArrayBuffer(value)) this.views.push(new Uint8Array(value));
      this.own.push(value);
      super.object(value);
    }
  }

  /**
   * Code that a package generated, such as a compiled validator, may depend on that package's insides. And what lies
   * deep in a package's exports, such as a metric in a registry, may be there only because the program made it.
   */
  private isDoubtful(value: object): boolean {
    const origin = typeof value === 'function' ? this.around.originOf(value as AnyFunction) : undefined;
    if (origin?.kind === 'user') return origin.closure.script.url === '';
    const reference = this.around.isSetUp ? undefined : this.around.referenceTo(value);
    return (
      reference !== undefined &&
      !isBuiltinModule(reference.module) &&
      reference.path.filter((key) => key !== 'default').length > 1
    );
  }

  private recipeFor(value: object): Made | undefined {
    const reference = this.around.referenceTo(value);
    if (reference !== undefined) return new Made('export', reference.module, reference.path);
    if (types.isProxy(value)) return undefined;
    const owner = classByPrototype.get(value);
    if (owner !== undefined) return new Made('member', owner, 'prototype');
    const handle = (value as Properties)[HANDLE] as Handle | undefined;
    if (handle !== undefined) return new Made('handle', this.handles[this.handles.push(handle) - 1].kind, handle.id);
    const driverOnly = (value as Properties)[DRIVER_ONLY] as [string, string] | undefined;
    if (driverOnly === undefined) return recipeForBuiltin(value);
    // An instance that has to travel whole may hold its Context for the sake of methods that no task calls.
    if (this.owner !== undefined && this.around.isOwnInstance(this.owner)) {
      return new Made(
        'refused',
        `A task used ${driverOnly[0]}, which is a field of ${describeType(this.owner)}. ${driverOnly[1]}`,
      );
    }
    this.isForDriver = true;
    throw new Refusal(...driverOnly);
  }

  private function(fn: AnyFunction): void {
    const origin = this.around.originOf(fn);
    if (origin.kind === 'opaque') throw new Refusal(origin.what);
    const uses = origin.kind === 'bound' ? this.around.thisUsesOf(origin.target) : undefined;
    if (origin.kind === 'bound' && uses !== undefined) {
      const [target, self, ...args] = origin.made.args;
      // Its `this` is written afterwards, since that may hold the bound function itself.
      this.make(fn, new Made('method', target, args));
      this.later(() => {
        this.culprit = { name: 'this' };
        this.value(narrow(self, uses, this.around, true));
      });
    } else if (origin.kind !== 'user') this.make(fn, origin.made);
    else this.closure(origin.closure);
  }

  private make(value: unknown, { recipe, args: given }: Made): void {
    const args = recipe === 'built' ? [this.handles[this.handles.push(given[0] as Handle) - 1].id, given[1]] : given;
    if (recipe === 'importer' || recipe === 'require')
      for (const file of filesOf(args[0] as Loader)) this.loads.add(file);
    if (recipe === 'export' || recipe === 'exportWithSource') this.modules.add(args[0] as string);
    this.out.byte(tags.EXTENSION);
    this.out.string(recipe);
    this.out.count(args.length);
    for (const arg of args) this.value(arg);
    this.remember(value);
  }

  /** The function comes first and its variables later, so that functions can refer to each other. */
  private closure(closure: Closure): void {
    const { fn, analysis, script, variables } = closure;
    this.hasVariables ||= variables.length > 0;
    this.closures.push(closure);
    const early = variables.filter(({ name }) => analysis.early.has(name));
    const late = variables.filter(({ name }) => !analysis.early.has(name));
    const isBuilt = ({ value }: Variable): boolean =>
      isObject(value) && (value instanceof Made ? value : this.around.substitutes.for(value))?.recipe === 'built';
    const unassigned = late.filter(({ cell, isAssigned }) => cell === undefined && !isAssigned);
    const [constants, built] = [unassigned.filter((variable) => !isBuilt(variable)), unassigned.filter(isBuilt)];
    const mutables = late.filter(({ cell, isAssigned }) => cell === undefined && isAssigned);
    const cells = late.filter(({ cell }) => cell !== undefined);
    const names = (list: Variable[]): string[] => list.map(({ name }) => name);
    STRICT.lastIndex = 0;
    const code: Code = {
      text: analysis.text,
      isMethod: analysis.form === 'method',
      strict: script.isModule || STRICT.test(textOf(script)),
      url: script.url.startsWith('data:') ? script.path : script.url,
      ...positionOf(script, closure.offset),
      early: names(early),
      constants: names(constants),
      built: names(built),
      mutables: names(mutables),
      cells: names(cells),
      assigned: names(late.filter(({ isAssigned }) => isAssigned)),
    };
    this.make(fn, new Made('function', JSON.stringify(code), fn.name, ...early.map((item) => this.contentOf(item))));
    this.later(() => {
      for (const variable of [...constants, ...built, ...mutables, ...cells]) {
        this.culprit = variable;
        this.owner = undefined;
        // What is wrong with a shared variable is told of its value, so that goes first.
        if (variable.cell !== undefined) this.value(variable.cell.value);
        this.value(variable.cell ?? this.contentOf(variable));
      }
      this.culprit = { name: fn.name, value: fn, uses: [], isAssigned: false, closure };
      this.value([...closure.privateStatics]);
      this.members(closure);
    });
  }

  private contentOf({ name, value, uses, isAssigned }: Variable): unknown {
    const content = isAssigned ? value : narrow(value, uses, this.around, name === THIS);
    if (content === value && uses.some(({ path }) => path[0]?.startsWith(PRIVATE))) throw privateRefusal();
    return content;
  }

  /** What was put on the function and its prototype after their definition, or by code that was edited out. */
  private members({ fn, analysis }: Closure): void {
    const added = (owner: object, builtIn: RegExp): PropertyKey[] =>
      Reflect.ownKeys(owner).filter((key) => {
        const { value, get, set, enumerable } = Object.getOwnPropertyDescriptor(owner, key) ?? {};
        if (typeof key === 'string' && builtIn.test(key) && !enumerable) return false;
        const method = value ?? get ?? set;
        const isDeclared = analysis.form === 'class' && !enumerable && typeof method === 'function';
        return !(isDeclared && sourceOf(fn).includes(sourceOf(method)));
      });
    this.properties(fn, added(fn, /^(length|name|prototype|arguments|caller)$/));
    const prototype = types.isGeneratorFunction(fn) ? undefined : fn.prototype;
    const parent = isObject(prototype) && analysis.form === 'function' ? Object.getPrototypeOf(prototype) : null;
    this.value(parent);
    // Compilers for ES5 have a subclass inherit its statics in this way.
    this.value(
      analysis.form === 'function' && isObject(prototype) && this.isSubclass(fn) ? Object.getPrototypeOf(fn) : null,
    );
    this.properties(prototype, isObject(prototype) ? added(prototype, /^constructor$/) : []);
  }

  private isSubclass(fn: AnyFunction): boolean {
    const parent = Object.getPrototypeOf(fn);
    return typeof parent === 'function' && parent.prototype === Object.getPrototypeOf(fn.prototype);
  }

  protected override uniqueSymbol(symbol: symbol): void {
    if (!symbolIds.has(symbol)) symbolIds.set(symbol, symbolIds.size);
    this.make(symbol, new Made('symbol', symbolIds.get(symbol), symbol.description));
  }

  protected override isRecord(value: object, names: string[]): boolean {
    const isData = (name: string): boolean => 'value' in (Object.getOwnPropertyDescriptor(value, name) ?? {});
    return super.isRecord(value, names) && names.every(isData);
  }

  protected override property(object: object, key: PropertyKey): void {
    const descriptor = Object.getOwnPropertyDescriptor(object, key) ?? {};
    this.owner = object;
    if ('value' in descriptor || (key === 'stack' && types.isNativeError(object))) {
      super.property(object, key);
      return;
    }
    this.out.byte(descriptor.enumerable ? tags.ACCESSOR : tags.HIDDEN_ACCESSOR);
    this.value(key);
    this.member(key, descriptor.get);
    this.member(key, descriptor.set);
  }
}
