// Finds the files that an executor on another host needs, and sends each of them once. See `common/mirror.ts`.
import { accessSync, constants, existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { importGraphOf } from '../closure/program/import-graph.js';
import { dependenciesOf, findPackage, foldersFrom } from '../closure/program/packages.js';
import { packageRootOf, pathOf } from '../closure/scripts.js';
import { readFully, withFile } from '../common/files.js';
import { OWN_ROOT } from '../common/mirror.js';
import { MB } from '../common/text.js';
import type { MirrorEntry } from '../plan/messages.js';

const require = createRequire(import.meta.url);
/** History and secrets stay behind, and a package's own packages are found by name. */
const LEFT_BEHIND = /^(node_modules|\.git|\.npmrc|\.env(\..*)?)$/;

type Entries = Generator<MirrorEntry, void>;

export function manifestFor(file: string): string | undefined {
  return [...foldersFrom(dirname(file))].map((folder) => join(folder, 'package.json')).find(existsSync);
}

/** What a task could not read here either is left out. */
function isReadable(path: string): boolean {
  try {
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}

/** The names of the packages that the files in `root` have required here, whether or not it declares them. */
function requiredBy(root: string): string[] {
  const own = Object.values(require.cache).filter((module) => module?.filename?.startsWith(root + sep));
  const roots = new Set(
    own.flatMap((module) => module?.children ?? []).map(({ filename }) => packageRootOf(filename ?? '')),
  );
  return [...roots].flatMap((other) => /.*node_modules.(.+).$/.exec(other ?? '')?.[1] ?? []);
}

export class MirrorSender {
  /** The files, links, packages and loads that have been dealt with. */
  private readonly seen: Set<string> = new Set();

  /** No file is sent whose name is `unused`. */
  constructor(private readonly unused?: RegExp) {}

  private isNew(kind: string, name: string): boolean {
    return this.seen.size < this.seen.add(`${kind} ${name}`).size;
  }

  /** A file, or a folder with all that is in it. A link in it is sent as what it leads to. `unwanted` is for its top level. */
  *tree(path: string, unwanted?: RegExp, above: string[] = []): Entries {
    const stats = isReadable(path) ? statSync(path) : undefined;
    if (stats?.isFile() && this.isNew('file', path)) {
      const buffer = Buffer.allocUnsafe(Math.min(MB, stats.size));
      for (let at = 0; at === 0 || at < stats.size; at += MB) {
        const length = withFile(path, 'r', (fd) => readFully(fd, buffer, 0, buffer.length, at));
        yield { type: 'mirrorFile', path, mode: stats.mode, bytes: buffer.subarray(0, length) };
      }
    } else if (stats?.isDirectory() && this.isNew('folder', path) && !above.includes(realpathSync(path))) {
      yield { type: 'mirrorFolder', path };
      const names = readdirSync(path).filter((name) => !unwanted?.test(name) && !this.unused?.test(name));
      for (const name of names) yield* this.tree(join(path, name), undefined, [...above, realpathSync(path)]);
    }
  }

  /** The package that holds `file`, and all that it depends on. */
  *packageOf(file: string): Entries {
    const root = packageRootOf(file);
    if (root !== undefined && root !== OWN_ROOT) yield* this.package(resolve(root));
  }

  private *package(root: string): Entries {
    if (!this.isNew('package', root)) return;
    yield* this.tree(root, LEFT_BEHIND);
    for (const name of new Set([...dependenciesOf(root), ...requiredBy(root)])) yield* this.packageNamed(name, root);
  }

  /** The package that Node would find from `folder`, if there is one, with the link that leads to it. */
  *packageNamed(name: string, folder: string): Entries {
    const found = name === 'firesteel' ? undefined : findPackage(name, folder);
    if (found === undefined) return;
    const target = realpathSync(found);
    if (target !== found && this.isNew('link', found)) yield { type: 'mirrorLink', path: found, target };
    yield* this.package(target);
  }

  /** What `import(specifier)` in the file `from` would load. */
  *load(specifier: string, from: string): Entries {
    if (isBuiltin(specifier) || !this.isNew('load', `${specifier} ${from}`)) return;
    yield* this.manifestOf(from);
    const isPath = /^[.#]/.test(specifier) || isAbsolute(pathOf(specifier));
    if (isPath) yield* this.ownModule(specifier, from);
    else yield* this.packageNamed(/^(@[^/]+\/)?[^/]*/.exec(specifier)?.[0] as string, dirname(from));
  }

  /** A file that the driver has resolved a name to, with all that loading it needs. */
  *file(path: string): Entries {
    if (packageRootOf(path) !== undefined) yield* this.packageOf(path);
    else if (!/tsconfig[^\\/]*\.json$/.test(path)) yield* this.load(path, path);
    else yield* this.configuration(path);
  }

  /** A tsconfig.json, and those that it extends. */
  private *configuration(path: string): Entries {
    if (!existsSync(path) || !this.isNew('configuration', path)) return;
    yield* this.tree(path);
    const bases =
      /"extends"\s*:\s*(\[[^\]]*\]|"[^"]*")/.exec(readFileSync(path, 'utf8'))?.[1].match(/[^",[\]\s]+/g) ?? [];
    for (const base of bases) {
      if (base.startsWith('.')) yield* this.configuration(resolve(dirname(path), base.replace(/(\.json)?$/, '.json')));
      else yield* this.load(base, path);
    }
  }

  /** It says whether the file is an ES module, and what its `#` imports mean. */
  private *manifestOf(file: string): Entries {
    const manifest = manifestFor(file);
    if (manifest !== undefined) yield* this.tree(manifest);
  }

  /** One of the program's own files, and all that it imports. */
  private *ownModule(specifier: string, from: string): Entries {
    for (const [name, { imports }] of Object.entries(importGraphOf(specifier, from))) {
      const file = resolve(dirname(from), name);
      yield* this.tree(file);
      yield* this.manifestOf(file);
      for (const { path } of imports.filter(({ external }) => external)) yield* this.load(path, file);
    }
  }
}
