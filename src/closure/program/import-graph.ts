import { createRequire } from 'node:module';
import { dirname } from 'node:path';

const require = createRequire(import.meta.url);

/** The program's own files that `import(specifier)` in the file `from` would load, by their paths from its folder. */
export function importGraphOf(
  specifier: string,
  from: string,
  missing: string[] = [],
): import('esbuild').Metafile['inputs'] {
  const { buildSync }: typeof import('esbuild') = require('esbuild');
  try {
    const { '<stdin>': _, ...inputs } = buildSync({
      stdin: { contents: `import(${JSON.stringify(specifier)})`, resolveDir: dirname(from) },
      absWorkingDir: dirname(from),
      loader: { '.node': 'empty', '.wasm': 'empty' },
      packages: 'external',
      external: missing,
      platform: 'node',
      format: 'esm',
      logLevel: 'silent',
      bundle: true,
      metafile: true,
      write: false,
    }).metafile.inputs;
    return inputs;
  } catch (error) {
    // One that is missing may never be asked for.
    const texts = (error as import('esbuild').BuildFailure).errors?.map(({ text }) => text) ?? [];
    const more = texts
      .flatMap((text) => /^Could not resolve "(.*)"$/.exec(text)?.[1] ?? [])
      .filter((name) => !missing.includes(name));
    if (more.length > 0) return importGraphOf(specifier, from, [...missing, ...more]);
    // It cannot be loaded here either. If the task does try, Node says why.
    return {};
  }
}
