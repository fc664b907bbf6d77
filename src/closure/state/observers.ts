import { isObject } from '../../codec/objects.js';
import { type Closure, declarationOfVariable, type Variable } from '../closure.js';
import { definitionOfExport, definitionOfVariable, shellVariable } from '../program/definitions.js';
import { importedMentions, isImportOrExport, ownMentions } from '../program/mentions.js';
import { functionAround, functionAt, outlineOf, type Place } from '../program/outline.js';
import { visitsTo } from '../program/progress.js';
import { userScripts } from '../program/user-scripts.js';
import { textOf } from '../scripts.js';
import { ancestorsOf, contains, endOf, isFunction, startOf } from '../syntax.js';
import { type Use, usesOf } from '../uses.js';

export interface OutsideUse extends Use {
  /** It only decides a branch, as in `if (pool)`. */
  isTest: boolean;
  /** It is in a function that changes the same variable, as one that fills or closes a cache does. */
  isByOwner: boolean;
}

const FRESH = /^(Literal|(Object|Array|New|Class|Unary|(Arrow)?Function)Expression|(Class|Function)Declaration)$/;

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
