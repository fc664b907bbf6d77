// One task thread, as the executor's main thread sees it. Each has a piscina pool to itself, because piscina
// cannot say which thread gets a task, and a plan should go to a thread only once.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Piscina } from 'piscina';
import { codeOf, messageOf } from '../common/errors.js';
import { MB } from '../common/text.js';
import type { StreamConnection } from '../io/streams.js';
import { outOfMemory } from '../plan/memory.js';
import type { Answer, Outcome, PackedPlan, Question, TaskSpec } from '../plan/messages.js';
import { answerVariable, type VariableRequest } from './environment.js';
import { filePrefixOf } from './scratch-files.js';
import { Tally } from './tally.js';
import type { ThreadSetup } from './task.js';
import type { Control, Query, Request, Response } from './worker.js';

const WORKER = new URL('./worker.js', import.meta.url).href;
/** How long a cancelled task has to notice, before its thread is ended. */
const GRACE_MS = 1000;

export class Thread {
  running: { setId: number; batchId: number } | undefined;
  readonly tally: Tally = new Tally();
  private pool: Piscina<Request | Control, Response>;
  private readonly setup: ThreadSetup;
  private known: Set<number> = new Set();
  private closed: number[] = [];
  private hasRun = false;
  /** A thread keeps the time zone that it started in. */
  private timeZone: string | undefined;
  private killer: NodeJS.Timeout | undefined;

  constructor(
    setup: Omit<ThreadSetup, 'stop' | 'tallyMemory'>,
    private readonly ask: (question: Question) => Promise<Answer>,
  ) {
    this.setup = { ...setup, stop: new Int32Array(new SharedArrayBuffer(4)), tallyMemory: this.tally.memory };
    this.pool = this.newPool();
  }

  private newPool(): Piscina<Request | Control, Response> {
    const { oldHeapBytes, youngHeapBytes } = this.setup.budget;
    const pool: Piscina<Request | Control, Response> = new Piscina({
      minThreads: 1,
      maxThreads: 1,
      concurrentTasksPerWorker: 64,
      // With atomics an idle thread is frozen, along with any timers and sockets that the user's code has open.
      atomics: 'disabled',
      recordTiming: false,
      workerData: this.setup,
      resourceLimits: {
        maxOldGenerationSizeMb: oldHeapBytes / MB,
        maxYoungGenerationSizeMb: youngHeapBytes / MB,
        stackSizeMb: 16,
      },
    });
    // Piscina replaces a thread that dies while idle, and the new one has seen no plans.
    pool.on('error', () => {}).on('workerDestroy', () => pool === this.pool && this.known.clear());
    pool.on('message', async ({ port, replies }: StreamConnection) => {
      if (port !== undefined) new (await import('../io/stream-service.js')).StreamService(port, replies);
    });
    pool.on('message', async ({ ticket, question }: Query) => {
      if (ticket === undefined) return;
      const value = (await this.ask(question)) as number;
      if (pool === this.pool) await this.tell({ type: 'answer', ticket, value });
    });
    pool.on('message', async (request: VariableRequest) => {
      if (request.variable !== undefined)
        answerVariable(request, (await this.ask({ variable: request.variable })) as string | undefined);
    });
    this.hasRun = false;
    this.known = new Set();
    this.timeZone = process.env.TZ;
    return pool;
  }

  /** Loads the worker's code. */
  async start(): Promise<void> {
    await this.pool.run({ type: 'start' }, { filename: WORKER, name: 'control' });
  }

  /** A thread that has run nothing, or that ends first, has no need of the message. */
  async tell(message: Control): Promise<void> {
    if (this.hasRun) await this.pool.run(message, { filename: WORKER, name: 'control' }).catch(() => {});
  }

  async run(setId: number, batchId: number, plan: PackedPlan, tasks: TaskSpec[]): Promise<Outcome[]> {
    this.running = { setId, batchId };
    Atomics.store(this.setup.stop, 0, 0);
    try {
      if (this.timeZone !== process.env.TZ) await this.restart([]);
      const request = { setId, tasks, plan: this.known.has(setId) ? undefined : plan, closed: this.closed.splice(0) };
      this.known.add(setId);
      this.hasRun = true;
      const { outcomes, isTainted } = await this.pool.run(request, { filename: WORKER });
      if (isTainted) await this.restart([]);
      return outcomes;
    } catch (error) {
      const reason = this.reasonFor(error);
      await this.restart(tasks);
      return tasks.map(() => ({ status: 'died', reason }));
    } finally {
      clearTimeout(this.killer);
      this.killer = undefined;
      this.running = undefined;
      this.tally.end();
    }
  }

  private reasonFor(error: unknown): string {
    if (codeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY') return outOfMemory(this.setup.budget.oldHeapBytes);
    const status = /exited with code: (\d+)/.exec(messageOf(error))?.[1];
    if (status === undefined) return `lost its thread (${messageOf(error)})`;
    return `called process.exit(${status}). Throw an error instead, or return`;
  }

  private async restart(tasks: TaskSpec[]): Promise<void> {
    await this.pool.destroy();
    const { scratch } = this.setup;
    for (const name of existsSync(scratch) ? readdirSync(scratch) : []) {
      if (tasks.some(({ taskId }) => name.startsWith(filePrefixOf(taskId))))
        rmSync(join(scratch, name), { force: true });
    }
    this.pool = this.newPool();
  }

  /** Cancels the set if it is running here, and forgets it. */
  close(setId: number): void {
    if (this.known.delete(setId)) this.closed.push(setId);
    if (this.running?.setId === setId) this.cancel();
  }

  cancel(): void {
    Atomics.store(this.setup.stop, 0, 1);
    void this.tell({ type: 'abort' });
    this.killer ??= setTimeout(() => void this.pool.destroy(), GRACE_MS);
  }
}
