// Finds the statements of a script that may change a package, a builtin or a value that a package built.
import type { Node } from 'estree';
import { type Definition, definitionOf, isDecoration, webpackDefaultOf } from '../program/definitions.js';
import { importOf } from '../program/modules.js';
import { outlineOf, type Place } from '../program/outline.js';
import type { Script } from '../scripts.js';
import {
  ancestorsOf,
  isCall,
  isDiscarded,
  isFunction,
  lastNameOf,
  type Parents,
  parentsUnder,
  rootOf,
  unwrapped,
} from '../syntax.js';
import { ALWAYS_SETS_UP, HAS_EFFECT } from './verbs.js';

export interface Action extends Place {
  form: 'assignment' | 'call' | 'decorator' | 'import';
  /** The name of the function that is called, or of the property that is assigned. */
  verb: string;
  isAwaited: boolean;
  /** Whether the program goes on to use the result, as in `const env = nunjucks.configure(…)`. */
  isUsed: boolean;
}

/** What an action works on: the object that it calls or assigns into, and those that it passes. */
export interface Targets {
  receiver: Definition | undefined;
  passed: Definition[];
}

const CONTINUES = /^(then|catch|finally)$/;

function isContinued(node: Node, parents: Parents): boolean {
  const parent = parents.get(node);
  return parent?.type === 'MemberExpression' && CONTINUES.test(lastNameOf(parent));
}

/** Whether nothing is taken from the import, so that it is there for its effect. */
function isBare(script: Script, node: Node): boolean {
  const { parents, scopes } = outlineOf(script);
  if (node.type === 'ImportDeclaration') return node.specifiers.length === 0;
  const declarator = ancestorsOf(node, parents).find(({ type }) => type === 'VariableDeclarator');
  const variables = declarator ? scopes.getDeclaredVariables(declarator) : [];
  return isDiscarded(node, parents) || (variables.length === 1 && variables[0].references.length === 1);
}

function actionAt(script: Script, node: Node, parents: Parents): Action | undefined {
  const isAwaited = /^(Await|Yield)Expression$/.test(parents.get(node)?.type ?? '') || isContinued(node, parents);
  const action = (form: Action['form'], verb: string, isUsed = false): Action => ({
    script,
    node,
    form,
    verb,
    isAwaited,
    isUsed,
  });
  if (node.type === 'AssignmentExpression' || (node.type === 'UnaryExpression' && node.operator === 'delete')) {
    const target = node.type === 'AssignmentExpression' ? node.left : node.argument;
    return target.type === 'MemberExpression' && !isDecoration(node)
      ? action('assignment', lastNameOf(target))
      : undefined;
  }
  if (!isCall(node) && !/^Import(Declaration|Expression)$/.test(node.type)) return undefined;
  if (importOf(script, node) !== undefined) return action('import', '', !isBare(script, node));
  if (node.type !== 'CallExpression') return undefined;
  if (isDecoration(node)) return action('decorator', '');
  const verb = lastNameOf(node.callee);
  const [first] = node.arguments;
  // A command line's parser keeps what it has read.
  const keepsArguments = verb === 'parse' && (first === undefined || lastNameOf(first) === 'argv');
  if (CONTINUES.test(verb) || (HAS_EFFECT.test(verb) && !keepsArguments) || isFunction(rootOf(node))) return undefined;
  if (isDiscarded(node, parents) || isContinued(node, parents)) return action('call', verb);
  const setsOptions = verb === 'set' && node.arguments.length === 1;
  return ALWAYS_SETS_UP.test(verb) || setsOptions ? action('call', verb, true) : undefined;
}

const found: WeakMap<Script, Action[]> = new WeakMap();

export function actionsIn(script: Script): Action[] {
  if (!found.has(script)) {
    const { parents } = outlineOf(script);
    const all = [...parents.keys()].flatMap((node) => actionAt(script, node, parents) ?? []);
    const whole = new Set(all.filter(({ form }) => form !== 'import').map(({ node }) => node));
    // `use(plugin)` in `i18next.use(plugin).init()` is repeated as a part of the whole.
    const isPart = ({ node, form }: Action): boolean => {
      const ancestors = ancestorsOf(node, parents);
      const end = ancestors.findIndex(isFunction);
      return (
        form === 'call' &&
        ancestors
          .slice(0, end < 0 ? undefined : end)
          .some((outer) => outer.type === 'CallExpression' && whole.has(outer))
      );
    };
    found.set(
      script,
      all.filter((action) => !isPart(action)),
    );
  }
  return found.get(script) as Action[];
}

/** Where the chain `a.b(c).d` starts: the definition of `a.b`. */
function startOfChain(script: Script, expression: Node): Definition | undefined {
  const node = unwrapped(expression);
  const definition = webpackDefaultOf({ script, node }) ?? definitionOf({ script, node });
  const isInChain =
    definition?.kind === 'expression' && isCall(definition.node) && parentsUnder(node).has(definition.node);
  return isInChain && isCall(definition.node) ? startOfChain(script, definition.node.callee) : definition;
}

const targets: WeakMap<Action, Targets> = new WeakMap();

function findTargets({ script, node, form }: Action): Targets {
  const named = (nodes: Node[]): Definition[] =>
    nodes
      .filter(
        (item) =>
          /^(Identifier|MemberExpression)$/.test(unwrapped(item).type) || (isCall(item) && item.arguments.length === 0),
      )
      .flatMap((item) => definitionOf({ script, node: item }) ?? []);
  if (form === 'import') return { receiver: definitionOf({ script, node }), passed: [] };
  if (!isCall(node)) {
    const target = node.type === 'AssignmentExpression' ? node.left : Reflect.get(node, 'argument');
    return { receiver: startOfChain(script, target.object), passed: [] };
  }
  if (form === 'decorator') {
    const decorators = [...parentsUnder(node.arguments[0] ?? node).keys()].filter(isCall);
    return { receiver: undefined, passed: decorators.flatMap(({ callee }) => startOfChain(script, callee) ?? []) };
  }
  return { receiver: startOfChain(script, node.callee), passed: named(node.arguments) };
}

export function targetsOf(action: Action): Targets {
  if (!targets.has(action)) targets.set(action, findTargets(action));
  return targets.get(action) as Targets;
}
