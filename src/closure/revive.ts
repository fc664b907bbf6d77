// Turns parcels back into functions on a worker. Captured variables become real constants around the function's
// own source, so it runs as fast as the original.
import { types } from 'node:util';
import { LRUCache } from 'lru-cache';
import { bufferOf } from '../codec/bytes.js';
import { ClassTable } from '../codec/classes.js';
import { type AnyFunction, isObject, isPlainObject } from '../codec/objects.js';
import { ValueReader } from '../codec/value-reader.js';
import { type Code, type Handle, type Parcel, type Recipe, type StatePolicy, TAKE_STATICS } from './parcel.js';
import { bindCell, type Cell, RECIPES, refusing, withAccessors } from './recipes.js';
import type { Slots } from './replay/slots.js';
import { compile } from './task-loaders.js';

type Instantiate = (cells: object) => (...early: unknown[]) => Generator<object, Accessors, unknown[]>;

interface Factory {
  id: number;
  code: Code;
  instantiate: Instantiate;
}

/** What is known of a revived function. */
export interface Revived {
  /** The same for all functions with the same code. */
  codeId: number;
  isClass: boolean;
  constants: [name: string, value: unknown][];
  /** The variables that it assigns to. */
  assigned: [name: string, read: () => unknown][];
}

/** What a function's wrapper gives once its variables are bound: a way to set each `built` one, and to read each `assigned` one. */
type Accessors = [setters: ((value: unknown) => void)[], getters: (() => unknown)[]];

/** Compiled code is kept across jobs, along with what V8 has learned by running it. */
const factories: LRUCache<string, Factory> = new LRUCache({ max: 2048 });
export const revived: WeakMap<object, Revived> = new WeakMap();
/** Objects that the worker found or made for itself, and so are not copies of the driver's. */
export const byName: WeakSet<object> = new WeakSet();
/** Those of the rebuilt ones that stand for a number or a string, as a moment does. */
export const datums: WeakSet<object> = new WeakSet();
let nextCodeId = 1;

/** A generator yields the function, and only then takes the values of its variables, which may include itself. */
function factoryFor(json: string): Factory {
  const cached = factories.get(json);
  if (cached !== undefined) return cached;
  const code: Code = JSON.parse(json);
  // `with` is slow, but it is the one way to share a variable between scripts without moving any source.
  const before =
    `(function(ǂcells){${code.cells.length > 0 ? 'with(ǂcells)' : ''}return function*(${[TAKE_STATICS, ...code.early]}){` +
    `${code.strict ? '"use strict";' : ''}const{0:ǂvalues}=yield(${code.isMethod ? '{' : ''}`;
  const declarations = [...code.constants, ...code.built, ...code.mutables].map(
    (name, i) => `${i < code.constants.length ? 'const' : 'let'} ${name}=ǂvalues[${i}];`,
  );
  const accessors = `[[${code.built.map((name) => `ǂvalue=>${name}=ǂvalue`)}],[${code.assigned.map((name) => `()=>${name}`)}]]`;
  // Without the empty assignment, stack traces would name a nameless function after the first variable that follows it.
  const text = `${before}${code.text}${code.isMethod ? '}' : ''});[]=[];${declarations.join('')}return${accessors}}})`;
  const instantiate = compile(text, code.url, code.line, code.column - before.length) as Instantiate;
  const factory = { id: nextCodeId++, code, instantiate };
  factories.set(json, factory);
  return factory;
}

/** What lasts on a thread from stage to stage. */
export interface Lasting {
  /** The objects of the class parcels that broadcasts and resources use, whose instances outlive a stage. */
  objectsOf: Map<number, unknown[]>;
  readonly slots: Slots;
  handle(kind: Handle['kind'], id: number): object;
  bytesOf(parcel: Parcel): Uint8Array;
}

class ParcelReader extends ValueReader {
  /** The variables that hold rebuilt values, each with its setter. */
  private readonly builtVariables: [value: unknown, set: (value: unknown) => void][] = [];

  constructor(
    private readonly objectsOf: (parcelId: number) => unknown[],
    private readonly lasting: Lasting,
  ) {
    super({ find: (type) => type as object });
  }

  get objects(): unknown[] {
    return this.seen;
  }

  protected override extension(): unknown {
    const recipe = this.input.string() as Recipe;
    const args = Array.from({ length: this.input.count() }, () => this.value());
    let value: unknown;
    if (recipe === 'function') value = this.function(args[0] as string, args[1], args.slice(2));
    else if (recipe === 'shared') value = this.objectsOf(args[0] as number)[args[1] as number];
    else if (recipe === 'method') value = this.bound(args[0] as AnyFunction, args[1] as unknown[]);
    else if (recipe === 'built') value = this.built(args[0] as number, args[1] as string[]);
    else {
      value =
        recipe === 'handle'
          ? this.lasting.handle(...(args as [Handle['kind'], number]))
          : RECIPES[recipe](...(args as never[]));
      if (isObject(value) && recipe !== 'view' && recipe !== 'withCells') byName.add(value);
    }
    this.remember(value);
    return value;
  }

  protected override defineAccessor(object: object, key: PropertyKey, descriptor: PropertyDescriptor): void {
    withAccessors.add(object);
    super.defineAccessor(object, key, descriptor);
  }

  private bound(target: AnyFunction, args: unknown[]): AnyFunction {
    let self: unknown;
    const fn = (...rest: unknown[]): unknown =>
      Reflect.apply(target, self, args.length === 0 ? rest : [...args, ...rest]);
    this.later(() => {
      self = this.value();
      revived.set(fn, {
        codeId: nextCodeId++,
        isClass: false,
        constants: [
          ['this', self],
          ['', target],
          ['', args],
        ],
        assigned: [],
      });
    });
    return fn;
  }

  /** A value that has not been built yet has a placeholder, which is replaced everywhere once it has. */
  private built(id: number, path: string[]): unknown {
    const { slots } = this.lasting;
    const own = (): unknown => {
      const value = slots.get(id, path);
      // Plain data that only a statement needed is a copy like any other.
      if (isObject(value) && !isPlainData(value)) byName.add(value);
      if (typeof value === 'object' && value && !types.isProxy(value) && !isObject(value.valueOf?.() ?? value))
        datums.add(value);
      return value;
    };
    if (slots.has(id)) return own();
    const placeholder = refusing('A value that a package built is used before it is ready.');
    slots.whenFilled(id, () => {
      for (const [value, set] of this.builtVariables) if (value === placeholder) set(own());
      for (const [i, object] of this.seen.entries()) {
        if (object === placeholder) this.seen[i] = own();
        else if (isObject(object) && !byName.has(object)) replaceIn(object, placeholder, own());
      }
    });
    return placeholder;
  }

  private function(json: string, name: unknown, early: unknown[]): AnyFunction {
    const { id, code, instantiate } = factoryFor(json);
    const cells = Object.create(null);
    let setStatics: ((values: unknown) => void) | undefined;
    const takeStatics = (setter: typeof setStatics): void => {
      setStatics = setter;
    };
    const binder = instantiate(cells)(takeStatics, ...early);
    const made = binder.next().value as object;
    const fn = code.isMethod ? onlyMethodOf(made) : (made as AnyFunction);
    if (typeof name === 'string' && fn.name !== name) Object.defineProperty(fn, 'name', { value: name });
    this.later(() => {
      const values = [...code.constants, ...code.built, ...code.mutables].map(() => this.value());
      const [setters, getters] = binder.next([values]).value as Accessors;
      for (const [i, set] of setters.entries()) this.builtVariables.push([values[code.constants.length + i], set]);
      revived.set(fn, {
        codeId: id,
        isClass: /^class\b/.test(code.text),
        constants: [...code.constants, ...code.built].map((variable, i) => [variable, values[i]]),
        assigned: code.assigned.map((variable, i) => [variable, getters[i]]),
      });
      for (const variable of code.cells) {
        this.value();
        bindCell(cells, variable, this.value() as Cell);
      }
      const statics = this.value();
      setStatics?.(statics);
      this.properties(fn);
      const parent = this.value() as object | null;
      if (parent !== null) Object.setPrototypeOf(fn.prototype, parent);
      const superclass = this.value() as object | null;
      if (superclass !== null) Object.setPrototypeOf(fn, superclass);
      this.properties(fn.prototype);
    });
    return fn;
  }
}

function isPlainData(value: object): boolean {
  const isCollection = Array.isArray(value) || types.isMap(value) || types.isSet(value);
  return (
    isCollection ||
    (isPlainObject(value) &&
      !Object.values(Object.getOwnPropertyDescriptors(value)).some(
        (item) => item.get || typeof item.value === 'function',
      ))
  );
}

function replaceIn(object: object, placeholder: object, value: unknown): void {
  if (types.isProxy(object) || ArrayBuffer.isView(object)) return;
  for (const [key, item] of types.isMap(object) ? object : [])
    if (item === placeholder) (object as Map<unknown, unknown>).set(key, value);
  for (const key of Reflect.ownKeys(object)) {
    if (Object.getOwnPropertyDescriptor(object, key)?.value === placeholder) Reflect.set(object, key, value);
  }
}

function onlyMethodOf(holder: object): AnyFunction {
  const { value, get, set } = Object.getOwnPropertyDescriptor(holder, Reflect.ownKeys(holder)[0]) ?? {};
  return value ?? get ?? set;
}

/** The parcels of one stage. Their modules must be loaded already. */
export class Reviver {
  readonly classes: ClassTable = new ClassTable();
  private readonly parcels: Map<number, Parcel> = new Map();
  private readonly objectsOf: Map<number, unknown[]> = new Map();

  constructor(
    parcels: Parcel[],
    private readonly lastingIds: number[],
    private readonly lasting: Lasting,
  ) {
    for (const parcel of parcels) this.parcels.set(parcel.id, parcel);
  }

  /** Fills `classes`, and gives those of each parcel. Classes may use what steps make, so those run first. */
  reviveClasses(): Map<Parcel, AnyFunction[]> {
    const families: Map<number, AnyFunction[]> = new Map();
    const all: Map<Parcel, AnyFunction[]> = new Map();
    for (const parcel of this.parcels.values()) {
      for (const { id, family, index, refusal } of parcel.classes) {
        const type = this.sharedObjects(parcel.id)[index] as AnyFunction;
        this.classes.add({ id, type, refusal });
        families.set(family, [...(families.get(family) ?? []), type]);
        all.set(parcel, [...(all.get(parcel) ?? []), type]);
      }
    }
    for (const [family, versions] of families) if (new Set(versions).size > 1) unite(versions, family);
    return all;
  }

  /** The objects of a class's parcel, which all the stage's functions share. */
  private sharedObjects(id: number): unknown[] {
    const objects = this.objectsOf.get(id) ?? this.lasting.objectsOf.get(id) ?? this.read(id).objects;
    this.objectsOf.set(id, objects);
    if (this.lastingIds.includes(id)) this.lasting.objectsOf.set(id, objects);
    return objects;
  }

  parcelOf(id: number): Parcel {
    return this.parcels.get(id) as Parcel;
  }

  policyOf(id: number): StatePolicy {
    return this.parcelOf(id).policy;
  }

  /** A fresh copy of the values that were captured in a parcel. */
  open(id: number): unknown[] {
    return this.read(id).root as unknown[];
  }

  private read(id: number): { root: unknown; objects: unknown[] } {
    const reader = new ParcelReader((other) => this.sharedObjects(other), this.lasting);
    reader.input.reset(bufferOf(this.lasting.bytesOf(this.parcelOf(id))));
    return { root: reader.read(), objects: reader.objects };
  }
}

/** The family of each class that has more than one version, by its prototype. */
const kin: WeakMap<object, number> = new WeakMap();

function hasInstance(this: AnyFunction, value: unknown): boolean {
  const family = kin.get(this.prototype);
  for (
    let prototype = isObject(value) ? Object.getPrototypeOf(value) : null;
    prototype;
    prototype = Object.getPrototypeOf(prototype)
  ) {
    if (prototype === this.prototype || (family !== undefined && kin.get(prototype) === family)) return true;
  }
  return false;
}

/** A class that changed between two captures is revived twice. `instanceof` must still see one class. */
function unite(versions: AnyFunction[], family: number): void {
  for (const type of versions) {
    kin.set(type.prototype, family);
    if (!Object.hasOwn(type, Symbol.hasInstance))
      Object.defineProperty(type, Symbol.hasInstance, { value: hasInstance });
  }
}
