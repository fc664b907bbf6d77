// Chooses the steps that one stage needs.
import { type Shipment, type StepPlan, withDependencies } from '../parcel.js';
import { sourceAt } from '../program/outline.js';
import { compareOrders, LATER } from '../program/runs.js';
import type { SetUp } from './planner.js';
import { BUILTINS, buildsOf, type Fault, inOrder, type Step } from './step.js';
import { packagesUsedBy, UsedPackages } from './used-packages.js';
import { SEEDS } from './verbs.js';
import { faultOf, isMissed } from './verdicts.js';

/** What a thread has to do before the functions of a stage can run. */
export interface Preparation {
  /** The stage's own, with those of the steps, and all that they lead to. */
  shipments: Shipment[];
  /** Those that last as long as the thread. */
  lasting: Shipment[];
  steps: StepPlan[];
  /** The set-up that tasks need and cannot have. */
  missed: [Step, Fault][];
}

function compact(text: string): string {
  return text.replace(/[\s;]/g, '');
}

/** Whether a function that was given to `onWorkerStart` has the same statement, or, if `isLoose`, one like it. */
function covers(onWorkerStart: Shipment, step: Step, isLoose: boolean): boolean {
  const { action, packages } = step;
  if (action === undefined || action.form === 'import') return false;
  const shipments = withDependencies([onWorkerStart]);
  const text = compact(shipments.flatMap(({ sources }) => sources.map((source) => source.text)).join());
  if (text.includes(compact(sourceAt(action)))) return true;
  const names = packagesUsedBy(shipments);
  const isAbout =
    packages.some((name) => name === BUILTINS || names.includes(name)) ||
    buildsOf(shipments).some(({ touches }) => touches.includes(step));
  return isLoose && text.includes(action.verb) && (isAbout || (names.length > 0 && packages.length > 1));
}

/** Whether the step seeds a random generator that the tasks seed again. */
function seedsItself(own: Shipment[], { action }: Step): boolean {
  const verb = action?.verb ?? '';
  return (
    SEEDS.test(verb) &&
    withDependencies(own).some(({ sources }) => sources.some(({ text }) => text.includes(`.${verb}(`)))
  );
}

function planOf(step: Step, shipment: Shipment): StepPlan {
  const { handle, action, report, packages } = step;
  const needs = buildsOf([shipment]).filter((build) => build !== step);
  const used = action ? packages : packagesUsedBy([shipment]);
  return {
    id: handle.id,
    parcel: shipment.parcel.id,
    kind: action ? 'setUp' : 'build',
    packages: action?.form === 'import' ? [] : [...new Set(used)],
    needs: needs.map((build) => build.handle.id),
    isUndoable: packages.length === 0 && !step.isOpen,
    files: report?.files ?? [],
  };
}

/** Whether the step is an import that may undo an earlier statement, as a locale of moment's undoes `moment.locale('en')`. */
function followsSetUp({ action, order, packages }: Step, others: Step[]): boolean {
  const isBefore = (other: Step): boolean =>
    other.action?.form !== 'import' &&
    compareOrders(other.order, order) < 0 &&
    other.packages.some((name) => name !== BUILTINS && packages.includes(name));
  return action?.form === 'import' && !action.isUsed && others.some(isBefore);
}

export function prepare(setUp: SetUp, own: Shipment[], onWorkerStart: Shipment[]): Preparation {
  const roots = [...own, ...onWorkerStart];
  const chosen: Map<Step, { shipment: Shipment; order: number[] }> = new Map();
  const missed: [Step, Fault][] = [];
  /** Where each function of `onWorkerStart` runs that takes the place of a statement. */
  const places: Map<Shipment, number[]> = new Map();
  const seen: Set<Step> = new Set();
  let shipments = withDependencies(roots);
  // A step may use packages and values that have steps of their own.
  for (let known = -1; known !== seen.size; ) {
    known = seen.size;
    const used = setUp.size === 0 ? undefined : new UsedPackages().addAll(shipments);
    const builds = buildsOf(shipments);
    const onPackages = [...setUp.keys()].filter(({ packages }) => packages.some((name) => used?.includes(name)));
    for (const step of inOrder([...builds, ...onPackages].flatMap((subject) => [subject, ...subject.touches]))) {
      if (seen.has(step)) continue;
      seen.add(step);
      const { shipment, fault, order } = setUp.get(step) ?? {
        ...step,
        shipment: step.shipment,
        fault: step.action && faultOf(step),
      };
      const substitute = builds.includes(step)
        ? undefined
        : onWorkerStart.find((fn) => covers(fn, step, fault !== undefined));
      if (substitute !== undefined) places.set(substitute, order);
      else if (fault === undefined) chosen.set(step, { shipment: shipment as Shipment, order });
      else if (isMissed(step, fault) && !seedsItself(own, step)) missed.push([step, fault]);
    }
    if (chosen.size > 0)
      shipments = withDependencies([...roots, ...Array.from(chosen.values(), ({ shipment }) => shipment)]);
  }
  const planned = Array.from(chosen, ([step, { shipment, order }]): [number[], StepPlan] => [
    order,
    { ...planOf(step, shipment), loadsLate: followsSetUp(step, [...chosen.keys()]) },
  ]);
  for (const fn of onWorkerStart) {
    // It cannot come before a value that it needs.
    const needs = buildsOf([fn]);
    const after = [places.get(fn) ?? [LATER, LATER], ...needs.map(({ order }) => order)].sort(compareOrders);
    const { id } = fn.parcel;
    const plan = {
      id,
      parcel: id,
      packages: [],
      needs: needs.map(({ handle }) => handle.id),
      isUndoable: false,
      files: [],
    };
    planned.push([[...(after.at(-1) as number[]), 0], { ...plan, kind: 'onWorkerStart' }]);
  }
  return {
    shipments,
    lasting: withDependencies([...onWorkerStart, ...Array.from(chosen.values(), ({ shipment }) => shipment)]),
    steps: planned.sort(([a], [b]) => compareOrders(a, b)).map(([, plan]) => plan),
    missed,
  };
}
