// Arrow has no checksums, and its library trusts every length and offset. A damaged one could make a list of two
// billion items, so they are checked against each other before a row is made.
import { type Data, DataType, type Field } from 'apache-arrow';

export function check(isSound: boolean, what: string): void {
  if (!isSound) throw new Error(`it has damaged ${what}`);
}

export function namesOf(fields: Field[]): string[] {
  check(
    fields.every(({ name }) => typeof name === 'string'),
    'names',
  );
  return fields.map(({ name }) => name);
}

/** Whether each of the first `count` offsets is at most the next, and all are from 0 to `limit`. */
function areOrdered(offsets: ArrayLike<number | bigint>, count: number, limit: number): boolean {
  for (let i = 0; i < count; i++) if (!(offsets[i] <= offsets[i + 1])) return false;
  return count === 0 || (offsets[0] >= 0 && offsets[count] <= limit);
}

/** The column has to have at least `needed` values. */
export function validate(data: Data, needed: number): void {
  const { type, length, values, valueOffsets: offsets, children } = data;
  check(length >= needed && data.nullCount <= length, 'lengths');
  if (DataType.isNull(type) || DataType.isUnion(type)) return;
  check(data.nullCount === 0 || 8 * data.nullBitmap.length >= length, 'nulls');
  if (offsets !== undefined) check(areOrdered(offsets, length, (children[0] ?? values).length), 'offsets');
  else if (children.length === 0)
    check(values.length >= (DataType.isBool(type) ? length / 8 : length * data.stride), 'lengths');
  const each = DataType.isStruct(type) ? 1 : DataType.isFixedSizeList(type) ? type.listSize : 0;
  for (const child of children) validate(child, each * length);
  for (const part of data.dictionary?.data ?? []) validate(part, 0);
}
