// The recipes of RDDs that have no parent.
import type { Paths, TextFileOptions } from '../api/files.js';
import { type Call, CapturingClassTable } from '../closure/capture.js';
import type { Shipment } from '../closure/parcel.js';
import { decodeRows, encodeRows } from '../codec/batch.js';
import type { TextFormat } from '../io/line-splitter.js';
import { listFiles } from '../io/listing.js';
import { type FileRange, planSplits } from '../io/splits.js';
import { badArgument, checkChoice, checkOptions, checkPartitions, checkPath } from './arguments.js';
import type { Recipe } from './lineage.js';

/** The rows are encoded now, so later changes to the collection do not show, and tasks cannot change it. */
export function collectionRecipe(call: Call, collection: Iterable<unknown>, numPartitions: number): Recipe {
  if (typeof collection?.[Symbol.iterator] !== 'function')
    throw badArgument(call, 'an array or another iterable', collection);
  const classes = new CapturingClassTable(call);
  let rows = collection as unknown[];
  if (!Array.isArray(collection)) {
    // A generator may yield the same object again and again, changed, so each row is copied as it comes.
    rows = decodeRows(encodeRows(collection, classes), classes);
  }
  const boundary = (i: number): number => Math.floor((i * rows.length) / numPartitions);
  const splits = Array.from({ length: numPartitions }, (_, i) =>
    encodeRows(rows.slice(boundary(i), boundary(i + 1)), classes),
  );
  return storedRows(splits, classes.shipments);
}

/** A function of its own, so that the recipe does not keep the user's collection alive. */
function storedRows(splits: Uint8Array[][], shipments: Shipment[]): Recipe {
  return {
    shape: () => ({ numPartitions: splits.length }),
    plan: () => ({ op: { kind: 'rows' }, splits, shipments }),
  };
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
  try {
    return { encoding: new TextDecoder(encoding.replace(/^utf16/i, 'utf-16')).encoding, delimiter, onBadBytes };
  } catch {
    throw badArgument(call, "an `encoding` such as 'utf-8', 'windows-1252' or 'utf-16le'", encoding);
  }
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
