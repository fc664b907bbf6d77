// How `require('firesteel')` loads the engine, which is made of ES modules. The build writes a stub for each entry point.
// jest cannot require those, and the engine needs the real `process`, so it is loaded outside jest's sandbox.
require('../common/unbundled.cjs');

function load(entry: string): unknown {
  const outside: typeof globalThis = require('node:vm').runInThisContext('globalThis');
  const { Module } = outside.process.getBuiltinModule('node:module');
  // `require` would do, but tsx hooks it, and would compile a second copy of the engine.
  const requireOutside = (name: string): never => {
    const path = require('node:path').join(__dirname, name);
    const module = new Module(path) as NodeJS.Module & { _compile(text: string, path: string, format: string): void };
    module._compile(require('node:fs').readFileSync(path, 'utf8'), path, 'module');
    return module.exports as never;
  };
  if (outside !== globalThis) {
    const { enterSandbox }: typeof import('./sandbox.js') = requireOutside('./sandbox.js');
    enterSandbox({ global: globalThis, createRequire: require('node:module').createRequire });
  }
  return requireOutside(entry);
}

module.exports = load;
