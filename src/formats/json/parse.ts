// `JSON.parse`, with bigints for the integers that it would round.
import { randomUUID } from 'node:crypto';

/** Every such integer has 17 digits or more, or 16 that start with a 9. V8 is faster with the repeats spelt out. */
const LONG_INTEGER = /[^\d."]-?(?:9|\d\d)\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d|^-?\d{16}/;
const STRING_OR_NUMBER = /"|-?\d[\d.eE+-]*/g;
const TAG = randomUUID();
const BACKSLASH = 92;

/** Where the string that holds `text[from]` has its closing quote, or -1. `from` is not just after a backslash. */
export function closingQuote(text: string, from: number): number {
  for (let at = text.indexOf('"', from); at >= 0; at = text.indexOf('"', at + 1)) {
    let before = at;
    while (before > from && text.charCodeAt(before - 1) === BACKSLASH) before--;
    if ((at - before) % 2 === 0) return at;
  }
  return -1;
}

/** The text with each long integer as a tagged string, or `undefined` if it has none. */
function withTags(text: string): string | undefined {
  let tagged = '';
  let copied = 0;
  STRING_OR_NUMBER.lastIndex = 0;
  for (let match = STRING_OR_NUMBER.exec(text); match !== null; match = STRING_OR_NUMBER.exec(text)) {
    const [token] = match;
    if (token === '"') {
      STRING_OR_NUMBER.lastIndex = closingQuote(text, match.index + 1) + 1 || text.length;
    } else if (token.length >= 16 && /^-?[1-9]\d*$/.test(token) && !Number.isSafeInteger(Number(token))) {
      // A number in the place of a property's name has to stay an error.
      if (text.slice(STRING_OR_NUMBER.lastIndex).trimStart().startsWith(':')) return undefined;
      tagged += `${text.slice(copied, match.index)}"${TAG}${token}"`;
      copied = STRING_OR_NUMBER.lastIndex;
    }
  }
  return copied === 0 ? undefined : tagged + text.slice(copied);
}

function withBigints(parsed: unknown): unknown {
  const root = { parsed };
  const pending: Record<string, unknown>[] = [root];
  for (let owner = pending.pop(); owner !== undefined; owner = pending.pop()) {
    for (const name of Object.keys(owner)) {
      const value = owner[name];
      if (typeof value === 'object' && value !== null) pending.push(value as Record<string, unknown>);
      else if (typeof value === 'string' && value.startsWith(TAG)) owner[name] = BigInt(value.slice(TAG.length));
    }
  }
  return root.parsed;
}

export function parseJson(text: string): unknown {
  const tagged = LONG_INTEGER.test(text) ? withTags(text) : undefined;
  if (tagged === undefined) return JSON.parse(text);
  try {
    return withBigints(JSON.parse(tagged));
  } catch {
    // This throws too, with a message that is about the user's own text.
    return JSON.parse(text);
  }
}
