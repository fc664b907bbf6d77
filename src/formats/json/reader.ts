// Reads a value from each line or, where the whole file is one array, its items.
import type { BadRowOptions } from '../../api/files.js';
import { MB } from '../../common/text.js';
import type { OpenFile } from '../../io/open-file.js';
import { unreadable } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import { badRowHandler, type OnBadRow } from '../text/bad-rows.js';
import type { Encoding } from '../text/decoder.js';
import { maxTextLengthOf } from '../text/line-splitter.js';
import { linesOf } from '../text/reader.js';
import { TextFile } from '../text/text-file.js';
import { ArraySplitter, itemsOf } from './array.js';
import { parseJson } from './parse.js';
import { LONE_ROW_END } from './writer.js';

/** A first line that is still going on after this much is taken for the whole file. */
const MAX_FIRST_LINE = MB;
const NAMED_LINES = /\.(jsonl|ndjson)(\.\w+)?$/i;
const NAMED_JSON = /\.json(\.\w+)?$/i;

/** Whether the file is one array, and not lines of which the first is an array. */
function isOneArray(text: TextFile): boolean {
  const { path, size } = text.file;
  if (!/^[\s\0]*(\[|$)/.test(text.head.toString('latin1', text.start))) return false;
  let start = '';
  for (const piece of text.pieces(0, size)) {
    start += piece;
    if (start.length > MAX_FIRST_LINE) break;
  }
  const [line] = start.trimStart().split(/[\r\n]/, 1);
  if (!line.startsWith('[')) return false;
  const splitter = new ArraySplitter(path, Infinity);
  splitter.push(line);
  const hasMoreLines = start.trim().length > line.length;
  // A line that is merely broken does not end as one of a formatted array does.
  if (splitter.after === undefined && hasMoreLines) return NAMED_JSON.test(path) || /[[{,}]\s*$/.test(line);
  if (hasMoreLines || NAMED_LINES.test(path) || splitter.after === LONE_ROW_END) return false;
  return NAMED_JSON.test(path) || /^\[\s*\{/.test(line);
}

function addRow(rows: unknown[], json: string, raw: string, onBadRow: OnBadRow, lineOf: () => number): void {
  try {
    rows.push(parseJson(json));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    onBadRow(rows, raw, `is not JSON (${error.message})`, lineOf);
  }
}

export function* readJsonLines(
  file: OpenFile,
  start: number,
  end: number,
  options: Encoding & BadRowOptions,
  context: ReadContext,
): Generator<unknown[]> {
  const text = new TextFile(file, options);
  const onBadRow = badRowHandler(file.path, options, context);
  if (isOneArray(text)) {
    if (start > 0) return;
    const pieces = text.pieces(0, file.size, context.onBytes);
    for (const items of itemsOf(file.path, pieces, maxTextLengthOf(context.heapBytes))) {
      const rows: unknown[] = [];
      for (const [item, line] of items) addRow(rows, item, item, onBadRow, () => line);
      yield rows;
    }
    return;
  }
  const range = text.linesIn(start, end);
  if (range === undefined) return;
  let count = 0;
  const lineOf = (): number => text.linesBefore(range[0]) + count;
  for (const lines of linesOf(text, range, context)) {
    const rows: unknown[] = [];
    for (const raw of lines) {
      // Trimming also drops the byte order marks of files that have been joined.
      const line = raw.trim();
      if (++count === 1 && range[0] === 0 && line === '{') {
        const remedy = 'Convert it, as with `jq -c .`, or read it with wholeTextFiles and JSON.parse';
        throw unreadable(file.path, `has a JSON object over many lines, where JSON Lines has one on each. ${remedy}`);
      }
      if (line !== '') addRow(rows, line, raw, onBadRow, lineOf);
    }
    yield rows;
  }
}
