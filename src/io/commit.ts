// All-or-nothing output on a local file system. Tasks write into a hidden sibling of the destination:
//
//   .firesteel-…/attempts/      a file for each attempt at a partition
//   .firesteel-…/new/<name>/    the winning attempts, and _SUCCESS
//   .firesteel-…/old/<name>     the output that is being replaced
//
// Committing is two renames: the destination to `old`, then `new` to the destination.
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { codeOf, FiresteelError, messageOf } from '../common/errors.js';
import { sharingAdvice } from '../common/mirror.js';
import { isAbandoned, ownedName, removeFolder } from '../common/owner.js';

/** Removes a staging folder. If its commit stopped between the two renames, the old output goes back first. */
export function discardStaging(staging: string): void {
  const [name] = existsSync(join(staging, 'old')) ? readdirSync(join(staging, 'old')) : [];
  if (name !== undefined && existsSync(join(staging, 'new', name)) && !existsSync(join(dirname(staging), name))) {
    renameSync(join(staging, 'old', name), join(dirname(staging), name));
  }
  removeFolder(staging);
}

/** Clears up after writers in `folder` that were killed. */
export function mendOutputsIn(folder: string): void {
  try {
    for (const name of readdirSync(folder))
      if (name[0] === '.' && isAbandoned(name)) discardStaging(join(folder, name));
  } catch {
    // The folder is missing, or is someone else's to mend, or another process is mending it.
  }
}

/** A task checks that it can see the folder that the driver has made for it. */
export function checkShared(folder: string): void {
  if (existsSync(folder)) return;
  const parent = dirname(dirname(folder));
  throw new FiresteelError(
    'BAD_OUTPUT',
    `A task cannot find the folder that was made for it in ${parent}.${sharingAdvice()}`,
  );
}

function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(realPathOf(dirname(path)), basename(path));
}

function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink();
  } catch {
    return false;
  }
}

export class OutputCommit {
  readonly staging: string;
  /** Where tasks write. */
  readonly attempts: string;
  /** Whether there is an old output, which only durable data may take the place of. */
  readonly isReplacing: boolean;
  private readonly destination: string;

  /** `inputs` are the files and folders that the job reads, which it must not replace. */
  constructor(
    private readonly path: string,
    private readonly overwrite: boolean,
    inputs: string[],
  ) {
    this.destination = realPathOf(path);
    const parent = dirname(this.destination);
    mendOutputsIn(parent);
    this.isReplacing = existsSync(this.destination);
    if (!this.isReplacing && isLink(this.destination)) {
      throw this.refusal('it is a link to something that is not there. Remove the link');
    }
    if (this.isReplacing) this.checkReplaceable(inputs);
    this.staging = join(parent, `.${ownedName()}`);
    this.attempts = join(this.staging, 'attempts');
  }

  private checkReplaceable(inputs: string[]): void {
    if (!this.overwrite) throw this.refusal('it already exists. Choose another path, or pass { overwrite: true }');
    if (isWithin(realpathSync(process.cwd()), this.destination)) {
      throw this.refusal('overwriting it would delete the current folder. Save to a folder of its own');
    }
    const input = inputs.find((file) => [file, realPathOf(file)].some((name) => isWithin(name, this.destination)));
    if (input !== undefined)
      throw this.refusal(`overwriting it would destroy ${input}, which this job reads. Save elsewhere`);
  }

  private refusal(reason: string): FiresteelError {
    return new FiresteelError('BAD_OUTPUT', `Cannot save to ${this.path}: ${reason}.`);
  }

  begin(): void {
    try {
      mkdirSync(dirname(this.staging), { recursive: true });
      mkdirSync(this.attempts, { recursive: true, mode: 0o700 });
    } catch (error) {
      throw this.refusal(`its parent folder cannot be written to (${messageOf(error)}). Save elsewhere`);
    }
  }

  /** `winners` names the attempt to keep for each partition. */
  commit(winners: string[], extension: string): void {
    const name = basename(this.destination);
    const fresh = join(this.staging, 'new', name);
    mkdirSync(fresh, { recursive: true });
    // All names have the same length, so that they sort in the order of the partitions.
    const digits = Math.max(5, String(winners.length - 1).length);
    for (const [partition, winner] of winners.entries()) {
      const part = `part-${String(partition).padStart(digits, '0')}${extension}`;
      renameSync(join(this.attempts, winner), join(fresh, part));
    }
    writeFileSync(join(fresh, '_SUCCESS'), '');
    try {
      if (this.overwrite && existsSync(this.destination)) {
        // An output that was private stays so.
        const old = statSync(this.destination);
        chmodSync(fresh, old.isDirectory() ? old.mode : old.mode | ((old.mode & 0o444) >> 2));
        mkdirSync(join(this.staging, 'old'));
        renameSync(this.destination, join(this.staging, 'old', name));
      }
      renameSync(fresh, this.destination);
    } catch (error) {
      const isTaken = ['ENOTEMPTY', 'EEXIST', 'ENOTDIR'].includes(codeOf(error) ?? '');
      const reason = isTaken
        ? 'something else created it while the job ran'
        : `it cannot be replaced (${messageOf(error)})`;
      throw this.refusal(`${reason}. Choose another path`);
    }
  }
}
