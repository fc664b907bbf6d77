// The error that a failed job rejects with, and what events say of a failure.
import type { FailureReport } from '../api/events.js';
import { BUNDLE_REMEDY } from '../closure/origins.js';
import { packageClassesNamed } from '../closure/references.js';
import { originalStack } from '../closure/sites.js';
import { type Thrown, unpackThrown } from '../closure/thrown.js';
import type { AnyFunction } from '../codec/objects.js';
import { codeOf, FiresteelError, isMissingModule, messageOf } from '../common/errors.js';
import { show } from '../common/text.js';
import type { Stage, StageFailure } from '../scheduler/stage.js';
import { classTableOf, preparationOf } from './stage-plan.js';

export function errorFor({ stage, partition, failures, outcome }: StageFailure, isRemote: boolean): FiresteelError {
  const times = failures > 1 ? ` ${failures} times` : '';
  const task = `Task ${partition} of ${stage.target.label} failed${times}`;
  if (outcome.status === 'failed') {
    const cause = thrownIn(stage, outcome.thrown);
    return new FiresteelError('JOB_FAILED', `${task}: ${summaryOf(cause)}${hintFor(cause, stage, isRemote)}`, {
      cause,
    });
  }
  const remedy =
    'unreachable' in outcome
      ? "Executors must be able to reach each other: check the firewall, and each one's --host and --port"
      : 'Check the disk, and that nothing else cleans the scratch folder (see localDir)';
  const reason = outcome.status === 'died' ? `It ${outcome.reason}.` : `${outcome.reason}. ${remedy}.`;
  return new FiresteelError('JOB_FAILED', `${task}: ${reason}`, {
    cause: new FiresteelError('EXECUTOR_FAILED', reason),
  });
}

function modulesOf(stage: Stage): string[] {
  return preparationOf(stage).shipments.flatMap(({ parcel }) => parcel.modules);
}

function thrownIn(stage: Stage, thrown: Thrown): unknown {
  const classes = classTableOf(stage.target);
  const packageClasses = (name: string): AnyFunction[] => packageClassesNamed(name, modulesOf(stage));
  return unpackThrown(thrown, { classes, packageClasses, mapStack: originalStack });
}

const MAX_REPORT_LENGTH = 8000;

export function describeFailure({ stage, outcome }: Omit<StageFailure, 'failures'>): FailureReport {
  if (outcome.status === 'died') return { message: `Its executor ${outcome.reason}.` };
  if (outcome.status === 'inputLost') return { message: `${outcome.reason}.` };
  try {
    const cause = thrownIn(stage, outcome.thrown);
    const message = summaryOf(cause).slice(0, MAX_REPORT_LENGTH);
    const frames = cause instanceof Error ? String(cause.stack).match(/^\s+at .*$/gm) : null;
    return frames === null ? { message } : { message, stack: frames.join('\n').slice(0, MAX_REPORT_LENGTH) };
  } catch (error) {
    // Making the value again can run the user's code.
    return { message: `it threw something that cannot be shown (${messageOf(error)})` };
  }
}

function summaryOf(cause: unknown): string {
  if (cause instanceof FiresteelError) return cause.message;
  if (typeof cause !== 'object' || cause === null || !('stack' in cause)) return `it threw ${show(cause)}`;
  const { name, message } = cause as Error;
  return `${name}: ${message}`;
}

/** A missing method, in a stage that uses packages, is often one that a plugin adds. */
function hintFor(cause: unknown, stage: Stage, isRemote: boolean): string {
  if (isRemote && isMissingModule(cause)) return '. If the driver has that package, name it in the `packages` option.';
  const isBundled = (): boolean =>
    preparationOf(stage).shipments.some(({ sources }) => sources.some(({ isBundle }) => isBundle));
  if (codeOf(cause) === 'CAPTURED_WRITE' && isBundled()) return ` ${BUNDLE_REMEDY}`;
  if (!(cause instanceof TypeError) || !cause.message.endsWith('is not a function')) return '';
  if (!modulesOf(stage).some((module) => module.includes('node_modules'))) return '';
  return '. If a plugin adds it in a way that workers have not repeated, add it in sc.onWorkerStart() too.';
}
