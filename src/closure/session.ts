import { types as is } from 'node:util';
import { type AnyFunction, classOfPrototype, type Properties } from '../codec/objects.js';
import { describeType, Refusal } from '../codec/refusal.js';
import { Cells } from './cells.js';
import type { Closure } from './closure.js';
import type { UseRules } from './misuse.js';
import { StandIns } from './narrowing.js';
import { BUNDLE_REMEDY, hiddenStateOf, isClassLike, type Origin, originOf, RESOURCE_REMEDY } from './origins.js';
import { HANDLE, type Handle, type Shipment, type StatePolicy } from './parcel.js';
import { ParcelWriter, ShipRefused, type Surroundings } from './parcel-writer.js';
import { holdsPackages } from './program/bundles.js';
import {
  classByPrototype,
  indexBuiltins,
  indexVersion,
  isKernelModule,
  type Reference,
  referenceTo,
  referenceToData,
} from './references.js';
import { packageRootOf, pathOf } from './scripts.js';
import { seal } from './sealing.js';
import { type Site, showSite } from './sites.js';
import { StateAnalysis } from './state/policy.js';
import { type Builder, Restart, Substitutes } from './substitutes.js';
import type { Use } from './uses.js';

/** The call of an operator by the user's code. */
export interface Call {
  name: string;
  site: Site;
}

/** `map at job.ts:14`. */
export function showCall({ name, site }: Call): string {
  return `${name} at ${showSite(site)}`;
}

/** A program's own code stays far below these. Packages that were bundled with it pass them, or never settle. */
const MAX_FUNCTIONS_WRITTEN = 12_000;
const MAX_IDLE_PASSES = 8;
const MAX_BUNDLED_FUNCTIONS = 200;

/** The buffers in which some of these views, or a view and the whole buffer, have bytes in common. */
function overlapping(views: ArrayBufferView[]): ArrayBufferLike[] {
  const ends: Map<ArrayBufferLike, number> = new Map();
  return views
    .sort((a, b) => a.byteOffset - b.byteOffset)
    .filter(({ buffer, byteOffset, byteLength }) => {
      const end = ends.get(buffer) ?? 0;
      ends.set(buffer, Math.max(end, byteOffset + byteLength));
      return byteOffset < end;
    })
    .map(({ buffer }) => buffer);
}

export class Session implements Surroundings, UseRules {
  // Knowledge, which lasts from pass to pass.
  private readonly origins: Map<AnyFunction, Origin> = new Map();
  readonly cells: Cells = new Cells();
  /** Buffers that typed arrays overlap in, and which are shipped whole so that they still do. */
  readonly aliased: Set<ArrayBufferLike> = new Set();
  readonly standIns: StandIns = new StandIns();
  readonly substitutes: Substitutes;
  private readonly wholes: Set<object> = new Set();
  /** Classes with a parcel of their own, each after those that it uses. */
  private readonly classes: Set<AnyFunction> = new Set();
  /** Classes that refer to each other, and so go in the parcel of the first. */
  private readonly inlined: Set<AnyFunction> = new Set();
  private bundled = 0;
  // The state of one pass.
  private shared: Map<object, [Shipment, number]> = new Map();
  private narrowed: Set<object> = new Set();
  private writers: ParcelWriter[] = [];
  private open: AnyFunction[] = [];
  private isStale = false;
  values: unknown[] = [];

  constructor(
    private readonly call: Call,
    private readonly builder: Builder,
    private readonly mode: 'task' | 'setUp' | 'step' | 'broadcast' = 'task',
  ) {
    this.substitutes = new Substitutes(builder, this);
  }

  get isSetUp(): boolean {
    return this.mode === 'setUp';
  }

  referenceTo(value: object): Reference | undefined {
    return this.isSetUp ? referenceToData(value) : referenceTo(value);
  }

  run(values: unknown[]): Shipment {
    this.values = values;
    for (let [functions, idlePasses] = [0, 0]; ; ) {
      const [version, knowledge] = [this.version(), this.knowledge()];
      this.standIns.beginPass();
      this.shared = new Map();
      this.narrowed = new Set();
      this.writers = [];
      this.open = [];
      this.isStale = false;
      try {
        for (const type of [...this.classes]) if (!this.inlined.has(type)) this.packClass(type);
        const shipment = this.pack(values);
        for (const object of this.narrowed) {
          if (this.writers.some((writer) => writer.indexOf(object) >= 0)) this.learn(this.wholes, object);
        }
        for (const buffer of overlapping(this.writers.flatMap(({ views }) => views))) this.learn(this.aliased, buffer);
        if (!this.isStale && version === this.version()) return shipment;
      } catch (error) {
        // An object that was refused may turn out to be the export of a package that has just been indexed.
        if (!(error instanceof Restart) && version === this.version()) throw error;
      }
      functions += this.written.length;
      idlePasses = knowledge === this.knowledge() && this.isStale ? idlePasses + 1 : 0;
      if (functions > MAX_FUNCTIONS_WRITTEN || idlePasses > MAX_IDLE_PASSES) throw this.tooTangled();
    }
  }

  private tooTangled(): ShipRefused {
    const message = `Cannot ship the function passed to ${this.describe()}: it leads to too many other functions.`;
    return new ShipRefused('too many functions', `${message} ${BUNDLE_REMEDY}`);
  }

  /** Changes when a pass learns anything. */
  private knowledge(): number {
    return (
      this.version() +
      this.wholes.size +
      this.aliased.size +
      this.classes.size +
      this.inlined.size +
      this.substitutes.size
    );
  }

  private version(): number {
    return indexVersion() + this.cells.version + this.standIns.version;
  }

  private learn<T>(knowledge: Set<T>, item: T): void {
    if (!knowledge.has(item)) this.isStale = true;
    knowledge.add(item);
  }

  private pack(root: unknown, rootClass?: AnyFunction): Shipment {
    const writer = new ParcelWriter(this, rootClass);
    this.writers.push(writer);
    writer.write(root);
    const types = writer.own.filter((value) => typeof value === 'function' && this.isClass(value as AnyFunction));
    const classes = [...new Set(types as AnyFunction[])].map((type) => ({ type, refusal: this.refusalOf(type) }));
    const shipment = seal(
      writer,
      classes,
      this.policyFor(writer),
      this.mode === 'broadcast' && rootClass === undefined,
    );
    if (this.shared.size > 0 && writer.own.some((value) => this.isShareable(value, writer) && this.shared.has(value))) {
      this.isStale = true;
    }
    if (rootClass === undefined) return shipment;
    for (const value of writer.own) {
      if (!this.shared.has(value)) this.shared.set(value, [shipment, writer.indexOf(value)]);
    }
    return shipment;
  }

  private packClass(type: AnyFunction): void {
    if (this.shared.has(type)) return;
    this.open.push(type);
    this.pack(type, type);
    this.open.pop();
    // It comes after those that it uses, which a later pass may find more of.
    this.classes.delete(type);
    this.classes.add(type);
  }

  /** A class's parcel serves many functions, so it is judged by its own code alone. */
  private policyFor(writer: ParcelWriter): StatePolicy {
    const state = writer.rootClass ? new StateAnalysis(writer.closures, []) : this.state();
    const usesPackages =
      [...writer.modules].some((module) => !isKernelModule(module) && module !== '') ||
      writer.handles.some(({ kind }) => kind === 'built');
    return state.policy(usesPackages);
  }

  /** Classes keep their own copies of plain helpers, or a class's parcel would depend on what it is used beside. */
  private isShareable(value: object, writer: ParcelWriter): boolean {
    if (typeof value !== 'function' || writer.rootClass === undefined) return true;
    return this.isClass(value as AnyFunction) && !this.inlined.has(value as AnyFunction);
  }

  findShared(value: object, writer: ParcelWriter): [Shipment, number] | undefined {
    const type = value as AnyFunction;
    if (typeof value === 'function' && value !== writer.rootClass && this.isClass(type)) {
      const at = this.open.indexOf(type);
      if (at >= 0) {
        for (const inner of this.open.slice(at + 1)) this.inlined.add(inner);
        throw new Restart();
      }
      if (!this.inlined.has(type)) this.packClass(type);
      return this.shared.get(type);
    }
    return this.isShareable(value, writer) ? this.shared.get(value) : undefined;
  }

  originOf(fn: AnyFunction): Origin {
    let origin = this.origins.get(fn);
    if (origin === undefined) {
      origin = originOf(fn, packageRootOf(pathOf(this.call.site.url)));
      if (origin.kind === 'user' && holdsPackages(origin.closure.script) && ++this.bundled > MAX_BUNDLED_FUNCTIONS)
        throw this.tooTangled();
      for (const variable of origin.kind === 'user' ? origin.closure.variables : []) {
        if (typeof variable.value === 'object') indexBuiltins();
        this.cells.add(variable);
      }
      if (isClassLike(fn, origin) && !classByPrototype.has(fn.prototype)) classByPrototype.set(fn.prototype, fn);
      this.origins.set(fn, origin);
    }
    return origin;
  }

  private isClass(fn: AnyFunction): boolean {
    return isClassLike(fn, this.originOf(fn));
  }

  /** Why instances of the class cannot be rebuilt, if they cannot. */
  private refusalOf(type: AnyFunction): string | undefined {
    const hooks = [type.prototype.toFiresteel, (type as unknown as Properties).fromFiresteel];
    if (hooks.every((hook) => typeof hook === 'function')) return undefined;
    if (hooks[0] !== undefined) return `${type.name} has toFiresteel(), so give it a static fromFiresteel(state) too.`;
    for (let prototype = type.prototype; prototype !== null; prototype = Object.getPrototypeOf(prototype)) {
      const owner = prototype === type.prototype ? type : classOfPrototype(prototype);
      const hidden = owner && hiddenStateOf(owner, this.originOf(owner));
      if (hidden !== undefined) return hidden;
    }
    return undefined;
  }

  classOf(instance: object, prototype: object): object {
    const candidates = [classOfPrototype(prototype), (instance as Properties).constructor];
    const named = candidates.find((type) => typeof type === 'function' && type.prototype === prototype);
    // Looking at the constructor also indexes its package, which may export the class under another function.
    const isNamedClass = named !== undefined && this.isClass(named as AnyFunction);
    const type = isNamedClass ? (named as AnyFunction) : classByPrototype.get(prototype);
    if (type === undefined) {
      if (named !== undefined || Symbol.toStringTag in prototype) throw new Refusal(describeType(instance));
      return prototype;
    }
    const refusal = this.refusalOf(type);
    if (refusal !== undefined) throw new Refusal(describeType(instance), refusal);
    // A copy of a package's private symbol would not be the symbol that its methods look for.
    const hasSymbols = Object.getOwnPropertySymbols(instance).some((symbol) => Symbol.keyFor(symbol) === undefined);
    if (hasSymbols && this.originOf(type).kind !== 'user') throw new Refusal(describeType(instance), RESOURCE_REMEDY);
    return type;
  }

  mustStayWhole(object: object): boolean {
    return this.wholes.has(object) || this.builder.isBuilt(object);
  }

  noteNarrowed(object: object): void {
    this.narrowed.add(object);
  }

  /** Gives nothing for a function that cannot travel by itself, such as a method that uses `super`. */
  private tryOriginOf(fn: AnyFunction): Origin | undefined {
    try {
      return this.originOf(fn);
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }

  thisUsesOf(fn: AnyFunction): Use[] | undefined {
    const origin = this.tryOriginOf(fn);
    if (origin?.kind === 'bound') return [];
    return origin?.kind === 'user' && origin.closure.script.url !== '' ? origin.closure.analysis.thisUses : undefined;
  }

  describe(): string {
    return showCall(this.call);
  }

  isWorkersOwn(value: object): boolean {
    const handle = is.isProxy(value) ? undefined : ((value as Properties)[HANDLE] as Handle | undefined);
    return (
      handle?.kind === 'resource' ||
      (this.isSetUp && (referenceToData(value) !== undefined || this.builder.isBuilt(value)))
    );
  }

  isFree(name: string): boolean {
    return this.state().isFree(name);
  }

  /** The user's functions that have been met so far. */
  get closures(): Closure[] {
    return [...this.origins.values()].flatMap((origin) => (origin.kind === 'user' ? origin.closure : []));
  }

  /** Those that the latest pass has written. Others were only looked at. */
  get written(): Closure[] {
    return [...new Set(this.writers.flatMap((writer) => writer.closures))];
  }

  state(): StateAnalysis {
    return new StateAnalysis(this.written, this.direct());
  }

  /** The functions that were passed to the operator. */
  direct(): Closure[] {
    return this.values.flatMap((value) => {
      let origin = this.origins.get(value as AnyFunction);
      while (origin?.kind === 'bound') origin = this.origins.get(origin.target);
      return origin?.kind === 'user' && origin.closure.analysis.form !== 'class' ? origin.closure : [];
    });
  }

  /** Takes a closure that was put together from source, so that its `fn` is shipped as that closure. */
  withClosure(closure: Closure): this {
    this.origins.set(closure.fn, { kind: 'user', closure });
    return this;
  }

  isOwnInstance(value: object): boolean {
    const type =
      is.isProxy(value) || typeof value === 'function'
        ? undefined
        : classOfPrototype(Object.getPrototypeOf(value) ?? {});
    return type !== undefined && this.tryOriginOf(type)?.kind === 'user';
  }
}
