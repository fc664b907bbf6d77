// The entry point of a task thread. Nothing is thrown across to piscina, which would lose an error's class.
import { workerData } from 'node:worker_threads';
import { loadModules } from '../closure/revive.js';
import { packThrown } from '../closure/thrown.js';
import { ClassTable } from '../codec/classes.js';
import { codeOf, DamagedFile, FiresteelError } from '../common/errors.js';
import type { Outcome, StagePlan, TaskSpec } from '../plan/messages.js';
import { unpack } from '../plan/wire.js';
import { Evaluator } from './evaluate.js';
import { StageCode } from './stage-code.js';
import { DRIVER_STDERR, writeDirectly } from './stdio.js';
import { Cancelled, Task, type ThreadSetup } from './task.js';

export interface Request {
  setId: number;
  /** Only with the first batch of the set that this thread gets. */
  plan?: Uint8Array;
  tasks: TaskSpec[];
  /** Sets that have ended since the last request. */
  closed: number[];
}

export interface Response {
  outcomes: Outcome[];
  /** An error went uncaught, so the thread may have timers or sockets that would fail later tasks too. */
  isTainted: boolean;
}

interface OpenSet {
  plan: StagePlan;
  code?: StageCode;
}

/** The rest of a batch is handed back after this long, so that one slow task does not hold up others. */
const MAX_BATCH_MS = 25;

const setup: ThreadSetup = workerData;
const sets: Map<number, OpenSet> = new Map();
const firstEnv = { ...process.env };
let changedEnv: StagePlan['env'] = [];
/** Fails the running task. */
let interrupt: ((error: unknown) => void) | undefined;
let isTainted = false;

writeDirectly(process.stdout, 1);
writeDirectly(process.stderr, DRIVER_STDERR);
for (const event of ['uncaughtException', 'unhandledRejection']) {
  process.on(event, (error) => {
    isTainted = true;
    if (interrupt !== undefined) interrupt(error);
    else console.error('firesteel: something that a finished task had started has failed:', error);
  });
}
// Node warns that `import()` from a compiled script is experimental, which is nothing that a user can act on.
const warningPrinters = process.listeners('warning');
process.removeAllListeners('warning').on('warning', (warning) => {
  if (!warning.message.includes('USE_MAIN_CONTEXT_DEFAULT_LOADER')) for (const print of warningPrinters) print(warning);
});

function followDriver({ argv, env }: StagePlan): void {
  process.argv = argv;
  const restored: StagePlan['env'] = changedEnv.map(([name]) => [name, firstEnv[name]]);
  for (const [name, value] of [...restored, ...env]) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
  changedEnv = env;
}

function failure(error: unknown, { plan, code }: OpenSet): Outcome {
  if (error instanceof Cancelled) return { status: 'notRun' };
  if (error instanceof DamagedFile && error.file !== undefined) {
    for (const [shuffleId, outputs] of plan.inputs) {
      const partition = outputs.findIndex(({ file }) => file === error.file);
      if (partition >= 0) return { status: 'inputLost', shuffleId, partition, file: error.file, reason: error.message };
    }
  }
  const isFull = codeOf(error) === 'ENOSPC' || codeOf(error) === 'EDQUOT';
  const advice = `Free some space for the output, or for the scratch files in ${setup.scratch} (see localDir).`;
  const thrown = isFull ? new FiresteelError('BAD_OUTPUT', `The disk is full. ${advice}`, { cause: error }) : error;
  const classes = code?.classes ?? new ClassTable();
  return { status: 'failed', thrown: packThrown(thrown, classes), isFinal: thrown instanceof FiresteelError };
}

async function runTask(set: OpenSet, code: StageCode, spec: TaskSpec): Promise<Outcome> {
  const began = performance.now();
  const task = new Task(spec, code.classes, code.copier, setup);
  const errors: unknown[] = [];
  const output = await new Promise<Awaited<ReturnType<Evaluator['run']>>>((resolve, reject) => {
    interrupt = reject;
    new Evaluator(set.plan, code, task).run().then(resolve, reject);
  }).catch((error) => void errors.push(error));
  interrupt = (error) => errors.push(error);
  errors.push(...(await task.end()));
  interrupt = undefined;
  const write = code.afterTask();
  if (write !== undefined) errors.push(write);
  task.removeFilesExcept(errors.length === 0 ? output?.file : undefined);
  if (errors.length > 0 || !output) return failure(errors[0], set);
  return { status: 'succeeded', output, metrics: { ...task.metrics, durationMs: performance.now() - began } };
}

export default async function runBatch({ setId, plan, tasks, closed }: Request): Promise<Response> {
  for (const id of closed) sets.delete(id);
  if (tasks.length === 0) return { outcomes: [], isTainted };
  if (plan !== undefined) sets.set(setId, { plan: unpack(plan) });
  const set = sets.get(setId) as OpenSet;
  followDriver(set.plan);
  const outcomes: Outcome[] = [];
  try {
    if (set.code === undefined) {
      await loadModules(set.plan.parcels);
      set.code = new StageCode(set.plan);
    }
    const began = performance.now();
    for (const spec of tasks) {
      const outcome = await runTask(set, set.code, spec);
      outcomes.push(outcome);
      if (outcome.status !== 'succeeded' || performance.now() - began > MAX_BATCH_MS) break;
    }
  } catch (error) {
    outcomes.push(failure(error, set));
  }
  return { outcomes: tasks.map((_, i) => outcomes[i] ?? { status: 'notRun' }), isTainted };
}
