// Names the state that a function's code touches, and finds the conditions that stand before a write to it.
import type { ScopeManager, Variable } from 'eslint-scope';
import type { Node } from 'estree';
import {
  ancestorsInFunction,
  ancestorsOf,
  contains,
  endOf,
  isCall,
  isFunction,
  keyOf,
  lastNameOf,
  type Parents,
  parentsUnder,
  startOf,
} from '../syntax.js';

import { useOf } from '../uses.js';

/** A condition that mentions some state, and decides whether a write happens. */
export interface Guard {
  test: Node;
  /** What runs only if the write does. It is missing where the function returns early instead. */
  branch?: Node;
  /** The other outcome: an `else`, or the early `return`. */
  otherwise?: Node;
}

const LOGS = /^(log|info|warn|error|debug|trace|fatal|verbose|emitWarning)$/;

export function nodesUnder(node: Node): Node[] {
  return [...parentsUnder(node).keys()];
}

export function statementsOf(node: Node): Node[] {
  return node.type === 'BlockStatement' ? node.body : [node];
}

/** Whether the statement or expression only logs or throws. */
export function isReport(node: Node): boolean {
  if (node.type === 'ExpressionStatement') return isReport(node.expression);
  return node.type === 'ThrowStatement' || (node.type === 'CallExpression' && LOGS.test(lastNameOf(node.callee)));
}

/** The state in one function. A captured variable goes by `name`, a field by `.name`, and a parameter by its index. */
export class Locations {
  private readonly locals: Map<Node, Variable> = new Map();
  private readonly captured: Set<Node>;

  constructor(
    private readonly body: Node,
    readonly parents: Parents,
    scopes: ScopeManager,
  ) {
    this.captured = new Set(scopes.scopes[1].through.map(({ identifier }) => identifier as Node));
    for (const { references } of scopes.scopes) {
      for (const { identifier, resolved, init } of references) {
        if (resolved && !init) this.locals.set(identifier as Node, resolved);
      }
    }
  }

  /** What was last given to the local variable that `node` mentions, with the identifier that took it. */
  private lastWrite(node: Node): { value: Node; target: Node } | undefined {
    const write = this.locals
      .get(node)
      ?.references.findLast(({ writeExpr }) => !!writeExpr && endOf(writeExpr) <= startOf(node));
    return write?.writeExpr ? { value: write.writeExpr, target: write.identifier as Node } : undefined;
  }

  /** The expression that a local variable stands for here, or the node itself. */
  valueOf(node: Node): Node {
    const write = this.lastWrite(node);
    const isWhole =
      write !== undefined && /^(VariableDeclarator|AssignmentExpression)$/.test(this.typeAround(write.target));
    return isWhole ? this.valueOf(write.value) : node;
  }

  /** Every expression that the local variable is given. */
  valuesOf(node: Node): Node[] {
    return this.locals.get(node)?.references.flatMap(({ writeExpr }) => (writeExpr as Node | null) ?? []) ?? [];
  }

  /** Whether the node is a local that an inner function, which outlives the call, only ever counts on. */
  isKeptCounter(node: Node): boolean {
    const variable = this.locals.get(node);
    const inner = this.around(node).at(-1) as Node;
    const isKept =
      variable !== undefined &&
      !contains(inner, startOf(variable.identifiers[0] as Node)) &&
      !isCall(this.parents.get(inner));
    return isKept && variable.references.every(({ init, writeExpr }) => init || !writeExpr);
  }

  private typeAround(node: Node): string {
    return this.parents.get(node)?.type ?? '';
  }

  /** `isOwned` is false for a field of a row or of anything else that the function was given or has made. */
  of(node: Node): { name: string; isOwned: boolean } | undefined {
    if (node.type === 'MemberExpression') {
      const key = keyOf(node);
      const isOwned = this.of(node.object)?.isOwned === true;
      return key === undefined ? undefined : { name: `.${key}`, isOwned };
    }
    if (node.type === 'ThisExpression') return { name: 'this', isOwned: true };
    if (node.type !== 'Identifier') return undefined;
    // Inside a class, its own name is a local.
    if (
      this.captured.has(node) ||
      (this.locals.get(node)?.defs[0]?.node === this.body && this.locals.get(node)?.defs[0]?.type !== 'Parameter')
    )
      return { name: node.name, isOwned: true };
    const variable = this.locals.get(node);
    const index = isFunction(this.body) ? this.body.params.indexOf(variable?.identifiers[0] as never) : -1;
    if (index >= 0) return { name: `${index}`, isOwned: false };
    const write = this.lastWrite(node);
    const holder = write && this.parents.get(write.target);
    if (write === undefined || this.parents.get(node)?.type === 'UpdateExpression' || this.isAssigned(node))
      return undefined;
    if (this.of(write.value)?.isOwned) {
      if (holder?.type === 'Property') return { name: `.${keyOf(holder)}`, isOwned: true };
      return this.of(write.value);
    }
    return undefined;
  }

  private isAssigned(node: Node): boolean {
    const parent = this.parents.get(node);
    return parent?.type === 'AssignmentExpression' && parent.left === node;
  }

  /** The nodes that the expression is computed from, through local variables too. */
  sourcesOf(expression: Node): Node[] {
    const sources = new Set(nodesUnder(expression));
    for (const node of sources) {
      const write = this.lastWrite(node);
      for (const inner of write ? nodesUnder(write.value) : []) sources.add(inner);
    }
    return [...sources];
  }

  mentions(expression: Node, name: string): boolean {
    return this.sourcesOf(expression).some((node) => this.of(node)?.name === name);
  }

  dependsOnParameter(expression: Node): boolean {
    return this.sourcesOf(expression).some((node) => this.locals.get(node)?.defs[0]?.type === 'Parameter');
  }

  /** The parts of parameters that the expression is computed from, as `['row', 'at']` for `row.at`. */
  argumentsIn(expression: Node): { path: string[]; isTool: boolean }[] {
    const mentions = this.sourcesOf(expression).filter((node) => this.locals.get(node)?.defs[0]?.type === 'Parameter');
    const isOuter = (node: Node): boolean =>
      !contains(expression, startOf(this.locals.get(node)?.identifiers[0] as Node));
    return mentions.filter(isOuter).map((node) => {
      const { path, action } = useOf(node, this.parents);
      const parent = this.parents.get(node);
      const isTool = action === 'call' || (isCall(parent) && parent.callee === node);
      return { path: [lastNameOf(node), ...(action === 'call' ? path.slice(0, -1) : path)], isTool };
    });
  }

  /** Whether the local variable gets its value in several steps before `node`, as a sum or a list does. */
  isBuiltUp(node: Node): boolean {
    const earlier =
      this.locals.get(node)?.references.filter(({ identifier }) => startOf(identifier as Node) < startOf(node)) ?? [];
    const isStep = ({ identifier }: (typeof earlier)[number]): boolean =>
      useOf(identifier as Node, this.parents).action !== 'read';
    return earlier.filter((mention) => !mention.init && isStep(mention)).length > 0 && earlier.length > 1;
  }

  isLocal(node: Node): boolean {
    return this.locals.has(node);
  }

  /** Whether the node names an object that the function has just made, so that changing it changes nothing else. */
  isFresh(node: Node): boolean {
    const writes = this.locals.get(node)?.references.flatMap(({ writeExpr }) => writeExpr ?? []) ?? [];
    const isPlain = this.locals
      .get(node)
      ?.identifiers.every((id) => this.typeAround(id as Node) === 'VariableDeclarator');
    const isNew = (value: Node): boolean =>
      /^(Object|Array)Expression$/.test(value.type) ||
      (isCall(value) &&
        /^(Map|Set|Array|Date|split|slice|map|filter|keys|values|entries)$/.test(lastNameOf(value.callee)));
    const isLoopVariable = this.locals.get(node)?.references.some(({ partial }) => partial);
    return isNew(node) || (isPlain === true && !isLoopVariable && writes.length > 0 && writes.every(isNew));
  }

  /** The nodes around `node` within its own function, innermost first, and then that function. */
  around(node: Node): Node[] {
    return ancestorsInFunction(node, this.parents);
  }

  /** The conditions that decide whether `node` runs, innermost first. A callback inherits those around it. */
  guardsOf(node: Node): Guard[] {
    const guards: Guard[] = [];
    let inner = node;
    for (const outer of ancestorsOf(node, this.parents)) {
      if ('test' in outer && outer.test && outer.test !== inner) {
        const others = 'alternate' in outer ? [outer.consequent, outer.alternate] : [];
        guards.push({
          test: outer.test,
          branch: inner,
          otherwise: others.find((item) => item && item !== inner) ?? undefined,
        });
      } else if (outer.type === 'LogicalExpression' && outer.right === inner)
        guards.push({ test: outer.left, branch: inner });
      for (const earlier of outer.type === 'BlockStatement' ? outer.body : []) {
        if (earlier.type !== 'IfStatement' || endOf(earlier) > startOf(inner)) continue;
        const exit = nodesUnder(earlier.consequent).find(({ type }) => /^(Return|Continue)Statement$/.test(type));
        if (exit !== undefined) guards.push({ test: earlier.test, otherwise: exit });
      }
      inner = outer;
    }
    return guards;
  }
}
