// Recognises the writes that only fill a cache: a memo's entry, a lazy connection, a flag that keeps something from
// happening twice. A function that makes them gives the same result whether the cache is empty or full.
import type { Node } from 'estree';
import { isCall, isFunction, lastNameOf } from '../syntax.js';
import { type Guard, isReport, type Locations, nodesUnder, statementsOf } from './locations.js';

const FACTORY = /create|connect|open|make|load|init|build|compile/i;

export function isNothing(node: Node): boolean {
  if (node.type === 'Literal') return node.value === null && !('regex' in node);
  return lastNameOf(node) === 'undefined' || (node.type === 'UnaryExpression' && node.operator === 'void');
}

/** Whether the guard is like `x > most`, which keeps the largest so far. A test of a cache's age or size is not. */
function ranks(locations: Locations, { test }: Guard): boolean {
  const sources = locations.sourcesOf(test);
  const compares = nodesUnder(test).some((node) => node.type === 'BinaryExpression' && /^[<>]=?$/.test(node.operator));
  return compares && !sources.some((node) => /^(now|Date|length|size)$/.test(lastNameOf(node)));
}

function guardOn(locations: Locations, name: string, write: Node): Guard | undefined {
  const guard = locations.guardsOf(write).find(({ test }) => locations.mentions(test, name));
  return guard && !ranks(locations, guard) ? guard : undefined;
}

/** Whether the caller cannot tell which way the guard went. */
function isSilent(locations: Locations, { branch, otherwise }: Guard): boolean {
  if (branch === undefined) return otherwise?.type === 'ReturnStatement' && !otherwise.argument;
  const isTelling = (node: Node): boolean =>
    /^((Return|Continue|Break)Statement|YieldExpression)$/.test(node.type) ||
    (node.type === 'AssignmentExpression' && locations.of(node.left)?.isOwned !== true) ||
    (isCall(node) && node.callee.type === 'MemberExpression' && locations.isFresh(node.callee.object));
  const own = nodesUnder(branch).filter((node) => locations.around(node).at(-1) === locations.around(branch).at(-1));
  return otherwise === undefined && /Statement$/.test(branch.type) && !own.some(isTelling);
}

/** A flag that guards nothing but itself records that something happened, for someone to read. */
function guardsOtherWork(locations: Locations, { branch }: Guard, write: Node): boolean {
  const region = branch ?? locations.around(write).find(({ type }) => type === 'BlockStatement');
  return region !== undefined && statementsOf(region).length > (branch === undefined ? 2 : 1);
}

function isFlagValue(value: Node): boolean {
  return value.type === 'Literal' || (value.type === 'UnaryExpression' && value.operator === '!');
}

/** Whether the write fills a table on first use: while a flag says so, or while the table is empty. */
export function isFirstFilling(locations: Locations, name: string, write: Node): boolean {
  const region = nodesUnder(locations.around(write).at(-1) as Node);
  const isFlagged = ({ test }: Guard): boolean =>
    region.some((node) => {
      const flag =
        node.type === 'AssignmentExpression' && isFlagValue(node.right) ? locations.of(node.left) : undefined;
      return flag?.isOwned === true && flag.name !== name && locations.mentions(test, flag.name);
    });
  const isWhileEmpty = ({ test }: Guard): boolean =>
    nodesUnder(test).some((node) => /^(size|length)$/.test(lastNameOf(node)) && locations.mentions(node, name));
  const isOnce = (guard: Guard): boolean => isSilent(locations, guard) && (isFlagged(guard) || isWhileEmpty(guard));
  return !locations.dependsOnParameter(write) && locations.guardsOf(write).some(isOnce);
}

/** Whether the function around `node` does nothing but give out some state, as `getPool(url)` does. */
function isGetter(locations: Locations, node: Node): boolean {
  const fn = locations.around(node).at(-1);
  if (!isFunction(fn)) return false;
  const exits = nodesUnder(fn.body).filter(
    (item) => item.type === 'ReturnStatement' && locations.around(item).at(-1) === fn,
  );
  const results =
    fn.body.type !== 'BlockStatement'
      ? [fn.body]
      : exits.map((exit) => (exit.type === 'ReturnStatement' && exit.argument) || exit);
  const isState = (result: Node): boolean =>
    locations.of(result.type === 'AssignmentExpression' ? result.left : result)?.isOwned === true;
  return results.length > 0 && results.every(isState);
}

/** For `name = value`, or `name ??= value` when it `isConditional`: whether it sets up something that is then kept. */
export function isLazy(locations: Locations, name: string, write: Node, value: Node, isConditional: boolean): boolean {
  const guard = guardOn(locations, name, write);
  if ((guard === undefined && !isConditional) || locations.mentions(value, name)) return false;
  if (isFlagValue(value))
    return guard !== undefined && isSilent(locations, guard) && guardsOtherWork(locations, guard, write);
  if (!locations.dependsOnParameter(value)) return true;
  // What comes from an argument may come from the first row that a thread sees, as a header line does.
  const made = locations.valueOf(value);
  const call = made.type === 'AwaitExpression' ? made.argument : made;
  const isFactory = isCall(call) && (FACTORY.test(lastNameOf(call.callee)) || call.type === 'NewExpression');
  return (
    (isFactory && !/^(Date|Set|Map)$/.test(lastNameOf(call.callee))) || (isCall(call) && isGetter(locations, write))
  );
}

/** Whether the assignment is one of several that a guard on one of them refreshes, as in a memo of the last call. */
export function isRefreshed(locations: Locations, write: Node): boolean {
  const [guard] = locations.guardsOf(write);
  if (guard?.branch === undefined || ranks(locations, guard) || !isSilent(locations, guard)) return false;
  const writes = nodesUnder(guard.branch).filter((node) => node.type === 'AssignmentExpression');
  const isTested = (target: Node): boolean => locations.mentions(guard.test, locations.of(target)?.name ?? '');
  const isByKey = nodesUnder(guard.test).some(
    (node) => node.type === 'BinaryExpression' && /^!==?$/.test(node.operator),
  );
  const isComputed = ({ left, right }: (typeof writes)[number]): boolean =>
    isTested(left) || isCall(right) || right.type === 'AwaitExpression';
  const isSafe = isByKey ? writes.every(isComputed) : !writes.some(({ right }) => locations.dependsOnParameter(right));
  return writes.length > 1 && writes.some(({ left }) => isTested(left)) && isSafe;
}

const RANDOM = /^(random\w*|uuid\w*|v[147]|nanoid|cuid|ulid|uniqueId)$/;

/** Whether the value is made from some part of the arguments that the key leaves out, so that the first row decides it. */
function goesBeyondKey(locations: Locations, keys: Node[], value: Node): boolean {
  const inKey = keys.flatMap((key) => locations.argumentsIn(key)).map(({ path }) => path);
  const isCovered = (path: string[]): boolean =>
    inKey.some((own) => own.every((part, i) => i >= path.length || path[i] === part));
  // A function or a client that is passed in is a tool, and no part of the row.
  return locations
    .argumentsIn(value)
    .some(({ path, isTool }) => !isCovered(path) && !(isTool && inKey.every(([root]) => root !== path[0])));
}

/** For a call like `cached(key, () => compute(key))`: whether its callback is no fit source for a memo's entry. */
export function passesMoreThanKey(locations: Locations, args: Node[]): boolean {
  const keys = args.filter((arg) => !isFunction(arg));
  const isKey = (node: Node): boolean =>
    keys.some((key) => key.type === node.type && lastNameOf(key) === lastNameOf(node));
  // As in `cached(x % 2, () => x)`, which computes nothing and keeps the first that it sees.
  const isArgument = (node: Node): boolean =>
    node.type === 'Identifier' && locations.valueOf(node) === node && locations.dependsOnParameter(node);
  return args
    .filter(isFunction)
    .some((fn) => goesBeyondKey(locations, keys, fn) || (isArgument(fn.body) && !isKey(fn.body)));
}

/** For `name.set(key, value)` or `name[key] = value`: whether it keeps a result that was computed on a miss. */
export function isMemo(
  locations: Locations,
  name: string,
  write: Node,
  key: Node,
  value: Node,
  isConditional: boolean,
): boolean {
  if (!isConditional && guardOn(locations, name, write) === undefined) return false;
  const made = locations.valueOf(value);
  const isEmpty =
    made.type === 'NewExpression' && /^(Map|Set|Array)$/.test(lastNameOf(made.callee)) && made.arguments.length === 0;
  const computes = (node: Node): boolean => isCall(node) || /^(Binary|Template|Arrow|Function)/.test(node.type);
  const isComputed = (locations.sourcesOf(made).some(computes) && !isEmpty) || locations.isBuiltUp(value);
  if (locations.sourcesOf(made).some((node) => RANDOM.test(lastNameOf(node))) || goesBeyondKey(locations, [key], value))
    return false;
  // An id is often how many have been given out so far.
  const counts = locations.sourcesOf(made).some((node) => {
    const isSize = node.type === 'MemberExpression' && /^(size|length)$/.test(lastNameOf(node));
    return isSize && locations.mentions(node.object, name);
  });
  // In a table that grows at its end, that is the key.
  return isComputed && (!counts || key === write || locations.mentions(key, name));
}

/** For `name.add(key)`: whether the set only keeps a message from being logged twice. */
export function isLogOnce(locations: Locations, name: string, write: Node): boolean {
  const guard = guardOn(locations, name, write);
  const block = guard?.branch ?? locations.around(write).find(({ type }) => type === 'BlockStatement');
  if (guard === undefined || block === undefined || !isSilent(locations, guard)) return false;
  const others = statementsOf(block).filter((statement) => !locations.mentions(statement, name));
  return others.length > 0 && others.every(isReport);
}
