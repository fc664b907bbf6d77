// What a piece of code does with a variable.
import type { Node, SwitchStatement } from 'estree';
import { isFunction, keyOf } from './syntax.js';

export interface Use {
  /** The properties that are selected by name: `['db', 'port']` for `config.db.port`. */
  path: string[];
  /** How many more are selected after those by computed keys, not counting a method that is called. */
  computed: number;
  /** `call` is a call of a method, and `write` an assignment, an update or a deletion. */
  action: 'read' | 'call' | 'write';
  /** The name of the method that is called. It is also the last of `path`, unless `computed` is above zero. */
  method?: string;
  /** True when the value is handed to a built-in that changes it, such as `Object.assign`. */
  changedByBuiltin?: boolean;
  /** True when the value is tested for identity with one of the function's parameters, or a part of one. */
  isComparedWithRow?: boolean;
  /** True when one of those is looked for among the value's elements or keys, as by `includes` or `has`. */
  isSearchedForRow?: boolean;
}

/** The methods that change an array, a Map or a Set. */
export const CHANGES_COLLECTION: RegExp =
  /^(push|pop|shift|unshift|splice|sort|reverse|fill|copyWithin|set|add|delete|clear)$/;

const CHANGES_FIRST_ARGUMENT = /^(Object\.(assign|defineProperty|defineProperties)|Reflect\.(set|deleteProperty))$/;

export function useOf(identifier: Node, parents: Map<Node, Node>, parameters: Set<unknown> = new Set()): Use {
  const use: Use = { path: [], computed: 0, action: 'read' };
  let node = identifier;
  let parent = parents.get(node);
  let last: string | undefined;
  while (parent?.type === 'ChainExpression' || (parent?.type === 'MemberExpression' && parent.object === node)) {
    if (parent.type === 'MemberExpression') {
      last = keyOf(parent);
      if (last !== undefined && use.computed === 0) use.path.push(last);
      else use.computed++;
    }
    node = parent;
    parent = parents.get(node);
  }
  if (parent === undefined) return use;
  use.isComparedWithRow = parameters.has(ownerOf(comparandOf(node, parent, parents)));
  if (isTarget(node, parent, parents)) use.action = 'write';
  else if (node !== identifier && isCallee(node, parent)) {
    use.action = 'call';
    use.method = last;
    use.isSearchedForRow =
      parent.type === 'CallExpression' && parameters.has(ownerOf(soughtBy(last, parent.arguments[0])));
    if (use.computed > 0 && last !== undefined) use.computed--;
  } else if (parent.type === 'CallExpression' && parent.arguments[0] === node) {
    const { callee } = parent;
    if (callee.type === 'MemberExpression' && callee.object.type === 'Identifier') {
      use.changedByBuiltin = CHANGES_FIRST_ARGUMENT.test(`${callee.object.name}.${keyOf(callee)}`);
    }
  }
  return use;
}

/** `row` in `row.a.b`. */
function ownerOf(node: Node | undefined): Node | undefined {
  if (node?.type === 'ChainExpression') return ownerOf(node.expression);
  return node?.type === 'MemberExpression' ? ownerOf(node.object) : node;
}

/** What a method of a collection looks for by identity: `x` in `includes(x)` and in `some((item) => item === x)`. */
function soughtBy(method: string | undefined, argument: Node | undefined): Node | undefined {
  if (/^(includes|indexOf|lastIndexOf|has|get)$/.test(method ?? '')) return argument;
  if (!/^(some|every|filter|find(Last)?(Index)?)$/.test(method ?? '') || !isFunction(argument)) return undefined;
  const { body, params } = argument;
  if (body.type !== 'BinaryExpression' || !/^[=!]==$/.test(body.operator)) return undefined;
  const isItem = (side: Node): boolean =>
    side.type === 'Identifier' && params[0]?.type === 'Identifier' && side.name === params[0].name;
  return isItem(body.left) ? body.right : isItem(body.right) ? body.left : undefined;
}

function comparandOf(node: Node, parent: Node, parents: Map<Node, Node>): Node | undefined {
  if (parent.type === 'SwitchCase' && parent.test === node)
    return (parents.get(parent) as SwitchStatement).discriminant;
  if (parent.type !== 'BinaryExpression' || !/^[=!]==$/.test(parent.operator)) return undefined;
  return parent.left === node ? parent.right : parent.left;
}

function isCallee(node: Node, parent: Node): boolean {
  if (parent.type === 'TaggedTemplateExpression') return parent.tag === node;
  return parent.type === 'CallExpression' && parent.callee === node;
}

export function isTarget(node: Node, parent: Node, parents: Map<Node, Node>): boolean {
  switch (parent.type) {
    case 'AssignmentExpression':
    case 'AssignmentPattern':
    case 'ForInStatement':
    case 'ForOfStatement':
      return parent.left === node;
    case 'UpdateExpression':
    case 'ArrayPattern':
    case 'RestElement':
      return true;
    case 'UnaryExpression':
      return parent.operator === 'delete';
    case 'Property':
      return parent.value === node && parents.get(parent)?.type === 'ObjectPattern';
    default:
      return false;
  }
}

/** The same, where `const { a, b } = value` counts as selecting each of those. */
export function usesOf(identifier: Node, parents: Map<Node, Node>, parameters?: Set<unknown>): Use[] {
  const use = useOf(identifier, parents, parameters);
  let node = identifier;
  for (let i = 0; i < use.path.length; i++) node = parents.get(node) as Node;
  const parent = parents.get(node);
  if (use.computed > 0 || parent?.type !== 'VariableDeclarator' || parent.id.type !== 'ObjectPattern') return [use];
  const keys = parent.id.properties.map(keyOf);
  return keys.every((key) => key !== undefined) ? keys.map((key) => ({ ...use, path: [...use.path, key] })) : [use];
}

/** Whether the use assigns to the variable itself, not to a property of its value. */
export function isAssignment(use: Use): boolean {
  return use.action === 'write' && use.path.length === 0 && use.computed === 0;
}
