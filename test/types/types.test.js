import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, project, ROOT } from '../support/helpers.js';

test('types are inferred under strict, misuse does not compile, and the examples do', async () => {
  const compilerOptions = { strict: true, noEmit: true, target: 'es2022', module: 'nodenext', types: ['node'] };
  const dir = project(
    {
      'package.json': '{ "type": "module" }',
      'tsconfig.json': JSON.stringify({ compilerOptions, include: ['*.ts', join(ROOT, 'examples')] }),
      ...Object.fromEntries(
        ['api.ts', 'streaming.ts', 'topology.ts', 'libraries.ts'].map((name) => [
          name,
          readFileSync(join(import.meta.dirname, name)),
        ]),
      ),
    },
    ['@types'],
  );
  expect(await node(dir, [join(ROOT, 'node_modules/typescript/bin/tsc')])).toMatchObject({ status: 0, stdout: '' });
});

test('every public name has a doc comment', () => {
  const files = [
    'context',
    'common/errors',
    ...['graph/graph', 'graph/types', 'ml/models', 'ml/types', 'mapreduce/types'],
    ...['topology', 'components', 'connectors/index'].map((name) => `topology/${name}`),
    ...['context', 'clock', 'dstream', 'event-time/windows', 'outputs', 'row-operators', 'pair-operators'].map(
      (name) => `streaming/${name}`,
    ),
    ...['base', 'actions', 'transformations', 'rdd', 'partitioner'].map((name) => `rdd/${name}`),
  ];
  const api = readdirSync(join(ROOT, 'src/api')).map((name) => `api/${name.replace('.ts', '')}`);
  const declarations = [...files, ...api].flatMap((file) => {
    const lines = readFileSync(join(ROOT, `dist/${file}.d.ts`), 'utf8').split('\n');
    const isDeclaration = (line) =>
      /^(export (declare|type|interface)| {4}(?!private|constructor|\[\w+ in )[\w[])/.test(line);
    return lines.flatMap((line, i) =>
      isDeclaration(line) ? { line, isDocumented: lines[i - 1]?.endsWith('*/') } : [],
    );
  });
  expect(declarations.length).toBeGreaterThan(180);
  expect(declarations.filter(({ isDocumented }) => !isDocumented)).toEqual([]);
});
