// Writes the copies of the driver's files that `common/mirror.ts` describes.
import { appendFileSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { locate, type Mirror, OWN_ROOT } from '../common/mirror.js';
import type { MirrorEntry } from '../plan/messages.js';

/** Lets the copies import firesteel, and get the one that is running them. */
export function startMirror({ folder }: Mirror): void {
  const packages = join(dirname(folder), 'node_modules');
  mkdirSync(packages, { recursive: true });
  symlinkSync(dirname(OWN_ROOT), join(packages, 'firesteel'));
}

export function addToMirror(entry: MirrorEntry): void {
  const path = locate(entry.path);
  mkdirSync(entry.type === 'mirrorFolder' ? path : dirname(path), { recursive: true });
  if (entry.type === 'mirrorFile') appendFileSync(path, entry.bytes, { mode: (entry.mode & 0o700) | 0o600 });
  else if (entry.type === 'mirrorLink') symlinkSync(locate(entry.target), path);
}
