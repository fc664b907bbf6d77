import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const COMMONJS_NAMES = /\b(require\s*[(.]|module\.exports|exports\.\w|__dirname|__filename)/;

/**
 * Whether a TypeScript file is left to its package's `type`. Any other runs as an ES module, because `npm init`
 * makes a CommonJS package, where a job could not await its actions at the top level.
 */
export function mayBeCommonJs(path: string): boolean {
  const source = readFileSync(path, 'utf8');
  if (!COMMONJS_NAMES.test(source)) return false;
  const { transformSync }: typeof import('esbuild') = createRequire(import.meta.url)('esbuild');
  try {
    transformSync(source, { loader: path.endsWith('x') ? 'tsx' : 'ts', format: 'cjs' });
    return true;
  } catch {
    return false;
  }
}
