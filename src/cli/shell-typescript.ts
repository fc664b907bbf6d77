// Compiles one input of the shell from TypeScript to JavaScript, and tells an unfinished input from a wrong one.
import { createRequire } from 'node:module';
import type { Message, TransformFailure } from 'esbuild';

const require = createRequire(import.meta.url);

export type Compiled =
  | { kind: 'complete'; javascript: string }
  /** An unfinished input may become right with more lines, and a wrong one cannot. */
  | { kind: 'unfinished' | 'wrong'; error: SyntaxError };

/** An error that shows the line and the place in it, where a stack would show only the shell's own functions. */
function syntaxErrorOf({ text, location }: Message): SyntaxError {
  const error = new SyntaxError(text);
  error.stack = `SyntaxError: ${text}`;
  if (location?.lineText) {
    // esbuild counts columns in bytes.
    const before = Buffer.from(location.lineText).subarray(0, location.column).toString();
    error.stack += `\n${location.lineText}\n${before.replace(/[^\t]/gu, ' ')}^`;
  }
  return error;
}

function transform(source: string): Compiled {
  const { transformSync }: typeof import('esbuild') = require('esbuild');
  try {
    const { code } = transformSync(source, {
      loader: 'ts',
      target: `node${process.versions.node}`,
      charset: 'utf8',
      // An import that this input does not use is kept, for the inputs after it.
      tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: true } },
    });
    return { kind: 'complete', javascript: code };
  } catch (failure) {
    const { errors } = failure as Partial<TransformFailure>;
    if (!errors?.length) throw failure;
    // An input ends with a line break, so an error on the line after that means that the parser ran out of text.
    const lastLine = source.split(/\r\n|[\n\r\u2028\u2029]/).length;
    const atEnd = errors.find(({ location }) => location?.line === lastLine);
    return { kind: atEnd ? 'unfinished' : 'wrong', error: syntaxErrorOf(atEnd ?? errors[0]) };
  }
}

function isEmpty(compiled: Compiled): boolean {
  return compiled.kind === 'complete' && compiled.javascript === '';
}

/**
 * esbuild drops a statement that it can reduce to a constant, such as `'a' + 'b'` or the end of `f(); undefined`.
 * The last statement is the value to print, so it is kept by writing `0, ` in front of it.
 */
function keepLastValue(source: string, compiled: Compiled): Compiled {
  const start = isEmpty(compiled) ? 0 : source.replace(/[;\s]+$/, '').lastIndexOf(';') + 1;
  const last = source.slice(start);
  if (last.trim() === '' || !isEmpty(start === 0 ? compiled : transform(last))) return compiled;
  const kept = transform(`${source.slice(0, start)}0, ${last}`);
  // Types and comments also compile to nothing, and are not expressions.
  return kept.kind === 'complete' ? kept : compiled;
}

/** `source` ends with a line break. */
export function compileTypeScript(source: string): Compiled {
  // As in Node's REPL, `{ a: 1 }` is an object if it can be one, and otherwise a block.
  if (/^\s*\{/.test(source)) {
    const object = transform(`(${source})`);
    if (object.kind === 'complete') return object;
  }
  const compiled = transform(source);
  if (compiled.kind === 'complete') return keepLastValue(source, compiled);
  if (compiled.kind === 'unfinished') return compiled;
  const isOpenObject = /^\s*\{/.test(source) && transform(`(${source}`).kind === 'unfinished';
  // Until its `>` comes, `read<{ id: number;` is parsed as a comparison, in which the semicolon is wrong.
  const isOpenTypeArgument = /<\s*\{/.test(source) && transform(`${source}}>()\n`).kind !== 'wrong';
  return isOpenObject || isOpenTypeArgument ? { ...compiled, kind: 'unfinished' } : compiled;
}
