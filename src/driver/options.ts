// The one table of options. It defines the constructor's argument, the flags, the --conf keys and the environment.
import type { ContextOptions } from '../api/context-options.js';
import { FiresteelError } from '../common/errors.js';
import { closest } from '../common/spelling.js';
import { MB, show } from '../common/text.js';
import { parseHost, parsePort } from '../net/address.js';
import { MAX_PARTITIONS, MIN_EXECUTOR_BYTES } from '../plan/memory.js';
import { MASTERS, parseMaster } from './masters.js';

interface OptionRow {
  /** What the flag's value is called in `--help`. A switch has none. */
  placeholder?: string;
  help: string;
  expected: string;
  /** Undefined for a value that is not as expected. */
  parse(value: unknown): unknown;
}

export function parseSize(value: unknown): number | undefined {
  if (typeof value === 'number') return Number.isSafeInteger(value) && value > 0 ? value : undefined;
  const [, amount, unit] = /^\s*(\d+(?:\.\d+)?)\s*([kmgt])(?:i?b?)\s*$/i.exec(String(value)) ?? [];
  return unit === undefined ? undefined : Math.floor(Number(amount) * 1024 ** ('kmgt'.indexOf(unit.toLowerCase()) + 1));
}

function size(least: number): OptionRow['parse'] {
  return (value) => ((parseSize(value) ?? 0) >= least ? parseSize(value) : undefined);
}

function text(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function count(value: unknown): number | undefined {
  const isCount = (typeof value === 'string' || typeof value === 'number') && /^[1-9]\d*$/.test(String(value));
  return isCount && Number(value) <= MAX_PARTITIONS ? Number(value) : undefined;
}

function boolean(value: unknown): boolean | undefined {
  return /^(true|false)$/i.test(String(value)) ? String(value).toLowerCase() === 'true' : undefined;
}

function paths(value: unknown): unknown[] | undefined {
  if (typeof value === 'string') return value.split(',').flatMap((path) => path.trim() || []);
  return Array.isArray(value) && value.every((path) => text(path) || path instanceof URL) ? value : undefined;
}

function sparkConf(value: unknown): object | undefined {
  let conf = value;
  try {
    if (typeof value === 'string') conf = JSON.parse(value);
  } catch {
    return undefined;
  }
  const entries = typeof conf === 'object' && conf !== null ? Object.entries(conf) : undefined;
  const isValid = entries?.every(([key, item]) => /^spark\.[^=\s]+$/.test(key) && typeof item !== 'object');
  return isValid ? (conf as object) : undefined;
}

export function whole(least: number, most: number): (value: unknown) => number | undefined {
  return (value) => {
    const number = /^\d+$/.test(String(value)) && typeof value !== 'object' ? Number(value) : -1;
    return number >= least && number <= most ? number : undefined;
  };
}

function countBetween(least: number, most: number): Pick<OptionRow, 'expected' | 'parse'> {
  return { expected: `a whole number from ${least} to ${most}`, parse: whole(least, most) };
}

const MAX_EXECUTORS = 10_000;
const COUNT = `a whole number from 1 to ${MAX_PARTITIONS}`;

export const OPTIONS: Record<keyof ContextOptions, OptionRow> = {
  master: {
    placeholder: 'master',
    help: 'local, local[n], local[*], local-cluster[executors,cores,memoryMB], listen://host:port, k8s, spark://host:port or yarn (default: local[*])',
    expected: MASTERS,
    parse: (value) => (parseMaster(text(value) ?? '') === undefined ? undefined : value),
  },
  appName: {
    placeholder: 'name',
    help: "the application's name (default: the script's)",
    expected: 'a name',
    parse: text,
  },
  executorMemory: {
    placeholder: 'size',
    help: "for each executor's buffers and heaps, such as 512m (default: 4g a thread, up to half of the machine's; 1g a core from a cluster manager)",
    expected: "a size of at least 32m with its unit, such as '512m' or '4g'",
    parse: size(MIN_EXECUTOR_BYTES),
  },
  localDir: {
    placeholder: 'folder',
    help: 'where scratch files go (default: the temporary folder)',
    expected: 'the path of a folder',
    parse: text,
  },
  maxTaskFailures: {
    placeholder: 'n',
    help: 'how many times a task may fail before its job does (default: 4)',
    expected: COUNT,
    parse: count,
  },
  defaultParallelism: {
    placeholder: 'n',
    help: 'the number of partitions where none is given (default: the number of threads; 16 for listen://)',
    expected: COUNT,
    parse: count,
  },
  maxResultSize: {
    placeholder: 'size',
    help: "the most that a result may take of the driver's heap (default: a third of it)",
    expected: "a size with its unit, such as '512m' or '4g'",
    parse: size(1024),
  },
  files: {
    placeholder: 'paths',
    help: 'files or folders, with commas between, that tasks find with SparkFiles.get(name)',
    expected: 'an array of paths',
    parse: paths,
  },
  packages: {
    placeholder: 'names',
    help: 'npm packages, with commas between, to send to other hosts besides those that tasks are seen to use',
    expected: 'an array of the names of packages',
    parse: (value) => paths(value)?.map(String),
  },
  speculation: {
    help: 'run a second attempt of a task that is far slower than the others (default: off)',
    expected: 'true or false',
    parse: boolean,
  },
  driverHost: {
    placeholder: 'host',
    help: "where executors reach the driver (default: the master's host, or this host's name)",
    expected: 'a name or an IP address, with no port',
    parse: (value) => parseHost(text(value) ?? ''),
  },
  executorTimeoutMs: {
    placeholder: 'ms',
    help: 'how long an executor may be silent before it is given up (default: 10000)',
    expected: 'a whole number of milliseconds from 500 to 1000000',
    parse: (value) => ((count(value) ?? 0) >= 500 ? count(value) : undefined),
  },
  progress: {
    placeholder: 'true|false',
    help: 'whether a terminal shows progress bars (default: true, except in CI)',
    expected: 'true or false',
    parse: boolean,
  },
  ui: {
    help: 'serve the dashboard on this machine (default: off)',
    expected: 'true or false',
    parse: boolean,
  },
  uiPort: {
    placeholder: 'port',
    help: "the dashboard's port (default: any that is free)",
    expected: 'a port from 0 to 65535',
    parse: (value) => parsePort(String(value)),
  },
  eventLogDir: {
    placeholder: 'folder',
    help: 'where to write a log of events, for `firesteel history` (default: none is written)',
    expected: 'the path of a local folder',
    parse: (value) => (/^\w{2,}:\/\//.test(String(value)) ? undefined : text(value)),
  },
  numExecutors: {
    placeholder: 'n',
    help: 'how many executors to ask a cluster manager for (default: 2)',
    ...countBetween(1, MAX_EXECUTORS),
  },
  minExecutors: {
    placeholder: 'n',
    help: 'idle executors are removed down to this many (default: none is removed)',
    ...countBetween(0, MAX_EXECUTORS),
  },
  maxExecutors: {
    placeholder: 'n',
    help: 'executors are added up to this many while tasks wait (default: none is added)',
    ...countBetween(1, MAX_EXECUTORS),
  },
  executorIdleMs: {
    placeholder: 'ms',
    help: 'how long an executor is idle before it is removed (default: 60000)',
    ...countBetween(0, 1e9),
  },
  executorCores: {
    placeholder: 'n',
    help: 'the cores of each executor from a cluster manager (default: 1)',
    ...countBetween(1, 999),
  },
  driverPort: {
    placeholder: 'port',
    help: "where a cluster manager's executors call the driver (default: any that is free)",
    expected: 'a port from 0 to 65535',
    parse: (value) => parsePort(String(value)),
  },
  namespace: {
    placeholder: 'name',
    help: "Kubernetes: where the pods go (default: the kubeconfig's, or the driver's own)",
    expected: 'the name of a namespace, in lower case',
    parse: (value) => (/^[a-z0-9-]{1,63}$/.test(text(value) ?? '') ? value : undefined),
  },
  image: {
    placeholder: 'image',
    help: "Kubernetes: an image that has Node (default: the official one of the driver's version)",
    expected: 'the name of an image',
    parse: text,
  },
  podTemplate: {
    placeholder: 'file',
    help: 'Kubernetes: a Pod in YAML or JSON that the pods are made from',
    expected: 'the path of a file',
    parse: text,
  },
  ephemeralStorage: {
    placeholder: 'size',
    help: "Kubernetes: the disk for each pod's scratch files (default: 8g is asked for, and 2g for a driver, with no limit)",
    expected: "a size of at least 10m with its unit, such as '50g'",
    parse: size(10 * MB),
  },
  queue: {
    placeholder: 'name',
    help: "YARN: the queue (default: Spark's own default)",
    expected: 'the name of a queue',
    parse: text,
  },
  executorNode: {
    placeholder: 'path',
    help: "Spark and YARN: Node on the cluster's hosts (default: node, on their PATH)",
    expected: 'a path or a command',
    parse: text,
  },
  sparkConf: {
    placeholder: 'json',
    help: 'Spark and YARN: settings for spark-submit; --conf spark.key=value gives one',
    expected: "an object whose keys begin with 'spark.'",
    parse: sparkConf,
  },
};

export type OptionName = keyof ContextOptions;
export const OPTION_NAMES = Object.keys(OPTIONS) as OptionName[];

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function variableOf(name: string): string {
  return `FIRESTEEL_${name.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}

/** `spelling` is how the user gave the option, for the message. */
export function parseOption(name: OptionName, value: unknown, spelling: string): unknown {
  const parsed = OPTIONS[name].parse(value);
  if (parsed !== undefined) return parsed;
  throw new FiresteelError('BAD_OPTION', `${spelling} must be ${OPTIONS[name].expected}, but is ${show(value)}.`);
}

export function checkOptionName(name: string): OptionName {
  if (Object.hasOwn(OPTIONS, name)) return name as OptionName;
  const guess = closest(name, OPTION_NAMES);
  const remedy = guess === undefined ? `The options are ${OPTION_NAMES.join(', ')}.` : `Did you mean ${guess}?`;
  throw new FiresteelError('BAD_OPTION', `Unknown option ${show(name)}. ${remedy}`);
}
