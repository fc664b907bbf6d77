// Follows a name back through variables, imports and exports, to the package that it comes from or the expression
// that made its value. It reads only source, in the forms that tsc, esbuild, swc, Babel, vite and webpack emit.
import type { Variable } from 'eslint-scope';
import type { Node } from 'estree';
import { isObject, valueAt } from '../../codec/objects.js';
import type { Script } from '../scripts.js';
import {
  ancestorsOf,
  contains,
  isCall,
  isFunction,
  keyOf,
  lastNameOf,
  parentsUnder,
  rootOf,
  startOf,
  unwrapped,
} from '../syntax.js';
import { moduleRunBy } from './bundles.js';
import { exportsOf, type Import, importOf, type LoadedModule, literalOf, resolveImport } from './modules.js';
import { outlineOf, type Place } from './outline.js';
import { isUserFile, shellScripts, userScripts } from './user-scripts.js';

/** `path` is what remains to be selected from the module's exports, the global object or the expression's value. */
export type Definition =
  | { kind: 'installed'; module: LoadedModule; path: string[]; isWrapped: boolean }
  | { kind: 'namespace'; script: Script; module: LoadedModule; path: [] }
  | { kind: 'global'; path: string[] }
  | ({ kind: 'expression'; path: string[] } & Place);

/** Aliases and re-exports can form a cycle. */
const MAX_HOPS = 100;

/** The variable of this name that an earlier input of the shell declared. */
export function shellVariable(name: string): [Script, Variable] | undefined {
  const find = (script: Script): Variable | undefined => outlineOf(script).scopes.scopes[1]?.set.get(name);
  const script = shellScripts().findLast(find);
  return script && [script, find(script) as Variable];
}

export function isReassigned({ references, defs }: Variable): boolean {
  const writes = new Set(references.filter((item) => item.isWrite()).map(({ identifier }) => identifier));
  return writes.size > (defs[0]?.type === 'Variable' ? 1 : 0);
}

/** The keys that a pattern selects on the way to `identifier`, unless it takes an array or the rest apart. */
function keysInPattern(script: Script, identifier: Node): string[] | undefined {
  const keys: (string | undefined)[] = [];
  for (const node of ancestorsOf(identifier, outlineOf(script).parents)) {
    if (node.type === 'Property') keys.unshift(keyOf(node));
    else if (node.type === 'VariableDeclarator' || node.type === 'AssignmentExpression') break;
    else if (node.type !== 'ObjectPattern') return undefined;
  }
  return keys.every((key) => key !== undefined) ? keys : undefined;
}

function isVoid(node: Node): boolean {
  return node.type === 'AssignmentExpression' ? isVoid(node.right) : 'operator' in node && node.operator === 'void';
}

/** Whether the node is the script's own `module` or `exports`, which a test runner may pass to a function around it. */
function isAmbient(script: Script, node: Node, name: string): boolean {
  const { variables, parents } = outlineOf(script);
  const declaration = variables.get(node)?.defs[0]?.node;
  const isOwn = declaration === undefined || parents.get(declaration)?.type === 'ExpressionStatement';
  return node.type === 'Identifier' && node.name === name && isOwn;
}

function isExportsObject(script: Script, node: Node): boolean {
  if (node.type !== 'MemberExpression') return isAmbient(script, node, 'exports');
  return keyOf(node) === 'exports' && isAmbient(script, node.object, 'module');
}

/** What the script assigns to the property `key` of the objects that pass `test`. tsc first sets exports to `void 0`. */
function assignedTo(script: Script, key: string, test: (owner: Node) => boolean): Node[] {
  return (outlineOf(script).assignments.get(key) ?? [])
    .filter(({ left, right }) => left.type === 'MemberExpression' && test(left.object) && !isVoid(right))
    .map(({ right }) => right);
}

/** What the first function under `node` returns. */
function returnedUnder(node: Node): Node | undefined {
  const getter = [...parentsUnder(node).keys()].find(isFunction);
  if (getter?.body.type !== 'BlockStatement') return getter?.body;
  return [...parentsUnder(getter).keys()].find((inner) => inner.type === 'ReturnStatement')?.argument ?? undefined;
}

/** The expression behind an export that a compiler has defined with a getter. */
function compiledExport(script: Script, name: string, within: Node): Node | undefined {
  const calls = [...outlineOf(script).calls].filter(([callee]) =>
    /^(_+export|.*exportName__|defineProperty|d)$/.test(callee),
  );
  for (const { arguments: args } of calls
    .flatMap(([, some]) => some)
    .filter((call) => contains(within, startOf(call)))) {
    // webpack also lists them as a name, a getter, a name, a getter.
    const list = args.find((arg) => arg.type === 'ArrayExpression')?.elements ?? [];
    const index = list.findIndex((item) => literalOf(item ?? undefined) === name);
    const listed = index < 0 ? undefined : (returnedUnder(list[index + 1] as Node) ?? list[index + 2]);
    if (listed) return listed;
    const table = args.find((arg) => arg.type === 'ObjectExpression');
    const isNamed = args.some((arg) => literalOf(arg) === name);
    const entry = isNamed ? args.at(-1) : table?.properties.find((property) => keyOf(property) === name);
    const returned = entry && returnedUnder(entry);
    if (returned !== undefined) return returned;
  }
  return undefined;
}

class Search {
  /** The first of the program's own modules that the search went into. */
  entered: { module: LoadedModule; path: string[] } | undefined;
  private hops = 0;

  expression(script: Script, expression: Node, path: string[]): Definition | undefined {
    if (++this.hops > MAX_HOPS) return undefined;
    const node = unwrapped(expression);
    const request = importOf(script, node);
    if (request !== undefined) return this.imported(script, request, path);
    const { variables } = outlineOf(script);
    if (isExportsObject(script, node)) {
      return this.exported(script, { path: script.path, name: script.path }, path);
    }
    const inner = isCall(node) && node.arguments.length > 0 && moduleRunBy({ script, node: node.arguments[0] });
    const wrapped = moduleRunBy({ script, node }) ?? inner;
    if (wrapped) return this.wrappedExport(script, wrapped, path);
    if (node.type === 'AssignmentExpression') return this.expression(script, node.right, path);
    if (node.type === 'MemberExpression') {
      const key = keyOf(node) ?? literalOf(node.property);
      return this.expression(script, node.object, key === undefined ? [] : [key, ...path]);
    }
    if (node.type === 'Identifier') {
      const [owner, variable] = variables.has(node) ? [script, variables.get(node)] : (shellVariable(node.name) ?? []);
      return owner && variable ? this.variable(owner, variable, path) : { kind: 'global', path: [node.name, ...path] };
    }
    const getter =
      isCall(node) && node.arguments.length === 0 ? this.webpackDefault(script, node.callee, path) : undefined;
    const part = getter === undefined && path.length > 0 ? partOf(node, path[0]) : undefined;
    return getter ?? (part ? this.expression(script, part, path.slice(1)) : { kind: 'expression', script, node, path });
  }

  /** webpack reaches a default export through a function, which it makes with `__webpack_require__.n(module)`. */
  webpackDefault(script: Script, getter: Node, path: string[]): Definition | undefined {
    const { variables } = outlineOf(script);
    const init = variables.get(getter)?.references.find((item) => item.isWrite())?.writeExpr;
    if (!init || !isCall(init) || lastNameOf(init.callee) !== 'n' || init.arguments.length !== 1) return undefined;
    const whole = this.expression(script, init.arguments[0], []);
    return whole?.kind === 'installed' ? installed(whole.module, ['default', ...path], 'unlessMarked') : undefined;
  }

  variable(script: Script, variable: Variable, path: string[]): Definition | undefined {
    const [definition] = variable.defs;
    if (definition?.type === 'ImportBinding') {
      const { node, parent } = definition;
      const name =
        node.type === 'ImportSpecifier' ? (literalOf(node.imported) ?? lastNameOf(node.imported)) : 'default';
      return this.expression(script, parent, node.type === 'ImportNamespaceSpecifier' ? path : [name, ...path]);
    }
    if (definition === undefined || definition.type === 'Parameter') return undefined;
    const { variables, parents } = outlineOf(script);
    if (definition.type === 'Variable' && /^For(In|Of)/.test(parents.get(definition.parent)?.type ?? ''))
      return undefined;
    // A decorated class is assigned again, and is still the same class. A client may start as null, and be reset to it.
    const isNull = (value: Node | null | undefined): boolean => value?.type === 'Literal' && value.raw === 'null';
    const writes = variable.references.filter(
      (item) => item.isWrite() && !isNull(item.writeExpr) && !isDecoration(item.writeExpr),
    );
    const [write] = writes;
    if (writes.some(({ identifier }) => identifier !== write.identifier)) return undefined;
    const value = definition.type === 'Variable' ? (write?.writeExpr ?? definition.node.init) : definition.node;
    const keys = write ? keysInPattern(script, write.identifier as Node) : [];
    if (!value || keys === undefined || (value.type === 'Literal' && isReassigned(variable))) return undefined;
    const found = this.expression(script, value, [...keys, ...path]);
    const added = path.length > 0 ? assignedTo(script, path[0], (owner) => variables.get(owner) === variable) : [];
    const isContainer = /^(Object|Class|Function|ArrowFunction)/.test(value.type);
    if (added.length === 0 || !isContainer) return found;
    return added.length === 1 ? this.expression(script, added[0], path.slice(1)) : undefined;
  }

  /** An export of a module that a bundler has wrapped in the function `fn`. */
  private wrappedExport(script: Script, fn: Node, path: string[]): Definition | undefined {
    const { variables } = outlineOf(script);
    const isParameter = (owner: Node): boolean => variables.get(owner)?.defs[0]?.node === fn;
    const [name = '', ...rest] = path;
    const isExports = (owner: Node): boolean =>
      isParameter(owner) || (isParameter(rootOf(owner)) && lastNameOf(owner) === 'exports');
    const value = assignedTo(script, name, isExports).at(-1) ?? compiledExport(script, name, fn);
    if (value !== undefined) return this.expression(script, value, rest);
    const whole = assignedTo(script, 'exports', isParameter).at(-1);
    return whole && this.expression(script, whole, name === 'default' ? rest : path);
  }

  private imported(script: Script, request: Import, path: string[]): Definition | undefined {
    const module = resolveImport(script, request);
    if (module === undefined) return undefined;
    if (isUserFile(module.path)) this.entered ??= { module, path };
    const own = userScripts().find((candidate) => candidate.path === module.path);
    return own === undefined ? installed(module, path, request.interop) : this.exported(own, module, path);
  }

  exported(script: Script, module: LoadedModule, path: string[]): Definition | undefined {
    const { program, calls, scopes } = outlineOf(script);
    const whole = assignedTo(script, 'exports', (owner) => isAmbient(script, owner, 'module')).findLast(
      (node) => !isCall(node) || lastNameOf(node.callee) !== '__toCommonJS',
    );
    const [name, ...rest] = path;
    if (name === undefined) {
      const isValue = whole !== undefined && whole.type !== 'ObjectExpression';
      return isValue ? this.expression(script, whole, []) : { kind: 'namespace', script, module, path: [] };
    }
    const local = (own: string): Definition | undefined => {
      const variable = scopes.scopes[1].set.get(own);
      return variable && this.variable(script, variable, rest);
    };
    for (const node of program.body) {
      if (node.type === 'ExportDefaultDeclaration' && name === 'default') {
        return this.expression(script, node.declaration as Node, rest);
      }
      if (node.type === 'ExportAllDeclaration' && node.exported && lastNameOf(node.exported) === name) {
        return this.expression(script, node, rest);
      }
      if (node.type !== 'ExportNamedDeclaration') continue;
      const declared = node.declaration ? scopes.getDeclaredVariables(node.declaration) : [];
      if (declared.some((variable) => variable.name === name)) return local(name);
      const own = node.specifiers.find(({ exported }) => lastNameOf(exported) === name)?.local;
      if (own) return node.source ? this.expression(script, node, [lastNameOf(own), ...rest]) : local(lastNameOf(own));
    }
    const value =
      assignedTo(script, name, (owner) => isExportsObject(script, owner)).at(-1) ??
      compiledExport(script, name, program);
    if (value !== undefined) return this.expression(script, value, rest);
    if (whole !== undefined) return this.expression(script, whole, name === 'default' ? rest : path);
    const stars: Node[] = program.body.filter((node) => node.type === 'ExportAllDeclaration' && !node.exported);
    for (const [callee, some] of calls) {
      if (/exportStar|export_star|reExport|exportAll/.test(callee))
        stars.push(...some.flatMap((call) => call.arguments));
    }
    const found = stars
      .filter((node) => !isExportsObject(script, node))
      .map((node) => this.expression(script, node, path));
    return found.find((item) => item?.kind === 'expression' && item.path[0] !== name) ?? found.find(isExportOf(name));
  }
}

function isExportOf(name: string): (definition: Definition | undefined) => boolean {
  return (definition) =>
    definition?.kind === 'installed' && (definition.path[0] !== name || name in Object(exportsOf(definition.module)));
}

function installed(module: LoadedModule, path: string[], interop: Import['interop']): Definition {
  if (module.name.startsWith('node:'))
    return { kind: 'installed', module, path: path.slice(path[0] === 'default' ? 1 : 0), isWrapped: path.length === 0 };
  const isRequired = interop !== undefined && !module.name.startsWith('file:');
  if (!isRequired || path[0] !== 'default') return { kind: 'installed', module, path, isWrapped: isRequired };
  const exports = exportsOf(module);
  const isMarked = interop === 'unlessMarked' && isObject(exports) && Boolean(exports.__esModule);
  return { kind: 'installed', module, path: isMarked ? path : path.slice(1), isWrapped: false };
}

/** The expression for one member of an object literal, an array literal or a class. */
function partOf(node: Node, key: string): Node | undefined {
  if (node.type === 'ArrayExpression') {
    return node.elements.some((item) => item?.type === 'SpreadElement')
      ? undefined
      : (node.elements[Number(key)] ?? undefined);
  }
  if (node.type === 'ObjectExpression') {
    const member = node.properties.findLast((item) => item.type === 'SpreadElement' || keyOf(item) === key);
    return member?.type === 'Property' && member.kind === 'init' ? member.value : undefined;
  }
  if (isCall(node) && lastNameOf(node.callee) === 'freeze') return partOf(node.arguments[0] ?? node.callee, key);
  if (node.type !== 'ClassDeclaration' && node.type !== 'ClassExpression') return undefined;
  const field = node.body.body.find((item) => item.type === 'PropertyDefinition' && item.static && keyOf(item) === key);
  return (field?.type === 'PropertyDefinition' && field.value) || undefined;
}

/** Whether the node is the call by which a compiler applies decorators. */
export function isDecoration(node: Node | null | undefined): boolean {
  if (node?.type === 'AssignmentExpression') return isDecoration(node.right);
  return !!node && isCall(node) && /^(__decorate(Class)?|_ts_decorate)$/.test(lastNameOf(node.callee));
}

/** Where the value at `path` in the expression comes from, if the source tells. */
export function definitionOf({ script, node }: Place, path: string[] = []): Definition | undefined {
  return new Search().expression(script, node, path);
}

export function definitionOfVariable(script: Script, variable: Variable, path: string[] = []): Definition | undefined {
  return new Search().variable(script, variable, path);
}

export function definitionOfExport(script: Script, path: string[]): Definition | undefined {
  return new Search().exported(script, { path: script.path, name: script.path }, path);
}

/** The value at `path` in the expression, if that is imported from a module of the program's whose exports can be read. */
export function importedValueOf({ script, node }: Place, path: string[]): { value: unknown } | undefined {
  const search = new Search();
  search.expression(script, node, path);
  const exports = search.entered && exportsOf(search.entered.module);
  if (search.entered === undefined || !isObject(exports)) return undefined;
  const keys = search.entered.path.slice(search.entered.path[0] === 'default' && !('default' in exports) ? 1 : 0);
  return { value: valueAt(exports, keys) };
}

/** The default export that `getter` returns, if it is one of webpack's getters for those. */
export function webpackDefaultOf({ script, node }: Place): Definition | undefined {
  return new Search().webpackDefault(script, node, []);
}
