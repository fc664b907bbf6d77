// What a function does with `this`, seen through the forms that compilers give it for older targets.
import type { ScopeManager } from 'eslint-scope';
import type { Node } from 'estree';
import { ancestorsOf, isCall, isCoroutinePart, keyOf, type Parents, parentsUnder } from './syntax.js';
import { type Use, useOf, usesOf } from './uses.js';

/** Whether it is `owner` that gives `this` and `super` their meaning at `node`. An arrow function may be that owner. */
export function isOwnedBy(node: Node, owner: Node, parents: Parents): boolean {
  const binds = ({ type }: Node): boolean =>
    /^(Function(Expression|Declaration)|PropertyDefinition|StaticBlock)$/.test(type);
  return ancestorsOf(node, parents).find((outer) => outer === owner || binds(outer)) === owner;
}

/** The uses that one mention of `this` stands for. */
export function usesOfThis(node: Node, parents: Parents, scopes: ScopeManager, parameters: Set<unknown>): Use[] {
  const parent = parents.get(node) as Node;
  const within = (fn: Node): Use[] =>
    [...parentsUnder(fn).keys()]
      .filter((inner) => inner.type === 'ThisExpression' && isOwnedBy(inner, fn, parents))
      .flatMap((inner) => usesOfThis(inner, parents, scopes, parameters));
  if (isCall(parent) && parent.arguments[0] === node) {
    // `__awaiter(this, …, function* () { … })` only passes it on to the function's real body.
    if (isCoroutinePart(node, parents)) {
      const bodies = [...parentsUnder(parent).keys()].filter(
        (inner) => inner.type === 'FunctionExpression' && isCoroutinePart(inner, parents),
      );
      return bodies.slice(0, 1).flatMap(within);
    }
    // `this.method.bind(this)` is as good as a call of the method.
    const { callee } = parent;
    const method =
      callee.type === 'MemberExpression' && /^(bind|call|apply)$/.test(keyOf(callee) ?? '') ? callee.object : undefined;
    const key = method?.type === 'MemberExpression' && method.object.type === node.type ? keyOf(method) : undefined;
    const isSame =
      method?.type === 'MemberExpression' && Reflect.get(method.object, 'name') === Reflect.get(node, 'name');
    if (key !== undefined && isSame) return [{ path: [key], computed: 0, action: 'call', method: key }];
  }
  if (parent.type === 'VariableDeclarator' && parent.id.type === 'Identifier') {
    const mentions = scopes.getDeclaredVariables(parent)[0].references.filter(({ init }) => !init);
    if (mentions.some((mention) => mention.isWrite())) return [useOf(node, parents)];
    return mentions.flatMap(({ identifier }) => usesOfThis(identifier as Node, parents, scopes, parameters));
  }
  return usesOf(node, parents, parameters);
}
