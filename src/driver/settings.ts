// A Context's settings: its options, then the environment, then the defaults.
import { tmpdir } from 'node:os';
import { basename } from 'node:path';
import { getHeapStatistics } from 'node:v8';
import type { ContextOptions } from '../api/context-options.js';
import { SECRET_VARIABLE } from '../cluster/secret.js';
import { FiresteelError } from '../common/errors.js';
import { closest } from '../common/spelling.js';
import { show } from '../common/text.js';
import { checkOptionName, OPTION_NAMES, parseOption, variableOf } from './options.js';

export interface Settings {
  master: string;
  appName: string;
  /** Where it is not given, each executor's host decides. */
  executorMemory?: number;
  driverHost?: string;
  executorTimeoutMs: number;
  speculation: boolean;
  files: string[];
  packages: string[];
  localDir: string;
  maxTaskFailures: number;
  /** Where it is not given, the master decides. */
  defaultParallelism?: number;
  maxResultSize: number;
  /** Where it is not given, the terminal decides. */
  progress?: boolean;
  ui: boolean;
  uiPort: number;
  eventLogDir?: string;
  numExecutors?: number;
  minExecutors?: number;
  maxExecutors?: number;
  executorIdleMs: number;
  executorCores: number;
  driverPort: number;
  namespace?: string;
  image?: string;
  podTemplate?: string;
  ephemeralStorage?: number;
  queue?: string;
  executorNode: string;
  sparkConf: Record<string, string>;
}

/** Other programs may use the prefix (Kubernetes does for a Service), so only a near miss is taken for a mistake. */
function checkVariableNames(env: NodeJS.ProcessEnv): void {
  const known = [...OPTION_NAMES.map(variableOf), SECRET_VARIABLE];
  for (const name of Object.keys(env)) {
    const guess = name.startsWith('FIRESTEEL_') && !known.includes(name) ? closest(name, known, 2) : undefined;
    if (guess !== undefined) throw new FiresteelError('BAD_OPTION', `Unknown variable ${name}. Did you mean ${guess}?`);
  }
}

export function resolveSettings(options: ContextOptions, env: NodeJS.ProcessEnv): Settings {
  if (typeof options !== 'object' || options === null) {
    const example = "new Context({ master: 'local[4]' })";
    throw new FiresteelError(
      'BAD_OPTION',
      `A Context takes an object of options, as in ${example}, not ${show(options)}.`,
    );
  }
  Object.keys(options).forEach(checkOptionName);
  checkVariableNames(env);
  const given: Partial<Settings> = {};
  for (const name of OPTION_NAMES) {
    const [value, spelling] =
      options[name] === undefined ? [env[variableOf(name)] || undefined, variableOf(name)] : [options[name], name];
    if (value !== undefined) Object.assign(given, { [name]: parseOption(name, value, spelling) });
  }

  return {
    appName: basename(process.argv[1] ?? 'firesteel'),
    localDir: tmpdir(),
    maxTaskFailures: 4,
    master: 'local[*]',
    executorTimeoutMs: 10_000,
    speculation: false,
    ui: false,
    uiPort: 0,
    files: [],
    packages: [],
    maxResultSize: Math.floor(getHeapStatistics().heap_size_limit / 3),
    executorIdleMs: 60_000,
    executorCores: 1,
    driverPort: 0,
    executorNode: 'node',
    sparkConf: {},
    ...given,
  };
}
