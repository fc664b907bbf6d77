// What a captured function looks like in transit. The driver writes these, and a worker reads them.
import type { KnownClass } from '../codec/classes.js';

/**
 * An encoded graph of functions and values. Each class travels in a parcel of its own, which others point into,
 * so that all the functions of a stage see the same class.
 */
export interface Parcel {
  id: number;
  bytes: Uint8Array;
  /** The CRC-32 of the bytes, when they have been sent as a file instead. */
  checksum?: number;
  /** What to load before reading the bytes: `node:` names, paths to `require` and URLs to `import`. */
  modules: string[];
  /** The ids of the parcels that this one points into. They are all lower than its own. */
  uses: number[];
  classes: ParcelClass[];
  policy: StatePolicy;
}

/** What a parcel's functions may do to the state that they capture. A variable goes by `name`, and a field by `.name`. */
export interface StatePolicy {
  /** How much of it has to be watched: `all` if their code may change some, and `small` state if only a package's might. */
  watch: 'none' | 'small' | 'all';
  /** Caches and scratch space, which tasks may change. */
  free: string[];
  /** State that looks like a cache and is none. This holds even against the `free` of a class, which was judged alone. */
  unfree: string[];
  /** State that they call a method such as `add` on. It may not change even if it is a package's object. */
  filled: string[];
  /** Whether they start promises, or timers and the like, that they do not wait for, and that may update an accumulator. */
  leavesPromises: boolean;
  leavesCallbacks: boolean;
}

/** A statement of the program that each thread repeats once: to set a package up, or to build a value again. */
export interface StepPlan {
  /** The same for all snapshots of the statement. The value that it builds is kept under this id. */
  id: number;
  /** It holds a function that runs the statement. */
  parcel: number;
  kind: 'build' | 'setUp' | 'onWorkerStart';
  /** The packages that it sets up, or builds from. Steps that share one must run in order. */
  packages: string[];
  /** The steps whose values it uses or changes. */
  needs: number[];
  /** Whether dropping its value leaves no trace of it: it sets up no package, and opens nothing. */
  isUndoable: boolean;
  /** The files that it reads, by the names that it gives, with their contents. */
  files: [name: string, bytes: Uint8Array][];
  /** Set for an import that comes after other set-up of its package, and so is not loaded before its turn. */
  loadsLate?: boolean;
}

export interface ParcelClass {
  /** Names this snapshot of the class in rows. */
  id: number;
  /** The same for all snapshots of one class. */
  family: number;
  /** The place of the class among the parcel's objects. */
  index: number;
  refusal?: string;
}

/** A parcel on the driver, with what it points into and the original classes. */
export interface Shipment {
  parcel: Parcel;
  uses: Shipment[];
  classes: KnownClass[];
  handles: Handle[];
  /** Whether any function in it closes over a variable. */
  hasVariables: boolean;
  /** The source of each function in it, the file that it is from, whether that has packages bundled in it, and its `Effects.commands`. */
  sources: { text: string; path: string; isBundle: boolean; commands: string[] }[];
  /** The files that those functions load as they run. */
  loads: string[];
}

/** Something that functions capture by name, and that each thread has one of: a broadcast, a resource, an accumulator or a rebuilt value. */
export interface Handle {
  id: number;
  kind: 'broadcast' | 'resource' | 'accumulator' | 'built';
  /** What a thread makes its own from. It is missing once a broadcast has been destroyed. */
  shipment: Shipment | undefined;
}

/** The key under which such an object has its `Handle`. */
export const HANDLE: unique symbol = Symbol.for('firesteel.handle');
/** The key under which firesteel's other objects say what they are, and why they cannot go to a task. */
export const DRIVER_ONLY: unique symbol = Symbol.for('firesteel.driverOnly');
/** The name by which parcels refer to the engine's own task code. */
export const KERNELS = 'firesteel:kernels';

/** The source of a function, and where it was. */
export interface Code {
  text: string;
  isMethod: boolean;
  strict: boolean;
  url: string;
  line: number;
  column: number;
  /** Variables that a class needs while it is being defined. */
  early: string[];
  constants: string[];
  /** Variables that hold a rebuilt value, which may come after the function does. */
  built: string[];
  /** Variables that only this function has, and assigns to. */
  mutables: string[];
  /** Variables that are assigned to, and shared with other functions. */
  cells: string[];
  /** Those of the mutables and the cells that it assigns to itself. */
  assigned: string[];
}

/** How `import()` and `require` work in a function from the file `from`. */
export interface Loader {
  from: string;
  /** What the driver resolves the names to that the function spells out. */
  resolved: [specifier: string, module: string][];
  /** Set when it may load TypeScript: tsx's two files that register it, and the configuration that it takes. */
  typescript?: { esm: string; cjs: string; tsconfig: string | undefined };
}

/** The ways to make a value that the row codec has no encoding for. */
export type Recipe =
  | 'bind'
  | 'built'
  | 'call'
  | 'construct'
  | 'export'
  | 'exportWithSource'
  | 'function'
  | 'getter'
  | 'handle'
  | 'importer'
  | 'invoke'
  | 'member'
  | 'method'
  | 'refused'
  | 'require'
  | 'shared'
  | 'symbol'
  | 'view'
  | 'withCells';

// Stand-ins that are put into source text. Each is no longer than what it replaces, so that positions stay true.
export const SUPERCLASS = 'ǂ';
export const THIS = 'ǂths';
export const DYNAMIC_IMPORT = 'ǂmport';
/** In place of the `#` of a private name. */
export const PRIVATE = 'ǁ';
export const IMPORT_META = 'importǂmeta';
/** A class calls this with a function that sets its private static fields. */
export const TAKE_STATICS = 'ǃ';

/** Ids start past the one-byte integers, so that the size of an encoded row never depends on them. */
let nextId = 128;

/** An id for a parcel, a class or a step. */
export function nextParcelId(): number {
  return nextId++;
}

/** Every shipment that `roots` lead to, each after those that it uses. */
export function withDependencies(roots: Iterable<Shipment>): Shipment[] {
  const all = new Set(roots);
  for (const { uses, handles } of all) {
    for (const used of uses) all.add(used);
    for (const { shipment } of handles) if (shipment !== undefined) all.add(shipment);
  }
  return [...all].sort((a, b) => a.parcel.id - b.parcel.id);
}
