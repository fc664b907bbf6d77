// The functions of one stage on one thread. They are revived once, and kept from task to task.
import type { StatePolicy } from '../closure/parcel.js';
import { Reviver, revived } from '../closure/revive.js';
import { type Root, Watch } from '../closure/state/watch.js';
import { WRITE_REMEDY } from '../closure/write-messages.js';
import type { ClassTable } from '../codec/classes.js';
import { Copier } from '../codec/copier.js';
import { FiresteelError } from '../common/errors.js';
import type { StagePlan } from '../plan/messages.js';
import type { Handles, Home } from './handles.js';
import type { Scope } from './scope.js';
import { StrayWork } from './stray-work.js';

/** The values of a parcel, ready to use. */
export interface Bound {
  values: unknown[];
  /** The same for all parcels whose functions have the same code. */
  codeKey: string;
}

interface Opened extends Bound {
  watch: Watch | undefined;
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
  readonly strayWork: StrayWork | undefined;
  /** Set when a task has changed state that lasts as long as the thread. */
  hasSpoiltThread = false;
  /** How much of the captured state is watched. Any function of the stage may be given what another captures. */
  private readonly extent: StatePolicy['watch'];
  /** Over the state of classes, and of the callbacks that steps gave to packages. It is made before the first task. */
  private shared: { watch: Watch | undefined } | undefined;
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
    const policies = plan.parcels.map(({ policy }) => policy);
    this.extent =
      (['all', 'small'] as const).find((extent) => policies.some(({ watch }) => watch === extent)) ?? 'none';
    const leavesCallbacks = policies.some((policy) => policy.leavesCallbacks);
    const leavesWork = leavesCallbacks || policies.some(({ leavesPromises }) => leavesPromises);
    this.strayWork = this.hasAccumulators && leavesWork ? new StrayWork({ leavesCallbacks }) : undefined;
  }

  async beforeTask(scope: Scope | undefined): Promise<void> {
    const { plan, handles, reviver } = this;
    handles.running = { copier: this.copier, scope };
    await handles.prepare(plan, reviver);
    if (this.extent !== 'none') handles.watchBroadcasts(plan, reviver, this.extent);
    this.shared ??= { watch: this.watchShared() };
    this.strayWork?.begin();
  }

  private watchShared(): Watch | undefined {
    const { parcels, steps, unwatched } = this.plan;
    const all = this.reviver.reviveClasses();
    if (this.extent === 'none') return undefined;
    const classes = [...all].filter(([{ id }]) => !unwatched.includes(id));
    const roots = [
      ...classes.flatMap(([, types]) => types.map((type): Root => [type.name, type])),
      ...this.handles.steps.rootsOf(steps),
    ];
    const unfree = parcels.flatMap(({ policy }) => policy.unfree);
    const free = parcels.flatMap(({ policy }) => policy.free).filter((name) => !unfree.includes(name));
    return roots.length > 0 ? new Watch(roots, { free, filled: [] }, this.extent) : undefined;
  }

  /** The values in `user.parcel`, with its functions run in `scope`. Each part of the plan gets its own copy. */
  bind(user: { parcel?: number }, label: string, scope: Scope | undefined): Bound {
    let opened = this.opened.get(user);
    if (opened === undefined) {
      const { parcel } = user;
      const home: Home = {};
      const values = parcel === undefined ? [] : this.handles.at(home, () => this.reviver.open(parcel));
      // The other values are the engine's to change, as a zero is.
      const roots = values.filter((value) => typeof value === 'function').map((fn): Root => ['', fn]);
      const watch =
        this.extent !== 'none' && parcel !== undefined
          ? new Watch(roots, this.reviver.policyOf(parcel), this.extent)
          : undefined;
      opened = { values, home, codeKey: values.map(codeIdOf).join(), watch, label };
      this.opened.set(user, opened);
    }
    opened.home.scope = scope;
    if (scope === undefined) return opened;
    const values = opened.values.map((value) => {
      const fn = value as () => unknown;
      return typeof value === 'function' ? scope.bind((revived.has(fn) && this.strayWork?.track(fn)) || fn) : value;
    });
    return { values, codeKey: 'scoped' };
  }

  /** Whether checking the watched state takes long enough to be worth putting off. */
  get isSlowToCheck(): boolean {
    const watches = [
      this.shared?.watch,
      ...Array.from(this.opened.values(), ({ watch }) => watch),
      ...this.handles.watchesOf(this.plan),
    ];
    return this.extent !== 'none' && watches.some((watch) => watch?.isSlow);
  }

  /**
   * Drops the copies that a task has changed, and returns an error if the change was a write that would vanish.
   * Large state may go unchecked until the task that `isLast` on this thread.
   */
  afterTask(isLast: boolean): FiresteelError | undefined {
    this.strayWork?.end();
    if (this.extent === 'none') return undefined;
    const refusal = (written: string, holder: string): FiresteelError =>
      new FiresteelError('CAPTURED_WRITE', `A task changed \`${written}\`, which ${holder}. ${WRITE_REMEDY}`);
    let error = this.handles.afterTask(this.plan, this.extent, isLast);
    for (const [user, { watch, label }] of this.opened) {
      const { written, isStale } = watch?.check(isLast) ?? {};
      if (isStale) this.opened.delete(user);
      this.hasSpoiltThread ||= written !== undefined && this.plan.steps.some(({ kind }) => kind === 'build');
      if (written !== undefined) error ??= refusal(written, `the function passed to ${label} captures`);
    }
    const { written } = this.shared?.watch?.check(isLast) ?? {};
    this.hasSpoiltThread ||= written !== undefined;
    return (
      error ?? (written === undefined ? undefined : refusal(written, `code that ${this.plan.label} runs has a copy of`))
    );
  }
}
