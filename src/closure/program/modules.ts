// Which module an import in the user's program stands for, under Node's two loaders, tsx, vitest, jest and bundlers.
import { existsSync } from 'node:fs';
import { isBuiltin, Module } from 'node:module';
import { dirname, isAbsolute, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Node } from 'estree';
import { realm } from '../../common/realm.js';
import { pathOf, type Script, scriptByUrl, textOf } from '../scripts.js';
import { isCall, lastNameOf, unwrapped } from '../syntax.js';
import { outlineOf, sourceAt } from './outline.js';
import { mainFile, requiredModules, userScripts, viteModules } from './user-scripts.js';

export interface Import {
  specifier: string;
  loader: 'import' | 'require' | 'vite' | 'webpack';
  /** How a compiler's helper makes a default export: of the whole module `always`, or unless it has an `__esModule`. */
  interop?: 'always' | 'unlessMarked';
}

export interface LoadedModule {
  /** Its file, or its `node:` name. */
  path: string;
  /** What a worker loads it by: a `node:` name, a path to require or a URL to import. */
  name: string;
}

const INTEROP = /^_*(importDefault|importStar|toESM|interop_?[rR]equire_?([dD]efault|[wW]ildcard))$/;

export function literalOf(node: Node | undefined): string | undefined {
  if (node?.type === 'TemplateLiteral' && node.expressions.length === 0)
    return node.quasis[0].value.cooked ?? undefined;
  return node?.type === 'Literal' && /^(string|number)$/.test(typeof node.value) ? String(node.value) : undefined;
}

/** In a webpack bundle, an external package is a numbered module that does nothing but require it. */
function externalOf(id: string): string | undefined {
  const key = id.replace(/\W/g, '\\$&');
  const factory = new RegExp(
    `[,{\\s]"?${key}"?\\s*[:(][^{}]{0,400}\\{\\s*(?:"use strict";\\s*)?\\w+\\.exports\\s*=\\s*require\\("([^"]+)"\\)`,
  );
  const bundles = userScripts().filter((script) => /\.exports ?= ?require\("/.test(textOf(script)));
  return bundles.map((script) => factory.exec(textOf(script))?.[1]).find(Boolean);
}

function isMinifiedInterop(script: Script, callee: Node): boolean {
  const declaration = outlineOf(script).variables.get(callee)?.defs[0]?.node;
  const text = declaration === undefined ? '' : sourceAt({ script, node: declaration });
  return text.length < 400 && text.includes('.__esModule');
}

/** What the expression imports, if that is all that it does. */
export function importOf(script: Script, expression: Node): Import | undefined {
  const node = unwrapped(expression);
  if (node.type === 'AwaitExpression') return importOf(script, node.argument);
  if ('source' in node && node.source) {
    const specifier = literalOf(node.source);
    return specifier === undefined ? undefined : { specifier, loader: 'import' };
  }
  if (!isCall(node) || node.arguments.length === 0) return undefined;
  const name = lastNameOf(node.callee);
  if (INTEROP.test(name) || (isCall(node.arguments[0]) && isMinifiedInterop(script, node.callee))) {
    const inner = importOf(script, node.arguments[0]);
    return inner && { ...inner, interop: literalOf(node.arguments[1]) === '1' ? 'always' : 'unlessMarked' };
  }
  const specifier = literalOf(node.arguments[0]);
  if (specifier === undefined) return undefined;
  if (/^__vite_ssr_(dynamic_)?import__$/.test(name)) return { specifier, loader: 'vite', interop: 'unlessMarked' };
  if (node.callee.type !== 'Identifier') return undefined;
  if (/^_*require\d*$/.test(name)) return { specifier, loader: 'require' };
  // Minified, `__webpack_require__` is known by the helpers that hang on it.
  const isWebpack = name === '__webpack_require__' || (name.length <= 2 && outlineOf(script).assignments.has('n'));
  const isNamed = name === '__webpack_require__' && !/^(\d+$|\.)/.test(specifier);
  const external = isNamed ? specifier : isWebpack ? externalOf(specifier) : undefined;
  if (external !== undefined) return { specifier: external, loader: 'require' };
  const isEvaluated = name === '__webpack_require__' && script.url.startsWith('webpack:');
  return isEvaluated ? { specifier, loader: 'webpack' } : undefined;
}

/** The namespace of the ES module at `path`, which is evaluated from `text` unless Node has loaded it already. */
export function requireModule(path: string, text = ''): unknown {
  // `require` would do for a loaded one, but tsx hooks it and loads a second copy.
  const module = new Module(path) as Module & { _compile(text: string, path: string, format: string): void };
  module._compile(text, path, 'module');
  return module.exports;
}

/** `import.meta.resolve` goes through every hook that is registered, but only from the folder of its own module. */
function resolveAsImport(specifier: string, from: string): string {
  const path = join(dirname(from), '.firesteel-resolver.mjs');
  return (requireModule(path, 'export const { resolve } = import.meta;') as ImportMeta).resolve(specifier);
}

function resolve({ specifier, loader }: Import, from: string): LoadedModule | undefined {
  const both = (path: string): LoadedModule => ({ path, name: path });
  if (isBuiltin(specifier)) return both(specifier.replace(/^(node:)?/, 'node:'));
  if (loader === 'require') return both(realm.createRequire(from).resolve(specifier));
  if (loader === 'webpack') {
    const bundled = userScripts().find(({ url }) => url.replace(/\?.*/, '').endsWith(`/${specifier}`));
    return bundled && both(bundled.path);
  }
  if (loader === 'vite' && specifier.startsWith('/')) {
    const inRoot = join(Reflect.get(globalThis, '__vitest_worker__')?.config.root ?? '', specifier);
    const path = (existsSync(inRoot) ? inRoot : specifier.replace(/^\/@fs/, '')).replace(/\?.*/, '');
    return path in requiredModules() ? both(path) : { path, name: pathToFileURL(path).href };
  }
  const url = resolveAsImport(specifier, from);
  // Older versions of vitest leave a name as it is, and take one that has no extension.
  if (loader === 'vite' && !existsSync(pathOf(url))) return both(realm.createRequire(from).resolve(specifier));
  return { path: pathOf(url), name: url.startsWith('file:') ? url : pathToFileURL(pathOf(url)).href };
}

const resolutions: WeakMap<Script, Map<string, LoadedModule | undefined>> = new WeakMap();

export function resolveImport(script: Script, request: Import): LoadedModule | undefined {
  const known = resolutions.get(script) ?? new Map();
  const key = `${request.loader} ${request.specifier}`;
  resolutions.set(script, known);
  try {
    if (!known.has(key)) known.set(key, resolve(request, isAbsolute(script.path) ? script.path : mainFile()));
  } catch {
    // It is missing, so the program cannot have loaded it either.
    known.set(key, undefined);
  }
  return known.get(key);
}

/** The exports of a module that the program has loaded, as it sees them. They cannot always be had. */
export function exportsOf({ path, name }: LoadedModule): unknown {
  const fromVite = viteModules()?.get(path);
  if (fromVite?.meta?.code !== undefined) return fromVite.exports;
  const required = requiredModules()[path];
  if (!name.startsWith('file:')) return required?.exports;
  if (scriptByUrl(pathToFileURL(path).href)?.isModule !== true) {
    return required && { __esModule: true, ...required.exports, default: required.exports };
  }
  try {
    return requireModule(path);
  } catch {
    // It awaits at its top level, or is still loading.
    return undefined;
  }
}

/** Every import in the script, with its node. */
export function importsIn(script: Script): [Import, Node][] {
  const nodes = [...outlineOf(script).parents.keys()].filter(
    (node) => 'source' in node || (isCall(node) && literalOf(node.arguments[0]) !== undefined),
  );
  return nodes.flatMap((node): [Import, Node][] => {
    const request = importOf(script, node);
    return request === undefined ? [] : [[request, node]];
  });
}
