// A Matrix Market file as a graph. It has a banner, comments, a size line, and then `row column value` for each entry.
import { unreadable } from '../../io/unreadable.js';
import type { ReadContext } from '../format.js';
import { BadLine, badLineError, decimalIn, parseLines } from './parsed-lines.js';
import { linesOf } from './reader.js';
import type { TextFile } from './text-file.js';

export interface MatrixHeader {
  /** The number of rows, and of columns. */
  size: number;
  entries: number;
  /** How many numbers an entry has after its row and its column. */
  numbers: number;
  /** What an entry is multiplied by to give the one across the diagonal, if the file leaves those out. */
  mirror: number | undefined;
  /** The lines up to the end of the size line. */
  lineCount: number;
}

export type Entry = { srcId: number; dstId: number; attr: number };

/** Some collections write it with one `%`. */
export const BANNER: RegExp = /^\s*%+\s*MatrixMarket\s/i;
const NO_DATA = /^\s*(%|$)/;
const NUMBERS = new Map(
  Object.entries({ pattern: 0, real: 1, double: 1, integer: 1, 'unsigned-integer': 1, complex: 2 }),
);
const MIRRORS = new Map(Object.entries({ general: undefined, symmetric: 1, hermitian: 1, 'skew-symmetric': -1 }));

/** The lines of a range, without counting their bytes as the task's input. */
function* peekLines(text: TextFile, from: number, context: ReadContext): Generator<string> {
  for (const lines of linesOf(text, [from, text.file.size], { ...context, onBytes() {} })) yield* lines;
}

function kindOf(banner: string): Pick<MatrixHeader, 'numbers' | 'mirror'> {
  const [object, format, field, symmetry = 'general'] = banner.replace(BANNER, '').toLowerCase().trim().split(/\s+/);
  if (format === 'array')
    throw new BadLine("is that of Matrix Market's dense array format. Save the matrix in its coordinate format");
  const numbers = NUMBERS.get(field);
  if (object === 'matrix' && format === 'coordinate' && numbers !== undefined && MIRRORS.has(symmetry))
    return { numbers, mirror: MIRRORS.get(symmetry) };
  throw new BadLine('should be such as "%%MatrixMarket matrix coordinate real general"');
}

function sizesOf(line: string): Pick<MatrixHeader, 'size' | 'entries'> {
  const [rows, columns, entries] = /^\s*(\d+)\s+(\d+)\s+(\d+)\s*$/.exec(line)?.slice(1).map(Number) ?? [];
  if (entries === undefined) throw new BadLine('should have the numbers of rows, columns and entries');
  if (rows === columns) return { size: rows, entries };
  const remedy = 'If row 1 and column 1 are one vertex, give both the larger size. If not, use Graph.fromEdges';
  throw new BadLine(`is the size of a matrix that is not square. ${remedy}, with other ids for the columns`);
}

/** It gives nothing for a file that is not Matrix Market. */
export function matrixHeaderOf(text: TextFile, context: ReadContext): MatrixHeader | undefined {
  const { path } = text.file;
  if (!BANNER.test(new TextDecoder(text.encoding).decode(text.head))) {
    if (!/\.mtx(\.\w+)?$/i.test(path)) return undefined;
    const remedy = 'Start it with one such as "%%MatrixMarket matrix coordinate real general"';
    throw unreadable(path, `has no Matrix Market banner. ${remedy} or, if it has no size line, rename it`);
  }
  let kind: ReturnType<typeof kindOf> | undefined;
  let lineCount = 0;
  for (const line of peekLines(text, 0, context)) {
    lineCount++;
    try {
      if (kind === undefined) kind = line.trim() === '' ? undefined : kindOf(line);
      else if (!NO_DATA.test(line)) return { ...kind, ...sizesOf(line), lineCount };
    } catch (error) {
      throw badLineError(path, lineCount, line, (error as BadLine).message);
    }
  }
  throw unreadable(path, 'ends before its size line. Copy it again');
}

function entryOf(line: string, { size, numbers }: MatrixHeader, weighted: boolean): Entry {
  const cells = line.trim().split(/\s+/).map(decimalIn);
  // Some files that are marked as patterns have values all the same.
  if (cells.length < 2 + numbers || cells.includes(undefined))
    throw new BadLine(`should have a row, a column${['', ' and a value', ' and two numbers'][numbers]}`);
  const [srcId, dstId, value = 1] = cells as number[];
  const isInside = (id: number): boolean => Number.isInteger(id) && id >= 1 && id <= size;
  if (!isInside(srcId) || !isInside(dstId)) throw new BadLine(`has a row or a column that is not from 1 to ${size}`);
  return { srcId, dstId, attr: weighted ? value : 1 };
}

/** The task that has the start of the file counts the entries of all of it, so that one which is cut short is refused. */
export function* matrixEntries(
  text: TextFile,
  header: MatrixHeader,
  range: [number, number],
  weighted: boolean,
  context: ReadContext,
): Generator<Entry[]> {
  const [{ path, size }, [from, to], { mirror, lineCount }] = [text.file, range, header];
  if (weighted && header.numbers > 1)
    throw unreadable(path, 'has complex values, which are no weights. Leave out `weighted`');
  let toSkip = from === 0 || from < text.offsetOfLine(lineCount) ? lineCount - text.linesBefore(from) : 0;
  let count = 0;
  yield* parseLines<Entry>(text, range, context, (line, rows) => {
    if (toSkip-- > 0 || NO_DATA.test(line)) return;
    count++;
    const entry = entryOf(line, header, weighted);
    rows.push(entry);
    if (mirror !== undefined && entry.srcId !== entry.dstId)
      rows.push({ srcId: entry.dstId, dstId: entry.srcId, attr: weighted ? mirror * entry.attr : 1 });
  });
  if (from > 0) return;
  for (const line of to < size ? peekLines(text, to, context) : []) if (toSkip-- <= 0 && !NO_DATA.test(line)) count++;
  if (count !== header.entries)
    throw unreadable(
      path,
      `has ${count} entries, and its size line says ${header.entries}. Copy it again, or correct that line`,
    );
}
