import { defineConfig } from 'vitest/config';

// Tests use the built package, as users do, and Node loads it as it would from node_modules.
const common = { testTimeout: 60_000, unstubEnvs: true, server: { deps: { external: [/\/dist\//] } } };

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: { ...common, name: 'unit', include: ['test/**/*.test.js'], exclude: ['test/integration/**'] } },
      { test: { ...common, name: 'integration', include: ['test/integration/*.test.js'], testTimeout: 600_000 } },
    ],
  },
});
