import { packThrown } from '../closure/thrown.js';
import { ClassTable } from '../codec/classes.js';
import {
  Cancelled,
  codeOf,
  DamagedFile,
  DISK_FULL,
  type ErrorCode,
  FiresteelError,
  Unreachable,
} from '../common/errors.js';
import { sharingAdvice } from '../common/mirror.js';
import type { Outcome, StagePlan, TaskSpec } from '../plan/messages.js';
import { StoreError } from '../stores/errors.js';
import { isParcelFile } from './scratch-files.js';

/** Faults of the job itself. The engine's other errors may be those of one host: its files, packages or memory. */
const OF_THE_JOB: ErrorCode[] = ['BAD_ARGUMENT', 'BAD_ROW', 'CAPTURED_WRITE'];

export function diskFull(error: unknown, scratch: string): FiresteelError | undefined {
  if (!DISK_FULL.test(codeOf(error) ?? '')) return undefined;
  const advice = `Free some space for the output, or for the scratch files in ${scratch} (see localDir).`;
  return new FiresteelError('BAD_OUTPUT', `The disk is full. ${advice}`, { cause: error });
}

export function failedWith(thrown: unknown, classes: ClassTable = new ClassTable()): Outcome {
  const isPassing = thrown instanceof StoreError && thrown.isPassing;
  const ownRetry =
    thrown instanceof FiresteelError && !isPassing && (OF_THE_JOB.includes(thrown.code) ? 'never' : 'elsewhere');
  return { status: 'failed', thrown: packThrown(thrown, classes), retry: ownRetry || 'anywhere' };
}

/** What to tell the driver of something that a task threw. */
export function failureOf(
  error: unknown,
  plan: StagePlan,
  spec: TaskSpec,
  classes: ClassTable | undefined,
  scratch: string,
): Outcome {
  if (error instanceof Cancelled) return { status: 'notRun' };
  if (error instanceof Unreachable) {
    return { status: 'inputLost', files: error.files, reason: error.message, unreachable: error.executorId };
  }
  if (error instanceof DamagedFile && error.files.length > 0) {
    const { files, message } = error;
    const [file] = files;
    const [node] = spec.splits.find(([, , split]) => 'file' in split && split.file === file) ?? [];
    const op = node === undefined ? undefined : plan.nodes[node].op;
    if (op?.kind === 'block' && op.isCheckpoint) {
      const remedy = 'It is part of a checkpoint, which cannot be computed again: run the program anew.';
      return failedWith(new FiresteelError('BAD_INPUT', `${message}. ${remedy}${sharingAdvice()}`));
    }
    const isMapOutput = plan.inputs.some(([, outputs]) => outputs.some((output) => output.file === file));
    if (op !== undefined || isMapOutput || isParcelFile(file)) return { status: 'inputLost', files, reason: message };
  }
  return failedWith(diskFull(error, scratch) ?? error, classes);
}
