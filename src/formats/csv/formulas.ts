// A spreadsheet runs a cell that starts like a formula, but not one with an apostrophe before it. Text that has
// apostrophes before such a start already gets one more, so that reading gives back exactly what was written.

const FORMULA = /^'*(?:[\t\r]| *(?:[=@]|[+-](?!$|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$|Infinity$)))/;
const APOSTROPHE = 39;

export function guarded(text: string): string {
  return FORMULA.test(text) ? `'${text}` : text;
}

export function unguarded(text: string): string {
  return text !== '' && text.charCodeAt(0) === APOSTROPHE && FORMULA.test(text) ? text.slice(1) : text;
}
