// A bundler wraps some modules in functions, and runs each when it is first required.
import type { Node } from 'estree';
import { type Script, textOf } from '../scripts.js';
import { isCall, isFunction, lastNameOf } from '../syntax.js';
import { outlineOf, type Place } from './outline.js';

function idOf(node: Node | undefined): string | undefined {
  return node?.type === 'Literal' && /^(\d+|\.\.?\/.*)$/.test(String(node.value)) ? String(node.value) : undefined;
}

/** The function in `helper(fn)` or `helper({ 'name'() { … } })`, which is how esbuild wraps a module. */
function wrappedBy(node: Node | null | undefined): Node | undefined {
  if (
    node?.type !== 'CallExpression' ||
    node.arguments.length !== 1 ||
    !/^(__esm|__commonJS|[\w$]{1,2})$/.test(lastNameOf(node.callee))
  )
    return undefined;
  const [argument] = node.arguments;
  const [entry, ...others] = argument.type === 'ObjectExpression' ? argument.properties : [];
  const fn = entry?.type === 'Property' && others.length === 0 ? entry.value : argument;
  return isFunction(fn) && node.callee.type === 'Identifier' ? fn : undefined;
}

const tables: WeakMap<Script, Map<Node, Node>> = new WeakMap();

/** The wrapped module that each call in the script runs: `require_name()` for esbuild, and `require(id)` for webpack. */
function modulesIn(script: Script): Map<Node, Node> {
  if (tables.has(script)) return tables.get(script) as Map<Node, Node>;
  const { parents, variables } = outlineOf(script);
  const nodes = [...parents.keys()];
  const factories = new Map(
    nodes.flatMap((node) => (node.type === 'Property' && isFunction(node.value) ? [[idOf(node.key), node.value]] : [])),
  );
  factories.delete(undefined);
  const table = new Map(
    nodes.filter(isCall).flatMap((call): [Node, Node][] => {
      const declared = variables.get(call.callee)?.defs[0];
      const wrapped =
        call.arguments.length === 0 && declared?.type === 'Variable' ? wrappedBy(declared.node.init) : undefined;
      const fn =
        wrapped ??
        (declared !== undefined && call.arguments.length === 1 ? factories.get(idOf(call.arguments[0])) : undefined);
      return fn === undefined ? [] : [[call, fn]];
    }),
  );
  tables.set(script, table);
  return table;
}

/** The wrapped module that the call runs, if it runs one. */
export function moduleRunBy({ script, node }: Place): Node | undefined {
  return isCall(node) && node.arguments.length <= 1 ? modulesIn(script).get(node) : undefined;
}

/** The callees of the calls that run the wrapped module `fn`. */
export function loadersOf({ script, node: fn }: Place): Place[] {
  return [...modulesIn(script)].flatMap(([call, module]) =>
    module === fn && isCall(call) ? { script, node: call.callee } : [],
  );
}

/** The comments that bundlers put before a package, and the tests by which a published file finds its module system. */
const PACKAGE_SIGNS =
  /^\/\/ .*node_modules\/|^\/\*\*\*\/ "[^"]*node_modules|Bundled license|LICENSE\.txt|typeof (exports|define)\b|\.call\((\w+)\.exports, ?\2,/m;
const bundles: WeakMap<Script, boolean> = new WeakMap();

/** Whether one of the user's scripts seems to have a package in it, or to be a copy of one. */
export function holdsPackages(script: Script): boolean {
  if (!bundles.has(script)) bundles.set(script, PACKAGE_SIGNS.test(textOf(script)));
  return bundles.get(script) as boolean;
}

/** What bundlers turn an `import()` of one of the program's own modules into. */
export const BUNDLED_IMPORT: RegExp =
  /Promise\.resolve\(\)\.then\(\(\) ?=> ?\([\w$]+\(\), ?[\w$]+\)\)|\b([\w$]+)\.e\((\/\*.*?\*\/)?[^()]*\)\.then\((\1\.(t\.)?bind\(|\(\) ?=> ?\(?\1[(.])/;
