// Reads a format that has numbers on each line, and names the file and the line of any that is malformed.
import { FiresteelError } from '../../common/errors.js';
import { show } from '../../common/text.js';
import type { OpenFile } from '../../io/open-file.js';
import type { ReadContext } from '../format.js';
import { linesOf } from './reader.js';
import { TextFile } from './text-file.js';

/** What a parser throws. Its message goes on from "the line …". */
export class BadLine extends Error {}

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** The number, if the text is a finite one such as `-1.5e3`. */
export function decimalIn(text: string): number | undefined {
  const value = DECIMAL.test(text) ? Number(text) : NaN;
  return Number.isFinite(value) ? value : undefined;
}

/** Only a comment can hold anything but ASCII, so the encoding of that does not matter. */
export function asciiText(file: OpenFile): TextFile {
  return new TextFile(file, { encoding: 'utf-8', onBadBytes: 'replace' });
}

export function badLineError(path: string, number: number, line: string, problem: string): FiresteelError {
  return new FiresteelError('BAD_ROW', `${path}:${number}: the line ${show(line)} ${problem}.`);
}

/** `parse` adds to `rows` what a line gives. */
export function* parseLines<Row>(
  text: TextFile,
  range: [number, number],
  context: ReadContext,
  parse: (line: string, rows: Row[]) => void,
): Generator<Row[]> {
  let count = 0;
  for (const lines of linesOf(text, range, context)) {
    const rows: Row[] = [];
    for (const line of lines) {
      count++;
      try {
        parse(line, rows);
      } catch (error) {
        if (!(error instanceof BadLine)) throw error;
        throw badLineError(text.file.path, text.linesBefore(range[0]) + count, line, error.message);
      }
    }
    yield rows;
  }
}
