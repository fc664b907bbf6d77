// Values alone do not tell a DATE from a timestamp, or a DECIMAL from text, and a null tells nothing. So a save prefers
// the types of the files that the job read, and of the table that it adds to, wherever every value fits them.
import { kindOf } from './infer.js';
import { fitTest } from './scalars.js';
import { isScalar, NULL, type Struct, type Type } from './types.js';

export interface Preference {
  schema: Struct;
  /** Whether a value has to be read back as it was. Otherwise the number 5 fits an `int64`. */
  isExact: boolean;
}

/** Names a scalar column within a schema. */
type Place = string;

function placeIn(parent: Place, step: string | number): Place {
  return `${parent}/${JSON.stringify(step)}`;
}

/** Gives a function that looks at a row, and adds to `misfits` each column that cannot hold its value. */
export function misfitFinder({ schema, isExact }: Preference, misfits: Set<Place>): (row: unknown) => void {
  const finderOf = (type: Type, place: Place): ((value: unknown) => void) => {
    if (isScalar(type)) {
      const fits = fitTest(type, isExact);
      let hasMisfit = false;
      return (value) => {
        if (hasMisfit || value === null || value === undefined || fits(value)) return;
        hasMisfit = true;
        misfits.add(place);
      };
    }
    if (type.kind === 'struct') {
      const fields = Array.from(type.fields, ([name, field]) => ({
        name,
        find: finderOf(field, placeIn(place, name)),
      }));
      return (value) => {
        if (typeof value !== 'object' || value === null) return;
        for (const { name, find } of fields) if (Object.hasOwn(value, name)) find(Reflect.get(value, name));
      };
    }
    const findItem = finderOf(type.kind === 'list' ? type.item : type.value, placeIn(place, 1));
    const findKey = type.kind === 'map' ? finderOf(type.key, placeIn(place, 0)) : undefined;
    return (value) => {
      if (value === null || kindOf(value) !== type.kind) return;
      for (const [key, item] of (value as Map<unknown, unknown>).entries()) {
        findKey?.(key);
        findItem(item);
      }
    };
  };
  return finderOf(schema, '');
}

/** `found`, with the preferred type for each of its columns that has no misfit. */
export function withPreferred(found: Type, preferred: Type, misfits: Set<Place>, place: Place = ''): Type {
  const inner = (own: Type, other: Type, step: string | number): Type =>
    withPreferred(own, other, misfits, placeIn(place, step));
  // Text with no values in it is what writers make of a column whose type they cannot tell.
  if (preferred.kind === 'null' || (preferred.isEmpty && preferred.kind === 'string')) return found;
  if (found.kind === 'null') return preferred;
  if (isScalar(found) && isScalar(preferred)) return misfits.has(place) ? found : preferred;
  if (found.kind === 'list' && preferred.kind === 'list')
    return { ...found, item: inner(found.item, preferred.item, 1) };
  if (found.kind === 'map' && preferred.kind === 'map')
    return { ...found, key: inner(found.key, preferred.key, 0), value: inner(found.value, preferred.value, 1) };
  if (found.kind !== 'struct' || preferred.kind !== 'struct') return found;
  const fields = Array.from(found.fields, ([name, own]): [string, Type] => [
    name,
    inner(own, preferred.fields.get(name) ?? NULL, name),
  ]);
  return { ...found, fields: new Map(fields) };
}
