// What each `master` means.
import type { BrokerPlan } from '../cluster/broker.js';
import type { Cluster, ClusterListener } from '../cluster/cluster.js';
import { planKubernetes } from '../cluster/kubernetes/plan.js';
import { Listener } from '../cluster/listener.js';
import { LocalCluster } from '../cluster/local-cluster.js';
import { ManagedCluster } from '../cluster/managed.js';
import { keyFromEnvironment } from '../cluster/secret.js';
import { planSpark } from '../cluster/spark.js';
import { FiresteelError } from '../common/errors.js';
import { usableCores } from '../common/machine.js';
import { GB, MB } from '../common/text.js';
import { type Address, parseAddress } from '../net/address.js';
import { defaultMemoryOf, MIN_EXECUTOR_BYTES, maxThreadsOf } from '../plan/memory.js';
import type { Size } from './elasticity.js';
import { engineArchive } from './engine-archive.js';
import type { Settings } from './settings.js';

export type Master =
  /** `executors` and `memoryBytes` are those of `local-cluster`. */
  | { kind: 'local'; cores: number; executors?: number; memoryBytes?: number }
  | { kind: 'listen'; address: Address }
  | { kind: 'kubernetes'; server?: string }
  | { kind: 'spark' };

export const MASTERS =
  'local, local[*], local[n], local-cluster[executors,cores,memoryMB] (counts from 1 to 999, and at least 32 MB), ' +
  'listen://host:port, k8s, k8s://https://host:port, spark://host:port or yarn';

const DEFAULT_EXECUTORS = 2;
/** The executors of a listen:// master come and go, and results should not depend on how many there were. */
const LISTEN_PARALLELISM = 16;
const LOCAL = /^local(?:\[(\*|[1-9]\d{0,2})\])?$/;
const LOCAL_CLUSTER = /^local-cluster\[\s*([1-9]\d{0,2})\s*,\s*([1-9]\d{0,2})\s*,\s*(\d{1,8})\s*\]$/;

export function parseMaster(text: string): Master | undefined {
  if (text.startsWith('listen://')) {
    const address = parseAddress(text.slice('listen://'.length).replace(/\/$/, ''));
    return address && { kind: 'listen', address };
  }
  if (text === 'k8s') return { kind: 'kubernetes' };
  if (text.startsWith('k8s://')) {
    const server = text.replace(/^k8s:\/\/(https?:\/\/)?/, (_, scheme = 'https://') => scheme).replace(/\/$/, '');
    return URL.canParse(server) ? { kind: 'kubernetes', server } : undefined;
  }
  const sparkMasters = /^spark:\/\/(.+)$/.exec(text)?.[1].split(',');
  if (text === 'yarn' || sparkMasters?.every(parseAddress)) return { kind: 'spark' };
  const [isLocal, threads = '1'] = LOCAL.exec(text) ?? [];
  if (isLocal) return { kind: 'local', cores: threads === '*' ? usableCores() : Number(threads) };
  const [, executors, cores, megabytes = 0] = LOCAL_CLUSTER.exec(text)?.map(Number) ?? [];
  return megabytes * MB < MIN_EXECUTOR_BYTES
    ? undefined
    : { kind: 'local', executors, cores, memoryBytes: megabytes * MB };
}

export interface ClusterPlan {
  /** Whether executors may be on other hosts, without the driver's files and environment. */
  isRemote: boolean;
  /** Missing where users start the executors. */
  size?: Size;
  /** The most threads that there can be. */
  parallelism: number;
  start(scratch: string, listener: ClusterListener): Cluster;
}

function sizeOf(
  { numExecutors, minExecutors, maxExecutors, executorIdleMs }: Settings,
  usual: number,
  threads: number,
): Size {
  const [floor, ceiling] = [minExecutors ?? 0, maxExecutors ?? Infinity];
  const initial = numExecutors ?? Math.max(floor, Math.min(ceiling, usual));
  if (initial < floor || initial > ceiling) {
    const given = Object.entries({ minExecutors, numExecutors, maxExecutors }).filter(
      ([, value]) => value !== undefined,
    );
    const list = given.map(([name, value]) => `${name} (${value})`).join(' ≤ ');
    throw new FiresteelError('BAD_OPTION', `It has to hold that ${list}. Change one of them.`);
  }
  return { initial, least: minExecutors ?? initial, most: maxExecutors ?? initial, threads, idleMs: executorIdleMs };
}

function planLocal(master: Master & { kind: 'local' }, settings: Settings): ClusterPlan {
  const { executorMemory, executorTimeoutMs: timeoutMs, executorIdleMs: idleMs } = settings;
  const most = master.memoryBytes ?? executorMemory ?? defaultMemoryOf(master.cores);
  const memoryBytes = Math.min(most, executorMemory ?? most);
  const threads = Math.min(master.cores, maxThreadsOf(memoryBytes));
  // The master's own count stands, so that a job written for a large cluster can be tried on one machine.
  const size =
    master.executors === undefined
      ? { initial: 1, least: 1, most: 1, threads, idleMs }
      : sizeOf({ ...settings, numExecutors: undefined }, master.executors, threads);
  const layout = { hasPeers: size.most > 1, threads, memoryBytes, timeoutMs };
  return {
    isRemote: false,
    size,
    parallelism: size.most * master.cores,
    start: (scratch, listener) => new LocalCluster({ ...layout, scratch }, listener),
  };
}

function planManaged(master: Master, settings: Settings): ClusterPlan {
  const { executorCores: cores, executorMemory: memoryBytes = cores * GB, driverHost, driverPort } = settings;
  const size = sizeOf(settings, DEFAULT_EXECUTORS, Math.min(cores, maxThreadsOf(memoryBytes)));
  const { appName, namespace, image, podTemplate, ephemeralStorage } = settings;
  const broker: BrokerPlan =
    master.kind === 'kubernetes'
      ? planKubernetes({
          server: master.server,
          appName,
          namespace,
          image,
          podTemplate,
          ephemeralStorage,
          cores,
          memoryBytes,
        })
      : planSpark({ ...settings, ...size, cores, memoryBytes });
  const layout = {
    cores,
    memoryBytes,
    driverHost,
    driverPort,
    timeoutMs: settings.executorTimeoutMs,
    engine: engineArchive,
  };
  return {
    isRemote: true,
    size,
    parallelism: Math.max(2, size.most * cores),
    start: (scratch, listener) => new ManagedCluster(broker, { ...layout, scratch }, listener),
  };
}

/** It throws for what is wrong with the settings before anything has been started. */
export function planCluster(settings: Settings): ClusterPlan {
  const master = parseMaster(settings.master) as Master;
  if (master.kind === 'local') return planLocal(master, settings);
  if (master.kind !== 'listen') return planManaged(master, settings);
  const { executorMemory: memoryBytes, driverHost, executorTimeoutMs: timeoutMs } = settings;
  const place = Promise.resolve({ address: master.address, driverHost });
  const layout = { place, key: keyFromEnvironment(), memoryBytes, timeoutMs };
  return {
    isRemote: true,
    parallelism: LISTEN_PARALLELISM,
    start: (scratch, listener) => new Listener({ ...layout, scratch }, listener),
  };
}
