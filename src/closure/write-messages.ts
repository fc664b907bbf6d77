// Wording that the driver and the workers share.

export const WRITE_REMEDY: string =
  'Tasks work on copies, so the change would never reach your program. Return the data from the function instead, ' +
  'or add to an sc.accumulator(). For a cache or a connection, use sc.resource().';

/** Compilers reach imports through an object that the user never named. */
export function isImportObject(name: string): boolean {
  return /^(__vi(te_ssr)?_import_\d+__|import_\w+)$/.test(name);
}

export function showVariable(name: string, rest: string): string {
  return isImportObject(name) && rest.startsWith('.') ? rest.slice(1) : name + rest;
}
