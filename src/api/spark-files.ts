import { FiresteelError } from '../common/errors.js';

/** @internal The paths of the files that have been added, by their names. */
export const addedFiles: Map<string, string> = new Map();

/** Finds the files that `sc.addFile` has added, in a task or on the driver. */
export const SparkFiles = {
  /** The path of this machine's copy of the file or folder with this base name. */
  get(name: string): string {
    const path = addedFiles.get(name);
    if (path !== undefined) return path;
    const known = addedFiles.size === 0 ? 'none has been' : `these have: ${[...addedFiles.keys()].join(', ')}`;
    throw new FiresteelError('BAD_ARGUMENT', `No file named ${name} has been added with sc.addFile(); ${known}.`);
  },
};
