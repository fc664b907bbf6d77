// Installs the dependencies and compiles src into dist, each only when it is out of date.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  copyFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';

process.chdir(join(import.meta.dirname, '..'));

function run(command, args, options) {
  // Standard output stays clean for the command that follows, and for `npm pack`.
  const { status } = spawnSync(command, args, { stdio: ['ignore', 2, 2], ...options });
  if (status !== 0) process.exit(status ?? 1);
}

const { dependencies, devDependencies, exports } = JSON.parse(readFileSync('package.json', 'utf8'));
if (Object.keys({ ...dependencies, ...devDependencies }).some((name) => !existsSync(join('node_modules', name)))) {
  run('npm', ['ci', '--include=dev', '--ignore-scripts'], { shell: process.platform === 'win32' });
}

const inputs = [
  'tsconfig.json',
  'package.json',
  ...readdirSync('src', { recursive: true }).map((name) => join('src', name)),
];
const hash = createHash('sha1');
for (const file of inputs.sort()) if (statSync(file).isFile()) hash.update(file).update(readFileSync(file));
const digest = hash.digest('hex');

if (!existsSync('dist/.built') || readFileSync('dist/.built', 'utf8') !== digest) {
  rmSync('dist', { recursive: true, force: true });
  run(process.execPath, ['node_modules/typescript/bin/tsc']);
  await (await import('./bundle-page.mjs')).bundlePage();
  copyFileSync('src/cluster/spark-holder.py', 'dist/cluster/spark-holder.py');
  for (const entry of Object.values(exports).filter((conditions) => conditions.require)) {
    writeFileSync(
      entry.require,
      `module.exports = require('./load.cjs')('${entry.default.replace('./dist', '..')}');\n`,
    );
  }
  chmodSync('dist/cli/main.js', 0o755);
  writeFileSync('dist/.built', digest);
}
