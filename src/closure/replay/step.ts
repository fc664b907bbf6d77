// One statement of the program that workers repeat, with its latest snapshot and what its rehearsal showed.
import type { Node } from 'estree';
import { type Handle, nextParcelId, type Shipment } from '../parcel.js';
import { type Place, sourceAt } from '../program/outline.js';
import type { Run } from '../program/runs.js';
import { isCall, lastNameOf } from '../syntax.js';
import type { Action } from './actions.js';
import type { Found } from './bindings.js';
import type { Report } from './rehearsal-thread.js';
import { CHANGES_ARGUMENT, CONFIGURES, CONNECTS, HAS_EFFECT, INITIALISES, LISTENS, MAKES, SETS } from './verbs.js';

/** Why a statement is not repeated. `reason` completes "it …". */
export interface Fault {
  reason: string;
  /** It is an effect of the program's, as opposed to set-up that cannot be had. */
  isEffect?: boolean;
}

const DOES_IO: Fault = { reason: 'does I/O, which must not happen twice', isEffect: true };
const steps: WeakMap<Handle, Step> = new WeakMap();

/** The step that builds the value behind the handle, if one does. */
export function stepOf(handle: Handle): Step | undefined {
  return steps.get(handle);
}

function awaitedIn(node: Node): Node | undefined {
  return (node.type === 'AwaitExpression' || node.type === 'YieldExpression' ? node.argument : undefined) ?? undefined;
}

export class Step {
  /** Its `shipment` is the latest snapshot. Its id is negative, and so differs from those of other kinds of handle. */
  readonly handle: Handle = { id: -nextParcelId(), kind: 'built', shipment: undefined };
  readonly remembered: Map<string, Found> = new Map();
  /** The actions that change the value which it builds. */
  touches: Step[] = [];
  /** The driver's own value, for a step that was made because a function captures that. */
  original: WeakRef<object> | undefined;
  /** The packages that an action changes, by name. The empty string stands for the builtins. */
  packages: string[] = [];
  /** Whether an action calls a method of a rebuilt value that does no I/O, and so keeps its state to itself. */
  isOnPlainValue = false;
  /** Set for an action that tasks can do without, if it cannot be repeated. */
  isOptional = false;
  report: Report | undefined;
  fault: Fault | undefined;

  /** Without an `action`, it builds the value of the expression at `unit`. */
  constructor(
    readonly unit: Place,
    public order: number[],
    public run: Run | undefined,
    public action?: Action,
  ) {
    steps.set(this.handle, this);
  }

  get shipment(): Shipment | undefined {
    return this.handle.shipment;
  }

  /** Whether building its value opened a connection or a file. */
  get isOpen(): boolean {
    return this.report?.activities.some((activity) => activity === 'open' || activity === 'native') === true;
  }

  /** A function that runs the statement, and gives its result in an array, where a `then` of its own is not called. */
  get text(): string {
    const { script, node } = this.unit;
    if (this.action?.form === 'import') return 'async()=>[]';
    if (/(Statement|Clause)$/.test(node.type)) return `async()=>{${sourceAt(this.unit)};return[]}`;
    const isAwaited = awaitedIn(node) !== undefined || (this.action?.node === node && this.action.isAwaited);
    return `async()=>[${isAwaited ? 'await' : ''}(${sourceAt({ script, node: awaitedIn(node) ?? node })})]`;
  }

  /** The name of the function whose result it builds. */
  private get maker(): string {
    const call = awaitedIn(this.unit.node) ?? this.unit.node;
    return call.type === 'CallExpression' ? lastNameOf(call.callee) : 'create';
  }

  /** Judges the step by its rehearsal. It `usesOpen` values when one that it depends on has a connection. */
  judge(report: Report | undefined, usesOpen: boolean): void {
    this.report = report;
    if (report === undefined) this.fault = { reason: 'takes too long to repeat', isEffect: true };
    else
      this.fault =
        this.action && !this.original
          ? this.faultOfAction(this.action, report, usesOpen)
          : this.faultOfBuild(report, usesOpen);
  }

  private faultOfBuild(
    { activities, error, isPending, isDatum, filesChangedAt }: Report,
    usesOpen: boolean,
  ): Fault | undefined {
    const reachesOut = usesOpen || this.isOpen || isPending;
    const isAsync = isPending || awaitedIn(this.unit.node) !== undefined;
    const fetches =
      reachesOut && (isAsync ? !MAKES.test(this.maker) : HAS_EFFECT.test(this.maker) && !/^get[A-Z]/.test(this.maker));
    if (activities.includes('effect') || fetches) return DOES_IO;
    if (activities.includes('random') && (isDatum || !this.isOpen))
      return { reason: 'uses random numbers, so it would come out differently' };
    if (activities.includes('ownClock') || (activities.includes('clock') && isDatum)) {
      return { reason: 'reads the clock, so it would come out differently' };
    }
    if (filesChangedAt > performance.timeOrigin)
      return { reason: 'reads a file that has changed since the program began' };
    return error === undefined || reachesOut ? undefined : { reason: `fails when it is repeated (${error})` };
  }

  private faultOfAction({ form, verb, isUsed }: Action, report: Report, usesOpen: boolean): Fault | undefined {
    const { activities, error, isPending, changesBuiltins } = report;
    const isPassive = (activity: string): boolean => /^(print|random|clock|ownClock)$/.test(activity);
    const connects = CONNECTS.test(verb) && this.packages.length === 0 && activities.includes('open');
    if (activities.includes('effect')) return DOES_IO;
    if (connects) return undefined;
    if (isPending || activities.includes('native')) return DOES_IO;
    if (!activities.every(isPassive)) return { reason: DOES_IO.reason };
    // A client may put a command aside until it has connected, so that no trap sees it.
    const isSetting = form !== 'call' || CONFIGURES.test(verb) || INITIALISES.test(verb) || LISTENS.test(verb);
    if (usesOpen && (!isSetting || CHANGES_ARGUMENT.test(verb)) && !(verb === 'add' && isCall(this.firstArgument)))
      return DOES_IO;
    if (form === 'import' && !isUsed && !changesBuiltins) return { reason: 'changes no builtin', isEffect: true };
    if (activities.includes('ownClock')) return { reason: 'reads the clock, so it would come out differently' };
    return error === undefined ? undefined : { reason: `fails when it is repeated (${error})` };
  }

  private get firstArgument(): Node | undefined {
    return isCall(this.action?.node) ? this.action.node.arguments[0] : undefined;
  }

  /** Whether tasks would go wrong without this action, which `fault` keeps from being repeated. */
  isMissed(fault: Fault): boolean {
    if (this.action === undefined || this.isOptional) return false;
    const { form, verb, isAwaited, isUsed, node } = this.action;
    if (form !== 'call') return form !== 'import';
    const isOwnData =
      isCall(node) &&
      node.arguments.length > 1 &&
      /^(Identifier|MemberExpression)$/.test(this.firstArgument?.type ?? '');
    const isHelper = this.packages.length > 0 && !this.packages.includes('') && CHANGES_ARGUMENT.test(verb);
    if (
      LISTENS.test(verb) ||
      (isUsed && verb === 'extend') ||
      (isHelper && isOwnData && !this.packages.includes('dayjs'))
    )
      return false;
    if (INITIALISES.test(verb) || (this.packages.length > 0 && SETS.test(verb))) return true;
    return !fault.isEffect && !isAwaited && (CONFIGURES.test(verb) || this.isOnPlainValue);
  }
}
