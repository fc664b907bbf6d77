// Rows as JSON. `JSON.stringify` turns NaN into null and a Map into {}, and throws on a bigint, so it gets only rows
// that have nothing of the kind.
import { isoTextOf, PreciseDate } from '../../codec/precise-date.js';
import { show } from '../../common/text.js';
import type { Emit, RowWriter } from '../format.js';
import { badColumn } from '../refusals.js';
import { LineWriter, type TextOutput } from '../text/writer.js';

const MAX_DEPTH = 500;
/** Follows an array that is the only row of a single file, which would otherwise be read as a file of its items. */
export const LONE_ROW_END = '\t';

/** A larger one is written with an exponent, so that it is not read back as a bigint. */
function isOrdinary(value: number): boolean {
  return Math.abs(value) <= Number.MAX_SAFE_INTEGER && !Object.is(value, -0);
}

function isPlainJson(value: unknown, depth: number): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true;
  if (typeof value === 'number') return isOrdinary(value);
  if (typeof value !== 'object' || depth > MAX_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isPlainJson(item, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const name in value) if (!isPlainJson((value as Record<string, unknown>)[name], depth + 1)) return false;
  return true;
}

function jsonOf(value: unknown, path: string[]): string {
  if (path.length > MAX_DEPTH)
    throw badColumn(path, `refers to itself, or is nested over ${MAX_DEPTH} deep`, 'Use saveAsObjectFile.');
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return JSON.stringify(value);
  if (typeof value === 'bigint') return String(value);
  if (value === undefined && path.length > 0) return 'null';
  if (Object.is(value, -0)) return '-0.0';
  if (typeof value === 'number' && Number.isFinite(value))
    return isOrdinary(value) ? String(value) : value.toExponential();
  if (Array.isArray(value)) return `[${Array.from(value, (item) => jsonOf(item, [...path, '[]']))}]`;
  if (value instanceof Date && PreciseDate.nanosOf(value) !== 0) return `"${isoTextOf(value)}"`;
  const { toJSON } = (typeof value === 'object' && !ArrayBuffer.isView(value) ? value : {}) as { toJSON?: unknown };
  if (typeof toJSON === 'function' && !(value instanceof Date && Number.isNaN(value.getTime()))) {
    const replaced = toJSON.call(value);
    if (replaced !== value) return jsonOf(replaced, typeof replaced === 'object' ? [...path, 'toJSON()'] : path);
  }
  if (Object.prototype.toString.call(value) === '[object Object]') {
    const entries = Object.entries(value as object).filter(([, item]) => item !== undefined);
    return `{${entries.map(([name, item]) => `${JSON.stringify(name)}:${jsonOf(item, [...path, name])}`)}}`;
  }
  throw badColumn(
    path,
    `has ${show(value)}, which JSON cannot hold`,
    'Map it to null, a string, an array or a plain object.',
  );
}

export function toJson(row: unknown): string {
  return isPlainJson(row, 0) ? JSON.stringify(row) : jsonOf(row, []);
}

export function loadJsonWriter(output: TextOutput & { isSingleFile: boolean }): (emit: Emit) => RowWriter {
  return (emit) => {
    const lines = new LineWriter(emit, output, String);
    /** The latest line. It waits, in case it is the only one. */
    let held: string | undefined;
    let count = 0;
    return {
      add(row) {
        if (held !== undefined) lines.add(held);
        held = toJson(row);
        count++;
      },
      finish() {
        if (held !== undefined)
          lines.add(output.isSingleFile && count === 1 && held[0] === '[' ? held + LONE_ROW_END : held);
        lines.finish();
      },
    };
  };
}
