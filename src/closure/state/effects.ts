// What one function's source does to state that outlives a call of it.
import type { ScopeManager } from 'eslint-scope';
import type { Node } from 'estree';
import {
  ancestorsOf,
  endOf,
  isCall,
  isCoroutinePart,
  isDiscarded,
  isFunction,
  keyOf,
  lastNameOf,
  type Parents,
  rootOf,
  startOf,
} from '../syntax.js';
import { isTarget } from '../uses.js';
import { isFirstFilling, isLazy, isLogOnce, isMemo, isNothing, isRefreshed, passesMoreThanKey } from './caching.js';
import { type Insides, insidesOf } from './insides.js';
import { isReport, Locations, nodesUnder, statementsOf } from './locations.js';

/**
 * - `read` and `fetch` use the state; `fetch` takes one entry by its key, for more than a test.
 * - `lazy` and `memo` fill a cache, and `evict` drops some or all of one.
 * - `reset` overwrites it before its function reads it, so nothing is carried from one call to the next.
 * - `update` is any other write.
 */
export type AccessKind = 'read' | 'fetch' | 'lazy' | 'memo' | 'evict' | 'reset' | 'update';

export interface Access {
  /** As `Locations` names it. */
  name: string;
  kind: AccessKind;
  isOwned: boolean;
  /** The method of a class that it is in. */
  member: string | undefined;
}

export interface Effects {
  accesses: Access[];
  /** The properties that each method of a class selects, or that the whole function does. */
  selections: [member: string | undefined, key: string][];
  /** State that is handed to another function. */
  passes: { name: string; callee: string; index: number }[];
  /** The functions that it gives a key and a callback, where the callback uses more of the row than the key has. */
  beyondKey: string[];
  /** State on which a method is called whose name says that it stores something. */
  filled: { name: string; method: string }[];
  /** For each place where it may change an object that it has not made: the captured variable that leads there, if one does. */
  writes: (string | undefined)[];
  /** The calls whose results it neither awaits nor returns, each with all the names in it. */
  unawaited: { callee: string; names: string[] }[];
  /** The functions that its own body calls for their effect, or waits for. */
  commands: string[];
  isAsync: boolean;
  insides: Insides;
}

const APPENDS = /^(push|unshift|add|splice|pop|shift|sort|reverse|copyWithin|append)$/;
const OVERWRITES = /^(fill|write\w*|set(Big)?(Ui|I)nt\d+|setFloat\d+|setTime)$/;
const STORES = /^(add|push|set|inc|dec|increment|observe|record|insert|append|enqueue|put|update|write|emit|tick)$/;
/** Every method of a builtin that changes an object, the functions of common packages that do, and the ways to run code that has not been seen. */
const MUTATES =
  /^(push|pop|shift|unshift|splice|sort|reverse|fill|copy(Within)?|set\w*|add|delete\w*|clear|write\w*|swap\d+|append|assign\w*|merge\w*|defaults\w*|extend|pull\w*|remove|unset|shuffle|randomFill\w*|define\w+|encodeInto|getRandomValues|resize|transfer\w*|Atomics|Function|require|ǂmport|__vite_ssr_dynamic_import__)$/;

class Reader {
  readonly accesses: Access[] = [];
  /** The names that each function has mentioned so far. */
  private readonly mentioned: Map<Node | undefined, Set<string>> = new Map();

  constructor(
    private readonly locations: Locations,
    private readonly parents: Parents,
  ) {}

  /** Reading something only to log it, or to throw, changes no result. */
  private isReported(node: Node): boolean {
    return this.locations.around(node).some((outer) => {
      if (outer.type === 'IfStatement')
        return (
          !outer.alternate &&
          statementsOf(outer.consequent).every((item) => isReport(item) && item.type !== 'ThrowStatement')
        );
      return isReport(outer);
    });
  }

  private isTested(node: Node): boolean {
    return this.locations
      .around(node)
      .some((outer) => 'test' in outer && !!outer.test && nodesUnder(outer.test).includes(node));
  }

  /** A write that comes first and always, at the start of some work that uses the state. */
  private isReset(name: string, write: Node, value: Node | undefined, isFirst: boolean): boolean {
    const { locations } = this;
    const around = locations.around(write);
    const fn = around.at(-1) as Node;
    const isConditional = around.some(({ type }) => /^(If|Switch|Logical|Conditional|Catch)/.test(type));
    if (!isFirst || isConditional || (value !== undefined && locations.mentions(value, name))) return false;
    const nodes = nodesUnder(fn);
    // As in `this.text = text; this.at = 0`.
    const overwrites = nodes
      .filter((node) => node.type === 'AssignmentExpression')
      .filter(({ left }) => locations.of(left)?.isOwned);
    if (overwrites.length > 1 && overwrites.some(({ right }) => /^(Literal|(Unary|Array)Expression)$/.test(right.type)))
      return true;
    const isFromRow = value !== undefined && locations.dependsOnParameter(value);
    // As in `this.token = this.lexer.next()`, where other state decides the value, and is judged by itself.
    if (
      value !== undefined &&
      isCall(value) &&
      !isFromRow &&
      locations.sourcesOf(value).some((node) => node.type === 'ThisExpression' || locations.of(node)?.isOwned)
    )
      return true;
    // A function that was called before may have read what the previous row left.
    if (
      isFromRow &&
      nodes.some(
        (node) =>
          isCall(node) &&
          endOf(node) <= startOf(write) &&
          !isDiscarded(node, this.parents) &&
          !locations.sourcesOf(value).includes(node),
      )
    )
      return false;
    const goesOn = nodes.some(
      (node) => startOf(node) >= endOf(write) && (isCall(node) || locations.of(node)?.name === name),
    );
    const own = keyOf(this.parents.get(fn) as Node) ?? ('id' in fn && fn.id ? lastNameOf(fn.id) : '');
    return goesOn || /^(reset|init|start|begin|load|(set)?[iI]nput)/.test(own);
  }

  /** What the code does with the state at `node`. */
  private kindsOf(node: Node, name: string, isFirst: boolean): AccessKind[] {
    const { locations, parents } = this;
    const parent = parents.get(node) as Node;
    const read: AccessKind[] = this.isReported(node) ? [] : ['read'];
    const update = (write: Node): AccessKind[] => {
      if (isFirstFilling(locations, name, write)) return ['lazy'];
      return isDiscarded(write, parents) ? ['update'] : ['update', ...read];
    };
    const overwrite = (write: Node, value?: Node): AccessKind[] => {
      if (this.isReset(name, write, value, isFirst)) return ['reset'];
      return value === undefined || isNothing(value) ? ['evict'] : update(write);
    };
    const store = (write: Node, key: Node, value: Node, isConditional: boolean): AccessKind[] => {
      const sameEntry = (inner: Node): boolean => this.isEntry(inner, name, key);
      const made = locations.valueOf(value);
      // `cache.get(key) ?? compute(key)` is a miss too.
      const fallback =
        made.type === 'LogicalExpression' && made.operator !== '&&' && sameEntry(made.left) ? made.right : undefined;
      if (fallback !== undefined && isMemo(locations, name, write, key, fallback, true)) return ['memo'];
      // An entry that is put back as it was only becomes the latest.
      if (locations.sourcesOf(value).some(sameEntry)) return sameEntry(made) ? [] : update(write);
      if (isMemo(locations, name, write, key, value, isConditional))
        return isConditional ? ['memo', 'fetch'] : ['memo'];
      const isIndexed = key.type === 'Literal' || locations.around(write).some(({ type }) => type === 'ForStatement');
      return isIndexed && !isConditional ? overwrite(write, value) : update(write);
    };

    if (parent.type === 'AssignmentExpression' && parent.left === node) {
      const isConditional = /^(\?\?|\|\|)=$/.test(parent.operator);
      if (parent.operator !== '=' && !isConditional) return update(parent);
      if (isLazy(locations, name, parent, parent.right, isConditional)) return ['lazy'];
      if (isRefreshed(locations, parent)) return ['lazy'];
      return isConditional ? update(parent) : overwrite(parent, parent.right);
    }
    if (isTarget(node, parent, parents)) return update(parent);
    if (parent.type !== 'MemberExpression' || parent.object !== node) return read;

    const outer = parents.get(parent) as Node;
    const key = keyOf(parent);
    if (isCall(outer) && outer.callee === parent && key !== undefined) {
      const [first, second] = outer.arguments;
      if (key === 'set' && second !== undefined) return store(outer, first, second, false);
      if (key === 'get') return this.isChanged(outer) ? ['update', ...read] : this.isTested(outer) ? read : ['fetch'];
      if (key === 'delete') return ['evict'];
      if (key === 'clear') return overwrite(outer);
      if (key === 'set' || OVERWRITES.test(key)) return overwrite(outer, first);
      if (key === 'add' && isLogOnce(locations, name, outer)) return ['lazy'];
      if (
        key === 'push' &&
        !locations.dependsOnParameter(outer) &&
        isMemo(locations, name, outer, outer, first ?? outer, false)
      )
        return ['memo'];
      return APPENDS.test(key) ? update(outer) : read;
    }
    const assignment = outer.type === 'AssignmentExpression' && outer.left === parent ? outer : undefined;
    if (key === 'length' || key === 'size') return assignment ? overwrite(assignment) : read;
    if (key !== undefined) return [];
    if (assignment && /^(\?\?|\|\|)?=$/.test(assignment.operator)) {
      const kinds = store(assignment, parent.property, assignment.right, assignment.operator !== '=');
      return this.isChanged(assignment) ? ['update', ...read] : kinds;
    }
    if (outer.type === 'UnaryExpression' && outer.operator === 'delete') return ['evict'];
    if (isTarget(parent, outer, parents)) return update(outer);
    return this.isChanged(parent) ? ['update', ...read] : this.isTested(parent) ? read : ['fetch'];
  }

  /** Whether the node is `name.get(key)` or `name[key]`. */
  private isEntry(node: Node, name: string, key: Node): boolean {
    const isGet = isCall(node) && node.callee.type === 'MemberExpression' && keyOf(node.callee) === 'get';
    const member = isGet ? node.callee : node;
    if (member.type !== 'MemberExpression' || this.locations.of(member.object)?.name !== name) return false;
    const used = isGet ? node.arguments[0] : member.computed ? member.property : undefined;
    return used !== undefined && used.type === key.type && lastNameOf(used) === lastNameOf(key);
  }

  /** Whether the function changes the entry that `fetch` gives, as it would a group or a total. */
  private isChanged(fetch: Node): boolean {
    const { locations, parents } = this;
    return nodesUnder(locations.around(fetch).at(-1) as Node).some((node) => {
      const outer = parents.get(node) as Node;
      if (
        node.type !== 'MemberExpression' ||
        !(isTarget(node, outer, parents) || /^(push|add)$/.test(keyOf(node) ?? ''))
      )
        return false;
      const isTheEntry = (owner: Node): boolean =>
        owner === fetch || (locations.isLocal(owner) && locations.valueOf(owner) === fetch);
      return isTheEntry(node.object) || isTheEntry(rootOf(node));
    });
  }

  visit(node: Node, member: string | undefined): void {
    const location = this.locations.of(node);
    const parent = this.parents.get(node) as Node;
    const isMethodName = node.type === 'MemberExpression' && isCall(parent) && parent.callee === node;
    if (location === undefined || isMethodName) return;
    // `Object.assign(state, { at: 0 })` overwrites each of those fields.
    const source =
      isCall(parent) && lastNameOf(parent.callee) === 'assign' && parent.arguments[0] === node
        ? parent.arguments[1]
        : undefined;
    for (const property of source?.type === 'ObjectExpression' ? source.properties : []) {
      const name = `.${keyOf(property)}`;
      const isUnread = this.mentioned.get(this.locations.around(node).at(-1))?.has(name) !== true;
      this.accesses.push({
        name,
        isOwned: location.isOwned,
        member,
        kind: this.isReset(name, parent, property, isUnread) ? 'reset' : 'update',
      });
    }
    const fn = this.locations.around(node).at(-1);
    const earlier = this.mentioned.get(fn) ?? new Set();
    // Giving the state a local name reads nothing yet.
    if (parent.type === 'VariableDeclarator' && this.isOnlyAliased(parent)) return;
    for (const kind of this.kindsOf(node, location.name, !earlier.has(location.name)))
      this.accesses.push({ ...location, kind, member });
    this.mentioned.set(fn, earlier.add(location.name));
  }

  /** A local that is only ever selected from names an object. One that is used whole has read a value. */
  private isOnlyAliased({ id }: Node & { type: 'VariableDeclarator' }): boolean {
    const mentions = nodesUnder(this.locations.around(id).at(-1) as Node).filter(
      (node) => this.locations.isLocal(node) && lastNameOf(node) === lastNameOf(id),
    );
    return mentions.every((node) => this.parents.get(node)?.type === 'MemberExpression');
  }
}

function mayWriteAt(node: Node, locations: Locations): boolean {
  const parent = locations.parents.get(node) as Node;
  if (node.type === 'Identifier') {
    const isCaptured = locations.of(node)?.isOwned === true && !locations.isLocal(node);
    return isCaptured && (isTarget(node, parent, locations.parents) || MUTATES.test(node.name));
  }
  if (node.type !== 'MemberExpression' || locations.isFresh(node.object)) return false;
  const key = keyOf(node);
  const isUnknownMethod = key === undefined && isCall(parent) && parent.callee === node;
  return isTarget(node, parent, locations.parents) || isUnknownMethod || MUTATES.test(key ?? '');
}

function unawaitedAt(node: Node, parents: Parents): Effects['unawaited'] {
  if (node.type !== 'CallExpression') return [];
  const fate = ancestorsOf(node, parents).find(
    ({ type }) => !/^(Member|Call|Chain|Conditional|Logical|Array)Expression$/.test(type),
  );
  const isReturned = fate?.type === 'ReturnStatement' || (isFunction(fate) && !isDiscarded(node, parents));
  if (isReturned || /^(Await|Yield)Expression$/.test(fate?.type ?? '')) return [];
  const startsPromise = [node.callee, ...node.arguments].some((part) => isFunction(part) && part.async);
  // What the executor of a promise starts is waited for with that promise.
  if (
    ancestorsOf(node, parents).some((outer) => outer.type === 'NewExpression' && lastNameOf(outer.callee) === 'Promise')
  )
    return [];
  const callee =
    startsPromise || isCoroutinePart(node.arguments[0] ?? node, parents) ? 'then' : lastNameOf(node.callee);
  return [{ callee, names: nodesUnder(node).map(lastNameOf) }];
}

function isCommand(node: Node, body: Node, parents: Parents): boolean {
  const owner = ancestorsOf(node, parents).find((outer) => isFunction(outer) && !isCoroutinePart(outer, parents));
  const isOwn = owner === body || (owner !== undefined && keyOf(parents.get(owner) as Node) === 'constructor');
  const parent = parents.get(node) as Node;
  const isWaitedFor = /^(Await|Yield)Expression$/.test(parent.type) || keyOf(parent) === 'then';
  return (
    isOwn &&
    node.type === 'CallExpression' &&
    node.callee.type !== 'Super' &&
    (isWaitedFor || isDiscarded(node, parents))
  );
}

/** `body` is a function or a class. */
export function effectsOf(body: Node, parents: Parents, scopes: ScopeManager): Effects {
  const locations = new Locations(body, parents, scopes);
  const nodes = [...parents.keys()].sort((a, b) => startOf(a) - startOf(b));
  const memberOf = (node: Node): string | undefined => {
    const member = body.type === 'ClassExpression' ? ancestorsOf(node, parents).at(-3) : undefined;
    return member && keyOf(member);
  };
  const reader = new Reader(locations, parents);
  for (const node of nodes) reader.visit(node, memberOf(node));
  const calls = nodes.filter(isCall);
  return {
    // A constructor's fields are those of a new object.
    accesses: reader.accesses.filter(({ name, member }) => member !== 'constructor' || !name.startsWith('.')),
    selections: nodes.flatMap((node): Effects['selections'] => {
      const key = /^(MemberExpression|Property)$/.test(node.type) ? keyOf(node) : undefined;
      return key === undefined ? [] : [[memberOf(node), key]];
    }),
    passes: calls.flatMap(({ callee, arguments: args }) =>
      args.flatMap((arg, index) => {
        const location = locations.of(arg);
        return location?.isOwned ? [{ name: location.name, callee: lastNameOf(callee), index }] : [];
      }),
    ),
    beyondKey: calls
      .filter(({ arguments: args }) => args.length > 1 && passesMoreThanKey(locations, args))
      .map(({ callee }) => lastNameOf(callee)),
    filled: calls.flatMap(({ callee }) => {
      const name = callee.type === 'MemberExpression' ? locations.of(callee.object)?.name : undefined;
      return name !== undefined && STORES.test(lastNameOf(callee)) ? [{ name, method: lastNameOf(callee) }] : [];
    }),
    writes: nodes
      .filter((node) => mayWriteAt(node, locations))
      .map((node) => (locations.isLocal(rootOf(node)) ? undefined : lastNameOf(rootOf(node)))),
    commands: calls.filter((node) => isCommand(node, body, parents)).map(({ callee }) => lastNameOf(callee)),
    insides: insidesOf(body, nodes, locations, memberOf),
    unawaited: calls.flatMap((node) => unawaitedAt(node, parents)),
    isAsync: nodes.some(
      (node) =>
        (isFunction(node) && node.async) || isCoroutinePart(node, parents) || /^(then|Promise)$/.test(lastNameOf(node)),
    ),
  };
}
