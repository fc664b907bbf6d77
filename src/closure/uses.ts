// What a piece of code does with a variable.
import type { MemberExpression, Node, SwitchStatement } from 'estree';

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
}

const CHANGES_FIRST_ARGUMENT = /^(Object\.(assign|defineProperty|defineProperties)|Reflect\.(set|deleteProperty))$/;

function nameOf(member: MemberExpression): string | undefined {
  const { property, computed } = member;
  if (property.type === 'Identifier' && !computed) return property.name;
  return property.type === 'Literal' && typeof property.value === 'string' ? property.value : undefined;
}

export function useOf(identifier: Node, parents: Map<Node, Node>, parameters: Set<unknown> = new Set()): Use {
  const use: Use = { path: [], computed: 0, action: 'read' };
  let node = identifier;
  let parent = parents.get(node);
  let last: string | undefined;
  while (parent?.type === 'ChainExpression' || (parent?.type === 'MemberExpression' && parent.object === node)) {
    if (parent.type === 'MemberExpression') {
      last = nameOf(parent);
      if (last !== undefined && use.computed === 0) use.path.push(last);
      else use.computed++;
    }
    node = parent;
    parent = parents.get(node);
  }
  if (parent === undefined) return use;
  let other = comparandOf(node, parent, parents);
  while (other?.type === 'MemberExpression' || other?.type === 'ChainExpression') {
    other = other.type === 'MemberExpression' ? other.object : other.expression;
  }
  use.isComparedWithRow = parameters.has(other);
  if (isTarget(node, parent, parents)) use.action = 'write';
  else if (node !== identifier && isCallee(node, parent)) {
    use.action = 'call';
    use.method = last;
    if (use.computed > 0 && last !== undefined) use.computed--;
  } else if (parent.type === 'CallExpression' && parent.arguments[0] === node) {
    const { callee } = parent;
    if (callee.type === 'MemberExpression' && callee.object.type === 'Identifier') {
      use.changedByBuiltin = CHANGES_FIRST_ARGUMENT.test(`${callee.object.name}.${nameOf(callee)}`);
    }
  }
  return use;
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

function isTarget(node: Node, parent: Node, parents: Map<Node, Node>): boolean {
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

/** Whether the use assigns to the variable itself, not to a property of its value. */
export function isAssignment(use: Use): boolean {
  return use.action === 'write' && use.path.length === 0 && use.computed === 0;
}
