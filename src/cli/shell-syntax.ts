// Parses and edits the JavaScript of one input of the shell.
import { createRequire } from 'node:module';
import type { Node, Program } from 'acorn';

const require = createRequire(import.meta.url);

/** An input is a script, which may also import, export and await. */
export function parseInput(code: string): Program {
  const { parse }: typeof import('acorn') = require('acorn');
  return parse(code, {
    ecmaVersion: 'latest',
    allowAwaitOutsideFunction: true,
    allowImportExportEverywhere: true,
    ranges: true,
  });
}

export function textOf(code: string, node: Node): string {
  return code.slice(node.start, node.end);
}

/** The code with `text` in the place of `node`. The nodes before that one keep their positions. */
export function replaceNode(code: string, node: Pick<Node, 'start' | 'end'>, text: string): string {
  return code.slice(0, node.start) + text + code.slice(node.end);
}
