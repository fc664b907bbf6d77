// A step reads `process.env` as it is now. That is wrong for a variable which the program has changed since the statement ran.
import { createHash } from 'node:crypto';
import type { Node } from 'estree';
import { realm } from '../../common/realm.js';
import { definitionOf } from '../program/definitions.js';
import { functionAround, outlineOf, type Place, sourceAt } from '../program/outline.js';
import { compareOrders, occurrencesOf, type Program } from '../program/runs.js';
import { type Script, textOf } from '../scripts.js';
import { isCall, isFunction, keyOf, lastNameOf, parentsUnder, unwrapped } from '../syntax.js';
import { isTarget } from '../uses.js';
import type { Fault, Step } from './step.js';

interface Write extends Place {
  /** Missing where any variable may be written, as by dotenv. */
  name?: string;
  /** False where a variable that has a value keeps it. */
  overwrites: boolean;
}

/** The variables as they were when firesteel was loaded. */
const initial: NodeJS.ProcessEnv = { ...process.env };
const MAY_WRITE = /process\.env|dotenv|loadEnvFile/;
const reads: WeakMap<Node, string[]> = new WeakMap();
const writes: WeakMap<Script, Write[]> = new WeakMap();

/** `PORT` for `process.env.PORT`. */
function variableAt(node: Node): string | undefined {
  const owner = node.type === 'MemberExpression' ? node.object : undefined;
  const isEnv = owner?.type === 'MemberExpression' && keyOf(owner) === 'env' && lastNameOf(owner.object) === 'process';
  return isEnv ? keyOf(node) : undefined;
}

function variablesIn(node: Node): string[] {
  return [...parentsUnder(node).keys()].flatMap((inner) => variableAt(inner) ?? []);
}

function loadsVariables({ script, node }: Place): boolean {
  if (node.type === 'Literal') return node.value === 'dotenv/config';
  if (!isCall(node)) return false;
  const verb = lastNameOf(node.callee);
  if (verb === 'assign') return node.arguments.length > 0 && lastNameOf(node.arguments[0]) === 'env';
  return verb === 'loadEnvFile' || (verb === 'config' && textOf(script).includes('dotenv'));
}

function writeAt(script: Script, node: Node): Write | undefined {
  const { parents } = outlineOf(script);
  const [name, parent] = [variableAt(node), parents.get(node) as Node];
  if (loadsVariables({ script, node })) return { script, node: isCall(node) ? node : parent, overwrites: false };
  if (name === undefined || !isTarget(node, parent, parents)) return undefined;
  const isDefault =
    parent.type === 'AssignmentExpression' && (parent.operator !== '=' || variablesIn(parent.right).includes(name));
  return { script, node: parent, name, overwrites: !isDefault };
}

function writesIn(script: Script): Write[] {
  if (!writes.has(script)) {
    const nodes = MAY_WRITE.test(textOf(script)) ? [...outlineOf(script).parents.keys()] : [];
    writes.set(
      script,
      nodes.flatMap((node) => writeAt(script, node) ?? []),
    );
  }
  return writes.get(script) as Write[];
}

function hasChangedSince(order: number[], name: string, program: Program): boolean {
  const [earlier, later]: Write[][] = [[], []];
  for (const write of program.scripts.flatMap(writesIn).filter((item) => (item.name ?? name) === name)) {
    for (const found of occurrencesOf(write, program).filter(({ isCertain }) => isCertain))
      (compareOrders(order, found.order) < 0 ? later : earlier).push(write);
  }
  const isRepeat = (write: Write): boolean => earlier.some((other) => sourceAt(other) === sourceAt(write));
  const wasUnset = earlier.length === 0 && initial[name] !== realm.global.process.env[name];
  return later.some((write) => (write.overwrites ? !isRepeat(write) : wasUnset));
}

/** The variables that running the code reads, itself or through the program's functions. A callback is for later. */
function readsOf({ script, node }: Place, seen: Set<Node> = new Set()): string[] {
  if (seen.has(node)) return [];
  seen.add(node);
  const own = functionAround({ script, node });
  const nodes = [...parentsUnder(node).keys()].filter((inner) => variableAt(inner) !== undefined || isCall(inner));
  return nodes
    .filter((inner) => functionAround({ script, node: inner }) === own)
    .flatMap((inner) => {
      if (!isCall(inner)) return variableAt(inner) ?? [];
      const callee = definitionOf({ script, node: unwrapped(inner.callee) });
      return callee?.kind === 'expression' && isFunction(callee.node)
        ? readsOf({ script: callee.script, node: callee.node.body }, seen)
        : [];
    });
}

function namesReadBy(unit: Place): string[] {
  if (!reads.has(unit.node)) reads.set(unit.node, readsOf(unit));
  return reads.get(unit.node) as string[];
}

/** The step's text, made to differ with the variables that it reads, so that workers repeat it when a loop changes them. */
export function textWithEnvironment({ unit, text }: Step): string {
  const values = namesReadBy(unit).map((name) => realm.global.process.env[name]);
  if (values.length === 0) return text;
  return text.replace('(', `(/*${createHash('sha256').update(JSON.stringify(values)).digest('hex').slice(0, 16)}*/`);
}

/** Why the step would not see the environment that its statement saw, if it would not. */
export function environmentFaultOf({ unit, order }: Step, program: Program): Fault | undefined {
  const name = namesReadBy(unit).find((own) => hasChangedSince(order, own, program));
  if (name === undefined) return undefined;
  return {
    reason: `reads process.env.${name}, which the program has changed since`,
    remedy: `Set ${name} before it is read, and leave it so. With dotenv, make \`import 'dotenv/config'\` the first import.`,
    needsOwnRemedy: true,
  };
}
