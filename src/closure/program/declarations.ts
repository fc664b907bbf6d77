// Questions about the variables that a function closes over, which need the whole script around it.
import type { Variable } from 'eslint-scope';
import type { Node } from 'estree';
import { pathOf, type Script } from '../scripts.js';
import { stackFrames } from '../sites.js';
import { endOf } from '../syntax.js';
import { outlineOf, scopeAt } from './outline.js';

/** The declaration of `name` as the function that starts at `offset` sees it from outside. */
export function declarationOf(script: Script, offset: number, name: string): Variable | undefined {
  for (let scope = scopeAt(script, offset); scope; scope = scope.upper ?? undefined) {
    const isOwn = scope.block.type !== 'Program' && scope.block.range?.[0] === offset && scope.type === 'function';
    if (!isOwn && scope.set.has(name)) return scope.set.get(name);
  }
  return undefined;
}

/** Whether a program that is running now has yet to reach the variable's initialiser. */
export function isNotYetInitialised(script: Script, variable: Variable): boolean {
  const node: Node | undefined = variable.defs[0]?.node;
  if (!(node?.type === 'ClassDeclaration' || (node?.type === 'VariableDeclarator' && node.init))) return false;
  return stackFrames(100).some((frame) => {
    if (pathOf(frame.getFileName() ?? '') !== script.path || frame.getPosition() >= endOf(node)) return false;
    return scopeAt(script, frame.getPosition())?.variableScope === variable.scope.variableScope;
  });
}

/** Whether the variable exists once for the whole script, which a compiler or test runner may have wrapped in a function. */
export function isTopLevel(script: Script, variable: Variable): boolean {
  const wrappers: unknown[] = outlineOf(script).program.body.flatMap((statement) => {
    if (statement.type !== 'ExpressionStatement') return [];
    return statement.expression.type === 'CallExpression' ? statement.expression.callee : statement.expression;
  });
  const scope = variable.scope.type === 'block' ? variable.scope.upper : variable.scope;
  return variable.scope.block.type === 'Program' || wrappers.includes(scope?.block);
}

const MAKES_NEW_VALUE = /^((Arrow)?Function|Object|Array|New|Class)Expression$/;

/** The variables beside `variable` that hold a new object each time that their scope is entered. */
export function witnessesOf(variable: Variable): string[] {
  const isWitness = ({ defs: [definition] }: Variable): boolean => {
    const node: Node | undefined = definition?.node;
    if (definition?.type === 'FunctionName' || definition?.type === 'ClassName') return true;
    if (node?.type !== 'VariableDeclarator' || node.id.type !== 'Identifier') return false;
    // esbuild wraps a function in a call of `__name`.
    const isNamed =
      node.init?.type === 'CallExpression' && 'name' in node.init.callee && node.init.callee.name === '__name';
    return isNamed || MAKES_NEW_VALUE.test(`${node.init?.type}`);
  };
  return variable.scope.variables.filter(isWitness).map(({ name }) => name);
}

/** The module and export that the variable is a named import of. */
export function namedImportOf(variable: Variable | undefined): { from: string; name: string } | undefined {
  const definition = variable?.defs[0];
  if (definition?.type !== 'ImportBinding' || definition.node.type !== 'ImportSpecifier') return undefined;
  const { imported } = definition.node;
  const name = imported.type === 'Identifier' ? imported.name : String(imported.value);
  return { from: String(definition.parent.source.value), name };
}
