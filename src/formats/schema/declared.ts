// Joins the user's `schema`, which may name only some columns, to the types that were found in the rows.
import { closest } from '../../common/spelling.js';
import { badColumn } from '../refusals.js';
import { NULL, type Struct, type Type } from './types.js';

/** A declared column that no row has, beside a similar one that is not declared, is taken for a slip. */
function checkSpelling(found: Struct, declared: Struct, others: string[], path: string[]): void {
  for (const name of declared.fields.keys()) {
    const meant = found.fields.has(name) ? undefined : closest(name, others, Math.min(2, Math.floor(name.length / 4)));
    // `address1` and `address2` are two columns.
    if (meant === undefined || meant.replace(/\d/g, '') === name.replace(/\d/g, '')) continue;
    const remedy = `Mend its spelling or, if they are two columns, give ${meant} a type as well.`;
    throw badColumn([...path, name], `is in the \`schema\` and in no row, while the rows have ${meant}`, remedy);
  }
}

export function withDeclared(found: Type, declared: Type, path: string[] = []): Type {
  const inner = [...path, '[]'];
  // The unit is as fine as the values need.
  if (found.kind === 'timestamp' && declared.kind === 'timestamp') return found;
  if (found.kind === 'list' && declared.kind === 'list')
    return { ...found, item: withDeclared(found.item, declared.item, inner) };
  if (found.kind === 'map' && declared.kind === 'map') {
    const [key, value] = [
      withDeclared(found.key, declared.key, inner),
      withDeclared(found.value, declared.value, inner),
    ];
    return { ...found, key, value };
  }
  if (found.kind !== 'struct' || declared.kind !== 'struct') return declared;
  const others = [...found.fields.keys()].filter((name) => !declared.fields.has(name));
  checkSpelling(found, declared, others, path);
  // A schema that names every column also gives their order.
  const fields = new Map(others.length === 0 ? [] : found.fields);
  for (const [name, type] of declared.fields)
    fields.set(name, withDeclared(found.fields.get(name) ?? NULL, type, [...path, name]));
  return { kind: 'struct', fields };
}
