// Reads from the source of a component's hooks which streams it can emit on, and checks the subscriptions against them.
import type { Function as FunctionNode, Identifier, Node } from 'estree';
import { internalsOf, readVariable } from '../closure/inspector.js';
import { keyOf, type Parents, parentsUnder, parse, type Tree } from '../closure/syntax.js';
import { isObject, sourceOf } from '../codec/objects.js';
import { FiresteelError } from '../common/errors.js';
import { isMisspelling, mismatch } from './mismatches.js';
import { DEFAULT_STREAM, type Plan, type Streams } from './protocol.js';

/** Which parameter of each hook is `out`. */
const OUT_AT = { spout: { next: 0 }, bolt: { execute: 1, tick: 0, close: 2 } };
const EMITS = new Set(['emit', 'emitDirect']);
const EMITS_NOTHING = new Set(['ack', 'fail', 'end', 'source', 'stream', 'sourceTask']);

type Scope = Tree['scopes']['scopes'][number];

/** The name of a stream, or undefined for one that the source does not spell out. */
type Name = string | undefined;

/** The source is that of a function or of a method. A bound function has none. */
function treeOf(source: string): Tree | undefined {
  for (const text of [`(${source})`, `({${source}})`]) {
    try {
      return parse(text, 'script');
    } catch {
      // The next form is tried.
    }
  }
  return undefined;
}

/** Gives the value of a variable that the hook captures, such as a constant or an enum. */
type Captured = (identifier: Identifier) => unknown;

function capturedBy(hook: object, outer: Scope): Captured {
  return (identifier) => {
    if (!outer.through.some((reference) => reference.identifier === identifier)) return undefined;
    const scope = internalsOf(hook).scopes.find(({ object }) => Object.hasOwn(object, identifier.name));
    return scope && readVariable(scope, identifier.name);
  };
}

function constantAt(node: Node | undefined, captured: Captured): unknown {
  if (node?.type === 'Identifier') return captured(node);
  if (node?.type !== 'MemberExpression') return node?.type === 'Literal' ? node.value : undefined;
  const [owner, key] = [constantAt(node.object, captured), keyOf(node)];
  return isObject(owner) && key !== undefined ? Object.getOwnPropertyDescriptor(owner, key)?.value : undefined;
}

function namesOf(node: Node | undefined, captured: Captured): Name[] {
  if (node?.type === 'ConditionalExpression')
    return [node.consequent, node.alternate].flatMap((branch) => namesOf(branch, captured));
  if (node?.type === 'TemplateLiteral' && node.expressions.length === 0)
    return [node.quasis[0].value.cooked ?? undefined];
  const value = constantAt(node, captured);
  return [typeof value === 'string' ? value : undefined];
}

/** The streams that one use of `out` can emit on. If `out` is handed to a helper, that may be any. */
function namesOfUse(out: Node, parents: Parents, captured: Captured): Name[] {
  const member = parents.get(out);
  const key = member?.type === 'MemberExpression' && member.object === out ? keyOf(member) : undefined;
  if (key === undefined) return [undefined];
  if (EMITS.has(key)) return [DEFAULT_STREAM];
  if (EMITS_NOTHING.has(key)) return [];
  const call = parents.get(member as Node);
  const isCalled = key === 'to' && call?.type === 'CallExpression' && call.callee === member;
  return isCalled ? namesOf(call.arguments[0], captured) : [undefined];
}

function namesOfHook(hook: unknown, outAt: number): Name[] {
  if (hook === undefined) return [];
  const tree = treeOf(sourceOf(hook as object));
  const scope = tree?.scopes.scopes.find(({ type }) => type === 'function');
  if (tree === undefined || scope === undefined) return [undefined];
  const { params } = scope.block as FunctionNode;
  const out: Node | undefined = params[outAt];
  const isHidden = params.some(({ type }) => type === 'RestElement') || scope.set.get('arguments')?.references.length;
  if (isHidden || (out !== undefined && out.type !== 'Identifier')) return [undefined];
  const parents = parentsUnder(tree.program);
  const uses = out === undefined ? [] : (scope.set.get(out.name)?.references ?? []);
  return uses.flatMap(({ identifier }) => namesOfUse(identifier as Node, parents, capturedBy(hook as object, scope)));
}

export function streamsOf(kind: 'spout' | 'bolt', hooks: Record<string, unknown>): Streams {
  const all = Object.entries(OUT_AT[kind]).flatMap(([hook, outAt]) => namesOfHook(hooks[hook], outAt));
  const names = [...new Set(all.filter((name) => name !== undefined))];
  return { names, known: all.includes(undefined) ? 'some' : 'all' };
}

/** Refuses a subscription to a stream that its component cannot emit on, if there is a stream that it may have been meant for. */
export function checkSubscriptions({ components, edges }: Plan): void {
  for (const edge of edges) {
    const { names = [], known } = components.find(({ name }) => name === edge.from)?.streams ?? {};
    if (known === 'some' || names.includes(edge.stream)) continue;
    const isUnheard = (name: string): boolean =>
      !edges.some(({ from, stream }) => from === edge.from && stream === name);
    const meant = names.find((name) => isMisspelling(name, edge.stream)) ?? names.find(isUnheard);
    if (meant !== undefined && known === 'all') throw new FiresteelError('BAD_ARGUMENT', mismatch(edge, meant));
    if (known === 'declared') {
      const problem = `${edge.to} subscribes to the stream '${edge.stream}' of ${edge.from}, whose streams are ${names.map((name) => `'${name}'`).join(', ')}.`;
      throw new FiresteelError('BAD_ARGUMENT', `${problem} Correct the name.`);
    }
  }
}
