import { readFileSync } from 'node:fs';

const COMMONJS_NAMES = /\b(require\s*[(.]|module\.exports|exports\.\w|__dirname|__filename)/;

/**
 * Whether a TypeScript file is left to its package's `type`. Any other runs as an ES module, because `npm init`
 * makes a CommonJS package, where a job could not await its actions at the top level.
 */
export async function mayBeCommonJs(path: string): Promise<boolean> {
  const source = readFileSync(path, 'utf8');
  if (!COMMONJS_NAMES.test(source)) return false;
  const { transform } = await import('esbuild');
  const compiled = transform(source, { loader: path.endsWith('x') ? 'tsx' : 'ts', format: 'cjs' });
  return compiled.then(
    () => true,
    () => false,
  );
}
