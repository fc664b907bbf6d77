// Wording that the driver and the workers share.
import { PRIVATE, THIS } from './parcel.js';

export const WRITE_REMEDY: string =
  'Tasks work on copies, so the change would never reach your program, nor the rows of other tasks. Return the data ' +
  'from the function instead, or add to an sc.accumulator(). To number rows use zipWithUniqueId(), and to drop ' +
  'repeats distinct(). For state that may differ from thread to thread, use sc.resource().';

/** Compilers reach imports through an object that the user never named. */
export function isImportObject(name: string): boolean {
  return /^(__vi(te_ssr)?_import_\d+__|import_\w+|[a-z]\w*_\d|exports|\w+__WEBPACK_IMPORTED_MODULE_\d+__)$/.test(name);
}

export function showVariable(name: string, rest: string): string {
  const shown = isImportObject(name) && rest.startsWith('.') ? rest.slice(1) : name.replace(THIS, 'this') + rest;
  return shown.replace(new RegExp(`\\['${PRIVATE}(\\w+)'\\]`, 'g'), '.#$1');
}
