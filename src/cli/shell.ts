// `firesteel shell`: Node's REPL, with a Context and TypeScript.
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { type REPLServer, Recoverable, start } from 'node:repl';
import { PassThrough } from 'node:stream';
import { inspect } from 'node:util';
import { addShellInput } from '../closure/program/user-scripts.js';
import { watchGlobals } from '../closure/references.js';
import { codeOf } from '../common/errors.js';
import type { Context } from '../context.js';
import { Halt } from '../driver/cancellation.js';
import { applyContextFlags, type ContextFlags } from './context-flags.js';
import { registerTypeScript } from './loaders.js';
import { describeError } from './report.js';
import type { Chainable } from './shell-chain.js';
import { InputTranslator } from './shell-inputs.js';
import { routeInputs } from './shell-lines.js';

const CANCELLED = 'Cancelled by Ctrl-C';
/** Deeper than any ordinary row, and yet a limit, for a value such as a long linked list. */
const PRINT_DEPTH = 16;

type Evaluate = REPLServer['eval'];

/** How far the REPL has come with the current input. */
interface Progress {
  isRunning: boolean;
  /** While the input needs more lines, the error to report if they never come. */
  unfinished?: SyntaxError;
}

/** Jobs run under the signal of the line that started them, so Ctrl-C also ends a loop of jobs. */
function withCancellation(server: REPLServer, sc: Context): Evaluate {
  let controller = new AbortController();
  /** Ends the line that is running. */
  let finish: Parameters<Evaluate>[3] | undefined;
  const cancel = (): void => {
    controller.abort(new Halt(CANCELLED));
    // In a terminal, the REPL stops waiting for the line by itself.
    if (!server.terminal) finish?.(controller.signal.reason, undefined);
    controller = new AbortController();
  };
  const evaluate = server.eval;
  // With something typed, Ctrl-C only clears the line.
  server.prependListener('SIGINT', () => server.line === '' && cancel());
  return (code, context, file, done) => {
    const own: typeof done = (error, result) => {
      if (finish !== own) return;
      finish = undefined;
      done(error, result);
    };
    finish = own;
    // The REPL has the signal to itself while a line runs, and then leaves it with the default handler.
    process.off('SIGINT', cancel);
    void sc.withSignal(controller.signal, () => evaluate.call(server, code, context, file, own));
    process.on('SIGINT', cancel);
  };
}

/** Translates each input to plain JavaScript, and has `evaluate` run that. */
function withTranslation(server: REPLServer, evaluate: Evaluate, progress: Progress): Evaluate {
  const translator = new InputTranslator();
  /** Set until an input succeeds. One that fails has set nothing up for later jobs. */
  let takeBack: (() => void) | undefined;
  // The REPL does not call back when an input throws. It does call this, however an input ends.
  const clearBufferedCommand = server.clearBufferedCommand.bind(server);
  server.clearBufferedCommand = (): void => {
    progress.isRunning = false;
    progress.unfinished = undefined;
    clearBufferedCommand();
  };
  return (input, context, file, done) => {
    let translated: Chainable | SyntaxError;
    try {
      translated = translator.translate(input);
    } catch (error) {
      return done(error as Error, undefined);
    }
    if (translated instanceof SyntaxError) {
      progress.unfinished = translated;
      return done(new Recoverable(translated), undefined);
    }
    const script: Chainable = translated;
    progress.isRunning = true;
    takeBack?.();
    takeBack = addShellInput(script.code);
    evaluate.call(server, script.code, context, file, (error, result) => {
      progress.isRunning = false;
      if (error) return done(error, undefined);
      takeBack = undefined;
      done(null, translator.succeeded(script, result));
    });
  };
}

function isInterrupt(value: unknown): boolean {
  return value instanceof Halt || codeOf(value) === 'ERR_SCRIPT_EXECUTION_INTERRUPTED';
}

/** From a pipe, Node's REPL would run each line without waiting for the `await` in the one before. */
async function feedLines(server: REPLServer, input: PassThrough, progress: Progress): Promise<void> {
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
    await new Promise<void>((resolve) => {
      // `.load` shows the prompt while its file is still running.
      server.displayPrompt = (): void => {
        if (!progress.isRunning) resolve();
      };
      input.write(`${line}\n`);
    });
    const { lastError } = server as { lastError?: unknown };
    if (lastError !== undefined && !isInterrupt(lastError)) process.exitCode = 1;
  }
  if (progress.unfinished) {
    console.log(`Uncaught ${progress.unfinished.stack}`);
    process.exitCode = 1;
  }
  input.end();
}

/** Whether a line of a stack is in Node, tsx or the shell itself, and so says nothing of the user's code. */
function isMachinery(frame: string): boolean {
  return /\bnode:|[\\/]node_modules[\\/]tsx[\\/]/.test(frame) || frame.includes(new URL('.', import.meta.url).href);
}

function write(value: unknown, colors: boolean): string {
  if (isInterrupt(value)) return CANCELLED;
  if (!(value instanceof Error)) return inspect(value, { colors, depth: PRINT_DEPTH });
  return describeError(value).replace(/\n\s+at .*[^{\s]/g, (frame) => (isMachinery(frame) ? '' : frame));
}

export async function shell(flags: ContextFlags): Promise<void> {
  process.env.FIRESTEEL_APP_NAME ||= 'shell';
  if (!applyContextFlags(flags)) return;
  const firesteel = await import('../index.js');
  const sc = new firesteel.Context();
  // By default esbuild keeps one child process, which a Ctrl-C would end for good. This starts one for each call.
  process.env.ESBUILD_WORKER_THREADS ??= '0';
  await registerTypeScript();
  const terminal = process.stdin.isTTY === true && process.stdout.isTTY === true;
  const piped = terminal ? undefined : new PassThrough();
  if (terminal)
    console.log(
      `sc is a Context on ${sc.master}. Try \`await sc.range(10).sum()\`.\nCtrl-C cancels a job, and Ctrl-D leaves.`,
    );
  // Node 20 would ignore `var crypto = …` without a word.
  Object.defineProperty(globalThis, 'crypto', { value: globalThis.crypto, writable: true });
  watchGlobals();
  // On the real global object, classes and arrays that are made here are the same as the engine's.
  const server = start({
    prompt: terminal ? 'firesteel> ' : '',
    input: piped ?? process.stdin,
    output: process.stdout,
    terminal,
    useGlobal: true,
    breakEvalOnSigint: true,
    ignoreUndefined: true,
    writer: (value) => write(value, terminal && process.stdout.hasColors()),
  });
  const { Context: _, ...exported } = firesteel;
  // tsx finds `model.ts` for `require('./model.js')` only when a TypeScript file asks.
  const require = createRequire(join(process.cwd(), 'repl.ts'));
  Object.assign(server.context, { ...exported, sc, require });
  const progress: Progress = { isRunning: false };
  routeInputs(server, withTranslation(server, withCancellation(server, sc), progress));
  server.on('exit', () => void sc.stop().then(() => process.exit()));
  if (piped === undefined) server.setupHistory(join(homedir(), '.firesteel_history'), () => {});
  else await feedLines(server, piped, progress);
}
