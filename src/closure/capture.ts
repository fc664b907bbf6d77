// Captures the functions that are passed to operators: copies them, checks what they do with what they close over,
// and plans the set-up that they need. `session.ts` does the copying.
import { decodeRows, encodeRows } from '../codec/batch.js';
import { ClassTable } from '../codec/classes.js';
import type { AnyFunction } from '../codec/objects.js';
import { describeType, Refusal } from '../codec/refusal.js';
import { checkCounters, checkStores, checkUses } from './misuse.js';
import { RESOURCE_REMEDY } from './origins.js';
import { type Shipment, withDependencies } from './parcel.js';
import { forgetScripts, noteCaller } from './program/user-scripts.js';
import { forgetIndexed, indexBuiltins, indexPackages } from './references.js';
import { Planner, type SetUp } from './replay/planner.js';
import { prepare } from './replay/preparation.js';
import { refusalOf } from './replay/refusal.js';
import { endRehearsal } from './replay/rehearsal.js';
import { buildsOf } from './replay/step.js';
import { UsedPackages } from './replay/used-packages.js';
import { packageRootOf, pathOf } from './scripts.js';
import { type Call, Session } from './session.js';
import { callSite } from './sites.js';

export { type Call, showCall } from './session.js';

let planner: Planner = new Planner();

/** Forgets what is known of the program, when another takes its place in this process, as under jest. */
export function forgetProgram(): void {
  planner = new Planner();
  forgetIndexed();
  forgetScripts();
  endRehearsal();
}

function captureIn(call: Call, values: unknown[], mode?: 'setUp' | 'broadcast'): Shipment {
  const { builds } = planner;
  const session = new Session(call, builds, mode);
  noteCaller(packageRootOf(pathOf(call.site.url)));
  const run = (): Shipment => {
    const shipment = session.run(values);
    planner.program.noteClosures(session.written);
    for (const closure of session.direct()) checkUses(closure, session);
    const all = withDependencies([shipment]);
    if (new UsedPackages().addAll(all).size === 0 && buildsOf(all).length === 0) return shipment;
    if (mode === undefined) checkCounters(session.written, session, (fn) => session.referenceTo(fn) !== undefined);
    // A value that turns out not to be buildable is refused by the next run, which says why.
    if (!planner.accept(shipment)) return run();
    if (mode === undefined) checkStores(session.state(), session, (value) => builds.stepOf(value)?.isOpen === false);
    return shipment;
  };
  return builds.during(run, call, () => session.closures);
}

/** Copies the arguments of `call` as they are now. A function among them may not write to what it captures. */
export function capture(call: Call, values: unknown[]): Shipment {
  return captureIn(call, values);
}

/** The same for a function that sets packages up, which may change what they export. */
export function captureSetUp(call: Call, fn: AnyFunction): Shipment {
  indexBuiltins();
  indexPackages();
  return captureIn(call, [fn], 'setUp');
}

/** Copies a value into a parcel that nothing else shares, so that it can be destroyed. */
export function captureBroadcast(call: Call, value: unknown): Shipment {
  return captureIn(call, [value], 'broadcast');
}

/** The call of the operator `name` that is being made now. */
export function called(name: string): Call {
  const call = { name, site: callSite() };
  planner.glance();
  return call;
}

/** The set-up that the program has done by now. A job keeps this, whatever the program does while it runs. */
export function currentSetUp(): SetUp {
  return planner.current();
}

/** Throws if the functions in `shipments` need set-up that cannot be carried. */
export function checkSetUp(setUp: SetUp, shipments: Shipment[], onWorkerStart: Shipment[]): void {
  const { missed } = prepare(setUp, shipments, onWorkerStart);
  if (missed.length > 0) throw refusalOf(missed);
}

/** Names the classes of the driver's own rows, capturing each the first time that it appears. */
export class CapturingClassTable extends ClassTable {
  readonly shipments: Shipment[] = [];

  constructor(private readonly call: Call) {
    super();
  }

  override nameOf(instance: object, prototype: object): number {
    if (!this.knows(prototype)) {
      const session = new Session(this.call, planner.builds);
      let type: object;
      try {
        type = session.classOf(instance, prototype);
      } catch (error) {
        throw error instanceof Refusal && error.remedy === RESOURCE_REMEDY ? new Refusal(error.what) : error;
      }
      if (typeof type !== 'function') throw new Refusal(describeType(instance));
      for (const shipment of withDependencies(capture(this.call, [type]).uses)) {
        this.shipments.push(shipment);
        for (const entry of shipment.classes) this.add(entry);
      }
    }
    return super.nameOf(instance, prototype);
  }

  copy<T>(value: T): T {
    return typeof value === 'object' ? (decodeRows(encodeRows([value], this), this)[0] as T) : value;
  }
}
