// Finds the variables that several captured functions share and that one of them assigns to, and gives each a cell.
// V8 gives scopes no identity, so sharing is inferred from the source and from the scopes' other values.
import { Refusal } from '../codec/refusal.js';
import { declarationOfVariable, type Variable } from './closure.js';
import { readVariable } from './inspector.js';
import { isTopLevel, namedImportOf, witnessesOf } from './program/declarations.js';
import { userScripts } from './program/user-scripts.js';
import { textOf } from './scripts.js';

export class Cells {
  /** Goes up when a variable is assigned to or shared in a way that earlier decisions did not allow for. */
  version = 0;
  private readonly all: Variable[] = [];
  private readonly assigned: Variable[] = [];
  private hasSeenExports = false;

  add(variable: Variable): void {
    for (const other of variable.isAssigned ? this.all : this.assigned) {
      if (!isSameVariable(variable, other)) continue;
      variable.cell ??= other.cell ?? { value: variable.value };
      if (other.cell !== variable.cell) this.version++;
      other.cell = variable.cell;
    }
    this.all.push(variable);
    if (!variable.isAssigned) return;
    this.assigned.push(variable);
    if (this.hasSeenExports) this.version++;
  }

  /** The cell behind a property of a module's namespace, if a captured function assigns to that export. */
  ofExport(name: string, value: unknown): Variable['cell'] {
    this.hasSeenExports = true;
    const variable = this.assigned.find(
      (candidate) => Object.is(candidate.value, value) && isExportedAs(candidate, name),
    );
    if (variable === undefined) return undefined;
    if (variable.cell === undefined) this.version++;
    variable.cell ??= { value };
    return variable.cell;
  }
}

/** Whether `name` is the variable's own, or one that imports and exports give it, as in `{ count as total }`. */
function isExportedAs(variable: Variable, name: string): boolean {
  const names = new Set([variable.name]);
  for (const known of names) {
    if (known === name) break;
    const spelt = known.replaceAll('$', '\\$');
    // The second form is how compilers write an export.
    const renaming = new RegExp(
      `\\b${spelt}\\s+as\\s+([\\w$]+)|(?<![\\w$])([\\w$]+)"?[:,] ?\\(\\) ?=> ?(?:\\{ try \\{ return )?(?:[\\w$]+\\.)?${spelt}\\b`,
      'g',
    );
    for (const source of userScripts().map(textOf))
      for (const [, alias, key] of source.matchAll(renaming)) names.add(alias ?? key);
  }
  const declaration = names.has(name) ? declarationOfVariable(variable) : undefined;
  return declaration !== undefined && isTopLevel(variable.closure.script, declaration);
}

/** Throws a `Refusal` where there is no telling. */
function isSameVariable(a: Variable, b: Variable): boolean {
  if (!Object.is(a.value, b.value)) return false;
  if (a.scope === undefined || b.scope === undefined) return a.scope === b.scope && a.name === b.name;
  const [left, right] = [a.scope, b.scope];
  if (a.closure.script !== b.closure.script) {
    if (left.description === 'Script') return right.description === 'Script' && a.name === b.name;
    const [owner, reader] = a.isAssigned ? [a, b] : [b, a];
    const imported = reader.scope?.description === 'Module' ? namedImportOf(declarationOfVariable(reader)) : undefined;
    return imported !== undefined && isExportedAs(owner, imported.name);
  }
  if (a.name !== b.name) return false;
  const [declaration, other] = [declarationOfVariable(a), declarationOfVariable(b)];
  if (declaration?.defs[0]?.name.range?.[0] !== other?.defs[0]?.name.range?.[0]) return false;
  if (declaration === undefined || isTopLevel(a.closure.script, declaration)) return true;
  const agree = (name: string): boolean => Object.is(readVariable(left, name), readVariable(right, name));
  if (!Object.keys(left.object).every(agree)) return false;
  if (witnessesOf(declaration).some((name) => readVariable(left, name) !== undefined)) return true;
  // One function made twice, as by two calls of a factory, has a variable each time.
  if (a.closure.offset === b.closure.offset) return false;
  throw new Refusal(
    `two functions that may share the variable \`${a.name}\`, which one of them assigns to`,
    `Keep the value in an object that both use: \`const state = { ${a.name} }\`.`,
  );
}
