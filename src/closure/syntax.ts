// Parsing and scope analysis. The libraries load on first use, by which time the executor is already starting.
import { createRequire } from 'node:module';
import type { ScopeManager } from 'eslint-scope';
import type { CallExpression, Function as FunctionNode, Node, Program } from 'estree';

const require = createRequire(import.meta.url);

export interface Tree {
  program: Program;
  scopes: ScopeManager;
}

export function parse(text: string, sourceType: 'script' | 'module' | 'commonjs'): Tree {
  const acorn: typeof import('acorn') = require('acorn');
  const eslintScope: typeof import('eslint-scope') = require('eslint-scope');
  const program = acorn.parse(text, {
    ecmaVersion: 'latest',
    sourceType: sourceType === 'module' ? 'module' : 'script',
    ranges: true,
    allowImportExportEverywhere: true,
    allowReturnOutsideFunction: true,
    allowSuperOutsideMethod: true,
    allowAwaitOutsideFunction: sourceType !== 'script',
    checkPrivateFields: false,
  }) as unknown as Program;
  const scopes = eslintScope.analyze(program, { ecmaVersion: 2025, sourceType, optimistic: true, ignoreEval: true });
  return { program, scopes };
}

export function startOf(node: Node): number {
  return node.range?.[0] ?? 0;
}

export function endOf(node: Node): number {
  return node.range?.[1] ?? 0;
}

export function contains(node: Node, offset: number): boolean {
  return startOf(node) <= offset && offset < endOf(node);
}

/** Every node under `root`, with its parent. */
export function parentsUnder(root: Node): Map<Node, Node> {
  const parents: Map<Node, Node> = new Map([[root, root]]);
  for (const node of parents.keys()) {
    for (const child of Object.values(node).flat()) if (typeof child?.type === 'string') parents.set(child, node);
  }
  return parents;
}

export type Parents = Map<Node, Node>;

/** The nodes around `node`, innermost first. */
export function ancestorsOf(node: Node, parents: Parents): Node[] {
  const ancestors: Node[] = [];
  for (let inner = node, outer = parents.get(node); outer && outer !== inner; outer = parents.get(inner)) {
    ancestors.push(outer);
    inner = outer;
  }
  return ancestors;
}

export function isFunction(node: Node | undefined): node is Node & FunctionNode {
  return /^(Function(Expression|Declaration)|ArrowFunctionExpression)$/.test(node?.type ?? '');
}

export function isCall(node: Node | undefined): node is CallExpression {
  return node?.type === 'CallExpression' || node?.type === 'NewExpression';
}

/** The name of a property, a method or a selection, where the source spells it out. */
export function keyOf(node: Node): string | undefined {
  const key = node.type === 'MemberExpression' ? node.property : 'key' in node ? node.key : undefined;
  if (key?.type === 'PrivateIdentifier') return `#${key.name}`;
  if (key?.type === 'Identifier') return 'computed' in node && node.computed ? undefined : key.name;
  return key?.type === 'Literal' && typeof key.value === 'string' ? key.value : undefined;
}

/** The expression without what compilers and optional chains wrap around it, as in `(0, dates.format)`. */
export function unwrapped(node: Node): Node {
  if (node.type === 'ChainExpression') return unwrapped(node.expression);
  return node.type === 'SequenceExpression' ? unwrapped(node.expressions[node.expressions.length - 1]) : node;
}

/** The last name in `a` or `a.b.c`, and the empty string for any other expression. */
export function lastNameOf(expression: Node): string {
  const node = unwrapped(expression);
  return node.type === 'Identifier' ? node.name : (keyOf(node) ?? '');
}

/** What a chain of selections and calls starts from: `a` in `a.b(c).d`. */
export function rootOf(expression: Node): Node {
  const node = unwrapped(expression);
  if (node.type === 'MemberExpression') return rootOf(node.object);
  return isCall(node) ? rootOf(node.callee) : node;
}

/** Whether the program does nothing with the value of the expression, besides awaiting it. */
export function isDiscarded(node: Node, parents: Parents): boolean {
  const parent = parents.get(node);
  switch (parent?.type) {
    case 'ExpressionStatement':
      return true;
    case 'UnaryExpression':
      return parent.operator === 'void';
    case 'SequenceExpression':
      return parent.expressions.at(-1) !== node || isDiscarded(parent, parents);
    case 'LogicalExpression':
      return parent.right === node && isDiscarded(parent, parents);
    case 'ConditionalExpression':
      return parent.test !== node && isDiscarded(parent, parents);
    case 'ChainExpression':
    case 'AwaitExpression':
    case 'YieldExpression':
      return isDiscarded(parent, parents);
    case 'ArrowFunctionExpression':
      return parent.body === node && /^(forEach|before(All|Each)?)$/.test(receiverOf(parent, parents));
    default:
      return false;
  }
}

/** The name of the function that `node` is an argument of, or the empty string. */
export function receiverOf(node: Node, parents: Parents): string {
  const parent = parents.get(node);
  return isCall(parent) && parent.callee !== node ? lastNameOf(parent.callee) : '';
}

/** The helpers through which tsc, esbuild, swc and Babel run an async function or a generator on older targets. */
const COROUTINE_HELPER =
  /^_+(awaiter|async|generator|asyncGen\w*|async_?[tT]o_?[gG]enerator|ts_generator|wrap_async_generator)\d*$/;

/** Whether the node is an argument of such a helper: the body of the function around it, or that function's `this`. */
export function isCoroutinePart(node: Node, parents: Parents): boolean {
  const parent = parents.get(node);
  if (!isCall(parent) || parent.callee === node) return false;
  // swc reaches its helpers as `_async_to_generator._`, and calls what they return with `.call(this)`.
  return [lastNameOf(parent.callee), lastNameOf(rootOf(parent.callee))].some((name) => COROUTINE_HELPER.test(name));
}

/** The nodes around `node` within its own function, innermost first, and then that function or the root. */
export function ancestorsInFunction(node: Node, parents: Parents): Node[] {
  const ancestors = ancestorsOf(node, parents);
  const end = ancestors.findIndex(isFunction);
  return end < 0 ? ancestors : ancestors.slice(0, end + 1);
}
