// The packages that tasks use, and the others whose set-up bears on those.
import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Shipment } from '../parcel.js';
import { dependenciesOf, familyOf, findPackage, packageNameOf } from '../program/packages.js';
import { packageRootOf, pathOf, type Script, textOf } from '../scripts.js';
import { BUILTINS } from './step.js';

/** Functions use this package through the global `Reflect`, which it adds to. */
export const METADATA = 'reflect-metadata';
const READS_METADATA = /Reflect\.(get|has)\w*Metadata/;

/** The package files that the functions in some shipments use. */
export function filesUsedBy(shipments: Shipment[]): string[] {
  return shipments
    .flatMap(({ parcel, loads }) => [...parcel.modules.map(pathOf), ...loads])
    .filter((file) => packageNameOf(file));
}

/** The names of their packages. */
export function packagesUsedBy(shipments: Shipment[]): string[] {
  return filesUsedBy(shipments).map((file) => packageNameOf(file) as string);
}

const specifiers: WeakMap<Script, Set<string>> = new WeakMap();

/** The packages that the script seems to import. It is a quick filter, which spares most scripts being parsed. */
function specifiersIn(script: Script): Set<string> {
  if (!specifiers.has(script)) {
    const pattern =
      /(?:from|import\w*|require\w*)\s*\(?\s*(?:\/\*.*?\*\/\s*)?['"`](?:[^'"`]*node_modules\/)?((?:@[\w.-]+\/)?\w[\w.-]*)/g;
    specifiers.set(script, new Set(Array.from(textOf(script).matchAll(pattern), ([, name]) => name)));
  }
  return specifiers.get(script) as Set<string>;
}

const needs: Map<string, string[]> = new Map();

/** What the package depends on directly. */
function neededBy(name: string, script: Script): string[] {
  if (!needs.has(name)) {
    const root = findPackage(name, dirname(script.path));
    needs.set(name, root === undefined || name === 'firesteel' ? [] : dependenciesOf(root));
  }
  return needs.get(name) as string[];
}

/** A call at the start of a line, and so at the top level, that sets a package up. */
const SETS_UP_ON_LOAD = /^[\w$.]+\.(extend|set\w*|locale|use|register\w*|mixin)\(/m;
const setsUp: Map<string, boolean> = new Map();

/** The packages that tasks use, with all that those depend on. */
export class UsedPackages {
  private readonly names: Set<string> = new Set();
  private readonly direct: Set<string> = new Set();

  /** Adds those that the functions in the shipments use. */
  addAll(shipments: Shipment[]): this {
    for (const file of new Set(filesUsedBy(shipments))) {
      this.direct.add(packageNameOf(file) as string);
      for (const member of familyOf(file)) this.names.add(member);
    }
    if (shipments.some(({ sources }) => sources.some(({ text }) => READS_METADATA.test(text))))
      this.direct.add(METADATA);
    return this;
  }

  get size(): number {
    return this.direct.size;
  }

  /** A plugin is named after its package, as moment-timezone is. */
  includes(name: string): boolean {
    return name === BUILTINS || this.names.has(name) || this.isOwnOrPlugin(name);
  }

  isOwnOrPlugin(name: string): boolean {
    return this.direct.has(name) || [...this.direct].some((used) => name.startsWith(`${used}-`));
  }

  /** Those that loading `file`, of another package, seems to set up. An import that `isBare` can have no other purpose. */
  setUpBy(file: string, isBare: boolean): string[] {
    const names = dependenciesOf(packageRootOf(file) as string).filter((name) => this.direct.has(name));
    if (isBare || names.length === 0) return names;
    if (!setsUp.has(file)) setsUp.set(file, SETS_UP_ON_LOAD.test(readFileSync(file, 'utf8')));
    return setsUp.get(file) ? names : [];
  }

  isMentionedIn(script: Script): boolean {
    return [...specifiersIn(script)].some(
      (name) => this.includes(name) || neededBy(name, script).some((other) => this.direct.has(other)),
    );
  }
}
