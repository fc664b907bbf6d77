// The syntax of a whole script, with the indexes that questions about the program need. It is parsed on first use.
import type { Scope, Variable } from 'eslint-scope';
import type { AssignmentExpression, CallExpression, Node } from 'estree';
import { type Script, textOf } from '../scripts.js';
import {
  ancestorsOf,
  contains,
  endOf,
  isCall,
  isFunction,
  lastNameOf,
  type Parents,
  parentsUnder,
  parse,
  startOf,
  type Tree,
} from '../syntax.js';

/** A piece of the program. */
export interface Place<N extends Node = Node> {
  script: Script;
  node: N;
}

export interface Outline extends Tree {
  parents: Parents;
  /** What each mention of a variable that the script declares refers to. */
  variables: Map<Node, Variable>;
  /** By the last name of what is called or assigned to, and then in the order of the source. */
  calls: Map<string, CallExpression[]>;
  assignments: Map<string, AssignmentExpression[]>;
  /** Every `await` and `yield`. */
  waits: Node[];
}

const outlines: WeakMap<Script, Outline> = new WeakMap();

function treeOf(script: Script): Tree {
  try {
    return parse(textOf(script), script.isModule ? 'module' : 'commonjs');
  } catch {
    // V8 takes some things that the parser does not. Nothing is then known of the script.
    return parse('', 'commonjs');
  }
}

function groupBy<N extends Node>(nodes: N[], nameOf: (node: N) => string): Map<string, N[]> {
  const groups: Map<string, N[]> = new Map();
  for (const node of nodes.sort((a, b) => startOf(a) - startOf(b))) {
    const name = nameOf(node);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name)?.push(node);
  }
  return groups;
}

export function outlineOf(script: Script): Outline {
  const known = outlines.get(script);
  if (known !== undefined) return known;
  const tree = treeOf(script);
  const parents = parentsUnder(tree.program);
  const nodes = [...parents.keys()];
  const variables: Map<Node, Variable> = new Map();
  for (const { references } of tree.scopes.scopes) {
    for (const { identifier, resolved } of references)
      if (resolved?.defs.length) variables.set(identifier as Node, resolved);
  }
  const calls = groupBy(nodes.filter(isCall), ({ callee }) => lastNameOf(callee));
  const assignments = groupBy(
    nodes.filter((node) => node.type === 'AssignmentExpression'),
    ({ left }) => lastNameOf(left),
  );
  const waits = nodes.filter(({ type }) => type === 'AwaitExpression' || type === 'YieldExpression');
  const outline = { ...tree, parents, variables, calls, assignments, waits };
  outlines.set(script, outline);
  return outline;
}

export function scopeAt(script: Script, offset: number): Scope | undefined {
  return outlineOf(script).scopes.scopes.findLast((scope) => contains(scope.block as Node, offset));
}

/** The function whose code is at `offset`, or the script's own top level. */
export function functionAt(script: Script, offset: number): Node {
  return (scopeAt(script, offset)?.variableScope.block as Node | undefined) ?? outlineOf(script).program;
}

export function functionAround({ script, node }: Place): Node {
  const { parents, program } = outlineOf(script);
  return ancestorsOf(node, parents).find(isFunction) ?? program;
}

export function sourceAt({ script, node }: Place): string {
  return textOf(script).slice(startOf(node), endOf(node));
}
