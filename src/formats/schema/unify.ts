// Finds the one schema that all the files of a read are read in, or says which two files disagree.
import { FiresteelError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import {
  finerUnit,
  integerKind,
  integerOf,
  MAX_PRECISION,
  NULL,
  type Scalar,
  type Struct,
  showColumn,
  showType,
  type Type,
} from './types.js';

/** The files that have one schema. */
export interface FileSchema {
  schema: Struct;
  paths: string[];
}

export interface Unifying {
  /** Whether columns of different names are always different columns, even `status` and `Status`. */
  trustsNames?: boolean;
  /** Whether the user chose the columns, and so the spelling of their names. */
  hasChosenColumns?: boolean;
  /** Whether types have to be the same, apart from how fine a timestamp is. */
  isStrict?: boolean;
  /** What to advise when files disagree, in place of reading them apart. */
  remedy?: string;
}

/** What one file has in a column. */
interface Source<T = Type> {
  type: T;
  file: string;
}

export const READ_APART = 'Read them apart, map their rows to one form, and join them with union';

/** The same for names that differ only in case, spaces, underscores and the like. */
export function foldedName(name: string): string {
  return (
    name
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[\s_.\p{Cf}]|(?<=\p{L})-/gu, '') || name
  );
}

function isNumeric(type: Type): boolean {
  return type.kind === 'number' || type.kind === 'float32' || integerOf(type) !== undefined;
}

/** The narrowest type that holds the values of both. */
function widerOf(a: Type, b: Type): Scalar | undefined {
  const [first, second] = [integerOf(a), integerOf(b)];
  if (first !== undefined && second !== undefined) {
    const isSigned = first.isSigned || second.isSigned;
    const bits = [first, second].map((own) => (own.isSigned === isSigned ? own.bits : 2 * own.bits));
    const haveNumbers = first.bits < 64 && second.bits < 64;
    const most = Math.max(...bits);
    return { kind: haveNumbers && most > 32 ? 'number' : integerKind(Math.min(64, most), isSigned) };
  }
  if (a.kind === 'decimal' && b.kind === 'decimal') {
    const scale = Math.max(a.scale, b.scale);
    const needed = scale + Math.max(a.precision - a.scale, b.precision - b.scale);
    // Values seldom have that many digits, and a save checks each.
    return { kind: 'decimal', scale, precision: Math.min(needed, Math.max(MAX_PRECISION, a.precision, b.precision)) };
  }
  if (a.kind === 'timestamp' && b.kind === 'timestamp')
    return { kind: 'timestamp', unit: finerUnit(a.unit, b.unit), isLocal: a.isLocal && b.isLocal };
  if (showType(a) === showType(b)) return a as Scalar;
  if (isNumeric(a) && isNumeric(b)) return { kind: 'number' };
  const kinds = [a.kind, b.kind].sort().join();
  if (kinds === 'date,timestamp') return (a.kind === 'timestamp' ? a : b) as Scalar;
  return kinds === 'string,uuid' ? { kind: 'string' } : undefined;
}

function disagreement(message: string): FiresteelError {
  return new FiresteelError('BAD_INPUT', message);
}

function checkNames(sources: Source<Struct>[], fields: Map<string, Source[]>, path: string[], how: Unifying): void {
  const spellings: Map<string, string> = new Map();
  for (const name of fields.keys()) {
    const other = spellings.get(foldedName(name));
    spellings.set(foldedName(name), name);
    if (other === undefined || sources.some(({ type }) => type.fields.has(name) && type.fields.has(other))) continue;
    const [first, second] = [other, name].map(
      (own) => `${show(showColumn([...path, own]))} in ${fields.get(own)?.[0].file}`,
    );
    throw disagreement(
      `A column is spelt ${first}, and ${second}. ${how.remedy ?? `${READ_APART}. If they are two columns, set \`allowMissingColumns\``}.`,
    );
  }
}

function unifiedFields(sources: Source<Struct>[], path: string[], how: Unifying): Struct {
  const fields: Map<string, Source[]> = new Map();
  for (const { type, file } of sources) {
    for (const [name, field] of type.fields) {
      if (!fields.has(name)) fields.set(name, []);
      fields.get(name)?.push({ type: field, file });
    }
  }
  if (!how.trustsNames && !(how.hasChosenColumns && path.length === 0)) checkNames(sources, fields, path, how);
  return {
    kind: 'struct',
    fields: new Map(Array.from(fields, ([name, own]) => [name, unified(own, [...path, name], how)])),
  };
}

function unified(all: Source[], path: string[], how: Unifying): Type {
  const typed = all.filter(({ type }) => type.kind !== 'null');
  const sources = typed.filter(({ type }) => !type.isEmpty);
  if (sources.length === 0) return (typed.find(({ type }) => type.kind !== 'string') ?? typed[0])?.type ?? NULL;
  let { type } = sources[0];
  for (const other of sources) {
    const wider = widerOf(type, other.type);
    if (wider === undefined || (how.isStrict && showType(type) !== showType(other.type))) {
      const [first, second] = [sources[0], other].map((own) => `${showType(own.type)} in ${own.file}`);
      throw disagreement(`The column ${showColumn(path)} is ${first}, and ${second}. ${how.remedy ?? READ_APART}.`);
    }
    type = wider;
  }
  const inner = (part: 'item' | 'key' | 'value'): Type =>
    unified(
      sources.map(({ type: own, file }) => ({ type: Reflect.get(own, part), file })),
      [...path, '[]'],
      how,
    );
  if (type.kind === 'list') return { kind: 'list', item: inner('item') };
  if (type.kind === 'map') return { kind: 'map', key: inner('key'), value: inner('value') };
  return type.kind === 'struct' ? unifiedFields(sources as Source<Struct>[], path, how) : type;
}

/** Every column that any of the files has, in a type that holds the values of them all. */
export function unifiedSchema(schemas: FileSchema[], how: Unifying): Struct {
  return unifiedFields(
    schemas.map(({ schema, paths }) => ({ type: schema, file: paths[0] })),
    [],
    how,
  );
}

/** A header may add columns to another. If each has one that the other lacks, one may have been renamed, or be a row. */
export function checkHeadersNest(schemas: FileSchema[]): void {
  const [widest, ...others] = schemas.toSorted((a, b) => b.schema.fields.size - a.schema.fields.size);
  const onlyIn = (own: FileSchema, other: FileSchema): string | undefined =>
    [...own.schema.fields.keys()].find((name) => !other.schema.fields.has(name));
  const odd = others.find((own) => onlyIn(own, widest) !== undefined);
  if (odd === undefined) return;
  throw disagreement(
    `The headers differ: ${widest.paths[0]} has ${show(onlyIn(widest, odd))}, and ${odd.paths[0]} has ` +
      `${show(onlyIn(odd, widest))}. ${READ_APART}. ` +
      'If they are different columns, which are null where a file lacks them, set `allowMissingColumns`.',
  );
}
