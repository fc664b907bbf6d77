import { defineConfig } from 'vitest/config';

// Tests use the built package, as users do, and Node loads it as it would from node_modules.
const common = {
  testTimeout: 60_000,
  // Removing a test's folder takes a while when that holds a whole install.
  hookTimeout: 120_000,
  unstubEnvs: true,
  server: { deps: { external: [/\/dist\//] } },
};

// These need only Node too, but wait on whole processes, and would take `npm test` past its five minutes.
const SLOW = [
  'cluster/elasticity',
  'cluster/listen',
  'process/exit',
  'rdd/memory',
  'streaming/operators',
  'streaming/recovery',
  'topology/delivery',
  'topology/operations',
]
  .map((name) => `test/${name}.test.js`)
  .concat('test/**/*.slow.test.js');

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { ...common, name: 'unit', include: ['test/**/*.test.js'], exclude: ['test/integration/**', ...SLOW] } },
      { test: { ...common, name: 'slow', include: SLOW } },
      { test: { ...common, name: 'integration', include: ['test/integration/*.test.js'], testTimeout: 600_000 } },
    ],
  },
});
