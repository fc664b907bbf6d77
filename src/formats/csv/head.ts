// Reads the start of a CSV file: finds its delimiter and its header, and refuses what it would otherwise misread.
import type { CsvFileOptions } from '../../api/files.js';
import { KB, show } from '../../common/text.js';
import { unreadable } from '../../io/unreadable.js';
import { guardRemover } from './formulas.js';
import { type Dialect, endOfLine, FAULT, INCOMPLETE, Scanner } from './scanner.js';
import type { TextWindow } from './window.js';

const USUAL_DELIMITERS: string[] = [',', ';', '\t', '|'];
const SAMPLE_LENGTH = 32 * KB;
const SAMPLE_RECORDS = 20;

export interface Head {
  scanner: Scanner;
  /** Missing when rows are arrays. */
  names: string[] | undefined;
  /** How many cells a row has. */
  width: number;
}

/** The first records of `text` that have anything in them. A faulty one has no cells. */
function sampleOf(text: string, isLast: boolean, dialect: Dialect): string[][] {
  const scanner = new Scanner(dialect);
  const records: string[][] = [];
  for (
    let at = 0;
    at !== INCOMPLETE && at < text.length && records.length < SAMPLE_RECORDS;
    at = scanner.next(text, at, isLast)
  ) {
    const end = scanner.scan(text, at, isLast);
    if (end === FAULT) records.push([]);
    else if (end !== INCOMPLETE && !scanner.isBlank()) records.push(scanner.cells.slice(0, scanner.count));
  }
  return records;
}

function isRegular(records: string[][]): boolean {
  return records.length > 0 && records.every(({ length }) => length > 1 && length === records[0].length);
}

function delimiterOf(path: string, samples: Map<string, string[][]>): string {
  const dividing = [...samples].filter(([, [first = []]]) => first.length > 1);
  const regular = dividing.filter(([, records]) => isRegular(records));
  if (regular.length > 1) {
    const choices = regular.map(([delimiter]) => show(delimiter)).join(' or ');
    throw unreadable(path, `could have ${choices} between its cells. Say which with the \`delimiter\` option`);
  }
  return (regular[0] ?? dividing.sort(([, a], [, b]) => b[0].length - a[0].length)[0])?.[0] ?? ',';
}

/** A title has fewer cells than the rows below it, or is one cell that a spreadsheet has padded. */
function checkForTitle(path: string, own: string[][], samples: string[][][]): void {
  const [first = [], ...rest] = own;
  const widthOf = (record: string[]): number => record.findLastIndex((cell) => cell !== '') + 1;
  const isPadded = first.length > 1 && widthOf(first) === 1 && rest.some((record) => widthOf(record) > 1);
  const isNarrow = rest.length > 2 && rest.every((record) => widthOf(record) > first.length);
  // With one cell, it does not even tell which delimiter the table has.
  const isMostlyTable = ([, ...below]: string[][]): boolean =>
    below.some(
      ({ length }) => length > 1 && 2 * below.filter((other) => other.length === length).length >= below.length,
    );
  if (!isPadded && !isNarrow && !(first.length === 1 && samples.some(isMostlyTable))) return;
  const single =
    first.length === 1 ? `. If it has only one column, set \`delimiter: '${isMostlyTable(own) ? '\\t' : ','}'\`` : '';
  const remedy = `Set \`skipLines\` to the number of lines above the header${single}`;
  throw unreadable(path, `starts with ${show(first[0])}, which looks like a title and not a header. ${remedy}`);
}

/** The first records by each delimiter. The same part of the file is looked at, however it came in pieces. */
function samplesOf(window: TextWindow, dialects: Dialect[]): Map<string, string[][]> {
  for (let length = SAMPLE_LENGTH; ; length *= 4) {
    const text = window.peek(length);
    const isAll = text.length < length;
    const samples = new Map(dialects.map((dialect) => [dialect.delimiter, sampleOf(text, isAll, dialect)]));
    if (isAll || [...samples.values()].every((records) => records.length > 0)) return samples;
  }
}

function namesOf(path: string, cells: string[], { escapeFormulas = true }: CsvFileOptions): string[] {
  const names = cells
    .slice(0, cells.findLastIndex((cell) => cell !== '') + 1)
    .map(escapeFormulas ? guardRemover(path) : String);
  const seen: Set<string> = new Set();
  const repeated = names.find((name) => seen.size === seen.add(name).size);
  if (repeated === undefined) return names;
  const fault = repeated === '' ? 'more than one column with no name' : `a duplicate column, ${show(repeated)}`;
  const remedy = 'If a title is above it, set `skipLines`. Otherwise give the names in `header`, with `skipLines: 1`';
  throw unreadable(path, `has ${fault} in its header. ${remedy}`);
}

/** Leaves the window at the first row of data. */
export function readHead(path: string, window: TextWindow, options: CsvFileOptions): Head {
  const { header = true, skipLines = 0, quote = '"', escape: escaper = quote } = options;
  for (let left = skipLines; left > 0 && !(window.isLast && window.at === window.text.length); left--)
    window.at = window.complete(endOfLine);
  // Excel reads a first line such as `sep=;` as an instruction.
  const [hint = '', hinted] = /^sep=([^\r\n])(?:\r\n?|\n)/i.exec(window.peek(8)) ?? [];
  window.at += hint.length;
  const given = options.delimiter ?? hinted;
  const dialectFor = (delimiter: string, trim = true): Dialect => ({ delimiter, quote, escape: escaper, trim });
  const samples = samplesOf(
    window,
    (given === undefined ? USUAL_DELIMITERS : [given]).map((choice) => dialectFor(choice)),
  );
  const delimiter = given ?? delimiterOf(path, samples);
  if (header !== true)
    return {
      scanner: new Scanner(dialectFor(delimiter, options.trim ?? false)),
      names: header ? [...header] : undefined,
      width: header ? header.length : (samples.get(delimiter)?.[0]?.length ?? 0),
    };
  checkForTitle(path, samples.get(delimiter) ?? [], [...samples.values()]);

  const trimming = new Scanner(dialectFor(delimiter, options.trim ?? true));
  let end: number;
  for (; ; window.at = end) {
    end = window.complete((text, at, isLast) => trimming.scan(text, at, isLast));
    if (end === FAULT)
      throw unreadable(
        path,
        "has a quote in its header that is not closed, or has text after it. Mend it, or set `quote: ''`",
      );
    if (!trimming.isBlank() || end === window.at) break;
  }
  const [, ...afterDelimiters] = window.text.slice(window.at, end).split(delimiter);
  const isPadded = afterDelimiters.length > 0 && afterDelimiters.every((cell) => cell.startsWith(' '));
  window.at = end;
  const names = namesOf(path, trimming.cells.slice(0, trimming.count), options);
  return { scanner: new Scanner(dialectFor(delimiter, options.trim ?? isPadded)), names, width: names.length };
}
