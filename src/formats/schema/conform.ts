// Changes the rows of a file whose schema is not that of the whole read. The driver works out what has to change, and
// a task does it.
import { isPlainObject, setOwn } from '../../codec/objects.js';
import { NANOS_PER_MS } from '../../codec/precise-date.js';
import type { ValueChange } from '../../io/splits.js';
import { unreadable } from '../../io/unreadable.js';
import { integerOf, showColumn, type Type } from './types.js';
import { READ_APART } from './unify.js';

type Change = (value: never) => unknown;

/** What turns a value of the type `own` into one of `shared`, or `undefined` if it is one already. */
export function changeOf(own: Type, shared: Type, hasBigintTimestamps: boolean): ValueChange | undefined {
  const inner = (from: Type, to: Type): ValueChange | undefined => changeOf(from, to, hasBigintTimestamps);
  if (own.isEmpty || own.kind === 'null') return undefined;
  if (own.kind === 'struct' && shared.kind === 'struct') {
    const missing = [...shared.fields.keys()].filter((name) => !own.fields.has(name));
    const fields = [...own.fields].flatMap(([name, type]): [string, ValueChange][] => {
      const change = inner(type, shared.fields.get(name) as Type);
      return change === undefined ? [] : [[name, change]];
    });
    return missing.length + fields.length === 0 ? undefined : { to: 'struct', missing, fields };
  }
  if (own.kind === 'list' && shared.kind === 'list') {
    const item = inner(own.item, shared.item);
    return item && { to: 'list', item };
  }
  if (own.kind === 'map' && shared.kind === 'map') {
    const [key, value] = [inner(own.key, shared.key), inner(own.value, shared.value)];
    return (key ?? value) && { to: 'map', key, value };
  }
  if (own.kind === 'decimal' && shared.kind === 'decimal' && own.scale < shared.scale)
    return { to: 'decimal', suffix: `${own.scale > 0 ? '' : '.'}${'0'.repeat(shared.scale - Math.max(0, own.scale))}` };
  if (own.kind === 'date' && shared.kind === 'timestamp' && hasBigintTimestamps) return { to: 'nanos' };
  const [isBigint, needsBigint] = [own, shared].map((type) => integerOf(type)?.bits === 64);
  return isBigint === needsBigint ? undefined : { to: needsBigint ? 'bigint' : 'number' };
}

function changerOf(file: string, change: ValueChange, path: string[]): Change {
  const inner = (own: ValueChange | undefined, step = '[]'): ((value: unknown) => unknown) => {
    const changer = own && changerOf(file, own, [...path, step]);
    return (value) => (value === null || changer === undefined ? value : changer(value as never));
  };
  switch (change.to) {
    case 'bigint':
      return BigInt;
    case 'number':
      return (value: bigint) => {
        if (BigInt(Number(value)) === value) return Number(value);
        const fault = `has ${value} in the column ${showColumn(path)}, where another file has floats, and no number is exactly that`;
        throw unreadable(file, `${fault}. ${READ_APART}`);
      };
    case 'nanos':
      return (date: Date) => BigInt(date.getTime()) * BigInt(NANOS_PER_MS);
    case 'decimal':
      return (text: string) => text + change.suffix;
    case 'list': {
      const item = inner(change.item);
      return (items: unknown[]) => items.map(item);
    }
    case 'map': {
      const [key, value] = [inner(change.key), inner(change.value)];
      return (map: Map<unknown, unknown>) => new Map(Array.from(map, (entry) => [key(entry[0]), value(entry[1])]));
    }
    case 'struct': {
      const fields = change.fields.map(([name, own]) => ({ name, changer: inner(own, name) }));
      return (record: Record<string, unknown>) => {
        for (const { name, changer } of fields) record[name] = changer(record[name]);
        for (const name of change.missing) if (!Object.hasOwn(record, name)) setOwn(record, name, null);
        return record;
      };
    }
  }
}

export function* conformed(batches: Iterable<unknown[]>, file: string, change: ValueChange): Generator<unknown[]> {
  const changeRow = changerOf(file, change, []);
  for (const rows of batches) {
    for (const row of rows) if (isPlainObject(row)) changeRow(row as never);
    yield rows;
  }
}
