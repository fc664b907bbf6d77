// Checks the arguments of the operators that call out: to a command, or to an asynchronous function.
import { createRequire } from 'node:module';
import type { AsyncOptions, PipeOptions } from '../api/rows.js';
import type { Call } from '../closure/capture.js';
import { badArgument, captureFunctions, checkBoolean, checkEncoding, checkOptions } from './arguments.js';

const MAX_CONCURRENCY = 10_000;

/** A string is split at spaces outside quotes. No shell sees it, so nothing in it is expanded or run. */
export function argvOf(call: Call, command: string | readonly string[]): string[] {
  const { parse }: typeof import('shell-quote') = createRequire(import.meta.url)('shell-quote');
  const parts: unknown = typeof command === 'string' ? parse(command.replaceAll('$', '\0'), {}) : command;
  if (!Array.isArray(parts) || parts.length === 0)
    throw badArgument(call, 'a command, as a string or an array', command);
  return parts.map((part) => {
    const text = part?.op === 'glob' ? part.pattern : part;
    if (typeof text === 'string') return typeof command === 'string' ? text.replaceAll('\0', '$') : text;
    throw badArgument(call, "one plain command (for a shell's syntax, pass ['sh', '-c', script])", command);
  });
}

export function pipeOptionsOf(call: Call, options: PipeOptions): PipeOptions {
  const {
    env,
    cwd,
    onStderr,
    encoding = 'utf-8',
    checkCode = true,
  } = checkOptions(call, options, ['env', 'cwd', 'onStderr', 'encoding', 'checkCode']);
  if (!['undefined', 'string', 'function'].includes(typeof cwd)) throw badArgument(call, 'a path for `cwd`', cwd);
  if (env === null || !['undefined', 'object', 'function'].includes(typeof env))
    throw badArgument(call, 'an object for `env`', env);
  if (onStderr !== undefined) captureFunctions(call, onStderr);
  return {
    env: typeof env === 'function' ? env : { ...env },
    cwd,
    onStderr,
    encoding: checkEncoding(call, encoding),
    checkCode: checkBoolean(call, 'checkCode', checkCode),
  };
}

export function asyncOptionsOf(call: Call, options: AsyncOptions, defaultConcurrency: number): Required<AsyncOptions> {
  checkOptions(call, options, ['concurrency', 'ratePerSecond', 'retries']);
  const { concurrency = defaultConcurrency, ratePerSecond = Infinity, retries = 0 } = options;
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MAX_CONCURRENCY) {
    throw badArgument(call, `a \`concurrency\` from 1 to ${MAX_CONCURRENCY}`, concurrency);
  }
  if (typeof ratePerSecond !== 'number' || !(ratePerSecond >= 0.001))
    throw badArgument(call, 'a `ratePerSecond` of at least 0.001', ratePerSecond);
  if (!Number.isInteger(retries) || retries < 0) throw badArgument(call, 'a whole number for `retries`', retries);
  return { concurrency, ratePerSecond, retries };
}
