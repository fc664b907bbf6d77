// The functions of one stage on one thread. They are revived once, and kept from task to task.
import { Reviver } from '../closure/revive.js';
import { Watch } from '../closure/watch.js';
import { WRITE_REMEDY } from '../closure/write-messages.js';
import type { ClassTable } from '../codec/classes.js';
import { Copier } from '../codec/copier.js';
import { FiresteelError } from '../common/errors.js';
import type { StagePlan } from '../plan/messages.js';

interface Opened {
  values: unknown[];
  watch: Watch;
  label: string;
}

export class StageCode {
  readonly classes: ClassTable;
  readonly copier: Copier;
  private readonly reviver: Reviver;
  private readonly opened: Map<object, Opened> = new Map();

  constructor(plan: StagePlan) {
    this.reviver = new Reviver(plan.parcels);
    this.classes = this.reviver.classes;
    this.copier = new Copier(this.classes);
  }

  /** The values in `user.parcel`. Each part of the plan gets its own copy, even of the same parcel. */
  valuesFor(user: { parcel: number }, label: string): unknown[] {
    let opened = this.opened.get(user);
    if (opened === undefined) {
      const values = this.reviver.open(user.parcel);
      opened = { values, watch: new Watch(values), label };
      this.opened.set(user, opened);
    }
    return opened.values;
  }

  /** Drops the copies that a task has changed, and returns an error if the change was a write that would vanish. */
  afterTask(): FiresteelError | undefined {
    let error: FiresteelError | undefined;
    for (const [user, { watch, label }] of this.opened) {
      const { written, isStale } = watch.check();
      if (isStale) this.opened.delete(user);
      if (written === undefined) continue;
      const message = `A task changed \`${written}\`, which the function passed to ${label} captures.`;
      error ??= new FiresteelError('CAPTURED_WRITE', `${message} ${WRITE_REMEDY}`);
    }
    return error;
  }
}
