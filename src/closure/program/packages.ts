// Installed packages by name, and what each depends on.
import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { OWN_ROOT } from '../../common/mirror.js';
import { packageRootOf } from '../scripts.js';

const require = createRequire(import.meta.url);

export function* foldersFrom(folder: string): Generator<string> {
  yield folder;
  if (dirname(folder) !== folder) yield* foldersFrom(dirname(folder));
}

/** Where Node would find the package from `folder`. */
export function findPackage(name: string, folder: string): string | undefined {
  return [...foldersFrom(folder)].map((ancestor) => resolve(ancestor, 'node_modules', name)).find(existsSync);
}

export function dependenciesOf(root: string): string[] {
  const file = join(root, 'package.json');
  const manifest = existsSync(file) ? require(file) : {};
  return Object.keys({
    ...manifest.dependencies,
    ...manifest.optionalDependencies,
    ...manifest.peerDependencies,
    ...manifest.peerDependenciesMeta,
  });
}

/** The name of the installed package that holds the file, unless that is firesteel. */
export function packageNameOf(file: string): string | undefined {
  const root = packageRootOf(file);
  return root === OWN_ROOT ? undefined : /.*node_modules.(.+).$/.exec(root ?? '')?.[1].replace('\\', '/');
}

const families: Map<string, Set<string>> = new Map();

/** The names of the package that holds the file, and of all that it depends on. */
export function familyOf(file: string): Set<string> {
  const [root, own] = [packageRootOf(file), packageNameOf(file)];
  if (root === undefined || own === undefined) return new Set();
  if (!families.has(root)) {
    const folders = new Map([[own, root]]);
    for (const folder of folders.values()) {
      for (const name of dependenciesOf(folder).filter((other) => !folders.has(other))) {
        const found = findPackage(name, realpathSync(folder));
        if (found !== undefined) folders.set(name, found);
      }
    }
    families.set(root, new Set(folders.keys()));
  }
  return families.get(root) as Set<string>;
}
