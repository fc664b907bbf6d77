// Storm's multi-lang protocol: each task has a child process, and the two send JSON, each message followed by a line `end`.
import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { addedFiles } from '../../api/spark-files.js';
import type { Output, ShellBoltOptions, Task } from '../../api/topology.js';
import { FiresteelError, messageOf } from '../../common/errors.js';
import { notify, show } from '../../common/text.js';
import { parseJson } from '../../formats/json/parse.js';
import { toJson } from '../../formats/json/writer.js';
import { DEFAULT_STREAM, type Plan } from '../protocol.js';
import { type BoltHooks, unanchored } from '../thread/bolt-runner.js';
import type { Surroundings } from '../thread/runner.js';

const HEARTBEAT_MS = 1000;
/** Storm's level for a warning. Anything less is not shown. */
const WARN = 3;
const KEPT_STDERR = 2000;

interface Command {
  command?: string;
  pid?: number;
  id?: string;
  tuple?: unknown[];
  stream?: string;
  anchors?: string[];
  task?: number;
  need_task_ids?: boolean;
  msg?: string;
  level?: number;
}

/** Storm numbers all the tasks of a topology from 1. */
function taskIdOf({ components }: Plan, component: string, index: number): number {
  const before = components.slice(
    0,
    components.findIndex(({ name }) => name === component),
  );
  return before.reduce((sum, { tasks }) => sum + tasks, 1 + index);
}

/** What it throws goes uncaught, so the thread is started again, and with it the program. */
class Program {
  private readonly child: ChildProcessByStdio<Writable, Readable, Readable>;
  /** The tuples that it has yet to ack or fail, oldest first. */
  private readonly held: Map<string, { out: Output<unknown, Record<string, unknown>>; sentMs: number }> = new Map();
  /** Each waits for the answer to the handshake or to a heartbeat. */
  private readonly waiting: (() => void)[] = [];
  private readonly heartbeat: NodeJS.Timeout;
  private heardMs: number = performance.now();
  private nextId = 0;
  private said = '';
  private isClosing = false;

  constructor(
    private readonly around: Surroundings,
    private readonly task: Task<unknown>,
    [command, ...args]: string[],
    { env, cwd }: ShellBoltOptions,
  ) {
    this.child = spawn(command, args, { cwd, env: { ...process.env, ...env }, stdio: 'pipe' });
    this.child.stdin.on('error', () => {});
    this.child.stderr.setEncoding('utf8').on('data', (text: string) => {
      process.stderr.write(text);
      this.said = (this.said + text).slice(-KEPT_STDERR);
    });
    this.child.on('error', (error) => this.die(`cannot be run (${messageOf(error)})`));
    this.child.on(
      'close',
      (status, signal) => this.isClosing || this.die(`has ended with ${signal ?? `status ${status}`}`),
    );
    let lines = '';
    createInterface(this.child.stdout).on('line', (line) => {
      if (line === 'end') this.hear(lines);
      // Programs print things by mistake.
      else if (lines === '' && !line.trimStart().startsWith('{')) return void (line && console.error(line));
      lines = line === 'end' ? '' : lines + line;
    });
    this.heartbeat = setInterval(() => this.check(), Math.min(HEARTBEAT_MS, around.plan.timeoutMs / 4));
  }

  private die(problem: string): never {
    this.child.kill('SIGKILL');
    const said = this.said.trim() && `, saying: ${this.said.trim()}`;
    throw new FiresteelError('JOB_FAILED', `an error, because the program of ${this.task.component} ${problem}${said}`);
  }

  private check(): void {
    const [{ timeoutMs }, nowMs] = [this.around.plan, performance.now()];
    if (nowMs - this.heardMs > timeoutMs) this.die(`has said nothing for ${timeoutMs} ms`);
    for (const [id, { sentMs }] of this.held) if (nowMs - sentMs > 2 * timeoutMs) this.held.delete(id);
    if (this.waiting.length === 0) void this.sync();
  }

  private write(message: unknown): boolean {
    return this.child.stdin.write(`${toJson(message)}\nend\n`);
  }

  private request(message: unknown): Promise<void> {
    this.write(message);
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** It takes its input in order, so this settles when it has seen all that came before. */
  sync(): Promise<void> {
    return this.request({ id: '-1', comp: '__system', stream: '__heartbeat', task: -1, tuple: [] });
  }

  async greet({ conf, fields }: ShellBoltOptions): Promise<void> {
    const { plan, component } = this.around;
    const names = plan.components.flatMap(({ name, tasks }) =>
      Array.from({ length: tasks }, (_, i) => [taskIdOf(plan, name, i), name]),
    );
    const inputs = fields === undefined ? [] : plan.edges.filter(({ to }) => to === component.name);
    const streamsOf = (source: string): object =>
      Object.fromEntries(inputs.flatMap(({ from, stream }) => (from === source ? [[stream, fields]] : [])));
    const context = {
      taskid: taskIdOf(plan, component.name, this.task.index),
      componentid: component.name,
      'task->component': Object.fromEntries(names),
      'source->stream->fields': Object.fromEntries(inputs.map(({ from }) => [from, streamsOf(from)])),
    };
    const own = {
      'topology.name': plan.name,
      'topology.message.timeout.secs': plan.timeoutMs / 1000,
      'topology.tick.tuple.freq.secs': component.tickMs === undefined ? null : component.tickMs / 1000,
    };
    const pidDir = mkdtempSync(join(tmpdir(), 'firesteel-pids-'));
    const remove = (): void => rmSync(pidDir, { recursive: true, force: true });
    process.once('exit', remove);
    await this.request({ conf: { ...own, ...conf }, pidDir, context });
    process.off('exit', remove);
    remove();
  }

  /** Settles when it can be given more. */
  give(tuple: unknown, out: Output<unknown, Record<string, unknown>>): Promise<unknown> | undefined {
    const [id, { source: comp, stream, sourceTask }] = [`${++this.nextId}`, out];
    const task = sourceTask < 0 ? -1 : taskIdOf(this.around.plan, comp, sourceTask);
    const hasRoom = this.write({ id, comp, stream, task, tuple: Array.isArray(tuple) ? tuple : [tuple] });
    if (sourceTask >= 0) this.held.set(id, { out, sentMs: performance.now() });
    return hasRoom ? undefined : once(this.child.stdin, 'drain');
  }

  private hear(text: string): void {
    let message: Command;
    try {
      message = parseJson(text) as Command;
    } catch {
      this.die(`has printed ${show(text)}, which is not a message. It has to print anything else to standard error`);
    }
    const { command, id, msg = '', level = 2 } = message;
    this.heardMs = performance.now();
    if (command === 'sync' || (command === undefined && message.pid !== undefined)) this.waiting.shift()?.();
    else if (command === 'emit') this.emit(message);
    else if (command === 'ack' || command === 'fail') {
      const { out } = this.held.get(String(id)) ?? {};
      this.held.delete(String(id));
      if (command === 'ack') out?.ack();
      else out?.fail(this.said.trim().split('\n').at(-1) || 'its program failed it');
    } else if (command === 'error') this.said = msg.slice(-KEPT_STDERR);
    else if (command === 'log' && level >= WARN) notify(`${this.task.component}: ${msg}`);
  }

  private emit({ tuple, stream = DEFAULT_STREAM, anchors = [], task, need_task_ids: needsIds = true }: Command): void {
    const { plan, emitter, component } = this.around;
    const parents = anchors.flatMap((id) => this.held.get(String(id))?.out ?? []);
    const out = unanchored(this.around, this.task.index).to(stream ?? DEFAULT_STREAM);
    const ids: number[] = [];
    if (needsIds) emitter.onTarget = (name, index) => ids.push(taskIdOf(plan, name, index));
    if (typeof task !== 'number') out.emit(tuple, parents);
    else {
      const target = plan.edges.find(
        (edge) => edge.from === component.name && edge.stream === stream && edge.grouping === 'direct',
      );
      out.emitDirect(task - taskIdOf(plan, target?.to ?? component.name, 0), tuple, parents);
    }
    emitter.onTarget = undefined;
    if (needsIds && typeof task !== 'number') this.write(ids);
  }

  /** It ends when its input does. */
  async close(): Promise<void> {
    this.isClosing = true;
    clearInterval(this.heartbeat);
    const timer = setTimeout(() => this.child.kill('SIGKILL'), HEARTBEAT_MS);
    this.child.stdin.end();
    await once(this.child, 'exit');
    clearTimeout(timer);
  }
}

export function shellHooks(around: Surroundings, argv: string[], options: ShellBoltOptions): BoltHooks {
  let program: Program;
  return {
    manualAck: true,
    open(task): Promise<void> {
      program = new Program(
        around,
        task,
        argv.map((word) => addedFiles.get(word) ?? word),
        options,
      );
      return program.greet(options);
    },
    execute: (tuple, out) => program.give(tuple, out),
    tick: (out) => program.give([(around.component.tickMs ?? 0) / 1000], out),
    catchUp: () => program.sync(),
    close: () => program.close(),
  };
}
