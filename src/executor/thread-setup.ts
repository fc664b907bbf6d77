// What every thread that runs the user's code does first.
import { addedFiles } from '../api/spark-files.js';
import { KERNELS } from '../closure/parcel.js';
import { provideModule } from '../closure/recipes.js';
import { locate, type Mirror, useMirror } from '../common/mirror.js';
import * as kernels from '../kernels/index.js';
import type { CodePlan } from '../plan/messages.js';
import { Environment } from './environment.js';
import { split } from './split.js';
import { DRIVER_STDERR, writeDirectly } from './stdio.js';

/** Returns what gives the thread the driver's arguments, environment and files. */
export function setUpThread(mirror: Mirror | undefined): (plan: CodePlan) => void {
  Object.assign(String.prototype, { split });
  useMirror(mirror);
  const environment = new Environment();
  provideModule(KERNELS, kernels);
  writeDirectly(process.stdout, 1);
  writeDirectly(process.stderr, DRIVER_STDERR);
  // Node warns that `import()` from a compiled script is experimental, which is nothing that a user can act on.
  const printers = process.listeners('warning');
  process.removeAllListeners('warning').on('warning', (warning) => {
    if (!warning.message.includes('USE_MAIN_CONTEXT_DEFAULT_LOADER')) for (const print of printers) print(warning);
  });
  return (plan) => {
    process.argv = plan.argv;
    environment.follow(plan);
    for (const [name, path] of plan.files) addedFiles.set(name, locate(path));
  };
}
