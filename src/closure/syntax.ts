// Parsing and scope analysis. The libraries load on first use, by which time the executor is already starting.
import { createRequire } from 'node:module';
import type { ScopeManager } from 'eslint-scope';
import type { Node, Program } from 'estree';

const require = createRequire(import.meta.url);

export interface Tree {
  program: Program;
  scopes: ScopeManager;
}

export function parse(text: string, sourceType: 'script' | 'module' | 'commonjs'): Tree {
  const acorn: typeof import('acorn') = require('acorn');
  const eslintScope: typeof import('eslint-scope') = require('eslint-scope');
  const program = acorn.parse(text, {
    ecmaVersion: 'latest',
    sourceType: sourceType === 'module' ? 'module' : 'script',
    ranges: true,
    allowImportExportEverywhere: true,
    allowReturnOutsideFunction: true,
    allowSuperOutsideMethod: true,
  }) as unknown as Program;
  const scopes = eslintScope.analyze(program, { ecmaVersion: 2025, sourceType, optimistic: true, ignoreEval: true });
  return { program, scopes };
}

export function startOf(node: Node): number {
  return node.range?.[0] ?? 0;
}

export function endOf(node: Node): number {
  return node.range?.[1] ?? 0;
}

export function contains(node: Node, offset: number): boolean {
  return startOf(node) <= offset && offset < endOf(node);
}

/** Every node under `root`, with its parent. */
export function parentsUnder(root: Node): Map<Node, Node> {
  const parents: Map<Node, Node> = new Map([[root, root]]);
  for (const node of parents.keys()) {
    for (const child of Object.values(node).flat()) if (typeof child?.type === 'string') parents.set(child, node);
  }
  return parents;
}
