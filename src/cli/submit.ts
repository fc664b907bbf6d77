// `firesteel submit`: runs a job in this process.
import { realpathSync, statSync } from 'node:fs';
import { createRequire, Module } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command, Option } from 'commander';
import { codeOf, FiresteelError } from '../common/errors.js';
import { applyContextFlags, type ContextFlags, withContextFlags } from './context-flags.js';
import { registerModuleHooks, registerTypeScript } from './loaders.js';
import { mayBeCommonJs } from './module-format.js';
import { reportAndExit } from './report.js';

export function submitCommand(): Command {
  const command = new Command('submit')
    .description('run a TypeScript or JavaScript job, with no build step')
    .argument('<job>', 'the file to run')
    .argument('[args...]', "the job's own arguments")
    .passThroughOptions();
  const mode = 'where the driver runs: in this process, or on Kubernetes as a Job';
  return withContextFlags(command)
    .addOption(new Option('--deploy-mode <mode>', mode).choices(['client', 'cluster']).default('client'))
    .option('--supervise', 'start the driver again when it fails')
    .option('--service-account <name>', "for the driver's pod in cluster mode", 'firesteel')
    .action(submit);
}

function resolvesFiresteel(job: string): boolean {
  try {
    return createRequire(job).resolve('firesteel') !== '';
  } catch {
    return false;
  }
}

async function submit(job: string, args: string[], flags: ContextFlags): Promise<void> {
  const isInImage = flags.deployMode === 'cluster' && job.startsWith('local://');
  if (!isInImage && !statSync(job, { throwIfNoEntry: false })?.isFile()) {
    throw new FiresteelError('BAD_ARGUMENT', `There is no job file at ${resolve(job)}. Check the path.`);
  }
  if (flags.deployMode === 'cluster') return (await import('./cluster-mode.js')).submitToCluster(job, args, flags);
  const path = realpathSync(job);
  if (!applyContextFlags(flags, [process.execPath, path, ...args])) return;
  const isTypeScript = /\.[cm]?tsx?$/.test(path);
  if (isTypeScript) await registerTypeScript();
  else if (!resolvesFiresteel(path)) registerModuleHooks();
  // Under `node`, console.log outlives a reader such as `head`. The thread of the hooks, piped to this stream, would undo that.
  process.stdout.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE' && process.stdout.listenerCount('error') === 1) throw error;
  });
  // A job that listens for these itself decides what happens.
  process.on('uncaughtException', (error) => process.listenerCount('uncaughtException') === 1 && reportAndExit(error));
  if (isTypeScript && !path.endsWith('.cts') && !mayBeCommonJs(path)) await import(pathToFileURL(path).href);
  else Module.runMain(path);
}
