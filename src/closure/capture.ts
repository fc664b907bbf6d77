// Copies functions, with all that they can reach, into parcels.
//
// Some decisions depend on the whole graph: whether part of an object will do, whether a variable is shared,
// which parcel holds an object that a class also uses. A pass that learns something against a decision it has
// already made is thrown away, and the next starts with that knowledge. Most captures take one pass.
import { createHash } from 'node:crypto';
import { types as is } from 'node:util';
import { decodeRows, encodeRows } from '../codec/batch.js';
import { ClassTable, type KnownClass } from '../codec/classes.js';
import { type AnyFunction, classOfPrototype, type Properties } from '../codec/objects.js';
import { describeType, Refusal } from '../codec/refusal.js';
import { Cells } from './cells.js';
import { checkUses } from './misuse.js';
import { hiddenStateOf, isClassLike, type Origin, originOf, RESOURCE_REMEDY } from './origins.js';
import { HANDLE, type Handle, type Shipment, withDependencies } from './parcel.js';
import { ParcelWriter, type Surroundings } from './parcel-writer.js';
import {
  classByPrototype,
  indexBuiltins,
  indexPackages,
  indexVersion,
  type Reference,
  referenceTo,
  referenceToData,
} from './references.js';
import { packageRootOf, pathOf } from './scripts.js';
import { type Site, showSite } from './sites.js';

/** The call of an operator by the user's code. */
export interface Call {
  name: string;
  site: Site;
}

/** `map at job.ts:14`. */
export function showCall({ name, site }: Call): string {
  return `${name} at ${showSite(site)}`;
}

/** Ids start past the one-byte integers, so that the size of an encoded row never depends on them. */
let nextId = 128;
const families: WeakMap<object, number> = new WeakMap();
/** Shipments by the hash of their contents, so that a value captured again unchanged is held and sent once. */
const known: Map<string, WeakRef<Shipment>> = new Map();
const forgotten: FinalizationRegistry<string> = new FinalizationRegistry((hash) => {
  if (known.get(hash)?.deref() === undefined) known.delete(hash);
});

class Restart extends Error {}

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

class Capture implements Surroundings {
  // Knowledge, which lasts from pass to pass.
  private readonly origins: Map<AnyFunction, Origin> = new Map();
  readonly cells: Cells = new Cells();
  /** Buffers that typed arrays overlap in, and which are shipped whole so that they still do. */
  readonly aliased: Set<ArrayBufferLike> = new Set();
  private readonly wholes: Set<object> = new Set();
  /** Classes with a parcel of their own, each after those that it uses. */
  private readonly classes: Set<AnyFunction> = new Set();
  /** Classes that refer to each other, and so go in the parcel of the first. */
  private readonly inlined: Set<AnyFunction> = new Set();
  // The state of one pass.
  private shared: Map<object, [Shipment, number]> = new Map();
  private narrowed: Set<object> = new Set();
  private writers: ParcelWriter[] = [];
  private open: AnyFunction[] = [];
  private isStale = false;

  constructor(
    private readonly call: Call,
    private readonly mode: 'task' | 'setUp' | 'broadcast' = 'task',
  ) {}

  get isSetUp(): boolean {
    return this.mode === 'setUp';
  }

  referenceTo(value: object): Reference | undefined {
    return this.isSetUp ? referenceToData(value) : referenceTo(value);
  }

  run(values: unknown[]): Shipment {
    for (;;) {
      const version = this.version();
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
    }
  }

  private version(): number {
    return indexVersion() + this.cells.version;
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
    const shipment = this.seal(writer, [...new Set(types as AnyFunction[])]);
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
    this.classes.add(type);
  }

  private seal(writer: ParcelWriter, types: AnyFunction[]): Shipment {
    for (const type of types) if (!families.has(type)) families.set(type, nextId++);
    const bytes = writer.out.take();
    const identities = types.map((type) => families.get(type)).join();
    const hash = createHash('sha256').update(`${identities};`).update(bytes).digest('base64');
    const isUnique = this.mode === 'broadcast' && writer.rootClass === undefined;
    const existing = isUnique ? undefined : known.get(hash)?.deref();
    if (existing !== undefined) return existing;

    const classes: KnownClass[] = types.map((type) => ({ id: nextId++, type, refusal: this.refusalOf(type) }));
    const shipment: Shipment = {
      parcel: {
        id: nextId++,
        bytes,
        modules: [...writer.modules],
        uses: writer.uses.map(({ parcel }) => parcel.id),
        classes: classes.map(({ id, type, refusal }) => {
          return { id, refusal, family: families.get(type) ?? id, index: writer.indexOf(type) };
        }),
      },
      uses: writer.uses,
      classes,
      handles: writer.handles,
      hasVariables: writer.hasVariables,
      sources: writer.sources,
    };
    if (isUnique) return shipment;
    known.set(hash, new WeakRef(shipment));
    forgotten.register(shipment, hash);
    return shipment;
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
    return this.wholes.has(object);
  }

  noteNarrowed(object: object): void {
    this.narrowed.add(object);
  }

  mayUseThis(fn: AnyFunction): boolean {
    const origin = this.originOf(fn);
    return origin.kind === 'user' ? origin.closure.analysis.usesThis : origin.kind !== 'bound';
  }

  describe(): string {
    return showCall(this.call);
  }

  /** Whether a function that reaches `value` has the worker's own object, and not a copy of the driver's. */
  private isWorkersOwn(value: object): boolean {
    const handle = is.isProxy(value) ? undefined : ((value as Properties)[HANDLE] as Handle | undefined);
    return handle?.kind === 'resource' || (this.isSetUp && referenceToData(value) !== undefined);
  }

  check(fn: AnyFunction): void {
    let origin: Origin;
    try {
      origin = this.originOf(fn);
      while (origin.kind === 'bound') origin = this.originOf(origin.target);
    } catch (error) {
      // Writing the parcel meets the same refusal, and explains it.
      if (error instanceof Refusal) return;
      throw error;
    }
    if (origin.kind === 'user')
      checkUses(
        origin.closure,
        () => this.describe(),
        (value) => this.isWorkersOwn(value),
      );
  }
}

/** Copies the arguments of `call` as they are now. A function among them may not write to what it captures. */
export function capture(call: Call, values: unknown[]): Shipment {
  const session = new Capture(call);
  for (const value of values) if (typeof value === 'function') session.check(value as AnyFunction);
  return session.run(values);
}

/** The same for a function that sets packages up, which may change what they export. */
export function captureSetUp(call: Call, fn: AnyFunction): Shipment {
  indexBuiltins();
  indexPackages();
  const session = new Capture(call, 'setUp');
  session.check(fn);
  return session.run([fn]);
}

/** Copies a value into a parcel that nothing else shares, so that it can be destroyed. */
export function captureBroadcast(call: Call, value: unknown): Shipment {
  return new Capture(call, 'broadcast').run([value]);
}

/** Names the classes of the driver's own rows, capturing each the first time that it appears. */
export class CapturingClassTable extends ClassTable {
  readonly shipments: Shipment[] = [];

  constructor(private readonly call: Call) {
    super();
  }

  override nameOf(instance: object, prototype: object): number {
    if (!this.knows(prototype)) {
      const session = new Capture(this.call);
      let type: object;
      try {
        type = session.classOf(instance, prototype);
      } catch (error) {
        throw error instanceof Refusal && error.remedy === RESOURCE_REMEDY ? new Refusal(error.what) : error;
      }
      if (typeof type !== 'function') throw new Refusal(describeType(instance));
      for (const shipment of withDependencies(session.run([type]).uses)) {
        this.shipments.push(shipment);
        for (const entry of shipment.classes) this.add(entry);
      }
    }
    return super.nameOf(instance, prototype);
  }

  copy<T>(value: T): T {
    return typeof value === 'object' ? (decodeRows(encodeRows([value], this), this)[0] as T) : value;
  }
}
