import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, project, ROOT } from '../support/helpers.js';

test('types are inferred under strict, misuse does not compile, and the examples do', async () => {
  const compilerOptions = { strict: true, noEmit: true, target: 'es2022', module: 'nodenext', types: ['node'] };
  const dir = project(
    {
      'package.json': '{ "type": "module" }',
      'tsconfig.json': JSON.stringify({ compilerOptions, include: ['api.ts', join(ROOT, 'examples')] }),
      'api.ts': readFileSync(join(import.meta.dirname, 'api.ts')),
    },
    ['@types'],
  );
  expect(await node(dir, [join(ROOT, 'node_modules/typescript/bin/tsc')])).toMatchObject({ status: 0, stdout: '' });
});
