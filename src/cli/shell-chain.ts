// Lets a line that starts with a dot continue the statement before it, which has already run.
// The line becomes a statement of its own: after `const words = lines`, `.flatMap(f)` is `words = words.flatMap(f)`.
import type { AnyNode, Expression, Pattern } from 'acorn';
import { FiresteelError } from '../common/errors.js';
import { RDD } from '../index.js';
import { parseInput, replaceNode, textOf } from './shell-syntax.js';

/** How to continue a statement. */
export interface Chain {
  /** Code that gives the value so far, and runs none of the statement again. */
  subject: string;
  /** The variable, property or pattern that the statement assigned to. */
  target?: string;
  /** An `await` at the start of the statement applies to the whole chain. */
  isAwaited: boolean;
  /** A declaration prints nothing, so neither do the lines that continue it. */
  isDeclaration: boolean;
}

/** The global through which the rewritten code reaches a `ChainValue`. */
export const CHAIN_GLOBAL = '__firesteelChain';
const RESULT = `${CHAIN_GLOBAL}.result`;
const WHOLE = `${CHAIN_GLOBAL}.whole`;

/** Holds the value of a chain that no variable holds. */
export class ChainValue {
  /** What the last input evaluated to. */
  result: unknown;
  /** What the last input took apart with a pattern. */
  whole: unknown;

  keep(value: unknown): unknown {
    this.whole = value;
    return value;
  }

  /** The first line of `const [train, test] = rows` and `.randomSplit(…)` must not fail for want of the second. */
  keepList(value: unknown): unknown {
    this.whole = value;
    if (!(value instanceof RDD)) return value;
    console.log('An RDD is not an array. The variables are unset until a line such as .collect() continues this one.');
    return [];
  }

  /** A mistyped command such as `.exti` must not replace a variable with undefined. */
  requireProperty(value: unknown, name: string): unknown {
    if (name in Object(value)) return value;
    const message = `.${name} is neither a command nor a property of the last value. Type .help for the commands.`;
    throw new FiresteelError('BAD_ARGUMENT', message);
  }
}

/** Whether the text starts with `.name` or `?.`, as `.5` and `...rest` do not. */
export function isContinuation(text: string): boolean {
  return /^\s*(\?\.|\.[\p{ID_Start}$_])/u.test(text);
}

/** The statement that a continuing line stands for. */
export function continueChain(chain: Chain | undefined, line: string): string {
  if (chain === undefined) {
    const message =
      'A line that starts with a dot continues the statement before it, which failed or has no value. ' +
      'Start from a name, as in `rows = rows.map(…)`, or type .help for the commands.';
    throw new FiresteelError('BAD_ARGUMENT', message);
  }
  let { subject } = chain;
  // An arrow function is declared again with a longer body, so it has no value to look at.
  if (subject.startsWith(CHAIN_GLOBAL) || subject === chain.target) {
    const word = /^\s*\.([a-z]+)\s*$/.exec(line)?.[1];
    if (word !== undefined) subject = `${CHAIN_GLOBAL}.requireProperty(${subject}, '${word}')`;
    // These were meant for the promise, which has been awaited since.
    if (chain.isAwaited && /^\s*\.(then|catch|finally)\b/.test(line)) subject = `Promise.resolve(${subject})`;
  }
  const value = `${chain.isAwaited ? 'await ' : ''}${subject}${line.trimStart()}`;
  if (chain.target === undefined) return value;
  // A statement cannot start with an object pattern, and the line may end with a semicolon or a comment.
  return `${chain.target.startsWith('{') ? '0, ' : ''}${chain.target} = ${value}`;
}

/** Whether code can name this place a second time without any effect, as it cannot `rows[next++]`. */
function isRepeatable(node: AnyNode): boolean {
  if (node.type === 'MemberExpression') return isRepeatable(node.object) && isRepeatable(node.property);
  return node.type === 'Identifier' || node.type === 'Literal';
}

function isModuleLoad(node: Expression): boolean {
  if (node.type === 'AwaitExpression') return node.argument.type === 'ImportExpression';
  return node.type === 'CallExpression' && node.callee.type === 'Identifier' && node.callee.name === 'require';
}

/** The code to run, and how to continue it if it can be continued. */
export interface Chainable {
  code: string;
  chain?: Chain;
}

function chainAssignment(code: string, left: Pattern, right: Expression, isDeclaration: boolean): Chainable {
  const target = textOf(code, left);
  const value = textOf(code, right);
  const chain: Chain = { subject: target, target, isAwaited: right.type === 'AwaitExpression', isDeclaration };
  if (left.type === 'ArrayPattern' || left.type === 'ObjectPattern') {
    if (isModuleLoad(right)) return { code };
    const kept = `${CHAIN_GLOBAL}.${left.type === 'ArrayPattern' ? 'keepList' : 'keep'}((${value}))`;
    return { code: replaceNode(code, right, kept), chain: { ...chain, subject: WHOLE } };
  }
  if (!isRepeatable(left)) return { code };
  // After `const clean = (text) => text`, the line `.trim()` belongs to the body.
  if (right.type === 'ArrowFunctionExpression' && right.expression) chain.subject = value;
  return { code, chain };
}

/** Readies the last statement of some JavaScript to be continued. `previous` is the chain that the code continues. */
export function makeChainable(code: string, previous: Chain | undefined): Chainable {
  const { body } = parseInput(code);
  const last = body.at(-1);
  if (last?.type === 'VariableDeclaration') {
    const { id, init } = last.declarations[last.declarations.length - 1];
    const made: Chainable = init ? chainAssignment(code, id, init, true) : { code };
    if (made.chain === undefined || last.kind !== 'const') return made;
    // The next line may have to assign to the variable.
    return { ...made, code: replaceNode(made.code, { start: last.start, end: last.start + 'const'.length }, 'let') };
  }
  if (last?.type !== 'ExpressionStatement') return { code };
  const expression =
    last.expression.type === 'SequenceExpression' ? last.expression.expressions.at(-1) : last.expression;
  if (expression?.type !== 'AssignmentExpression') {
    return {
      code,
      chain: { subject: RESULT, isAwaited: expression?.type === 'AwaitExpression', isDeclaration: false },
    };
  }
  if (expression.operator !== '=') return { code };
  const isDeclaration = body.length === 1 && previous?.isDeclaration === true;
  return chainAssignment(code, expression.left, expression.right, isDeclaration);
}
