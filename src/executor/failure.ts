import { packThrown } from '../closure/thrown.js';
import { ClassTable } from '../codec/classes.js';
import { codeOf, DamagedFile, FiresteelError } from '../common/errors.js';
import type { Outcome, StagePlan, TaskSpec } from '../plan/messages.js';
import { Cancelled } from './task.js';

/** What to tell the driver of something that a task threw. */
export function failureOf(
  error: unknown,
  plan: StagePlan,
  spec: TaskSpec,
  classes: ClassTable | undefined,
  scratch: string,
): Outcome {
  if (error instanceof Cancelled) return { status: 'notRun' };
  let thrown = error;
  if (error instanceof DamagedFile && error.file !== undefined) {
    const { file, message } = error;
    const [node] = spec.splits.find(([, , split]) => 'file' in split && split.file === file) ?? [];
    const op = node === undefined ? undefined : plan.nodes[node].op;
    if (op?.kind === 'block' && op.isCheckpoint) {
      thrown = new FiresteelError(
        'BAD_INPUT',
        `${message}. It is part of a checkpoint, which cannot be computed again: run the program anew.`,
      );
    } else if (op !== undefined || plan.inputs.some(([, outputs]) => outputs.some((output) => output.file === file))) {
      return { status: 'inputLost', file, reason: message };
    }
  } else if (codeOf(error) === 'ENOSPC' || codeOf(error) === 'EDQUOT') {
    const advice = `Free some space for the output, or for the scratch files in ${scratch} (see localDir).`;
    thrown = new FiresteelError('BAD_OUTPUT', `The disk is full. ${advice}`, { cause: error });
  }
  return {
    status: 'failed',
    thrown: packThrown(thrown, classes ?? new ClassTable()),
    isFinal: thrown instanceof FiresteelError,
  };
}
