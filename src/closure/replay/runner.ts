// Runs steps on a worker's thread, each once and in the program's order.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { setTimeout as sleep } from 'node:timers/promises';
import { types } from 'node:util';
import { bufferOf } from '../../codec/bytes.js';
import { Cancelled } from '../../common/errors.js';
import type { StepPlan } from '../parcel.js';
import { loadModules } from '../recipes.js';
import type { Reviver } from '../revive.js';
import type { Root } from '../state/watch.js';
import { Slots } from './slots.js';

const FLUSH_MS = 2000;

/** Set-up cannot be undone, so a thread that has had other set-up than a stage needs is replaced. */
export class StaleThread extends Cancelled {}

/** The program has printed whatever its set-up prints. */
function silently<T>(action: () => T): T {
  const streams = [process.stdout, process.stderr];
  const writes = streams.map(({ write }) => write);
  for (const stream of streams) stream.write = (): boolean => true;
  try {
    return action();
  } finally {
    for (const [i, stream] of streams.entries()) stream.write = writes[i];
  }
}

/** Has the files read as they did on the driver, whether or not this host has them, until the result is called. */
function serve(files: StepPlan['files']): () => void {
  const contents = new Map(files);
  const [{ readFileSync }, { readFile }] = [fs, fs.promises];
  const recorded = (
    name: unknown,
    options?: BufferEncoding | { encoding?: BufferEncoding },
  ): Buffer | string | undefined => {
    const bytes = contents.get(String(name));
    const encoding = typeof options === 'string' ? options : options?.encoding;
    return bytes && (encoding ? bufferOf(bytes).toString(encoding) : Buffer.from(bytes));
  };
  const install = (sync: unknown, async: unknown): void => {
    Object.assign(fs, { readFileSync: sync });
    Object.assign(fs.promises, { readFile: async });
    syncBuiltinESMExports();
  };
  install(
    (name: string, options?: BufferEncoding) => recorded(name, options) ?? readFileSync(name, options),
    async (name: string, options?: BufferEncoding) => recorded(name, options) ?? readFile(name, options),
  );
  return () => {
    contents.clear();
    install(readFileSync, readFile);
  };
}

export class StepRunner {
  readonly slots: Slots = new Slots();
  /** With the function of each, whose variables tasks may not change. */
  private readonly done: Map<number, StepPlan & { fn: unknown }> = new Map();

  /** The steps that the thread has run, and that would have to be undone for `steps` to take effect in their order. */
  private outdatedBy(steps: StepPlan[]): StepPlan[] {
    const packages = new Set(steps.flatMap((step) => step.packages));
    const shares = (a: StepPlan, b: StepPlan): boolean => a.packages.some((name) => b.packages.includes(name));
    const outdated = [...this.done.values()].filter((earlier) => {
      const index = steps.findIndex(({ id }) => id === earlier.id);
      if (index < 0)
        return (
          earlier.kind === 'setUp' &&
          earlier.packages.length > 0 &&
          earlier.packages.every((name) => packages.has(name))
        );
      const isOvertaken =
        earlier.kind === 'setUp' &&
        steps.slice(0, index).some((step) => !this.done.has(step.id) && shares(step, earlier));
      return isOvertaken || steps[index].parcel !== earlier.parcel;
    });
    // A touch is undone by building its value again, and a value takes along all that uses it.
    const ids = new Set(outdated.flatMap(({ id, kind, needs }) => (kind === 'setUp' ? [id, ...needs] : [id])));
    return [...this.done.values()].filter(({ id, needs }) => ids.has(id) || needs.some((need) => ids.has(need)));
  }

  async run(steps: StepPlan[], reviver: Reviver): Promise<void> {
    const outdated = this.outdatedBy(steps);
    if (outdated.some(({ isUndoable }) => !isUndoable)) throw new StaleThread();
    for (const { id } of outdated) {
      this.done.delete(id);
      this.slots.forget(id);
    }
    for (const step of steps.filter(({ id }) => !this.done.has(id))) {
      if (step.loadsLate) await loadModules([reviver.parcelOf(step.parcel)]);
      const restore = step.files.length > 0 ? serve(step.files) : undefined;
      try {
        const [fn] = reviver.open(step.parcel) as [() => Promise<[unknown]>];
        if (step.kind === 'onWorkerStart') await fn();
        else {
          const [value] = await silently(fn);
          this.slots.fill(step.id, value);
          if (step.kind === 'setUp' && value instanceof Promise) await value;
        }
        this.done.set(step.id, { ...step, fn });
      } finally {
        restore?.();
      }
    }
  }

  /** The callbacks that the steps gave to packages run in tasks, and may close over state. */
  rootsOf(steps: StepPlan[]): Root[] {
    return steps.filter(({ kind }) => kind !== 'onWorkerStart').map(({ id }) => ['', this.done.get(id)?.fn]);
  }

  /** Drops a value. A logger gets to write what it has buffered. */
  async forget(id: number): Promise<void> {
    const value = this.slots.get(id);
    if (this.done.get(id)?.kind !== 'build') return;
    this.done.delete(id);
    this.slots.forget(id);
    const { flush, child } = types.isProxy(value) ? ({} as Record<string, undefined>) : Object(value);
    // The timer also keeps the thread awake for the logger's own, which does not.
    if (flush && child) await Promise.race([new Promise((done) => flush.call(value, done)), sleep(FLUSH_MS)]);
    do await sleep(1);
    while (process.getActiveResourcesInfo().some((type) => type.startsWith('FSReq')));
  }

  get ids(): number[] {
    return [...this.done.keys()];
  }
}
