// Finds the store of a path. The code of a remote one is loaded on first use.
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { NameNodeTable } from './hadoop-conf.js';
import { local } from './local.js';
import { partsOf } from './paths.js';
import type { Store, StoreVariables } from './store.js';

interface Kind {
  /** The variables of a group make sense only together. */
  variables: string[][];
  open(env: StoreVariables): Promise<Store>;
}

const s3: Kind = {
  variables: [
    ['AWS_ENDPOINT_URL', 'AWS_ENDPOINT_URL_S3'],
    ['AWS_REGION', 'AWS_DEFAULT_REGION'],
    ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN', 'AWS_PROFILE'],
  ],
  open: async (env) => (await import('./s3.js')).S3.open(env),
};

/** In this variable the driver gives other hosts what it found in Hadoop's settings, which they may not have. */
const NAME_NODES = 'FIRESTEEL_HDFS_NAME_NODES';
let foundNameNodes: NameNodeTable | undefined;

async function nameNodesOf(env: StoreVariables): Promise<NameNodeTable> {
  if (env[NAME_NODES]) return JSON.parse(env[NAME_NODES]);
  const folder = env.HADOOP_CONF_DIR || (env.HADOOP_HOME && join(env.HADOOP_HOME, 'etc/hadoop'));
  if (!folder) return {};
  const table = (await import('./hadoop-conf.js')).readNameNodes(folder);
  foundNameNodes = { ...foundNameNodes, ...table };
  return table;
}

/** The variables that tasks on other hosts need, and that are not in the driver's environment. */
export function derivedVariables(): [name: string, value: string][] {
  return foundNameNodes === undefined ? [] : [[NAME_NODES, JSON.stringify(foundNameNodes)]];
}

const webhdfs: Kind = {
  variables: [['HADOOP_USER_NAME', 'HADOOP_DELEGATION_TOKEN'], ['HADOOP_CONF_DIR'], ['HADOOP_HOME'], [NAME_NODES]],
  open: async (env) =>
    new (await import('./webhdfs.js')).WebHdfs(env, await nameNodesOf(env).catch((error: Error) => error)),
};
const KINDS: Map<string, Kind> = new Map(
  Object.entries({ s3, s3a: s3, s3n: s3, hdfs: webhdfs, webhdfs, swebhdfs: webhdfs }),
);

const stores: LRUCache<string, Promise<Store>> = new LRUCache({ max: 16 });

export function isKnownScheme(scheme: string): boolean {
  return KINDS.has(scheme);
}

/** The part of this thread's environment that the stores of these paths read. */
export function variablesFor(...paths: string[]): StoreVariables {
  const names = paths.flatMap((path) => KINDS.get(partsOf(path).scheme)?.variables.flat() ?? []);
  return Object.fromEntries(names.map((name) => [name, process.env[name]]));
}

/** Whether the driver's value of a variable makes sense on a host with the variables `own`. A profile is in a file there. */
export function maySupply(name: string, own: StoreVariables): boolean {
  const group = [s3, webhdfs].flatMap(({ variables }) => variables).find((names) => names.includes(name));
  return name !== 'AWS_PROFILE' && !group?.some((other) => other in own);
}

export async function storeOf(path: string, env: StoreVariables = variablesFor(path)): Promise<Store> {
  const { scheme } = partsOf(path);
  const kind = KINDS.get(scheme);
  if (kind === undefined) return local;
  const key = JSON.stringify([scheme, env]);
  const store = stores.get(key) ?? kind.open(env);
  stores.set(key, store);
  return store;
}
