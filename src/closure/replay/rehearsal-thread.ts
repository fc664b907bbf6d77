// The entry point of a rehearsal's thread. It runs steps as a worker would, but disarmed, and reports what each tried.
import { statSync } from 'node:fs';
import { types } from 'node:util';
import { type MessagePort, workerData } from 'node:worker_threads';
import { isObject, type Properties } from '../../codec/objects.js';
import { messageOf } from '../../common/errors.js';
import type { Parcel, StepPlan } from '../parcel.js';
import { loadModules } from '../recipes.js';
import { type Lasting, Reviver, revived } from '../revive.js';
import { pathOf } from '../scripts.js';
import { Slots } from './slots.js';
import { type Activity, disarm, inert } from './traps.js';

export interface Request {
  step: Pick<StepPlan, 'id' | 'parcel'>;
  /** Set when the step is an import, so that loading is all that it does. */
  isImport: boolean;
  parcels: Parcel[];
  argv: string[];
  env: NodeJS.ProcessEnv;
}

export interface Report {
  activities: Activity[];
  files: StepPlan['files'];
  /** When the newest of those was last changed. */
  filesChangedAt: number;
  error?: string;
  /** It gave a promise that waits for something outside. */
  isPending: boolean;
  /** It gave a number, a string or a date, as opposed to something that works. */
  isDatum: boolean;
  changesBuiltins: boolean;
  /** The variable, if there is one, whose array an earlier step used and this one has resized. */
  resized?: string;
}

export interface Channel {
  port: MessagePort;
  /** Goes from 0 to 1 when a report has been posted. */
  signal: Int32Array;
}

const { port, signal }: Channel = workerData;
const [nextTurn, stat] = [setImmediate, statSync];
const slots = new Slots();
/** The arrays that the steps so far have captured, each with its variable and its latest length. */
const arrays: Map<unknown[], { name: string; length: number }> = new Map();
let report: Report = emptyReport();
const observer = {
  watchesLoading: false,
  note(activity: Activity): void {
    if (!report.activities.includes(activity)) report.activities.push(activity);
  },
  noteFile(name: string, bytes: Uint8Array): void {
    report.files.push([name, bytes]);
    report.filesChangedAt = Math.max(report.filesChangedAt, stat(pathOf(name)).mtimeMs);
  },
};
/** What is done with a shared variable, or with a value that could not be built here, counts as I/O. */
const unusable = inert(() => observer.note('effect'));
const lasting: Lasting = { objectsOf: new Map(), slots, handle: () => unusable, bytesOf: ({ bytes }) => bytes };

function emptyReport(): Report {
  return { activities: [], files: [], filesChangedAt: 0, isPending: false, isDatum: false, changesBuiltins: false };
}

/** The globals, and the members of the language's classes, which polyfills add to. */
function builtins(): unknown[] {
  const classes = [Object, Array, String, Number, BigInt, Map, Set, Promise, RegExp, Date, Function, Symbol];
  const owners = [globalThis, Reflect, Math, JSON, Intl, ...classes, ...classes.map(({ prototype }) => prototype)];
  const isPublic = (key: string): boolean => !key.startsWith('_');
  return owners.flatMap((owner) =>
    Object.getOwnPropertyNames(owner)
      .filter(isPublic)
      .map((key) => (owner === globalThis ? key : Object.getOwnPropertyDescriptor(owner, key)?.value)),
  );
}

/** Waits until all that does not need the outside world has happened. */
async function settle(): Promise<void> {
  for (let idleTurns = 0; idleTurns < 8; idleTurns++) {
    await new Promise((resolve) => nextTurn(resolve));
    if (process.getActiveResourcesInfo().some((type) => /^(FSReq|FileHandle|CloseReq)/.test(type))) idleTurns = 0;
  }
}

function noteArrays(run: object): void {
  for (const [array, { name, length }] of arrays) {
    if (array.length !== length) report.resized = name;
    arrays.set(array, { name, length: array.length });
  }
  for (const [name, value] of revived.get(run)?.constants ?? [])
    if (Array.isArray(value)) arrays.set(value, { name, length: value.length });
}

async function rehearse({ step, isImport, parcels }: Request): Promise<void> {
  const before = builtins();
  observer.watchesLoading = isImport;
  await loadModules(parcels);
  await settle();
  if (!isImport) report = emptyReport();
  const reviver = new Reviver(
    parcels,
    parcels.map(({ id }) => id),
    lasting,
  );
  const [run] = reviver.open(step.parcel) as [() => Promise<[unknown]>];
  let value: unknown = unusable;
  const outcome = run().then(async ([made]) => {
    value = made;
    await (made instanceof Promise ? made : undefined);
  });
  // Workers keep a step quiet only until it first waits.
  const printed = report.activities.includes('print');
  report.activities = report.activities.filter((activity) => activity !== 'print');
  report.isPending = true;
  outcome
    .catch((error) => Object.assign(report, { error: messageOf(error) }))
    .finally(() => Object.assign(report, { isPending: false }))
    .catch(() => {});
  await settle();
  if (report.activities.includes('print')) observer.note('effect');
  if (printed) observer.note('print');
  slots.fill(step.id, value);
  noteArrays(run);
  report.isDatum =
    !isObject(value) || (!types.isProxy(value) && (value as Properties).valueOf !== Object.prototype.valueOf);
  const after = builtins();
  report.changesBuiltins = after.length !== before.length || after.some((member, i) => !Object.is(member, before[i]));
}

for (const event of ['uncaughtException', 'unhandledRejection']) process.on(event, () => {});
disarm(observer);
port.on('message', async (request: Request) => {
  report = emptyReport();
  process.argv = request.argv;
  Object.assign(process.env, request.env);
  await rehearse(request).catch((error) => Object.assign(report, { error: messageOf(error) }));
  port.postMessage(report);
  Atomics.store(signal, 0, 1);
  Atomics.notify(signal, 0);
});
