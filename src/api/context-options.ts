// Public types. Nothing in this folder imports the engine, so users' type checks never read its declarations.

/** Each option is also a flag of `firesteel submit` and an environment variable. Code wins, and then flags. */
export interface ContextOptions {
  /**
   * `local` for one task thread, `local[n]` for n, or `local[*]` (the default) for one on each core.
   * `local-cluster[executors,cores,memoryMB]` for several executor processes on this machine.
   * `listen://host:port` for executors that you start on any host with `firesteel executor`.
   * `k8s`, `k8s://https://host:port`, `spark://host:port` or `yarn` for executors from that cluster manager.
   */
  master?: string;
  /** A name for the application. The default is that of its script. */
  appName?: string;
  /**
   * For each executor's buffers, its cache and its threads' heaps together, such as `'512m'` or `'4g'`. What does not fit is
   * spilled to disk. The default is 4 GB a thread, up to half of the machine's memory, or 1 GB a core from a cluster manager.
   */
  executorMemory?: string | number;
  /** Where scratch files go. The default is the system's temporary folder. */
  localDir?: string;
  /** How many times one task may fail before its job does. The default is 4. */
  maxTaskFailures?: number;
  /** The number of partitions where none is given. The default is the number of threads, or 16 for `listen://`. */
  defaultParallelism?: number;
  /** The most that the result of an action may take of the driver's heap. The default is a third of it. */
  maxResultSize?: string | number;
  /** Files or folders to add, as `addFile` does. */
  files?: readonly (string | URL)[];
  /** Installed packages to send to other hosts that cannot be seen to be needed, such as a plugin that is loaded by a computed name. */
  packages?: readonly string[];
  /** Whether a task that is far slower than the others gets a second attempt beside it. The default is false. */
  speculation?: boolean;
  /** Where executors reach the driver. The default is the host in a `listen://` master, or else is found out. */
  driverHost?: string;
  /** How long an executor may be silent before it is given up, and its work is done again. The default is 10,000. */
  executorTimeoutMs?: number;
  /** Whether jobs that last over a second show progress bars, when standard error is a terminal. The default is true, except in CI. */
  progress?: boolean;
  /** Whether to serve the dashboard, on this machine only. Its address is `sc.uiUrl`. The default is false. */
  ui?: boolean;
  /** The dashboard's port. The default is any that is free. */
  uiPort?: number;
  /** A local folder in which to write a log of the events, which `firesteel history` opens. */
  eventLogDir?: string;
  /** How many executors to ask a cluster manager for at first. The default is 2. */
  numExecutors?: number;
  /** Executors that are idle and hold nothing needed are removed, down to this many. The default is the first number. */
  minExecutors?: number;
  /** Executors are added while tasks wait, up to this many. The default is the first number. */
  maxExecutors?: number;
  /** How long an executor is idle before it is removed. The default is 60,000. */
  executorIdleMs?: number;
  /** The cores, and so the task threads, of each executor from a cluster manager. The default is 1. */
  executorCores?: number;
  /** The port on which a cluster manager's executors call the driver. The default is any that is free. */
  driverPort?: number;
  /** Kubernetes: where the pods go. The default is that of the kubeconfig, or of the driver's pod. */
  namespace?: string;
  /** Kubernetes: the executors' image, which needs only Node. The default is the official one of the driver's version. */
  image?: string;
  /** Kubernetes: a file with a Pod, in YAML or JSON, that the pods are made from. */
  podTemplate?: string;
  /**
   * Kubernetes: the disk for each pod's scratch files, such as `'50g'`, as its request and its limit. By default an executor
   * asks for 8 GB and a driver for 2 GB, with no limit.
   */
  ephemeralStorage?: string | number;
  /** YARN: the queue. */
  queue?: string;
  /** Spark and YARN: Node on the cluster's hosts. The default is `node`, on their PATH. */
  executorNode?: string;
  /** Spark and YARN: further settings for spark-submit, such as `{ 'spark.yarn.tags': 'etl' }`. */
  sparkConf?: Readonly<Record<string, string | number | boolean>>;
}
