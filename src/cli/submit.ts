// `firesteel submit`: turns flags into the environment that a Context reads, and runs the job in this process.
import { spawn } from 'node:child_process';
import { readFileSync, realpathSync, statSync } from 'node:fs';
import { createRequire, Module, register } from 'node:module';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command, Option } from 'commander';
import { FiresteelError, messageOf } from '../common/errors.js';
import { MB, show } from '../common/text.js';
import {
  checkOptionName,
  flagOf,
  OPTION_NAMES,
  OPTIONS,
  parseOption,
  parseSize,
  resolveSettings,
  variableOf,
} from '../driver/options.js';
import { mayBeCommonJs } from './module-format.js';
import { reportAndExit } from './report.js';

interface Flags extends Record<string, unknown> {
  conf?: string[];
  propertiesFile?: string;
  driverMemory?: string;
  verbose?: boolean;
}

export function submitCommand(): Command {
  const command = new Command('submit')
    .description('run a TypeScript or JavaScript job, with no build step')
    .argument('<job>', 'the file to run')
    .argument('[args...]', "the job's own arguments")
    .passThroughOptions();
  for (const name of OPTION_NAMES) {
    const { placeholder, help } = OPTIONS[name];
    const flags = name === 'appName' ? '--name, --app-name' : flagOf(name);
    command.addOption(
      new Option(placeholder === undefined ? flags : `${flags} <${placeholder}>`, `${help} [${variableOf(name)}]`),
    );
  }
  return command
    .option('--driver-memory <size>', "the limit of the driver's heap, such as 8g")
    .option(
      '--conf <key=value>',
      'an option by its name in code, such as executorMemory=1g',
      (item, all: string[] = []) => [...all, item],
    )
    .option('--properties-file <file>', 'a file with a key=value on each line')
    .option('--verbose', 'print the settings before running')
    .addHelpText('after', '\nOptions in code win over flags, then come --conf, --properties-file and the [VARIABLES].')
    .action(submit);
}

function readProperties(file: string): string[] {
  try {
    const lines = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)).split(/[\r\n]+/);
    return lines.map((line) => line.trim()).filter((line) => line !== '' && !/^[#!]/.test(line));
  } catch (error) {
    throw new FiresteelError('BAD_OPTION', `Cannot read the properties file ${file} as UTF-8: ${messageOf(error)}.`);
  }
}

function applyFlags(flags: Flags): void {
  const properties = flags.propertiesFile === undefined ? [] : readProperties(flags.propertiesFile);
  const given = [...properties, ...(flags.conf ?? [])].map((entry) => {
    const [, key, value] = /^(?:firesteel\.)?([^=:\s]+)\s*[=:\s]\s*(.*)$/s.exec(entry) ?? [];
    if (key === undefined) throw new FiresteelError('BAD_OPTION', `Expected key=value, but got ${show(entry)}.`);
    return { name: checkOptionName(key), value, spelling: key };
  });
  for (const name of OPTION_NAMES) {
    if (flags[name] !== undefined) given.push({ name, value: String(flags[name]), spelling: flagOf(name) });
  }
  for (const { name, value, spelling } of given) {
    parseOption(name, value, spelling);
    process.env[variableOf(name)] = value;
  }
}

/** A heap limit can only be set as Node starts, so the command runs itself again. */
function restartWithHeap(size: string): void {
  const megabytes = Math.floor((parseSize(size) ?? 0) / MB);
  if (megabytes < 32)
    throw new FiresteelError('BAD_OPTION', `--driver-memory must be a size of at least 32m, but is ${show(size)}.`);
  const args = [...process.execArgv, `--max-old-space-size=${megabytes}`, ...process.argv.slice(1)];
  const child = spawn(process.execPath, args, {
    stdio: ['inherit', 'inherit', 'inherit', 'ipc'],
    env: { ...process.env, [RESTARTED]: '1' },
  });
  process.on('SIGINT', () => child.kill('SIGINT')).on('SIGTERM', () => child.kill('SIGTERM'));
  child.on('exit', (status, signal) => process.exit(status ?? 128 + constants.signals[signal ?? 'SIGKILL']));
}

const RESTARTED = 'FIRESTEEL_HAS_DRIVER_MEMORY';

function resolvesFiresteel(job: string): boolean {
  try {
    return createRequire(job).resolve('firesteel') !== '';
  } catch {
    return false;
  }
}

async function submit(job: string, args: string[], flags: Flags): Promise<void> {
  applyFlags(flags);
  if (!statSync(job, { throwIfNoEntry: false })?.isFile()) {
    throw new FiresteelError('BAD_ARGUMENT', `There is no job file at ${resolve(job)}. Check the path.`);
  }
  if (process.env[RESTARTED] !== undefined) {
    delete process.env[RESTARTED];
    process.on('disconnect', () => process.exit(1)).channel?.unref();
  } else if (flags.driverMemory !== undefined) {
    restartWithHeap(flags.driverMemory);
    return;
  }

  const path = realpathSync(job);
  process.argv = [process.execPath, path, ...args];
  if (flags.verbose)
    console.error('firesteel: settings, unless the job overrides them:', resolveSettings({}, process.env));
  const isTypeScript = /\.[cm]?tsx?$/.test(path);
  if (isTypeScript || !resolvesFiresteel(path)) register('./hooks.js', import.meta.url);
  if (isTypeScript) {
    process.setSourceMapsEnabled(true);
    (await import('tsx/cjs/api')).register();
    (await import('tsx/esm/api')).register();
  }
  // A job that listens for these itself decides what happens.
  process.on('uncaughtException', (error) => process.listenerCount('uncaughtException') === 1 && reportAndExit(error));
  if (isTypeScript && !path.endsWith('.cts') && !(await mayBeCommonJs(path))) await import(pathToFileURL(path).href);
  else Module.runMain(path);
}
