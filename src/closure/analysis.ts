// Reads the source of one function or class: which outer variables it uses, and how to edit it so that it can be
// evaluated alone. Edits keep every line and column in place, so stack traces stay true.
import type { ClassExpression, MethodDefinition, Node, ObjectExpression, Property } from 'estree';
import { LRUCache } from 'lru-cache';
import { Refusal } from '../codec/refusal.js';
import { messageOf } from '../common/errors.js';
import { DYNAMIC_IMPORT, IMPORT_META, PRIVATE, SUPERCLASS, TAKE_STATICS, THIS } from './parcel.js';
import { BUNDLED_IMPORT } from './program/bundles.js';
import { literalOf } from './program/modules.js';
import { type Effects, effectsOf } from './state/effects.js';
import { contains, endOf, isCall, lastNameOf, parentsUnder, parse, startOf, type Tree } from './syntax.js';
import { isOwnedBy, usesOfThis } from './this-uses.js';
import { type Use, usesOf } from './uses.js';

export interface Analysis {
  text: string;
  form: 'arrow' | 'function' | 'method' | 'class';
  variables: Map<string, Use[]>;
  /** The variables that a class reads while it is being defined. */
  early: Set<string>;
  /** The methods with computed names, by the variables that now stand for those names. */
  computedMethods: Map<string, { source: string; isStatic: boolean }>;
  usesThis: boolean;
  /** What a method or a plain function does with its `this`. An arrow function has a variable for that. */
  thisUses: Use[];
  /** The names that it gives to `import()` and `require`. One that it computes is undefined. */
  loads: (string | undefined)[];
  effects: Effects;
  /** The name by which a function calls itself, if it does. */
  ownName?: string;
  privateStatics: string[];
  hasPrivateMembers: boolean;
}

const LOADERS = new RegExp(`^(${DYNAMIC_IMPORT}|_*require\\d*|__vite_ssr_dynamic_import__)$`);
/** For older targets, compilers keep #private members in WeakMaps, which these helpers reach. */
export const COMPILED_PRIVATE: RegExp =
  /\b_+(classPrivateField[GS]et|private(Add|Get)|class_private_field_\w+)\b[.\w]*\)?\(this\b/;

const PREFIX = '(function(){return(';

interface Parsed extends Tree {
  root: Node;
  isMethod: boolean;
  /** Where the function's text starts in what was parsed. */
  offset: number;
}

function parseAs(source: string, isMethod: boolean): Parsed {
  const tree = parse(`${PREFIX}${isMethod ? `{${source}}` : source})})`, 'script');
  const wrapper = tree.scopes.scopes[1].block as Node & { body: { body: [{ argument: Node }] } };
  const expression = wrapper.body.body[0].argument;
  const root = isMethod ? (expression as ObjectExpression).properties[0] : expression;
  return { ...tree, root, isMethod, offset: startOf(root) };
}

export function privateRefusal(): Refusal {
  return new Refusal(
    'a function that uses a #private member away from its class',
    "Copy the value into a local constant first, and use that in the function. For a row's, call a method of its class.",
  );
}

function parseFunction(source: string): Parsed {
  try {
    return parseAs(source, false);
  } catch (first) {
    try {
      return parseAs(source, true);
    } catch {
      throw new Refusal(`a function whose source cannot be parsed (${messageOf(first)})`);
    }
  }
}

/** Replaces the text from `start` to `end` by `replacement` and enough blanks to keep all positions. */
function blank(text: string, start: number, end: number, replacement = ''): string {
  const blanks = text.slice(start + replacement.length, end).replace(/[^\r\n]/g, ' ');
  return text.slice(0, start) + replacement + blanks + text.slice(end);
}

/** Removes what would run again when the source is evaluated. The results of running it are shipped instead. */
function edit(source: string, { root, offset, isMethod }: Parsed): string {
  let text = source;
  const replace = (from: Node, to: Node, replacement = ''): void => {
    text = blank(text, startOf(from) - offset, endOf(to) - offset, replacement);
  };
  const parents = parentsUnder(root);
  const declared = [...parents.keys()].flatMap((node) => (node.type === 'ClassBody' ? node.body.map(lastNameOf) : []));
  const rename = (node: Node, name: string): void => {
    text = blank(text, startOf(node) - offset, startOf(node) - offset + name.length, name);
  };
  for (const [node, parent] of parents) {
    if (node.type === 'MetaProperty' && node.meta.name === 'import') replace(node, node, IMPORT_META);
    else if (node.type === 'ImportExpression') rename(node, DYNAMIC_IMPORT);
    else if (
      node.type === 'ThisExpression' &&
      root.type === 'ArrowFunctionExpression' &&
      isOwnedBy(node, root, parents)
    ) {
      rename(node, THIS);
    } else if (node.type === 'PrivateIdentifier' && !declared.includes(`#${node.name}`)) {
      // Away from its class, a #private member is an ordinary property of a stand-in for `this`.
      if (parent.type !== 'MemberExpression' || parent.object.type !== 'ThisExpression') throw privateRefusal();
      rename(node, PRIVATE);
    }
  }
  if (isMethod && (root as Property).computed) replace((root as Property).key, (root as Property).key, '0');
  if (root.type !== 'ClassExpression') return text;
  if (root.superClass) replace(root.superClass, root.superClass, SUPERCLASS);
  for (const member of root.body.body) {
    if (member.type === 'StaticBlock') replace(member, member, ';');
    else if (member.type === 'PropertyDefinition' && member.static) {
      if (member.key.type !== 'PrivateIdentifier') replace(member, member, ';');
      else if (member.value) replace(member.value, member.value, '0');
    }
  }
  for (const [name, { key }] of computedMethodsOf(root)) replace(key, key, name);
  const setters = privateStaticsOf(root).map((name, i) => `this.${name}=values[${i}];`);
  if (setters.length === 0) return text;
  return `${text.slice(0, -1)};static{${TAKE_STATICS}((values)=>{${setters.join('')}})}}`;
}

/** V8 keeps no variable that only a method's name used, so the name is read from the class, under a one-letter alias. */
function computedMethodsOf(root: Node): [string, MethodDefinition][] {
  const members = root.type === 'ClassExpression' ? root.body.body : [];
  const methods = members.filter((member): member is MethodDefinition => member.type === 'MethodDefinition');
  return methods.filter(({ computed }) => computed).map((method, i) => [String.fromCharCode(0x1401 + i), method]);
}

function privateStaticsOf(root: ClassExpression): string[] {
  return root.body.body.flatMap((member) =>
    member.type === 'PropertyDefinition' && member.static && member.key.type === 'PrivateIdentifier'
      ? [`#${member.key.name}`]
      : [],
  );
}

/** What istanbul adds to count statements and branches, including an `else` for each `if` that had none. */
const COMMENT = String.raw`\s*(\/\*[^*]*\*\/\s*)*`;
const COUNTER = String.raw`cov_\w+\(\)\.[sfb](\[\d+\])+\+\+\s*[;,]`;
const COVERAGE = new RegExp(String.raw`\belse${COMMENT}\{${COMMENT}${COUNTER}\s*\}|${COUNTER}`, 'g');

function study(written: string): Analysis {
  const source = written
    .replace(COVERAGE, (counter) => blank(counter, 0, counter.length))
    .replace(/^((?:async\s*|[gs]et\s+)?\*?\s*)#/, `$1${PRIVATE}`);
  if (BUNDLED_IMPORT.test(source)) {
    throw new Refusal(
      "a function that loads one of a bundle's modules with `import()`",
      'Import that module at the top of the file instead.',
    );
  }
  const original = parseFunction(source);
  const text = edit(source, original);
  const { root, scopes, isMethod } = text === source ? original : parseAs(text, original.isMethod);
  const parents = parentsUnder(root);
  const body = isMethod ? (root as Property).value : root;
  const own = (type: string): Node[] =>
    [...parents.keys()].filter((node) => node.type === type && isOwnedBy(node, body, parents));
  const isArrow = root.type === 'ArrowFunctionExpression';
  const wrapper = scopes.scopes[1];

  if (own('Super').length > 0) {
    throw new Refusal(
      'a function that uses `super` away from its class',
      'Write `const method = super.method.bind(this);` before the function, and call that.',
    );
  }
  if (wrapper.set.get('arguments')?.references.length || (isArrow && own('MetaProperty').length > 0)) {
    throw new Refusal(
      'an arrow function that uses the `arguments` or `new.target` of the function around it',
      'Copy the value into a local constant first.',
    );
  }

  const members = root.type === 'ClassExpression' ? root.body.body : [];
  const computedKeys = members.flatMap((member) => ('computed' in member && member.computed ? [member.key] : []));
  const variables: Map<string, Use[]> = new Map();
  const early: Set<string> = new Set();
  // The mentions of parameters that still hold what they were called with.
  const declared = scopes.scopes.find((scope) => scope.block === body && scope.type === 'function')?.variables ?? [];
  const unchanged = declared.filter(
    ({ defs, references }) => defs[0]?.type === 'Parameter' && !references.some((item) => item.isWrite()),
  );
  const parameters = new Set(unchanged.flatMap(({ references }) => references.map(({ identifier }) => identifier)));
  for (const reference of wrapper.through) {
    const identifier = reference.identifier as Node & { name: string };
    const { name } = identifier;
    if (name === 'eval') throw new Refusal('a function that uses `eval`', 'Use `new Function` instead.');
    if (name === 'undefined' || name === TAKE_STATICS) continue;
    const uses =
      name === THIS ? usesOfThis(identifier, parents, scopes, parameters) : usesOf(identifier, parents, parameters);
    variables.set(name, [...(variables.get(name) ?? []), ...uses]);
    if (name === SUPERCLASS || computedKeys.some((key) => contains(key, startOf(identifier)))) early.add(name);
  }

  const thisUses = own('ThisExpression').flatMap((node) => usesOfThis(node, parents, scopes, parameters));
  const nameScope = scopes.scopes.find((scope) => scope.block === root && scope.functionExpressionScope);
  return {
    text,
    form: isMethod ? 'method' : isArrow ? 'arrow' : root.type === 'ClassExpression' ? 'class' : 'function',
    variables,
    early,
    computedMethods: new Map(
      computedMethodsOf(original.root).map(([name, method]) => {
        const text = source.slice(startOf(method) - original.offset, endOf(method) - original.offset);
        return [name, { source: text, isStatic: method.static }];
      }),
    ),
    usesThis: thisUses.length > 0,
    thisUses,
    loads: [...parents.keys()]
      .filter(isCall)
      .filter(({ callee }) => callee.type === 'Identifier' && LOADERS.test(callee.name))
      .map((call) => literalOf(call.arguments[0])),
    effects: effectsOf(body, parents, scopes),
    ownName: nameScope?.variables.find((variable) => variable.references.length > 0)?.name,
    privateStatics: root.type === 'ClassExpression' ? privateStaticsOf(root) : [],
    hasPrivateMembers:
      members.some((item) => 'key' in item && item.key.type === 'PrivateIdentifier' && !item.static) ||
      COMPILED_PRIVATE.test(text),
  };
}

const cache: LRUCache<string, Analysis> = new LRUCache({ max: 4096 });

/** Throws a `Refusal` for source that cannot run away from where it was written. */
export function analyze(source: string): Analysis {
  const analysis = cache.get(source) ?? study(source);
  cache.set(source, analysis);
  return analysis;
}

/** The same for a function whose own name has since been given to another, as in `fib = memoize(fib)`. */
export function analyzeWithoutName(source: string): Analysis {
  const { root, offset } = parseFunction(source);
  const id = root.type === 'FunctionExpression' ? root.id : undefined;
  return analyze(id ? blank(source, startOf(id) - offset, endOf(id) - offset) : source);
}
