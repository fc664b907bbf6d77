// Finds the expression that made a captured value which cannot be copied.
import type { Node } from 'estree';
import { classOfPrototype, isObject, isPlainObject, type Properties, sourceOf } from '../../codec/objects.js';
import { declarationOfVariable, type Variable } from '../closure.js';
import { PRIVATE } from '../parcel.js';
import {
  type Definition,
  definitionOf,
  definitionOfExport,
  definitionOfVariable,
  shellVariable,
} from '../program/definitions.js';
import { exportsOf } from '../program/modules.js';
import { outlineOf, type Place, sourceAt } from '../program/outline.js';
import { latestStack } from '../program/progress.js';
import { mentionsOf, type Program } from '../program/runs.js';
import { isUserFile } from '../program/user-scripts.js';
import { scriptByUrl, textOf } from '../scripts.js';
import { ancestorsOf, contains, isCall, keyOf } from '../syntax.js';
import type { Expression } from './bindings.js';

/** The driver's `value` is what the expression gives at its `path`. */
export interface Maker {
  value: object;
  definition: Expression | Extract<Definition, { kind: 'installed' }>;
  /** The instance of the program's own class that holds the value, if one does. */
  field?: { owner: object; name: string };
}

/** The way to a value that was refused: `objects[i + 1]` is the property `keys[i]` of `objects[i]`. */
export interface Trail {
  /** Missing for an argument of the operator. */
  variable: Variable | undefined;
  objects: unknown[];
  keys: string[];
  isOwnInstance(value: object): boolean;
}

/** The same as `definitionOf`, but a parameter stands for its argument where the function has just one caller. */
function throughParameters(place: Place, path: string[], program: Program, depth = 0): Definition | undefined {
  const declaration = outlineOf(place.script).variables.get(place.node)?.defs[0];
  if (declaration?.type !== 'Parameter' || depth > 4) return definitionOf(place, path);
  const [caller, ...others] = mentionsOf({ script: place.script, node: declaration.node }, program);
  const call = caller && outlineOf(caller.script).parents.get(caller.node);
  const index = (declaration.node.params as unknown[]).indexOf(declaration.name);
  const argument =
    others.length === 0 && isCall(call) && call.callee === caller.node ? call.arguments[index] : undefined;
  return argument && throughParameters({ script: caller.script, node: argument }, path, program, depth + 1);
}

function ofVariable(variable: Variable, keys: string[], program: Program): Definition | undefined {
  const own = declarationOfVariable(variable);
  const { script } = variable.closure;
  const mention = own?.defs[0]?.type === 'Parameter' ? own.references[0]?.identifier : undefined;
  if (mention !== undefined) return throughParameters({ script, node: mention as Node }, keys, program);
  if (own !== undefined) return definitionOfVariable(script, own, keys);
  if (variable.name === 'exports') return definitionOfExport(script, keys);
  const typed = shellVariable(variable.name);
  return typed && definitionOfVariable(...typed, keys);
}

/** `validate` in `rows.filter(validate)`. */
function ofArgument(operator: string, keys: string[], program: Program): Definition | undefined {
  const [{ url, offset } = { url: '', offset: 0 }] = latestStack();
  const script = scriptByUrl(url);
  const calls = script ? (outlineOf(script).calls.get(operator) ?? []) : [];
  const call = calls.find(({ callee }) => callee.type === 'MemberExpression' && contains(callee.property, offset));
  const found = (call?.arguments ?? [])
    .filter(({ type }) => type === 'Identifier' || type === 'MemberExpression')
    .map((node) => script && throughParameters({ script, node }, keys, program))
    .filter((definition) => definition?.kind === 'expression' && /^(Call|New|Await)/.test(definition.node.type));
  return found.length === 1 ? found[0] : undefined;
}

/** False for code in a class that the instance is not of, whose `this` is some other object. */
export function mayBeMethodOf({ script, node }: Place, instance: object | undefined): boolean {
  const type = ancestorsOf(node, outlineOf(script).parents).find((outer) =>
    /^Class(Declaration|Expression)$/.test(outer.type),
  );
  if (type === undefined || instance === undefined) return true;
  for (
    let prototype = Object.getPrototypeOf(instance);
    prototype !== null;
    prototype = Object.getPrototypeOf(prototype)
  ) {
    const own = classOfPrototype(prototype);
    if (own !== undefined && sourceOf(own) === sourceAt({ script, node: type })) return true;
  }
  return false;
}

/** The field `key` of one of the program's own classes, if just one place in the program gives it a value. */
function ofField(owner: object, key: string, keys: string[], program: Program): Definition | undefined {
  const name = key.replace(PRIVATE, '#');
  const values = program.scripts
    .filter((script) => textOf(script).includes(name))
    .flatMap((script) => {
      const { parents, assignments } = outlineOf(script);
      const fields = [...parents.keys()].filter((node) => node.type === 'PropertyDefinition' && keyOf(node) === name);
      const assigned = (assignments.get(name) ?? []).filter(
        ({ left }) => left.type === 'MemberExpression' && Reflect.get(left.object, 'name') !== 'exports',
      );
      const nodes: Node[] = [
        ...fields.flatMap((field) => Reflect.get(field, 'value') ?? []),
        ...assigned.map(({ right }) => right),
      ];
      return nodes.map((node) => ({ script, node })).filter((place) => mayBeMethodOf(place, owner));
    });
  return values.length === 1 ? throughParameters(values[0], keys, program) : undefined;
}

/** However the function came by the value, a module of the program may export it. */
function ofExport(objects: unknown[], program: Program): Maker | undefined {
  for (const script of program.scripts.filter((item) => /\bexports?\b/.test(textOf(item)))) {
    const exports = exportsOf({ path: script.path, name: script.isModule ? script.url : script.path });
    for (const name of isObject(exports) ? Object.keys(exports) : []) {
      const value = (exports as Properties)[name];
      const definition = isObject(value) && objects.includes(value) ? definitionOfExport(script, [name]) : undefined;
      if (definition?.kind === 'expression' && isCall(definition.node)) return { value: value as object, definition };
    }
  }
  return undefined;
}

/**
 * `definition` says where the last object of the trail comes from, starting at `objects[from]`. The rest of its path
 * leads into the made value, so going back by that many keys finds that value among the objects.
 */
function makerOn(
  { objects, keys, isOwnInstance }: Trail,
  from: number,
  definition: Definition | undefined,
): Maker | undefined {
  if (definition?.kind === 'installed' && !isUserFile(definition.module.path)) {
    const value = objects.at(-1);
    return isObject(value) ? { value, definition } : undefined;
  }
  if (definition?.kind !== 'expression' || /^(Function|Arrow|Class)/.test(definition.node.type)) return undefined;
  const beyond = Math.min(definition.path.length, keys.length - from);
  const value = objects[keys.length - beyond];
  const path = definition.path.slice(0, definition.path.length - beyond);
  return isObject(value) && !isOwnInstance(value) ? { value, definition: { ...definition, path } } : undefined;
}

export function makerOf(trail: Trail, operator: string, program: Program): Maker | undefined {
  const { variable, objects, keys, isOwnInstance } = trail;
  const isOwn = (value: unknown): boolean => isObject(value) && !isPlainObject(value) && isOwnInstance(value);
  // The program's own instances are copied, since their fields may have changed. Only the field at fault is built.
  const field = objects.slice(0, -1).findLastIndex(isOwn) + 1;
  let definition: Definition | undefined;
  if (field > 0) definition = ofField(objects[field - 1] as object, keys[field - 1], keys.slice(field), program);
  else definition = variable ? ofVariable(variable, keys, program) : ofArgument(operator, keys, program);
  const maker =
    makerOn(trail, field, definition) ??
    ofExport(
      objects.slice(field).filter((value) => !isOwn(value)),
      program,
    );
  if (maker === undefined || field === 0) return maker;
  return { ...maker, field: { owner: objects[field - 1] as object, name: keys[field - 1].replace(PRIVATE, '#') } };
}
