import { randomUUID } from 'node:crypto';
import type { BadRowOptions } from '../../api/files.js';
import { messageOf } from '../../common/errors.js';
import type { OpenFile } from '../../io/open-file.js';
import { unreadable } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import { badRowHandler } from '../text/bad-rows.js';
import type { Encoding } from '../text/decoder.js';
import { linesOf } from '../text/reader.js';
import { TextFile } from '../text/text-file.js';

/** Any integer that a number cannot hold has at least 16 digits. */
const LONG_INTEGER = /(?:^|[:,[\s])-?\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d/;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const TAG = randomUUID();

/** Parses valid JSON again, with bigints for the integers that `JSON.parse` would round. */
function parseExactly(line: string): unknown {
  const isLong = (token: string): boolean => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  const tagged = line.replace(TOKEN, (token) => (isLong(token) ? `"${TAG}${token}"` : token));
  return JSON.parse(tagged, (_, value) =>
    typeof value === 'string' && value.startsWith(TAG) ? BigInt(value.slice(TAG.length)) : value,
  );
}

export function parseJson(line: string): unknown {
  const row = JSON.parse(line);
  return LONG_INTEGER.test(line) ? parseExactly(line) : row;
}

export function* readJsonLines(
  file: OpenFile,
  start: number,
  end: number,
  options: Encoding & BadRowOptions,
  context: ReadContext,
): Generator<unknown[]> {
  const text = new TextFile(file, options);
  const range = text.linesIn(start, end);
  if (range === undefined) return;
  const onBadRow = badRowHandler(file.path, options, context);
  let count = 0;
  for (const lines of linesOf(text, range, context)) {
    const rows: unknown[] = [];
    for (const raw of lines) {
      count++;
      // Trimming also drops the byte order marks of files that have been joined.
      const line = raw.trim();
      try {
        if (line !== '') rows.push(parseJson(line));
      } catch (error) {
        if (count === 1 && range[0] === 0 && /^(\{|\[|\[\s*\{|\[.*,)$/.test(line)) {
          const remedy = "Convert it, as with `jq -c '.[]'`, or read it with wholeTextFiles and JSON.parse";
          throw unreadable(
            file.path,
            `is one JSON document over many lines, where JSON Lines has a value on each. ${remedy}`,
          );
        }
        onBadRow(rows, raw, `is not JSON (${messageOf(error)})`, () => text.linesBefore(range[0]) + count);
      }
    }
    yield rows;
  }
}
