// LIBSVM's lines: `label index:value …`, with an optional `qid:`, and a comment after `#`.
import { show } from '../../common/text.js';
import type { OpenFile } from '../../io/open-file.js';
import type { ReadContext } from '../format.js';
import { asciiText, BadLine, decimalIn, parseLines } from './parsed-lines.js';

export interface LibsvmFormat {
  size: number;
  /** The index of the first feature. */
  base: number;
}

type Row = { label: number; features: { size: number; indices: number[]; values: number[] } };

function malformed(token: string): never {
  throw new BadLine(`has ${show(token)}, and should be such as "1 3:0.5 7:-2"`);
}

function rowOf([label, ...tokens]: string[], { size, base }: LibsvmFormat): Row {
  const number = decimalIn(label) ?? malformed(label);
  const pairs = tokens
    .filter((token) => !token.startsWith('qid:'))
    .map((token) => [
      Number(/^\d+(?=:)/.exec(token)?.[0] ?? malformed(token)) - base,
      decimalIn(token.slice(token.indexOf(':') + 1)) ?? malformed(token),
    ])
    .sort((a, b) => a[0] - b[0]);
  for (const [i, [index]] of pairs.entries()) {
    if (index < 0) throw new BadLine('has the index 0. Pass { zeroBased: true }');
    if (index >= size) throw new BadLine(`has the index ${index + base}, and \`size\` is ${size}`);
    if (index === pairs[i - 1]?.[0]) throw new BadLine(`has the index ${index + base} twice`);
  }
  const features = { size, indices: pairs.map(([index]) => index), values: pairs.map(([, value]) => value) };
  return { label: number, features };
}

export function readLibsvm(
  file: OpenFile,
  start: number,
  end: number,
  format: LibsvmFormat,
  context: ReadContext,
): Iterable<Row[]> {
  const text = asciiText(file);
  const range = text.linesIn(start, end);
  if (range === undefined) return [];
  return parseLines<Row>(text, range, context, (line, rows) => {
    const data = line.split('#')[0].trim();
    if (data !== '') rows.push(rowOf(data.split(/\s+/), format));
  });
}
