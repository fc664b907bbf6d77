// The error for set-up that workers cannot repeat, with the line that has them do it anyway.
import { existsSync, readFileSync } from 'node:fs';
import { FiresteelError } from '../../common/errors.js';
import { functionAround, outlineOf, type Place, sourceAt } from '../program/outline.js';
import { positionOf } from '../scripts.js';
import { originalSite, type Site, showSite } from '../sites.js';
import { isFunction, startOf } from '../syntax.js';
import type { Fault, Step } from './step.js';

function siteOf({ script, node }: Place): Site {
  const { line, column } = positionOf(script, startOf(node));
  return { url: script.url, line: line + 1, column: column + 1 };
}

/** The statement that starts `text`: up to a semicolon or the end of a line, outside any brackets and quotes. */
function firstStatement(text: string): string {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/(['"`])(?:\\.|(?!\1)[^\\])*\1|\/\/.*|[()[\]{};]|\n(?!\s*\.)/g)) {
    if (depth === 0 && /^([;\n)\]}]|\/\/)/.test(token)) return text.slice(0, index).trim();
    if (/^[([{]/.test(token)) depth++;
    else if (/^[)\]}]/.test(token)) depth--;
  }
  return text.trim();
}

/** The statement as the user wrote it, before any compiler. */
function writtenAt(place: Place): string {
  const { url, line, column } = originalSite(siteOf(place));
  if (place.script.sourceMapUrl === '' || !existsSync(url))
    return sourceAt(place).replace(/\(0, ?([\w$.]+)\)\(/g, '$1(');
  const lines = readFileSync(url, 'utf8')
    .split('\n')
    .slice(line - 1);
  // A compiler's `(0, name)` has no position of its own, and takes that of the code before it on the line.
  return firstStatement(
    lines
      .join('\n')
      .slice(column - 1)
      .trimStart(),
  ).replace(/^await\s+/, '');
}

function lineFor({ action, unit }: Step): string {
  // A loop is left out, since the line goes beside the statement, but a condition would still have to hold.
  const isBare = action !== undefined && (unit.node.type !== 'IfStatement' || isInFunction(unit));
  const text = isBare ? `${action.isAwaited ? 'await ' : ''}${writtenAt(action)}` : writtenAt(unit);
  return text.replace(/([^;}])$/, '$1;');
}

function isInFunction(place: Place): boolean {
  const fn = functionAround(place);
  return isFunction(fn) && outlineOf(place.script).parents.get(fn)?.type !== 'ExpressionStatement';
}

export function refusalOf(missed: [Step, Fault][]): FiresteelError {
  const [[first, { reason, remedy, needsOwnRemedy }]] = missed;
  const place = first.action ?? first.unit;
  const neighbours = missed.filter(([{ unit }]) => functionAround(unit) === functionAround(first.unit));
  const body = [...new Set(neighbours.map(([step]) => lineFor(step)))].join(' ');
  const advice =
    'To have each worker do it anyway, add this line after it, or anywhere before the job that has the Context and the same names in scope:\n' +
    `  sc.onWorkerStart(${/\bawait\b/.test(body) ? 'async ' : ''}() => { ${body} });`;
  return new FiresteelError(
    'CANNOT_SHIP',
    `Tasks need the set-up at ${showSite(siteOf(place))}, but workers cannot repeat it: it ${reason}. ${needsOwnRemedy ? remedy : advice}`,
  );
}
