// Disarms a rehearsal's thread. Every way out of the thread is replaced before any package loads, by a function that
// does nothing and notes that it was called. Only reading files and loading modules still work.
import fs from 'node:fs';
import { createRequire, isBuiltin, syncBuiltinESMExports } from 'node:module';
import { devNull } from 'node:os';
import type { AnyFunction, Properties } from '../../codec/objects.js';
import { OWN_ROOT } from '../../common/mirror.js';
import { packageRootOf, pathOf } from '../scripts.js';
import { stackFrames } from '../sites.js';

/**
 * - `open` prepares for I/O and changes nothing yet: it connects, or opens a file for appending.
 * - `print` is a message on the console, and `effect` all other I/O.
 * - `native` is a call into an addon, and `volatile` one that opens a database in memory.
 * - `clock` is a package's look at the time or at `Math.random`, and `ownClock` the program's own look at the time.
 */
export type Activity =
  'read' | 'open' | 'print' | 'effect' | 'native' | 'volatile' | 'timer' | 'random' | 'clock' | 'ownClock';

export interface Observer {
  note(activity: Activity): void;
  /** Whether what packages do as they load counts too. */
  readonly watchesLoading: boolean;
  noteFile(name: string, bytes: Uint8Array): void;
}

const require = createRequire(import.meta.url);
const READS = /^(read(File|dir|link)|l?stat(fs)?|access|exists|realpath|opendir|glob)(Sync)?$/;
/** These work on what is already open, or only lead to others that are trapped. */
const HARMLESS = /^(readv?|fstat|close)(Sync)?$|^(create\w+Stream|[A-Z_]\w*)$/;
const { readFileSync, statSync } = fs;
let observer: Observer;
let depth = 0;

/** The files of the frames above a trap. */
function callers(): string[] {
  const files = stackFrames(40).map((frame) => pathOf(frame.getFileName() ?? ''));
  return files.filter((file) => file !== '' && !file.startsWith(OWN_ROOT));
}

function note(activity: Activity): void {
  const isLoading = !observer.watchesLoading && callers().some((file) => file.startsWith('node:internal/modules/'));
  if (depth === 0 && !isLoading) observer.note(activity);
}

/** A stand-in that can be called, constructed and selected from without end. */
export function inert(onUse: (args: unknown[]) => void = () => {}): AnyFunction {
  const use = (args: unknown[]): AnyFunction => {
    onUse(args);
    return standIn;
  };
  // A bound function can be constructed, and has no `prototype` that a proxy would have to be true to.
  const standIn: AnyFunction = new Proxy(class {}.bind(null) as unknown as AnyFunction, {
    get: (_, key) =>
      key === Symbol.toPrimitive ? () => '' : key === 'then' || typeof key === 'symbol' ? undefined : standIn,
    set: () => true,
    apply: (_, __, args) => use(args),
    construct: (_, args) => use(args),
  });
  return standIn;
}

type Trap = (original: (...args: unknown[]) => unknown, args: unknown[], self: unknown, name: string) => unknown;

function trap(owner: object, names: RegExp, replacement: Trap): void {
  for (const name of Object.getOwnPropertyNames(owner).filter((key) => names.test(key))) {
    const original = (owner as Properties)[name];
    if (typeof original !== 'function') continue;
    function trapped(this: unknown, ...args: unknown[]): unknown {
      return replacement((...given) => Reflect.apply(original as AnyFunction, this, given), args, this, name);
    }
    Object.defineProperty(owner, name, { value: Object.assign(trapped, original), writable: true, configurable: true });
  }
}

function blocked(activity: Activity): Trap {
  return () => {
    note(activity);
    return inert();
  };
}

function watched(activity: Activity): Trap {
  return (original, args) => {
    note(activity);
    return original(...args);
  };
}

/** Node's own functions call each other, which is not the statement's doing. */
function quietly<T>(action: () => T): T {
  depth++;
  try {
    return action();
  } finally {
    depth--;
  }
}

const read: Trap = (original, args, self, name) => {
  const [path] = args;
  const file = pathOf(String(path));
  const isOwn =
    depth > 0 || packageRootOf(`${file}/`) !== undefined || callers()[0]?.startsWith('node:internal/modules/');
  if (isOwn) return quietly(() => original(...args));
  const stats = typeof path === 'number' ? undefined : quietly(() => statSync(file, { throwIfNoEntry: false }));
  // Reading standard input or a pipe uses it up.
  if (typeof path === 'number' || (stats && !stats.isFile() && !stats.isDirectory()))
    return blocked('effect')(original, args, self, name);
  note('read');
  if (name.startsWith('readFile') && stats?.isFile())
    observer.noteFile(
      String(path),
      quietly(() => readFileSync(file)),
    );
  return quietly(() => original(...args));
};

const useFiles: Trap = (original, args, self, name) => {
  const flags = /^open(Sync)?$/.test(name) ? (args[1] ?? 'r') : undefined;
  if (READS.test(name) || flags === 'r' || flags === 0 || typeof flags === 'function')
    return read(original, args, self, name);
  if (!String(flags).startsWith('a'))
    return blocked(name.startsWith('mkdir') ? 'open' : 'effect')(original, args, self, name);
  note('open');
  return original(devNull, ...args.slice(1));
};

function noteNative(args: unknown[]): void {
  note(args.includes(':memory:') ? 'volatile' : 'native');
}

function disarmFiles(): void {
  const all = new RegExp(`^(?!${HARMLESS.source})`);
  trap(fs, all, useFiles);
  trap(fs.promises, all, (original, args, self, name) => Promise.resolve(useFiles(original, args, self, name)));
  process.dlopen = (module) => {
    Object.assign(module, { exports: inert(noteNative) });
  };
  if (isBuiltin('node:sqlite'))
    trap(require('node:sqlite'), /^(DatabaseSync|backup)$/, (_, args) => inert(noteNative)(...(args as never[])));
}

function disarmNetwork(): void {
  const net: typeof import('node:net') = require('node:net');
  trap(net.Socket.prototype, /^connect$/, (_, __, socket) => {
    note('open');
    // What is written to a socket waits until it has connected.
    return Object.assign(socket as object, { connecting: true });
  });
  trap(net.Server.prototype, /^listen$/, blocked('effect'));
  trap(require('node:dgram').Socket.prototype, /^(bind|connect|send(to)?)$/, blocked('effect'));
  const dns: typeof import('node:dns') = require('node:dns');
  for (const owner of [dns, dns.promises, dns.Resolver.prototype, dns.promises.Resolver.prototype]) {
    trap(owner, /^(lookup|resolve|reverse)/, () => new Promise(() => note('open')));
  }
  for (const name of ['node:http', 'node:https']) trap(require(name), /^(request|get)$/, blocked('effect'));
  trap(globalThis, /^(fetch|WebSocket|EventSource|BroadcastChannel)$/, blocked('effect'));
}

function disarmProcess(): void {
  const children: typeof import('node:child_process') = require('node:child_process');
  trap(children, /^(exec|spawn|fork)/, blocked('effect'));
  trap(children.ChildProcess.prototype, /^spawn$/, blocked('effect'));
  trap(require('node:worker_threads'), /^Worker$/, blocked('open'));
  trap(process, /^(kill|exit|abort)$/, blocked('effect'));
  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (): boolean => {
      note('print');
      return true;
    };
  }
}

function watchTimeAndChance(): void {
  for (const owner of [globalThis, require('node:timers')]) trap(owner, /^set(Timeout|Interval)$/, blocked('timer'));
  trap(require('node:timers/promises'), /^setTimeout$/, () => new Promise(() => note('timer')));
  // Packages call this one for ends of their own, such as finding out how precise it is.
  trap(Math, /^random$/, (original) => {
    note(packageRootOf(callers()[0] ?? '') === undefined ? 'random' : 'clock');
    return original();
  });
  trap(require('node:crypto'), /^(random|generateKey)/, watched('random'));
  trap(Object.getPrototypeOf(crypto), /^(randomUUID|getRandomValues)$/, watched('random'));
  const noteClock = (): void => {
    const [caller = ''] = callers();
    if (!caller.startsWith('node:')) note(packageRootOf(caller) === undefined ? 'ownClock' : 'clock');
  };
  trap(Date, /^now$/, (original) => {
    noteClock();
    return original();
  });
  globalThis.Date = new Proxy(Date, {
    construct(target, args, newTarget): object {
      if (args.length === 0) noteClock();
      return Reflect.construct(target, args, newTarget);
    },
  });
}

export function disarm(given: Observer): void {
  observer = given;
  quietly(() => {
    disarmNetwork();
    disarmProcess();
    watchTimeAndChance();
    disarmFiles();
    syncBuiltinESMExports();
  });
}
