// Temporary folders carry the name of the process that made them, so that a later one can tell if they are abandoned.
import { createHash, randomBytes } from 'node:crypto';
import { readlinkSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { codeOf } from './errors.js';

/** Process ids mean something only on one host, and within one container. */
function processSpace(): string {
  let namespace = '';
  try {
    namespace = readlinkSync('/proc/self/ns/pid');
  } catch {
    // Only Linux has namespaces.
  }
  return createHash('sha256').update(`${hostname()} ${namespace}`).digest('hex').slice(0, 8);
}

/** A name that no other folder has: `firesteel-<host>-<pid>-<random>`. */
export function ownedName(): string {
  return `firesteel-${processSpace()}-${process.pid}-${randomBytes(6).toString('hex')}`;
}

/** Whether `name` ends in one that `ownedName` gave to a process that is known to have ended. */
export function isAbandoned(name: string): boolean {
  const [, space, pid] = /firesteel-([0-9a-f]{8})-(\d+)-[0-9a-f]{12}$/.exec(name) ?? [];
  if (space === undefined || space !== processSpace()) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}

/** Removes a folder, even one in which a dying task is still making files. */
export function removeFolder(path: string): void {
  for (let tries = 1; ; tries++) {
    try {
      rmSync(path, { recursive: true, force: true });
      return;
    } catch (error) {
      if (codeOf(error) !== 'ENOTEMPTY' || tries === 100) throw error;
    }
  }
}
