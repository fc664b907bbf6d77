// The edges of a graph, from lines of two ids and perhaps a weight, or from a Matrix Market file.
import type { OpenFile } from '../../io/open-file.js';
import type { ReadContext } from '../format.js';
import { BANNER, matrixEntries, matrixHeaderOf } from './matrix-market.js';
import { asciiText, BadLine, decimalIn, parseLines } from './parsed-lines.js';

export interface EdgeListFormat {
  ids: 'number' | 'bigint';
  weighted: boolean;
  /** The vertices are only those that a Matrix Market file declares, since some may have no edge. */
  gives: 'edges' | 'vertices';
}

type Id = number | bigint;
type Edge = { srcId: Id; dstId: Id; attr: number };

/** Two whole numbers, perhaps in quotes or with `.0`, and then any further columns. */
const LINE =
  /^\s*("?)(-?\d+)(?:\.0+)?\1(?:\s*([,;])\s*|\s+)("?)(-?\d+)(?:\.0+)?\4(?:\s*$|(?:\s*\3\s*|\s+)(?<![\d"])(.*)$)/;
const NOT_AN_EDGE = /^\s*([#%]|[\s,;]*$)/;
const BATCH_IDS = 10_000;

function idOf(text: string, { ids }: EdgeListFormat): Id {
  const id = ids === 'bigint' ? BigInt(text) : Number(text);
  if (ids === 'bigint' || Number.isSafeInteger(id)) return id;
  throw new BadLine("has an id that is too large for a number. Pass { ids: 'bigint' }");
}

/** `columns` are those after the ids. */
function weightIn(columns: string, delimiter: string | undefined): number {
  const cell = /^"([^"]*)"/.exec(columns)?.[1] ?? columns.split(delimiter ?? /\s/)[0];
  const weight = decimalIn(cell.trim());
  if (weight !== undefined) return weight;
  const remedy = 'For other forms, such as a decimal comma, read the file with csvFile and use Graph.fromEdges';
  throw new BadLine(`has no weight, such as 0.5, in its third column. ${remedy}`);
}

function addEdge(line: string, edges: Edge[], format: EdgeListFormat): void {
  const match = LINE.exec(line);
  if (match !== null) {
    const attr = format.weighted ? weightIn(match[6] ?? '', match[3]) : 1;
    edges.push({ srcId: idOf(match[2], format), dstId: idOf(match[5], format), attr });
  } else if (BANNER.test(line)) throw new BadLine('is a Matrix Market banner, which has to be the first of its file');
  else if (!NOT_AN_EDGE.test(line)) {
    const remedy = 'Start a heading with #, or read the file with csvFile and use Graph.fromEdgeTuples';
    throw new BadLine(`does not start with two whole numbers. ${remedy}`);
  }
}

export function* readEdgeList(
  file: OpenFile,
  start: number,
  end: number,
  format: EdgeListFormat,
  context: ReadContext,
): Generator<Edge[] | Id[]> {
  const text = asciiText(file);
  const header = matrixHeaderOf(text, context);
  const toId: (id: number) => Id = format.ids === 'bigint' ? BigInt : Number;
  if (format.gives === 'vertices') {
    // Each range of the file has its share of the ids.
    const [first, last] = [start, end].map((offset) => Math.floor((header?.size ?? 0) * (offset / file.size)));
    for (let from = first; from < last; from += BATCH_IDS)
      yield Array.from({ length: Math.min(BATCH_IDS, last - from) }, (_, i) => toId(from + i + 1));
    return;
  }
  const range = text.linesIn(start, end);
  if (range === undefined) return;
  if (header === undefined)
    yield* parseLines<Edge>(text, range, context, (line, edges) => addEdge(line, edges, format));
  else
    for (const entries of matrixEntries(text, header, range, format.weighted, context))
      yield entries.map(({ srcId, dstId, attr }) => ({ srcId: toId(srcId), dstId: toId(dstId), attr }));
}
