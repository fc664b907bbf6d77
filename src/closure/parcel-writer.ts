// The row codec, extended to functions, classes, getters and things that travel by name.
import { types } from 'node:util';
import { type AnyFunction, isObject, type Properties, sourceOf } from '../codec/objects.js';
import { Refusal } from '../codec/refusal.js';
import * as tags from '../codec/tags.js';
import { ValueWriter } from '../codec/value-writer.js';
import { FiresteelError } from '../common/errors.js';
import { type Closure, Made, type Variable } from './closure.js';
import { isNamespace, type NarrowingRules, narrow } from './narrowing.js';
import { type Origin, RESOURCE_REMEDY, recipeForBuiltin } from './origins.js';
import { type Code, DRIVER_ONLY, HANDLE, type Handle, type Shipment } from './parcel.js';
import { classByPrototype } from './references.js';
import { positionOf, textOf } from './scripts.js';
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
}

const STRICT = /^(?:#!.*|\s|\/\/.*$|\/\*[^*]*\*+(?:[^/*][^*]*\*+)*\/)*['"]use strict['"]/my;
const symbolIds: Map<symbol, number> = new Map();

export class ParcelWriter extends ValueWriter {
  readonly modules: Set<string> = new Set();
  readonly uses: Shipment[] = [];
  readonly handles: Handle[] = [];
  readonly sources: Shipment['sources'] = [];
  hasVariables = false;
  /** The objects that are defined in this parcel, as opposed to pointed to. */
  readonly own: object[] = [];
  /** The typed arrays among them, and a view of each whole buffer. */
  readonly views: ArrayBufferView[] = [];
  /** The variable that was being written when a refusal came. */
  private culprit: string | undefined;

  constructor(
    private readonly around: Surroundings,
    /** The class that this parcel is for, if it is for one. */
    readonly rootClass?: AnyFunction,
  ) {
    super({ nameOf: (instance, prototype) => around.classOf(instance, prototype) });
  }

  protected override explain(error: unknown): unknown {
    if (!(error instanceof Refusal)) return error;
    const name = this.culprit ?? this.rootClass?.name;
    const inArgument = error.path.replace(/^\[\d+\]/, '');
    let place = inArgument === '' ? 'passed to' : `found at value${inArgument} in`;
    if (name !== undefined) place = `captured as ${showVariable(name, error.path)} by`;
    const message = `Cannot ship ${error.what}, ${place} ${this.around.describe()}. ${error.remedy ?? RESOURCE_REMEDY}`;
    return new FiresteelError('CANNOT_SHIP', message);
  }

  protected override object(value: object): void {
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

  private recipeFor(value: object): Made | undefined {
    const reference = this.around.referenceTo(value);
    if (reference !== undefined) return new Made('export', reference.module, reference.path);
    if (types.isProxy(value)) return undefined;
    const owner = classByPrototype.get(value);
    if (owner !== undefined) return new Made('member', owner, 'prototype');
    const handle = (value as Properties)[HANDLE] as Handle | undefined;
    if (handle !== undefined) return new Made('handle', this.handles[this.handles.push(handle) - 1].kind, handle.id);
    const driverOnly = (value as Properties)[DRIVER_ONLY] as [string, string] | undefined;
    if (driverOnly !== undefined) throw new Refusal(...driverOnly);
    return recipeForBuiltin(value);
  }

  private function(fn: AnyFunction): void {
    const origin = this.around.originOf(fn);
    if (origin.kind === 'opaque') throw new Refusal(origin.what);
    if (origin.kind === 'user') this.closure(origin.closure);
    else this.make(fn, origin.made);
  }

  private make(value: unknown, { recipe, args }: Made): void {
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
    this.sources.push({ text: analysis.text, path: script.path });
    const early = variables.filter(({ name }) => analysis.early.has(name));
    const late = variables.filter(({ name }) => !analysis.early.has(name));
    const constants = late.filter(({ cell, isAssigned }) => cell === undefined && !isAssigned);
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
      mutables: names(mutables),
      cells: names(cells),
    };
    this.make(fn, new Made('function', JSON.stringify(code), fn.name, ...early.map((item) => this.contentOf(item))));
    this.later(() => {
      for (const variable of [...constants, ...mutables, ...cells]) {
        this.culprit = variable.name;
        this.value(variable.cell ?? this.contentOf(variable));
      }
      this.culprit = fn.name;
      this.value([...closure.privateStatics]);
      this.members(closure);
    });
  }

  private contentOf({ value, uses, isAssigned }: Variable): unknown {
    return isAssigned ? value : narrow(value, uses, this.around);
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
    this.properties(prototype, isObject(prototype) ? added(prototype, /^constructor$/) : []);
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
