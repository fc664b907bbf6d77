// Chooses the steps that one stage needs, and refuses a job whose set-up cannot be carried.
import { existsSync, readFileSync } from 'node:fs';
import { FiresteelError } from '../../common/errors.js';
import { type Shipment, type StepPlan, withDependencies } from '../parcel.js';
import { type Place, sourceAt } from '../program/outline.js';
import { packageNameOf } from '../program/packages.js';
import { compareOrders, LATER } from '../program/runs.js';
import { positionOf } from '../scripts.js';
import { originalSite, type Site, showSite } from '../sites.js';
import { startOf } from '../syntax.js';
import { buildsOf, faultOf, filesUsedBy, inOrder, type Planner, packagesOf } from './planner.js';
import type { Fault, Step } from './step.js';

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
  const names = filesUsedBy(shipments).map(packageNameOf);
  const isAbout =
    packages.some((name) => name === '' || names.includes(name)) ||
    buildsOf(shipments).some(({ touches }) => touches.includes(step));
  return isLoose && text.includes(action.verb) && (isAbout || (names.length > 0 && packages.length > 1));
}

function subjectsOf(step: Step, all: Step[]): string[] {
  const owners = all.filter(({ touches }) => touches.includes(step)).map(({ handle }) => `${handle.id}`);
  const used =
    step.action || !step.shipment ? [] : filesUsedBy([step.shipment]).map((file) => packageNameOf(file) as string);
  return step.action?.form === 'import'
    ? []
    : [...new Set([...step.packages, ...owners, ...used, `${step.handle.id}`])];
}

export function prepare(planner: Planner, own: Shipment[], onWorkerStart: Shipment[]): Preparation {
  const roots = [...own, ...onWorkerStart];
  const steps: Set<Step> = new Set();
  const missed: Map<Step, Fault> = new Map();
  const orders: Map<Shipment, number[]> = new Map();
  const seen: Set<Step> = new Set();
  let shipments = withDependencies(roots);
  for (let known = -1; known !== seen.size; ) {
    known = seen.size;
    const packages = planner.setUps.length === 0 ? undefined : packagesOf(shipments);
    const builds = buildsOf(shipments);
    const setUps = planner.setUps.filter((step) => step.packages.some((name) => packages?.includes(name)));
    for (const step of inOrder([...builds, ...setUps].flatMap((step) => [step, ...step.touches]))) {
      if (seen.has(step)) continue;
      seen.add(step);
      const fault = step.action && faultOf(step);
      const isNeeded = builds.includes(step);
      const substitute = isNeeded ? undefined : onWorkerStart.find((fn) => covers(fn, step, fault !== undefined));
      if (substitute !== undefined) orders.set(substitute, step.order);
      else if (fault === undefined) steps.add(step);
      else if (step.isMissed(fault)) missed.set(step, fault);
    }
    if (steps.size > 0)
      shipments = withDependencies([...roots, ...Array.from(steps, ({ shipment }) => shipment as Shipment)]);
  }
  const all = [...steps];
  const planned: [number[], StepPlan][] = all.map((step) => {
    const { handle, shipment, action, report, order } = step;
    const plan = {
      id: handle.id,
      parcel: (shipment as Shipment).parcel.id,
      subjects: subjectsOf(step, all),
      files: report?.files ?? [],
    };
    return [order, { ...plan, kind: action ? 'setUp' : 'build' }];
  });
  // A function that takes the place of a statement runs where that did, unless it needs a value that is built later.
  for (const fn of onWorkerStart) {
    const after = [orders.get(fn) ?? [LATER, LATER], ...buildsOf([fn]).map(({ order }) => order)].sort(compareOrders);
    planned.push([
      [...(after.at(-1) as number[]), 0],
      { id: fn.parcel.id, parcel: fn.parcel.id, kind: 'onWorkerStart', subjects: [], files: [] },
    ]);
  }
  return {
    shipments,
    lasting: withDependencies([...onWorkerStart, ...all.map(({ shipment }) => shipment as Shipment)]),
    steps: planned.sort(([a], [b]) => compareOrders(a, b)).map(([, plan]) => plan),
    missed: [...missed],
  };
}

function siteOf({ script, node }: Place): Site {
  const { line, column } = positionOf(script, startOf(node));
  return { url: script.url, line: line + 1, column: column + 1 };
}

/** The statement that starts `text`: up to a semicolon or the end of a line, outside any brackets and quotes. */
function firstStatement(text: string): string {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/(['"`])(?:\\.|(?!\1)[^\\])*\1|\/\/.*|[()[\]{};]|\n(?!\s*\.)/g)) {
    if (depth === 0 && /^([;\n)\]}]|\/\/)/.test(token)) return text.slice(0, index).trim();
    if (/^[([{]/.test(token)) depth++;
    else if (/^[)\]}]/.test(token)) depth--;
  }
  return text.trim();
}

/** The statement as the user wrote it, before any compiler. */
function writtenAt(place: Place): string {
  const { url, line, column } = originalSite(siteOf(place));
  if (place.script.sourceMapUrl === '' || !existsSync(url))
    return sourceAt(place).replace(/\(0, ?([\w$.]+)\)\(/g, '$1(');
  const lines = readFileSync(url, 'utf8')
    .split('\n')
    .slice(line - 1);
  // A compiler's `(0, name)` has no position of its own, and takes that of the code before it on the line.
  return firstStatement(
    lines
      .join('\n')
      .slice(column - 1)
      .trimStart(),
  ).replace(/^await\s+/, '');
}

export function refusalOf(missed: [Step, Fault][]): FiresteelError {
  const [[first, { reason }]] = missed;
  const lines = missed.map(({ 0: { action, unit } }) => {
    const isWhole = action === undefined || !/^If/.test(unit.node.type);
    return `${action?.isAwaited && isWhole ? 'await ' : ''}${writtenAt(isWhole && action ? action : unit)}`.replace(
      /([^;}])$/,
      '$1;',
    );
  });
  const body = [...new Set(lines)].join(' ');
  return new FiresteelError(
    'CANNOT_SHIP',
    `Tasks need the set-up at ${showSite(siteOf(first.action ?? first.unit))}, but workers cannot repeat it: it ${reason}. ` +
      'To have each worker do it anyway, add this before the job, where the Context and what the line names are in scope:\n' +
      `  sc.onWorkerStart(${/\bawait\b/.test(body) ? 'async ' : ''}() => { ${body} });`,
  );
}
