// Finds the code outside a task that could read some state after the task has changed its copy.
import type { Variable as Declaration } from 'eslint-scope';
import type { Node } from 'estree';
import { isObject } from '../../codec/objects.js';
import { type Closure, declarationOfVariable, type Variable } from '../closure.js';
import { namedImportOf } from '../program/declarations.js';
import {
  type Definition,
  definitionOf,
  definitionOfExport,
  definitionOfVariable,
  shellVariable,
} from '../program/definitions.js';
import { functionAround, functionAt, outlineOf, type Place, sourceAt } from '../program/outline.js';
import { visitsTo } from '../program/progress.js';
import { userScripts } from '../program/user-scripts.js';
import { type Script, textOf } from '../scripts.js';
import { ancestorsOf, contains, endOf, isFunction, lastNameOf, receiverOf, startOf } from '../syntax.js';
import { type Use, usesOf } from '../uses.js';

export interface OutsideUse extends Use {
  /** It only decides a branch, as in `if (pool)`. */
  isTest: boolean;
  /** It is in a function that changes the same variable, as one that fills or closes a cache does. */
  isByOwner: boolean;
}

const EXPORTERS = /^(_+export|.*exportName__|defineProperty|d)$/;
const FRESH = /^(Literal|(Object|Array|New|Class|Unary|(Arrow)?Function)Expression|(Class|Function)Declaration)$/;

function isImportOrExport({ script, node }: Place): boolean {
  const { parents } = outlineOf(script);
  const ancestors = ancestorsOf(node, parents);
  return ancestors.some((outer) => {
    if (outer.type !== 'AssignmentExpression')
      return /^(Import|Export)Specifier$/.test(outer.type) || EXPORTERS.test(receiverOf(outer, parents));
    return (
      /\bexports\b/.test(sourceAt({ script, node: outer.left })) &&
      !ancestors.slice(0, ancestors.indexOf(outer)).some(isFunction)
    );
  });
}

/** Whether the program has passed the place for good, and so sees no result there. */
function isBehind(place: Place): boolean {
  const { script, node } = place;
  const fn = functionAround(place);
  if (ancestorsOf(node, outlineOf(script).parents).some(({ type }) => /^(For|While|DoWhile)/.test(type))) return false;
  const visit = visitsTo([script.url, script.path]).find(
    ({ offset, isCurrent }) => isCurrent && functionAt(script, offset) === fn,
  );
  return visit !== undefined && endOf(node) <= visit.offset;
}

/** The mentions in a script of what another module exports as `name`, or under an alias. */
function importedMentions(script: Script, name: string, origin: Definition | undefined): Place[] {
  const { parents, scopes } = outlineOf(script);
  const identifiers = scopes.scopes
    .flatMap(({ references }) => references)
    .filter(
      ({ init, identifier, resolved }) =>
        !init && (identifier.name === name || resolved?.defs[0]?.type === 'ImportBinding'),
    );
  const selections = [...parents.keys()].filter(
    (node) => node.type === 'MemberExpression' && lastNameOf(node) === name,
  );
  return [...identifiers.map(({ identifier }) => identifier as Node), ...selections]
    .map((node) => ({ script, node }))
    .filter((place) => {
      const found = definitionOf(place);
      if (origin?.kind === 'expression')
        return found?.kind === 'expression' && found.node === origin.node && found.path.length === 0;
      // A variable that is assigned to has no one definition, so it is known by its name.
      const own = namedImportOf(outlineOf(script).variables.get(place.node))?.name ?? lastNameOf(place.node);
      return own === name && (found?.kind === 'global' || (found === undefined && isImported(place)));
    });
}

function isImported({ script, node }: Place): boolean {
  return node.type === 'MemberExpression' || outlineOf(script).variables.get(node)?.defs[0]?.type === 'ImportBinding';
}

function ownMentions(script: Script, declaration: Declaration | undefined): Place[] {
  return (declaration?.references ?? [])
    .filter(({ init }) => !init)
    .map(({ identifier }) => ({ script, node: identifier as Node }));
}

/**
 * What the rest of the program does with a captured variable, or with the export `key` of a captured module.
 * Unless it `isComplete`, other code may have the same object, as the caller has a parameter's.
 */
export function outsideUsesOf(
  variable: Variable,
  key: string | undefined,
  shipped: Closure[],
): { uses: OutsideUse[]; isComplete: boolean } {
  const own = declarationOfVariable(variable);
  const [script, declaration] =
    own === undefined ? (shellVariable(variable.name) ?? [variable.closure.script]) : [variable.closure.script, own];
  const path = key === undefined ? [] : [key];
  const origin =
    variable.name === 'exports'
      ? definitionOfExport(script, path)
      : declaration && definitionOfVariable(script, declaration, path);
  const name = key ?? variable.name;
  const others = userScripts().filter(
    (other) => (other !== script || key !== undefined) && textOf(other).includes(name),
  );
  const mentions = [
    ...(key === undefined ? ownMentions(script, declaration) : []),
    ...others.flatMap((other) => importedMentions(other, name, origin)),
  ];
  const isShipped = (place: Place): boolean =>
    shipped.some(
      ({ script, offset, analysis }) =>
        script === place.script && startOf(place.node) >= offset && startOf(place.node) < offset + analysis.text.length,
    );
  const all = mentions
    .filter((place) => !isShipped(place) && !isImportOrExport(place))
    .flatMap((place) => usesOf(place.node, outlineOf(place.script).parents).map((use) => ({ place, use })));
  const owners = all
    .filter(({ use }) => use.action === 'write' || use.method === 'set')
    .map(({ place }) => functionAround(place));
  // An object that was handed on whole can still be read under another name.
  const isOver = ({ place, use }: (typeof all)[number]): boolean =>
    isBehind(place) && (use.path.length + use.computed > 0 || !isObject(variable.value));
  const uses = all
    .filter((mention) => mention.use.action !== 'write' && !isOver(mention))
    .map(({ place, use }) => {
      const tests = ancestorsOf(place.node, outlineOf(place.script).parents).flatMap(
        (outer) => ('test' in outer && outer.test) || [],
      );
      return {
        ...use,
        isTest: tests.some((test) => contains(test, startOf(place.node))),
        isByOwner: owners.includes(functionAround(place)) && isFunction(functionAround(place)),
      };
    });
  const isFresh = origin?.kind === 'expression' && origin.path.length === 0 && FRESH.test(origin.node.type);
  const isAlias =
    declaration?.defs[0]?.type === 'Variable' &&
    /^(Identifier|MemberExpression)$/.test(declaration.defs[0].node.init?.type ?? '');
  const isPrimitive = declaration !== undefined && !isObject(variable.value);
  return { uses, isComplete: isPrimitive || (key !== undefined && origin === undefined) || (isFresh && !isAlias) };
}
