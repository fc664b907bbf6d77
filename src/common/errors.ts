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
  | 'STORE_FAILED'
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

/** @internal The task is no longer wanted. */
export class Cancelled extends Error {}

/** @internal Bytes that the engine stored are missing or damaged, and have to be computed again. */
export class DamagedFile extends Error {
  /** It, and any others that are known to be lost with it. */
  readonly files: string[];

  constructor(file: string | undefined, reason: string) {
    super(`The scratch file ${file} ${reason}`);
    this.files = file === undefined ? [] : [file];
  }
}

/** @internal An executor cannot be reached, so all that was wanted from it has to be computed again. */
export class Unreachable extends Error {
  constructor(
    readonly executorId: number,
    readonly files: string[],
    message: string,
  ) {
    super(message);
  }
}

/** @internal */
export const DISK_FULL: RegExp = /\b(ENOSPC|EDQUOT)\b/;

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | null | undefined)?.code;
}

/** @internal */
export function isMissingModule(error: unknown): boolean {
  return /^(ERR_)?MODULE_NOT_FOUND$/.test(codeOf(error) ?? '');
}

/** The message of anything that can be thrown. */
export function messageOf(error: unknown): string {
  return (error as { message?: string } | null | undefined)?.message ?? String(error);
}
