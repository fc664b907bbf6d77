// The scripts that make up the user's program, as opposed to those of Node and of installed packages.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { isAbsolute, resolve } from 'node:path';
import { runInThisContext } from 'node:vm';
import { OWN_ROOT } from '../../common/mirror.js';
import { realm } from '../../common/realm.js';
import { internalsOf } from '../inspector.js';
import { allScripts, packageRootOf, type Script, scriptById, scriptCount, textOf } from '../scripts.js';
import { latestStack, placesVisited } from './progress.js';

/** What vitest knows of the modules that it has run. */
export type ViteModules = Map<string, { exports: unknown; meta?: { code?: string } }>;

const require = createRequire(import.meta.url);
/** Installed packages that call firesteel. Their code counts as the user's. */
const callers: Set<string> = new Set();
const shellInputs: Script[] = [];
let inputCount = 0;
const recovered: Map<string, Script> = new Map();
const contexts: WeakMap<object, number | undefined> = new WeakMap();

/** The program's own file. */
export function mainFile(): string {
  const script = process.argv[1] ?? '';
  return existsSync(script) && !script.includes('node_modules') ? realpathSync(script) : resolve('index.js');
}

const caches: WeakMap<object, NodeJS.Require['cache']> = new WeakMap();

/** The CommonJS modules that the program has loaded, by their paths. */
export function requiredModules(): NodeJS.Require['cache'] {
  if (!caches.has(realm.global)) caches.set(realm.global, realm.createRequire(mainFile()).cache);
  return caches.get(realm.global) as NodeJS.Require['cache'];
}

export function noteCaller(packageRoot: string | undefined): void {
  if (packageRoot !== undefined) callers.add(packageRoot);
}

export function isUserFile(path: string): boolean {
  const root = packageRootOf(path);
  return isAbsolute(path) && !path.startsWith(OWN_ROOT) && (root === undefined || callers.has(root));
}

export function viteModules(): ViteModules | undefined {
  return Reflect.get(globalThis, '__vitest_worker__')?.evaluatedModules?.idToModuleMap;
}

function standIn(path: string, source: string): Script {
  const place = { url: path, path, startLine: 0, startColumn: 0, sourceMapUrl: '' };
  return { ...place, id: path, source, isModule: false, isInMainContext: true, contextId: 0 };
}

/** Makes an input of the shell a part of the program. Returns a function that takes it back, for one that fails. */
export function addShellInput(code: string): () => void {
  const script = standIn(`input ${++inputCount}`, code);
  shellInputs.push(script);
  return () => void shellInputs.splice(shellInputs.indexOf(script), 1);
}

export function shellScripts(): Script[] {
  return shellInputs;
}

/** V8 may collect a script that has run and left no function behind, as one that only sets packages up does. */
function recover(path: string, compiled: string | undefined): Script {
  if (recovered.has(path)) return recovered.get(path) as Script;
  let source = compiled ?? readFileSync(path, 'utf8');
  if (compiled === undefined && (/\.[cm]?tsx?$/.test(path) || /^(import|export)\b/m.test(source))) {
    const { transformSync }: typeof import('esbuild') = require('esbuild');
    source = transformSync(source, { loader: path.endsWith('x') ? 'tsx' : 'ts', format: 'cjs' }).code;
  }
  const script = standIn(path, source);
  recovered.set(path, script);
  return script;
}

/** jest keeps the scripts of earlier test files, in other contexts. */
function isInRealm({ contextId }: Script): boolean {
  if (realm.global === globalThis) return true;
  if (!contexts.has(realm.global)) {
    const { location } = internalsOf(new realm.global.Function(''));
    contexts.set(realm.global, location && scriptById(location.scriptId)?.contextId);
  }
  return contexts.get(realm.global) === contextId;
}

/** For development, webpack puts the text of each module in an `eval`. */
const BUNDLED_MODULE = /^webpack:(?!.*node_modules)/;

function listScripts(): Script[] {
  const isTyped = ({ url }: Script): boolean => shellInputs.length === 0 && /^(REPL\d+|\[eval\])$/.test(url);
  const loaded = allScripts().filter(
    (script) => (isUserFile(script.path) || BUNDLED_MODULE.test(script.url) || isTyped(script)) && isInRealm(script),
  );
  const scripts = new Map(loaded.filter((script) => textOf(script) !== '').map((script) => [script.path, script]));
  const required = Object.keys(requiredModules()).map((path) => [path, undefined] as const);
  const run = Array.from(viteModules() ?? [], ([path, { meta }]) => [path, meta?.code] as const);
  for (const [path, code] of [...required, ...run]) {
    const isCode = /\.[cm]?[jt]sx?$/.test(path) && isUserFile(path);
    if (isCode && !scripts.has(path) && existsSync(path)) scripts.set(path, recover(path, code));
  }
  for (const bundle of [...scripts.values()]) {
    for (const [, literal, url] of textOf(bundle).matchAll(/^eval\((".*sourceURL=(webpack:[^\\"]*).*")\);$/gm)) {
      if (BUNDLED_MODULE.test(url) && !scripts.has(url)) scripts.set(url, recover(url, runInThisContext(literal)));
    }
  }
  return [...scripts.values()];
}

let listed: { scripts: Script[]; stack: unknown; signs: string; places: number } | undefined;

export function forgetScripts(): void {
  listed = undefined;
}

/** In the order that they were loaded. Listing is slow, so it is done again only on a sign that more have loaded. */
export function userScripts(): Script[] {
  if (listed?.stack !== latestStack() || listed.scripts.length === 0) {
    const required = Object.keys(requiredModules()).length;
    const signs = `${required} ${viteModules()?.size} ${scriptCount()} ${callers.size} ${shellInputs.length}`;
    // Nothing shows that `import()` has loaded a module, so each new place in a program that has one is such a sign.
    const mayImport =
      listed?.places !== placesVisited() && listed?.scripts.some((script) => textOf(script).includes('import('));
    const isCurrent = listed?.signs === signs && !mayImport;
    listed = {
      scripts: listed && isCurrent ? listed.scripts : listScripts(),
      stack: latestStack(),
      signs,
      places: placesVisited(),
    };
  }
  return shellInputs.length === 0 ? listed.scripts : [...listed.scripts, ...shellInputs];
}
