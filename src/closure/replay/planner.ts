// Keeps the steps that make a worker's packages what the driver's are: the statements that set up what tasks use, and
// those that build the values which cannot be copied. There is one planner, as there is one set of loaded packages.
import type { Node } from 'estree';
import { Refusal } from '../../codec/refusal.js';
import { FiresteelError } from '../../common/errors.js';
import { type Closure, Made } from '../closure.js';
import { type Shipment, withDependencies } from '../parcel.js';
import { functionAround, outlineOf, type Place, sourceAt } from '../program/outline.js';
import { familyOf, packageNameOf } from '../program/packages.js';
import { compareOrders, LATER, type Occurrence, occurrencesOf, type Program, type Run } from '../program/runs.js';
import { userScripts } from '../program/user-scripts.js';
import { pathOf, type Script } from '../scripts.js';
import { type Call, Session } from '../session.js';
import type { Builder } from '../substitutes.js';
import { ancestorsOf, contains, endOf, isFunction, startOf } from '../syntax.js';
import { type Action, actionsIn, targetsOf } from './actions.js';
import { closureOf, type Expression } from './bindings.js';
import { originOf, type Trail } from './origins.js';
import { isForgotten, rehearse } from './rehearsal.js';
import { type Fault, Step, stepOf } from './step.js';
import { changesParameters, Packages, packagesChangedBy, scriptsAbout, valuesChangedBy } from './subjects.js';

/** What Node makes that is all configuration, and so is as good when it is made again. */
const BUILTIN_CONFIGURATION = /\bIntl\b|Agent\b|create\w+Key\b|debuglog|BlockList/;

/** The package files that the functions in some shipments use. */
export function filesUsedBy(shipments: Shipment[]): string[] {
  return shipments
    .flatMap(({ parcel, loads }) => [...parcel.modules.map(pathOf), ...loads])
    .filter((file) => packageNameOf(file));
}

export function packagesOf(shipments: Shipment[], packages: Packages = new Packages()): Packages {
  for (const file of filesUsedBy(shipments)) packages.add(packageNameOf(file) as string, familyOf(file));
  return packages;
}

/** The steps whose values the shipments use, directly or not. */
export function buildsOf(shipments: Shipment[]): Step[] {
  return [
    ...new Set(withDependencies(shipments).flatMap(({ handles }) => handles.flatMap((handle) => stepOf(handle) ?? []))),
  ];
}

export function inOrder(steps: Iterable<Step>): Step[] {
  return [...steps].sort((a, b) => compareOrders(a.order, b.order));
}

/** Why the step cannot be repeated: a fault of its own, or of a value that it needs. */
export function faultOf(step: Step): Fault | undefined {
  if (step.fault !== undefined || step.shipment === undefined) return step.fault;
  for (const build of new Set([...(step.action ? [] : [step]), ...buildsOf([step.shipment])])) {
    // Where only a statement needs the value, that statement can be handed to `onWorkerStart`, and the value copied.
    const missed = build.original
      ? undefined
      : build.touches.find((touch) => touch.fault && touch.isMissed(touch.fault));
    const reason = build.fault?.reason ?? (missed && 'is changed afterwards');
    if (reason !== undefined)
      return { reason: build === step ? reason : `depends on \`${shorten(sourceAt(build.unit))}\`, which ${reason}` };
  }
  return undefined;
}

function shorten(text: string): string {
  const line = text.replace(/\(0, ?([\w$.]+)\)/g, '$1').replace(/\s+/g, ' ');
  return line.length > 60 ? `${line.slice(0, 60)}…` : line;
}

export class Planner implements Builder {
  /** The actions on packages and builtins that have run, as of the latest `settle`. */
  setUps: Step[] = [];
  /** Those, and the actions on rebuilt values. */
  actions: Step[] = [];
  private readonly packages: Packages = new Packages();
  private readonly byValue: WeakMap<object, { step: Step; path: string[] }> = new WeakMap();
  /** What set-up has put on a package, such as a plugin's function, which workers find in the same place. */
  private readonly exported: WeakMap<object, Made> = new WeakMap();
  /** The latest step for each expression. A function that is called again builds another value. */
  private readonly byNode: Map<Node, Step> = new Map();
  private readonly byAction: WeakMap<Node, Map<string, Step>> = new WeakMap();
  private readonly shipped: Map<Script, Map<number, { end: number; isClass: boolean }>> = new Map();
  // What lasts for one capture.
  private call: Call = { name: 'a job', site: { url: '', line: 0, column: 0 } };
  private witnesses: () => Closure[] = () => [];
  private refreshed: Set<Step> = new Set();

  private get program(): Program {
    return { scripts: userScripts(), isShipped: (fn) => this.shippedAround(fn) !== undefined };
  }

  private shippedAround({ script, node }: Place): { isClass: boolean } | undefined {
    return [...(this.shipped.get(script) ?? [])].find(
      ([start, { end }]) => start <= startOf(node) && endOf(node) <= end,
    )?.[1];
  }

  private noteShipped(script: Script, start: number, end: number, isClass = false): void {
    this.shipped.set(script, (this.shipped.get(script) ?? new Map()).set(start, { end, isClass }));
  }

  /** Runs a capture, in which the closures that `witnesses` gives show the program's variables. */
  during<T>(call: Call, witnesses: () => Closure[], capture: () => T): T {
    [this.call, this.witnesses, this.refreshed] = [call, witnesses, new Set()];
    try {
      return capture();
    } finally {
      [this.witnesses, this.refreshed] = [() => [], new Set()];
    }
  }

  noteClosures(closures: Closure[]): void {
    for (const { script, offset, analysis } of closures)
      this.noteShipped(script, offset, offset + analysis.text.length, analysis.form === 'class');
  }

  isBuilt(value: unknown): boolean {
    const step = this.byValue.get(value as object)?.step;
    return step !== undefined && step.fault === undefined;
  }

  recipeFor(value: object): Made | undefined {
    const { step, path } = this.byValue.get(value) ?? {};
    if (step === undefined || step.fault !== undefined) return this.exported.get(value);
    this.snapshot(step);
    return step.fault === undefined ? new Made('built', step.handle, path) : undefined;
  }

  build(trail: Trail): true | string | undefined {
    const known = trail.objects.map((value) => this.byValue.get(value as object)?.step).find(Boolean);
    const origin = known === undefined ? originOf(trail, this.call.name, this.program) : undefined;
    if (origin === undefined) return known?.fault?.reason;
    const { value, definition } = origin;
    if (definition.kind === 'installed') {
      if (this.exported.has(value) || packageNameOf(definition.module.path) === undefined) return undefined;
      this.exported.set(value, new Made('export', definition.module.name, definition.path));
      return true;
    }
    const earlier = this.byNode.get(definition.node);
    const isAnother =
      definition.path.length === 0 && earlier?.original !== undefined && earlier.original.deref() !== value;
    if (isAnother) {
      // The function that holds the expression has run again, so its other values are new too.
      const fn = functionAround(definition);
      for (const [node, step] of this.byNode)
        if (contains(fn, startOf(node)) && step.unit.script === definition.script && !this.refreshed.has(step))
          this.byNode.delete(node);
      this.byNode.delete(definition.node);
    }
    const step = this.stepFor(definition, undefined);
    if (definition.path.length === 0) step.original = new WeakRef(value);
    this.byValue.set(value, { step, path: definition.path });
    this.snapshot(step);
    return step.fault === undefined || step.fault.reason;
  }

  private stepFor({ script, node }: Place, run: Run | undefined): Step {
    if (!this.byNode.has(node)) {
      const occurrences = occurrencesOf({ script, node }, this.program);
      const occurrence = occurrences.findLast((item) => item.run.at !== undefined) ?? occurrences.at(-1);
      // Of several calls that have ended, there is no telling which made the value, and so what its arguments were.
      const isKnown = occurrences.length === 1 || occurrence?.run.at !== undefined;
      const own = occurrence?.run && (isKnown ? occurrence.run : { ...occurrence.run, caller: undefined });
      const order = occurrence?.order ?? [LATER, 0, endOf(node)];
      this.byNode.set(node, new Step({ script, node }, order, run?.caller && own?.at === undefined ? run : own));
      this.noteShipped(script, startOf(node), endOf(node));
    }
    return this.byNode.get(node) as Step;
  }

  /** Captures the step's statement as it is now, once in each capture. */
  private snapshot(step: Step, subjects: Node[] = []): void {
    if (this.refreshed.has(step) || (step.fault !== undefined && step.report !== undefined)) return;
    this.refreshed.add(step);
    const built = (definition: Expression, run?: Run): Made => {
      const build = this.stepFor(definition, run);
      this.snapshot(build);
      return new Made('built', build.handle, definition.path);
    };
    try {
      const closure = closureOf(step.unit, step.text, {
        witnesses: this.witnesses(),
        run: step.run,
        remembered: step.remembered,
        subjectOf: (definition) =>
          subjects.includes(definition.node) || definition.node === step.unit.node ? built(definition) : undefined,
        rebuild: built,
      });
      const imported = step.action?.form === 'import' ? targetsOf(step.action).receiver : undefined;
      const values = imported?.kind === 'installed' ? [new Made('export', imported.module.name, [])] : [];
      step.handle.shipment = new Session(this.call, this, 'step').withClosure(closure).run([closure.fn, ...values]);
      step.fault = undefined;
      packagesOf(step.action ? [] : withDependencies([step.handle.shipment]), this.packages);
    } catch (error) {
      if (error instanceof Refusal) step.fault = { reason: `uses ${error.what}` };
      else if (error instanceof FiresteelError)
        step.fault = { reason: `uses ${/^Cannot ship (.*?),/.exec(error.message)?.[1] ?? 'what cannot be shipped'}` };
      else throw error;
    }
  }

  private stepAt(action: Action, { unit, order, run, isCertain }: Occurrence, packages: string[]): Step {
    if (action.isUsed && action.form === 'call' && isCertain && unit.node === action.node) {
      // The program may go on to set up the result, as with `const env = nunjucks.configure(…)`.
      const node = action.isAwaited ? (outlineOf(action.script).parents.get(action.node) as Node) : action.node;
      return Object.assign(this.stepFor({ script: action.script, node }, run), { action });
    }
    const steps = this.byAction.get(unit.node) ?? new Map();
    const owners = valuesChangedBy(action).map((value) => value && this.byNode.get(value.node)?.handle.id);
    const key = `${order[0] === LATER ? LATER : order.slice(0, -1)} ${owners[0]} ${isCertain} ${packages}`;
    if (!steps.has(key)) this.byAction.set(unit.node, steps.set(key, new Step(unit, order, run, action)));
    return Object.assign(steps.get(key), { order, run });
  }

  private isPartOfBuild(action: Action): boolean {
    const { parents } = outlineOf(action.script);
    const ancestors = ancestorsOf(action.node, parents).slice(action.isAwaited ? 1 : 0);
    const end = ancestors.findIndex(isFunction);
    return (
      action.form !== 'import' && ancestors.slice(0, end < 0 ? undefined : end).some((node) => this.byNode.has(node))
    );
  }

  /** The steps for the action's occurrences so far, if it changes anything that tasks use. */
  private stepsOf(action: Action, program: Program): Step[] {
    const packages = packagesChangedBy(action, this.packages);
    const [receiver, ...passed] = valuesChangedBy(action).map((value) => value && this.byNode.get(value.node));
    const builds = [receiver, ...passed].filter((build) => build !== undefined);
    if ((packages.length === 0 && builds.length === 0) || this.isPartOfBuild(action)) return [];
    const inFunction = this.shippedAround({ script: action.script, node: functionAround(action) });
    const occurrences = occurrencesOf(action, program).filter(({ order }) =>
      builds.every((build) => compareOrders(build.order, order) < 0),
    );
    return occurrences.map((found) => {
      // Loading a file twice does no harm, so it makes no difference whether the program has.
      const occurrence = action.form === 'import' ? { ...found, unit: action, isCertain: true } : found;
      const step = this.stepAt(action, occurrence, packages);
      step.packages = [...new Set([...step.packages, ...packages])];
      const callee = targetsOf(action).receiver;
      const isLogger = typeof Reflect.get(receiver?.original?.deref() ?? {}, 'info') === 'function';
      step.isOnPlainValue =
        receiver === undefined ? changesParameters(callee) : !receiver.isOpen && !isLogger && callee?.path.length !== 0;
      // Tasks that call a function do what it does for themselves.
      step.isOptional = inFunction?.isClass === false && !occurrence.isOnce;
      for (const build of builds) if (!build.touches.includes(step)) build.touches.push(step);
      if (!occurrence.isCertain) step.fault = { reason: 'is in a function that may or may not have run' };
      else if (step.isOptional && builds.length > 0) step.fault = { reason: 'is a part of a task', isEffect: true };
      else
        this.snapshot(
          step,
          builds.map(({ unit }) => unit.node),
        );
      if (occurrence.unit.node === action.node)
        this.noteShipped(action.script, startOf(action.node), endOf(action.node));
      return step;
    });
  }

  private rehearse(steps: Step[]): void {
    const isTrusted = ({ action, packages }: Step): boolean => action?.form === 'import' && !packages.includes('');
    const isNew = (step: Step): boolean => step.report === undefined && !isTrusted(step) && faultOf(step) === undefined;
    if (!steps.some(isNew)) return;
    for (const step of inOrder(steps)) {
      if (step.shipment === undefined || faultOf(step) !== undefined || !isForgotten(step.handle.id)) continue;
      const parcels = withDependencies([step.shipment]).map(({ parcel }) => parcel);
      const plan = { id: step.handle.id, parcel: step.shipment.parcel.id };
      const wasNew = isNew(step);
      const report = rehearse({ step: plan, parcels, isImport: step.action?.form === 'import' });
      const uses = buildsOf([step.shipment]).filter((build) => build !== step);
      if (wasNew)
        step.judge(
          report,
          uses.some((build) => build.isOpen || build.touches.some(({ isOpen }) => isOpen)),
        );
    }
  }

  /** Brings the steps up to date with the program. Returns false if a value that `shipments` count on cannot be built. */
  settle(shipments: Shipment[]): boolean {
    const all = withDependencies(shipments);
    packagesOf(all, this.packages);
    const { program } = this;
    let actions: Step[] = [];
    for (let known = -1; known !== this.packages.size + this.byNode.size; ) {
      known = this.packages.size + this.byNode.size;
      const builders = new Set(Array.from(this.byNode.values(), ({ unit }) => unit.script));
      const scripts = scriptsAbout(program.scripts, this.packages, builders);
      actions = scripts.flatMap(actionsIn).flatMap((action) => this.stepsOf(action, program));
    }
    this.actions = [...new Set(actions)];
    this.setUps = this.actions.filter(({ packages }) => packages.length > 0);
    const builds = buildsOf([...shipments, ...actions.flatMap(({ shipment }) => shipment ?? [])]);
    this.rehearse([...new Set([...builds, ...actions])]);
    const own = all.flatMap(({ handles }) => handles.flatMap((handle) => stepOf(handle) ?? []));
    const direct = new Set(
      shipments.flatMap((shipment) => [shipment, ...shipment.uses]).flatMap(({ handles }) => handles),
    );
    for (const step of own.filter(({ handle }) => direct.has(handle)))
      step.fault = faultOf(step) ?? this.checkWorth(step);
    return own.every(({ fault, handle }) => fault === undefined || !direct.has(handle));
  }

  /** What the program makes without a package, such as a socket or a promise, would not be the same thing again. */
  private checkWorth(step: Step): Fault | undefined {
    const shipments = withDependencies([step, ...step.touches].flatMap(({ shipment }) => shipment ?? []));
    const isConfiguration = shipments.some(({ sources }) =>
      sources.some(({ text }) => BUILTIN_CONFIGURATION.test(text)),
    );
    return filesUsedBy(shipments).length > 0 || isConfiguration ? undefined : { reason: '' };
  }
}
