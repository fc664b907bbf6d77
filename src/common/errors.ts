/** What went wrong, for programs that need to tell firesteel's errors apart. */
export type ErrorCode =
  | 'BAD_ARGUMENT'
  | 'BAD_OPTION'
  | 'BAD_ROW'
  | 'BAD_INPUT'
  | 'BAD_OUTPUT'
  | 'CANNOT_SHIP'
  | 'CAPTURED_WRITE'
  | 'EMPTY'
  | 'EXECUTOR_FAILED'
  | 'INCONSISTENT'
  | 'JOB_FAILED'
  | 'STOPPED'
  | 'TOO_LARGE';

/**
 * An error raised by firesteel itself. Its message names the cause and the remedy.
 * A failed job has the code `JOB_FAILED`, and the task's own error as its `cause`.
 */
export class FiresteelError extends Error {
  /** The kind of fault. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}
FiresteelError.prototype.name = 'FiresteelError';

/** @internal Bytes that the engine stored are missing or damaged, and have to be computed again. */
export class DamagedFile extends Error {
  constructor(
    readonly file: string | undefined,
    reason: string,
  ) {
    super(`The scratch file ${file} ${reason}`);
  }
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | null | undefined)?.code;
}

/** The message of anything that can be thrown. */
export function messageOf(error: unknown): string {
  return (error as { message?: string } | null | undefined)?.message ?? String(error);
}
