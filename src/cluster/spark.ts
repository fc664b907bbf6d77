// Spark standalone and YARN. The broker is `spark-holder.py`, run by the cluster's own spark-submit.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { FiresteelError } from '../common/errors.js';
import { containerMegabytesOf } from '../plan/memory.js';
import type { BrokerPlan } from './broker.js';

const HOLDER = fileURLToPath(new URL('./spark-holder.py', import.meta.url));
/** For the JVM that holds each executor's place. Spark refuses less than 450. */
const HOLDER_MEGABYTES = 512;

export interface SparkLayout {
  master: string;
  appName: string;
  cores: number;
  memoryBytes: number;
  initial: number;
  most: number;
  executorNode: string;
  queue?: string;
  sparkConf: Record<string, string>;
}

function findSparkSubmit(master: string): string {
  const { SPARK_HOME, PATH = '' } = process.env;
  const folders = SPARK_HOME ? [join(SPARK_HOME, 'bin')] : PATH.split(delimiter).filter(Boolean);
  const found = folders.map((folder) => join(folder, 'spark-submit')).find(existsSync);
  if (found !== undefined) return found;
  const where = SPARK_HOME ? `SPARK_HOME (${SPARK_HOME}) has no bin/spark-submit` : 'it is not on the PATH';
  const remedy = "Set SPARK_HOME to the cluster's own Spark.";
  throw new FiresteelError('BAD_OPTION', `The master ${master} needs spark-submit, and ${where}. ${remedy}`);
}

/** Each of Spark's executors has room for one task, which is one of ours, and goes soon after that has ended. */
function confOf({ master, cores, memoryBytes, initial, most }: SparkLayout): Record<string, string | number | boolean> {
  const megabytes = containerMegabytesOf(memoryBytes);
  // A standalone worker counts only the JVM's heap, which is reserved and left unused.
  const [heap, overhead] = master === 'yarn' ? [HOLDER_MEGABYTES, megabytes] : [HOLDER_MEGABYTES + megabytes, 0];
  return {
    'spark.executor.cores': cores,
    'spark.task.cpus': cores,
    'spark.executor.memory': `${heap}m`,
    ...(overhead > 0 && { 'spark.executor.memoryOverhead': `${overhead}m` }),
    'spark.executor.instances': initial,
    'spark.dynamicAllocation.enabled': true,
    'spark.dynamicAllocation.shuffleTracking.enabled': true,
    'spark.dynamicAllocation.executorAllocationRatio': 1,
    'spark.dynamicAllocation.executorIdleTimeout': '10s',
    'spark.dynamicAllocation.initialExecutors': initial,
    'spark.dynamicAllocation.minExecutors': 0,
    'spark.dynamicAllocation.maxExecutors': most,
    'spark.task.maxFailures': 1,
    'spark.speculation': false,
    // A task that waits on a frozen process cannot be interrupted.
    'spark.task.reaper.enabled': true,
    'spark.task.reaper.killTimeout': '20s',
    'spark.submit.deployMode': 'client',
    'spark.ui.showConsoleProgress': false,
  };
}

/** Spark's errors lie among many lines of its log and of stack traces. */
function explain(output: string): string {
  const lines = output.split('\n').filter((line) => /^\S/.test(line));
  const errors = lines.filter((line) => /Exception\b|\bError\b|\bERROR\b/.test(line) && !/^py4j|\bWARN\b/.test(line));
  const said = [...new Set(errors.length > 0 ? errors.slice(0, 3) : lines.slice(-3))].join('\n').slice(0, 2000);
  return `spark-submit could not start the application. Check the master, and that Java and Python 3 are here. It said:\n${said}`;
}

export function planSpark(layout: SparkLayout): BrokerPlan {
  const { master, appName, queue, sparkConf, executorNode } = layout;
  if (process.platform === 'win32') {
    const remedy = 'Submit from WSL, or from a host of the cluster.';
    throw new FiresteelError(
      'BAD_OPTION',
      `The master ${master} needs Unix sockets, which Node lacks on Windows. ${remedy}`,
    );
  }
  const own = confOf(layout);
  const taken = Object.keys(sparkConf).find((key) => key in own);
  if (taken !== undefined) {
    const remedy = 'Leave it out, and use executorCores, executorMemory, numExecutors, minExecutors and maxExecutors.';
    throw new FiresteelError('BAD_OPTION', `firesteel sets ${taken} itself. ${remedy}`);
  }
  const all = { ...sparkConf, ...own, 'spark.app.name': appName, ...(queue && { 'spark.yarn.queue': queue }) };
  const conf = Object.entries(all).flatMap(([key, value]) => ['--conf', `${key}=${value}`]);
  return {
    title: master === 'yarn' ? 'YARN' : `Spark at ${master}`,
    command: [findSparkSubmit(master), '--master', master, ...conf, HOLDER],
    // spark-submit's JVM starts the holder, and passes no descriptor on.
    link: 'path',
    settings: { node: executorNode },
    explain,
  };
}
