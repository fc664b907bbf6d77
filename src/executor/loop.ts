// Compiles a source, some row steps and a sink into one loop. With no iterator between the steps, and a call site
// of its own for each function, V8 inlines the user's code and drops the pairs that go from step to step.
//
// Only text from this file goes into the generated code: functions and labels are passed in as values.
import { compileFunction } from 'node:vm';
import { LRUCache } from 'lru-cache';
import { revived } from '../closure/revive.js';
import type { AnyFunction } from '../codec/objects.js';
import { asIterable, notPair, promised } from '../kernels/checks.js';
import type { StepKind } from '../plan/ops.js';
import type { Source } from './sources.js';
import { Cancelled, type Task } from './task.js';

export interface Step {
  kind: StepKind;
  fn: AnyFunction;
  label: string;
}

export interface Ending {
  kind: keyof typeof ENDINGS;
  /** The user's functions that the ending calls, as `g0`, `g1` and so on. */
  functions: unknown[];
  label: string;
}

/** Returns true if the sink wants no more rows. With the ending `yield`, it returns a generator of the rows instead. */
export type Loop = (source: Source, sink: unknown) => boolean | Generator<unknown>;

const awaited = (value: string, label: string): string =>
  `if (${value} instanceof Promise) throw promised(${value}, ${label});`;
const paired = (row: string, label: string): string =>
  `if (!Array.isArray(${row}) || ${row}.length !== 2) throw notPair(${row}, ${label});`;

/** Each takes `row`, and declares `next`. One that opens a block is closed after the ending. */
const STEPS: Record<StepKind, (row: string, next: string, f: string, label: string) => string> = {
  map: (row, next, f, label) => `const ${next} = ${f}(${row}); ${awaited(next, label)} {`,
  filter: (row, next, f, label) =>
    `const keep = ${f}(${row}); 
     if (typeof keep === 'object' && typeof keep?.then === 'function') throw promised(keep, ${label});
     if (keep) { const ${next} = ${row};`,
  flatMap: (row, next, f, label) =>
    `const rows = ${f}(${row}); for (const ${next} of Array.isArray(rows) ? rows : asIterable(rows, ${label})) {
     if (stop[0] !== 0) throw new Cancelled();
     ${awaited(next, label)}`,
  keyBy: (row, next, f, label) => `const key = ${f}(${row}); ${awaited('key', label)} const ${next} = [key, ${row}]; {`,
};

/** User code only ever gets copies here, because the step before may reuse or change the objects that it returned. */
const combining = (row: string, create: string, add: string): string => `
  ${paired(row, 'label')}
  const value = sink.take(${row}[1]);
  let entry = sink.isBypassed ? -1 : sink.table.find(${row}[0]);
  const combined = entry < 0 ? ${create} : ${add}(sink.table.get(entry), value);
  ${awaited('combined', 'label')}
  if (sink.isBypassed) sink.writer.add(${row}[0], combined);
  else if (entry >= 0) sink.table.set(entry, combined);
  else sink.table.set((entry = ~entry), combined === value ? value : copier.copy(combined));
  if (--sink.rowsUntilCheck === 0) sink.check(entry);`;

const ENDINGS = {
  yield: (row: string): string => `yield ${row};`,
  add: (row: string): string => `if (sink.add(${row})) return true;`,
  pairs: (row: string): string => `${paired(row, 'label')} sink.add(${row}[0], ${row}[1]);`,
  reducePairs: (row: string): string => combining(row, 'value', 'g0'),
  combinePairs: (row: string): string => combining(row, 'g0(value)', 'g1'),
  reduce: (row: string): string => `
    const value = copier.copy(${row});
    const combined = sink.hasValue ? g0(sink.value, value) : value;
    ${awaited('combined', 'label')}
    sink.value = combined;
    sink.hasValue = true;`,
};

function sourceText(steps: Step[], { kind, functions }: Ending): string {
  const body = steps.map((step, i) => STEPS[step.kind](`row${i}`, `row${i + 1}`, `f${i}`, `labels[${i}]`));
  return `'use strict';
    const { promised, notPair, asIterable, Cancelled } = helpers;
    const { copier, stop } = task;
    const [${steps.map((_, i) => `f${i}`)}] = fs;
    const [${functions.map((_, i) => `g${i}`)}] = gs;
    return function${kind === 'yield' ? '*' : ''} loop(source, sink) {
      while (source.next()) {
        if (stop[0] !== 0) throw new Cancelled();
        const row0 = source.row();
        ${body.join('\n')}
        ${ENDINGS[kind](`row${steps.length}`)}
        ${'}'.repeat(steps.length)}
      }
      return false;
    };`;
}

const HELPERS = { promised, notPair, asIterable, Cancelled };
const PARAMETERS = ['helpers', 'task', 'fs', 'labels', 'gs', 'label'];
/** A loop is reused only for the same code, so that what V8 learned of one job never slows another. */
const factories: LRUCache<string, (...args: unknown[]) => Loop> = new LRUCache({ max: 512 });
const identities: WeakMap<object, number> = new WeakMap();
let nextIdentity = -1;

function codeIdOf(fn: unknown): number {
  if (typeof fn !== 'function') return 0;
  if (!revived.has(fn) && !identities.has(fn)) identities.set(fn, nextIdentity--);
  return revived.get(fn)?.codeId ?? (identities.get(fn) as number);
}

/** `origin` names the kind of source and sink, which are also part of what makes a loop the same. */
export function compileLoop(origin: string, steps: Step[], ending: Ending, task: Task): Loop {
  const key = `${origin} ${steps.map(({ kind, fn }) => kind + codeIdOf(fn))} ${ending.kind} ${ending.functions.map(codeIdOf)}`;
  let factory = factories.get(key);
  if (factory === undefined) {
    factory = compileFunction(sourceText(steps, ending), PARAMETERS, { filename: 'firesteel:loop' }) as () => Loop;
    factories.set(key, factory);
  }
  const functions = steps.map(({ fn }) => fn);
  const labels = steps.map(({ label }) => label);
  return factory(HELPERS, task, functions, labels, ending.functions, ending.label);
}
