// An accumulator keeps what each partition of each RDD added, not just a total. A partition that is computed again
// replaces its own entry, and so counts once.
import { isDeepStrictEqual } from 'node:util';
import type { Accumulator } from '../api/shared.js';
import { type Call, CapturingClassTable, capture, showCall } from '../closure/capture.js';
import { HANDLE, type Handle, type Shipment } from '../closure/parcel.js';
import { decodeRows } from '../codec/batch.js';
import type { ClassTable } from '../codec/classes.js';
import { FiresteelError } from '../common/errors.js';
import { show } from '../common/text.js';
import { type Merging, merged } from '../kernels/accumulate.js';
import type { Update } from '../plan/messages.js';
import type { Stage } from '../scheduler/stage.js';
import { newHandle } from './handles.js';
import { classTableOf, handlesOf, preparationOf } from './stage-plan.js';

/** The updates of one node or target. */
interface Ledger {
  ownerId: number;
  /** Once this is gone, no task can replace an entry. */
  owner: WeakRef<object>;
  entries: Map<string, Update & { classes: ClassTable }>;
}

/** In the order of the partitions, whatever order their tasks ended in. */
function amountsIn({ entries }: Ledger): unknown[] {
  const inOrder = [...entries.values()].sort((a, b) => Number.parseInt(a.part, 10) - Number.parseInt(b.part, 10));
  return inOrder.flatMap(({ amount, classes }) => decodeRows(amount, classes));
}

const SETTLE_EVERY = 16;
const byHandle: WeakMap<Handle, DriverAccumulator<unknown>> = new WeakMap();

export class DriverAccumulator<T> implements Accumulator<T> {
  readonly [HANDLE]: Handle;
  private readonly merging: Merging;
  private readonly classes: CapturingClassTable;
  private readonly ledgers: Map<number, Ledger> = new Map();
  /** All that has been added, in order. Neighbouring ledgers that can no longer change are merged into one amount. */
  private parts: (Ledger | { amount: unknown })[];
  private total: { value: unknown } | undefined;

  constructor(call: Call, zero: T, merge: ((total: T, amount: T) => T) | undefined) {
    if (merge === undefined && typeof zero !== 'number' && typeof zero !== 'bigint') {
      throw new FiresteelError('BAD_ARGUMENT', `${showCall(call)} needs a merge function to accumulate ${show(zero)}.`);
    }
    this.classes = new CapturingClassTable(call);
    const copy = (): T => this.classes.copy(zero);
    const isIdentity = merge !== undefined && isDeepStrictEqual(merge(copy(), copy()), zero);
    this.merging = { zero: copy(), merge: merge as Merging['merge'], isIdentity };
    this.parts = [{ amount: copy() }];
    this[HANDLE] = newHandle('accumulator', capture(call, [this.merging]));
    byHandle.set(this[HANDLE], this);
  }

  add(amount: T): void {
    const [start] = this.parts as [{ amount: unknown }];
    start.amount = merged(start.amount, this.classes.copy(amount), this.merging);
    this.total = undefined;
  }

  get value(): T {
    const amountsOf = (part: (typeof this.parts)[number]): unknown[] =>
      'amount' in part ? [this.classes.copy(part.amount)] : amountsIn(part);
    this.total ??= { value: this.parts.flatMap(amountsOf).reduce((a, b) => merged(a, b, this.merging)) };
    return this.total.value as T;
  }

  private settle(): void {
    const parts: typeof this.parts = [];
    for (const part of this.parts) {
      if ('owner' in part && part.owner.deref() !== undefined) {
        parts.push(part);
        continue;
      }
      if ('owner' in part) this.ledgers.delete(part.ownerId);
      for (const amount of 'owner' in part ? amountsIn(part) : [part.amount]) {
        const last = parts.at(-1);
        if (last !== undefined && 'amount' in last) last.amount = merged(last.amount, amount, this.merging);
        else parts.push({ amount });
      }
    }
    this.parts = parts;
  }

  /** The attempt that read furthest counts. Of two that read as far, the later is the one whose rows are in use. */
  receive(update: Update, owner: object, classes: ClassTable): void {
    const known = this.ledgers.get(update.ownerId);
    const before = known?.entries.get(update.part);
    if (before === undefined ? update.amount.length === 0 : before.progress > update.progress) return;
    const ledger = known ?? { ownerId: update.ownerId, owner: new WeakRef(owner), entries: new Map() };
    if (known === undefined && this.parts.push(ledger) % SETTLE_EVERY === 0) this.settle();
    ledger.entries.set(update.part, { ...update, classes });
    this.ledgers.set(update.ownerId, ledger);
    this.total = undefined;
  }
}

interface Receivers {
  accumulators: Map<number, DriverAccumulator<unknown> | undefined>;
  owners: Map<number, object>;
  classes: ClassTable;
}

const receiversOf: WeakMap<Stage, Receivers> = new WeakMap();

/** Hands the updates of a task that has succeeded to their accumulators. */
export function accumulate(stage: Stage, updates: Update[], setUps: Shipment[]): void {
  const receivers = receiversOf.get(stage) ?? {
    accumulators: new Map(
      handlesOf(preparationOf(stage, setUps).shipments).map((handle) => [handle.id, byHandle.get(handle)]),
    ),
    owners: new Map([...stage.origins, stage.target].map((owner) => [owner.id, owner])),
    classes: classTableOf(stage.target),
  };
  receiversOf.set(stage, receivers);
  for (const update of updates) {
    receivers.accumulators
      .get(update.accumulatorId)
      ?.receive(update, receivers.owners.get(update.ownerId) as object, receivers.classes);
  }
}
