import type { Node } from 'estree';
import { type Definition, definitionOf } from '../program/definitions.js';
import { outlineOf, type Place } from '../program/outline.js';
import { packageNameOf } from '../program/packages.js';
import { type Program, stemOf } from '../program/runs.js';
import { isUserFile, shellScripts } from '../program/user-scripts.js';
import { type Script, textOf } from '../scripts.js';
import { isCall, isFunction, keyOf, lastNameOf, parentsUnder, rootOf, unwrapped } from '../syntax.js';
import { type Action, packageInTemplate, targetsOf } from './actions.js';
import { BUILTINS } from './step.js';
import { METADATA, type UsedPackages } from './used-packages.js';
import { CONFIGURES, HELPER_PACKAGES, INITIALISES } from './verbs.js';

const BUILTIN = 'Object|Array|String|Number|BigInt|Date|Map|Set|RegExp|Promise|Error|Math|JSON|Buffer|Intl';
const IS_BUILTIN = new RegExp(`^(${BUILTIN})$`);
/** A patch to a builtin, or an import that is there for its effect, in any compiler's spelling. */
const MAY_CHANGE_BUILTINS = new RegExp(
  [
    `\\b(${BUILTIN})(\\.prototype)?(\\.\\w+|\\[[^\\]]+\\])\\s*(\\?\\?|\\|\\|)?=[^=]`,
    `\\(\\s*(${BUILTIN})\\.prototype\\s*,`,
    `\\bimport\\s*['"][^.]`,
    `(^|[;,{])\\s*(await import|require)\\(['"][^.][^)]*\\)\\s*([;,]|$)`,
    `__vite_ssr_import__\\("[^"]*node_modules[^"]*"\\)`,
  ].join('|'),
  'm',
);

const patchers: WeakMap<Script, boolean> = new WeakMap();

function mayChangeBuiltins(script: Script): boolean {
  if (!patchers.has(script)) patchers.set(script, MAY_CHANGE_BUILTINS.test(textOf(script)));
  return patchers.get(script) as boolean;
}

/** The scripts that name one of the packages, build one of the values or have one of the `words`, and those that import such a script. */
export function scriptsAbout(all: Script[], packages: UsedPackages, builders: Set<Script>, words: string[]): Script[] {
  const near = all.filter(
    (script) =>
      builders.has(script) ||
      words.some((word) => textOf(script).includes(word)) ||
      (packages.size > 0 && packages.isMentionedIn(script)),
  );
  const stems = near.flatMap((script) => [
    stemOf(script),
    stemOf({ ...script, path: script.path.replace(/[^\\/]*$/, 'index') }),
  ]);
  const importsOne = new RegExp(
    `[/#](${[...new Set(stems)].map((stem) => stem.replace(/\W/g, '\\$&')).join('|')})(/index)?(\\.\\w+)?['"]`,
  );
  const nearSet = new Set(near);
  const isNear = (script: Script): boolean =>
    near.length > 0 && (nearSet.has(script) || shellScripts().includes(script) || importsOne.test(textOf(script)));
  return all.filter((script) => isNear(script) || mayChangeBuiltins(script));
}

function packageOf(definition: Definition | undefined): string | undefined {
  return definition?.kind === 'installed' && !isUserFile(definition.module.path)
    ? packageNameOf(definition.module.path)
    : undefined;
}

function isBuiltin(definition: Definition | undefined): boolean {
  return (
    definition?.kind === 'global' &&
    IS_BUILTIN.test(definition.path[0]) &&
    (definition.path[1] ?? 'prototype') === 'prototype'
  );
}

/** The names of the packages that the action may change. */
export function packagesChangedBy(action: Action, used: UsedPackages): string[] {
  const { form, verb, isUsed } = action;
  const { receiver, passed, others = [] } = targetsOf(action);
  const own = packageOf(receiver);
  if (form === 'computedImport')
    return [packageInTemplate(action.node) as string].filter((name) => used.isOwnOrPlugin(name));
  if (form === 'call' && HELPER_PACKAGES.test(own ?? '') && verb !== 'mixin') return [];
  if (form === 'import' && own === METADATA) return [BUILTINS];
  if (form === 'import') {
    // Loading another file of a package may register something, as a locale's does.
    if (own !== undefined && used.isOwnOrPlugin(own)) return [own];
    const prepared =
      receiver?.kind === 'installed' && own !== undefined ? used.setUpBy(receiver.module.path, !isUsed) : [];
    return prepared.length > 0 || own === undefined || isUsed ? prepared : [BUILTINS];
  }
  if (form === 'assignment' && isBuiltin(receiver))
    return /^(stackTraceLimit|prepareStackTrace)$/.test(verb) ? [] : [BUILTINS];
  const defines = receiver?.kind === 'global' && /^(assign|definePropert\w+)$/.test(verb);
  if (defines && isBuiltin(passed[0])) return [BUILTINS];
  const changesArguments =
    own !== undefined ||
    form === 'decorator' ||
    defines ||
    changesParameters(receiver) ||
    /^(install|setup|plugin)$/.test(verb);
  const metadata = form === 'decorator' && used.isOwnOrPlugin(METADATA) ? [METADATA] : [];
  const names = [own, ...metadata, ...others.map(packageOf), ...(changesArguments ? passed.map(packageOf) : [])].filter(
    (name) => name !== undefined,
  );
  return names.some((name) => used.includes(name)) ? [...new Set(names)] : [];
}

/** Whether it is a function of the program's that seems to set up what it is given. */
export function changesParameters(callee: Definition | undefined): boolean {
  if (callee?.kind !== 'expression' || !isFunction(callee.node)) return false;
  const { variables } = outlineOf(callee.script);
  const isParameter = (node: Node): boolean => variables.get(rootOf(node))?.defs[0]?.node === callee.node;
  return [...parentsUnder(callee.node).keys()].some((node) => {
    if (node.type === 'AssignmentExpression') return node.left.type === 'MemberExpression' && isParameter(node.left);
    if (node.type !== 'CallExpression') return false;
    const verb = lastNameOf(node.callee);
    const isSetUp = CONFIGURES.test(verb) || INITIALISES.test(verb) || verb === 'push';
    return (
      isSetUp && (node.callee.type === 'Identifier' ? node.arguments.slice(0, 1) : [node.callee]).some(isParameter)
    );
  });
}

/** The expressions whose values the action may change: its receiver's first, and then those that it passes. */
export function valuesChangedBy(action: Action): (Place | undefined)[] {
  const { receiver, passed, others = [] } = targetsOf(action);
  const isValue = (item: Definition | undefined): item is Definition & Place =>
    item?.kind === 'expression' && !isFunction(item.node);
  if (action.form === 'import' || (action.isUsed && !/^(use|init|register\w*)$/.test(action.verb))) return [];
  const changesArguments =
    packageOf(receiver) !== undefined ||
    changesParameters(receiver) ||
    (receiver?.kind === 'global' && CONFIGURES.test(action.verb));
  return [
    isValue(receiver) ? receiver : undefined,
    ...others.filter(isValue),
    ...(changesArguments ? passed.filter(isValue) : []),
  ];
}

/** The name of the field in `this.http.defaults.x` or `api.http.get`, if the expression is such a chain. */
function fieldIn(expression: Node): string | undefined {
  let member: Node | undefined;
  let node = unwrapped(expression);
  for (; node.type === 'MemberExpression' || isCall(node); node = unwrapped(isCall(node) ? node.callee : node.object))
    member = node;
  return member?.type === 'MemberExpression' ? keyOf(member) : undefined;
}

/** The names of the fields whose values the action may change: its receiver's first, and then those that it passes. */
export function fieldsChangedBy(action: Action): (string | undefined)[] {
  const { node, form, isUsed } = action;
  if (form === 'assignment') {
    const target = Reflect.get(node, 'left') ?? Reflect.get(node, 'argument');
    return [fieldIn(target.object)];
  }
  if (form !== 'call' || !isCall(node) || (isUsed && !/^(use|init|register\w*)$/.test(action.verb))) return [];
  const callee = unwrapped(node.callee);
  const { receiver } = targetsOf(action);
  const changesArguments = packageOf(receiver) !== undefined || changesParameters(receiver);
  const passed = changesArguments ? node.arguments.filter(({ type }) => type === 'MemberExpression') : [];
  return [
    callee.type === 'MemberExpression' && receiver?.kind !== 'installed' ? fieldIn(callee.object) : undefined,
    ...passed.map(fieldIn),
  ];
}

/** Whether the class that a decorator is applied to goes to workers. */
export function decoratesShipped({ script, node }: Action, program: Program): boolean {
  const target = isCall(node) ? node.arguments[1] : undefined;
  const type = target && definitionOf({ script, node: rootOf(target) });
  return type?.kind !== 'expression' || !/^Class/.test(type.node.type) || program.isShipped(type);
}
