// Finds the code outside a task that could read some state after the task has changed its copy.
import type { Node } from 'estree';
import { type Closure, declarationOfVariable, type Variable } from '../closure.js';
import { THIS } from '../parcel.js';
import { definitionOf, definitionOfVariable } from '../program/definitions.js';
import { functionAround, functionAt, outlineOf, type Place } from '../program/outline.js';
import { visitsTo } from '../program/progress.js';
import { userScripts } from '../program/user-scripts.js';
import { textOf } from '../scripts.js';
import { ancestorsOf, endOf, isFunction, keyOf, lastNameOf, receiverOf, startOf } from '../syntax.js';
import { type Use, useOf } from '../uses.js';

/** Whether the mention is a part of an import or an export, or else comes before the job, and so reads no result. */
function isHarmless(place: Place): boolean {
  const { script, node } = place;
  const { parents } = outlineOf(script);
  const ancestors = ancestorsOf(node, parents);
  const isExport = (outer: Node): boolean =>
    /^(Import|Export)Specifier$/.test(outer.type) ||
    (outer.type === 'AssignmentExpression' &&
      /\bexports\b/.test(textOf(script).slice(startOf(outer), startOf(outer.right))) &&
      !ancestors.some(isFunction)) ||
    /^(_+export|.*exportName__|defineProperty)$/.test(receiverOf(outer, parents));
  if (ancestors.some(isExport)) return true;
  const fn = functionAround(place);
  if (ancestors.some(({ type }) => /^(For|While|DoWhile)/.test(type))) return false;
  const visit = visitsTo([script.url, script.path]).find(
    ({ offset, isCurrent }) => isCurrent && functionAt(script, offset) === fn,
  );
  return visit === undefined ? false : endOf(node) <= visit.offset;
}

/** Every mention of the variable, in its own script and in those that import it. */
function mentionsOf(variable: Variable, key: string | undefined): Place[] {
  const { script } = variable.closure;
  const declaration = declarationOfVariable(variable);
  const isNamed = (node: Node): boolean => node.type === 'MemberExpression' && keyOf(node) === key;
  const own = (declaration?.references ?? [])
    .filter(({ init }) => !init)
    .map(({ identifier }) => ({ script, node: identifier as Node }));
  const definition = declaration && definitionOfVariable(script, declaration, key === undefined ? [] : [key]);
  const name = key ?? variable.name;
  const origin = definition?.kind === 'expression' ? definition.node : undefined;
  const elsewhere = userScripts()
    .filter(
      (other) => (other !== script || key !== undefined || declaration === undefined) && textOf(other).includes(name),
    )
    .flatMap((other) => {
      const { parents, scopes } = outlineOf(other);
      const references = scopes.scopes.flatMap((scope) => scope.references).filter(({ init }) => !init);
      const nodes = [...parents.keys()].filter(({ type }) => type === 'MemberExpression');
      const imported = references.filter(
        ({ resolved }) =>
          resolved?.defs[0]?.type === 'ImportBinding' ||
          lastNameOf(resolved?.identifiers[0] ?? nodes[0] ?? scopes.scopes[0].block) === name ||
          !resolved,
      );
      return [
        ...imported.map(({ identifier }) => identifier as Node),
        ...nodes.filter((node) => lastNameOf(node) === name),
      ]
        .map((node) => ({ script: other, node }))
        .filter((place) => {
          const found = definitionOf(place);
          // A variable that is assigned to has no one definition, so it is known by its name.
          if (origin === undefined) return found?.kind !== 'expression' && lastNameOf(place.node) === name;
          return found?.kind === 'expression' && found.node === origin && found.path.length === 0;
        });
    });
  return key === undefined
    ? [...own, ...elsewhere]
    : elsewhere.filter(({ node }) => node.type === 'Identifier' || isNamed(node));
}

/**
 * What the rest of the program does with a captured variable, or with the export `key` of a captured module.
 * It is undefined where that cannot be seen, as for a parameter, whose value the caller has too.
 */
export function outsideUsesOf(variable: Variable, key: string | undefined, shipped: Closure[]): Use[] | undefined {
  if (variable.name === THIS || declarationOfVariable(variable)?.defs[0]?.type === 'Parameter') return undefined;
  const isShipped = ({ script, node }: Place): boolean =>
    shipped.some(
      ({ script: own, offset, analysis }) =>
        own === script && startOf(node) >= offset && startOf(node) < offset + analysis.text.length,
    );
  return mentionsOf(variable, key)
    .filter((place) => !isShipped(place) && !isHarmless(place))
    .map(({ script, node }) => useOf(node, outlineOf(script).parents))
    .filter(({ action }) => action !== 'write');
}
