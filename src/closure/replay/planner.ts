// Plans what makes a worker's packages what the driver's are. There is one planner, as there is one set of packages.
//
//   const ajv = new Ajv();                  1
//   addFormats(ajv);                        2
//   const validate = ajv.compile(schema);   3
//   if (isDanish) dayjs.locale('da');       4
//   rows.filter((row) => validate(row) && dayjs(row.day).isValid());
//
// A *step* is a statement that workers repeat, and a *snapshot* is that statement captured as a closure.
// `validate` cannot be copied, so line 3 is a *build*: a step that is there for its value. So is line 1, which it needs.
// An *action* is a call or an assignment that may change something, its *subject*. Line 2 is an action on a build,
// called a *touch*. Line 4 has an action on a package that the task uses. The whole `if` is repeated, as its *unit*.
// An action has one *occurrence*, and so one step, for each *run* of the function around it that has passed it.
// Each new step is *rehearsed*, and one that does I/O or cannot be captured has a *fault*.
import type { Node } from 'estree';
import { type Shipment, withDependencies } from '../parcel.js';
import { functionAround, outlineOf, sourceAt } from '../program/outline.js';
import { compareOrders, isInLoop, LATER, type Occurrence, occurrencesOf, Program } from '../program/runs.js';
import { ancestorsInFunction, endOf, isFunction, startOf } from '../syntax.js';
import { type Action, actionsIn, targetsOf } from './actions.js';
import { Builds } from './builds.js';
import { environmentFaultOf } from './environment.js';
import { mayBeMethodOf } from './makers.js';
import { rehearseNew } from './rehearsal.js';
import { buildsIn, buildsOf, type Fault, Step, shipmentsOf } from './step.js';
import {
  changesParameters,
  decoratesShipped,
  fieldsChangedBy,
  packagesChangedBy,
  scriptsAbout,
  valuesChangedBy,
} from './subjects.js';
import { filesUsedBy, METADATA, UsedPackages } from './used-packages.js';
import { faultOf } from './verdicts.js';

/** The steps of the actions that had run at some moment, each as it was then. */
export type SetUp = ReadonlyMap<Step, { shipment: Shipment | undefined; fault: Fault | undefined; order: number[] }>;

/** What Node makes that is all configuration, and so is as good when it is made again. */
const BUILTIN_CONFIGURATION = /\bIntl\b|Agent\b|create\w+Key\b|debuglog|BlockList/;
const NO_SET_UP: SetUp = new Map();

/** An action that bears on what tasks use. */
interface Relevant {
  action: Action;
  packages: string[];
  /** The builds that it may change. `receiver` is the one that it calls or assigns into. */
  builds: Step[];
  receiver: Step | undefined;
  /** The one that it reaches through a field. */
  held: Step | undefined;
}

/** What the program makes without a package, such as a socket or a promise, would not be the same thing again. */
function isWorthBuilding(step: Step): boolean {
  const shipments = withDependencies(shipmentsOf([step, ...step.touches]));
  const isConfiguration = shipments.some(({ sources }) => sources.some(({ text }) => BUILTIN_CONFIGURATION.test(text)));
  return isConfiguration || filesUsedBy(shipments).length > 0;
}

export class Planner {
  readonly program: Program = new Program();
  readonly builds: Builds = new Builds(this.program);
  private readonly packages: UsedPackages = new UsedPackages();
  private readonly byAction: WeakMap<Node, Map<string, Step>> = new WeakMap();
  /** They are looked for again only when the `key` has changed. */
  private relevant: { key: string; actions: Relevant[] } = { key: '', actions: [] };

  private get key(): string {
    return `${this.program.scripts.length} ${this.program.scripts.at(-1)?.id} ${this.packages.size} ${this.builds.version} ${this.packages.size && this.program.shippedClasses}`;
  }

  private findRelevant(): Relevant[] {
    const { byNode } = this.builds;
    const inFields = [...byNode.values()].filter(({ field }) => field !== undefined);
    const builders = new Set(Array.from(byNode.values(), ({ unit }) => unit.script));
    const words = [
      ...inFields.map(({ field }) => `.${field?.name}`),
      ...(this.packages.includes(METADATA) ? ['decorate'] : []),
    ];
    const actions = scriptsAbout(this.program.scripts, this.packages, builders, words).flatMap(actionsIn);
    return actions.flatMap((action): Relevant[] => {
      if (action.form === 'decorator' && !decoratesShipped(action, this.program)) return [];
      const packages = packagesChangedBy(action, this.packages);
      const [own, ...passed] = valuesChangedBy(action).map((value) => value && byNode.get(value.node));
      const [field, ...fields] = inFields.length === 0 ? [] : fieldsChangedBy(action);
      const held = inFields.find(
        (step) => [field, ...fields].includes(step.field?.name) && mayBeMethodOf(action, step.field?.owner.deref()),
      );
      const builds = [...new Set([own, ...passed, held])].filter((build) => build !== undefined);
      const around = ancestorsInFunction(action.node, outlineOf(action.script).parents).slice(action.isAwaited ? 1 : 0);
      const isInBuild = action.form !== 'import' && around.slice(0, -1).some((node) => byNode.has(node));
      const receiver = own ?? (held?.field?.name === field ? held : undefined);
      return (packages.length > 0 || builds.length > 0) && !isInBuild
        ? [{ action, packages, builds, receiver, held }]
        : [];
    });
  }

  private stepAt({ action, packages, builds }: Relevant, { unit, order, run, isCertain }: Occurrence): Step {
    if (action.isUsed && action.form === 'call' && isCertain && unit.node === action.node) {
      // The program may go on to set up the result, as with `const env = nunjucks.configure(…)`.
      const node = action.isAwaited ? (outlineOf(action.script).parents.get(action.node) as Node) : action.node;
      return Object.assign(this.builds.stepFor({ script: action.script, node }, run), { action });
    }
    const steps = this.byAction.get(unit.node) ?? new Map();
    const key = `${order[0] === LATER ? LATER : order.slice(0, -1)} ${isCertain} ${packages}`;
    const isOfAnother = (step: Step): boolean =>
      builds.some((build) => build.run?.at !== undefined && !build.touches.includes(step));
    if (!steps.has(key) || (packages.length === 0 && isOfAnother(steps.get(key)))) {
      this.byAction.set(unit.node, steps.set(key, new Step(unit, order, run, action)));
    }
    return Object.assign(steps.get(key), { order, run });
  }

  /** Why the occurrence cannot be repeated, whatever it does. */
  private doubtAbout({ action, held }: Relevant, { isCertain, unit, run }: Occurrence): Fault | undefined {
    if (!isCertain) return { reason: 'is in a place that may or may not have run' };
    if (held === undefined || functionAround(held.unit) === functionAround(unit)) return undefined;
    // A field is known by its name, which does not say whose it is.
    const isUnique = occurrencesOf(held.unit, this.program).length === 1 && run.isCertain;
    return isUnique && /^this\b|[(,]\s*this\b/.test(sourceAt(action))
      ? undefined
      : { reason: 'may be about another instance' };
  }

  private stepsOf(relevant: Relevant): Step[] {
    const { action, packages, builds, receiver, held } = relevant;
    const shipped = this.program.shippedAround({ script: action.script, node: functionAround(action) });
    const callee = targetsOf(action).receiver;
    const isLater = ({ order }: Occurrence): boolean => builds.every((build) => compareOrders(build.order, order) < 0);
    return occurrencesOf(action, this.program)
      .filter(isLater)
      .map((found) => {
        // Loading a file twice does no harm, so it makes no difference whether the program has.
        const occurrence = action.form === 'import' ? { ...found, unit: action, isCertain: true } : found;
        const step = this.stepAt(relevant, occurrence);
        step.packages = [...new Set([...step.packages, ...packages])];
        // Calling a function that a package made, or a logger's method, uses it and changes nothing.
        const isUse = callee?.path.length === 0 || typeof Object(receiver?.original?.deref()).child === 'function';
        step.isOnPlainValue = receiver === undefined ? changesParameters(callee) : !receiver.isOpen && !isUse;
        // Tasks that call a function do what it does for themselves.
        const isInTask = shipped?.isClass === false && !occurrence.isOnce && !action.isHandedOver;
        step.isOptional =
          (isInTask && !occurrence.isCertain) || (isInTask && held === undefined) || action.isHandedOver;
        for (const build of builds) if (!build.touches.includes(step)) build.touches.push(step);
        const isTasksOwn = isInTask && builds.length > 0 && step.isOptional;
        const doubt = isTasksOwn
          ? { reason: 'is a part of a task', isEffect: true }
          : this.doubtAbout(relevant, occurrence);
        if (doubt !== undefined) step.fault = doubt;
        else this.builds.snapshot(step, builds, held?.field?.owner.deref());
        if (occurrence.unit.node === action.node)
          this.program.noteShipped(action.script, startOf(action.node), endOf(action.node));
        return step;
      });
  }

  /** Brings the steps up to date with the program, and gives those of its actions. */
  private update(shipments: Shipment[]): Step[] {
    let steps: Step[] = [];
    for (let key = ''; key !== this.key; ) {
      this.packages.addAll(withDependencies(shipments));
      key = this.key;
      if (key !== this.relevant.key) this.relevant = { key, actions: this.findRelevant() };
      steps = [...new Set(this.relevant.actions.flatMap((relevant) => this.stepsOf(relevant)))];
      // A callback that set-up gives to one package may use another.
      this.packages.addAll(withDependencies(shipmentsOf(steps.filter(({ action }) => action?.form !== 'import'))));
    }
    const all = [...buildsOf([...shipments, ...shipmentsOf(steps)]), ...steps];
    for (const step of all) step.fault ??= environmentFaultOf(step, this.program);
    rehearseNew(all);
    return steps;
  }

  /** Plans for a new shipment. Returns false if a value that it counts on turns out not to be buildable. */
  accept(shipment: Shipment): boolean {
    this.update([shipment]);
    const own = buildsIn([shipment, ...shipment.uses]);
    for (const step of own) step.fault = faultOf(step) ?? (isWorthBuilding(step) ? undefined : {});
    return own.every(({ fault }) => fault === undefined);
  }

  /** The variables of a loop or a function show only while it is on the stack, so set-up in one is looked at on every call. */
  glance(): void {
    if (this.relevant.actions.some(({ action }) => isInLoop(action) || isFunction(functionAround(action))))
      this.current();
  }

  /** The set-up that the program has done by now. */
  current(): SetUp {
    const steps = this.builds.during(() => this.update([]));
    if (steps.length === 0) return NO_SET_UP;
    return new Map(steps.map((step) => [step, { shipment: step.shipment, fault: faultOf(step), order: step.order }]));
  }
}
