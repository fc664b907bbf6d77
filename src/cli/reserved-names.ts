// The shell and the engine share one global scope, so a declaration there could hide what the engine uses.
import { createRequire } from 'node:module';
import { runInNewContext } from 'node:vm';
import type { Program } from 'estree';
import { parseInput } from './shell-syntax.js';

const LANGUAGE: string[] = runInNewContext('Object.getOwnPropertyNames(globalThis)');
const NODE =
  /^(process|Buffer|URL(SearchParams)?|performance|(set|clear)(Timeout|Interval|Immediate)|queueMicrotask|Abort(Controller|Signal)|Text(De|En)coder)$/;

/** The first such name that the code declares. */
export function reservedNameIn(code: string): string | undefined {
  const { analyze }: typeof import('eslint-scope') = createRequire(import.meta.url)('eslint-scope');
  const { globalScope } = analyze(parseInput(code) as Program, { ecmaVersion: 2022 });
  const names = globalScope?.variables.map(({ name }) => name);
  return names?.find((name) => NODE.test(name) || (LANGUAGE.includes(name) && !name.endsWith('escape')));
}
