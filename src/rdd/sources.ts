// The recipes of RDDs that have no parent, and read no files.
import { createRequire } from 'node:module';
import type { Table } from 'apache-arrow';
import type { SourceOptions } from '../api/rows.js';
import { type Call, CapturingClassTable } from '../closure/capture.js';
import type { Shipment } from '../closure/parcel.js';
import { decodeRows, encodeRows } from '../codec/batch.js';
import { boundaryOf } from '../plan/partitions.js';
import type { Block } from '../storage/block.js';
import { badArgument, checkPartitions } from './arguments.js';
import type { Recipe } from './lineage.js';

/** What a collection has become. It holds no reference to the user's own. */
interface Encoded {
  splits: Block[];
  shipments: Shipment[];
}

/** Without `numPartitions`, each row is a partition. */
function encode(call: Call, collection: Iterable<unknown>, numPartitions?: number): Encoded {
  if (typeof collection?.[Symbol.iterator] !== 'function')
    throw badArgument(call, 'an array or another iterable', collection);
  const classes = new CapturingClassTable(call);
  // A generator may yield the same object again and again, changed, so each row is copied as it comes.
  const rows = Array.isArray(collection) ? collection : decodeRows(encodeRows(collection, classes), classes);
  const count = numPartitions ?? (rows.length === 0 ? 0 : checkPartitions(call, rows.length));
  const splits = Array.from({ length: count }, (_, i): Block => {
    const batches = encodeRows(
      rows.slice(boundaryOf(i, rows.length, count), boundaryOf(i + 1, rows.length, count)),
      classes,
    );
    return { batches, sizeBytes: batches.reduce((sum, batch) => sum + batch.length, 0), digest: '' };
  });
  return { splits, shipments: classes.shipments };
}

function encodedRecipe(load: Encoded | (() => Promise<Encoded>)): Recipe {
  let encoded: Encoded;
  return {
    async shape() {
      encoded = typeof load === 'function' ? await load() : load;
      return { numPartitions: encoded.splits.length };
    },
    plan: () => ({ op: { kind: 'block' }, ...encoded }),
  };
}

/** The rows are encoded now, so later changes to the collection do not show, and tasks cannot change it. */
export function collectionRecipe(call: Call, collection: Iterable<unknown>, numPartitions: number): Recipe {
  return encodedRecipe(encode(call, collection, numPartitions));
}

/** A partition for each description, with that as its one row. */
export function descriptionsRecipe(
  call: Call,
  partitions: SourceOptions<unknown, unknown>['partitions'] | number,
): Recipe {
  if (typeof partitions === 'function') return encodedRecipe(async () => encode(call, await partitions()));
  return encodedRecipe(
    encode(call, typeof partitions === 'number' ? Array(checkPartitions(call, partitions)).keys() : partitions),
  );
}

export function rangeRecipe(call: Call, start: number, end: number, step: number, numPartitions: number): Recipe {
  for (const value of [start, end, step]) if (!Number.isFinite(value)) throw badArgument(call, 'finite numbers', value);
  if (step === 0) throw badArgument(call, 'a step that is not zero', step);
  let size = Math.max(0, Math.ceil((end - start) / step));
  if (!Number.isSafeInteger(size)) throw badArgument(call, 'a range of fewer than 2^53 numbers', size);
  // With a fractional step, rounding can put the last number at the end, which is not a part of the range.
  if (size > 0 && (start + (size - 1) * step - end) * Math.sign(step) >= 0) size--;
  return {
    shape: () => ({ numPartitions }),
    plan: () => ({ op: { kind: 'range', start, step, size } }),
  };
}

export function rowsOfTable(call: Call, table: Table): unknown[] {
  if (!Array.isArray(table?.schema?.fields) || !Array.isArray(table.batches))
    throw badArgument(call, 'an Arrow table', table);
  const names = table.schema.fields.map(({ name }) => name);
  if (new Set(names).size < names.length) throw badArgument(call, 'columns with different names', names);
  // A source is synchronous, and Arrow is too heavy to load before it is wanted.
  const { rowsOf }: typeof import('../formats/arrow/tables.js') = createRequire(import.meta.url)(
    '../formats/arrow/tables.js',
  );
  return rowsOf(table);
}
