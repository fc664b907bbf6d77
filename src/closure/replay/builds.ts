// Keeps the steps that build values, and takes the snapshots of all steps.
import type { Node } from 'estree';
import { Refusal } from '../../codec/refusal.js';
import { type Closure, declarationOfVariable, Made } from '../closure.js';
import { THIS, withDependencies } from '../parcel.js';
import { ShipRefused } from '../parcel-writer.js';
import { isReassigned } from '../program/definitions.js';
import { functionAround, outlineOf, type Place } from '../program/outline.js';
import { packageNameOf } from '../program/packages.js';
import { isInLoop, LATER, occurrencesOf, type Program, type Run } from '../program/runs.js';
import { type Call, Session } from '../session.js';
import type { Builder, Outcome } from '../substitutes.js';
import { contains, endOf, isFunction, parentsUnder, startOf } from '../syntax.js';
import { targetsOf } from './actions.js';
import { closureOf, type Expression } from './bindings.js';
import { textWithEnvironment } from './environment.js';
import { type Maker, makerOf, type Trail } from './makers.js';
import { Step } from './step.js';

/** The capture that is under way. */
interface Occasion {
  call: Call;
  /** Its closures, whose scopes show the program's variables. */
  witnesses(): Closure[];
  /** The steps that it has taken a snapshot of. */
  done: Set<Step>;
}

const JOB: Call = { name: 'a job', site: { url: '', line: 0, column: 0 } };

/** Whether the statement runs just once, and gives no function to anything, so that its snapshot cannot change. */
function isFixed({ unit, shipment }: Step): boolean {
  const fn = functionAround(unit);
  const isTopLevel = !isFunction(fn) || outlineOf(unit.script).parents.get(fn)?.type === 'ExpressionStatement';
  const hasFunctions =
    withDependencies(shipment ? [shipment] : []).some(
      ({ sources, classes }) =>
        sources.length > 1 || classes.length > 0 || /\(\(?(class|function)\b/.test(sources[0]?.text ?? ''),
    ) || [...parentsUnder(unit.node).keys()].some(isFunction);
  return isTopLevel && !isInLoop(unit) && !hasFunctions;
}

export class Builds implements Builder {
  /** The latest step for each expression. A function that is called again builds another value. */
  readonly byNode: Map<Node, Step> = new Map();
  /** Goes up with each new step. */
  version = 0;
  private readonly byValue: WeakMap<object, { step: Step; path: string[] }> = new WeakMap();
  /** What set-up has put on a package, such as a plugin's function, which workers find in the same place. */
  private readonly exported: WeakMap<object, Made> = new WeakMap();
  private occasion: Occasion = { call: JOB, witnesses: () => [], done: new Set() };

  constructor(private readonly program: Program) {}

  /** Runs `capture`, in which each step has at most one snapshot. The start of a job has no call and no closures. */
  during<T>(capture: () => T, call: Call = JOB, witnesses: () => Closure[] = () => []): T {
    const outer = this.occasion;
    this.occasion = { call, witnesses, done: new Set() };
    try {
      return capture();
    } finally {
      this.occasion = outer;
    }
  }

  /** The step that builds the driver's value, if one does. */
  stepOf(value: unknown): Step | undefined {
    const step = this.byValue.get(value as object)?.step;
    return step?.fault === undefined ? step : undefined;
  }

  isBuilt(value: unknown): boolean {
    return this.stepOf(value) !== undefined;
  }

  recipeFor(value: object): Made | undefined {
    const { step, path } = this.byValue.get(value) ?? {};
    if (step === undefined) return this.exported.get(value);
    if (step.fault === undefined) this.snapshot(step);
    return step.fault === undefined ? new Made('built', step.handle, path) : undefined;
  }

  build(trail: Trail): Outcome {
    const known = trail.objects.map((value) => this.byValue.get(value as object)?.step).find(Boolean);
    const maker = known === undefined ? makerOf(trail, this.occasion.call.name, this.program) : undefined;
    const declaration = trail.variable && declarationOfVariable(trail.variable);
    const reason = declaration && isReassigned(declaration) ? 'is assigned more than once' : undefined;
    if (maker === undefined) return { isBuilt: false, reason, ...known?.fault };
    const { value, definition } = maker;
    if (definition.kind === 'expression') {
      const { fault } = this.adopt(maker, definition);
      return { isBuilt: fault === undefined, ...fault };
    }
    const isBuilt = !this.exported.has(value) && packageNameOf(definition.module.path) !== undefined;
    if (isBuilt) this.exported.set(value, new Made('export', definition.module.name, definition.path));
    return { isBuilt };
  }

  private adopt({ value, field }: Maker, definition: Expression): Step {
    const isWhole = definition.path.length === 0;
    const earlier = this.byNode.get(definition.node);
    if (isWhole && earlier?.original !== undefined && earlier.original.deref() !== value) {
      // The function that holds the expression has run again, so its other values are new too.
      const fn = functionAround(definition);
      for (const [node, step] of this.byNode) {
        const isInside = step.unit.script === definition.script && contains(fn, startOf(node));
        if (step === earlier || (isInside && isFunction(fn) && !this.occasion.done.has(step))) this.byNode.delete(node);
      }
    }
    const step = this.stepFor(definition, undefined);
    if (isWhole) step.original = new WeakRef(value);
    if (field !== undefined) {
      step.field = { name: field.name, owner: new WeakRef(field.owner) };
      this.version++;
    }
    this.byValue.set(value, { step, path: definition.path });
    this.snapshot(step, [], field?.owner);
    return step;
  }

  /** `run` is that of the function which holds the expression, where the caller knows it. */
  stepFor({ script, node }: Place, run: Run | undefined): Step {
    if (!this.byNode.has(node)) {
      const occurrences = occurrencesOf({ script, node }, this.program);
      const occurrence = occurrences.findLast((item) => item.run.at !== undefined) ?? occurrences.at(-1);
      // Of several calls that have ended, there is no telling which made the value, and so what its arguments were.
      const isKnown = occurrences.length === 1 || occurrence?.run.at !== undefined;
      const own = occurrence?.run && (isKnown ? occurrence.run : { ...occurrence.run, caller: undefined });
      const order = occurrence?.order ?? [LATER, 0, endOf(node)];
      this.byNode.set(node, new Step({ script, node }, order, run?.caller && own?.at === undefined ? run : own));
      this.program.noteShipped(script, startOf(node), endOf(node));
      this.version++;
    }
    return this.byNode.get(node) as Step;
  }

  /** Whether the expression is `b` in an `a = b` that the program may have passed over. */
  private mayNotBeAssigned(place: Place): boolean {
    const parent = outlineOf(place.script).parents.get(place.node);
    if (parent?.type !== 'AssignmentExpression' || parent.left.type !== 'Identifier') return false;
    return !occurrencesOf(place, this.program).some(({ unit, isCertain }) => isCertain && unit.node === place.node);
  }

  /**
   * Captures the step's statement as it is now, at most once in each capture. It has to work on the workers' own
   * values of its `subjects`. `self` is its `this`, where that is known.
   */
  snapshot(step: Step, subjects: Step[] = [], self: object | undefined = step.field?.owner.deref()): void {
    const { call, witnesses, done } = this.occasion;
    if (done.has(step) || step.isFinal || (step.fault !== undefined && step.report !== undefined)) return;
    done.add(step);
    const built = (definition: Expression, run?: Run): Made => {
      const build = this.stepFor(definition, run);
      this.snapshot(build);
      return new Made('built', build.handle, definition.path);
    };
    const isSubject = ({ node }: Expression): boolean => [step, ...subjects].some(({ unit }) => unit.node === node);
    try {
      const closure = closureOf(step.unit, textWithEnvironment(step), {
        program: this.program,
        witnesses: witnesses(),
        order: step.order,
        run: step.run,
        remembered: step.remembered,
        self,
        subjectOf: (definition) => (isSubject(definition) ? built(definition) : undefined),
        rebuild: (definition, run) => {
          if (this.mayNotBeAssigned(definition))
            throw new Refusal('a variable that is assigned only under some condition');
          return built(definition, run);
        },
      });
      const imported = step.action?.form === 'import' ? targetsOf(step.action).receiver : undefined;
      const values = imported?.kind === 'installed' ? [new Made('export', imported.module.name, [])] : [];
      const session = new Session(call, this, 'step').withClosure(closure);
      step.handle.shipment = session.run([closure.fn, ...values]);
      this.program.noteClosures(session.written.filter(({ analysis }) => analysis.form === 'class'));
      step.fault = undefined;
      step.isFinal = isFixed(step);
    } catch (error) {
      if (!(error instanceof Refusal) && !(error instanceof ShipRefused)) throw error;
      // An earlier snapshot saw the variables when they were nearer to what the statement saw.
      if (step.shipment === undefined) step.fault = { reason: `uses ${error.what.replace(THIS, 'this')}` };
    }
  }
}
