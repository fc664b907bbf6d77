// What each `master` means.
import { availableParallelism } from 'node:os';
import type { Cluster, ClusterListener } from '../cluster/cluster.js';
import { Listener } from '../cluster/listener.js';
import { LocalCluster } from '../cluster/local-cluster.js';
import { keyFromEnvironment } from '../cluster/secret.js';
import { MB } from '../common/text.js';
import { type Address, parseAddress } from '../net/address.js';
import { defaultMemoryOf, MIN_EXECUTOR_BYTES, maxThreadsOf } from '../plan/memory.js';

export type Master =
  { kind: 'local'; executors: number; cores: number; memoryBytes?: number } | { kind: 'listen'; address: Address };

export const MASTERS =
  'local, local[*], local[n], local-cluster[executors,cores,memoryMB] (counts from 1 to 999, and at least 32 MB), ' +
  'or listen://host:port';

const LOCAL = /^local(?:\[(\*|[1-9]\d{0,2})\])?$/;
const LOCAL_CLUSTER = /^local-cluster\[\s*([1-9]\d{0,2})\s*,\s*([1-9]\d{0,2})\s*,\s*(\d{1,8})\s*\]$/;

export function parseMaster(text: string): Master | undefined {
  if (text.startsWith('listen://')) {
    const address = parseAddress(text.slice('listen://'.length).replace(/\/$/, ''));
    return address && { kind: 'listen', address };
  }
  const [isLocal, threads = '1'] = LOCAL.exec(text) ?? [];
  if (isLocal)
    return { kind: 'local', executors: 1, cores: threads === '*' ? availableParallelism() : Number(threads) };
  const [, executors, cores, megabytes = 0] = LOCAL_CLUSTER.exec(text)?.map(Number) ?? [];
  return megabytes * MB < MIN_EXECUTOR_BYTES
    ? undefined
    : { kind: 'local', executors, cores, memoryBytes: megabytes * MB };
}

export interface ClusterPlan {
  /** Whether executors may be on other hosts, without the driver's files and environment. */
  isRemote: boolean;
  start(scratch: string, listener: ClusterListener): Cluster;
}

/** It throws for what is wrong with the settings before anything has been started. */
export function planCluster(settings: {
  master: string;
  executorMemory?: number;
  driverHost?: string;
  executorTimeoutMs: number;
}): ClusterPlan {
  const { executorMemory, driverHost, executorTimeoutMs: timeoutMs } = settings;
  const master = parseMaster(settings.master) as Master;
  if (master.kind === 'listen') {
    const layout = {
      address: master.address,
      key: keyFromEnvironment(),
      driverHost,
      memoryBytes: executorMemory,
      timeoutMs,
    };
    return { isRemote: true, start: (scratch, listener) => new Listener({ ...layout, scratch }, listener) };
  }
  const most = master.memoryBytes ?? executorMemory ?? defaultMemoryOf(master.cores);
  const memoryBytes = Math.min(most, executorMemory ?? most);
  const threads = Math.min(master.cores, maxThreadsOf(memoryBytes));
  const layout = { executors: master.executors, threads, memoryBytes, timeoutMs };
  return { isRemote: false, start: (scratch, listener) => new LocalCluster({ ...layout, scratch }, listener) };
}
