// Finds the mentions of a variable, in its own script and in those that import it.
import type { Variable as Declaration } from 'eslint-scope';
import type { Node } from 'estree';
import type { Script } from '../scripts.js';
import { ancestorsOf, isFunction, lastNameOf, receiverOf } from '../syntax.js';
import { namedImportOf } from './declarations.js';
import { type Definition, definitionOf } from './definitions.js';
import { outlineOf, type Place, sourceAt } from './outline.js';

const EXPORTERS = /^(_+export|.*exportName__|defineProperty|d)$/;

export function isImportOrExport({ script, node }: Place): boolean {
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

/** The mentions in a script of what another module exports as `name`, or under an alias. */
export function importedMentions(script: Script, name: string, origin: Definition | undefined): Place[] {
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

export function ownMentions(script: Script, declaration: Declaration | undefined): Place[] {
  return (declaration?.references ?? [])
    .filter(({ init }) => !init)
    .map(({ identifier }) => ({ script, node: identifier as Node }));
}
