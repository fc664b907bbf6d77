// Resolves the names that a function gives to `import()` and `require` on the driver, which has the program's
// aliases and hooks, so that a task loads the same files.
import { createRequire } from 'node:module';
import { dirname, isAbsolute, resolve } from 'node:path';
import type { Closure } from './closure.js';
import type { Loader } from './parcel.js';
import { importGraphOf } from './program/import-graph.js';
import { type Import, resolveImport } from './program/modules.js';
import { isUserFile } from './program/user-scripts.js';
import { pathOf } from './scripts.js';

const require = createRequire(import.meta.url);
const TYPESCRIPT = /\.[cm]?tsx?$/;

export function loaderFor({ script, analysis }: Closure, loader: Import['loader']): Loader {
  const resolved = analysis.loads.flatMap((specifier): Loader['resolved'] => {
    const module = specifier === undefined ? undefined : resolveImport(script, { specifier, loader });
    return specifier === undefined || module === undefined ? [] : [[specifier, module.name]];
  });
  const from = script.path;
  const mayLoadTypeScript =
    resolved.some(([, name]) => TYPESCRIPT.test(pathOf(name))) ||
    (analysis.loads.includes(undefined) && TYPESCRIPT.test(from) && !/(mport|require)\w*\([`'"]\w/.test(analysis.text));
  if (!mayLoadTypeScript) return { from, resolved };
  const { getTsconfig }: typeof import('get-tsconfig') = require('get-tsconfig');
  const tsconfig = getTsconfig(isAbsolute(from) ? dirname(from) : undefined)?.path;
  return {
    from,
    resolved,
    typescript: { esm: pathOf(import.meta.resolve('tsx/esm/api')), cjs: require.resolve('tsx/cjs/api'), tsconfig },
  };
}

const graphs: Map<string, string[]> = new Map();

/** The packages that one of the program's own modules imports, itself or by way of others. */
function packagesUnder(file: string): string[] {
  if (!graphs.has(file)) {
    const modules = Object.entries(importGraphOf(file, file)).flatMap(([name, { imports }]) =>
      imports
        .filter(({ external }) => external)
        .flatMap(({ path }) => {
          try {
            return createRequire(resolve(dirname(file), name)).resolve(path);
          } catch {
            // It has no entry for `require`, or is missing.
            return [];
          }
        }),
    );
    graphs.set(file, modules.filter(isAbsolute));
  }
  return graphs.get(file) as string[];
}

/** The files that a function with this loader may need. */
export function filesOf({ resolved, typescript }: Loader): string[] {
  const files = resolved.map(([, name]) => pathOf(name)).filter(isAbsolute);
  const tools = typescript === undefined ? [] : [typescript.esm, typescript.tsconfig ?? []].flat();
  return [...files, ...files.filter(isUserFile).flatMap(packagesUnder), ...tools];
}
