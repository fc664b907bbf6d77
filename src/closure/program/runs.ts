// Whether a statement of the program has run, and when. The stack at the latest call into firesteel says where each
// running function is; what comes before that has run, and so have the functions that it called.
import { basename, dirname, extname } from 'node:path';
import type { CallExpression, Node } from 'estree';
import type { Closure } from '../closure.js';
import { type Script, textOf } from '../scripts.js';
import {
  ancestorsInFunction,
  ancestorsOf,
  contains,
  endOf,
  isCall,
  isCoroutinePart,
  isFunction,
  keyOf,
  lastNameOf,
  type Parents,
  parentsUnder,
  receiverOf,
  startOf,
  unwrapped,
} from '../syntax.js';
import { loadersOf } from './bundles.js';
import { type Definition, isReassigned } from './definitions.js';
import { importedMentions, isImportOrExport, ownMentions } from './mentions.js';
import { importsIn, resolveImport } from './modules.js';
import { functionAround, functionAt, outlineOf, type Place } from './outline.js';
import { visitsTo } from './progress.js';
import { userScripts } from './user-scripts.js';

/** One call of a function, or the evaluation of a script. */
export interface Run {
  /** Runs, and the statements in them, sort by this. */
  order: number[];
  /** The offset that it has got to, unless it has finished. */
  at?: number;
  /** False when it may never have happened, as for a callback that no stack has shown. */
  isCertain: boolean;
  /** The call that started it, where that is known. */
  caller?: Place<CallExpression> & { run: Run };
}

/** The runs of each function that one search has met, by how many calls away it was. */
type KnownRuns = Map<Node, Run[][]>;

/** One execution of a statement. */
export interface Occurrence {
  /** The statement, or the outermost `if` or loop around it that has finished, which decides whether it ran. */
  unit: Place;
  order: number[];
  isCertain: boolean;
  /** Whether a flag keeps it from happening again. */
  isOnce: boolean;
  run: Run;
}

/** The user's scripts, and the parts of them that have been sent to workers, and so are not called here. */
export class Program {
  private readonly shipped: Map<Script, Map<number, { end: number; isClass: boolean }>> = new Map();

  get scripts(): Script[] {
    return userScripts();
  }

  noteClosures(closures: Closure[]): void {
    for (const { script, offset, analysis } of closures) {
      this.noteShipped(script, offset, offset + analysis.text.length, analysis.form === 'class');
    }
  }

  noteShipped(script: Script, start: number, end: number, isClass = false): void {
    this.shipped.set(script, (this.shipped.get(script) ?? new Map()).set(start, { end, isClass }));
  }

  shippedAround({ script, node }: Place): { isClass: boolean } | undefined {
    const ranges = [...(this.shipped.get(script) ?? [])];
    return ranges.find(([start, { end }]) => start <= startOf(node) && endOf(node) <= end)?.[1];
  }

  /** Goes up with each class. */
  get shippedClasses(): number {
    return [...this.shipped.values()].flatMap((ranges) => [...ranges.values()]).filter(({ isClass }) => isClass).length;
  }

  isShipped(fn: Place): boolean {
    return this.shippedAround(fn) !== undefined;
  }
}

const MAX_CALL_DEPTH = 8;
/** The paths to a function multiply with each level of calls, so beyond this many only the first and the last are kept. */
const MAX_RUNS = 64;
/** Later than anything at the top of a script. */
export const LATER = Number.MAX_SAFE_INTEGER;
const LOOP = /^(For(In|Of)?|(Do)?While)Statement$/;
const BRANCH = /^(IfStatement|SwitchStatement|(Logical|Conditional)Expression)$/;
const ITERATES = /^(forEach|map|each|forOwn)$/;
/** Test runners' hooks. */
const ALWAYS_CALLS = /^(before(All|Each)?|describe)$/;

export function compareOrders(a: number[], b: number[]): number {
  const index = a.findIndex((item, i) => item !== b[i]);
  return index < 0 || index >= b.length ? a.length - b.length : a[index] - b[index];
}

export function isInLoop({ script, node }: Place): boolean {
  return ancestorsInFunction(node, outlineOf(script).parents).some(({ type }) => LOOP.test(type));
}

/** What a specifier that names the script is likely to hold. */
export function stemOf({ path }: Script): string {
  const stem = basename(path, extname(path));
  return stem === 'index' ? basename(dirname(path)) : stem;
}

const scriptOrders: WeakMap<Script, number[]> = new WeakMap();

/** A script runs where it is first imported. An `import` statement comes before all else in its module. */
function orderOfScript(script: Script, program: Program): number[] {
  const known = scriptOrders.get(script);
  if (known !== undefined) return known;
  scriptOrders.set(script, [LATER]);
  const stem = stemOf(script);
  const orders = program.scripts
    .filter((other) => other !== script && textOf(other).includes(stem))
    .flatMap((other) =>
      importsIn(other)
        .filter(([request]) => request.specifier.includes(stem) && resolveImport(other, request)?.path === script.path)
        .map(([, node]) => [
          ...orderOfScript(other, program),
          startOf(node) - (/Declaration$/.test(node.type) ? LATER : 0),
        ]),
    );
  const [first] = orders.filter(([root]) => root !== LATER).sort(compareOrders);
  const order = first ?? [program.scripts.indexOf(script)];
  scriptOrders.set(script, order);
  return order;
}

function nameOfClass(type: Node, parents: Parents): string {
  const id: Node | undefined = Reflect.get(parents.get(type) ?? {}, 'id') ?? Reflect.get(type, 'id');
  return id ? lastNameOf(id) : '';
}

/** For each listing of the user's scripts, by function. */
const knownMentions: WeakMap<Script[], Map<Node, Place[]>> = new WeakMap();

/** The places that call the function, or pass it on. A method is known only by its name. */
export function mentionsOf(fn: Place, { scripts }: Program): Place[] {
  const known = knownMentions.get(scripts) ?? new Map();
  knownMentions.set(scripts, known);
  if (!known.has(fn.node)) known.set(fn.node, findMentions(fn, scripts));
  return known.get(fn.node);
}

function findMentions({ script, node: fn }: Place, scripts: Script[]): Place[] {
  const { parents, scopes } = outlineOf(script);
  const loaders = loadersOf({ script, node: fn });
  if (loaders.length > 0) return loaders;
  // tsx wraps a function in a call of `__name`.
  const holder = receiverOf(fn, parents) === '__name' ? (parents.get(fn) as Node) : fn;
  const parent = parents.get(holder) as Node;
  const callsOf = (name: string): Place[] =>
    scripts
      .filter((other) => textOf(other).includes(name))
      .flatMap((other) =>
        (outlineOf(other).calls.get(name) ?? []).map(({ callee }) => ({ script: other, node: callee })),
      );
  if (fn.type === 'ClassBody') return callsOf(nameOfClass(parent, parents));
  if (parent.type === 'MethodDefinition' || parent.type === 'Property' || parent.type === 'PropertyDefinition') {
    const owner = parents.get(parents.get(parent) as Node) as Node;
    const name = keyOf(parent) === 'constructor' ? nameOfClass(owner, parents) : keyOf(parent);
    const calls = name ? callsOf(name) : [];
    // A method that the program never calls may be a hook that a package does.
    return calls.length > 0 ? calls : [{ script, node: holder }];
  }
  if (parent.type === 'AssignmentExpression') return callsOf(lastNameOf(parent.left));
  const declaration =
    fn.type === 'FunctionDeclaration' ? fn : parent.type === 'VariableDeclarator' ? parent : undefined;
  const variable = declaration && scopes.getDeclaredVariables(declaration)[0];
  if (variable === undefined) return [{ script, node: holder }];
  const origin: Definition = { kind: 'expression', script, node: holder, path: [] };
  const importers = scripts.filter(
    (other) => textOf(other).includes(variable.name) || textOf(other).includes('.default'),
  );
  const mentions = [
    ...ownMentions(script, variable),
    ...importers.flatMap((other) =>
      [variable.name, 'default'].flatMap((name) => importedMentions(other, name, origin)),
    ),
  ];
  // A mention that is no call passes the function on, to be called who knows when.
  const isUse = (place: Place): boolean =>
    !isImportOrExport(place) && receiverOf(place.node, outlineOf(place.script).parents) !== '__name';
  return [...new Map(mentions.filter(isUse).map((place) => [place.node, place])).values()];
}

/** `f` is the callee of `f()`, `(0, f)()` and `f.call()`. */
function isCalleeOf(call: CallExpression, node: Node): boolean {
  const callee = unwrapped(call.callee);
  return (
    callee === unwrapped(node) ||
    (callee.type === 'MemberExpression' && callee.object === node && /^(call|apply)$/.test(lastNameOf(callee)))
  );
}

function runsOf(fn: Place, program: Program, depth: number, known: KnownRuns): Run[] {
  const { script, node } = fn;
  const { parents } = outlineOf(script);
  const visit = visitsTo([script.url, script.path]).find(({ offset }) => functionAt(script, offset) === node);
  const isAwaiting = (offset: number): boolean =>
    outlineOf(script).waits.some((wait) => contains(wait, offset) && contains(node, startOf(wait)));
  // An async function may be waiting for the caller without showing on the stack.
  const at = visit !== undefined && (visit.isCurrent || isAwaiting(visit.offset)) ? visit.offset : undefined;
  const isWrapper = parents.get(node)?.type === 'ExpressionStatement' || parents.get(node) === node;
  if (isWrapper) return [{ order: orderOfScript(script, program), at, isCertain: true }];
  const runs: Run[] = [];
  for (const mention of depth < MAX_CALL_DEPTH ? mentionsOf(fn, program) : []) {
    const around = outlineOf(mention.script).parents;
    const receiver = receiverOf(mention.node, around);
    const call = ancestorsOf(mention.node, around).find(isCall);
    const isCallback = receiver !== '' || call === undefined || !isCalleeOf(call, mention.node);
    const isCalled = !isCallback || ALWAYS_CALLS.test(receiver) || isCoroutinePart(mention.node, around);
    if (!isCalled && (visit !== undefined || program.isShipped(fn))) continue;
    const site = { script: mention.script, node: receiver === '' && isCallback ? mention.node : (call as Node) };
    for (const { order, isCertain, unit, run } of occurrencesOf(site, program, depth + 1, known)) {
      const isOver = run.at === undefined || run.at >= endOf(site.node);
      const isAwaited = around.get(site.node)?.type === 'AwaitExpression';
      runs.push({
        order,
        at: isOver && isAwaited && run.at !== undefined ? undefined : at,
        isCertain: visit !== undefined || (isCertain && isCalled && unit.node === site.node),
        caller: isCallback ? undefined : { script: site.script, node: call, run },
      });
    }
  }
  // A callback that has dropped off the stack, as an earlier test has, is taken to have finished.
  const fallback = { order: [LATER, visit?.time ?? 0], at: visit?.isCurrent ? at : undefined, isCertain: true };
  if (runs.length === 0 && visit !== undefined) return [fallback];
  const [first] = runs.sort((a, b) => compareOrders(a.order, b.order));
  runs.splice(MAX_RUNS / 2, runs.length - MAX_RUNS);
  return first !== undefined && loadersOf(fn).length > 0 ? [{ ...first, caller: undefined }] : runs;
}

/** Whether `test` reads a flag such as `isReady`, which only keeps the code from running twice. */
function isOnceGuard({ script, node: test }: Place): boolean {
  const flag = test.type === 'UnaryExpression' ? test.argument : test;
  const variable = outlineOf(script).variables.get(flag);
  const writers = variable?.references.filter((item) => item.isWrite() && !item.init) ?? [];
  const own = functionAround({ script, node: test });
  return (
    !!variable &&
    isReassigned(variable) &&
    writers.every(({ identifier }) => contains(own, startOf(identifier as Node)))
  );
}

/** ES5 has no generators, so compilers make one a `switch` on how far it has got. */
function isStateMachine(node: Node): boolean {
  return node.type === 'SwitchStatement' && lastNameOf(node.discriminant) === 'label';
}

function occurrenceIn(run: Run, { script, node }: Place, body: Node, isCallSite: boolean): Occurrence | undefined {
  const { parents } = outlineOf(script);
  const { at } = run;
  const chain = ancestorsOf(node, parents);
  let [unit, inner, isCertain, isOnce] = [node, node, run.isCertain, false];
  // A call counts once it has begun, which for a waiting function shows as a place at its `await`.
  const begin = startOf(/^(Await|Yield)/.test(chain[0]?.type ?? '') ? chain[0] : node);
  let hasRun = at === undefined || at >= (isCallSite ? begin : endOf(node));
  for (const outer of chain.slice(0, chain.indexOf(body))) {
    const isRunning = at !== undefined && contains(outer, at);
    const isCondition = 'test' in outer ? outer.test === inner : 'left' in outer && outer.left === inner;
    const isBranch = BRANCH.test(outer.type) && !isCondition && !isStateMachine(outer);
    isCertain &&= outer.type !== 'CatchClause' || isRunning;
    if (outer.type === 'IfStatement' && isOnceGuard({ script, node: outer.test })) isOnce = true;
    else if (!isRunning && (isBranch || LOOP.test(outer.type) || (isCall(outer) && isFunction(inner)))) unit = outer;
    else if (isRunning && isBranch && !contains(inner, at)) hasRun = false;
    else if (isRunning && LOOP.test(outer.type) && !hasRun) [hasRun, isCertain] = [true, false];
    inner = outer;
  }
  if (!hasRun) return undefined;
  // A function that has finished may have returned before it got here.
  const exits =
    at !== undefined || !isFunction(body)
      ? []
      : [...parentsUnder(body).keys()].filter((exit) => exit.type === 'ReturnStatement');
  for (const exit of exits.filter(
    (item) => endOf(item) <= startOf(unit) && functionAround({ script, node: item }) === body,
  )) {
    const guard = ancestorsOf(exit, parents).find((outer) => outer.type === 'IfStatement');
    if (guard !== undefined && isOnceGuard({ script, node: guard.test })) isOnce = true;
    else if (guard !== undefined) isCertain = false;
  }
  const comesFirst = body.type === 'ClassBody' || node.type === 'ImportDeclaration';
  return {
    unit: { script, node: unit },
    order: [...run.order, comesFirst ? endOf(node) - LATER : endOf(node)],
    isCertain,
    run,
    isOnce,
  };
}

/** The class whose instances evaluate the node as they are made, if it is in the initialiser of a field. */
function constructorFor({ script, node }: Place): Node | undefined {
  const ancestors = ancestorsInFunction(node, outlineOf(script).parents);
  const index = ancestors.findIndex((outer) => outer.type === 'PropertyDefinition' && !outer.static);
  return index < 0 ? undefined : ancestors[index + 1];
}

/** The executions of the node so far, as far as the source and the stack tell. */
export function occurrencesOf(place: Place, program: Program, depth = 0, known: KnownRuns = new Map()): Occurrence[] {
  const { script } = place;
  const { parents } = outlineOf(script);
  const isRunning = (fn: Node): boolean =>
    visitsTo([script.url, script.path]).some(({ offset, isCurrent }) => isCurrent && contains(fn, offset));
  // The callback of a `forEach` that has finished is the body of a loop.
  let body = constructorFor(place) ?? functionAround(place);
  while (ITERATES.test(receiverOf(body, parents)) && !isRunning(body) && !program.isShipped({ script, node: body })) {
    body = functionAround({ script, node: body });
  }
  const byDepth = known.get(body) ?? [];
  known.set(body, byDepth);
  byDepth[depth] ??= runsOf({ script, node: body }, program, depth, known);
  const occurrences = byDepth[depth]
    .flatMap((run) => occurrenceIn(run, place, body, depth > 0) ?? [])
    .sort((a, b) => compareOrders(a.order, b.order));
  const first = occurrences.find(({ isCertain }) => isCertain);
  return first?.isOnce ? [first] : occurrences;
}
