// Where a commit keeps an output between its renames (see `io/rename-commit.ts`). A task that finds an input missing looks
// here, since another job may have the whole table away to replace some other partition of it.
import { hash } from 'node:crypto';
import { childOf, folded, nameOf, parentOf } from './paths.js';

/** Commits may follow each other, so a file counts as gone only when it is missing this many times. */
export const MAX_LOOKS = 3;
export const POLL_MS = 20;
/** How long to wait for a commit that has an output away. */
export const MAX_WAIT_MS = 60_000;

/** Names that a file system may take for the same share an area. */
export function areaOf(destination: string): string {
  return childOf(parentOf(destination), `.firesteel-${hash('sha256', folded(nameOf(destination))).slice(0, 16)}`);
}

export function isArea(path: string): boolean {
  return /^\.firesteel-[0-9a-f]{16}$/.test(nameOf(path));
}

/** The folders that hold `path`, innermost first, without the root. */
export function foldersAbove(path: string): string[] {
  const folder = parentOf(path);
  return folder === parentOf(folder) ? [] : [folder, ...foldersAbove(folder)];
}
