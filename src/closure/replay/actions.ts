// Finds the statements of a script that may change a package, a builtin or a value that a package built.
import type { CallExpression, Node } from 'estree';
import { type Definition, definitionOf, isDecoration, webpackDefaultOf } from '../program/definitions.js';
import { importOf, literalOf } from '../program/modules.js';
import { functionAround, outlineOf, type Place, sourceAt } from '../program/outline.js';
import type { Script } from '../scripts.js';
import {
  ancestorsInFunction,
  ancestorsOf,
  isCall,
  isDiscarded,
  isFunction,
  lastNameOf,
  type Parents,
  parentsUnder,
  receiverOf,
  rootOf,
  unwrapped,
} from '../syntax.js';
import { ALWAYS_SETS_UP, HAS_EFFECT, SESSION_SQL } from './verbs.js';

export interface Action extends Place {
  form: 'assignment' | 'call' | 'decorator' | 'import' | 'computedImport';
  /** The name of the function that is called, or of the property that is assigned. */
  verb: string;
  isAwaited: boolean;
  /** Whether the program goes on to use the result, as in `const env = nunjucks.configure(…)`. */
  isUsed: boolean;
  /** It runs SQL such as `SET TIME ZONE`. */
  isSessionSql: boolean;
  /** The function that it is in gives the same statement to `onWorkerStart`. */
  isHandedOver: boolean;
}

/** What an action works on: the object that it calls or assigns into, and those that it passes. */
export interface Targets {
  receiver: Definition | undefined;
  passed: Definition[];
  /** The rest of the receivers, for an action in a loop over several. */
  others?: Definition[];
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

/** The package in `import(`dayjs/locale/${name}.js`)`. */
export function packageInTemplate(node: Node): string | undefined {
  const isRequire =
    node.type === 'CallExpression' && /^(require\d*|__vite_ssr_dynamic_import__)$/.test(lastNameOf(node.callee));
  let specifier: Node | undefined =
    node.type === 'ImportExpression' ? node.source : isRequire ? node.arguments[0] : undefined;
  if (specifier?.type !== 'TemplateLiteral' && specifier?.type !== 'BinaryExpression') return undefined;
  while (specifier.type === 'BinaryExpression') specifier = specifier.left as Node;
  const start = specifier.type === 'TemplateLiteral' ? specifier.quasis[0].value.raw : literalOf(specifier);
  return /^((@[\w.-]+\/)?\w[\w.-]*)\//.exec(start ?? '')?.[1];
}

/** The form of a call, unless it cannot be set-up. The result of one that is `used` goes on to something else. */
function roleOfCall(node: CallExpression, verb: string, parents: Parents): 'statement' | 'used' | undefined {
  const [first] = node.arguments;
  // A command line's parser keeps what it has read.
  const readsFlags =
    verb === 'parse' && (first === undefined || first.type === 'ArrayExpression' || lastNameOf(first) === 'argv');
  const isEffect = HAS_EFFECT.test(verb) && !readsFlags && !SESSION_SQL.test(literalOf(first) ?? '');
  if (CONTINUES.test(verb) || isEffect || isFunction(rootOf(node))) return undefined;
  if (isDiscarded(node, parents) || isContinued(node, parents)) return 'statement';
  // `dayjs(day).locale('de')` is about one date.
  const isChained = [...parentsUnder(unwrapped(node.callee)).keys()].some(
    (inner) => isCall(inner) && inner.arguments.length > 0,
  );
  const setsUp = (ALWAYS_SETS_UP.test(verb) && first !== undefined) || (verb === 'set' && node.arguments.length === 1);
  return setsUp && (!isChained || /^(use|init)$/.test(verb)) ? 'used' : undefined;
}

function actionAt(script: Script, node: Node, parents: Parents): Action | undefined {
  const action = (form: Action['form'], verb: string, isUsed = false): Action => {
    const isAwaited = /^(Await|Yield)Expression$/.test(parents.get(node)?.type ?? '') || isContinued(node, parents);
    const isSessionSql = isCall(node) && HAS_EFFECT.test(verb) && SESSION_SQL.test(literalOf(node.arguments[0]) ?? '');
    const isHandedOver = (outlineOf(script).calls.get('onWorkerStart') ?? []).some(
      (call) =>
        functionAround({ script, node: call }) === functionAround({ script, node }) &&
        sourceAt({ script, node: call }).includes(sourceAt({ script, node })),
    );
    return { script, node, form, verb, isAwaited, isUsed, isSessionSql, isHandedOver };
  };
  if (node.type === 'AssignmentExpression' || (node.type === 'UnaryExpression' && node.operator === 'delete')) {
    const target = node.type === 'AssignmentExpression' ? node.left : node.argument;
    return target.type === 'MemberExpression' && !isDecoration(node)
      ? action('assignment', lastNameOf(target))
      : undefined;
  }
  if (!isCall(node) && !/^Import(Declaration|Expression)$/.test(node.type)) return undefined;
  if (importOf(script, node) !== undefined) return action('import', '', !isBare(script, node));
  if (packageInTemplate(node) !== undefined) return action('computedImport', '');
  if (node.type !== 'CallExpression') return undefined;
  if (isDecoration(node)) return action('decorator', '');
  const verb = lastNameOf(node.callee);
  const role = roleOfCall(node, verb, parents);
  return role && action('call', verb, role === 'used');
}

const found: WeakMap<Script, Action[]> = new WeakMap();

export function actionsIn(script: Script): Action[] {
  if (!found.has(script)) {
    const { parents } = outlineOf(script);
    const all = [...parents.keys()].flatMap((node) => actionAt(script, node, parents) ?? []);
    const whole = new Set(all.filter(({ form }) => form !== 'import').map(({ node }) => node));
    // `use(plugin)` in `i18next.use(plugin).init()` is repeated as a part of the whole.
    const isPart = ({ node, form }: Action): boolean =>
      form === 'call' &&
      ancestorsInFunction(node, parents).some((outer) => outer.type === 'CallExpression' && whole.has(outer));
    const isForWorkers = ({ node }: Action): boolean =>
      ancestorsOf(node, parents).some(
        (outer) => isFunction(outer) && /^(onWorkerStart|resource)$/.test(receiverOf(outer, parents)),
      );
    found.set(
      script,
      all.filter((action) => !isPart(action) && !isForWorkers(action)),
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

/** The `a` and `b` that the start of the chain stands for in `for (const x of [a, b])` or `[a, b].forEach((x) => …)`. */
function elementsFor(script: Script, chain: Node): Definition[] {
  const { variables, parents } = outlineOf(script);
  const declaration = variables.get(rootOf(chain))?.defs[0];
  const loop =
    declaration && parents.get(declaration.type === 'Parameter' ? declaration.node : (declaration.parent as Node));
  const isForEach = isCall(loop) && lastNameOf(loop.callee) === 'forEach';
  const list =
    loop?.type === 'ForOfStatement' && loop.left === declaration?.parent
      ? loop.right
      : isForEach
        ? Reflect.get(loop.callee, 'object')
        : undefined;
  const found = list && definitionOf({ script, node: list });
  const elements = found?.kind === 'expression' && found.node.type === 'ArrayExpression' ? found.node.elements : [];
  return elements.flatMap(
    (element: Node | null) => (element && definitionOf({ script: found.script, node: element })) ?? [],
  );
}

function receiversOf(script: Script, chain: Node): Pick<Targets, 'receiver' | 'others'> {
  const [first, ...others] = elementsFor(script, chain);
  return first === undefined ? { receiver: startOfChain(script, chain) } : { receiver: first, others };
}

function findTargets({ script, node, form }: Action): Targets {
  const named = (nodes: Node[]): Definition[] =>
    nodes
      .filter(
        (item) =>
          /^(Identifier|MemberExpression)$/.test(unwrapped(item).type) || (isCall(item) && item.arguments.length === 0),
      )
      .flatMap((item) => definitionOf({ script, node: item }) ?? []);
  if (form === 'import') return { receiver: definitionOf({ script, node }), passed: [] };
  if (form === 'computedImport') return { receiver: undefined, passed: [] };
  if (!isCall(node)) {
    const target = node.type === 'AssignmentExpression' ? node.left : Reflect.get(node, 'argument');
    return { ...receiversOf(script, target.object), passed: [] };
  }
  if (form === 'decorator') {
    const decorators = [...parentsUnder(node.arguments[0] ?? node).keys()].filter(isCall);
    return { receiver: undefined, passed: decorators.flatMap(({ callee }) => startOfChain(script, callee) ?? []) };
  }
  return { ...receiversOf(script, node.callee), passed: named(node.arguments) };
}

export function targetsOf(action: Action): Targets {
  if (!targets.has(action)) targets.set(action, findTargets(action));
  return targets.get(action) as Targets;
}
