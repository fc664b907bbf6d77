// What the functions of a stage need of the driver's machine, besides what they capture.
import { isAbsolute } from 'node:path';
import type { Shipment } from '../closure/parcel.js';
import { pathOf } from '../closure/scripts.js';

/** An `import()` or a `require()` of a name that is written out. Test runners, compilers and the capture rename both. */
const LOAD = /(?:mport|require)\w*(?:\.resolve)?\(\s*(['"`])([^'"`$\n]+)\1/g;

/** The package files that the functions refer to. */
export function moduleFilesOf(shipments: Shipment[]): string[] {
  return shipments.flatMap(({ parcel }) => parcel.modules.map(pathOf).filter(isAbsolute));
}

/** What the functions load for themselves as they run, with the file that each is in. */
export function loadsOf(shipments: Shipment[]): [specifier: string, from: string][] {
  return shipments
    .flatMap(({ sources }) => sources.filter(({ path }) => isAbsolute(path)))
    .flatMap(({ text, path }) => Array.from(text.matchAll(LOAD), (match): [string, string] => [match[2], path]));
}
