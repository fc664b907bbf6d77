// How `require('firesteel')` loads the engine, which is made of ES modules. The build writes a stub for each entry point.
// jest cannot require those, and the engine needs the real `process`, so it is loaded outside jest's sandbox.
require('../common/unbundled.cjs');

function load(entry: string): unknown {
  const outside: typeof globalThis = require('node:vm').runInThisContext('globalThis');
  const requireOutside = outside.process.getBuiltinModule('node:module').createRequire(__filename);
  if (outside !== globalThis) {
    const { enterSandbox }: typeof import('./sandbox.js') = requireOutside('./sandbox.js');
    enterSandbox({ global: globalThis, createRequire: require('node:module').createRequire });
  }
  return requireOutside(entry);
}

module.exports = load;
