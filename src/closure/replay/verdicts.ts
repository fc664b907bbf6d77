// Judges a step by what its rehearsal showed, and says whether tasks would miss one that cannot be repeated.
import { sourceAt } from '../program/outline.js';
import { isCall, lastNameOf } from '../syntax.js';
import type { Action } from './actions.js';
import type { Report } from './rehearsal-thread.js';
import { awaitedIn, buildsOf, type Fault, type Step, shipmentsOf } from './step.js';
import { packagesUsedBy } from './used-packages.js';
import {
  CONFIGURES,
  CONNECTS,
  HAS_EFFECT,
  INITIALISES,
  LISTENS,
  MAKES,
  RANDOM_PACKAGES,
  SEEDS,
  SETS,
} from './verbs.js';

const DOES_IO: Fault = { reason: 'does I/O, which must not happen twice', isEffect: true };
const CONSTANT_REMEDY =
  'Compute that part once, as a number or a string in a constant. Then make the value from the constant in ' +
  '`const thing = sc.resource(() => …)`, and use `thing.value` in the function.';
const READS_CLOCK: Fault = {
  reason: 'reads the clock or draws a random number, so it would come out differently',
  remedy: CONSTANT_REMEDY,
};
const SEEDED: Fault = {
  reason: 'starts a random generator, so every thread would draw the same numbers',
  remedy: "Do that inside the function, with a seed from the row or the partition's index.",
  needsOwnRemedy: true,
};
const IN_MEMORY: Fault = { reason: 'is a database in memory, which workers would not share' };

/** Whether the call only prepares a client. `add` and `set` by themselves are as likely to be commands. */
function isPreparing(verb: string): boolean {
  const isSetting = CONFIGURES.test(verb) && !/^(set|add)$/.test(verb);
  return (
    isSetting ||
    CONNECTS.test(verb) ||
    LISTENS.test(verb) ||
    /^(create\w*|then|catch|push|log|warn|error|mkdirSync)$/.test(verb)
  );
}

/**
 * A client keeps commands until it has connected, which it never does in a rehearsal, so no trap sees them. Nor is
 * anything seen that comes after `await client.connect()`. So the program's own helpers may do nothing but prepare it.
 */
function mayHideCommands(step: Step): boolean {
  const commands = shipmentsOf([step]).flatMap((own) => [own, ...own.uses].flatMap(({ sources }) => sources).slice(1));
  return commands
    .flatMap((source) => source.commands)
    .some((verb) => !isPreparing(verb) && verb !== 'add' && !/^(import|readFile)$/.test(verb));
}

function faultOfBuild(step: Step, report: Report, usesOpen: boolean): Fault | undefined {
  const { activities, error, isPending, isDatum, filesChangedAt } = report;
  const awaited = awaitedIn(step.unit.node);
  const call = awaited ?? step.unit.node;
  const maker = call.type === 'CallExpression' ? lastNameOf(call.callee) : 'create';
  const reachesOut = usesOpen || step.isOpen || isPending;
  const fetches = isPending || awaited ? !MAKES.test(maker) : HAS_EFFECT.test(maker) && !/^get[A-Z]/.test(maker);
  if (activities.includes('volatile')) return IN_MEMORY;
  if (activities.includes('effect') || (reachesOut && (fetches || mayHideCommands(step)))) return DOES_IO;
  if (packagesUsedBy(shipmentsOf([step])).some((name) => RANDOM_PACKAGES.test(name))) return SEEDED;
  if (activities.includes('random') && (isDatum || !step.isOpen)) {
    return {
      reason: 'uses random numbers, so it would come out differently',
      remedy: CONSTANT_REMEDY,
    };
  }
  if (activities.includes('ownClock') || (activities.includes('clock') && isDatum)) return READS_CLOCK;
  if (filesChangedAt > performance.timeOrigin)
    return { reason: 'reads a file that has changed since the program began' };
  return error === undefined || reachesOut ? undefined : { reason: `fails when it is repeated (${error})` };
}

function faultOfAction(step: Step, action: Action, report: Report, usesOpen: boolean): Fault | undefined {
  const { activities, error, isPending, changesBuiltins } = report;
  const { form, verb, isUsed, node } = action;
  if (activities.includes('effect')) return DOES_IO;
  if (form === 'call' && SEEDS.test(verb)) return SEEDED;
  if (CONNECTS.test(verb) && step.packages.length === 0 && !mayHideCommands(step)) return undefined;
  if (isPending || activities.includes('native')) return DOES_IO;
  if (activities.some((activity) => /^(read|open|timer)$/.test(activity))) return { reason: DOES_IO.reason };
  // `logger.add(new Transport())` is no command.
  const addsObject = verb === 'add' && isCall(node) && isCall(node.arguments[0]);
  const isSetting = form !== 'call' || addsObject || isPreparing(verb) || INITIALISES.test(verb);
  if (usesOpen && (!isSetting || action.isSessionSql)) return DOES_IO;
  if (form === 'import' && !isUsed && !changesBuiltins) return { reason: 'changes no builtin', isEffect: true };
  if (activities.includes('ownClock')) return READS_CLOCK;
  return error === undefined ? undefined : { reason: `fails when it is repeated (${error})` };
}

/** There is no `report` of a step that did not end in time. */
export function judge(step: Step, report: Report | undefined): Fault | undefined {
  if (report === undefined) return { reason: 'takes too long to repeat', isEffect: true };
  const usesOpen = buildsOf(shipmentsOf([step])).some((build) => build !== step && build.isOpen);
  return step.action && !step.original
    ? faultOfAction(step, step.action, report, usesOpen)
    : faultOfBuild(step, report, usesOpen);
}

/** Whether tasks would go wrong without the action, which `fault` keeps from being repeated. */
export function isMissed({ action, isOptional, packages, isOnPlainValue }: Step, fault: Fault): boolean {
  if (action === undefined || isOptional) return false;
  const { form, verb, isAwaited, isUsed, isSessionSql } = action;
  if (form !== 'call') return form !== 'import';
  // Where its result is used, `extend` mostly makes something new.
  if (LISTENS.test(verb) || (isUsed && verb === 'extend')) return false;
  if (isSessionSql || INITIALISES.test(verb) || (packages.length > 0 && SETS.test(verb))) return true;
  return !fault.isEffect && !isAwaited && (CONFIGURES.test(verb) || isOnPlainValue);
}

/**
 * A build that no function captures is there only for another step. If it cannot be brought up to date, that step
 * fails too, and its statement can go to `onWorkerStart`, which copies the driver's value.
 */
function faultOfDependency(build: Step): Fault | undefined {
  const isOutOfDate = !build.original && build.touches.some((touch) => touch.fault && isMissed(touch, touch.fault));
  return build.fault ?? faultOfSharing(build) ?? (isOutOfDate ? { reason: 'is changed afterwards' } : undefined);
}

/** A value that keeps its entries in an array of the program's would start with those that its touches add again. */
function faultOfSharing({ touches }: Step): Fault | undefined {
  const name = touches.find(({ report }) => report?.resized)?.report?.resized;
  if (name === undefined) return undefined;
  return {
    reason: `has changed \`${name}\`, which it was made from`,
    remedy: `Make it from a copy: \`[...${name}]\`.`,
  };
}

/** Why the step cannot be repeated: a fault of its own, or of a value that it needs. */
export function faultOf(step: Step): Fault | undefined {
  if (step.fault !== undefined || step.shipment === undefined) return step.fault;
  for (const build of buildsOf([step.shipment]).filter((other) => other !== step)) {
    const fault = faultOfDependency(build);
    if (fault === undefined) continue;
    const text = sourceAt(build.unit)
      .replace(/\(0, ?([\w$.]+)\)/g, '$1')
      .replace(/\s+/g, ' ');
    const reason = `depends on \`${text.length > 60 ? `${text.slice(0, 60)}…` : text}\`, which ${fault.reason ?? 'cannot be made again'}`;
    return { reason, remedy: fault.remedy };
  }
  return faultOfSharing(step);
}
