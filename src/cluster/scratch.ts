import { lstatSync, mkdirSync, readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { FiresteelError, messageOf } from '../common/errors.js';
import { isAbandoned, ownedName, removeFolder } from '../common/owner.js';

/** Makes a private scratch folder in `localDir`, and removes those of applications that were killed outright. */
export function createScratch(localDir: string, option: string): string {
  const folder = resolve(localDir, ownedName());
  try {
    mkdirSync(localDir, { recursive: true });
    mkdirSync(folder, { mode: 0o700 });
  } catch (error) {
    const message = `Cannot make a scratch folder in ${localDir} (${messageOf(error)}).`;
    throw new FiresteelError('BAD_OPTION', `${message} Give ${option} a folder that you can write to.`);
  }
  try {
    const abandoned = readdirSync(localDir).filter((name) => name.startsWith('firesteel-') && isAbandoned(name));
    for (const name of abandoned) removeIfOurs(join(localDir, name));
  } catch {
    // A folder that can be written to but not listed is still fit for use.
  }
  return folder;
}

function removeIfOurs(folder: string): void {
  if (lstatSync(folder).uid === (process.getuid?.() ?? 0)) removeFolder(folder);
}
