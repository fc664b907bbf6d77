// A thread's own broadcasts, resources and accumulators, and the steps that it has run.
// They last from stage to stage, until the driver says that the program can no longer use them.
import { existsSync, readFileSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import type { Handle, Parcel, StatePolicy } from '../closure/parcel.js';
import { StepRunner } from '../closure/replay/runner.js';
import type { Slots } from '../closure/replay/slots.js';
import type { Lasting, Reviver } from '../closure/revive.js';
import { Watch } from '../closure/state/watch.js';
import { WRITE_REMEDY } from '../closure/write-messages.js';
import type { Copier } from '../codec/copier.js';
import { DamagedFile, FiresteelError } from '../common/errors.js';
import type { Merging } from '../kernels/accumulate.js';
import { PartialTotals } from '../kernels/partial-totals.js';
import type { CodePlan, StagePlan } from '../plan/messages.js';
import { Scope } from './scope.js';
import { parcelFileOf } from './scratch-files.js';

function refuseValue(handle: object, message: string): void {
  const get = (): never => {
    throw new FiresteelError('BAD_ARGUMENT', message);
  };
  Object.defineProperty(handle, 'value', { get, configurable: true });
}

function giveValue(handle: object, value: unknown): void {
  Object.defineProperty(handle, 'value', { value, enumerable: true, configurable: true });
}

/** The latest scope of one part of a plan. */
export interface Home {
  scope?: Scope;
}

export class Handles implements Lasting {
  readonly objectsOf: Map<number, unknown[]> = new Map();
  running: { copier: Copier; scope: Scope | undefined } | undefined;
  private home: Home | undefined;
  private readonly mergings: Map<number, Merging> = new Map();
  private readonly objects: Map<number, object> = new Map();
  /** Those that are ready for use, each with what there is to do when it goes. */
  private readonly ready: Map<number, { watch?: Watch; dispose?: () => unknown }> = new Map();
  readonly steps: StepRunner = new StepRunner();
  readonly slots: Slots = this.steps.slots;

  constructor(private readonly scratch: string) {}

  /** It is empty until `prepare`, because the classes that its value needs may themselves capture it. */
  handle(kind: Handle['kind'], id: number): object {
    if (kind === 'accumulator') return this.accumulator(id, this.home);
    if (!this.objects.has(id)) this.objects.set(id, {});
    return this.objects.get(id) as object;
  }

  /** Accumulators that `open` revives belong to `home`. */
  at<T>(home: Home, open: () => T): T {
    this.home = home;
    try {
      return open();
    } finally {
      this.home = undefined;
    }
  }

  bytesOf({ id, bytes, checksum }: Parcel): Uint8Array {
    if (checksum === undefined) return bytes;
    const file = parcelFileOf(this.scratch, id);
    const stored = existsSync(file) ? readFileSync(file) : undefined;
    if (stored === undefined || crc32(stored) !== checksum) throw new DamagedFile(file, 'is missing or damaged');
    return stored;
  }

  /** Makes what the stage needs and the thread does not have yet. Resources come last, as they may use all the rest. */
  async prepare({ handles, steps }: CodePlan, reviver: Reviver): Promise<void> {
    const missing = handles.filter(({ id, parcel }) => !this.ready.has(id) || parcel < 0);
    for (const { id, kind, parcel } of missing) {
      const handle = this.handle(kind, id);
      if (parcel < 0)
        refuseValue(handle, 'A task uses a broadcast that has been destroyed. Destroy it after its last job.');
      else if (kind === 'accumulator') {
        this.mergings.set(id, reviver.open(parcel)[0] as Merging);
        this.ready.set(id, {});
      } else if (kind === 'resource')
        refuseValue(handle, 'A resource is not ready yet. It cannot be used in onWorkerStart.');
      else {
        giveValue(handle, reviver.open(parcel)[0]);
        this.ready.set(id, {});
      }
    }
    if (steps.length > 0) await this.steps.run(steps, reviver);
    for (const { id, kind, parcel } of missing.filter((handle) => handle.kind === 'resource')) {
      const [create, dispose] = reviver.open(parcel) as [() => unknown, ((value: unknown) => unknown) | undefined];
      const made = create();
      const value = made instanceof Promise ? await made : made;
      giveValue(this.handle(kind, id), value);
      this.ready.set(id, { dispose: () => dispose?.(value) });
    }
  }

  /** Starts to watch the stage's broadcasts. It is put off until some stage has code that could change one. */
  watchBroadcasts({ handles, parcels }: CodePlan, reviver: Reviver, extent: StatePolicy['watch']): void {
    for (const { id, kind, parcel } of handles) {
      const ready = kind === 'broadcast' && parcel >= 0 ? this.ready.get(id) : undefined;
      if (ready === undefined || ready.watch?.extent === extent || ready.watch?.extent === 'all') continue;
      const { value } = this.handle(kind, id) as { value: unknown };
      const filled = parcels.flatMap(({ policy }) => policy.filled);
      ready.watch = new Watch([['.value', value]], { free: reviver.policyOf(parcel).free, filled }, extent);
    }
  }

  watchesOf({ handles }: CodePlan): Watch[] {
    return handles.flatMap(({ id }) => this.ready.get(id)?.watch ?? []);
  }

  /**
   * An update counts for the node whose function captured the accumulator, even from a callback that some shared
   * client runs. One from a class or a resource, which have no node, counts for the node that is running.
   */
  private accumulator(id: number, home: Home | undefined): object {
    const add = (amount: unknown): void => {
      const current = Scope.current();
      const isHome = home?.scope === undefined || current?.ownerId === home.scope.ownerId;
      const scope = (isHome ? current : undefined) ?? home?.scope ?? this.running?.scope;
      if (scope === undefined || scope.isClosed || this.running === undefined) {
        throw new FiresteelError(
          'BAD_ARGUMENT',
          'An accumulator was updated after its task had ended. Await the work that updates it.',
        );
      }
      scope.progress++;
      let totals = scope.amounts.get(id);
      if (totals === undefined) {
        totals = new PartialTotals(this.mergings.get(id) as Merging, this.running.copier);
        scope.amounts.set(id, totals);
      }
      totals.add(amount);
    };
    const accumulator = { add };
    refuseValue(accumulator, "A task cannot read an accumulator's value. Read it on the driver, after the action.");
    return accumulator;
  }

  /** Returns an error if the task changed a broadcast, which the next task then gets afresh. */
  afterTask({ handles, label }: StagePlan, extent: StatePolicy['watch'], isLast: boolean): FiresteelError | undefined {
    for (const { id } of handles) {
      const watch = this.ready.get(id)?.watch;
      const { written, isStale } =
        (extent === 'all' || !watch?.isSlow || watch.extent === extent ? watch?.check(isLast) : undefined) ?? {};
      if (isStale) this.ready.delete(id);
      if (written !== undefined)
        return new FiresteelError(
          'CAPTURED_WRITE',
          `A task of ${label} changed the value of a broadcast. ${WRITE_REMEDY}`,
        );
    }
    return undefined;
  }

  /** The latest goes first, as it may depend on earlier ones. */
  async forget(ids?: number[]): Promise<void> {
    for (const id of (ids ?? [...this.ready.keys()]).toSorted((a, b) => b - a)) {
      const dispose = this.ready.get(id)?.dispose;
      this.ready.delete(id);
      this.objects.delete(id);
      this.mergings.delete(id);
      try {
        await dispose?.();
      } catch (error) {
        console.error('firesteel: disposing of a resource failed:', error);
      }
    }
    await Promise.all((ids ?? this.steps.ids).map((id) => this.steps.forget(id)));
  }
}
