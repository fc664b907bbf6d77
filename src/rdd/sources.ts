// The recipes of RDDs that have no parent.
import type { Paths, TextFileOptions } from '../api/files.js';
import type { SourceOptions } from '../api/rows.js';
import { type Call, CapturingClassTable } from '../closure/capture.js';
import type { Shipment } from '../closure/parcel.js';
import { decodeRows, encodeRows } from '../codec/batch.js';
import type { TextFormat } from '../io/line-splitter.js';
import { listFiles } from '../io/listing.js';
import { type FileRange, planSplits } from '../io/splits.js';
import { boundaryOf } from '../plan/partitions.js';
import type { Block } from '../storage/block.js';
import { badArgument, checkChoice, checkEncoding, checkOptions, checkPartitions, checkPath } from './arguments.js';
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

function textFormatOf(call: Call, { encoding = 'utf-8', delimiter, onBadBytes = 'fail' }: TextFileOptions): TextFormat {
  if (delimiter !== undefined && (typeof delimiter !== 'string' || delimiter === '' || !delimiter.isWellFormed())) {
    throw badArgument(call, 'some text for `delimiter`', delimiter);
  }
  checkChoice(call, 'onBadBytes', onBadBytes, ['fail', 'replace']);
  return { encoding: checkEncoding(call, encoding), delimiter, onBadBytes };
}

export function textRecipe(call: Call, paths: Paths, options: TextFileOptions, parallelism: number): Recipe {
  checkOptions(call, options, ['minPartitions', 'encoding', 'delimiter', 'onBadBytes']);
  const minPartitions = checkPartitions(call, options.minPartitions);
  const format = textFormatOf(call, options);
  const names = [paths].flat().map((path) => checkPath(call, path));
  if (names.length === 0) throw badArgument(call, 'at least one path', paths);
  const cwd = process.cwd();
  let splits: FileRange[][] = [];
  return {
    detail: names.length > 3 ? `${names.slice(0, 3).join(', ')} and ${names.length - 3} more` : names.join(', '),
    async shape() {
      const files = await listFiles(names, cwd);
      splits = planSplits(files, minPartitions, parallelism);
      return { numPartitions: splits.length, files: files.map(({ path }) => path) };
    },
    plan: () => ({ op: { kind: 'text', format }, splits }),
  };
}
