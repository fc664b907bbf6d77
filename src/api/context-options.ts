// Public types. Nothing in this folder imports the engine, so users' type checks never read its declarations.

/** Each option is also a flag of `firesteel submit` and an environment variable. Code wins, and then flags. */
export interface ContextOptions {
  /** `local` for one task thread, `local[n]` for n, or `local[*]` (the default) for one on each core. */
  master?: string;
  /** A name for the application. The default is that of its script. */
  appName?: string;
  /**
   * For the executor's buffers, its cache and its threads' heaps together, such as `'512m'` or `'4g'`. What does not fit is
   * spilled to disk. The default is 4 GB a thread, up to half of the machine's memory.
   */
  executorMemory?: string | number;
  /** Where scratch files go. The default is the system's temporary folder. */
  localDir?: string;
  /** How many times one task may fail before its job does. The default is 4. */
  maxTaskFailures?: number;
  /** The number of partitions where none is given. The default is the number of threads. */
  defaultParallelism?: number;
  /** The most that the result of an action may take of the driver's heap. The default is a third of it. */
  maxResultSize?: string | number;
}
