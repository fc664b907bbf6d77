import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

/** The name that `given` is probably a misspelling of. */
export function closest(given: string, names: string[], maxEdits = 3): string | undefined {
  const { distance }: typeof import('fastest-levenshtein') = require('fastest-levenshtein');
  const edits = (name: string): number => distance(given.toLowerCase(), name.toLowerCase());
  return names.filter((name) => edits(name) <= maxEdits).sort((a, b) => edits(a) - edits(b))[0];
}
