/** A file, a folder or a glob, or several. */
export type Paths = string | URL | readonly (string | URL)[];

/** How `textFile` reads. */
export interface TextFileOptions {
  /** The least number of partitions. There are more where one would be over 64 MB. */
  minPartitions?: number;
  /** What the files were saved in, such as `'windows-1252'`. The default is UTF-8. A byte order mark overrides it. */
  encoding?: string;
  /** What ends a record. The default is any of `\n`, `\r\n` and `\r`. */
  delimiter?: string;
  /** Whether bytes that are not valid in the encoding fail the job (the default), or are read as U+FFFD. */
  onBadBytes?: 'fail' | 'replace';
}

/** How `saveAsTextFile` writes. */
export interface SaveOptions {
  /** Replaces what is at the path, once the new output is whole. Without it, an existing path is an error. */
  overwrite?: boolean;
  /** With `'gzip'`, the parts are `part-00000.gz` and so on. The default is `'none'`. */
  compression?: 'none' | 'gzip';
}
