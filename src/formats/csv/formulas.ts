// A spreadsheet runs a cell that starts like a formula, but not one with an apostrophe before it. The writer adds that
// apostrophe and the reader drops it. Text that the reader would take for such a cell gets one more.

/** Starts like a formula, after any apostrophes, and is not a plain number. */
const FORMULA = /^'*(?:[\t\r\u2060]| *(?:[=@]|[+-](?!$|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$|Infinity$)))/;
/** These have a sign, and still compute nothing. */
const HARMLESS: RegExp[] = [
  // An amount, such as -5%, -$1,200.50, -3 °C, or +44 20 7946 0000.
  /^ *[+-][\d\s.,:()%\p{Sc}]*(?:\d ?[°\p{L}]{1,12})?$/u,
  // A phone number with hyphens. The space between two of its groups means that they are not subtractions.
  /^ *\+\d+ [\d(][\d ()./-]*$/,
  // A run of dashes, which stands for nothing.
  /^ *-+$/,
];
/** Another tool's text in single quotes, as in `'@home' is the tag`. Its first apostrophe is a part of it. */
const QUOTATION = /^'[^'\u2060(|!&]+'(?![\p{L}\p{N}])/u;
/** Goes after our apostrophe where the cell would otherwise look like a quotation. It is invisible. */
const WORD_JOINER = '\u2060';
const APOSTROPHE = 39;

export function guarded(text: string): string {
  if (!FORMULA.test(text) || HARMLESS.some((pattern) => pattern.test(text))) return text;
  const needsJoiner = text.startsWith(WORD_JOINER) || QUOTATION.test(`'${text}`);
  return `'${needsJoiner ? WORD_JOINER : ''}${text}`;
}

/** In a part that firesteel wrote, every apostrophe before a formula is a guard, with or without a word joiner. */
export function guardRemover(path: string): (text: string) => string {
  const isOwnPart = /(^|[\\/])part-\d{5,}(-[0-9a-f]+)?(-empty\d+)?\.csv(\.gz)?$/.test(path);
  return (text) => {
    if (text === '' || text.charCodeAt(0) !== APOSTROPHE || !FORMULA.test(text)) return text;
    if (!isOwnPart && QUOTATION.test(text)) return text;
    return text.slice(text[1] === WORD_JOINER ? 2 : 1);
  };
}
