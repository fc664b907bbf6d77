// `import()` and `require` for a function on a worker, which load what they would on the driver.
import { createRequire } from 'node:module';
import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { constants, Script } from 'node:vm';
import { locate } from '../common/mirror.js';
import type { Loader } from './parcel.js';

const require = createRequire(import.meta.url);
let loadsTypeScript = false;

export function compile(text: string, url: string, lineOffset = 0, columnOffset = 0): unknown {
  const importModuleDynamically = constants.USE_MAIN_CONTEXT_DEFAULT_LOADER;
  return new Script(text, {
    filename: locate(url),
    lineOffset,
    columnOffset,
    importModuleDynamically,
  }).runInThisContext();
}

/** What to load for `specifier`. The first call that may need tsx registers it for the thread. */
function targetOf({ resolved, typescript }: Loader, specifier: string): string {
  if (typescript !== undefined && !loadsTypeScript) {
    loadsTypeScript = true;
    const tsconfig = typescript.tsconfig && locate(typescript.tsconfig);
    // tsx's hook for `require` takes its configuration only from the environment.
    if (tsconfig !== undefined) process.env.TSX_TSCONFIG_PATH = tsconfig;
    require(locate(typescript.esm)).register({ tsconfig });
    require(locate(typescript.cjs)).register();
  }
  return locate(resolved.find(([name]) => name === specifier)?.[1] ?? specifier);
}

export function importerFor(loader: Loader): (specifier: string, options?: object) => Promise<unknown> {
  const load = compile('(specifier, options) => import(specifier, options)', loader.from) as ReturnType<
    typeof importerFor
  >;
  return async (specifier, options) => {
    const target = targetOf(loader, String(specifier));
    return load(isAbsolute(target) ? pathToFileURL(target).href : target, options);
  };
}

export function requireFor(loader: Loader): NodeJS.Require {
  const load = createRequire(isAbsolute(loader.from) ? locate(loader.from) : `${process.cwd()}/`);
  return Object.assign((specifier: string) => load(targetOf(loader, specifier)), load);
}
