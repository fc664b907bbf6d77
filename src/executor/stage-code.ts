// The functions of one stage on one thread. They are revived once, and kept from task to task.
import { Reviver, revived } from '../closure/revive.js';
import { capturedBy, Watch } from '../closure/watch.js';
import { WRITE_REMEDY } from '../closure/write-messages.js';
import type { ClassTable } from '../codec/classes.js';
import { Copier } from '../codec/copier.js';
import { FiresteelError } from '../common/errors.js';
import type { StagePlan } from '../plan/messages.js';
import type { Handles, Home } from './handles.js';
import type { Scope } from './scope.js';

/** The values of a parcel, ready to use. */
export interface Bound {
  values: unknown[];
  /** The same for all parcels whose functions have the same code. */
  codeKey: string;
}

interface Opened extends Bound {
  watch: Watch;
  home: Home;
  label: string;
}

const identities: WeakMap<object, number> = new WeakMap();
let nextIdentity = -1;

function codeIdOf(fn: unknown): number {
  if (typeof fn !== 'function') return 0;
  if (!revived.has(fn) && !identities.has(fn)) identities.set(fn, nextIdentity--);
  return revived.get(fn)?.codeId ?? (identities.get(fn) as number);
}

export class StageCode {
  readonly classes: ClassTable;
  readonly copier: Copier;
  readonly hasAccumulators: boolean;
  private readonly reviver: Reviver;
  private readonly opened: Map<object, Opened> = new Map();

  constructor(
    private readonly plan: StagePlan,
    private readonly handles: Handles,
  ) {
    this.reviver = new Reviver(plan.parcels, plan.lasting, handles);
    this.classes = this.reviver.classes;
    this.copier = new Copier(this.classes);
    this.hasAccumulators = plan.handles.some(({ kind }) => kind === 'accumulator');
  }

  beforeTask(scope: Scope | undefined): Promise<void> {
    this.handles.running = { copier: this.copier, scope };
    return this.handles.prepare(this.plan, this.reviver);
  }

  /** The values in `user.parcel`, with its functions run in `scope`. Each part of the plan gets its own copy. */
  bind(user: { parcel?: number }, label: string, scope: Scope | undefined): Bound {
    let opened = this.opened.get(user);
    if (opened === undefined) {
      const { parcel } = user;
      const home: Home = {};
      const values = parcel === undefined ? [] : this.handles.at(home, () => this.reviver.open(parcel));
      opened = { values, home, codeKey: values.map(codeIdOf).join(), watch: new Watch(capturedBy(values)), label };
      this.opened.set(user, opened);
    }
    opened.home.scope = scope;
    if (scope === undefined) return opened;
    const values = opened.values.map((value) =>
      typeof value === 'function' ? scope.bind(value as () => unknown) : value,
    );
    return { values, codeKey: 'scoped' };
  }

  /** Drops the copies that a task has changed, and returns an error if the change was a write that would vanish. */
  afterTask(): FiresteelError | undefined {
    let error = this.handles.afterTask(this.plan);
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
