// Keeps a save from replacing what its own job reads, by whatever name the job reads it.
import type { FiresteelError } from '../common/errors.js';
import { local } from '../stores/local.js';
import { childOf, folded, isRemote, namesBelow, parentOf, partsOf } from '../stores/paths.js';
import { cannotSave, foldersOf, type OutputCommit, type OutputRequest } from './commit.js';
import { areAliases } from './folder-names.js';

/** HDFS answers under several names and users, so only the paths in it are compared. */
function namesOf(path: string): string[] {
  if (!isRemote(path)) return [path, local.realPath(path)];
  return [partsOf(path).scheme === 's3' ? path : `hdfs://any/${partsOf(path).key}`];
}

/** The two differ at most in case or accents, which a local disk may ignore. */
async function isSame(a: string, b: string): Promise<boolean> {
  return a === b || (!isRemote(a) && areAliases(local, a, b));
}

/** The names that lead from `folder` down to `input`, for each of the input's paths that is in it. */
export async function routesTo(folder: string, input: string): Promise<string[][]> {
  const [own] = namesOf(folder);
  const routes: string[][] = [];
  for (const path of namesOf(input)) {
    const names = namesBelow(folded(own), folded(path));
    const top = names?.reduce(parentOf, path);
    if (top !== undefined && (await isSame(own, top))) routes.push(namesBelow(top, path) as string[]);
  }
  return routes;
}

/**
 * Refuses a request that would destroy one of the `inputs`. Which partitions a job replaces is known only when it has run,
 * so for those this gives a commit that checks before it changes anything.
 */
export async function spareInputs(
  output: OutputCommit,
  request: OutputRequest,
  inputs: string[],
): Promise<OutputCommit> {
  const { destination, overwrite } = request;
  const refusal = (input: string): FiresteelError =>
    cannotSave(destination, `overwriting it would destroy ${input}, which this job reads. Save elsewhere`);
  /** By its folded path: each spelling of a folder of the output that the job reads from, and an input in it. */
  const foldersRead: Map<string, Map<string, string>> = new Map();
  for (const input of inputs) {
    for (const names of await routesTo(destination, input)) {
      if (overwrite !== 'partitions' || names.length === 0) throw refusal(input);
      for (const i of names.keys()) {
        const folder = names.slice(0, i + 1).join('/');
        foldersRead.set(folded(folder), (foldersRead.get(folded(folder)) ?? new Map()).set(folder, input));
      }
    }
  }
  return {
    guard: output.guard,
    begin: (exists) => output.begin(exists),
    end: () => output.end(),
    async commit(parts, marker) {
      for (const written of foldersOf(parts))
        for (const [read, input] of foldersRead.get(folded(written)) ?? [])
          if (await isSame(childOf(destination, read), childOf(destination, written))) throw refusal(input);
      await output.commit(parts, marker);
    },
  };
}
