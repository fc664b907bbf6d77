// One statement of the program that workers repeat. `planner.ts` explains the words that this folder uses.
import type { Node } from 'estree';
import { type Handle, nextParcelId, type Shipment, withDependencies } from '../parcel.js';
import { type Place, sourceAt } from '../program/outline.js';
import { compareOrders, type Run } from '../program/runs.js';
import type { Action } from './actions.js';
import type { Found } from './bindings.js';
import type { Report } from './rehearsal-thread.js';

/** Why a statement is not repeated. */
export interface Fault {
  /** It completes "it …". There is none for a value that nobody would expect workers to build, such as a socket. */
  reason?: string;
  /** Where the usual one would not do. */
  remedy?: string;
  /** The statement is an effect of the program's, as opposed to set-up that cannot be had. */
  isEffect?: boolean;
  /** Set where `onWorkerStart` would not help either. */
  needsOwnRemedy?: boolean;
}

/** Stands among the names of packages for the language's own classes, which a program can patch too. */
export const BUILTINS = '(builtins)';

const steps: WeakMap<Handle, Step> = new WeakMap();

export function awaitedIn(node: Node): Node | undefined {
  return (node.type === 'AwaitExpression' || node.type === 'YieldExpression' ? node.argument : undefined) ?? undefined;
}

export class Step {
  /** Its `shipment` is the latest snapshot. Its id is negative, and so differs from those of other kinds of handle. */
  readonly handle: Handle = { id: -nextParcelId(), kind: 'built', shipment: undefined };
  /** The values of its variables, as far as any snapshot has been able to see them. */
  readonly remembered: Map<string, Found> = new Map();
  /** The actions that change the value which it builds. */
  readonly touches: Step[] = [];
  /** The driver's own value, for a step that was made because a function captures that. */
  original: WeakRef<object> | undefined;
  /** The instance that holds the value, and the name of the field, if a function reaches it in that way. */
  field: { owner: WeakRef<object>; name: string } | undefined;
  /** The names of the packages that an action changes. */
  packages: string[] = [];
  /** Whether an action calls a method of a rebuilt value that does no I/O, and so presumably changes that value. */
  isOnPlainValue = false;
  /** Set for an action that tasks can do without, if it cannot be repeated. */
  isOptional = false;
  /** Set once a snapshot has been taken that no later one could differ from. */
  isFinal = false;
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

  /** Whether it, or a change to its value, opened a connection or a file. */
  get isOpen(): boolean {
    const opens = this.report?.activities.some((activity) => activity === 'open' || activity === 'native');
    return opens === true || this.touches.some((touch) => touch.fault === undefined && touch.isOpen);
  }

  /** A function that runs the statement, and gives its result in an array, where a `then` of its own is not called. */
  get text(): string {
    const { script, node } = this.unit;
    if (this.action?.form === 'import') return 'async()=>[]';
    if (/(Statement|Clause)$/.test(node.type)) return `async()=>{${sourceAt(this.unit)};return[]}`;
    const isAwaited = awaitedIn(node) !== undefined || (this.action?.node === node && this.action.isAwaited);
    return `async()=>[${isAwaited ? 'await' : ''}(${sourceAt({ script, node: awaitedIn(node) ?? node })})]`;
  }
}

/** The steps whose values the shipments themselves refer to. */
export function buildsIn(shipments: Shipment[]): Step[] {
  return [...new Set(shipments.flatMap(({ handles }) => handles.flatMap((handle) => steps.get(handle) ?? [])))];
}

/** The same, with those that they need in turn. */
export function buildsOf(shipments: Shipment[]): Step[] {
  return buildsIn(withDependencies(shipments));
}

export function shipmentsOf(some: Step[]): Shipment[] {
  return some.flatMap(({ shipment }) => shipment ?? []);
}

export function inOrder(some: Iterable<Step>): Step[] {
  return [...new Set(some)].sort((a, b) => compareOrders(a.order, b.order));
}
