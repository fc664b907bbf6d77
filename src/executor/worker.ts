// The entry point of a task thread. Nothing is thrown across to piscina, which would lose an error's class.

import { parentPort, workerData } from 'node:worker_threads';
import { inflateRawSync } from 'node:zlib';
import { TaskContext } from '../api/task-context.js';
import { loadModules } from '../closure/recipes.js';
import { StaleThread } from '../closure/replay/runner.js';
import { Cancelled, isMissingModule } from '../common/errors.js';
import { isOnOtherHost } from '../common/mirror.js';
import { Streams } from '../io/streams.js';
import { unpack } from '../net/channel.js';
import type { Locations, Outcome, PackedPlan, Question, StagePlan, TaskSpec } from '../plan/messages.js';
import { failureOf } from './failure.js';
import { Handles } from './handles.js';
import { runIntoSink } from './sink.js';
import { StageCode } from './stage-code.js';
import { Tally } from './tally.js';
import { Task, type ThreadServices, type ThreadSetup } from './task.js';
import { setUpThread } from './thread-setup.js';

export interface Request {
  setId: number;
  /** Only with the first batch of the set that this thread gets. */
  plan?: PackedPlan;
  tasks: TaskSpec[];
  /** Sets that have ended since the last request. */
  closed: number[];
}

export interface Response {
  outcomes: Outcome[];
  /** An error went uncaught, so the thread may have timers or sockets that would fail later tasks too. */
  isTainted: boolean;
}

/** What the main thread may say at any time. */
export type Control =
  | { type: 'start' }
  | { type: 'abort' }
  | { type: 'peerLost'; executorId: number }
  | { type: 'answer'; value: number; ticket: number }
  /** Without ids, all of them. */
  | { type: 'forgetHandles'; ids?: number[] };

/** A question for the driver, whose answer is a number. */
export interface Query {
  ticket: number;
  question: Question;
}

interface OpenSet {
  plan: StagePlan;
  code?: StageCode;
}

/** The rest of a batch is handed back after this long, so that one slow task does not hold up others. */
const MAX_BATCH_MS = 25;

const queries: Map<number, (value: number) => void> = new Map();
let nextTicket = 0;
const setup: ThreadSetup = workerData;
const services: ThreadServices = {
  ...setup,
  tally: new Tally(setup.tallyMemory),
  client: setup.network && new (await import('../fetch/client.js')).FetchClient(setup.network),
  streams: new Streams(
    (connection) => parentPort?.postMessage(connection, [connection.port]),
    () => {
      if (setup.stop[0] !== 0) throw new Cancelled();
    },
  ),
  askPermit: (limitId, durationMs) => ask({ limitId, durationMs }),
};
const handles = new Handles(services.scratch);
const sets: Map<number, OpenSet> = new Map();
let running: { task: Task; interrupt(error: unknown): void } | undefined;
let isTainted = false;

const followDriver = setUpThread(setup.mirror);
for (const event of ['uncaughtException', 'unhandledRejection']) {
  process.on(event, (error) => {
    isTainted = true;
    if (running !== undefined) running.interrupt(error);
    else console.error('firesteel: something that a finished task had started has failed:', error);
  });
}

function ask(question: Question): Promise<number> {
  return new Promise((resolve) => {
    queries.set(++nextTicket, resolve);
    parentPort?.postMessage({ ticket: nextTicket, question } satisfies Query);
  });
}

function unpackPlan({ own, locations, isDeflated }: PackedPlan): StagePlan {
  return { ...unpack<StagePlan>(own), ...unpack<Locations>(isDeflated ? inflateRawSync(locations) : locations) };
}

/** Throws what made the task fail, once the task has been put away. */
async function attempt(
  plan: StagePlan,
  code: StageCode,
  task: Task,
  isLast: () => boolean | Promise<boolean>,
): Promise<Outcome> {
  const began = performance.now();
  const compute = async (): ReturnType<typeof runIntoSink> => {
    await code.beforeTask(task.scope);
    const result = await runIntoSink(plan, code, task);
    if (code.strayWork !== undefined) await code.strayWork.settle(plan.label, () => task.checkCancelled());
    return result;
  };
  const errors: unknown[] = [];
  const output = await (task.scope?.run(compute) ?? compute()).catch((error) => {
    errors.push(error);
    task.abort();
  });
  errors.push(...(await task.end()));
  const write = code.afterTask(errors.length > 0 || (await isLast()));
  isTainted ||= code.hasSpoiltThread;
  if (write !== undefined) errors.push(write);
  if (errors.length > 0 || !output) throw errors[0];
  const updates = task.updates(plan.handles.filter(({ kind }) => kind === 'accumulator').map(({ id }) => id));
  const rows = { inputRows: task.tally.inputRows[0], outputRows: task.tally.outputRows[0] };
  const metrics = { ...task.metrics, ...rows, outputBytes: output.sizeBytes, durationMs: performance.now() - began };
  return { status: 'succeeded', output, updates, metrics };
}

async function runTask(
  plan: StagePlan,
  code: StageCode,
  spec: TaskSpec,
  isLast: () => boolean | Promise<boolean>,
): Promise<Outcome> {
  const task = new Task(spec, plan, code, services);
  TaskContext.current = task.context;
  const outcome = await new Promise<Outcome>((resolve, interrupt) => {
    running = { task, interrupt };
    attempt(plan, code, task, isLast).then(resolve, interrupt);
  }).catch(async (error) => {
    if (error instanceof StaleThread) await handles.forget();
    isTainted ||= error instanceof StaleThread;
    // Node remembers a package that it did not find, and the driver may have sent it since.
    isTainted ||= isOnOtherHost() && isMissingModule(error);
    return failureOf(error, plan, spec, code.classes, services.scratch);
  });
  // After an uncaught error the task never got to its end, and its thread is about to be replaced.
  if (isTainted) task.abort();
  running = undefined;
  TaskContext.current = undefined;
  task.close(outcome.status === 'succeeded' ? outcome.output.file : undefined);
  return outcome;
}

export default async function runBatch({ setId, plan, tasks, closed }: Request): Promise<Response> {
  for (const id of closed) sets.delete(id);
  if (plan !== undefined) sets.set(setId, { plan: unpackPlan(plan) });
  const set = sets.get(setId) as OpenSet;
  followDriver(set.plan);
  const outcomes: Outcome[] = [];
  try {
    if (set.code === undefined) {
      await loadModules(set.plan.parcels, set.plan.steps);
      set.code = new StageCode(set.plan, handles);
    }
    const began = performance.now();
    for (const spec of tasks) {
      let endsBatch = false;
      // Large captured state is checked after the thread's last task of the set. While tasks wait, it will get another.
      const isLast = (): boolean | Promise<boolean> => {
        endsBatch = spec === tasks.at(-1) || performance.now() - began > MAX_BATCH_MS;
        return endsBatch && set.code?.isSlowToCheck
          ? ask({ surplusOf: setId }).then((surplus) => surplus < 0)
          : endsBatch;
      };
      const outcome = await runTask(set.plan, set.code, spec, isLast);
      outcomes.push(outcome);
      if (outcome.status !== 'succeeded' || endsBatch) break;
    }
  } catch (error) {
    outcomes.push(failureOf(error, set.plan, tasks[0], set.code?.classes, services.scratch));
  }
  return { outcomes: tasks.map((_, i) => outcomes[i] ?? { status: 'notRun' }), isTainted };
}

export async function control(message: Control): Promise<void> {
  if (message.type === 'forgetHandles') await handles.forget(message.ids);
  else if (message.type === 'peerLost') services.client?.forget(message.executorId);
  // The message may have been overtaken by a task of another set.
  else if (message.type === 'abort' && services.stop[0] !== 0) running?.task.abort();
  else if (message.type === 'answer') {
    queries.get(message.ticket)?.(message.value);
    queries.delete(message.ticket);
  }
}
