// Which of the program's actions bear on the packages that tasks use, on the builtins, and on rebuilt values.
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Node } from 'estree';
import type { Definition } from '../program/definitions.js';
import { outlineOf, type Place } from '../program/outline.js';
import { dependenciesOf, findPackage, packageNameOf } from '../program/packages.js';
import { stemOf } from '../program/runs.js';
import { isUserFile, shellScripts } from '../program/user-scripts.js';
import { packageRootOf, type Script, textOf } from '../scripts.js';
import { isFunction, lastNameOf, parentsUnder, rootOf } from '../syntax.js';
import { type Action, targetsOf } from './actions.js';
import { CONFIGURES, INITIALISES } from './verbs.js';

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

/** A call at the start of a line, and so at the top level, that sets a package up. */
const SETS_UP_ON_LOAD = /^[\w$.]+\.(extend|set\w*|locale|use|register\w*|mixin)\(/m;
const setsUp: Map<string, boolean> = new Map();

/** The packages that tasks use, with all that those depend on. */
export class Packages {
  private readonly names: Set<string> = new Set();
  private readonly direct: Set<string> = new Set();

  add(name: string, family: Set<string>): void {
    this.direct.add(name);
    for (const member of family) this.names.add(member);
  }

  get size(): number {
    return this.direct.size;
  }

  /** A plugin is named after its package, as moment-timezone is. */
  includes(name: string): boolean {
    return name === '' || this.names.has(name) || this.isOwnOrPlugin(name);
  }

  isOwnOrPlugin(name: string): boolean {
    return this.direct.has(name) || [...this.direct].some((used) => name.startsWith(`${used}-`));
  }

  /** Those that loading `file`, of another package, seems to set up. An import that `isBare` can have no other purpose. */
  setUpBy(file: string, isBare: boolean): string[] {
    const names = dependenciesOf(packageRootOf(file) as string).filter((name) => this.direct.has(name));
    if (isBare || names.length === 0) return names;
    if (!setsUp.has(file)) setsUp.set(file, SETS_UP_ON_LOAD.test(readFileSync(file, 'utf8')));
    return setsUp.get(file) ? names : [];
  }

  isMentionedIn(script: Script): boolean {
    return [...specifiersIn(script)].some(
      (name) => this.includes(name) || neededBy(name, script).some((other) => this.direct.has(other)),
    );
  }
}

const specifiers: WeakMap<Script, Set<string>> = new WeakMap();
const patchers: WeakMap<Script, boolean> = new WeakMap();

/** The packages that the script seems to import. It is a quick filter, which spares most scripts being parsed. */
function specifiersIn(script: Script): Set<string> {
  if (!specifiers.has(script)) {
    const pattern =
      /(?:from|import\w*|require\w*)\s*\(?\s*(?:\/\*.*?\*\/\s*)?['"](?:[^'"]*node_modules\/)?((?:@[\w.-]+\/)?\w[\w.-]*)/g;
    specifiers.set(script, new Set(Array.from(textOf(script).matchAll(pattern), ([, name]) => name)));
  }
  return specifiers.get(script) as Set<string>;
}

const needs: Map<string, string[]> = new Map();

/** What the package depends on directly. */
function neededBy(name: string, script: Script): string[] {
  if (!needs.has(name)) {
    const root = findPackage(name, dirname(script.path));
    needs.set(name, root === undefined || name === 'firesteel' ? [] : dependenciesOf(root));
  }
  return needs.get(name) as string[];
}

function mayChangeBuiltins(script: Script): boolean {
  if (!patchers.has(script)) patchers.set(script, MAY_CHANGE_BUILTINS.test(textOf(script)));
  return patchers.get(script) as boolean;
}

/** The scripts that name one of the packages or build one of the values, and those that import such a script. */
export function scriptsAbout(all: Script[], packages: Packages, builders: Set<Script>): Script[] {
  const near = all.filter((script) => builders.has(script) || (packages.size > 0 && packages.isMentionedIn(script)));
  const stems = near.flatMap((script) => [
    stemOf(script),
    stemOf({ ...script, path: script.path.replace(/[^\\/]*$/, 'index') }),
  ]);
  const importsOne = new RegExp(
    `[/#](${stems.map((stem) => stem.replace(/\W/g, '\\$&')).join('|')})(/index)?(\\.\\w+)?['"]`,
  );
  const isNear = (script: Script): boolean =>
    near.length > 0 && (near.includes(script) || shellScripts().includes(script) || importsOne.test(textOf(script)));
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

/** The names of the packages that the action may change. The empty string stands for the builtins. */
export function packagesChangedBy(action: Action, used: Packages): string[] {
  const { form, verb, isUsed } = action;
  const { receiver, passed } = targetsOf(action);
  const own = packageOf(receiver);
  if (form === 'import') {
    // Loading another file of a package may register something, as a locale's does.
    if (own !== undefined && used.isOwnOrPlugin(own)) return [own];
    const prepared =
      receiver?.kind === 'installed' && own !== undefined ? used.setUpBy(receiver.module.path, !isUsed) : [];
    return prepared.length > 0 || own === undefined || isUsed ? prepared : [''];
  }
  if (form === 'assignment' && isBuiltin(receiver))
    return /^(stackTraceLimit|prepareStackTrace)$/.test(verb) ? [] : [''];
  const defines = receiver?.kind === 'global' && /^(assign|definePropert\w+)$/.test(verb);
  if (defines && isBuiltin(passed[0])) return [''];
  const changesArguments = own !== undefined || form === 'decorator' || defines || changesParameters(receiver);
  const names = [own, ...(changesArguments ? passed.map(packageOf) : [])].filter((name) => name !== undefined);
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
  const { receiver, passed } = targetsOf(action);
  const isValue = (item: Definition | undefined): item is Definition & Place =>
    item?.kind === 'expression' && !isFunction(item.node);
  if (action.form === 'import' || (action.isUsed && !/^(use|init|register\w*)$/.test(action.verb))) return [];
  const changesArguments =
    packageOf(receiver) !== undefined ||
    changesParameters(receiver) ||
    (receiver?.kind === 'global' && CONFIGURES.test(action.verb));
  return [isValue(receiver) ? receiver : undefined, ...(changesArguments ? passed.filter(isValue) : [])];
}
