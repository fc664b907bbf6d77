import { resolve } from 'node:path';
import type { SaveOptions } from '../api/files.js';
import type { Call } from '../closure/capture.js';
import { OutputCommit } from '../io/commit.js';
import * as kernels from '../kernels/index.js';
import { checkBoolean, checkChoice, checkOptions, checkPath } from './arguments.js';
import { runKernel } from './jobs.js';
import type { Lineage } from './lineage.js';

export async function saveText(lineage: Lineage, call: Call, path: string | URL, options: SaveOptions): Promise<void> {
  const { overwrite = false, compression = 'none' } = checkOptions(call, options, ['overwrite', 'compression']);
  checkBoolean(call, 'overwrite', overwrite);
  checkChoice(call, 'compression', compression, ['none', 'gzip']);
  const destination = resolve(checkPath(call, path));
  await lineage.shape();
  const shapes = await Promise.all(lineage.ancestry().map((ancestor) => ancestor.shape()));
  const output = new OutputCommit(destination, overwrite, [
    ...shapes.flatMap(({ files = [] }) => files),
    lineage.runner.folders.scratch,
  ]);
  await lineage.runner.folders.withStaging(output.staging, async () => {
    output.begin();
    const winners = await runKernel(lineage, call, kernels.saveText, output.attempts, compression, output.isReplacing);
    output.commit(winners, compression === 'gzip' ? '.gz' : '');
  });
}
