// What a cache holds is not watched, since it did not exist when the watch began. So this reads from the source whether
// tasks go on to change it, as in `getMetrics().count++`. A cache whose contents change is no cache.
import { types } from 'node:util';
import type { Node } from 'estree';
import type { Closure } from '../closure.js';
import { isCall, isFunction, keyOf, lastNameOf, rootOf, unwrapped } from '../syntax.js';
import { CHANGES_COLLECTION, isTarget } from '../uses.js';
import { type Locations, nodesUnder } from './locations.js';

/** State goes by its name, and what a function returns by `name()`. */
export interface Insides {
  /** The state that each method of a class, or the whole function, returns or returns an entry of. */
  gives: { member: string | undefined; name: string }[];
  /** What it puts into state: `DATA` for a literal or a collection, `COUNTER` for a literal whose methods change it, and otherwise the name of what it calls. */
  makes: { name: string; maker: string }[];
  /** The fields that it assigns to, and the methods that it calls, inside some state. */
  changes: { through: string; isDirect: boolean; field?: string; method?: string }[];
  /** Whether it makes a closure that counts, as `makeCounter()` does. */
  makesCounter: boolean;
}

const DATA = '(data)';
const COUNTER = '(counter)';

function stripped(node: Node): Node {
  const inner = unwrapped(node);
  return inner.type === 'AwaitExpression' ? stripped(inner.argument) : inner;
}

/** The state and the results of calls that a chain of selections passes, nearest its end first. */
function ownersOf(expression: Node, locations: Locations, depth = 0): string[] {
  const node = stripped(expression);
  const deeper = (inner: Node): string[] => (depth > 12 ? [] : ownersOf(inner, locations, depth + 1));
  if (node.type === 'AssignmentExpression') return deeper(node.left);
  if (node.type === 'LogicalExpression') return deeper(node.left);
  if (isCall(node)) {
    const callee = unwrapped(node.callee);
    return [
      `${lastNameOf(callee)}()`,
      ...(callee.type === 'MemberExpression' && keyOf(callee) === 'get' ? deeper(callee.object) : []),
    ];
  }
  const location = locations.of(node);
  const own = location?.isOwned ? [location.name] : [];
  return [
    ...own,
    ...(node.type === 'MemberExpression' ? deeper(node.object) : locations.valuesOf(node).flatMap(deeper)),
  ];
}

function makerOf(value: Node, locations: Locations): string {
  const node = stripped(locations.valueOf(value));
  const isOwnChange = (inner: Node): boolean => {
    const parent = locations.parents.get(inner) as Node;
    const isChange = isTarget(inner, parent, locations.parents) || CHANGES_COLLECTION.test(keyOf(inner) ?? '');
    return inner.type === 'MemberExpression' && rootOf(inner).type === 'ThisExpression' && isChange;
  };
  if (node.type === 'ObjectExpression' && nodesUnder(node).some(isOwnChange)) return COUNTER;
  const maker = isCall(node) ? lastNameOf(node.callee) : DATA;
  return /^(Map|Set|Array)$/.test(maker) ? DATA : maker;
}

/** `memberOf` gives the method of a class that a node is in. */
export function insidesOf(
  body: Node,
  nodes: Node[],
  locations: Locations,
  memberOf: (node: Node) => string | undefined,
): Insides {
  const insides: Insides = { gives: [], makes: [], changes: [], makesCounter: false };
  for (const node of nodes) {
    const parent = locations.parents.get(node) as Node;
    const isResult = parent.type === 'ReturnStatement' || (parent === body && isFunction(body) && body.body === node);
    if (isResult)
      insides.gives.push(
        ...ownersOf(node, locations)
          .slice(0, 2)
          .map((name) => ({ member: memberOf(node), name })),
      );
    const isStore = isCall(node) && lastNameOf(node.callee) === 'set' && node.arguments.length === 2;
    const [target, value] =
      node.type === 'AssignmentExpression'
        ? [node.left, node.right]
        : isStore
          ? [Reflect.get(node.callee, 'object'), node.arguments[1]]
          : [];
    const [name] = target === undefined ? [] : ownersOf(target, locations);
    if (name !== undefined && value !== undefined) insides.makes.push({ name, maker: makerOf(value, locations) });
    if (node.type === 'UpdateExpression') insides.makesCounter ||= locations.isKeptCounter(node.argument);
    const isCalled = isCall(parent) && parent.callee === node;
    if (node.type !== 'MemberExpression' || !(isCalled || isTarget(node, parent, locations.parents))) continue;
    const change = isCalled ? { method: keyOf(node) } : { field: keyOf(node) ?? '' };
    const direct = locations.of(node.object)?.name;
    for (const through of ownersOf(node.object, locations))
      insides.changes.push({ through, isDirect: through === direct, ...change });
  }
  return insides;
}

/** Whether tasks change what they have put into the state `name`. The fields that pass `isHarmless` do not count. */
export function isChangedInside(name: string, closures: Closure[], isHarmless: (field: string) => boolean): boolean {
  const all = closures.map(({ fn, analysis }) => ({ fn, ...analysis.effects }));
  const getters = all.flatMap(({ fn, insides }) =>
    insides.gives.filter((given) => given.name === name).map(({ member }) => member ?? fn.name.replace(/^get /, '')),
  );
  const ways = new Set([name, ...getters.flatMap((getter) => [`${getter}()`, `.${getter}`])]);
  const makers = new Set(
    all.flatMap(({ insides }) => insides.makes.filter((made) => made.name === name).map(({ maker }) => maker)),
  );
  if (makers.has(COUNTER)) return true;
  const own = all.filter(({ fn }) => makers.has(fn.name));
  // A client keeps counts of its own, such as the ids of its requests.
  const offline = own.filter(({ isAsync }) => !isAsync);
  if (offline.some(({ fn, insides }) => insides.makesCounter || types.isGeneratorFunction(fn))) return true;
  const keepsState = offline.some(({ accesses }) =>
    accesses.some(
      (access) => access.kind === 'update' && access.isOwned && access.name.startsWith('.') && !isHarmless(access.name),
    ),
  );
  const isData = makers.has(DATA);
  return all
    .flatMap(({ insides }) => insides.changes)
    .some(({ through, isDirect, field, method }) => {
      if (!ways.has(through)) return false;
      if (field === undefined)
        return keepsState || (isData && !(isDirect && through === name) && CHANGES_COLLECTION.test(method ?? ''));
      return (
        (isData || offline.length > 0) && (field === '' ? !(isDirect && through === name) : !isHarmless(`.${field}`))
      );
    });
}
