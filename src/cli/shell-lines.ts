// Stands between the lines that are entered and Node's REPL, which would take each `.name` for a command.
import type { REPLServer } from 'node:repl';
import { isContinuation } from './shell-chain.js';

/** An invisible character. In front of a line, it hides the dot from the REPL. */
const MARK = '\u2063';

function unmark(text: string): string {
  return text.replace(new RegExp(`^(\\s*)${MARK}`, 'gm'), '$1');
}

function lineToPass(server: REPLServer, line: string): string {
  // From Node 24, a terminal gives all the lines of an unfinished input as one, and the REPL misses a `.break` at its end.
  const last = line.split(/[\r\n]/).at(-1) ?? '';
  const word = /^\s*\.(\S+)/.exec(last)?.[1];
  if (word !== undefined && word in server.commands) return last;
  return isContinuation(line) ? MARK + line : line;
}

/**
 * Sends what the user enters to `evaluate`, including lines that start with a dot and are not commands.
 * Tab completion evaluates code too, and that still goes to the REPL's own function.
 */
export function routeInputs(server: REPLServer, evaluate: REPLServer['eval']): void {
  let isEntering = false;
  const listeners = server.listeners('line');
  server.removeAllListeners('line').on('line', (line: string) => {
    isEntering = true;
    try {
      for (const listener of listeners) listener.call(server, server.editorMode ? line : lineToPass(server, line));
    } finally {
      isEntering = false;
    }
  });

  const evaluatePlain = server.eval;
  const route: REPLServer['eval'] = (code, ...rest) =>
    isEntering ? evaluate.call(server, unmark(code), ...rest) : evaluatePlain.call(server, code, ...rest);
  Object.assign(server, { eval: route });

  // `.save` writes the lines as the REPL saw them, so the marks come off first.
  const { save } = server.commands;
  server.defineCommand('save', {
    help: save?.help,
    action(file: string): void {
      const { lines = [] } = server as { lines?: string[] };
      for (const [index, line] of lines.entries()) lines[index] = unmark(line);
      save?.action.call(server, file);
    },
  });
}
